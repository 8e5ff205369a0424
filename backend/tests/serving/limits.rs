//! Uploads that are too large, malformed or broken off.

use std::io::{BufRead, BufReader, Write};

use serde_json::json;
use tempfile::tempdir;

use crate::fixture::ClusterFixture;
use crate::server::Server;
use crate::web::{FORM, SNAPSHOTS, form};

/// The status and the body of the answer to an upload that never ends, so that only a refusal is answered at all.
pub fn answer_to_unfinished(server: &Server, headers: &str, start: Vec<u8>) -> String {
    let mut stream = server.connect();
    stream.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    write!(stream, "POST {SNAPSHOTS} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n").unwrap();
    let mut sender = stream.try_clone().unwrap();
    std::thread::spawn(move || sender.write_all(&start));
    let mut answer = Vec::new();
    BufReader::new(stream).read_until(b'}', &mut answer).unwrap();
    let answer = String::from_utf8(answer).unwrap();
    format!("{} {}", answer.split(' ').nth(1).unwrap(), answer.split_once("\r\n\r\n").unwrap().1)
}

/// The start of a chunk of 1 GiB.
pub fn chunk(start: &str, mib: usize) -> Vec<u8> {
    format!("40000000\r\n{start}{}", " ".repeat(mib << 20)).into_bytes()
}

pub const CHUNKED: &str = "Transfer-Encoding: chunked";
const CHUNKED_FORM: &str = "Transfer-Encoding: chunked\r\nContent-Type: multipart/form-data; boundary=cut";

#[test]
fn a_declared_size_past_the_limit_is_refused_before_the_body_comes() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &[]);
    let answer = answer_to_unfinished(&server, &format!("Content-Length: {}", (8u64 << 30) + 1), Vec::new());
    assert!(answer.starts_with("413") && answer.contains("at most 8192 MiB"), "{answer}");
}

#[test]
fn a_stream_is_refused_once_it_passes_the_limit() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &["--max-upload", "1"]);
    let file = "--cut\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.json\"\r\n\r\n";
    for (headers, start) in [(CHUNKED, ""), (CHUNKED_FORM, file)] {
        let answer = answer_to_unfinished(&server, headers, chunk(start, 2));
        assert!(answer.starts_with("413") && answer.contains("at most 1 MiB"), "{answer}");
    }
    let text = ClusterFixture::new().text();
    let exact = format!("{text}{}", " ".repeat((1 << 20) - text.len()));
    assert_eq!(server.send("POST", SNAPSHOTS, &[], exact.as_bytes()).status(), 201);
}

#[test]
fn a_form_is_not_held_in_memory() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &[]);
    for start in ["--another-boundary\r\n", "--cut\r\nContent-Disposition: form-data; name=\"name\"\r\n\r\n"] {
        let answer = answer_to_unfinished(&server, CHUNKED_FORM, chunk(start, 8));
        assert!(answer.starts_with("400") && answer.contains("outside its files"), "{answer}");
    }
    let large_input = form(&[(r#"name="file"; filename="a.json""#, "{}"); 501]);
    assert_eq!(server.send("POST", SNAPSHOTS, &FORM, &large_input).status(), 413);

    let large = format!("{}{}", ClusterFixture::new().text(), " ".repeat(8 << 20));
    let large = form(&[(r#"name="file"; filename="a.json""#, &large)]);
    assert_eq!(server.send("POST", SNAPSHOTS, &FORM, &large).status(), 201);
}

#[test]
fn an_upload_that_is_broken_off_stores_nothing() {
    let (folder, text) = (tempdir().unwrap(), ClusterFixture::new().text());
    let server = Server::start(folder.path(), &[]);
    let mut stream = server.connect();
    write!(stream, "POST {SNAPSHOTS} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{text}", text.len() + 1)
        .unwrap();
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    assert!(!std::io::read_to_string(stream).unwrap_or_default().contains("201 Created"));
    assert_eq!(server.json(SNAPSHOTS), json!([]));
}
