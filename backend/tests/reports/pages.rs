//! Diffs, downloads and accepted risks over HTTP.

use serde_json::{Value, json};

use super::states::{Folder, State, acceptance, marked};
use crate::objects::{binding, object};
use crate::program::{self, output};
use crate::server::Server;

fn submit(server: &Server, path: &str, form: &str) -> (u16, String) {
    let answer =
        server.send_once("POST", path, &[("content-type", "application/x-www-form-urlencoded")], form.as_bytes());
    (answer.status().as_u16(), answer.into_body())
}

fn accepted(server: &Server, snapshot: u8) -> String {
    marked(&server.json(&format!("/api/v1/snapshots/{snapshot}/findings")), "accepted").join(" ")
}

fn post(server: &Server, entries: &[Value]) -> u16 {
    let body = json!({"accepted": entries}).to_string();
    server.send("POST", "/api/v1/snapshots/1/accepted", &[], body.as_bytes()).status().as_u16()
}

#[test]
fn a_diff_is_against_the_previous_snapshot_of_the_cluster() {
    let folder = Folder::with(&[]);
    let server = folder.serve();
    State::demo().upload(&server, "name=monday&cluster=shop");
    assert!(server.page("/snapshots/1/diff").contains("There is no other snapshot"));
    State::demo().without(&["name: spot-handler"]).upload(&server, "name=elsewhere&cluster=lab");
    assert!(server.page("/snapshots/2/diff").contains("No earlier snapshot is of this cluster"));
    assert_eq!(server.get("/api/v1/snapshots/2/diff").status(), 400);
    State::demo().with(binding("<b>", "cluster-admin", "user:<i>")).upload(&server, "name=tuesday&cluster=shop");

    let page = server.page("/snapshots/3/diff");
    assert!(page.contains("ClusterRoleBinding &#60;b&#62;") && !page.contains("<i>") && !page.contains("spot-handler"));
    assert!(server.page("/snapshots/3/diff?against=2").contains("ClusterRoleBinding spot-handler"));
    assert_eq!(server.json("/api/v1/snapshots/3/diff"), program::json(&mut folder.run("diff monday tuesday")));
    assert_eq!(
        ["against=9", "against=x"].map(|query| server.get(&format!("/snapshots/3/diff?{query}")).status()),
        [404, 400]
    );
}

#[test]
fn each_download_has_the_bytes_of_the_command_with_the_stored_acceptances() {
    let folder = Folder::with(&[]);
    let server = folder.serve();
    State::demo().upload(&server, "name=shop");
    assert_eq!(post(&server, &[acceptance("steal_pods/node:web-1", json!({}))]), 204);
    for format in ["json", "sarif", "html", "csv"] {
        let answer = server.get(&format!("/api/v1/snapshots/1/findings?format={format}"));
        assert_eq!(answer.headers()["content-disposition"], format!("attachment; filename=\"shop-findings.{format}\""));
        assert!(answer.body().contains("The vendor needs it"), "{format}");
        assert_eq!(*answer.body(), output(&mut folder.run(&format!("scan --snapshot shop --format {format}"))));
    }
    folder.save("accepted.json", server.page("/api/v1/snapshots/1/accepted"));
    let scan = program::json(&mut folder.run("scan --demo --accepted accepted.json"));
    assert_eq!(marked(&scan, "accepted"), ["steal_pods/node:web-1"]);
}

#[test]
fn an_acceptance_outlasts_its_snapshot_its_node_and_the_server_but_stays_in_its_cluster() {
    let folder = Folder::with(&[]);
    let server = folder.serve();
    State::demo().upload(&server, "name=monday&cluster=shop");
    let form = "scope=any-node&reason=Spot+nodes&approver=security&expires=2999-01-01";
    assert_eq!(submit(&server, "/snapshots/1/accepted?id=exposure/node:batch-1", form).0, 303);
    assert_eq!(server.send("DELETE", "/api/v1/snapshots/1", &[], &[]).status(), 204);
    drop(server);

    let server = folder.serve();
    State::demo().replacing("batch-1", "batch-9").upload(&server, "name=tuesday&cluster=shop");
    State::demo().upload(&server, "name=named&cluster=lab");
    State::demo()
        .with(object("Namespace", "kube-system", json!({"metadata": {"uid": "1"}})))
        .upload(&server, "name=other");
    assert_eq!([2, 3, 4].map(|snapshot| accepted(&server, snapshot)), ["exposure/node:batch-9", "", ""]);

    State::demo().without(&["name: spot-handler"]).upload(&server, "name=mended&cluster=shop");
    assert!(server.page("/snapshots/5/accepted").contains("class=\"tag stale\""));
    let withdraw = "/snapshots/5/accepted/withdraw?risk=exposure/node:*&through=sa:ops/spot-handler";
    assert_eq!([submit(&server, withdraw, "").0, submit(&server, withdraw, "").0], [303, 404]);
    assert_eq!(accepted(&server, 2), "");
}

#[test]
fn renewing_changes_the_day_and_not_what_is_accepted() {
    let folder = Folder::with(&[]);
    let server = folder.serve();
    State::demo().upload(&server, "");
    let expired = acceptance("*/sa:platform/deployer", json!({"expires": "2001-01-01"}));
    assert_eq!((post(&server, &[expired]), accepted(&server, 1)), (204, String::new()));
    assert!(server.page("/snapshots/1/accepted").contains("1 acceptance to renew or withdraw"));
    let cause = server.json("/api/v1/snapshots/1/accepted")["accepted"][0]["restsOn"].take();
    let form = "reason=The+vendor+needs+it&approver=security&expires=2999-12-31";
    assert_eq!(submit(&server, "/snapshots/1/accepted?id=exposure/sa:platform/deployer", form).0, 303);
    assert_eq!(cause[1]["grant"]["binding"], "ClusterRoleBinding deployer");
    let renewed = json!([acceptance("*/sa:platform/deployer", json!({"restsOn": cause}))]);
    assert_eq!(server.json("/api/v1/snapshots/1/accepted")["accepted"], renewed);
}

#[test]
fn a_bad_acceptance_is_refused_and_stores_nothing() {
    let folder = Folder::with(&[]);
    let server = folder.serve();
    State::demo().upload(&server, "");
    let cases = [
        (
            "steal_pods/node:web-1",
            "reason=+&approver=a&expires=2999-01-01",
            400,
            "the reason of an accepted risk needs",
        ),
        ("steal_pods/node:web-1", "reason=r&approver=a&expires=2001-01-01", 400, "has passed"),
        ("steal_pods/node:web-1", "reason=r&approver=a&expires=soon", 400, "is not a day"),
        ("steal_pods/node:web-1", "reason=r&expires=2999-01-01", 400, "approver"),
        ("steal_pods/node:gone", "reason=r&approver=a&expires=2999-01-01", 404, "has no risk"),
    ];
    for (id, form, status, cause) in cases {
        let answer = submit(&server, &format!("/snapshots/1/accepted?id={id}"), form);
        assert!(answer.0 == status && answer.1.contains(cause), "{form}: {answer:?}");
    }
    assert_eq!(post(&server, &[acceptance("*/user:ann", json!({})), acceptance("typo/user:ann", json!({}))]), 400);
    assert_eq!(server.json("/api/v1/snapshots/1/accepted"), json!({"accepted": []}));
}
