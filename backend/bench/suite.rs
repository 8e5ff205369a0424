//! What is measured on which cluster, and which target each figure is held to.

use std::num::NonZeroUsize;

use crate::browse::{OVERVIEW, address, browse};
use crate::generator::{Recipe, Shape, Syntax};
use crate::measurement::{Command, Measurement};
use crate::program::Program;
use crate::report::{Report, percentile};
use crate::server::Server;
use crate::snapshot::Snapshot;
use crate::{Result, audit, note, peers, target};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Measure {
    /// `scan` of each shape, at its large size and a tenth of that
    Scan,
    /// Also `fix` of each shape but the hard one
    Fix,
    /// `admit` beside `kyverno apply`, and `scan` beside `trivy config`, if those are on PATH
    Peers,
    /// Also `import` of the plain shape
    Import,
    /// Also `scan` of the plain shape in YAML
    Yaml,
    /// Also an upload of the large plain shape, a restart and the pages
    Server,
    /// What an audit log adds to a scan of the plain shape
    AuditLog,
}

pub struct Suite {
    pub program: Program,
    pub measures: Vec<Measure>,
    pub runs: NonZeroUsize,
    pub seed: u64,
    /// The size of the plain cluster whose scan is the unit for the other shapes.
    pub pods: usize,
    /// Replaces each shape's large size.
    pub size: Option<usize>,
    pub log_megabytes: u64,
    pub report: Report,
}

impl Suite {
    /// Measures a snapshot that is not generated. Having no plain scan, it is held only to the targets in skims.
    pub fn given(&mut self, snapshot: &Snapshot) -> Result<()> {
        let measured = self.measure(snapshot, &self.wanted(&[Command::Import, Command::Fix]))?;
        self.hold_to_skims(snapshot, &measured);
        self.report.shape(snapshot, &measured, None);
        self.serve(snapshot, &measured)
    }

    pub fn generated(&mut self, shapes: &[Shape]) -> Result<()> {
        if self.measures.iter().any(|measure| !matches!(measure, Measure::Peers | Measure::AuditLog)) {
            let plain_scan = self.plain_scan(shapes.contains(&Shape::Plain))?;
            for &shape in shapes {
                self.shape(shape, plain_scan)?;
            }
        }
        if self.wants(Measure::Peers) {
            peers::kyverno::compare(&self.program, &mut self.report, self.runs, self.seed)?;
            peers::trivy::compare(&self.program, &mut self.report, self.runs, self.seed)?;
        }
        if self.wants(Measure::AuditLog) {
            let snapshot = self.generate(Shape::Plain, self.pods)?;
            audit::measure(&self.program, &mut self.report, &snapshot, self.log_megabytes, self.runs, self.seed)?;
        }
        Ok(())
    }

    fn wants(&self, measure: Measure) -> bool {
        self.measures.contains(&measure)
    }

    fn wanted(&self, commands: &[Command]) -> Vec<Command> {
        let is_wanted = |command: &Command| match command {
            Command::Scan => true,
            Command::Import => self.wants(Measure::Import),
            Command::Fix => self.wants(Measure::Fix),
        };
        commands.iter().copied().filter(is_wanted).collect()
    }

    fn generate(&self, shape: Shape, size: usize) -> Result<Snapshot> {
        Snapshot::generate(Recipe { shape, size, syntax: Syntax::Json, seed: self.seed })
    }

    fn measure(&mut self, snapshot: &Snapshot, others: &[Command]) -> Result<Measurement> {
        Measurement::take(&self.program, &mut self.report, self.runs, snapshot, snapshot, others)
    }

    /// Gives the seconds of the scan that the other shapes are compared with.
    fn plain_scan(&mut self, is_picked: bool) -> Result<f64> {
        let snapshot = self.generate(Shape::Plain, self.pods)?;
        let others = if is_picked { self.wanted(&[Command::Import, Command::Fix]) } else { Vec::new() };
        let measured = self.measure(&snapshot, &others)?;
        let seconds = measured.scan.seconds;
        if !seconds.is_finite() {
            return Err(format!("{}: the scan outlasted the patience", snapshot.label).into());
        }
        self.hold_to_targets(&snapshot, &measured, seconds);
        self.report.shape(&snapshot, &measured, None);
        if is_picked {
            self.scan_yaml(&snapshot)?;
        }
        Ok(seconds)
    }

