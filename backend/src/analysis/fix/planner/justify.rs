//! Shows for each of a plan's measures who would gain without it.

use rustc_hash::FxHashMap;

use super::{Planner, Progress};
use crate::analysis::fix::FixError;
use crate::analysis::fix::choose::{bar, by_cost};
use crate::analysis::fix::ground::Problem;
use crate::analysis::fix::measure::Remediation;
use crate::analysis::fix::proof::changed;
use crate::analysis::fix::trial::WhatIf;
use crate::attack::Status;

/// For each measure, the footholds that would be stronger without it, each with a status that it would then reach.
pub type Needs = FxHashMap<Remediation, Vec<(usize, Status)>>;

impl Planner<'_> {
    /// Leaves each measure out in turn, and drops it if no foothold gains. A path in the `original` graph that only
    /// this measure cuts shows that it is needed, and so does a forecast. Without either, the cluster is analysed
    /// without the measure.
    pub fn justify(&mut self, original: &Problem<'_>) -> Result<Needs, FixError> {
        let (mut trial, mut needs) = (WhatIf::new(original), Needs::default());
        self.measures.iter().for_each(|measure| trial.apply(measure));
        for credentials in [false, true] {
            let measures = by_cost(&self.measures, original.rbac, credentials);
            let mut bars: Vec<_> =
                self.after.statuses.iter().map(|&status| bar(status, self.floor, credentials)).collect();
            for &foothold in self.question.accepted {
                bars[foothold] = None;
            }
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
                // The rest of a forecast holds only while the plan goes as it foresaw.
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
    fn forecast(&self, measures: &[Remediation], bars: &[Option<Status>]) -> Result<Needs, FixError> {
        let tried: Vec<&Remediation> = measures.iter().filter(|measure| measure.only_takes_grants()).collect();
        let others: Vec<Remediation> = self.measures.iter().filter(|other| !tried.contains(other)).cloned().collect();
        changed(self.analysis, self.question, &others, |ground| {
            let mut trial = WhatIf::new(ground);
            tried.iter().for_each(|measure| trial.apply(measure));
            let watches = trial.watch(bars);
            let leave_out = |measure: &Remediation| {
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
