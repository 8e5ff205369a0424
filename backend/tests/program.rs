//! Runs the binary, and finds the files that tests read.

use std::path::{Path, PathBuf};

use assert_cmd::Command;
use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_kubereach");

pub fn kubereach(arguments: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    command.args(arguments);
    command
}

/// The standard output of a command that must succeed.
pub fn output(command: &mut Command) -> String {
    String::from_utf8(command.assert().success().get_output().stdout.clone()).unwrap()
}

pub fn json(command: &mut Command) -> Value {
    serde_json::from_str(&output(command.args(["--format", "json"]))).unwrap()
}

/// The standard error of a command that must be refused as bad usage or input.
pub fn refusal(command: &mut Command) -> String {
    let refused = command.assert().code(2).stdout("");
    String::from_utf8(refused.get_output().stderr.clone()).unwrap()
}

pub fn project(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// A file of the reference corpus, which the full tier needs.
pub fn shared(path: &str) -> String {
    let root = std::env::var_os("KUBEREACH_SHARED").map_or_else(|| PathBuf::from(project("../shared")), PathBuf::from);
    let path = root.join(path);
    assert!(path.exists(), "{} is missing: set KUBEREACH_SHARED", path.display());
    text(&path).to_owned()
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// The items of a JSON array.
pub fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap_or_else(|| panic!("not an array: {array}"))
}
