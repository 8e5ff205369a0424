//! A diff, and accepting a risk, in a real browser.

use serde_json::json;

use super::states::{Folder, State};
use crate::browser::driver::Browser;
use crate::objects::binding;

#[test]
#[ignore = "needs Chromium"]
fn a_diff_names_the_object_and_leads_to_the_path() {
    let folder = Folder::with(&[]);
    let (server, browser) = (folder.serve(), Browser::start(folder.0.path()));
    let restarted = State::demo().replacing("web-1", "web-7").replacing("-02680", "-zzzzz");
    State::demo().upload(&server, "name=monday&cluster=shop");
    restarted.upload(&server, "name=tuesday&cluster=shop");
    restarted.with(binding("oops", "cluster-admin", "user:ann")).upload(&server, "name=wednesday&cluster=shop");

    browser.open(&format!("{}/snapshots/2", server.url));
    browser.click("nav a[href$='/diff']");
    assert_eq!(browser.text("main > p.empty"), "No path or finding has opened or closed.");
    browser.click("select[name=against] option[value='3']");
    assert!(browser.text(".incident .culprits").starts_with("ClusterRoleBinding oops was removed"));
    browser.click("a[href='/snapshots/3/diff?against=2']");
    browser.find("option[value='2'][selected]");
    assert!(browser.text("#tally").starts_with("Opened: 1 path and"));
    browser.click(".shift a[href*='/path?']");
    assert!(browser.text("#step-1").contains("ClusterRoleBinding oops"));
    assert_eq!(browser.command("se/log", json!({"type": "browser"})), json!([]), "errors in the console");
}

#[test]
#[ignore = "needs Chromium"]
fn a_risk_is_accepted_survives_an_import_and_is_withdrawn() {
    let folder = Folder::with(&[]);
    let (server, browser) = (folder.serve(), Browser::start(folder.0.path()));
    State::demo().upload(&server, "name=monday&cluster=shop");

    browser.open(&format!("{}/snapshots/1/findings?holder=split", server.url));
    browser.click("details.finding summary");
    browser.click("a.accept");
    browser.click("input[value=any-node]");
    browser.send_keys("textarea[name=reason]", "Until <b>the move</b>");
    browser.send_keys("input[name=approver]", "security");
    // What is typed into a date field depends on the browser's language.
    browser.evaluate("input[name=expires]", "it.value = '2999-12-31'");
    browser.click(".acceptance button");
    let row = browser.text("#acceptances tbody tr");
    assert!(["active", "steal_pods/node:*", "Until <b>the move</b>"].iter().all(|text| row.contains(text)), "{row}");

    State::demo().replacing("web-1", "web-7").upload(&server, "name=tuesday&cluster=shop");
    browser.open(&format!("{}/snapshots/2/findings?holder=split", server.url));
    assert_eq!(browser.evaluate("a.tag.active", "it.textContent"), "accepted until 2999-12-31");
    browser.click("nav a[href$='/accepted']");
    browser.click("#acceptances button");
    assert!(browser.text("main > p.empty").starts_with("No risk is accepted"));
    assert_eq!(browser.command("se/log", json!({"type": "browser"})), json!([]), "errors in the console");
}
