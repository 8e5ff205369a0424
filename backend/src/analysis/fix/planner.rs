//! Finds a plan's measures on the graph, and holds them to the analysis of the changed cluster.

use std::ops::ControlFlow::{Break, Continue};

use rustc_hash::FxHashMap;

use super::FixError;
use super::choices::Limits;
use super::choose::{bar, by_cost, choose};
use super::closer::Stuck;
use super::ground::{Ground, Question};
use super::measure::{self, Measure};
use super::proof::{Survey, changed};
use super::trial::{Trial, Watch, stronger};
use crate::analysis::Analysis;
use crate::cluster::Principal;
use crate::graph::Status;
use crate::rbac::Rbac;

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

/// For each measure, the footholds that would be stronger without it, each with a status that it would then reach.
pub type Needs = FxHashMap<Measure, Vec<(usize, Status)>>;

pub struct Planner<'a> {
    analysis: &'a Analysis,
    question: Question<'a>,
    floor: Status,
    progress: &'a dyn Fn(Progress),
    pub measures: Vec<Measure>,
    /// With the measures.
    pub after: Survey,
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
            after: Survey::default(),
            stuck: Stuck::new(),
        }
    }

    /// The graph cannot show what a change brings with it, such as a way round a new guard. So each changed cluster
    /// is planned for in turn, until one needs nothing more.
    pub fn close(&mut self, original: &Ground<'_>, limits: Limits<'_>) -> Result<(), FixError> {
        let floor = self.floor;
        let plan_for = |ground: &Ground<'_>, limits: Limits<'_>| {
            let statuses = Trial::new(ground).statuses();
            let (more, stuck) = choose(ground, &statuses, floor, limits);
            if more.is_empty() { Break((Survey::explaining(ground, statuses), stuck)) } else { Continue(more) }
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
        measures: Vec<Measure>,
        bars: &[Option<Status>],
        refused: impl FnOnce(&Ground<'_>, Vec<Watch>) -> T,
    ) -> Result<Option<T>, FixError> {
        let outcome = changed(self.analysis, self.question, &measures, |ground| {
            let statuses = Trial::new(ground).statuses();
            let all = statuses.iter().copied().enumerate();
            let worse: Vec<_> =
                all.filter(|&(foothold, status)| bars[foothold].is_some_and(|bar| status <= bar)).collect();
            if worse.is_empty() { Ok(Survey::explaining(ground, statuses)) } else { Err(refused(ground, worse)) }
        })?;
        Ok(outcome.map(|survey| (self.measures, self.after) = (measures, survey)).err())
    }

    /// Lets each running account that loses a cluster-wide role keep it in its own namespace, where that gives no path.
    /// All are tried at once. If that fails, its graph tells which are to blame.
    pub fn soften(&mut self) -> Result<(), FixError> {
        let rbac = self.analysis.rbac();
        let candidates = self.measures.iter().enumerate();
        let mut candidates: Vec<_> =
            candidates.filter_map(|(at, one)| Some((at, undoing_narrowed(rbac, one)?))).collect();
        let bar = |&status: &Status| stronger(status).map(|bar| bar.min(Status::Possible));
        let bars: Vec<_> = self.after.statuses.iter().map(bar).collect();
        (self.progress)(Progress::Softening);
        while candidates.len() > 1 {
            let harmless = |ground: &Ground<'_>, _| harmless(ground, &candidates, &bars);
            match self.try_instead(self.narrowing(&candidates), &bars, harmless)? {
                None => return Ok(()),
                Some(fewer) if fewer.len() < candidates.len() => candidates = fewer,
                Some(_) => break,
            }
        }
        for one in candidates.chunks(1) {
            self.try_instead(self.narrowing(one), &bars, |_, _| ())?;
        }
        Ok(())
    }

    fn narrowing(&self, candidates: &[Candidate]) -> Vec<Measure> {
        let mut measures = self.measures.clone();
        for &(at, _) in candidates {
            if let Measure::RemoveSubject { narrow, .. } = &mut measures[at] {
                *narrow = true;
            }
        }
        measures
    }

    /// Leaves each measure out in turn, and drops it if no foothold gains. A path in the `original` graph that only
    /// this measure cuts shows that it is needed. Without one, the cluster is analysed without the measure.
    pub fn justify(&mut self, original: &Ground<'_>) -> Result<Needs, FixError> {
        let (mut trial, mut needs) = (Trial::new(original), Needs::default());
        self.measures.iter().for_each(|measure| trial.apply(measure));
        for credentials in [false, true] {
            let measures = by_cost(&self.measures, original.rbac, credentials);
            let bars: Vec<_> = self.after.statuses.iter().map(|&status| bar(status, self.floor, credentials)).collect();
            let (watches, mut forecast) = (trial.watch(&bars), Needs::default());
            for (at, measure) in measures.iter().enumerate() {
                (self.progress)(Progress::Justifying { done: needs.len(), all: self.measures.len() });
                let mut reopened: Vec<_> = trial.leave_out(measure, &watches).collect();
                if reopened.is_empty() && measure.only_takes_grants() && !forecast.contains_key(measure) {
                    forecast = self.forecast(&measures[at..], &bars)?;
                }
                let foreseen = forecast.remove(measure);
                let seems_needless = foreseen.as_ref().is_some_and(Vec::is_empty);
                if reopened.is_empty() {
                    reopened = foreseen.unwrap_or_default();
                }
                if reopened.is_empty() {
                    let others = self.measures.iter().filter(|other| *other != measure).cloned().collect();
                    reopened = self.try_instead(others, &bars, |_, worse| worse)?.unwrap_or_default();
                }
                if reopened.is_empty() != seems_needless {
                    forecast.clear();
                }
                if !reopened.is_empty() {
                    trial.apply(measure);
                    needs.insert(measure.clone(), reopened);
                }
            }
        }
        Ok(needs)
    }

    /// What leaving each of the measures out in turn will show, for those that only take grants. A graph tells that
    /// as well as an analysis does, if its cluster has all the other measures. So one analysis serves for them all.
    fn forecast(&self, measures: &[Measure], bars: &[Option<Status>]) -> Result<Needs, FixError> {
        let tried: Vec<&Measure> = measures.iter().filter(|measure| measure.only_takes_grants()).collect();
        let others: Vec<Measure> = self.measures.iter().filter(|other| !tried.contains(other)).cloned().collect();
        changed(self.analysis, self.question, &others, |ground| {
            let mut trial = Trial::new(ground);
            tried.iter().for_each(|measure| trial.apply(measure));
            let watches = trial.watch(bars);
            let leave_out = |measure: &Measure| {
                let reopened: Vec<_> = trial.leave_out(measure, &watches).collect();
                if !reopened.is_empty() {
                    trial.apply(measure);
                }
                (measure.clone(), reopened)
            };
            tried.into_iter().map(leave_out).collect()
        })
    }
}

/// A measure's place in the plan, and what would take away the binding that narrowing it makes.
type Candidate = (usize, Measure);

/// Absent unless the measure takes a running account out of a ClusterRoleBinding, whose role is not for everything.
fn undoing_narrowed(rbac: Rbac<'_>, measure: &Measure) -> Option<Measure> {
    let cluster = rbac.cluster;
    let Measure::RemoveSubject { binding: key, subject: subject @ Principal::Account { namespace, name }, .. } =
        measure
    else {
        return None;
    };
    let (binding, account) = (&cluster.bindings[measure::binding(cluster, key)?], cluster.identity(subject)?);
    let suits = binding.namespace.is_none()
        && !rbac.is_unlimited(binding.role)
        && !cluster.identities[account].workloads.is_empty();
    let binding = measure::narrowed_binding(cluster, key, namespace, name);
    suits.then(|| Measure::RemoveSubject { binding, subject: subject.clone(), narrow: false })
}

/// In a cluster that has all the candidates narrowed: each that gives no path, along with those of them before it.
fn harmless(ground: &Ground<'_>, candidates: &[Candidate], bars: &[Option<Status>]) -> Vec<Candidate> {
    let mut trial = Trial::new(ground);
    candidates.iter().for_each(|(_, undoing)| trial.apply(undoing));
    let watches = trial.watch(bars);
    candidates.iter().filter(|(_, undoing)| trial.drop_if_needless(undoing, &watches)).cloned().collect()
}
