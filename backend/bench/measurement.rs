//! Times the skim and the commands on one snapshot.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use crate::program::{Cost, Program, Run};
use crate::report::Report;
use crate::snapshot::Snapshot;
use crate::{Result, note};

/// A command is not run again once its runs have taken so many seconds.
const ENOUGH: f64 = 10.0;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Command {
    Scan,
    Import,
    Fix,
}

/// The fastest run of each, since other work on the machine only adds time.
pub struct Measurement {
    pub bytes: f64,
    pub skim: f64,
    pub scan: Cost,
    pub others: BTreeMap<Command, Cost>,
    pub export_bytes: f64,
    pub footholds: Vec<String>,
}

/// By what factor each of these is larger than in a smaller scan.
pub struct Growth {
    pub time: f64,
    pub memory: Option<f64>,
    pub export: f64,
}

/// The runs of one command.
#[derive(Default)]
pub struct Runs {
    pub fastest: Option<Run>,
    seconds: f64,
}

impl Runs {
    pub fn are_enough(&self) -> bool {
        self.seconds >= ENOUGH
    }

    /// Takes nothing for a run that outlasted the patience.
    pub fn add(&mut self, run: Option<Run>) {
        let seconds = run.as_ref().map_or(f64::INFINITY, |run| run.whole.seconds);
        self.seconds += seconds;
        if seconds < self.cost().seconds {
            self.fastest = run;
        }
    }

    pub fn cost(&self) -> Cost {
        self.fastest.as_ref().map_or(Cost::UNFINISHED, |run| run.whole)
    }
}

impl Measurement {
    /// The skim of the `json`, the scan and the `others` take turns, so that a slow spell of the machine falls on all
    /// alike. The first scan's answer is checked.
    pub fn take(
        program: &Program,
        report: &mut Report,
        rounds: NonZeroUsize,
        snapshot: &Snapshot,
        json: &Snapshot,
        others: &[Command],
    ) -> Result<Self> {
        let mut measured = Self {
            bytes: snapshot.bytes()? as f64,
            skim: f64::INFINITY,
            scan: Cost::UNFINISHED,
            others: BTreeMap::new(),
            export_bytes: f64::INFINITY,
            footholds: Vec::new(),
        };
        let commands = [Command::Scan].into_iter().chain(others.iter().copied());
        let mut commands: BTreeMap<Command, Runs> = commands.map(|command| (command, Runs::default())).collect();
        for round in 1..=rounds.get() {
            for (&command, runs) in commands.iter_mut().filter(|(_, runs)| !runs.are_enough()) {
                note(&format!("{}: {}, round {round}", snapshot.label, <&str>::from(command)));
                if command == Command::Scan {
                    // A virtual machine can take as long to back the first one's buffer, which would flatter a ratio.
                    measured.skim = measured.skim.min(json.skim()?).min(json.skim()?);
                }
                let run = command.run(program, snapshot)?;
                if command == Command::Scan && round == 1 && run.is_some() {
                    measured.footholds = snapshot.check(&program.output(), &mut report.mistakes)?;
                    measured.export_bytes = program.output().metadata()?.len() as f64;
                }
                runs.add(run);
            }
        }
        for (command, runs) in commands {
            let cost = runs.fastest.map_or(Cost::UNFINISHED, |run| report.run(snapshot, command.into(), run));
            match command {
                Command::Scan => measured.scan = cost,
                _ => _ = measured.others.insert(command, cost),
            }
        }
        report.snapshot(snapshot, &measured);
        Ok(measured)
    }

    /// The most that any of its commands took.
    pub fn peak_mib(&self) -> Option<f64> {
        self.others.values().chain([&self.scan]).filter_map(|cost| cost.peak_mib).reduce(f64::max)
    }

    pub fn growth_from(&self, smaller: &Self) -> Growth {
        Growth {
            time: self.scan.seconds / smaller.scan.seconds,
            memory: self.scan.peak_mib.zip(smaller.scan.peak_mib).map(|(large, small)| large / small),
            export: self.export_bytes / smaller.export_bytes,
        }
    }
}

impl Command {
    fn run(self, program: &Program, snapshot: &Snapshot) -> Result<Option<Run>> {
        let folder = snapshot.folder.to_string_lossy();
        program.forget_snapshots();
        match self {
            Self::Import => program.run(&[self.into(), &folder]),
            Self::Scan | Self::Fix => program.run(&[self.into(), &folder, "--format", "json"]),
        }
    }
}
