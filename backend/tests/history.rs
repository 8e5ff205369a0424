//! Snapshots share what they have in common, and `--keep` bounds their number.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;
use tempfile::tempdir;

use crate::browser::driver::eventually;
use crate::erasure::is_on_disk;
use crate::fixture::ClusterFixture;
use crate::objects::{binding, object, workload};
use crate::program::{items, project, refusal};
use crate::server::Server;
use crate::store::{Client, copy_of_fixture, names, on, query};
use crate::usage::log::Log;
use crate::web::SNAPSHOTS;

const SHARED_TABLES: [&str; 11] = [
    "object_content",
    "pod_spec",
    "source_file",
    "vertex_content",
    "finding_content",
    "path_step_content",
    "edge",
    "membership",
    "bound_role",
    "role_rule",
    "mapping",
];

/// The cluster with this uid. Each mark is in a binding, a pod's spec, a finding, a path and the graph.
fn cluster(uid: &str, marks: &[&str]) -> String {
    let mut fixture = ClusterFixture::new().with(object("Namespace", "kube-system", json!({"metadata": {"uid": uid}})));
    for mark in marks {
        let admin = binding(mark, "cluster-admin", &format!("sa:shop/{mark}"));
        let deployment = workload("Deployment", &format!("shop/{mark}"), json!({"serviceAccountName": mark}));
        fixture = fixture.with(admin).running(deployment, "home");
    }
    fixture.text()
}

fn import(database: &Path, name: &str, text: String, flags: &[&str]) -> assert_cmd::assert::Assert {
    on(database, &["import", "-", "--name", name]).args(flags).write_stdin(text).assert().success()
}

fn shared_row_counts(database: &Path) -> Vec<String> {
    query(
        database,
        &SHARED_TABLES.map(|table| format!("SELECT '{table} ' || count(*) FROM {table}")).join(" UNION ALL "),
    )
}

/// The sorted rows of each view that begins with a snapshot's name, for the names that match the pattern.
fn view_rows(database: &Path, pattern: &str) -> BTreeMap<String, Vec<String>> {
    let mut client = Client::connect(database);
    let views = client.query(
        "SELECT v.name || ' ' || group_concat(c.name, ',' ORDER BY c.cid) FROM sqlite_schema v, pragma_table_info(v.name) c
         WHERE v.type = 'view' GROUP BY v.name",
    );
    let mut rows = BTreeMap::new();
    for described in views.into_iter().filter(|described| described.contains(" snapshot,")) {
        let (view, columns) = described.split_once(' ').unwrap();
        let select = format!("SELECT json_array({columns}) FROM {view} WHERE snapshot LIKE '{pattern}' ORDER BY 1");
        rows.insert(described.clone(), client.query(&select));
    }
    client.end();
    rows
}

#[test]
fn a_snapshot_shares_what_has_not_changed_and_has_the_rows_that_it_has_alone() {
    let folder = tempdir().unwrap();
    let [history, alone] = ["history.db", "alone.db"].map(|file| folder.path().join(file));
    import(&history, "first", cluster("one", &["kept", "old"]), &[]);
    let counts = shared_row_counts(&history);
    assert!(counts.iter().all(|count| !count.ends_with(" 0")), "{counts:?}");
    import(&history, "same", cluster("one", &["kept", "old"]), &[]);
    assert_eq!(shared_row_counts(&history), counts);

    for database in [&history, &alone] {
        import(database, "changed", cluster("one", &["added", "kept"]), &[]);
    }
    assert_eq!(view_rows(&history, "changed"), view_rows(&alone, "changed"));
    assert_eq!(
        query(&history, "SELECT name FROM object_content WHERE kind = 'Deployment' ORDER BY 1"),
        ["added", "kept", "old"]
    );

    // Deriving the results again drops the content that they no longer have, and no other.
    let before = (view_rows(&history, "%"), shared_row_counts(&history));
    query(&history, "UPDATE snapshot SET analysis_version = 0; UPDATE path_step_content SET summary = 'earlier'");
    names(&history);
    assert_eq!((view_rows(&history, "%"), shared_row_counts(&history)), before);
}

#[test]
fn text_is_erased_with_the_last_snapshot_that_has_it() {
    let folder = tempdir().unwrap();
    let database = folder.path().join("test.db");
    import(&database, "first", cluster("one", &["in-all", "in-two"]), &[]);
    import(&database, "second", cluster("one", &["in-all", "in-two"]), &[]);
    import(&database, "third", cluster("one", &["in-all"]), &[]);
    for (deleted, next, is_left) in [("first", "second", true), ("second", "third", false)] {
        let before = view_rows(&database, next);
        on(&database, &["snapshots", "--delete", deleted]).assert().success();
        assert_eq!(view_rows(&database, next), before);
        assert_eq!(is_on_disk(&database, "in-two"), is_left, "without {deleted}");
    }
    on(&database, &["snapshots", "--delete", "third"]).assert().success();
    assert!(!is_on_disk(&database, "in-all"));
    assert_eq!(shared_row_counts(&database), SHARED_TABLES.map(|table| format!("{table} 0")));
}

#[test]
fn shared_content_that_is_missing_is_an_error_and_not_a_smaller_cluster() {
    for damage in ["DELETE FROM object_content WHERE kind = 'ClusterRoleBinding'", "DELETE FROM pod_spec"] {
        let folder = tempdir().unwrap();
        let database = folder.path().join("test.db");
        import(&database, "first", cluster("one", &["admin"]), &[]);
        query(&database, damage);
        assert!(refusal(&mut on(&database, &["scan", "--snapshot", "first"])).contains("is damaged"), "{damage}");
    }
}

