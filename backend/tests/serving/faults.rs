//! Whatever happens to an import, every earlier snapshot stays whole, and no half snapshot is left.

use std::io::Write;
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};

use super::limits::{CHUNKED, answer_to_unfinished, chunk};
use crate::browser::driver::eventually;
use crate::fixture::ClusterFixture;
use crate::objects::role;
use crate::program::{items, kubereach, output, project, refusal};
use crate::server::{Running, SERVE, Server, in_folder};
use crate::store::{Client, names, on, query, with_demo};
use crate::web::SNAPSHOTS;

/// Keeps every other writer waiting, in the middle of its import.
pub const WRITE_LOCK: &str = "BEGIN IMMEDIATE";
/// No file may grow past 1 MiB, or 2 MiB in a shell whose blocks are twice as large. Writes fail as on a full disk.
const FILE_SIZE_LIMIT: &str = "trap '' XFSZ; ulimit -f 2048";

/// 4 MB, which is more than SQLite holds back from its log. The bulk is in rules, which redaction keeps.
fn large_snapshot() -> String {
    let rule = format!("get configmaps {}", "bulk-".repeat(20_000));
    let roles = (0..40).map(|number| role(&format!("bulk/r{number}"), &[&rule]));
    roles.fold(ClusterFixture::new(), ClusterFixture::with).text()
}

/// How many rows each table has for each snapshot, in a database that SQLite finds sound.
fn row_counts(database: &Path) -> Vec<String> {
    assert_eq!(query(database, "PRAGMA integrity_check"), ["ok"]);
    let tables = query(database, "SELECT name FROM sqlite_schema WHERE type = 'table' AND sql LIKE '%snapshot_id%'");
    let count = |table| format!("SELECT snapshot_id || ' {table} ' || count(*) FROM {table} GROUP BY snapshot_id");
    let counts: Vec<String> = tables.iter().map(count).collect();
    query(database, &format!("{} UNION ALL SELECT id || ' snapshot' FROM snapshot", counts.join(" UNION ALL ")))
}

fn scanned(text: &str) -> String {
    output(kubereach(&["scan", "-"]).write_stdin(text))
}

fn stored(database: &Path, name: &str) -> String {
    output(&mut on(database, &["scan", "--snapshot", name]))
}

fn upload(server: &Server, name: &str, body: &[u8]) -> u16 {
    server.send("POST", &format!("{SNAPSHOTS}?name={name}"), &[], body).status().as_u16()
}

pub fn await_imports(server: &Server, count: usize) {
    eventually("the imports", || (items(&server.json("/api/v1/imports")).len() == count).then_some(()));
}

