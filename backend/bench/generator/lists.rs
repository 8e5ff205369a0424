//! The files of a snapshot: one List for each kind, laid out as kubectl does it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Serializer, Value};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Syntax {
    Json,
    Yaml,
}

impl Syntax {
    /// What stands before, between and after the items.
    fn frame(self) -> [&'static str; 3] {
        match self {
            Self::Json => [
                "{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n",
                ",\n",
                "\n    ],\n    \"kind\": \"List\",\n    \"metadata\": {\n        \"resourceVersion\": \"\"\n    }\n}\n",
            ],
            Self::Yaml => ["apiVersion: v1\nitems:\n", "", "kind: List\nmetadata:\n  resourceVersion: \"\"\n"],
        }
    }

    fn item(self, object: &Value) -> io::Result<String> {
        match self {
            Self::Json => {
                let mut text = Vec::new();
                object.serialize(&mut Serializer::with_formatter(&mut text, PrettyFormatter::with_indent(b"    ")))?;
                let text = String::from_utf8(text).map_err(io::Error::other)?;
                Ok(format!("        {}", text.replace('\n', "\n        ")))
            }
            Self::Yaml => {
                // kubectl prints no folded blocks.
                let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
                serde_saphyr::to_string_with_options(&vec![object], options).map_err(io::Error::other)
            }
        }
    }
}

pub struct Lists {
    folder: PathBuf,
    syntax: Syntax,
    files: BTreeMap<String, BufWriter<File>>,
}

impl Lists {
    pub fn new(folder: &Path, syntax: Syntax, version: &Value) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        fs::write(folder.join("version.json"), version.to_string())?;
        Ok(Self { folder: folder.to_owned(), syntax, files: BTreeMap::new() })
    }

    pub fn push(&mut self, object: &Value) -> io::Result<()> {
        let [head, between, _] = self.syntax.frame();
        let (file, before) = match self.files.entry(object["kind"].as_str().unwrap_or_default().to_lowercase()) {
            Entry::Occupied(entry) => (entry.into_mut(), between),
            Entry::Vacant(entry) => {
                let file = File::create(self.folder.join(format!("{}.{}", entry.key(), self.syntax)))?;
                (entry.insert(BufWriter::with_capacity(1 << 20, file)), head)
            }
        };
        write!(file, "{before}{}", self.syntax.item(object)?)
    }

    /// Waits for the disk, so that no measurement runs beside the writing.
    pub fn finish(self) -> io::Result<()> {
        let [_, _, tail] = self.syntax.frame();
        self.files.into_values().try_for_each(|mut file| {
            file.write_all(tail.as_bytes())?;
            file.into_inner()?.sync_data()
        })
    }
}