#[test]
fn the_migration_keeps_every_row_of_every_view() {
    let mut files: Vec<_> =
        std::fs::read_dir(project("migrations")).unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    let migrations: Vec<String> = files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect();
    for fixture in ["0.1.0.db", "first-schema.db"] {
        let (_folder, database) = copy_of_fixture(fixture);
        let applied = query(&database, "SELECT description FROM _sqlx_migrations").len();
        query(&database, &migrations[applied..10].concat());
        let before = view_rows(&database, "%");
        assert!(before.values().filter(|rows| !rows.is_empty()).count() >= 7, "{fixture}");
        query(&database, &migrations[10]);
        assert_eq!(view_rows(&database, "%"), before, "{fixture}");
        let [contents, objects] =
            ["object_content", "object"].map(|table| query(&database, &format!("SELECT '' FROM {table}")).len());
        assert_eq!(contents < objects, fixture == "0.1.0.db", "only that one has several snapshots");
    }
}

#[test]
fn an_import_keeps_as_many_of_its_clusters_snapshots_as_it_is_told() {
    let folder = tempdir().unwrap();
    let database = folder.path().join("test.db");
    import(&database, "other", cluster("two", &[]), &[]);
    for name in ["first", "second", "third"] {
        import(&database, name, cluster("one", &[&format!("only-in-{name}")]), &[]);
    }
    let said = "Deleted the snapshot `first`, which is past `--keep`.\nDeleted the snapshot `second`, which is past `--keep`.\n";
    let pruning = import(&database, "fourth", cluster("one", &[]), &["--keep", "2"]);
    assert!(pruning.get_output().stderr.ends_with(said.as_bytes()), "{pruning}");
    assert!(!is_on_disk(&database, "only-in-first") && !is_on_disk(&database, "only-in-second"));
    assert_eq!(names(&database), ["fourth", "third", "other"]);
    assert!(refusal(&mut on(&database, &["import", "-", "--keep", "0"])).contains("at least 1"));
}

#[test]
fn snapshots_that_show_less_do_not_push_out_the_last_that_shows_it_all() {
    let folder = tempdir().unwrap();
    let database = folder.path().join("test.db");
    let keep = ["--keep", "1"];
    import(&database, "older", cluster("one", &["admin"]), &[]);
    import(&database, "whole", cluster("one", &["admin"]), &[]);
    let only_a_namespace = object("Namespace", "kube-system", json!({"metadata": {"uid": "one"}}));
    for name in ["little", "as-little"] {
        let pruning = import(&database, name, only_a_namespace.to_string(), &keep);
        assert!(
            String::from_utf8_lossy(&pruning.get_output().stderr).contains("Kept the snapshot `whole`"),
            "{pruning}"
        );
        assert_eq!(names(&database), [name, "whole"]);
    }
    import(&database, "whole-again", cluster("one", &["admin"]), &keep);
    assert_eq!(names(&database), ["whole-again"]);
}

#[test]
fn a_server_that_is_given_an_old_snapshot_again_deletes_no_newer_one() {
    let folder = tempdir().unwrap();
    let database = folder.path().join("kubereach.db");
    std::fs::write(folder.path().join("old.json"), cluster("one", &["old"])).unwrap();
    on(&database, &["import"]).arg(folder.path().join("old.json")).assert().success();
    import(&database, "new", cluster("one", &["new"]), &[]);
    let old = folder.path().join("old.json");
    let server = Server::start(folder.path(), &[old.to_str().unwrap(), "--keep", "1"]);
    assert_eq!(items(&server.json(SNAPSHOTS)).len(), 2);
}

#[test]
fn keeping_some_snapshots_of_an_unknown_cluster_gives_a_warning() {
    let folder = tempdir().unwrap();
    let text = object("Namespace", "shop", json!({})).to_string();
    let pruning = import(&folder.path().join("test.db"), "first", text, &["--keep", "1"]);
    assert!(String::from_utf8_lossy(&pruning.get_output().stderr).contains("name it with `--cluster`"), "{pruning}");
}

#[test]
fn a_server_that_prunes_keeps_the_accepted_risks_the_configuration_and_the_usage() {
    let folder = tempdir().unwrap();
    let database = folder.path().join("kubereach.db");
    let server = Server::start(folder.path(), &["--keep", "1"]);
    let send = |method, path: &str, body: String| {
        let answer = server.send(method, &format!("{SNAPSHOTS}{path}"), &[], body.as_bytes());
        assert!(answer.status().is_success(), "{path}: {}", answer.body());
    };
    send("POST", "", cluster("one", &["admin", "only-in-first"]));
    let acceptance =
        json!({"id": "exposure/sa:shop/admin", "reason": "known", "approver": "ann", "expires": "2999-01-01"});
    send("POST", "/1/accepted", json!({"accepted": [acceptance]}).to_string());
    send("PUT", "/1/configuration", "admins: [user:ann]".to_owned());
    send("POST", "/1/usage", Log::complete().text());
    let of_cluster =
        |id| ["accepted", "configuration", "usage"].map(|part| server.page(&format!("{SNAPSHOTS}/{id}/{part}")));
    let before = of_cluster(1);

    send("POST", "", cluster("one", &["admin"]));
    assert_eq!(items(&server.json(SNAPSHOTS)).len(), 1);
    assert_eq!(server.get("/snapshots/1/findings").status(), 404);
    assert_eq!(of_cluster(2), before);
    eventually("the erasure", || (!is_on_disk(&database, "only-in-first")).then_some(()));
}
