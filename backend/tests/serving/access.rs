//! Tokens and signing in.

use std::io::{ErrorKind, Read, Write};
use std::path::Path;

use tempfile::tempdir;
use ureq::http::Response;

use super::default_token::session_cookie;
use crate::browser::driver::Browser;
use crate::fixture::ClusterFixture;
use crate::program::refusal;
use crate::server::{SERVE_WITH_TOKEN, Server, in_folder};
use crate::web::SNAPSHOTS;

const TOKEN: &str = "0123456789abcdef-main";
const UPLOAD_TOKEN: &str = "0123456789abcdef-upload";
pub const BEARER: (&str, &str) = ("authorization", "Bearer 0123456789abcdef-main");
pub const UPLOAD_BEARER: (&str, &str) = ("authorization", "Bearer 0123456789abcdef-upload");

pub fn closed(folder: &Path, arguments: &[&str]) -> Server {
    let tokens = [("KUBEREACH_TOKEN", TOKEN), ("KUBEREACH_UPLOAD_TOKEN", UPLOAD_TOKEN)];
    Server::launch(in_folder(folder, None).envs(tokens).args(arguments))
}

fn sign_in(server: &Server, token: &str, next: &str, origin: &str) -> Response<String> {
    let form = serde_urlencoded::to_string([("token", token), ("next", next)]).unwrap();
    let headers = [("content-type", "application/x-www-form-urlencoded"), ("origin", origin)];
    server.send_once("POST", "/sign-in", &headers, form.as_bytes())
}

