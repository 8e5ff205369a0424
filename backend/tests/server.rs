//! A running `kubereach serve`, and a client for it.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::Value;
use ureq::http::{Request, Response};

use crate::program::BINARY;

/// A child process that ends with the test.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub struct Server {
    pub url: String,
    pub process: Running,
    /// What it prints after its address.
    output: BufReader<ChildStdout>,
}

pub fn client() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into()
}

/// Runs in the folder, which gets the database. `prelude` is for a shell that then becomes the program.
pub fn in_folder(folder: &Path, prelude: Option<&str>) -> Command {
    let mut command = Command::new(if prelude.is_some() { "sh" } else { BINARY });
    if let Some(prelude) = prelude {
        command.args(["-c", &format!("{prelude}; exec \"$0\" \"$@\""), BINARY]);
    }
    command.current_dir(folder).env_remove("KUBEREACH_TOKEN").env_remove("KUBEREACH_UPLOAD_TOKEN");
    command
}

/// A server that asks for a token, as it does by default.
pub const SERVE_WITH_TOKEN: [&str; 3] = ["serve", "--listen", "127.0.0.1:0"];
/// A server that asks for none, for the tests that are about something else.
pub const SERVE: [&str; 4] = ["serve", "--listen", "127.0.0.1:0", "--no-token"];

impl Server {
    /// Starts in the folder, which gets the database. It asks for a token only if the arguments give one.
    pub fn start(folder: &Path, arguments: &[&str]) -> Self {
        let serve: &[&str] = if arguments.contains(&"--token-file") { &SERVE_WITH_TOKEN } else { &SERVE };
        Self::launch(in_folder(folder, None).args(serve).args(arguments))
    }

    pub fn launch(command: &mut Command) -> Self {
        let (mut process, mut line) = (Running(command.stdout(Stdio::piped()).spawn().unwrap()), String::new());
        let mut output = BufReader::new(process.0.stdout.take().unwrap());
        output.read_line(&mut line).unwrap();
        let url = line.split(' ').next_back().unwrap().trim_end().trim_end_matches('/').replace("0.0.0.0", "127.0.0.1");
        assert!(url.starts_with("http://127.0.0.1:"), "the server printed `{line}`");
        Self { url, process, output }
    }

    /// The link that a server prints if it was given no token.
    pub fn sign_in_link(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line.split_whitespace().next_back().unwrap().to_owned()
    }

    pub fn connect(&self) -> TcpStream {
        TcpStream::connect(self.url.trim_start_matches("http://")).unwrap()
    }

    /// As `send`, but it does not follow a redirect.
    pub fn send_once(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Response<String> {
        let request = client().configure_request(self.request(method, path, headers, body)).max_redirects(0).build();
        client().run(request).unwrap().map(|mut body| body.read_to_string().unwrap())
    }

    fn request<'a>(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &'a [u8]) -> Request<&'a [u8]> {
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).body(body).unwrap()
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Response<String> {
        client().run(self.request(method, path, headers, body)).unwrap().map(|mut body| body.read_to_string().unwrap())
    }

    pub fn get(&self, path: &str) -> Response<String> {
        self.send("GET", path, &[], &[])
    }

    pub fn page(&self, path: &str) -> String {
        let answer = self.get(path);
        assert_eq!(answer.status(), 200, "{path}: {}", answer.body());
        answer.into_body()
    }

    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.page(path)).unwrap()
    }

    /// Every page and export of the first snapshot that shows the node or the foothold.
    pub fn everything(&self, node: &str, foothold: &str) -> Vec<String> {
        let from = serde_urlencoded::to_string([("from", foothold)]).unwrap();
        let pages =
            ["", "/exposure", "/nodes", &format!("/nodes/{node}"), "/findings", "/path", &format!("/path?{from}")];
        let others = ["/", "/catalogue", "/api/v1/snapshots/1/findings", &format!("/api/v1/snapshots/1/paths?{from}")];
        let paths = pages.map(|page| format!("/snapshots/1{page}")).into_iter().chain(others.map(str::to_owned));
        paths.map(|path| self.page(&path)).collect()
    }
}

pub fn tar_gz(folder: &str) -> Vec<u8> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    archive.append_dir_all("cluster", folder).unwrap();
    archive.into_inner().unwrap().finish().unwrap()
}
