//! States of a cluster as YAML, and a folder in which to compare them.

use assert_cmd::Command;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixture::ClusterFixture;
use crate::program::{self, items, kubereach, project};
use crate::server::Server;

const DOCUMENT_SEPARATOR: &str = "\n---\n";

#[derive(Clone)]
pub struct State(pub String);

impl State {
    pub fn demo() -> Self {
        Self(std::fs::read_to_string(project("fixtures/demo.yaml")).unwrap())
    }

    pub fn of(fixture: &ClusterFixture) -> Self {
        Self(format!("# A fixture{DOCUMENT_SEPARATOR}{}", fixture.text()))
    }

    pub fn with(&self, object: Value) -> Self {
        Self(format!("{}{DOCUMENT_SEPARATOR}{object}", self.0))
    }

    pub fn replacing(&self, old: &str, new: &str) -> Self {
        assert!(self.0.contains(old), "{old} is not there");
        Self(self.0.replace(old, new))
    }

    /// Without the documents that have all of these texts.
    pub fn without(&self, marks: &[&str]) -> Self {
        let kept: Vec<&str> =
            self.0.split(DOCUMENT_SEPARATOR).filter(|text| !marks.iter().all(|mark| text.contains(mark))).collect();
        assert!(kept.len() < self.0.split(DOCUMENT_SEPARATOR).count(), "no document has {marks:?}");
        Self(kept.join(DOCUMENT_SEPARATOR))
    }

    /// As a collector leaves it that may not list the kind.
    pub fn with_gap(&self, group: &str, kind: &str) -> Self {
        let gaps = json!([{"group": group, "kind": kind, "reason": "forbidden"}]);
        self.with(json!({"apiVersion": "kubereach/v1", "kind": "Collection", "metadata": {"name": "c"}, "gaps": gaps}))
    }

    pub fn upload(&self, server: &Server, query: &str) {
        let answer = server.send("POST", &format!("/api/v1/snapshots?{query}"), &[], self.0.as_bytes());
        assert_eq!(answer.status(), 201, "{}", answer.body());
    }

    pub fn diff(&self, new: &Self) -> Value {
        program::json(&mut Folder::with(&[("old.yaml", &self.0), ("new.yaml", &new.0)]).run("diff old.yaml new.yaml"))
    }
}

pub struct Folder(pub TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, content)| folder.save(name, content));
        folder
    }

    pub fn save(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn run(&self, line: &str) -> Command {
        let mut command = kubereach(&line.split(' ').collect::<Vec<_>>());
        command.current_dir(self.0.path());
        command
    }

    /// The exit code and the standard error.
    pub fn verdict(&self, line: &str) -> (i32, String) {
        let output = self.run(line).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    pub fn passes(&self, line: &str) -> bool {
        let (code, said) = self.verdict(line);
        assert!(code < 2, "{said}");
        code == 0
    }

    pub fn serve(&self) -> Server {
        Server::start(self.0.path(), &[])
    }
}

/// The paths and the findings of a scan.
pub fn risks(scan: &Value) -> impl Iterator<Item = &Value> {
    items(&scan["exposure"]).iter().chain(items(&scan["findings"]))
}

/// The ids of those for which the field is true.
pub fn marked<'a>(scan: &'a Value, field: &str) -> Vec<&'a str> {
    let mut ids: Vec<_> =
        risks(scan).filter(|risk| risk[field] == true).map(|risk| risk["id"].as_str().unwrap()).collect();
    ids.sort_unstable();
    ids
}

/// One entry of a file of accepted risks.
pub fn acceptance(id: &str, more: Value) -> Value {
    let entry = json!({"id": id, "reason": "The vendor needs it", "approver": "security", "expires": "2999-12-31"});
    crate::objects::merged(entry, more)
}
