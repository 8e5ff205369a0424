//! The database: its views, its promises, and the files of earlier releases.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sqlx::{AssertSqlSafe, Connection, SqliteConnection};

use crate::fixture::ClusterFixture;
use crate::objects::account;
use crate::program::{self, items, kubereach, output, project, refusal};
use crate::server::{SERVE, Server, in_folder};
use crate::usage::log::Log;

/// Someone else's connection to the database.
pub struct Client(SqliteConnection, tokio::runtime::Runtime);

impl Client {
    pub fn connect(database: &Path) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        Self(runtime.block_on(SqliteConnection::connect(program::text(database))).unwrap(), runtime)
    }

    /// Runs the statement, and stays connected.
    pub fn begin(database: &Path, sql: &str) -> Self {
        let mut client = Self::connect(database);
        client.query(sql);
        client
    }

    pub fn query(&mut self, sql: &str) -> Vec<String> {
        self.1.block_on(sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(&mut self.0)).unwrap()
    }

    pub fn end(self) {
        self.1.block_on(self.0.close()).unwrap();
    }
}

/// The first column of each row, as text.
pub fn query(database: &Path, sql: &str) -> Vec<String> {
    let mut client = Client::connect(database);
    let rows = client.query(sql);
    client.end();
    rows
}

pub fn on(database: &Path, arguments: &[&str]) -> assert_cmd::Command {
    let mut command = kubereach(arguments);
    command.arg("--db").arg(database);
    command
}

pub fn with_demo() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let database = folder.path().join("test.db");
    on(&database, &["import", &project("fixtures/demo.yaml")]).assert().success();
    (folder, database)
}

pub fn names(database: &Path) -> Vec<String> {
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
        ["node:batch-1", "node:control-1", "node:general-1", "node:platform-1", "node:web-1"],
        "the nodes that reach the deployer"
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
    let (folder, database) = with_demo();
    let demo = project("fixtures/demo.yaml");
    // With a log, the snapshot has rows in every table.
    let log = folder.path().join("audit.log");
    std::fs::write(&log, Log::complete().text()).unwrap();
    on(&database, &["import", &demo, program::text(&log)]).assert().success();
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
    query(&database, "UPDATE snapshot SET analysis_version = 0; DELETE FROM finding WHERE position = 0");
    assert_ne!(query(&database, "SELECT id FROM findings"), findings);
    on(&database, &["snapshots"]).assert().success();
    assert_eq!(query(&database, "SELECT id FROM findings"), findings);
}

#[test]
fn the_stored_overview_is_that_of_the_analysis_and_needs_none() {
    let (folder, database) = with_demo();
    let serve = || Server::start(folder.path(), &["--db", "test.db"]);
    let server = serve();
    let stored = server.page("/snapshots/1");
    query(&database, "UPDATE snapshot SET analysis_version = 0; UPDATE overview SET json = 'of another version'");
    assert_eq!(server.page("/snapshots/1"), stored);
    drop(server);

    on(&database, &["snapshots"]).assert().success();
    query(&database, "UPDATE snapshot SET settings = 'damaged'");
    let server = serve();
    assert_eq!(server.page("/snapshots/1"), stored);
    assert_eq!(server.get("/snapshots/1/nodes").status(), 500);
}

#[test]
fn a_snapshot_of_many_objects_comes_back_whole() {
    let (folder, database) = with_demo();
    let accounts =
        (0..4500).fold(ClusterFixture::new(), |fixture, number| fixture.with(account(&format!("shop/a{number}"))));
    let file = folder.path().join("many.json");
    std::fs::write(&file, accounts.text()).unwrap();
    on(&database, &["import", program::text(&file)]).assert().success();
    let stored = program::json(&mut on(&database, &["scan", "--snapshot", "many"]));
    assert_eq!(stored["snapshot"]["counts"]["ServiceAccount"], 4501);
    assert_eq!(stored, program::json(&mut kubereach(&["scan", program::text(&file)])));
}

#[test]
fn a_file_that_is_no_database_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let notes = folder.path().join("notes.txt");
    std::fs::write(&notes, "not a database, but precious".repeat(50)).unwrap();
    assert!(refusal(&mut on(&notes, &["import", &project("fixtures/demo.yaml")])).contains("not a database"));
    assert_eq!(std::fs::read_to_string(&notes).unwrap(), "not a database, but precious".repeat(50));
    assert!(refusal(&mut on(folder.path(), &["snapshots"])).contains("not a regular file"));
}

/// Every file in the folder, with its bytes.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
}

