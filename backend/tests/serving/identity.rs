//! A cluster is identified by its `kube-system` uid, and its name is a label.

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use super::access::{BEARER, UPLOAD_BEARER, closed};
use crate::browser::driver::Browser;
use crate::fixture::ClusterFixture;
use crate::objects::{custom, object};
use crate::program::{self, items, refusal};
use crate::server::{SERVE_WITH_TOKEN, Server};
use crate::store::{names, on, query};
use crate::web::SNAPSHOTS;

/// A snapshot with the uid, or with none if that is empty.
fn cluster(uid: &str) -> ClusterFixture {
    let metadata = if uid.is_empty() { json!({}) } else { json!({"uid": uid}) };
    ClusterFixture::new().with(object("Namespace", "kube-system", json!({"metadata": metadata})))
}

/// The same, as `collect` leaves it with the cluster's name.
fn collected(uid: &str, name: &str) -> ClusterFixture {
    cluster(uid).with(custom("kubereach/v1", "Collection", "collection", json!({"cluster": name})))
}

struct Fleet {
    server: Server,
    folder: TempDir,
}

impl Fleet {
    fn new() -> Self {
        let folder = tempdir().unwrap();
        Self { server: closed(folder.path(), &SERVE_WITH_TOKEN), folder }
    }

    fn send(&self, token: (&str, &str), method: &str, path: &str, body: &str) -> (u16, Value) {
        let answer = self.server.send(method, &format!("{SNAPSHOTS}{path}"), &[token], body.as_bytes());
        (answer.status().as_u16(), serde_json::from_str(answer.body()).unwrap_or_default())
    }

    fn get(&self, path: &str) -> Value {
        self.send(BEARER, "GET", path, "").1
    }

    fn page(&self, path: &str) -> String {
        self.server.send("GET", path, &[BEARER], &[]).into_body()
    }

    fn upload_with(&self, token: (&str, &str), fixture: &ClusterFixture, cluster: &str) -> (u16, Value) {
        let query = serde_urlencoded::to_string([("cluster", cluster)]).unwrap();
        self.send(token, "POST", &format!("?{query}"), &fixture.text())
    }

    /// Uploads with the main token, and returns the snapshot's id.
    fn upload(&self, uid: &str, name: &str) -> i64 {
        let (status, stored) = self.upload_with(BEARER, &cluster(uid), name);
        assert_eq!(status, 201, "{stored}");
        stored["id"].as_i64().unwrap()
    }

    fn patch(&self, id: i64, patch: Value) -> (u16, Value) {
        self.send(BEARER, "PATCH", &format!("/{id}"), &patch.to_string())
    }

    fn delete(&self, id: i64) {
        assert_eq!(self.send(BEARER, "DELETE", &format!("/{id}"), "").0, 204);
    }

    fn accept(&self, id: i64) {
        let entry = json!({"id": "*/sa:vault/prize", "reason": "r", "approver": "a", "expires": "2999-01-01"});
        let body = json!({"accepted": [entry]}).to_string();
        assert_eq!(self.send(BEARER, "POST", &format!("/{id}/accepted"), &body).0, 204);
    }

    fn has_acceptance(&self, id: i64) -> bool {
        !items(&self.get(&format!("/{id}/accepted"))["accepted"]).is_empty()
    }

    fn has_default_diff(&self, id: i64) -> bool {
        self.send(BEARER, "GET", &format!("/{id}/diff"), "").0 == 200
    }
}

#[test]
fn diffs_acceptances_and_trends_follow_the_identity() {
    // The uid and the name of two snapshots, and whether they are of one cluster.
    let cases = [
        (("a", "prod"), ("a", "Prod"), true),
        (("a", "prod"), ("a", "production"), true),
        (("a", "prod"), ("a", ""), true),
        (("a", ""), ("a", ""), true),
        (("a", "prod"), ("b", "prod"), false),
        (("a", ""), ("b", ""), false),
        (("", "prod eu"), ("", "Prod  EU"), true),
        (("", "prod"), ("", "lab"), false),
        (("a", "prod"), ("", "prod"), true),
        (("", "prod"), ("a", "prod"), true),
        (("", ""), ("", ""), false),
        (("", ""), ("a", ""), false),
    ];
    for (first, second, is_one_cluster) in cases {
        let fleet = Fleet::new();
        fleet.accept(fleet.upload(first.0, first.1));
        let id = fleet.upload(second.0, second.1);
        let has_trend = fleet.page("/").contains("class=\"trend");
        let found = [fleet.has_acceptance(id), fleet.has_default_diff(id), has_trend];
        assert_eq!(found, [is_one_cluster; 3], "{first:?} and {second:?}");
    }
}

