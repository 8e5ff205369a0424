//! What an audit log adds to a scan, against the time that it takes to skim that log.

use std::fs::{self, File};
use std::io::Read;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Instant;

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::program::{Program, Run};
use crate::report::Report;
use crate::snapshot::Snapshot;
use crate::{Result, audit_log, note, target};

/// A buffer for the whole log would take long to back with memory, which would flatter the ratio.
const SKIM_BUFFER: u64 = 4 << 20;

pub fn measure(
    program: &Program,
    report: &mut Report,
    snapshot: &Snapshot,
    megabytes: u64,
    runs: NonZeroUsize,
    seed: u64,
) -> Result<()> {
    note(&format!("{}: writing an audit log", snapshot.label));
    let log = program.scratch.path().join("audit.log");
    let requests = audit_log::write(&log, &accounts(snapshot)?, megabytes * 1_000_000, seed)?;
    let (folder, log_name) = (snapshot.folder.to_string_lossy(), log.to_string_lossy());
    let mut skim = f64::INFINITY;
    let mut alone: Vec<Run> = Vec::new();
    let mut with_log: Vec<Run> = Vec::new();
    for round in 1..=runs.get() {
        note(&format!("{}: audit log, round {round}", snapshot.label));
        skim = skim.min(skim_of(&log)?);
        alone.extend(program.run(&["scan", &folder, "--format", "json"])?);
        with_log.extend(program.run(&["scan", &folder, &log_name, "--format", "json"])?);
    }
    let fastest =
        |runs: Vec<Run>| runs.into_iter().min_by(|one, other| one.whole.seconds.total_cmp(&other.whole.seconds));
    let (Some(alone), Some(with_log)) = (fastest(alone), fastest(with_log)) else {
        report.figure(&target::AUDIT_LOG, &snapshot.label, Some(f64::INFINITY));
        return Ok(());
    };
    if !fs::read_to_string(program.output())?.contains(&format!("has {requests} authorized requests")) {
        return Err(format!("{}: the scan has not counted the log's {requests} requests", snapshot.label).into());
    }
    fs::remove_file(&log)?;

    let cost = report.run(snapshot, "scan with a log", with_log);
    let label = format!("{megabytes} MB");
    report.figure(&target::AUDIT_LOG, &label, Some((cost.seconds - alone.whole.seconds) / skim));
    let memory = cost.peak_mib.zip(alone.whole.peak_mib).map(|(with, without)| with - without);
    report.figure(&target::AUDIT_LOG_MEMORY, &label, memory);
    Ok(())
}

/// The namespace and name of each ServiceAccount.
fn accounts(snapshot: &Snapshot) -> Result<Vec<(String, String)>> {
    let list: Value = serde_json::from_slice(&fs::read(snapshot.folder.join("serviceaccount.json"))?)?;
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let items = list["items"].as_array().into_iter().flatten();
    Ok(items.map(|item| (text(&item["metadata"]["namespace"]), text(&item["metadata"]["name"]))).collect())
}

/// The seconds that one thread takes to pass over each line with serde_json, keeping nothing.
fn skim_of(log: &Path) -> Result<f64> {
    let start = Instant::now();
    let mut file = File::open(log)?;
    let mut buffer = Vec::new();
    while (&mut file).take(SKIM_BUFFER).read_to_end(&mut buffer)? > 0 {
        let whole = memchr::memrchr(b'\n', &buffer).map_or(0, |last| last + 1);
        for value in serde_json::Deserializer::from_slice(&buffer[..whole]).into_iter::<IgnoredAny>() {
            value?;
        }
        buffer.drain(..whole);
    }
    Ok(start.elapsed().as_secs_f64())
}
