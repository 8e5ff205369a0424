//! The database: its views, its promises, and the files of earlier releases.

use std::path::Path;

use sqlx::{AssertSqlSafe, Connection, SqliteConnection};

use crate::program::{self, items, kubereach, output, project, refusal};

/// The first column of each row, as text.
fn query(database: &Path, sql: &str) -> Vec<String> {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut connection = SqliteConnection::connect(program::text(database)).await.unwrap();
        let rows = sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        rows
    })
}

fn on(database: &Path, arguments: &[&str]) -> assert_cmd::Command {
    let mut command = kubereach(arguments);
    command.arg("--db").arg(database);
    command
}

fn with_demo() -> (tempfile::TempDir, std::path::PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let database = folder.path().join("test.db");
    on(&database, &["import", &project("fixtures/demo.yaml")]).assert().success();
    (folder, database)
}

fn names(database: &Path) -> Vec<String> {
    let list = program::json(&mut on(database, &["snapshots"]));
    items(&list).iter().map(|snapshot| snapshot["name"].as_str().unwrap().to_owned()).collect()
}

/// The queries that the manual shows, in its order.
fn documented_queries() -> Vec<String> {
    let page = std::fs::read_to_string(project("docs/sql.md")).unwrap();
    page.split("```sql\n").skip(1).map(|rest| rest.split_once("```").unwrap().0.to_owned()).collect()
}

#[test]
fn the_manuals_queries_answer_reachability_through_the_views() {
    let (_folder, database) = with_demo();
    let answers: Vec<_> = documented_queries().iter().map(|sql| query(&database, sql)).collect();
    assert_eq!(answers[0], ["node:batch-1", "node:web-1"], "the nodes whose open path cordons");
    assert_eq!(
        answers[1],
        ["cluster-admin", "sa:platform/backup", "sa:platform/deployer"],
        "what the backup account reaches"
    );
    assert_eq!(answers[2], ["sa:ops/health-reporter", "sa:ops/rebalancer"], "the halves of the split finding");
    assert_eq!(answers.len(), 3);
}

#[test]
fn a_stored_snapshot_gives_the_same_bytes_as_its_input() {
    let (_folder, database) = with_demo();
    for command in
        [&["scan", "--format", "json"][..], &["paths", "--from", "node:web-1"], &["who-can", "patch", "nodes"]]
    {
        let stored = output(on(&database, command).args(["--snapshot", "demo"]));
        assert_eq!(stored, output(kubereach(command).arg("--demo")), "{command:?}");
    }
}

#[test]
fn settings_are_stored_and_flags_override_them() {
    let (_folder, database) = with_demo();
    on(&database, &["import", &project("fixtures/demo.yaml"), "--name", "lax", "--node-restriction", "off"])
        .assert()
        .success();
    let ask = ["paths", "--snapshot", "lax", "--from", "node:payments-1"];
    assert_eq!(program::json(&mut on(&database, &ask))["status"], "open");
    assert_eq!(program::json(on(&database, &ask).args(["--node-restriction", "on"]))["status"], "none");
}

#[test]
fn snapshots_are_named_listed_and_deleted_whole() {
    let (_folder, database) = with_demo();
    let demo = project("fixtures/demo.yaml");
    on(&database, &["import", &demo]).assert().success();
    assert!(
        refusal(&mut on(&database, &["import", &demo, "--name", "demo"])).contains("already a snapshot named `demo`")
    );
    assert!(
        refusal(&mut on(&database, &["snapshots", "--delete", "demo", "--delete", "typo"]))
            .contains("no snapshot `typo`")
    );
    assert_eq!(names(&database), ["demo-2", "demo"]);

    on(&database, &["snapshots", "--delete", "demo"]).assert().success();
    assert_eq!(names(&database), ["demo-2"]);
    for table in query(&database, "SELECT name FROM sqlite_schema WHERE type = 'table' AND sql LIKE '%snapshot_id%'") {
        assert_eq!(
            query(&database, &format!("SELECT DISTINCT CAST(snapshot_id AS TEXT) FROM {table}")),
            ["2"],
            "{table}"
        );
    }
}

#[test]
fn results_of_another_analysis_version_are_derived_again() {
    let (_folder, database) = with_demo();
    let findings = query(&database, "SELECT id FROM findings");
    query(&database, "UPDATE snapshot SET analysis_version = 0; DELETE FROM finding WHERE split");
    assert_ne!(query(&database, "SELECT id FROM findings"), findings);
    on(&database, &["snapshots"]).assert().success();
    assert_eq!(query(&database, "SELECT id FROM findings"), findings);
}

#[test]
fn a_file_that_is_no_database_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let notes = folder.path().join("notes.txt");
    std::fs::write(&notes, "not a database, but precious".repeat(50)).unwrap();
    assert!(refusal(&mut on(&notes, &["import", &project("fixtures/demo.yaml")])).contains("not a database"));
    assert_eq!(std::fs::read_to_string(&notes).unwrap(), "not a database, but precious".repeat(50));
}

#[cfg(unix)]
#[test]
fn only_its_owner_can_read_the_database() {
    use std::os::unix::fs::PermissionsExt;
    let (_folder, database) = with_demo();
    assert_eq!(database.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn the_database_of_the_first_version_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    let database = folder.path().join("old.db");
    std::fs::copy(project("fixtures/databases/0.1.0.db"), &database).unwrap();
    assert_eq!(names(&database), ["demo"]);
    assert_eq!(query(&database, "SELECT CAST(count(*) AS TEXT) FROM objects WHERE json_valid(json)"), ["53"]);
    assert_eq!(query(&database, "SELECT id FROM findings WHERE split"), ["steal_pods/node:web-1"]);
    assert_eq!(
        program::json(&mut on(&database, &["paths", "--snapshot", "demo", "--from", "node:web-1"]))["status"],
        "open"
    );
}
