//! The pages and the API, over HTTP.

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::fixture::ClusterFixture;
use crate::objects::binding;
use crate::program::{items, kubereach, output};
use crate::server::Server;

pub const SNAPSHOTS: &str = "/api/v1/snapshots";

pub fn form(parts: &[(&str, &str)]) -> Vec<u8> {
    let part = |(disposition, content): &(&str, &str)| {
        format!("--cut\r\nContent-Disposition: form-data; {disposition}\r\n\r\n{content}\r\n")
    };
    format!("{}--cut--\r\n", parts.iter().map(part).collect::<String>()).into_bytes()
}

pub const FORM: [(&str, &str); 1] = [("content-type", "multipart/form-data; boundary=cut")];

#[test]
fn the_demo_is_stored_once_and_is_there_after_a_restart() {
    let folder = tempdir().unwrap();
    drop(Server::start(folder.path(), &["--demo"]));
    drop(Server::start(folder.path(), &["--demo"]));
    let server = Server::start(folder.path(), &[]);
    assert_eq!(items(&server.json(SNAPSHOTS)).len(), 1);
    let export = server.get("/api/v1/snapshots/1/findings");
    assert_eq!(export.headers()["content-disposition"], "attachment; filename=\"demo-findings.json\"");
    assert_eq!(*export.body(), output(&mut kubereach(&["scan", "--demo", "--format", "json"])));
    assert_eq!(server.json("/api/v1/snapshots/1/paths?from=node:web-2&from=sa:ops/spot-handler")["status"], "open");
}

#[test]
fn pages_show_the_demos_story() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &["--demo"]);
    assert!(server.page("/snapshots/1").contains("sa:ops/spot-handler may patch nodes"));
    let nodes = server.page("/snapshots/1/nodes");
    let place = |node: &str| nodes.find(&format!(">{node}</a>")).unwrap();
    assert!(
        place("web-1") < place("batch-1") && place("batch-1") < place("web-2") && place("web-2") < place("payments-1")
    );
    assert_eq!(server.page("/snapshots/1/nodes/web-1").matches("Supplies it").count(), 2);
    assert!(server.page("/snapshots/1/nodes/payments-1").contains("No path to cluster admin"));
    assert_eq!(server.page("/snapshots/1/path?from=node:web-1").matches("class=\"box open\"").count(), 6);
    assert!(server.page("/snapshots/1/path?from=node:payments-1").contains("No path by the modelled techniques"));
}

#[test]
fn lists_are_filtered_and_paged() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &["--demo"]);
    let found = |snapshot: u8, query: &str| {
        server.page(&format!("/snapshots/{snapshot}/findings?{query}")).matches("<details class=\"finding\">").count()
    };
    assert_eq!(found(1, "holder=split&severity=&check=&q="), 1);
    assert_eq!(found(1, "check=steal_pods&q=SPOT"), 2);
    assert_eq!(found(1, "check=steal_pods&severity=low"), 0);
    let blocked = server.page("/snapshots/1/exposure?status=blocked");
    assert!(blocked.contains("group:developers") && !blocked.contains("<code>node:web-1"));

    let many_users = (0..150).fold(ClusterFixture::new(), |fixture, number| {
        fixture.grant(&format!("user:u{number}"), "", &["patch pods/status"])
    });
    server.send("POST", SNAPSHOTS, &[], many_users.text().as_bytes());
    assert_eq!(
        [found(2, "holder=user"), found(2, "holder=user&page=2"), found(2, "holder=user&page=99")],
        [100, 50, 50]
    );
}