#[test]
fn a_server_does_not_start_with_a_bad_token_or_with_none_where_others_could_reach_it() {
    let folder = tempdir().unwrap();
    std::fs::write(folder.path().join("blank"), "\n").unwrap();
    type Variables<'a> = &'a [(&'a str, &'a str)];
    let cases: [(&[&str], Variables<'_>, &str); 10] = [
        (&["--no-token", "--listen", "0.0.0.0:0"], &[], "only allowed on a loopback address"),
        (&["--no-token", "--listen", "[::]:0"], &[], "only allowed on a loopback address"),
        (&["--no-token", "--public-url", "https://reach.example"], &[], "cannot be used with"),
        (&["--no-token", "--token-file", "blank"], &[], "cannot be used with"),
        (&["--no-token"], &[("KUBEREACH_TOKEN", TOKEN)], "while `KUBEREACH_TOKEN` is set"),
        (&["--no-token"], &[("KUBEREACH_UPLOAD_TOKEN", TOKEN)], "while `KUBEREACH_UPLOAD_TOKEN` is set"),
        (&[], &[("KUBEREACH_TOKEN", TOKEN), ("KUBEREACH_UPLOAD_TOKEN", TOKEN)], "must differ"),
        (&[], &[("KUBEREACH_TOKEN", "")], "`KUBEREACH_TOKEN`: it is empty"),
        (&["--token-file", "blank"], &[], "`blank`: it is empty"),
        (&["--token-file", "missing"], &[], "cannot use the token in `missing`"),
    ];
    for (arguments, variables, cause) in cases {
        let mut command = assert_cmd::Command::from_std(in_folder(folder.path(), None));
        command.arg("serve").args(arguments).envs(variables.iter().copied());
        let said = refusal(command.timeout(std::time::Duration::from_secs(60)));
        assert!(said.contains(cause) && !said.contains(TOKEN), "{said}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 1, "a file was left behind");
}

#[test]
fn with_a_token_only_health_assets_and_the_sign_in_page_are_open() {
    let folder = tempdir().unwrap();
    let server = closed(folder.path(), &[&SERVE_WITH_TOKEN[..], &["--demo"]].concat());
    let paths = [
        "/",
        "/catalogue",
        "/snapshots/1/fix",
        "/snapshots/2",
        "/healthz/",
        "/sign-out",
        SNAPSHOTS,
        "/api/v1/snapshots/1",
        "/api/v1/snapshots/1/findings",
        "/api/v1/not-yet-a-route",
    ];
    let assert_refused = |method: &str, path: &str, header: (&str, &str)| {
        let answer = server.send(method, path, &[header], &[]);
        assert_eq!(answer.status(), 401, "{method} {path} {header:?}");
        assert!(answer.headers().contains_key("www-authenticate") && !answer.body().contains("demo"));
        assert_eq!(answer.body().starts_with(r#"{"error":"#), path.starts_with("/api/"));
    };
    let cookie = format!("kubereach-session-{}={TOKEN}", server.url.rsplit(':').next().unwrap());
    for header in [("authorization", TOKEN), ("cookie", &cookie), ("x-forwarded-for", "127.0.0.1")] {
        for method in ["GET", "POST", "DELETE"] {
            paths.iter().for_each(|path| assert_refused(method, path, header));
        }
    }
    // Each wrong token has to wait, so these are tried on one page and one route of the API.
    for wrong in [format!("Bearer {TOKEN}0"), format!("Bearer {}", &TOKEN[1..]), "Bearer ".into()] {
        assert_refused("GET", "/", ("authorization", &wrong));
        assert_refused("DELETE", "/api/v1/snapshots/1", ("authorization", &wrong));
    }
    assert_eq!(server.get("/assets/../api/v1/snapshots").status(), 404);
    assert_eq!(server.page("/healthz"), "ok\n");
    server.page("/assets/style.css");
    server.page("/sign-in");
    assert!(server.send("GET", SNAPSHOTS, &[BEARER], &[]).body().contains("demo"));
}

#[test]
fn a_token_file_is_read_as_people_save_it() {
    let folder = tempdir().unwrap();
    let saved: Vec<u8> = format!("\u{feff}{TOKEN}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(folder.path().join("token.txt"), saved).unwrap();
    let server = Server::start(folder.path(), &["--token-file", "token.txt"]);
    assert_eq!([server.get("/").status(), server.send("GET", "/", &[BEARER], &[]).status()], [401, 200]);
}

#[test]
fn the_upload_token_can_do_nothing_else() {
    let (folder, value) = (tempdir().unwrap(), format!("Bearer {UPLOAD_TOKEN}"));
    let (server, bearer) = (closed(folder.path(), &SERVE_WITH_TOKEN), [("authorization", value.as_str())]);
    assert_eq!(server.send("POST", SNAPSHOTS, &bearer, ClusterFixture::new().text().as_bytes()).status(), 201);
    for (method, path) in [("GET", SNAPSHOTS), ("GET", "/snapshots/1"), ("DELETE", "/api/v1/snapshots/1")] {
        assert_eq!(server.send(method, path, &bearer, &[]).status(), 403, "{method} {path}");
    }
    assert_eq!(sign_in(&server, UPLOAD_TOKEN, "/", &server.url).status(), 401);
}

#[test]
fn signing_in_gives_a_cookie_that_signing_out_ends() {
    let folder = tempdir().unwrap();
    let server = closed(folder.path(), &[&SERVE_WITH_TOKEN[..], &["--public-url", "https://reach.example"]].concat());
    let refused = sign_in(&server, "guess", "/", &server.url);
    assert!(refused.status() == 401 && !refused.headers().contains_key("set-cookie"));

    let signed_in = sign_in(&server, TOKEN, "/catalogue?a=b", &server.url);
    assert_eq!(signed_in.headers()["location"], "/catalogue?a=b");
    let (cookie, attributes) = signed_in.headers()["set-cookie"].to_str().unwrap().split_once("; ").unwrap();
    assert_eq!(attributes, "HttpOnly; SameSite=Lax; Path=/");
    assert!(!cookie.contains(TOKEN));
    let send = |method, path| server.send_once(method, path, &[("cookie", cookie)], &[]).status();
    assert_eq!([send("GET", SNAPSHOTS), send("POST", "/sign-out"), send("GET", SNAPSHOTS)], [200, 303, 401]);

    let proxied = sign_in(&server, TOKEN, "/", "https://reach.example");
    assert!(proxied.headers()["set-cookie"].to_str().unwrap().contains("; Secure"));
    for elsewhere in ["https://other.example", "//other.example", "/\\other.example", "/\t/other.example", "/\r\nX: y"]
    {
        assert_eq!(sign_in(&server, TOKEN, elsewhere, &server.url).headers()["location"], "/");
    }
}

#[test]
fn queued_guesses_keep_out_neither_the_token_nor_a_session() {
    let folder = tempdir().unwrap();
    let server = closed(folder.path(), &SERVE_WITH_TOKEN);
    let cookie = session_cookie(&sign_in(&server, TOKEN, "/", &server.url));
    let guesses = [
        "GET /api/v1/snapshots HTTP/1.1\r\nAuthorization: Bearer guess\r\n\r\n",
        "GET /sign-in?code=guess HTTP/1.1\r\n\r\n",
        "POST /sign-in HTTP/1.1\r\nContent-Type: application/x-www-form-urlencoded\r\nContent-Length: 7\r\n\r\ntoken=a",
    ];
    let send = |guess: &str| {
        let mut stream = server.connect();
        stream.write_all(guess.as_bytes()).unwrap();
        stream
    };
    let queued: Vec<_> = guesses.iter().cycle().take(120).map(|guess| send(guess)).collect();
    let mut status_line = [0; 12];
    (&queued[0]).read_exact(&mut status_line).unwrap();
    assert_eq!(&status_line, b"HTTP/1.1 401");

    assert_eq!(server.send("GET", SNAPSHOTS, &[BEARER], &[]).status(), 200);
    assert_eq!(server.send("GET", SNAPSHOTS, &[("cookie", &cookie)], &[]).status(), 200);
    assert_eq!(sign_in(&server, TOKEN, "/", &server.url).status(), 303);
    let is_unanswered = |stream: &std::net::TcpStream| {
        stream.set_nonblocking(true).unwrap();
        stream.peek(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    };
    // The server may take connections in any order. A sort of guess that skipped the queue would have all its answers.
    for (first, guess) in guesses.iter().enumerate() {
        let mut same = queued.iter().skip(first).step_by(guesses.len());
        assert!(same.any(is_unanswered), "this does not wait behind the other guesses: {guess}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_browser_signs_in_on_its_way_to_a_page_and_uploads_to_a_cluster() {
    let folder = tempdir().unwrap();
    let file = folder.path().join("dump.json");
    std::fs::write(&file, ClusterFixture::new().text()).unwrap();
    let (server, browser) =
        (closed(folder.path(), &[&SERVE_WITH_TOKEN[..], &["--demo"]].concat()), Browser::start(folder.path()));
    browser.open(&format!("{}/snapshots/1/nodes", server.url));
    browser.send_keys("#token", "guess\n");
    assert!(browser.text(".problem").contains("not the token"));
    browser.send_keys("#token", &format!("{TOKEN}\n"));
    assert_eq!(
        browser.evaluate("a[href$='/web-1']", "[location.pathname, document.cookie].join()"),
        "/snapshots/1/nodes,"
    );

    browser.open(&server.url);
    browser.send_keys("#cluster", "staging");
    browser.send_keys("#files", crate::program::text(&file));
    browser.find("a[href='/snapshots/2/nodes']");
    browser.open(&server.url);
    assert!(browser.text(".cluster th").starts_with("staging"));
    browser.click("#sign-out");
    browser.find("#token");
}
