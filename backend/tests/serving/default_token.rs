//! The token and the sign-in link of a server that was given no token.

use std::fs;
use std::path::Path;

use serde_json::json;
use tempfile::tempdir;
use ureq::http::Response;

use crate::browser::driver::Browser;
use crate::fixture::ClusterFixture;
use crate::server::{SERVE_WITH_TOKEN, Server, in_folder};
use crate::web::SNAPSHOTS;

const TOKEN_FILE: &str = "kubereach.db.token";

fn start(folder: &Path, arguments: &[&str]) -> Server {
    Server::launch(in_folder(folder, None).args(SERVE_WITH_TOKEN).args(arguments))
}

fn kept_token(folder: &Path) -> String {
    fs::read_to_string(folder.join(TOKEN_FILE)).unwrap().trim().to_owned()
}

fn status_with(server: &Server, token: &str) -> u16 {
    server.send("GET", SNAPSHOTS, &[("authorization", &format!("Bearer {token}"))], &[]).status().as_u16()
}

/// Sends the link's path and query to the server, whatever host it names.
pub fn follow(server: &Server, link: &str, headers: &[(&str, &str)]) -> Response<String> {
    server.send_once("GET", &link[link.find("/sign-in").unwrap()..], headers, &[])
}

/// As `NAME=VALUE`.
pub fn session_cookie(answer: &Response<String>) -> String {
    answer.headers()["set-cookie"].to_str().unwrap().split_once(';').unwrap().0.to_owned()
}

#[test]
fn a_server_makes_a_token_and_reuses_it() {
    let folder = tempdir().unwrap();
    let server = start(folder.path(), &["--demo"]);
    let token = kept_token(folder.path());
    assert_eq!(token.len(), 64);
    assert_eq!([server.get("/").status(), server.get(SNAPSHOTS).status()], [401, 401]);
    assert_eq!(status_with(&server, &token), 200);
    drop(server);
    assert_eq!(status_with(&start(folder.path(), &[]), &token), 200);
    assert_eq!(status_with(&start(folder.path(), &["--db", "other.db"]), &token), 401);
}

#[test]
fn no_token_is_made_if_one_is_given_or_none_is_wanted() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("given"), "0123456789abcdef").unwrap();
    assert_eq!(start(folder.path(), &["--no-token"]).get(SNAPSHOTS).status(), 200);
    assert_eq!(start(folder.path(), &["--token-file", "given"]).get(SNAPSHOTS).status(), 401);
    assert!(!folder.path().join(TOKEN_FILE).exists());
}

#[cfg(unix)]
#[test]
fn the_token_is_for_its_owner_alone_and_is_replaced_if_others_could_know_it() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempdir().unwrap();
    let file = folder.path().join(TOKEN_FILE);
    let start_privately = || {
        let server = Server::launch(in_folder(folder.path(), Some("umask 0")).args(SERVE_WITH_TOKEN));
        assert_eq!(file.symlink_metadata().unwrap().permissions().mode() & 0o777, 0o600);
        server
    };
    drop(start_privately());
    let exposed = kept_token(folder.path());
    fs::set_permissions(&file, PermissionsExt::from_mode(0o644)).unwrap();
    assert_eq!(status_with(&start_privately(), &exposed), 401);

    let linked = kept_token(folder.path());
    let elsewhere = folder.path().join("elsewhere");
    fs::rename(&file, &elsewhere).unwrap();
    std::os::unix::fs::symlink(&elsewhere, &file).unwrap();
    assert_eq!(status_with(&start_privately(), &linked), 401);
    assert_eq!(fs::read_to_string(elsewhere).unwrap().trim(), linked);
}

#[test]
fn the_link_signs_in_once_and_does_not_hold_the_token() {
    let folder = tempdir().unwrap();
    let mut server = start(folder.path(), &[]);
    let link = server.sign_in_link();
    assert!(link.starts_with(&server.url) && !link.contains(&kept_token(folder.path())), "{link}");
    assert_eq!(follow(&server, &format!("{link}0"), &[]).status(), 401);

    let signed_in = follow(&server, &link, &[]);
    assert_eq!(signed_in.headers()["location"], "/");
    let cookie = session_cookie(&signed_in);
    assert_eq!(server.send("GET", SNAPSHOTS, &[("cookie", &cookie)], &[]).status(), 200);

    let again = follow(&server, &link, &[]);
    assert!(again.status() == 401 && again.body().contains("has been used"));
    assert_eq!(follow(&server, &link, &[("cookie", &cookie)]).headers()["location"], "/");
}

#[test]
fn a_team_server_makes_its_token_too() {
    let folder = tempdir().unwrap();
    let upload_token = "0123456789abcdef-upload";
    fs::write(folder.path().join("upload"), upload_token).unwrap();
    let mut server = start(folder.path(), &["--upload-token-file", "upload", "--public-url", "https://reach.example"]);
    let link = server.sign_in_link();
    assert!(link.starts_with("https://reach.example/sign-in?"), "{link}");
    assert!(follow(&server, &link, &[]).headers()["set-cookie"].to_str().unwrap().contains("; Secure"));
    assert_eq!([status_with(&server, &kept_token(folder.path())), status_with(&server, upload_token)], [200, 403]);
    assert_eq!(server.send("POST", SNAPSHOTS, &[], ClusterFixture::new().text().as_bytes()).status(), 401);

    let mut everywhere = Server::launch(in_folder(folder.path(), None).args(["serve", "--listen", "0.0.0.0:0"]));
    assert!(everywhere.sign_in_link().starts_with("http://127.0.0.1:"));
    assert_eq!(everywhere.get(SNAPSHOTS).status(), 401);
}

#[test]
#[ignore = "needs Chromium"]
fn a_browser_signs_in_to_two_servers_on_one_host_with_one_click_each() {
    let folder = tempdir().unwrap();
    let mut servers = ["one.db", "two.db"].map(|database| start(folder.path(), &["--demo", "--db", database]));
    let browser = Browser::start(folder.path());
    for server in &mut servers {
        browser.open(&server.sign_in_link());
        assert_eq!(browser.evaluate("#sign-out", "location.href"), format!("{}/", server.url));
    }
    browser.back();
    browser.command("refresh", json!({}));
    assert_eq!(browser.evaluate("body", "location.href"), format!("{}/", servers[0].url));
    assert_eq!(browser.text("h1"), "Snapshots");
}
