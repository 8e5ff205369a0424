//! The bounds on imports, and on a graph's size. Those on plans and searches are tested in `web/jobs`.

use std::io::Write;
use std::net::TcpStream;

use super::faults::{WRITE_LOCK, await_imports};
use crate::browser::driver::{Browser, eventually};
use crate::fixture::ClusterFixture;
use crate::program::{self, items, kubereach, refusal};
use crate::server::{SERVE, Server, in_folder};
use crate::store::Client;
use crate::web::SNAPSHOTS;

const MAX_EDGES: &str = "KUBEREACH_MAX_GRAPH_EDGES";

fn begin_upload(server: &Server, query: &str, body: &str) -> TcpStream {
    let mut stream = server.connect();
    let length = body.len();
    write!(stream, "POST {SNAPSHOTS}?{query} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n{body}")
        .unwrap();
    stream
}

#[test]
fn an_import_stops_with_its_client_unless_it_is_detached() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path(), &[]);
    let text = ClusterFixture::new().text();
    let lock = Client::begin(&folder.path().join("kubereach.db"), WRITE_LOCK);
    let uploads =
        [("name=running", &*text), ("name=detached&detach=true", &text), ("detach=true", "{"), ("name=waiting", &text)];
    let mut streams = Vec::new();
    for (query, body) in uploads {
        streams.push(begin_upload(&server, query, body));
        await_imports(&server, streams.len());
    }
    drop(streams);
    await_imports(&server, 2);
    assert!(server.page("/").contains("data-importing"));
    lock.end();
    await_imports(&server, 0);

    let stored = server.json(SNAPSHOTS);
    assert_eq!(Vec::from_iter(items(&stored).iter().map(|snapshot| &snapshot["name"])), ["detached"]);
    let page = server.page("/");
    assert!(page.contains("was not stored") && !page.contains("data-importing"), "{page}");
    assert!(!server.page("/").contains("was not stored"));
}

#[test]
fn an_upload_that_finds_the_queue_full_is_told_to_try_again() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path(), &["--max-queue", "0"]);
    let text = ClusterFixture::new().text();
    let lock = Client::begin(&folder.path().join("kubereach.db"), WRITE_LOCK);
    let _running = begin_upload(&server, "", &text);
    eventually("the import to run", || server.json("/api/v1/imports")[0]["objects"].as_u64().filter(|&read| read > 0));
    let refused = server.send("POST", SNAPSHOTS, &[], text.as_bytes());
    assert_eq!((refused.status().as_u16(), refused.headers()["retry-after"].to_str().unwrap()), (503, "10"));
    assert!(refused.body().starts_with(r#"{"error":"the server is busy, and its queue of imports is full"#));
    lock.end();
    await_imports(&server, 0);
    assert_eq!(server.send("POST", SNAPSHOTS, &[], text.as_bytes()).status(), 201);
}

#[test]
fn a_graph_past_the_limit_is_refused_by_each_front_end() {
    let cause = "the cluster's graph has more than 10 edges, so it is not analysed; `KUBEREACH_MAX_GRAPH_EDGES` sets this limit";
    assert_eq!(refusal(kubereach(&["scan", "--demo"]).env(MAX_EDGES, "10")), format!("error: {cause}\n"));
    assert!(refusal(kubereach(&["scan", "--demo"]).env(MAX_EDGES, "many")).contains("expected a whole number"));

    let folder = tempfile::tempdir().unwrap();
    let text = ClusterFixture::new().text();
    let import = || {
        let mut command = kubereach(&["import", "-"]);
        command.current_dir(folder.path()).write_stdin(text.clone());
        command
    };
    assert_eq!(refusal(import().env(MAX_EDGES, "10")), format!("error: {cause}\n"));
    import().assert().success();
    let server = Server::launch(in_folder(folder.path(), None).args(SERVE).env(MAX_EDGES, "10"));
    for answer in [server.send("POST", SNAPSHOTS, &[], text.as_bytes()), server.get("/api/v1/snapshots/1/findings")] {
        assert!(answer.status() == 422 && answer.body().contains(cause), "{}", answer.body());
    }
    assert_eq!(items(&server.json(SNAPSHOTS)).len(), 1);
}

#[test]
#[ignore = "needs Chromium"]
fn a_browser_still_shows_its_upload_after_a_reload() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("slow.json");
    std::fs::write(&file, ClusterFixture::new().text()).unwrap();
    let server = Server::start(folder.path(), &[]);
    let browser = Browser::start(folder.path());
    let lock = Client::begin(&folder.path().join("kubereach.db"), WRITE_LOCK);
    browser.open(&server.url);
    browser.send_keys("#files", program::text(&file));
    await_imports(&server, 1);
    browser.open(&server.url);
    assert!(browser.text("#working:not([hidden])").contains("slow.json: Reading and analysing"));
    lock.end();
    assert_eq!(browser.text(".fleet a.strong"), "slow");
}
