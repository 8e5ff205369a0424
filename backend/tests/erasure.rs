//! A deleted snapshot's bytes leave the database file and its log.

use std::path::Path;

use serde_json::json;

use crate::browser::driver::eventually;
use crate::fixture::ClusterFixture;
use crate::objects::{binding, object};
use crate::server::Server;
use crate::store::{Client, names, on, query, with_demo};

/// In the names of the snapshot, of its cluster and of its objects.
const MARK: &str = "to-be-erased";

/// Searches the bytes of the database file and of its log.
pub fn is_on_disk(database: &Path, text: &str) -> bool {
    let log = format!("{}-wal", database.display());
    let files = [std::fs::read(database).unwrap(), std::fs::read(log).unwrap_or_default()];
    files.iter().any(|bytes| memchr::memmem::find(bytes, text.as_bytes()).is_some())
}

/// Stores the marked snapshot, with the id 2, between two others. Its rows fill several pages.
fn import_marked(database: &Path) {
    let namespace = object("Namespace", "kube-system", json!({"metadata": {"uid": MARK}}));
    let admin = |number| binding(&format!("{MARK}-{number}"), "cluster-admin", &format!("user:{MARK}-{number}"));
    let marked = (0..200).map(admin).fold(ClusterFixture::new().with(namespace), ClusterFixture::with);
    on(database, &["import", "-", "--cluster", MARK]).write_stdin(marked.text()).assert().success();
    on(database, &["import", "-", "--name", "later"]).write_stdin(ClusterFixture::new().text()).assert().success();
    assert!(is_on_disk(database, MARK));
}

#[test]
fn the_command_line_erases_a_snapshot_and_keeps_the_others() {
    let (_folder, database) = with_demo();
    import_marked(&database);
    let others = || query(&database, &format!("SELECT json FROM objects WHERE snapshot != '{MARK}' ORDER BY 1"));
    let before = others();
    on(&database, &["snapshots", "--delete", MARK]).assert().success().stderr("");
    assert!(!is_on_disk(&database, MARK));
    assert_eq!(others(), before);
}

#[test]
fn a_snapshot_is_erased_while_a_server_runs() {
    for through_the_api in [true, false] {
        let (folder, database) = with_demo();
        let server = Server::start(folder.path(), &["--db", "test.db"]);
        import_marked(&database);
        server.page("/snapshots/2/findings");
        if through_the_api {
            assert_eq!(server.send("DELETE", "/api/v1/snapshots/2", &[], &[]).status(), 204);
        } else {
            on(&database, &["snapshots", "--delete", MARK]).assert().success().stderr("");
        }
        assert!(!is_on_disk(&database, MARK), "through the API: {through_the_api}");
        server.page("/snapshots/3/findings");
    }
}

#[test]
fn an_erasure_that_a_reader_holds_up_is_reported_and_finished_by_the_server() {
    let (folder, database) = with_demo();
    let server = Server::start(folder.path(), &["--db", "test.db"]);
    import_marked(&database);
    let reader = Client::begin(&database, "BEGIN; SELECT name FROM snapshots");
    assert_eq!(server.send("DELETE", "/api/v1/snapshots/2", &[], &[]).status(), 202);
    assert_eq!(server.get("/snapshots/2").status(), 404);
    reader.end();
    eventually("the erasure", || (!is_on_disk(&database, MARK)).then_some(()));
}

#[test]
fn an_erasure_that_is_interrupted_is_finished_by_the_next_command() {
    let (_folder, database) = with_demo();
    import_marked(&database);
    // The state in which a process leaves the file if it is killed just after it has deleted some rows.
    query(&database, "CREATE TABLE gone AS SELECT 'interrupted-' || name FROM objects; DROP TABLE gone");
    query(&database, "INSERT INTO pending_erasure DEFAULT VALUES");
    assert!(is_on_disk(&database, "interrupted-"));
    assert_eq!(names(&database).len(), 3);
    assert!(!is_on_disk(&database, "interrupted-"));
}
