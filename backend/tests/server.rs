//! A running `kubereach serve`, and a client for it.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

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
    _process: Running,
}

pub fn client() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into()
}

impl Server {
    /// Starts in the folder, which gets the database.
    pub fn start(folder: &Path, arguments: &[&str]) -> Self {
        let mut command = Command::new(BINARY);
        command.current_dir(folder).args(["serve", "--listen", "127.0.0.1:0"]).args(arguments).stdout(Stdio::piped());
        let (mut process, mut line) = (Running(command.spawn().unwrap()), String::new());
        BufReader::new(process.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let url = line.split(' ').next_back().unwrap().trim_end().trim_end_matches('/').to_owned();
        assert!(url.starts_with("http://127.0.0.1:"), "the server printed `{line}`");
        Self { url, _process: process }
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Response<String> {
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        client().run(request.body(body).unwrap()).unwrap().map(|mut body| body.read_to_string().unwrap())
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
