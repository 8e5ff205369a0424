//! The results, as Markdown.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use indexmap::IndexSet;

use crate::browse::Visit;
use crate::measurement::{Command, Measurement};
use crate::note;
use crate::program::{Cost, Run};
use crate::snapshot::Snapshot;
use crate::target::{self, Target};
use crate::unit::Unit;

/// The least figure that `percent` of them do not exceed.
pub fn percentile(mut figures: Vec<f64>, percent: usize) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures.get((figures.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

pub struct Report {
    with_details: bool,
    figures: Vec<Figure>,
    shapes: Vec<Vec<String>>,
    /// Sentences about the peers.
    remarks: Vec<String>,
    snapshots: Vec<Vec<String>>,
    /// With the snapshot's label and the command.
    runs: Vec<([String; 2], Run)>,
    pub visits: Vec<Visit>,
    /// Where a scan differs from what the generator planted. Any of these fails the run, once all is measured.
    pub mistakes: Vec<String>,
}

/// One snapshot's result for one target.
struct Figure {
    target: &'static Target,
    label: String,
    value: f64,
}

impl Report {
    pub fn new(with_details: bool) -> Self {
        Self {
            with_details,
            figures: Vec::new(),
            shapes: Vec::new(),
            remarks: Vec::new(),
            snapshots: Vec::new(),
            runs: Vec::new(),
            visits: Vec::new(),
            mistakes: Vec::new(),
        }
    }

    /// A figure that this system does not tell is left out.
    pub fn figure(&mut self, target: &'static Target, label: &str, value: Option<f64>) {
        if let Some(value) = value {
            note(&format!("  {}: {}", target.measure, target.unit.show(value)));
            self.figures.push(Figure { target, label: label.to_owned(), value });
        }
    }

    pub fn remark(&mut self, sentence: String) {
        note(&format!("  {sentence}"));
        self.remarks.push(sentence);
    }

    /// Adds a row to the table of shapes. `tenth` is the same shape at a tenth of the size.
    pub fn shape(&mut self, snapshot: &Snapshot, measured: &Measurement, tenth: Option<&Measurement>) {
        let seconds = |cost: Cost| Unit::Seconds.show(cost.seconds);
        let growth = |tenth| {
            let growth = measured.growth_from(tenth);
            let factors = [Some(growth.time), growth.memory, Some(growth.export)];
            factors.map(|factor| factor.map_or("?".to_owned(), |factor| Unit::Times.number(factor))).join(" / ")
        };
        self.shapes.push(vec![
            snapshot.label.clone(),
            Unit::Megabytes.show(measured.bytes),
            Unit::Seconds.show(measured.skim),
            seconds(measured.scan),
            measured.scan.peak_mib.map(|peak| Unit::Mebibytes.show(peak)).unwrap_or_default(),
            measured.others.get(&Command::Fix).copied().map(seconds).unwrap_or_default(),
            tenth.map(|tenth| seconds(tenth.scan)).unwrap_or_default(),
            tenth.map(growth).unwrap_or_default(),
        ]);
    }

    pub fn snapshot(&mut self, snapshot: &Snapshot, measured: &Measurement) {
        let [size, export] = [measured.bytes, measured.export_bytes].map(|bytes| Unit::Megabytes.show(bytes));
        self.snapshots.push(vec![snapshot.label.clone(), size, measured.footholds.len().to_string(), export]);
    }

    /// Gives the run's whole cost back.
    pub fn run(&mut self, snapshot: &Snapshot, command: &str, run: Run) -> Cost {
        let whole = run.whole;
        self.runs.push(([snapshot.label.clone(), command.to_owned()], run));
        whole
    }

    /// One row for each target, with its worst figure and the snapshots that miss it.
    fn target_row(&self, target: &Target) -> Option<Vec<String>> {
        let mut figures: Vec<&Figure> = self.figures.iter().filter(|figure| figure.target == target).collect();
        figures.sort_by(|one, other| target.limit.margin(one.value).total_cmp(&target.limit.margin(other.value)));
        let worst = figures.first()?;
        let missed = figures.iter().filter(|figure| !target.limit.allows(figure.value));
        let missed: Vec<&str> = missed.map(|figure| figure.label.as_str()).collect();
        let met = match missed[..] {
            [] => "yes".to_owned(),
            [_] => "**no**".to_owned(),
            _ => format!("**no**: {}", missed.join(", ")),
        };
        let result = format!("{} ({})", target.unit.show(worst.value), worst.label);
        Some(vec![target.measure.to_owned(), target.show_limit(), result, met])
    }

    fn phases(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let names: IndexSet<&str> =
            self.runs.iter().flat_map(|(_, run)| run.phases.keys()).map(|name| &**name).collect();
        let rows = self.runs.iter().map(|(what, run)| {
            let costs = [Some(&run.whole)].into_iter().chain(names.iter().map(|&name| run.phases.get(name)));
            what.iter().cloned().chain(costs.map(|cost| cost.map(Cost::to_string).unwrap_or_default())).collect()
        });
        let columns: Vec<&str> = ["Snapshot", "Run", "Whole"].into_iter().chain(names.iter().copied()).collect();
        table(f, "Time, and peak memory so far, by phase", &columns, &rows.collect::<Vec<_>>())
    }

    fn pages(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut kinds = BTreeMap::<&str, Vec<&Visit>>::new();
        self.visits.iter().for_each(|visit| kinds.entry(&visit.kind).or_default().push(visit));
        let rows = kinds.iter().map(|(kind, visits)| {
            let seconds: Vec<f64> = visits.iter().map(|visit| visit.seconds).collect();
            let [median, slowest] = [50, 100].map(|rank| Unit::Milliseconds.show(percentile(seconds.clone(), rank)));
            let largest = percentile(visits.iter().map(|visit| visit.bytes as f64).collect(), 100);
            vec![format!("`{kind}`"), visits.len().to_string(), median, slowest, Unit::Kilobytes.show(largest)]
        });
        table(f, "Pages", &["Page", "Requests", "Median", "Slowest", "Largest"], &rows.collect::<Vec<_>>())
    }
}

impl Display for Cost {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let memory = self.peak_mib.map(|peak| format!(", {}", Unit::Mebibytes.show(peak)));
        write!(f, "{}{}", Unit::Seconds.show(self.seconds), memory.unwrap_or_default())
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "Measured on {}.", hardware())?;
        let targets: Vec<_> = target::ALL.iter().filter_map(|target| self.target_row(target)).collect();
        table(f, "Targets", &["Measure", "Target", "Worst result", "Met"], &targets)?;
        self.remarks.iter().try_for_each(|sentence| writeln!(f, "\n{sentence}"))?;
        let growth = "Growth of time / memory / export";
        let columns = ["Shape", "Input", "Skim", "`scan`", "Its memory", "`fix`", "`scan` of a tenth", growth];
        table(f, "Shapes", &columns, &self.shapes)?;
        if !self.with_details {
            return Ok(());
        }
        table(f, "Snapshots", &["Snapshot", "Input", "Footholds", "Export"], &self.snapshots)?;
        self.phases(f)?;
        self.pages(f)
    }
}

fn table(f: &mut Formatter<'_>, title: &str, columns: &[&str], rows: &[Vec<String>]) -> fmt::Result {
    if rows.is_empty() {
        return Ok(());
    }
    writeln!(f, "\n### {title}\n\n| {} |\n|{}", columns.join(" | "), " --- |".repeat(columns.len()))?;
    rows.iter().try_for_each(|row| writeln!(f, "| {} |", row.join(" | ")))
}

fn hardware() -> String {
    let field = |file: &str, name: &str| {
        let text = std::fs::read_to_string(file).ok()?;
        Some(text.lines().find_map(|line| line.strip_prefix(name))?.trim_matches([' ', '\t', ':']).to_owned())
    };
    let kib = field("/proc/meminfo", "MemTotal").and_then(|total| total.trim_end_matches(" kB").parse::<u64>().ok());
    let parts = [
        field("/proc/cpuinfo", "model name"),
        std::thread::available_parallelism().ok().map(|threads| format!("{threads} hardware threads")),
        kib.map(|kib| format!("{} GiB of memory", kib >> 20)),
        Some(format!("{} on {}", std::env::consts::OS, std::env::consts::ARCH)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
