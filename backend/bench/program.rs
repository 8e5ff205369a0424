//! Runs kubereach, and reads what `--timings` prints.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use tempfile::TempDir;
use wait_timeout::ChildExt;

use crate::Result;

pub struct Program {
    pub binary: PathBuf,
    pub patience: Duration,
    /// Its working folder, which gets the database.
    pub scratch: TempDir,
}

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub seconds: f64,
    /// Of the process, so far. Only Linux tells it.
    pub peak_mib: Option<f64>,
}

impl Cost {
    /// Of a command that outlasted the patience. It misses every target.
    pub const UNFINISHED: Self = Self { seconds: f64::INFINITY, peak_mib: Some(f64::INFINITY) };
}

pub struct Run {
    /// From the start of the process to its end.
    pub whole: Cost,
    /// A phase that repeats is added up.
    pub phases: IndexMap<String, Cost>,
}

/// Is killed when it is dropped.
pub struct Process<'a> {
    pub child: Child,
    pub start: Instant,
    program: &'a Program,
}

impl Program {
    /// Has the standard output of the last `run`.
    pub fn output(&self) -> PathBuf {
        self.scratch.path().join("output")
    }

    fn notes(&self) -> PathBuf {
        self.scratch.path().join("notes")
    }

    pub fn forget_snapshots(&self) {
        for file in ["kubereach.db", "kubereach.db-wal", "kubereach.db-shm"] {
            _ = fs::remove_file(self.scratch.path().join(file));
        }
    }

    pub fn start(&self, arguments: &[&str], output: Stdio) -> Result<Process<'_>> {
        let mut command = Command::new(std::path::absolute(&self.binary)?);
        command.args(arguments).arg("--timings").current_dir(&self.scratch);
        command.env_remove("KUBEREACH_TOKEN").env_remove("KUBEREACH_UPLOAD_TOKEN");
        command.stdout(output).stderr(File::create(self.notes())?);
        let start = Instant::now();
        let child = command.spawn().map_err(|cause| format!("cannot run `{}`: {cause}", self.binary.display()))?;
        Ok(Process { child, start, program: self })
    }

    pub fn run(&self, arguments: &[&str]) -> Result<Option<Run>> {
        self.start(arguments, File::create(self.output())?.into())?.finish()
    }
}

impl Process<'_> {
    /// Waits for its end, and gives nothing if patience runs out first.
    pub fn finish(mut self) -> Result<Option<Run>> {
        let Some(status) = self.child.wait_timeout(self.program.patience)? else { return Ok(None) };
        let seconds = self.start.elapsed().as_secs_f64();
        let notes = fs::read_to_string(self.program.notes())?;
        if !status.success() {
            return Err(format!("kubereach ended with {status}:\n{notes}").into());
        }
        let mut phases = IndexMap::<String, Cost>::new();
        for line in notes.lines() {
            if let ["timing:", name, seconds, "s", memory @ ..] = &line.split_whitespace().collect::<Vec<_>>()[..] {
                let phase = phases.entry((*name).to_owned()).or_default();
                phase.seconds += seconds.parse::<f64>()?;
                phase.peak_mib = memory.first().map(|peak| peak.parse()).transpose()?;
            }
        }
        let peak_mib = phases.shift_remove("total").and_then(|total| total.peak_mib);
        Ok(Some(Run { whole: Cost { seconds, peak_mib }, phases }))
    }
}

impl Drop for Process<'_> {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
