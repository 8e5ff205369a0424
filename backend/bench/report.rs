//! The results, as Markdown.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use indexmap::IndexSet;

use crate::browse::Visit;
use crate::note;
use crate::program::{Cost, Run};
use crate::snapshot::Snapshot;

/// How a figure is shown. Times are given in seconds, and sizes in bytes, but for memory.
#[derive(Clone, Copy)]
pub enum Unit {
    Skims,
    Scans,
    Times,
    Seconds,
    Milliseconds,
    Kilobytes,
    Megabytes,
    Mebibytes,
}

impl Unit {
    fn show(self, figure: f64) -> String {
        match self {
            Self::Skims => format!("{figure:.2} skims"),
            Self::Scans => format!("{figure:.1} scans"),
            Self::Times => format!("{figure:.1} times"),
            Self::Seconds => format!("{figure:.2} s"),
            Self::Milliseconds => format!("{:.0} ms", figure * 1e3),
            Self::Kilobytes => format!("{:.0} kB", figure / 1e3),
            Self::Megabytes => format!("{:.1} MB", figure / 1e6),
            Self::Mebibytes => format!("{figure:.0} MiB"),
        }
    }
}

/// The least figure that `percent` of them do not exceed.
pub fn percentile(mut figures: Vec<f64>, percent: usize) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures.get((figures.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

#[derive(Default)]
pub struct Report {
    targets: Vec<Vec<String>>,
    inputs: Vec<Vec<String>>,
    /// With the snapshot's label and the command.
    runs: Vec<([String; 2], Run)>,
    pub visits: Vec<Visit>,
}

impl Report {
    fn verdict(&mut self, snapshot: &Snapshot, cells: [&str; 4]) {
        note(&format!("  {}", cells.join(" | ")));
        self.targets.push([snapshot.label.as_str()].into_iter().chain(cells).map(str::to_owned).collect());
    }

    /// A figure that this system does not tell is left out.
    pub fn target(&mut self, snapshot: &Snapshot, measure: &str, figure: Option<f64>, most: f64, unit: Unit) {
        if let Some(figure) = figure {
            let met = if figure <= most { "yes" } else { "**no**" };
            self.verdict(snapshot, [measure, &unit.show(figure), &unit.show(most), met]);
        }
    }

    pub fn unfinished(&mut self, snapshot: &Snapshot, command: &str, patience: Duration) {
        self.verdict(snapshot, [&format!("`{command}`"), &format!("over {} s", patience.as_secs()), "", "**no**"]);
    }

    pub fn input(&mut self, snapshot: &Snapshot, bytes: f64, skim: f64, footholds: usize, export_bytes: f64) {
        let [size, export] = [bytes, export_bytes].map(|bytes| Unit::Megabytes.show(bytes));
        self.inputs.push(vec![snapshot.label.clone(), size, Unit::Seconds.show(skim), footholds.to_string(), export]);
    }

    /// Gives the run's whole cost back.
    pub fn run(&mut self, snapshot: &Snapshot, command: &str, run: Run) -> Cost {
        let whole = run.whole;
        self.runs.push(([snapshot.label.clone(), command.to_owned()], run));
        whole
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
        table(f, "Targets", &["Snapshot", "Measure", "Result", "At most", "Met"], &self.targets)?;
        table(f, "Snapshots", &["Snapshot", "Size", "Skim of its JSON", "Footholds", "Export"], &self.inputs)?;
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
