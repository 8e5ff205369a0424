//! A plan leaves accepted risks alone, and says so.

use serde_json::{Value, json};
use tempfile::tempdir;

use super::cases::base;
use super::planned::{Planned, texts};
use crate::explore::Site;
use crate::fixture::ClusterFixture;
use crate::program::{self, kubereach, output, text};

const PIN_ADMIN: &str = "--pin=sa:vault/prize";

fn accepting(id: &str) -> Value {
    json!({"accepted": [{"id": id, "reason": "on call", "approver": "security", "expires": "2999-01-01"}]})
}

fn plan(fixture: &ClusterFixture, id: &str, flags: &[&str]) -> Planned {
    let folder = tempdir().unwrap();
    let file = folder.path().join("accepted.json");
    std::fs::write(&file, accepting(id).to_string()).unwrap();
    Planned::of(fixture, &[&["--accepted", text(&file)], flags].concat())
}

fn two_users() -> ClusterFixture {
    base().grant("user:ann", "vault", &["create pods/exec"]).grant("user:bob", "vault", &["create pods/exec"])
}

#[test]
fn an_accepted_path_stays_until_its_acceptance_expires() {
    let planned = plan(&two_users(), "exposure/user:ann", &[PIN_ADMIN]);
    assert_eq!([planned.status("user:ann"), planned.status("user:bob")], ["open", "none"]);
    assert_eq!(texts(&planned.assert_proven().plan["accepted"], "id"), ["exposure/user:ann"]);
    let reasons = texts(&planned.foothold_result("user:ann")["responsible"], "reason");
    assert_eq!(reasons, ["the risk `exposure/user:ann` is accepted until 2999-01-01"]);

    let expired = plan(&two_users(), "exposure/user:ann", &[PIN_ADMIN, "--as-of=2999-01-02"]);
    assert_eq!((expired.status("user:ann"), &expired.plan["accepted"]), (json!("none"), &json!([])));
}

#[test]
fn what_an_accepted_path_rests_on_is_not_taken_for_anothers_sake() {
    let planned = plan(&two_users(), "exposure/sa:vault/prize", &[]);
    assert_eq!([planned.status("sa:vault/prize"), planned.status("user:ann")], ["open", "none"]);
}

#[test]
fn no_change_is_made_for_an_accepted_node() {
    let fixture = base().agent("cordoner", "", &["patch nodes"]);
    assert_ne!(Planned::of(&fixture, &[PIN_ADMIN, "--from=node:held"]).titles(), [""; 0]);
    assert_eq!(plan(&fixture, "exposure/node:held", &[PIN_ADMIN, "--from=node:held"]).titles(), [""; 0]);
}

#[test]
fn an_accepted_finding_keeps_only_its_own_grant() {
    let fixture = base().grant("user:ann", "", &["create pods/exec"]);
    let finding = "pods_exec/user:ann";
    assert_eq!(plan(&fixture, finding, &[PIN_ADMIN]).status("user:ann"), "open");

    let harmless = ClusterFixture::new().grant("user:ann", "", &["create pods/exec"]);
    let planned = plan(&harmless.grant("user:ann", "vault", &["create serviceaccounts/token"]), finding, &[PIN_ADMIN]);
    assert_eq!(texts(&planned.plan["accepted"], "id"), [finding]);
    assert_eq!(planned.status("user:ann"), "none");
}

#[test]
fn stored_acceptances_count_at_once_on_the_page_in_the_api_and_for_the_command() {
    let site = Site::of(&two_users());
    let api = "/api/v1/snapshots/1/fix?pin=sa:vault/prize";
    let changes = |plan: Value| plan["changes"].as_array().unwrap().len();
    assert_eq!(changes(site.server.json(api)), 2);

    let body = accepting("exposure/user:ann").to_string();
    assert_eq!(site.server.send("POST", "/api/v1/snapshots/1/accepted", &[], body.as_bytes()).status(), 204);
    assert_eq!(changes(site.server.json(api)), 1);
    assert!(site.server.page("/snapshots/1/fix").contains("The plan leaves 1 accepted risk alone"));
    let name = site.server.json("/api/v1/snapshots/1")["name"].take();
    let command = || {
        let mut command = kubereach(&["fix", PIN_ADMIN, "--snapshot", name.as_str().unwrap()]);
        command.current_dir(&site.folder);
        command
    };
    assert_eq!(changes(program::json(&mut command())), 1);
    assert!(output(&mut command()).contains("ACCEPTED, AND LEFT ALONE: 1\n  exposure/user:ann, by security until"));
}
