//! Drives headless Chromium through ChromeDriver, which is found on `PATH`.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::server::{Running, client};

const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Browser {
    session: String,
    _driver: Running,
}

pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        match attempt() {
            Some(found) => return found,
            None => assert!(start.elapsed() < TIMEOUT, "gave up waiting for {what}"),
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

fn post(url: &str, body: Value) -> Value {
    let mut answer = client().post(url).send_json(body).unwrap();
    let value = answer.body_mut().read_json::<Value>().unwrap()["value"].take();
    assert_eq!(answer.status(), 200, "{url}: {value}");
    value
}

/// The driver and its port. It picks a port that is free for IPv6, and exits if another test has that one for IPv4.
fn start_driver() -> Option<(Running, String)> {
    let spawned = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn();
    let mut driver = Running(spawned.expect("chromedriver is not on PATH"));
    let mut lines = BufReader::new(driver.0.stdout.take().unwrap()).lines().map_while(Result::ok);
    let port =
        lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned()))?;
    std::thread::spawn(move || lines.count());
    Some((driver, port))
}

impl Browser {
    pub fn start(downloads: &Path) -> Self {
        let (driver, port) = (0..3).find_map(|_| start_driver()).expect("chromedriver does not start");

        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-component-update",
            "--window-size=1360,900",
        ];
        // Chromium's sandbox does not start for root.
        let is_root = Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n");
        arguments.extend(is_root.then_some("--no-sandbox"));
        let options = json!({"args": arguments, "prefs": {"download.default_directory": downloads}});
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "SEVERE"}, "timeouts": {"implicit": TIMEOUT.as_millis()}});
        let sessions = format!("http://127.0.0.1:{port}/session");
        let session = post(&sessions, json!({"capabilities": {"alwaysMatch": wanted}}));
        Self { session: format!("{sessions}/{}", session["sessionId"].as_str().unwrap()), _driver: driver }
    }

    pub fn command(&self, path: &str, body: Value) -> Value {
        post(&format!("{}/{path}", self.session), body)
    }

    /// On a busy machine the server first shows its progress, which this waits out.
    pub fn open(&self, url: &str) {
        self.command("url", json!({"url": url}));
        let is_ready = json!({"script": "return !document.getElementById('job')", "args": []});
        eventually("the page", || (self.command("execute/sync", is_ready.clone()) == true).then_some(()));
    }

    pub fn back(&self) {
        self.command("back", json!({}));
    }

    /// What has gone wrong in the console since the last call.
    pub fn errors(&self) -> Value {
        self.command("se/log", json!({"type": "browser"}))
    }

    /// Waits for at least one such element.
    pub fn count(&self, selector: &str) -> usize {
        self.command("elements", json!({"using": "css selector", "value": selector})).as_array().unwrap().len()
    }

    /// It does not wait, so it is the way to check that an element is absent.
    pub fn has_now(&self, selector: &str) -> bool {
        let script = "return document.querySelector(arguments[0]) !== null";
        self.command("execute/sync", json!({"script": script, "args": [selector]})) == true
    }

    /// Waits for the element.
    pub fn find(&self, selector: &str) -> Value {
        self.command("element", json!({"using": "css selector", "value": selector}))
    }

    fn act(&self, selector: &str, action: &str, body: Value) {
        let element = self.find(selector);
        let id = element.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.command(&format!("element/{id}/{action}"), body);
    }

    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    pub fn send_keys(&self, selector: &str, text: &str) {
        self.act(selector, "value", json!({"text": text}));
    }

    /// The value of an expression in which `it` is the element.
    pub fn evaluate(&self, selector: &str, expression: &str) -> Value {
        // A page may replace the element at any moment, so the script looks it up for itself.
        self.find(selector);
        let script = format!("const it = document.querySelector(arguments[0]); return {expression}");
        self.command("execute/sync", json!({"script": script, "args": [selector]}))
    }

    /// What can be seen of the element's text.
    pub fn text(&self, selector: &str) -> String {
        self.evaluate(selector, "it.innerText").as_str().unwrap().to_owned()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = client().delete(&self.session).call();
    }
}
