//! A temporary folder in which a test saves inputs, imports them and reads the database.

use std::collections::BTreeSet;
use std::path::PathBuf;

use assert_cmd::Command;
use serde_json::Value;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection};
use tempfile::TempDir;

use crate::program::{items, kubereach, output, refusal};

pub const DATABASE: &str = "kubereach.db";

pub struct TempWorkspace(TempDir);

/// What an import left in the database, and what a scan says of it.
pub struct Imported {
    /// The rows of the view `objects`, without the import's own records.
    pub objects: Vec<Value>,
    /// The `file:line` of each.
    pub places: Vec<String>,
    pub scan: Value,
}

impl TempWorkspace {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        Self::new().and(name, bytes)
    }

    pub fn and(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn run(&self, arguments: &[&str]) -> Command {
        let mut command = kubereach(arguments);
        command.current_dir(self.0.path());
        command
    }

    /// Imports the inputs, and checks that the stored snapshot prints the same bytes as they do.
    pub fn import(&self, inputs: &[&str]) -> Imported {
        output(self.run(&["import", "--name", "stored"]).args(inputs));
        let scan = output(self.run(&["scan", "--format", "json"]).args(inputs));
        assert_eq!(output(&mut self.run(&["scan", "--format", "json", "--snapshot", "stored"])), scan);
        let rows = self.rows().into_iter();
        let is_given = |(object, _): &(Value, String)| object.get("unread").or(object.get("emptyLists")).is_none();
        let (objects, places) =
            rows.map(|(json, place)| (serde_json::from_str::<Value>(&json).unwrap(), place)).filter(is_given).unzip();
        Imported { objects, places, scan: serde_json::from_str(&scan).unwrap() }
    }

    pub fn rows(&self) -> Vec<(String, String)> {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let mut database = SqliteConnectOptions::new().filename(self.path(DATABASE)).connect().await.unwrap();
            let query = sqlx::query_as("SELECT json, file || ':' || line FROM objects ORDER BY kind, namespace, name");
            let rows = query.fetch_all(&mut database).await.unwrap();
            database.close().await.unwrap();
            rows
        })
    }
}

impl Imported {
    pub fn names(&self) -> Vec<&str> {
        self.objects.iter().map(|object| object["metadata"]["name"].as_str().unwrap()).collect()
    }

    pub fn named(&self, name: &str) -> &Value {
        &self.objects[self.names().iter().position(|own| *own == name).unwrap()]
    }

    pub fn warnings(&self) -> Vec<String> {
        serde_json::from_value(self.scan["snapshot"]["warnings"].clone()).unwrap()
    }

    /// Whether an assumption has these words.
    pub fn assumes(&self, words: &str) -> bool {
        items(&self.scan["snapshot"]["assumptions"]).iter().any(|line| line.as_str().unwrap().contains(words))
    }

    /// The status of the subject's path to cluster admin.
    pub fn status(&self, subject: &str) -> &str {
        let row = items(&self.scan["exposure"]).iter().find(|row| row["subject"] == subject);
        row.map_or("none", |row| row["status"].as_str().unwrap())
    }

    /// Each finding's check and subject.
    pub fn findings(&self) -> BTreeSet<String> {
        let name = |finding: &Value| ["check", "subject"].map(|field| finding[field].as_str().unwrap()).join(" ");
        items(&self.scan["findings"]).iter().map(name).collect()
    }

    #[track_caller]
    pub fn assert_same_as(&self, other: &Self, form: &str) {
        assert_eq!(self.objects, other.objects, "{form}");
        assert_eq!(self.scan, other.scan, "{form}");
    }
}

/// Imports one file, named `input`.
pub fn import(bytes: impl AsRef<[u8]>) -> Imported {
    TempWorkspace::with("input", bytes).import(&["input"])
}

/// Why one file is refused.
pub fn error(name: &str, bytes: impl AsRef<[u8]>) -> String {
    let message = refusal(&mut TempWorkspace::with(name, bytes).run(&["scan", name]));
    message.trim_start_matches("error: ").trim_end().to_owned()
}
