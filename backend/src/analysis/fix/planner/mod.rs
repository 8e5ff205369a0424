//! Finds a plan's measures on the graph, and holds them to the analysis of the changed cluster.

mod justify;
mod soften;

use std::ops::ControlFlow::{Break, Continue};

use super::FixError;
use super::choices::Limits;
use super::choose::choose;
use super::closer::Stuck;
use super::ground::{Problem, Question};
use super::measure::Remediation;
use super::proof::{Statuses, changed};
use super::trial::{Watch, WhatIf};
use crate::analysis::Analysis;
use crate::attack::Status;
pub use justify::Needs;

/// What the planner is at.
#[derive(Clone, Copy, strum::Display)]
pub enum Progress {
    #[strum(to_string = "choosing changes")]
    Choosing,
    #[strum(to_string = "proving the changes, round {round}")]
    Proving { round: usize },
    #[strum(to_string = "trying milder changes")]
    Softening,
    #[strum(to_string = "checking that each change is needed: {done} of {all}")]
    Justifying { done: usize, all: usize },
}

pub struct Planner<'a> {
    analysis: &'a Analysis,
    question: Question<'a>,
    floor: Status,
    progress: &'a dyn Fn(Progress),
    pub measures: Vec<Remediation>,
    /// With the measures.
    pub after: Statuses,
    pub stuck: Stuck,
}

impl<'a> Planner<'a> {
    pub fn new(analysis: &'a Analysis, question: Question<'a>, floor: Status, progress: &'a dyn Fn(Progress)) -> Self {
        Self {
            analysis,
            question,
            floor,
            progress,
            measures: Vec::new(),
            after: Statuses::default(),
            stuck: Stuck::new(),
        }
    }

    /// The graph cannot show what a change brings with it, such as a way round a new guard. So each changed cluster
    /// is planned for in turn, until one needs nothing more.
    pub fn close(&mut self, original: &Problem<'_>, limits: Limits<'_>) -> Result<(), FixError> {
        let floor = self.floor;
        let plan_for = |ground: &Problem<'_>, limits: Limits<'_>| {
            let statuses = WhatIf::new(ground).statuses();
            let (more, stuck) = choose(ground, &statuses, floor, limits);
            if more.is_empty() { Break((Statuses::explaining(ground, statuses), stuck)) } else { Continue(more) }
        };
        (self.progress)(Progress::Choosing);
        let (mut outcome, mut round) = (plan_for(original, limits), 0);
        (self.after, self.stuck) = loop {
            match outcome {
                Break(last) => break last,
                Continue(more) => self.measures.extend(more),
            }
            round += 1;
            (self.progress)(Progress::Proving { round });
            let limits = Limits { done: &self.measures, ..limits };
            outcome = changed(self.analysis, self.question, &self.measures, |ground| plan_for(ground, limits))?;
        };
        Ok(())
    }

    /// Takes these measures instead, unless that lets footholds reach their bars. Then it gives what `refused` makes
    /// of that cluster, and of those footholds with their statuses.
    fn try_instead<T>(
        &mut self,
        measures: Vec<Remediation>,
        bars: &[Option<Status>],
        refused: impl FnOnce(&Problem<'_>, Vec<Watch>) -> T,
    ) -> Result<Option<T>, FixError> {
        let outcome = changed(self.analysis, self.question, &measures, |ground| {
            let statuses = WhatIf::new(ground).statuses();
            let all = statuses.iter().copied().enumerate();
            let worse: Vec<_> =
                all.filter(|&(foothold, status)| bars[foothold].is_some_and(|bar| status <= bar)).collect();
            if worse.is_empty() { Ok(Statuses::explaining(ground, statuses)) } else { Err(refused(ground, worse)) }
        })?;
        Ok(outcome.map(|survey| (self.measures, self.after) = (measures, survey)).err())
    }
}