#[test]
fn two_clusters_with_one_name_are_told_apart_and_a_snapshot_without_a_uid_joins_neither() {
    let fleet = Fleet::new();
    fleet.accept(fleet.upload("uid-one", "prod"));
    fleet.accept(fleet.upload("uid-two", "prod"));
    let without_uid = fleet.upload("", "prod");
    assert!(!fleet.has_acceptance(without_uid) && !fleet.has_default_diff(without_uid));

    let by_name = fleet.page("/?cluster=prod");
    assert!(["uid-one", "uid-two", "no uid"].iter().all(|text| by_name.contains(text)), "{by_name}");
    let by_id = fleet.page(&format!("/?cluster-id={}", fleet.get("/2")["clusterId"]));
    assert!(by_id.contains("uid-two") && !by_id.contains("uid-one"));
    let table = program::output(&mut on(&fleet.folder.path().join("kubereach.db"), &["snapshots"]));
    assert!(table.contains("uid-one") && table.contains("uid-two"), "{table}");
}

#[test]
fn the_upload_token_cannot_use_another_clusters_name_or_rename_its_own() {
    let fleet = Fleet::new();
    fleet.upload("a", "prod eu");
    fleet.upload("b", "lab");
    fleet.upload("", "edge");
    let retired = fleet.upload("c", "retired");
    fleet.accept(retired);
    fleet.delete(retired);
    let before = fleet.get("");

    let taken = "belongs to a cluster";
    let refusals = [
        (cluster("b"), "prod eu", taken),
        (cluster("new"), "prod eu", taken),
        (cluster(""), "prod eu", taken),
        (cluster("new"), " PROD \t Eu ", taken),
        (cluster("new"), "prod\u{a0}e\u{200b}u", taken),
        (collected("new", "Prod eu"), "", taken),
        (collected("b", "prod eu"), "", taken),
        (collected("", "prod eu"), "", taken),
        (cluster("new"), "edge", taken),
        (cluster("new"), "retired", taken),
        (cluster("b"), "unused", "cannot change it to `unused`"),
    ];
    for (fixture, name, cause) in refusals {
        let (status, answer) = fleet.upload_with(UPLOAD_BEARER, &fixture, name);
        assert!(status == 403 && answer["error"].as_str().unwrap().contains(cause), "{name}: {answer}");
    }
    assert_eq!(fleet.send(UPLOAD_BEARER, "POST", "?name=retired", &cluster("b").text()).0, 403);
    assert_eq!(fleet.send(UPLOAD_BEARER, "PATCH", "/2", r#"{"cluster": "unused"}"#).0, 403);
    assert_eq!(fleet.get(""), before);

    let allowed = [
        (cluster("a"), "PROD EU", "prod eu"),
        (cluster("b"), "", "lab"),
        (collected("b", "an earlier name"), "", "lab"),
        (cluster(""), "edge", "edge"),
        (cluster("c"), "retired", "retired"),
        (collected("new", "fresh"), "", "fresh"),
    ];
    for (fixture, name, filed_under) in allowed {
        let (status, answer) = fleet.upload_with(UPLOAD_BEARER, &fixture, name);
        assert_eq!((status, &answer["cluster"]), (201, &json!(filed_under)), "{name}: {answer}");
    }

    // A rebuilt cluster keeps its name once the main token has filed its first snapshot.
    fleet.upload("rebuilt", "lab");
    assert_eq!(fleet.upload_with(UPLOAD_BEARER, &cluster("rebuilt"), "lab").0, 201);
}

#[test]
fn refiling_renames_a_cluster_with_a_uid_and_moves_a_snapshot_without_one() {
    let fleet = Fleet::new();
    let first = fleet.upload("a", "prdo");
    let second = fleet.upload("a", "");
    fleet.accept(first);
    assert_eq!(fleet.patch(second, json!({"cluster": "prod"})).0, 200);
    assert_eq!(fleet.get("/1")["cluster"], "prod");
    assert!(fleet.has_acceptance(second));

    let misfiled = fleet.upload("", "prod");
    assert!(fleet.has_acceptance(misfiled));
    assert_eq!(fleet.patch(misfiled, json!({"name": "chart"})).1["cluster"], "prod");
    assert_eq!(fleet.patch(misfiled, json!({"cluster": null})).1["clusterUid"], json!(null));
    assert!(!fleet.has_acceptance(misfiled) && fleet.has_acceptance(first));

    // What was accepted for an unrelated snapshot moves with it, and then outlasts it.
    fleet.accept(misfiled);
    assert_eq!(fleet.patch(misfiled, json!({"cluster": "lab"})).1["name"], "chart");
    fleet.delete(misfiled);
    assert!(fleet.has_acceptance(fleet.upload("b", "lab")));
}

#[test]
fn a_bad_patch_changes_nothing() {
    let fleet = Fleet::new();
    fleet.upload("a", "prod");
    fleet.upload("b", "lab");
    let before = fleet.get("");
    let cases = [
        (1, json!({"name": "lab", "cluster": "other"}), 409, "already a snapshot named `lab`"),
        (1, json!({"name": " "}), 400, "a snapshot's name needs"),
        (1, json!({"name": "free", "cluster": "x".repeat(201)}), 400, "a cluster's name needs"),
        (1, json!({"nmae": "free"}), 400, "unknown field `nmae`"),
        (9, json!({"name": "free"}), 404, "there is no snapshot"),
    ];
    for (id, patch, status, cause) in cases {
        let (answered, answer) = fleet.patch(id, patch);
        assert!(answered == status && answer["error"].as_str().unwrap().contains(cause), "{answer}");
    }
    assert_eq!(fleet.get(""), before);
}

#[test]
fn the_command_line_renames_and_refiles() {
    let folder = tempdir().unwrap();
    let database = folder.path().join("test.db");
    for name in ["one", "two"] {
        on(&database, &["import", "-", "--name", name]).write_stdin(cluster("").text()).assert().success();
    }
    on(&database, &["snapshots", "--rename", "one", "first"]).assert().success();
    assert_eq!(names(&database), ["two", "first"]);
    assert!(refusal(&mut on(&database, &["snapshots", "--rename", "two", "first"])).contains("already a snapshot"));
    assert!(refusal(&mut on(&database, &["snapshots", "--refile", "one", "prod"])).contains("no snapshot `one`"));

    let filed_under = |cluster| {
        on(&database, &["snapshots", "--refile", "two", cluster]).assert().success();
        query(&database, "SELECT coalesce(cluster, 'none') FROM snapshots ORDER BY id")
    };
    assert_eq!(filed_under("prod"), ["none", "prod"]);
    assert_eq!(filed_under(""), ["none", "none"]);
}

#[test]
fn a_file_of_another_cluster_gets_no_acceptances_from_the_stored_side_of_a_diff() {
    let fleet = Fleet::new();
    let harmless = object("Namespace", "kube-system", json!({"metadata": {"uid": "a"}}));
    assert_eq!(fleet.send(BEARER, "POST", "?name=old", &harmless.to_string()).0, 201);
    fleet.accept(1);
    let is_accepted = |uid| {
        let mut diff = on(&fleet.folder.path().join("kubereach.db"), &["diff", "old", "-"]);
        let report = program::json(diff.write_stdin(cluster(uid).text()));
        items(&report["opened"]).iter().any(|risk| risk["accepted"] == true)
    };
    assert_eq!([is_accepted("a"), is_accepted("b")], [true, false]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_browser_renames_and_refiles_a_snapshot() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &["--demo"]);
    server.send("POST", &format!("{SNAPSHOTS}?name=taken"), &[], cluster("").text().as_bytes());
    let browser = Browser::start(folder.path());
    browser.open(&server.url);
    browser.click("[data-edit='1']");
    browser.evaluate("#new-name", "it.value = 'taken'");
    browser.click("#save");
    assert!(browser.text("#editor-problem:not([hidden])").contains("already a snapshot named"));

    browser.evaluate("#new-name", "it.value = 'example'");
    browser.send_keys("#new-cluster", "shop\n");
    assert!(browser.text(".cluster th[scope]").starts_with("shop"));
    assert_eq!(browser.text("a[href='/snapshots/1']"), "example");
}
