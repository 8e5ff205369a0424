//! Host names, other sites' pages, and the headers that confine our own.

use tempfile::tempdir;

use super::access::{BEARER, closed};
use crate::server::{SERVE_WITH_TOKEN, Server};
use crate::web::SNAPSHOTS;

#[test]
fn other_sites_are_turned_away_from_every_route() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &["--demo"]);
    let foreign = [
        ("host", "rebound.example"),
        ("host", "localhost.rebound.example"),
        ("host", "127.0.0.1.rebound.example"),
        ("origin", "https://other.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ];
    for header in foreign {
        for (method, path) in [("GET", SNAPSHOTS), ("DELETE", "/api/v1/snapshots/1"), ("POST", "/not-yet-a-route")] {
            assert_eq!(server.send(method, path, &[header], &[]).status(), 403, "{method} {path} {header:?}");
        }
    }
    let link = [("sec-fetch-site", "cross-site"), ("sec-fetch-mode", "navigate")];
    assert_eq!(["GET", "POST"].map(|method| server.send(method, "/", &link, &[]).status()), [200, 403]);
    for host in ["localhost:9000", "[::1]:9000"] {
        assert_eq!(server.send("GET", "/", &[("host", host)], &[]).status(), 200);
    }
    assert_eq!(server.send("DELETE", "/api/v1/snapshots/1", &[("origin", &server.url)], &[]).status(), 204);
}

#[test]
fn a_shared_server_answers_at_any_name_unless_it_is_told_its_own() {
    let (folder, everywhere) = (tempdir().unwrap(), ["serve", "--listen", "0.0.0.0:0"]);
    let status = |server: &Server, header| server.send("GET", SNAPSHOTS, &[BEARER, header], &[]).status();
    let server = closed(folder.path(), &everywhere);
    assert_eq!(server.get(SNAPSHOTS).status(), 401);
    assert_eq!(
        [status(&server, ("host", "any.example")), status(&server, ("origin", "http://any.example"))],
        [200, 403]
    );

    for listening in [everywhere, SERVE_WITH_TOKEN] {
        let server = closed(folder.path(), &[&listening[..], &["--public-url", "https://reach.example"]].concat());
        assert_eq!(["reach.example", "any.example"].map(|host| status(&server, ("host", host))), [200, 403]);
        let origins = ["https://reach.example", "http://reach.example", "https://reach.example:8443"];
        assert_eq!(origins.map(|origin| status(&server, ("origin", origin))), [200, 403, 403]);
        assert_eq!(server.send("GET", "/healthz", &[("host", "any.example")], &[]).status(), 200);
    }
}

#[test]
fn every_answer_is_confined_and_kept_out_of_caches() {
    let folder = tempdir().unwrap();
    let server = closed(folder.path(), &SERVE_WITH_TOKEN);
    let requests =
        [("/", BEARER), (SNAPSHOTS, BEARER), ("/nothing", BEARER), ("/", ("cookie", "a=b")), ("/", ("origin", "null"))];
    for (path, header) in requests {
        let answer = server.send("GET", path, &[header], &[]);
        let value = |name: &str| answer.headers()[name].to_str().unwrap();
        let policy = value("content-security-policy");
        assert!(policy.starts_with("default-src 'self';") && !policy.contains("unsafe"), "{policy}");
        assert_eq!([value("cache-control"), value("x-content-type-options")], ["no-store", "nosniff"]);
    }
}