/// Begins an upload, and does not wait for its answer.
fn begin_upload(server: &Server, body: &str) -> TcpStream {
    let mut stream = server.connect();
    write!(stream, "POST {SNAPSHOTS} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        .unwrap();
    stream
}

fn signal(server: &Server, name: &str) {
    let kill = format!("kill -{name} {}", server.process.0.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

fn await_closed_port(server: &Server) {
    eventually("the port to close", || TcpStream::connect(server.url.trim_start_matches("http://")).err());
}

#[test]
fn kill_9_in_the_middle_of_writing_loses_nothing() {
    let (folder, database) = with_demo();
    let (before, report) = (row_counts(&database), stored(&database, "demo"));
    std::fs::write(folder.path().join("bulky.json"), large_snapshot()).unwrap();
    // A statement after the objects' now never ends, so the kill cannot come too late.
    let endless = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n";
    query(&database, &format!("CREATE TRIGGER stall BEFORE UPDATE ON snapshot BEGIN SELECT ({endless}); END"));
    let await_writing = || {
        let log = folder.path().join("test.db-wal");
        eventually("half an import", || log.metadata().ok().filter(|log| log.len() > 1 << 20));
    };

    let import = in_folder(folder.path(), None).args(["import", "bulky.json", "--db", "test.db"]).spawn();
    let import = Running(import.unwrap());
    await_writing();
    drop(import);
    assert_eq!(names(&database), ["demo"]);
    assert_eq!(row_counts(&database), before);

    let server = Server::start(folder.path(), &["--db", "test.db"]);
    let _upload = begin_upload(&server, &large_snapshot());
    await_writing();
    assert_eq!(items(&server.json(SNAPSHOTS)).len(), 1);
    drop(server);
    assert_eq!((stored(&database, "demo"), row_counts(&database)), (report, before));

    query(&database, "DROP TRIGGER stall");
    on(&database, &["import", "-"]).write_stdin(ClusterFixture::new().text()).assert().success();
}

#[test]
fn a_full_disk_refuses_the_import_and_loses_nothing() {
    let ((folder, database), large_snapshot) = (with_demo(), large_snapshot());
    let before = row_counts(&database);
    let mut import = assert_cmd::Command::from_std(in_folder(folder.path(), Some(FILE_SIZE_LIMIT)));
    let said = refusal(import.args(["import", "-", "--db", "test.db"]).write_stdin(large_snapshot.clone()));
    assert!(said.contains("nothing was changed; is its disk full?"), "{said}");
    assert_eq!(row_counts(&database), before);

    let mut serve = in_folder(folder.path(), Some(FILE_SIZE_LIMIT));
    let server = Server::launch(serve.args(SERVE).args(["--db", "test.db"]).stderr(Stdio::null()));
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(large_snapshot.as_bytes()).unwrap();
    assert_eq!(upload(&server, "packed", &packed.finish().unwrap()), 507);
    let unpacked = answer_to_unfinished(&server, CHUNKED, chunk("", 4));
    assert!(unpacked.starts_with("507") && unpacked.contains("cannot keep the upload"), "{unpacked}");
    assert_eq!(row_counts(&database), before);
    server.page("/snapshots/1");
    assert_eq!(upload(&server, "small", ClusterFixture::new().text().as_bytes()), 201);
}

#[test]
fn uploads_queue_while_pages_answer() {
    let (folder, database) = with_demo();
    let server = Server::start(folder.path(), &["--db", "test.db"]);
    let texts = ["user:ann", "user:bob"].map(|user| ClusterFixture::new().grant(user, "", &["list secrets"]).text());
    let lock = Client::begin(&database, WRITE_LOCK);
    let mut statuses = std::thread::scope(|scope| {
        let uploads = [("ann", &texts[0]), ("bob", &texts[1]), ("bob", &texts[1])]
            .map(|(name, text)| (name, text, &server))
            .map(|(name, text, server)| scope.spawn(move || upload(server, name, text.as_bytes())));
        await_imports(&server, 3);
        // The demo's analysis is not in memory yet.
        for path in ["/healthz", "/", "/snapshots/1/nodes"] {
            server.page(path);
        }
        lock.end();
        uploads.map(|upload| upload.join().unwrap())
    });
    statuses.sort();
    assert_eq!(statuses, [201, 201, 409]);
    assert_eq!(["ann", "bob"].map(|name| stored(&database, name)), texts.map(|text| scanned(&text)));
}

#[test]
fn imports_beside_a_server_are_all_stored_from_the_first_moment() {
    let (folder, demo) = (tempfile::tempdir().unwrap(), project("fixtures/demo.yaml"));
    let database = folder.path().join("kubereach.db");
    let import =
        || Running(in_folder(folder.path(), None).args(["import", &demo]).stdout(Stdio::null()).spawn().unwrap());
    let imports = [import(), import(), import()];
    let server = Server::start(folder.path(), &[]);
    assert_eq!(server.send("POST", SNAPSHOTS, &[], &std::fs::read(&demo).unwrap()).status(), 201);
    assert!(imports.map(|mut import| import.0.wait().unwrap()).iter().all(|status| status.success()));

    assert_eq!(items(&server.json(SNAPSHOTS)).len(), 4);
    (1..=4).for_each(|id| _ = server.page(&format!("/snapshots/{id}")));
    let rows = row_counts(&database);
    let of = |id: &str| rows.iter().filter_map(|row| row.strip_prefix(id)).collect::<Vec<_>>();
    assert!(["2 ", "3 ", "4 "].iter().all(|id| of(id) == of("1 ")), "{rows:?}");

    on(&database, &["snapshots", "--delete", "upload"]).assert().success();
    assert!(!server.page(SNAPSHOTS).contains("upload"));
}

#[test]
fn a_stop_lets_the_import_finish_and_leaves_one_file() {
    let (folder, database) = with_demo();
    let mut server = Server::start(folder.path(), &["--db", "test.db"]);
    let mut silent = server.connect();
    silent.write_all(b"GET / HT").unwrap();
    let (lock, upload) = (Client::begin(&database, WRITE_LOCK), begin_upload(&server, &ClusterFixture::new().text()));
    await_imports(&server, 1);
    signal(&server, "TERM");
    await_closed_port(&server);
    lock.end();

    assert!(std::io::read_to_string(upload).unwrap().starts_with("HTTP/1.1 201"));
    assert!(eventually("the end", || server.process.0.try_wait().unwrap()).success());
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    assert_eq!(names(&database), ["upload", "demo"]);
}

#[test]
fn a_second_signal_drops_the_import_whole() {
    let (folder, database) = with_demo();
    let (before, mut server) = (row_counts(&database), Server::start(folder.path(), &["--db", "test.db"]));
    let (lock, _upload) = (Client::begin(&database, WRITE_LOCK), begin_upload(&server, &ClusterFixture::new().text()));
    await_imports(&server, 1);
    signal(&server, "INT");
    await_closed_port(&server);
    signal(&server, "INT");
    assert_eq!(eventually("the end", || server.process.0.try_wait().unwrap()).code(), Some(130));
    lock.end();
    assert_eq!(row_counts(&database), before);
}
