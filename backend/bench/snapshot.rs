//! A snapshot to measure on: the floor that its bytes set, and what a scan must find in it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Deserialize;
use serde::de::IgnoredAny;
use tempfile::TempDir;

use crate::generator::{Expected, Recipe, Shape, Syntax};
use crate::{Result, note};

pub struct Snapshot {
    pub label: String,
    pub folder: PathBuf,
    pub shape: Shape,
    /// Only a generated snapshot tells it.
    pub size: Option<usize>,
    expected: Option<Expected>,
    /// Deletes a generated snapshot with this value.
    _temporary: Option<TempDir>,
}

/// The parts of `scan --format json` that are checked.
#[derive(Deserialize)]
struct Export {
    findings: Vec<Finding>,
    exposure: Vec<Foothold>,
}

#[derive(Deserialize)]
struct Finding {
    check: String,
    subject: String,
    split: bool,
}

#[derive(Deserialize)]
struct Foothold {
    subject: String,
    status: Status,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Open,
    #[serde(other)]
    NotOpen,
}

fn expectations(folder: &Path) -> PathBuf {
    folder.with_added_extension("expected.json")
}

pub fn write(recipe: Recipe, folder: &Path) -> Result<()> {
    // Files that are there already would become part of the cluster.
    fs::create_dir(folder).map_err(|cause| format!("cannot create `{}`: {cause}", folder.display()))?;
    Ok(fs::write(expectations(folder), serde_json::to_vec(&recipe.write(folder)?)?)?)
}

impl Snapshot {
    pub fn generate(recipe: Recipe) -> Result<Self> {
        let label = match recipe.syntax {
            Syntax::Json => format!("{} {}", recipe.shape, recipe.size),
            Syntax::Yaml => format!("{} {} in YAML", recipe.shape, recipe.size),
        };
        note(&format!("{label}: writing"));
        let temporary = tempfile::tempdir()?;
        let expected = Some(recipe.write(temporary.path())?);
        Ok(Self {
            label,
            folder: temporary.path().into(),
            shape: recipe.shape,
            size: Some(recipe.size),
            expected,
            _temporary: Some(temporary),
        })
    }

    pub fn open(folder: &Path, shape: Shape) -> Result<Self> {
        let folder = folder.canonicalize().map_err(|cause| format!("cannot open `{}`: {cause}", folder.display()))?;
        let expected = fs::read(expectations(&folder)).ok().map(|text| serde_json::from_slice(&text)).transpose()?;
        let label = folder.file_name().unwrap_or_default().display().to_string();
        Ok(Self { label, folder, shape, size: None, expected, _temporary: None })
    }

    pub fn files(&self) -> Result<Vec<PathBuf>> {
        fs::read_dir(&self.folder)?.map(|entry| Ok(entry?.path())).collect()
    }

    pub fn bytes(&self) -> Result<u64> {
        self.files()?.iter().map(|file| Ok(file.metadata()?.len())).sum()
    }

    /// The seconds that one thread takes to read each file and pass over it with serde_json, keeping nothing.
    /// `from_reader` takes over twice as long, and so would flatter every ratio.
    pub fn skim(&self) -> Result<f64> {
        let start = Instant::now();
        for file in self.files()? {
            serde_json::from_slice::<IgnoredAny>(&fs::read(&file)?)
                .map_err(|cause| format!("cannot skim `{}` as JSON: {cause}", file.display()))?;
        }
        Ok(start.elapsed().as_secs_f64())
    }

    /// Gives the export's footholds, and adds to `mistakes` if it differs from what is expected.
    pub fn check(&self, export: &Path, mistakes: &mut Vec<String>) -> Result<Vec<String>> {
        let export: Export = serde_json::from_slice(&fs::read(export)?)?;
        if let Some(mistake) = self.expected.as_ref().and_then(|expected| export.mistake(expected)) {
            mistakes.push(format!("{}: {mistake}", self.label));
        }
        Ok(export.exposure.into_iter().map(|row| row.subject).collect())
    }
}

impl Export {
    /// The first way in which it differs from what the generator planted.
    fn mistake(&self, expected: &Expected) -> Option<String> {
        let split = self.findings.iter().filter(|found| found.check == "steal_pods" && found.split);
        let split: BTreeSet<String> = split.map(|found| found.subject.replacen("node:", "", 1)).collect();
        if let Some(node) = split.symmetric_difference(&expected.split_steal_pods).next() {
            return Some(format!("the split `steal_pods` findings are wrong about {node}"));
        }
        let footholds: BTreeSet<&String> = self.exposure.iter().map(|row| &row.subject).collect();
        if let Some(link) = expected.chains.iter().flatten().find(|link| !footholds.contains(link)) {
            return Some(format!("the path from {link} is missing"));
        }
        let open = self.exposure.iter().filter(|row| row.status == Status::Open);
        let open: BTreeSet<String> = open.map(|row| row.subject.clone()).collect();
        if let Some(foothold) = expected.open.difference(&open).next() {
            return Some(format!("the open path from {foothold} is missing"));
        }
        let foothold = expected.not_open.intersection(&open).next()?;
        Some(format!("the path from {foothold} must not be open"))
    }
}