const FROM_THE_FUTURE: &str = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) VALUES (999, '', 1, x'00', 0)";

#[test]
fn a_newer_or_a_foreign_database_is_refused_untouched() {
    let newer = "a newer version of kubereach wrote it";
    let cases = [
        (FROM_THE_FUTURE.to_owned(), newer),
        (format!("{FROM_THE_FUTURE}; PRAGMA journal_mode = DELETE"), newer),
        ("DROP TABLE _sqlx_migrations; PRAGMA journal_mode = DELETE".to_owned(), "belongs to another program"),
        ("UPDATE _sqlx_migrations SET checksum = x'00'".to_owned(), "belongs to another program"),
    ];
    for (change, cause) in cases {
        let (folder, database) = first_schema();
        query(&database, &change);
        let before = contents(folder.path());
        let demo = project("fixtures/demo.yaml");
        for command in [&["snapshots"][..], &["import", &demo], &["scan", "--snapshot", "demo"], &SERVE] {
            assert!(refusal(&mut on(&database, command)).contains(cause), "{change}: {command:?}");
        }
        assert!(contents(folder.path()) == before, "{change}");
    }
}

#[test]
fn the_log_that_a_newer_version_left_is_not_folded_in() {
    let (folder, database) = first_schema();
    let (copy, open) = (folder.path().join("copy.db"), Client::begin(&database, FROM_THE_FUTURE));
    std::fs::copy(&database, &copy).unwrap();
    let log = folder.path().join("copy.db-wal");
    std::fs::copy(folder.path().join("old.db-wal"), &log).unwrap();
    open.end();
    let bytes = || [&copy, &log].map(|path| std::fs::read(path).unwrap());
    let before = bytes();
    assert!(refusal(&mut on(&copy, &["snapshots"])).contains("a newer version"));
    assert!(bytes() == before);
}

#[cfg(unix)]
#[test]
fn only_its_owner_can_read_the_database_and_its_log() {
    use std::os::unix::fs::PermissionsExt;
    let (folder, restored) = first_schema();
    std::fs::set_permissions(&restored, PermissionsExt::from_mode(0o666)).unwrap();
    let reader = Client::begin(&restored, "SELECT name FROM snapshots");
    for file in ["new.db", "old.db"] {
        let _server = Server::launch(in_folder(folder.path(), Some("umask 0")).args(SERVE).args(["--db", file]));
        for ending in ["", "-wal", "-shm"] {
            let mode = folder.path().join(format!("{file}{ending}")).metadata().unwrap().permissions().mode();
            assert_eq!(mode & 0o777, 0o600, "{file}{ending}");
        }
    }
    reader.end();
}

#[test]
fn a_damaged_snapshot_does_not_keep_people_from_the_others() {
    let (folder, database) = first_schema();
    query(&database, "UPDATE snapshot SET analysis_version = 0, settings = 'damaged'");
    let server = Server::start(folder.path(), &["--db", "old.db"]);
    assert!(server.page("/").contains("earlier analysis"));
    assert!(server.get("/snapshots/1").body().contains("a stored snapshot is damaged"));
    assert_eq!(server.send("DELETE", "/api/v1/snapshots/1", &[], &[]).status(), 204);
}

pub fn copy_of_fixture(file: &str) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let database = folder.path().join("old.db");
    std::fs::copy(project(&format!("fixtures/databases/{file}")), &database).unwrap();
    (folder, database)
}

/// The demo, in a database from before the first release that has only the first migration.
fn first_schema() -> (tempfile::TempDir, PathBuf) {
    copy_of_fixture("first-schema.db")
}

#[test]
fn a_database_with_the_first_schema_opens_whole() {
    let (_folder, database) = first_schema();
    assert_eq!(names(&database), ["demo"]);
    assert_eq!(query(&database, "SELECT name FROM snapshots WHERE cluster IS NULL"), ["demo"]);
    let report = output(&mut on(&database, &["scan", "--snapshot", "demo", "--format", "json"]));
    assert!(report.contains(&query(&database, "SELECT digest FROM snapshots")[0]));
    assert_eq!(query(&database, "SELECT CAST(count(*) AS TEXT) FROM objects WHERE json_valid(json)"), ["52"]);
    assert_eq!(query(&database, "SELECT id FROM findings WHERE split"), ["steal_pods/node:web-1"]);
    assert_eq!(query(&database, "SELECT CAST(count(*) AS TEXT) FROM overview"), ["1"]);
    assert_eq!(
        program::json(&mut on(&database, &["paths", "--snapshot", "demo", "--from", "node:web-1"]))["status"],
        "open"
    );
}
