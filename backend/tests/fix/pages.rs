//! Plans over HTTP, and what-if in a browser.

use serde_json::json;
use tempfile::tempdir;

use super::planned::Planned;
use crate::browser::driver::{Browser, eventually};
use crate::program::{items, kubereach, output, project};
use crate::server::Server;

const API: &str = "/api/v1/snapshots/1/fix?pin=clusterrolebinding:deployer";
const PIN: &str = "--pin=clusterrolebinding:deployer";

#[test]
fn the_api_gives_the_commands_plan_or_a_part_of_it() {
    let folder = tempdir().unwrap();
    let (server, planned) =
        (Server::start(folder.path(), &["--demo"]), Planned::new(&[&project("fixtures/demo.yaml")], &[PIN]));
    assert_eq!(server.page(API), output(&mut kubereach(&["fix", "--demo", PIN, "--format=json"])));
    assert_eq!(server.page(&format!("{API}&format=yaml")), planned.yaml);
    let first_line = planned.plan["changes"][0]["kubectl"][0].as_str().unwrap();
    assert!(server.page(&format!("{API}&format=sh")).lines().any(|line| line == first_line));

    let (none, first) = (server.json(&format!("{API}&picked=true")), &planned.plan["sets"][0]);
    assert_eq!((&none["changes"], &none["after"]), (&json!([]), &planned.plan["before"]));
    let ticks: String = items(&first["changes"]).iter().map(|number| format!("&change={number}")).collect();
    let part = server.json(&format!("{API}{ticks}"));
    let closed = items(&part["footholds"]).iter().filter(|fate| fate["before"] == "open" && fate["after"] != "open");
    assert_eq!(json!(closed.map(|fate| &fate["subject"]).collect::<Vec<_>>()), first["closes"]);

    for (query, code) in [("change=99", 400), ("pin=nothing", 400), ("from=nonsense", 400), ("from=node:absent", 404)] {
        assert_eq!(server.get(&format!("{API}&{query}")).status(), code, "{query}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn changes_are_ticked_their_effect_is_shown_and_the_plan_is_downloaded() {
    let folder = tempdir().unwrap();
    let (server, browser) = (Server::start(folder.path(), &["--demo"]), Browser::start(folder.path()));
    let still_open = || browser.text("#open-after").parse::<usize>().unwrap();
    browser.open(&format!("{}/snapshots/1/fix", server.url));
    assert_eq!(still_open(), 0);

    browser.click("#change-1 .keep");
    browser.find("#change-2");
    let pinned = still_open();
    assert!(browser.text("#fates").contains("pinned by clusterrolebinding:deployer"));

    let title = browser.text("#change-1 .strong");
    browser.click("#change-1 input");
    let without = eventually("the effect", || Some(still_open()).filter(|&open| open > pinned));
    browser.command("refresh", json!({}));
    assert_eq!((still_open(), browser.evaluate("#change-1 input", "it.checked")), (without, json!(false)));

    browser.click("#download");
    let read = || std::fs::read_to_string(folder.path().join("plan.yaml")).ok().filter(|text| !text.is_empty());
    let plan = eventually("the download", read).replace('`', "");
    assert!(plan.contains("# 2. ") && !plan.contains(&title), "{plan}");

    browser.click("[data-tick=all]");
    eventually("the whole plan's effect", || (still_open() == pinned).then_some(()));
    assert_eq!(browser.command("se/log", json!({"type": "browser"})), json!([]), "errors in the console");
}
