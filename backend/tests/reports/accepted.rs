//! Accepted risks in a file.

use serde_json::{Value, json};

use super::states::{Folder, State, acceptance, marked};
use crate::fixture::ClusterFixture;
use crate::objects::binding;
use crate::program::{self, items, output, project, refusal};

fn folder(state: &State, accepted: &[Value]) -> Folder {
    Folder::with(&[("cluster.yaml", &state.0), ("accepted.json", &json!({"accepted": accepted}).to_string())])
}

fn scan(state: &State, accepted: &[Value]) -> Value {
    program::json(&mut folder(state, accepted).run("scan cluster.yaml --accepted accepted.json"))
}

#[test]
fn an_acceptance_holds_through_its_last_day() {
    let folder = folder(
        &State::of(&ClusterFixture::complete()),
        &[acceptance("*/sa:vault/prize", json!({"expires": "2030-06-30"}))],
    );
    let on =
        |day: &str| folder.verdict(&format!("scan cluster.yaml --accepted accepted.json --fail-on low --as-of {day}"));
    assert_eq!(on("2030-06-30").0, 0);
    let (code, said) = on("2030-07-01");
    assert!(code == 1 && said.contains("`*/sa:vault/prize` by security expired after 2030-06-30"), "{said}");
    let report =
        |day: &str| output(&mut folder.run(&format!("scan cluster.yaml --accepted accepted.json --as-of {day}")));
    assert_eq!(report("2030-01-01"), report("2030-06-30"), "a report holds no clock time");
}

#[test]
fn stale_and_expired_ones_are_reported_by_the_clock() {
    let accepted = [
        acceptance("exposure/pod:platform/deployer", json!({})),
        acceptance("steal_pods/node:web-1", json!({"expires": "2001-01-01"})),
        acceptance("steal_pods/sa:ops/gone", json!({})),
    ];
    let scan = scan(&State::demo().replacing("-02680", "-zzzzz"), &accepted);
    assert_eq!(marked(&scan, "accepted"), ["exposure/pod:platform/deployer"]);
    let states: Vec<_> = items(&scan["acceptances"]).iter().map(|one| json!([one["state"], one["matches"]])).collect();
    assert_eq!(states, [json!(["active", 1]), json!(["expired", 1]), json!(["stale", 0])]);
    let (code, said) = folder(&State::demo(), &accepted).verdict("scan cluster.yaml --accepted accepted.json");
    assert!(code == 0 && said.contains("`steal_pods/sa:ops/gone` by security is stale"), "{said}");
}

#[test]
fn through_and_status_confine_an_acceptance() {
    let accepted =
        |more| marked(&scan(&State::demo(), &[acceptance("exposure/node:web-*", more)]), "accepted").join(" ");
    assert_eq!(accepted(json!({})), "exposure/node:web-1 exposure/node:web-2");
    assert_eq!(accepted(json!({"status": "possible"})), "exposure/node:web-2");
    assert_eq!(accepted(json!({"through": ["sa:ops/rebalancer"]})), "exposure/node:web-2");
    assert_eq!(accepted(json!({"through": ["sa:ops/spot-handler"]})), "");
}

#[test]
fn a_star_in_a_users_name_is_only_itself() {
    let state =
        State::demo().with(binding("a", "cluster-admin", "user:*")).with(binding("b", "cluster-admin", "user:ann"));
    assert_eq!(marked(&scan(&state, &[acceptance("exposure/user:*", json!({}))]), "accepted"), ["exposure/user:*"]);
}

#[test]
fn what_is_accepted_does_not_fail_a_diff() {
    let folder =
        folder(&State::demo().with(binding("b", "cluster-admin", "user:ann")), &[acceptance("*/user:ann", json!({}))]);
    folder.save("old.yaml", State::demo().0);
    let code = |more: &str| folder.verdict(&format!("diff old.yaml cluster.yaml --fail-on low{more}")).0;
    assert_eq!([code(""), code(" --accepted accepted.json")], [1, 0]);
}

#[test]
fn the_manuals_file_is_read_as_people_save_it() {
    let page = std::fs::read_to_string(project("docs/ci.md")).unwrap();
    let file = format!("accepted:{}", page.split_once("```yaml\naccepted:").unwrap().1.split_once("```").unwrap().0);
    let saved = format!("\u{feff}---\n{file}").replace('\n', "\r\n");
    let folder = Folder::with(&[("clean.yaml", &file), ("saved.yaml", &saved), ("empty.yaml", "# None yet.\n")]);
    let scan =
        |file: &str| program::json(&mut folder.run(&format!("scan --demo --as-of 2020-01-01 --accepted {file}")));
    let clean = scan("clean.yaml");
    assert!(items(&clean["acceptances"]).iter().all(|one| one["state"] == "active"), "{}", clean["acceptances"]);
    assert!(marked(&clean, "accepted").contains(&"steal_pods/node:batch-1"));
    assert_eq!(scan("saved.yaml"), clean);
    assert_eq!(scan("empty.yaml")["acceptances"], json!([]));
}

#[test]
fn a_bad_file_names_its_fault() {
    let cases = [
        (acceptance("steal_pods/node:a", json!({"approver": null})), "missing field `approver`"),
        (acceptance("steal_pods/node:a", json!({"reason": " "})), "the reason of an accepted risk needs"),
        (acceptance("steal_pods/node:a", json!({"expires": "2030-02-30"})), "`2030-02-30` is not a day"),
        (acceptance("steal_pods/node:a", json!({"trough": []})), "unknown field `trough`"),
        (acceptance("steal_pod/node:a", json!({})), "names no check"),
        (acceptance("steal_pods", json!({})), "is not the id of a risk"),
    ];
    for (entry, cause) in cases {
        let said = refusal(&mut folder(&State::demo(), &[entry]).run("scan cluster.yaml --accepted accepted.json"));
        assert!(said.contains("accepted.json") && said.contains(cause), "{said}");
    }
}
