//! The benchmark: `cargo bench`. docs/performance.md has its method.

mod audit;
mod audit_log;
mod browse;
mod generator;
mod measurement;
mod peers;
mod program;
mod report;
mod server;
mod snapshot;
mod suite;
mod target;
mod unit;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use generator::{Recipe, Shape, Syntax};
use program::Program;
use report::Report;
use snapshot::Snapshot;
use suite::{Measure, Suite};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Measures kubereach on generated clusters, against its targets, and prints Markdown
#[derive(Parser)]
#[command(bin_name = "cargo bench --")]
struct Options {
    /// Only these shapes, parted by commas [default: all, or plain with --write and --snapshot]
    #[arg(long, value_delimiter = ',')]
    shape: Vec<Shape>,
    /// What to measure, parted by commas [default: scan,fix,peers; with --shape or --snapshot, scan,fix]
    #[arg(long, value_delimiter = ',')]
    measure: Vec<Measure>,
    /// Also print each run's phases, each snapshot, and each page of the server
    #[arg(long)]
    details: bool,
    /// The size of the plain cluster whose scan the other shapes are compared with, and of a hard one
    #[arg(long, default_value_t = 25_000)]
    pods: usize,
    /// The shape's large size; growth is measured from a tenth of it [default: the shape's own]
    #[arg(long, requires = "shape")]
    size: Option<usize>,
    /// The size of the audit log
    #[arg(long, value_name = "MB", default_value_t = 2000)]
    log_size: u64,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How often to run each command, unless its runs on a snapshot have taken ten seconds already
    #[arg(long, default_value = "5")]
    runs: NonZeroUsize,
    /// When to give up on a command or a request
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    patience: u64,
    /// The kubereach to measure
    #[arg(long, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_kubereach"), hide_default_value = true)]
    binary: PathBuf,
    /// Measure this folder of JSON files instead, and check it against FOLDER.expected.json if that exists
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["size", "write"])]
    snapshot: Option<PathBuf>,
    /// Measure nothing, but write one shape to this new folder, and FOLDER.expected.json. Its size is --size, or
    /// else the large one, or --pods for plain and hard
    #[arg(long, value_name = "FOLDER")]
    write: Option<PathBuf>,
    /// The syntax for --write [default: json]
    #[arg(long, requires = "write")]
    syntax: Option<Syntax>,
}

/// Progress goes to standard error.
fn note(text: &str) {
    _ = writeln!(io::stderr(), "{text}");
}

fn main() -> ExitCode {
    // `cargo test --all-targets` starts this program too, but without the flag.
    let (flag, arguments): (Vec<_>, Vec<_>) = std::env::args_os().partition(|argument| argument == "--bench");
    if flag.is_empty() {
        return ExitCode::SUCCESS;
    }
    match run(&Options::parse_from(arguments)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            note(&format!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    if let Some(folder) = &options.write {
        return snapshot::write(options.recipe_to_write()?, folder);
    }
    let program = Program {
        binary: options.binary.clone(),
        patience: Duration::from_secs(options.patience),
        scratch: tempfile::tempdir()?,
    };
    let mut suite = Suite {
        program,
        measures: options.measures(),
        runs: options.runs,
        seed: options.seed,
        pods: options.pods,
        size: options.size,
        log_megabytes: options.log_size,
        report: Report::new(options.details),
    };
    let measured = match &options.snapshot {
        Some(folder) => suite.given(&Snapshot::open(folder, options.single_shape()?)?),
        None if options.shape.is_empty() => suite.generated(Shape::value_variants()),
        None => suite.generated(&options.shape),
    };
    // What was measured before an error is still worth having.
    write!(io::stdout(), "{}", suite.report)?;
    measured?;
    if suite.report.mistakes.is_empty() { Ok(()) } else { Err(suite.report.mistakes.join("; ").into()) }
}

impl Options {
    fn measures(&self) -> Vec<Measure> {
        if !self.measure.is_empty() {
            self.measure.clone()
        } else if self.shape.is_empty() && self.snapshot.is_none() {
            vec![Measure::Scan, Measure::Fix, Measure::Peers]
        } else {
            vec![Measure::Scan, Measure::Fix]
        }
    }

    fn single_shape(&self) -> Result<Shape> {
        match self.shape[..] {
            [] => Ok(Shape::Plain),
            [shape] => Ok(shape),
            _ => Err("`--write` and `--snapshot` take one shape".into()),
        }
    }

    fn recipe_to_write(&self) -> Result<Recipe> {
        let shape = self.single_shape()?;
        let usual_size = if shape.is_sized_in_pods() { self.pods } else { shape.large_size() };
        let syntax = self.syntax.unwrap_or(Syntax::Json);
        Ok(Recipe { shape, size: self.size.unwrap_or(usual_size), syntax, seed: self.seed })
    }
}
