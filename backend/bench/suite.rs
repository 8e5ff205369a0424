//! What is measured on which cluster, and the target of each measure.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use crate::browse::{OVERVIEW, address, browse};
use crate::generator::{Recipe, Shape, Syntax};
use crate::program::{Cost, Program};
use crate::report::{Report, Unit, percentile};
use crate::server::Server;
use crate::snapshot::Snapshot;
use crate::{Result, note};

/// A command that has taken this long is not run again.
const ENOUGH: Duration = Duration::from_secs(30);
const MEMORY_MIB: f64 = 1024.0;
const GROWTH: f64 = 12.0;

pub struct Suite {
    program: Program,
    runs: NonZeroUsize,
    seed: u64,
    pub report: Report,
}

struct Scan {
    skim: f64,
    cost: Cost,
    export_bytes: f64,
    footholds: Vec<String>,
}

impl Suite {
    pub fn new(program: Program, runs: NonZeroUsize, seed: u64) -> Self {
        Self { program, runs, seed, report: Report::default() }
    }

    pub fn given(&mut self, snapshot: &Snapshot) -> Result<()> {
        let Some(scan) = self.scan_json(snapshot)? else { return Ok(()) };
        self.import(snapshot, &scan)?;
        self.fix(snapshot, &scan)?;
        self.serve(snapshot, &scan)
    }

    /// The hard shape is only scanned. After a scan that does not finish, no larger cluster is tried.
    pub fn generated(&mut self, smaller: Recipe, largest: usize) -> Result<()> {
        let (tenth, larger) = (Recipe { pods: largest / 10, ..smaller }, Recipe { pods: largest, ..smaller });
        let is_plain = smaller.shape == Shape::Plain;
        let snapshot = Snapshot::generate(tenth)?;
        let skim = self.skim(&snapshot)?;
        let Some(base) = self.scan(&snapshot, skim)? else { return Ok(()) };

        let snapshot = Snapshot::generate(smaller)?;
        let Some(scan) = self.scan_json(&snapshot)? else { return Ok(()) };
        if is_plain {
            self.scan_yaml(smaller, &scan)?;
            self.import(&snapshot, &scan)?;
            self.fix(&snapshot, &scan)?;
        }

        let snapshot = Snapshot::generate(larger)?;
        let Some(scan) = self.scan_json(&snapshot)? else { return Ok(()) };
        for (what, growth) in [
            ("time", Some(scan.cost.seconds / base.cost.seconds)),
            ("memory", scan.cost.peak_mib.zip(base.cost.peak_mib).map(|(large, small)| large / small)),
            ("export", Some(scan.export_bytes / base.export_bytes)),
        ] {
            let measure = format!("Growth of `scan` from {} pods: {what}", tenth.pods);
            self.report.target(&snapshot, &measure, growth, GROWTH, Unit::Times);
        }

        if is_plain {
            self.scan_yaml(larger, &scan)?;
            self.import(&snapshot, &scan)?;
            self.serve(&snapshot, &scan)?;
        }
        Ok(())
    }

    fn skim(&self, snapshot: &Snapshot) -> Result<f64> {
        let skims: Result<Vec<f64>> = (0..self.runs.get()).map(|_| snapshot.skim()).collect();
        Ok(percentile(skims?, 0))
    }

    /// The cost of the fastest run, unless one outlasts the patience.
    fn measure(&mut self, snapshot: &Snapshot, command: &str, options: &[&str]) -> Result<Option<Cost>> {
        note(&format!("{}: {command}", snapshot.label));
        let folder = snapshot.folder.to_string_lossy();
        let (start, mut runs) = (Instant::now(), Vec::new());
        while runs.len() < self.runs.get() && start.elapsed() < ENOUGH {
            self.program.forget_snapshots();
            let Some(run) = self.program.run(&[&[command, &folder], options].concat())? else {
                self.report.unfinished(snapshot, command, self.program.patience);
                return Ok(None);
            };
            runs.push(run);
        }
        let fastest = runs.into_iter().min_by(|one, other| one.whole.seconds.total_cmp(&other.whole.seconds));
        Ok(fastest.map(|run| self.report.run(snapshot, command, run)))
    }

