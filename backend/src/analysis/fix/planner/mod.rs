//! Finds a plan's remediations on the graph, and verifies them by analysing the changed cluster.

mod justify;
mod rescope;

use std::ops::ControlFlow::{Break, Continue};

use super::FixError;
use super::constraints::Constraint;
use super::hitting_set::Unfixable;
use super::problem::{Problem, ProblemSpec};
use super::remediation::Remediation;
use super::restrictions::Restrictions;
use super::selection::select;
use super::verification::{Statuses, with_changed_cluster};
use super::what_if::WhatIf;
use crate::analysis::Analysis;
use crate::attack::Status;
pub use justify::Justifications;

/// The stage that the planner is in.
#[derive(Clone, Copy, strum::Display)]
pub enum Progress {
    #[strum(to_string = "choosing changes")]
    Choosing,
    #[strum(to_string = "proving the changes, round {round}")]
    Verifying { round: usize },
    #[strum(to_string = "trying milder changes")]
    Rescoping,
    #[strum(to_string = "checking that each change is needed: {done} of {all}")]
    Justifying { done: usize, all: usize },
    #[strum(to_string = "trying the operators' own lockdowns")]
    FindingAlternatives,
}

pub struct Planner<'a> {
    analysis: &'a Analysis,
    spec: ProblemSpec<'a>,
    weakest_to_close: Status,
    progress: &'a dyn Fn(Progress),
    pub remediations: Vec<Remediation>,
    /// The footholds' statuses once the remediations are applied.
    pub after: Statuses,
    pub unfixable: Unfixable,
}

impl<'a> Planner<'a> {
    pub fn new(
        analysis: &'a Analysis,
        spec: ProblemSpec<'a>,
        weakest_to_close: Status,
        progress: &'a dyn Fn(Progress),
    ) -> Self {
        Self {
            analysis,
            spec,
            weakest_to_close,
            progress,
            remediations: Vec::new(),
            after: Statuses::default(),
            unfixable: Unfixable::new(),
        }
    }

    /// The graph cannot show what a change brings with it, such as a bypass of a new admission policy. So each changed
    /// cluster is planned for in turn, until one needs nothing more.
    pub fn close(&mut self, original: &Problem<'_>, restrictions: Restrictions<'_>) -> Result<(), FixError> {
        let weakest_to_close = self.weakest_to_close;
        let plan_for = |problem: &Problem<'_>, restrictions: Restrictions<'_>| {
            if let Some(usage) = restrictions.usage {
                usage.learn_accesses(problem.graph);
            }
            let statuses = WhatIf::new(problem).statuses();
            let (more, unfixable) = select(problem, &statuses, weakest_to_close, restrictions);
            if more.is_empty() {
                Break((Statuses::with_preconditions(problem, statuses), unfixable))
            } else {
                Continue(more)
            }
        };
        (self.progress)(Progress::Choosing);
        let mut outcome = plan_for(original, restrictions);
        let mut round = 0;
        (self.after, self.unfixable) = loop {
            match outcome {
                Break(last) => break last,
                Continue(more) => more.into_iter().for_each(|remediation| self.add(remediation)),
            }
            round += 1;
            (self.progress)(Progress::Verifying { round });
            let restrictions = Restrictions { already_applied: &self.remediations, ..restrictions };
            outcome = with_changed_cluster(self.analysis, self.spec, &self.remediations, |problem| {
                plan_for(problem, restrictions)
            })?;
        };
        Ok(())
    }

    /// Of two replacements for one grant, only the tighter stays, or else the later.
    fn add(&mut self, remediation: Remediation) {
        let rival = remediation.replacement().and_then(|new| {
            let is_rival = |old: &Remediation| old.replacement().is_some_and(|old| old.name == new.name);
            self.remediations.iter().position(is_rival)
        });
        let tightness = |remediation: &Remediation| remediation.replacement().map(|replacement| replacement.tightness);
        match rival {
            None => self.remediations.push(remediation),
            Some(at) if tightness(&remediation) >= tightness(&self.remediations[at]) => {
                self.remediations[at] = remediation
            }
            Some(_) => {}
        }
    }

    /// Replaces the plan's remediations with these and returns `None`, unless a foothold would then reach its
    /// threshold. In that case the plan stays, and the result is what `on_regression` makes of the changed cluster and
    /// of those footholds.
    fn try_instead<T>(
        &mut self,
        remediations: Vec<Remediation>,
        thresholds: &[Option<Status>],
        on_regression: impl FnOnce(&Problem<'_>, Vec<Constraint>) -> T,
    ) -> Result<Option<T>, FixError> {
        let outcome = with_changed_cluster(self.analysis, self.spec, &remediations, |problem| {
            let statuses = WhatIf::new(problem).statuses();
            let all = statuses.iter().copied().enumerate();
            let worse: Vec<_> = all
                .filter(|&(foothold, status)| thresholds[foothold].is_some_and(|threshold| status <= threshold))
                .collect();
            if worse.is_empty() {
                Ok(Statuses::with_preconditions(problem, statuses))
            } else {
                Err(on_regression(problem, worse))
            }
        })?;
        match outcome {
            Ok(statuses) => {
                self.remediations = remediations;
                self.after = statuses;
                Ok(None)
            }
            Err(regression) => Ok(Some(regression)),
        }
    }
}