#[test]
fn an_upload_is_a_body_or_a_form_and_can_be_deleted() {
    let (folder, cluster) = (tempdir().unwrap(), ClusterFixture::new().text());
    let server = Server::start(folder.path(), &[]);
    let raw = server.send("POST", "/api/v1/snapshots?name=raw", &[], cluster.as_bytes());
    assert_eq!((raw.status().as_u16(), raw.headers()["location"].to_str().unwrap()), (201, "/api/v1/snapshots/1"));
    assert_eq!(server.send("POST", "/api/v1/snapshots?name=raw", &[], cluster.as_bytes()).status(), 409);

    let overlay = binding("ann", "cluster-admin", "user:ann").to_string();
    let files =
        form(&[(r#"name="file"; filename="prod.json""#, &cluster), (r#"name="file"; filename="more.json""#, &overlay)]);
    let stored: Value = serde_json::from_str(server.send("POST", SNAPSHOTS, &FORM, &files).body()).unwrap();
    assert_eq!([&stored["name"], &stored["objects"]], [&json!("prod"), &json!(6)]);

    assert_eq!(server.send("DELETE", "/api/v1/snapshots/1", &[], &[]).status(), 204);
    assert_eq!(server.get("/snapshots/1").status(), 404);
    assert_eq!(server.json(SNAPSHOTS), json!([stored]));
}

#[test]
fn a_bad_upload_names_its_place_and_stores_nothing() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &[]);
    let files = form(&[
        (r#"name="file"; filename="good.json""#, &ClusterFixture::new().text()),
        (r#"name="file"; filename="cut.json""#, "{\n\"items\": ["),
    ]);
    let refused = server.send("POST", SNAPSHOTS, &FORM, &files);
    assert_eq!(refused.status(), 400);
    assert!(refused.body().starts_with(r#"{"error":"cut.json, line 2: invalid JSON"#), "{}", refused.body());
    assert_eq!(server.send("POST", SNAPSHOTS, &FORM, &form(&[])).status(), 400);
    assert_eq!([server.json(SNAPSHOTS), server.json("/api/v1/imports")], [json!([]), json!([])]);
}

#[test]
fn errors_are_pages_or_json_with_their_cause() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &["--demo"]);
    let cases = [
        ("/snapshots/x", 404, "there is no snapshot"),
        ("/snapshots/1/nodes/gone", 404, "is not in the snapshot"),
        ("/snapshots/1/path?from=web-1", 400, "is not a name"),
        ("/snapshots/1/findings?severity=dire", 400, "unknown variant <code>dire</code>"),
        ("/snapshots/1/findings?severity=%3Cb%3E", 400, "<code>&#60;b&#62;</code>"),
        ("/assets/gone.js", 404, "nothing at this address"),
        ("/api/v1/snapshots/1/paths", 400, r#"{"error":"`from` is required"}"#),
        ("/api/v1/nothing", 404, r#"{"error":"#),
    ];
    let wrong_method = server.send("PUT", SNAPSHOTS, &[], &[]);
    assert_eq!(wrong_method.body(), r#"{"error":"method not allowed"}"#);
    assert!(wrong_method.headers().contains_key("allow"));
    for (path, status, cause) in cases {
        let answer = server.get(path);
        assert!(answer.status() == status && answer.body().contains(cause), "{path}: {answer:?}");
    }
}

#[test]
fn cluster_text_stays_text() {
    let (folder, hostile) = (tempdir().unwrap(), "<script>alert(\"x\")</script>");
    let server = Server::start(folder.path(), &[]);
    let fixture = ClusterFixture::new()
        .with(binding("b", "cluster-admin", &format!("user:{hostile}")))
        .node("held", json!({"metadata": {"labels": {"a": hostile}}}));
    let name = serde_urlencoded::to_string([("name", format!("{hostile}\r\nX: y"))]).unwrap();
    assert_eq!(server.send("POST", &format!("{SNAPSHOTS}?{name}"), &[], fixture.text().as_bytes()).status(), 201);
    let pages = server.everything("held", &format!("user:{hostile}"));
    let pages: Vec<_> = pages.iter().filter(|page| page.starts_with("<!doctype")).collect();
    assert!(pages.iter().filter(|page| page.contains("alert(")).count() >= 8);
    assert!(pages.iter().all(|page| !page.contains("<script>")));
}
