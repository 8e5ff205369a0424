//! Plans over HTTP, and what-if in a browser.

use serde_json::json;
use tempfile::tempdir;

use super::cases::{base, shared_binding};
use super::planned::Planned;
use crate::browser::driver::{Browser, eventually};
use crate::explore::Site;
use crate::fixture::ClusterFixture;
use crate::program::{items, kubereach, output, project};
use crate::server::Server;

const API: &str = "/api/v1/snapshots/1/fix?changeAddOns=true&pin=clusterrolebinding:deployer";
const FLAGS: [&str; 2] = ["--change-add-ons", "--pin=clusterrolebinding:deployer"];

#[test]
fn the_api_gives_the_commands_plan_or_a_part_of_it() {
    let folder = tempdir().unwrap();
    let (server, planned) =
        (Server::start(folder.path(), &["--demo"]), Planned::new(&[&project("fixtures/demo.yaml")], &FLAGS));
    assert_eq!(server.page(API), output(kubereach(&["fix", "--demo", "--format=json"]).args(FLAGS)));
    assert_eq!(server.page(&format!("{API}&format=yaml")), planned.yaml);
    let first_line = planned.plan["changes"][0]["kubectl"][0].as_str().unwrap();
    assert!(server.page(&format!("{API}&format=sh")).lines().any(|line| line == first_line));

    let (none, first) = (server.json(&format!("{API}&picked=true")), &planned.plan["sets"][0]);
    assert_eq!((&none["changes"], &none["after"]), (&json!([]), &planned.plan["before"]));
    let ticks: String = items(&first["changes"]).iter().map(|number| format!("&change={number}")).collect();
    let part = server.json(&format!("{API}{ticks}"));
    let closed = items(&part["footholds"])
        .iter()
        .filter(|foothold_result| foothold_result["before"] == "open" && foothold_result["after"] != "open");
    assert_eq!(json!(closed.map(|foothold_result| &foothold_result["subject"]).collect::<Vec<_>>()), first["closes"]);

    for (query, code) in [
        ("change=99", 400),
        ("admin=user:absent", 400),
        ("pin=nothing", 400),
        ("from=nonsense", 400),
        ("from=node:absent", 404),
    ] {
        assert_eq!(server.get(&format!("{API}&{query}")).status(), code, "{query}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn changes_are_ticked_their_effect_is_shown_and_the_plan_is_downloaded() {
    let folder = tempdir().unwrap();
    // This makes the deployer an add-on.
    let server = Server::start(folder.path(), &["--demo", "--privileged-namespace=kube-system,platform"]);
    let browser = Browser::start(folder.path());
    let still_open = || browser.text("#open-after").parse::<usize>().unwrap();
    browser.open(&format!("{}/snapshots/1/fix", server.url));
    assert!(still_open() > 0 && browser.text("#advice").contains("sa:platform/deployer"));
    browser.click("[name=changeAddOns]");
    browser.click("#brief button");
    browser.find(".severity.breaking");
    assert_eq!(still_open(), 0);

    browser.click("#change-1 .keep");
    browser.find("#change-2");
    let pinned = still_open();
    assert!(browser.text("#fates").contains("pinned by clusterrolebinding:deployer"));

    let title = browser.text("#change-1 .strong");
    browser.click("#change-1 [name=tick]");
    let without = eventually("the effect", || Some(still_open()).filter(|&open| open > pinned));
    browser.command("refresh", json!({}));
    assert_eq!((still_open(), browser.evaluate("#change-1 [name=tick]", "it.checked")), (without, json!(false)));

    browser.click("#download");
    let read = || std::fs::read_to_string(folder.path().join("plan.yaml")).ok().filter(|text| !text.is_empty());
    let plan = eventually("the download", read).replace('`', "");
    assert!(plan.contains("# 2. ") && !plan.contains(&title), "{plan}");

    browser.click("#tick-all");
    eventually("the whole plan's effect", || (still_open() == pinned).then_some(()));
    assert_eq!(browser.command("se/log", json!({"type": "browser"})), json!([]), "errors in the console");
}

/// Each of three users is closed by a change of its own.
fn three_users() -> ClusterFixture {
    let may_exec = |fixture: ClusterFixture, user| fixture.grant(user, "vault", &["create pods/exec"]);
    ["user:ann", "user:bob", "user:cat"].into_iter().fold(base(), may_exec)
}

#[test]
fn a_skipped_change_stays_out_when_its_number_shifts() {
    let site = Site::of(&three_users());
    let server = &site.server;
    let api = "/api/v1/snapshots/1/fix?pin=sa:vault/prize";
    let changes = server.json(api)["changes"].take();
    let query = format!("&skip={}&pin={}", changes[1]["id"], changes[0]["pin"]).replace('"', "");
    let left = server.json(&format!("{api}{query}"))["changes"].take();
    assert_eq!(items(&left).len(), 1);
    assert_eq!((&left[0]["id"], &left[0]["number"]), (&changes[2]["id"], &json!(2)));
}

#[test]
#[ignore = "needs Chromium"]
fn keep_and_plan_leave_unticked_changes_unticked() {
    let site = Site::of(&three_users());
    let browser = Browser::start(site.folder.path());
    let expect = |ticks: serde_json::Value| {
        let read = "[...it.querySelectorAll('[name=tick]')].map((box) => box.checked)";
        eventually("the ticks", || (browser.evaluate("#plan", read) == ticks).then_some(()));
    };
    browser.open(&site.url("/fix?pin=sa:vault/prize"));
    browser.click("#change-2 [name=tick]");
    browser.click("#change-1 .keep");
    expect(json!([false, true]));

    browser.click("#change-2 [name=tick]");
    browser.click(".pins li:last-child a");
    expect(json!([true, false, false]));

    browser.click("#change-2 [name=tick]");
    browser.send_keys("#brief .wide [name=pin]", "user:ann");
    browser.click("#brief button");
    expect(json!([true, false]));
    assert!(browser.text("#effect").contains("With 1 of 2 changes"));
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_asks_who_the_administrators_are() {
    let site = Site::of(&shared_binding());
    let browser = Browser::start(site.folder.path());
    browser.open(&site.url("/fix?pin=sa:vault/prize"));
    assert!(!browser.has_now(".change"));
    browser.click("#admins [value='group:admins']");
    browser.click("#admins button");
    assert_eq!(browser.text("#change-1 .strong"), "Remove user:bob from ClusterRoleBinding admins");
    assert!(!browser.has_now("#admins"));
}
