//! `scan` beside `trivy config`, on the same manifests. Trivy checks each object alone and finds no paths, so only the
//! times are compared.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::peer::Peer;
use crate::Result;
use crate::generator::{Recipe, Shape, Syntax};
use crate::program::Program;
use crate::report::Report;
use crate::snapshot::Snapshot;
use crate::unit::Unit;

/// Few, since Trivy takes long for each object.
const TENANTS: usize = 10;
/// With these and an empty cache, it runs its embedded checks and makes no connection.
const OFFLINE: [&str; 3] = ["--skip-check-update", "--skip-version-check", "--disable-telemetry"];

#[derive(Deserialize)]
struct List {
    #[serde(default)]
    items: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TrivyReport {
    #[serde(default)]
    results: Vec<FileResult>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct FileResult {
    #[serde(default)]
    misconfigurations: Vec<IgnoredAny>,
}

pub fn compare(program: &Program, report: &mut Report, rounds: NonZeroUsize, seed: u64) -> Result<()> {
    let Some(trivy) = Peer::find("trivy", program.patience)? else {
        report.remark("`scan` beside `trivy config` is not measured: `trivy` is not on PATH.".to_owned());
        return Ok(());
    };
    let snapshot = Snapshot::generate(Recipe { shape: Shape::Tenants, size: TENANTS, syntax: Syntax::Json, seed })?;
    let folder = trivy.home().join("manifests");
    let objects = write_manifests(&snapshot, &folder)?;
    let folder = folder.to_string_lossy();
    let scan = ["scan", &folder, "--format", "json"];
    let config = [&["config", &folder, "--misconfig-scanners=kubernetes", "--format=json"], &OFFLINE[..]].concat();
    let [own, peers] = trivy.take_turns(program, rounds, &scan, &config, &[0])?;
    if own.is_finite() {
        snapshot.check(&program.output(), &mut report.mistakes)?;
    }
    if peers.is_finite() {
        let found: TrivyReport = serde_json::from_slice(&fs::read(trivy.output())?)?;
        if found.results.iter().all(|file| file.misconfigurations.is_empty()) {
            return Err("Trivy has found nothing, so it cannot have run its checks".into());
        }
    }
    let [own, peers] = [own, peers].map(|seconds| Unit::Seconds.show(seconds));
    report.remark(format!("On {objects} objects, `scan` takes {own}, and `trivy config` {peers}."));
    Ok(())
}

/// Writes each object to a YAML file of its own, as a repository would hold it, and gives their number.
fn write_manifests(snapshot: &Snapshot, folder: &Path) -> Result<usize> {
    fs::create_dir(folder)?;
    let mut count = 0;
    for file in snapshot.files()? {
        for object in serde_json::from_slice::<List>(&fs::read(file)?)?.items {
            count += 1;
            fs::write(folder.join(format!("{count:04}.yaml")), serde_saphyr::to_string(&object)?)?;
        }
    }
    Ok(count)
}
