//! Finds a plan's measures on the graph, and holds them to the analysis of the changed cluster.

use rustc_hash::FxHashMap;

use super::FixError;
use super::choices::Limits;
use super::choose::{Stuck, bar, by_cost, choose};
use super::ground::{Ground, Question};
use super::measure::{self, Measure};
use super::proof::{Survey, changed};
use super::trial::Trial;
use crate::analysis::Analysis;
use crate::cluster::Principal;
use crate::graph::Status;

/// For each measure, the footholds that would be stronger without it, each with the status that it would have.
pub type Needs = FxHashMap<Measure, Vec<(usize, Status)>>;

pub struct Planner<'a> {
    analysis: &'a Analysis,
    question: Question<'a>,
    floor: Status,
    pub measures: Vec<Measure>,
    /// With the measures.
    pub after: Survey,
    pub stuck: Stuck,
}

impl<'a> Planner<'a> {
    pub fn new(analysis: &'a Analysis, question: Question<'a>, floor: Status, before: &Survey) -> Self {
        Self { analysis, question, floor, measures: Vec::new(), after: before.clone(), stuck: Stuck::new() }
    }

    /// The graph cannot show what a change brings with it, such as a way round a new guard. So each changed cluster
    /// is planned for in turn, until one needs nothing more.
    pub fn close(&mut self, original: &Ground<'_>, limits: Limits<'_>) -> Result<(), FixError> {
        let mut more;
        (more, self.stuck) = choose(original, &self.after.statuses, self.floor, limits);
        while !more.is_empty() {
            self.measures.append(&mut more);
            let limits = Limits { done: &self.measures, ..limits };
            (self.after, (more, self.stuck)) = changed(self.analysis, self.question, &self.measures, |ground| {
                let survey = Survey::of(ground);
                let chosen = choose(ground, &survey.statuses, self.floor, limits);
                (survey, chosen)
            })?;
        }
        Ok(())
    }

    /// Takes these measures instead, unless that lets footholds reach their bars. It returns those.
    fn try_instead(
        &mut self,
        measures: Vec<Measure>,
        bars: &[Option<Status>],
    ) -> Result<Vec<(usize, Status)>, FixError> {
        let survey = changed(self.analysis, self.question, &measures, Survey::of)?;
        let statuses = survey.statuses.iter().copied().enumerate();
        let worse: Vec<_> =
            statuses.filter(|&(foothold, status)| bars[foothold].is_some_and(|bar| status <= bar)).collect();
        if worse.is_empty() {
            (self.measures, self.after) = (measures, survey);
        }
        Ok(worse)
    }

    /// Lets each running account that loses a cluster-wide role keep it in its own namespace, where that gives no path.
    pub fn soften(&mut self) -> Result<(), FixError> {
        let (cluster, rbac) = (&self.analysis.cluster, self.analysis.rbac());
        for index in 0..self.measures.len() {
            let mut measures = self.measures.clone();
            let Measure::RemoveSubject { binding, subject: subject @ Principal::Account { .. }, narrow } =
                &mut measures[index]
            else {
                continue;
            };
            let binding = measure::binding(cluster, binding).map(|id| &cluster.bindings[id]);
            *narrow = binding.is_some_and(|binding| binding.namespace.is_none() && !rbac.is_unlimited(binding.role))
                && cluster.identity(subject).is_some_and(|id| !cluster.identities[id].workloads.is_empty());
            if *narrow {
                let bar = |&status: &Status| bar(status, self.floor, true).map(|bar| bar.min(Status::Possible));
                let bars: Vec<_> = self.after.statuses.iter().map(bar).collect();
                self.try_instead(measures, &bars)?;
            }
        }
        Ok(())
    }

    /// Leaves each measure out in turn, and drops it if no foothold gains. A path in the `original` graph that only
    /// this measure cuts shows that it is needed. Without one, the cluster is analysed without the measure.
    pub fn justify(&mut self, original: &Ground<'_>) -> Result<Needs, FixError> {
        let (mut trial, mut needs) = (Trial::new(original), Needs::default());
        self.measures.iter().for_each(|measure| trial.apply(measure));
        for credentials in [false, true] {
            let measures = by_cost(&self.measures, original.rbac, credentials);
            let bars: Vec<_> = self.after.statuses.iter().map(|&status| bar(status, self.floor, credentials)).collect();
            let mut watches = if measures.is_empty() { Vec::new() } else { trial.watch(&bars) };
            for measure in measures {
                let mut reopened = trial.leave_out(&measure, &mut watches, usize::MAX);
                if reopened.is_empty() {
                    let others = self.measures.iter().filter(|other| **other != measure).cloned().collect();
                    reopened = self.try_instead(others, &bars)?;
                }
                if !reopened.is_empty() {
                    trial.apply(&measure);
                    needs.insert(measure, reopened);
                }
            }
        }
        Ok(needs)
    }
}