    fn scan(&mut self, snapshot: &Snapshot, skim: f64) -> Result<Option<Scan>> {
        let Some(cost) = self.measure(snapshot, "scan", &["--format", "json"])? else { return Ok(None) };
        let export = self.program.output();
        let (footholds, export_bytes) = (snapshot.check(&export)?, export.metadata()?.len() as f64);
        self.report.input(snapshot, snapshot.bytes()? as f64, skim, footholds.len(), export_bytes);
        Ok(Some(Scan { skim, cost, export_bytes, footholds }))
    }

    fn scan_within(&mut self, snapshot: &Snapshot, skim: f64, skims: f64) -> Result<Option<Scan>> {
        let Some(scan) = self.scan(snapshot, skim)? else { return Ok(None) };
        self.report.target(snapshot, "`scan`", Some(scan.cost.seconds / skim), skims, Unit::Skims);
        self.report.target(snapshot, "`scan`: peak memory", scan.cost.peak_mib, MEMORY_MIB, Unit::Mebibytes);
        Ok(Some(scan))
    }

    fn scan_json(&mut self, snapshot: &Snapshot) -> Result<Option<Scan>> {
        let skim = self.skim(snapshot)?;
        self.scan_within(snapshot, skim, if snapshot.shape == Shape::Hard { 5.0 } else { 2.0 })
    }

    fn scan_yaml(&mut self, recipe: Recipe, json: &Scan) -> Result<()> {
        let snapshot = Snapshot::generate(Recipe { syntax: Syntax::Yaml, ..recipe })?;
        self.scan_within(&snapshot, json.skim, 20.0).map(drop)
    }

    fn import(&mut self, snapshot: &Snapshot, scan: &Scan) -> Result<()> {
        let Some(cost) = self.measure(snapshot, "import", &[])? else { return Ok(()) };
        let beyond = (cost.seconds - scan.cost.seconds) / scan.skim;
        self.report.target(snapshot, "`import`, beyond `scan`", Some(beyond), 1.5, Unit::Skims);
        self.report.target(snapshot, "`import`: peak memory", cost.peak_mib, MEMORY_MIB, Unit::Mebibytes);
        Ok(())
    }

    fn fix(&mut self, snapshot: &Snapshot, scan: &Scan) -> Result<()> {
        let Some(cost) = self.measure(snapshot, "fix", &["--format", "json"])? else { return Ok(()) };
        self.report.target(snapshot, "`fix`", Some(cost.seconds / scan.cost.seconds), 10.0, Unit::Scans);
        Ok(())
    }

    fn serve(&mut self, snapshot: &Snapshot, scan: &Scan) -> Result<()> {
        note(&format!("{}: upload", snapshot.label));
        let Self { program, report, .. } = self;
        program.forget_snapshots();
        let server = Server::start(program)?;
        let seconds = server.upload(&snapshot.folder)?;
        let mut upload = server.stop()?.ok_or("the server did not stop")?;
        upload.whole.seconds = seconds;
        let peak = report.run(snapshot, "upload", upload).peak_mib;
        report.target(snapshot, "Upload: peak memory", peak, MEMORY_MIB, Unit::Mebibytes);

        note(&format!("{}: pages", snapshot.label));
        let server = Server::start(program)?;
        server.get(&server.root)?;
        server.get(&server.root.join(OVERVIEW)?)?;
        report.target(snapshot, "After a restart: first page", Some(server.age()), 0.5, Unit::Seconds);
        let from = scan.footholds.get(scan.footholds.len() / 2).ok_or("the snapshot has no path to ask for")?;
        server.get(&address(&server, "/path", &[("from", from)])?)?;
        report.target(snapshot, "After a restart: first path", Some(server.age() / scan.skim), 1.0, Unit::Skims);

        let visits = browse(&server, &scan.footholds, self.seed)?;
        let latency = percentile(visits.iter().map(|visit| visit.seconds).collect(), 95);
        let largest = percentile(visits.iter().map(|visit| visit.bytes as f64).collect(), 100);
        let measure = format!("95% of {} pages, searches and path queries", visits.len());
        report.target(snapshot, &measure, Some(latency), 0.1, Unit::Milliseconds);
        report.target(snapshot, "The largest of them", Some(largest), 500e3, Unit::Kilobytes);
        report.visits = visits;
        if let Some(run) = server.stop()? {
            report.run(snapshot, "pages", run);
        }
        Ok(())
    }
}