    fn shape(&mut self, shape: Shape, plain_scan: f64) -> Result<()> {
        if shape == Shape::Hard {
            let snapshot = self.generate(shape, self.pods)?;
            let measured = self.measure(&snapshot, &[])?;
            self.hold_to_targets(&snapshot, &measured, plain_scan);
            self.report.shape(&snapshot, &measured, None);
        }
        let size = self.size.unwrap_or(shape.large_size());
        let tenth = self.measure(&self.generate(shape, size / 10)?, &[])?;

        let snapshot = self.generate(shape, size)?;
        let others = match shape {
            Shape::Plain => self.wanted(&[Command::Import]),
            Shape::Hard => Vec::new(),
            _ => self.wanted(&[Command::Fix]),
        };
        let measured = self.measure(&snapshot, &others)?;
        self.hold_to_targets(&snapshot, &measured, plain_scan);
        let growth = measured.growth_from(&tenth);
        self.report.figure(&target::TIME_GROWTH, &snapshot.label, Some(growth.time));
        self.report.figure(&target::MEMORY_GROWTH, &snapshot.label, growth.memory);
        self.report.figure(&target::EXPORT_GROWTH, &snapshot.label, Some(growth.export));
        self.report.shape(&snapshot, &measured, Some(&tenth));
        if shape == Shape::Plain {
            self.scan_yaml(&snapshot)?;
            self.serve(&snapshot, &measured)?;
        }
        Ok(())
    }

    fn hold_to_targets(&mut self, snapshot: &Snapshot, measured: &Measurement, plain_scan: f64) {
        let label = &snapshot.label;
        if snapshot.shape.is_sized_in_pods() {
            self.hold_to_skims(snapshot, measured);
        } else {
            let scan = if snapshot.shape == Shape::Policies { &target::POLICIES_SCAN } else { &target::SHAPE_SCAN };
            self.report.figure(scan, label, Some(measured.scan.seconds / plain_scan));
            self.report.figure(&target::MEMORY_OF_SHAPE, label, measured.peak_mib());
        }
        let fix = measured.others.get(&Command::Fix);
        self.report.figure(&target::FIX, label, fix.map(|fix| fix.seconds / plain_scan));
    }

    fn hold_to_skims(&mut self, snapshot: &Snapshot, measured: &Measurement) {
        let label = &snapshot.label;
        let scan = if snapshot.shape == Shape::Hard { &target::HARD_SCAN } else { &target::PLAIN_SCAN };
        self.report.figure(scan, label, Some(measured.scan.seconds / measured.skim));
        self.report.figure(&target::MEMORY_OF_PODS, label, measured.peak_mib());
        let import = measured.others.get(&Command::Import);
        let beyond_scan = import.map(|import| (import.seconds - measured.scan.seconds) / measured.skim);
        self.report.figure(&target::IMPORT, label, beyond_scan);
    }

    /// Scans the YAML of the same cluster.
    fn scan_yaml(&mut self, json: &Snapshot) -> Result<()> {
        let (true, Some(size)) = (self.wants(Measure::Yaml), json.size) else { return Ok(()) };
        let snapshot = Snapshot::generate(Recipe { shape: json.shape, size, syntax: Syntax::Yaml, seed: self.seed })?;
        let measured = Measurement::take(&self.program, &mut self.report, self.runs, &snapshot, json, &[])?;
        self.report.figure(&target::YAML_SCAN, &snapshot.label, Some(measured.scan.seconds / measured.skim));
        self.report.figure(&target::MEMORY_OF_PODS, &snapshot.label, measured.peak_mib());
        self.report.shape(&snapshot, &measured, None);
        Ok(())
    }

    fn serve(&mut self, snapshot: &Snapshot, measured: &Measurement) -> Result<()> {
        if !self.wants(Measure::Server) {
            return Ok(());
        }
        let label = &snapshot.label;
        note(&format!("{label}: upload"));
        let Self { program, report, .. } = self;
        program.forget_snapshots();
        let server = Server::start(program)?;
        let seconds = server.upload(&snapshot.folder)?;
        let mut upload = server.stop()?.ok_or("the server did not stop")?;
        upload.whole.seconds = seconds;
        let peak = report.run(snapshot, "upload", upload).peak_mib;
        report.figure(&target::UPLOAD_MEMORY, label, peak);

        note(&format!("{label}: pages"));
        let server = Server::start(program)?;
        server.get(&server.root)?;
        server.get(&server.root.join(OVERVIEW)?)?;
        report.figure(&target::FIRST_PAGE, label, Some(server.age()));
        let footholds = &measured.footholds;
        let from = footholds.get(footholds.len() / 2).ok_or("the snapshot has no path to ask for")?;
        server.get(&address(&server, "/path", &[("from", from)])?)?;
        report.figure(&target::FIRST_PATH, label, Some(server.age() / measured.skim));

        let visits = browse(&server, footholds, self.seed)?;
        let latency = percentile(visits.iter().map(|visit| visit.seconds).collect(), 95);
        let largest = percentile(visits.iter().map(|visit| visit.bytes as f64).collect(), 100);
        report.figure(&target::PAGE_TIME, label, Some(latency));
        report.figure(&target::PAGE_SIZE, label, Some(largest));
        report.visits = visits;
        if let Some(run) = server.stop()? {
            report.run(snapshot, "pages", run);
        }
        Ok(())
    }
}
