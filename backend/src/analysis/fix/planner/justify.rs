//! Makes the plan minimal: finds for each remediation the footholds that need it, and drops it if there are none.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Planner, Progress};
use crate::analysis::fix::FixError;
use crate::analysis::fix::problem::Problem;
use crate::analysis::fix::remediation::Remediation;
use crate::analysis::fix::selection::{Category, by_cost, regression_threshold};
use crate::analysis::fix::verification::with_changed_cluster;
use crate::analysis::fix::what_if::WhatIf;
use crate::attack::Status;

/// For each remediation, the footholds that would be stronger without it, each with a status that it would then reach.
pub type Justifications = FxHashMap<Remediation, Vec<(usize, Status)>>;

impl Planner<'_> {
    /// Leaves each remediation out in turn, and drops it if no foothold gains. A path in the `original` graph that only
    /// this remediation cuts shows that it is needed, and so does a prediction. Without either, the cluster is analysed
    /// without the remediation.
    pub fn justify(&mut self, original: &Problem<'_>) -> Result<Justifications, FixError> {
        let mut justifications = Justifications::default();
        let mut what_if = WhatIf::new(original);
        for remediation in &self.remediations {
            what_if.apply(remediation);
        }
        for category in [Category::Other, Category::CredentialDeletion] {
            let remediations = by_cost(&self.remediations, original.rbac, category);
            let mut thresholds: Vec<_> = self
                .after
                .statuses
                .iter()
                .map(|&status| regression_threshold(status, self.weakest_to_close, category))
                .collect();
            for &foothold in self.spec.accepted {
                thresholds[foothold] = None;
            }
            let mut constraints = what_if.satisfied_constraints(&thresholds);
            let mut predictions = Justifications::default();
            for (at, remediation) in remediations.iter().enumerate() {
                (self.progress)(Progress::Justifying { done: justifications.len(), all: self.remediations.len() });
                let mut left_out = what_if.leave_out(remediation, &mut constraints);
                let mut reopened = std::mem::take(&mut left_out.violated);
                if reopened.is_empty() && remediation.only_removes_grants() && !predictions.contains_key(remediation) {
                    predictions = self.predict_justifications(&remediations[at..], &thresholds)?;
                }
                let predicted = predictions.remove(remediation);
                let is_predicted_redundant = predicted.as_ref().is_some_and(Vec::is_empty);
                if reopened.is_empty() {
                    reopened = predicted.unwrap_or_default();
                }
                if reopened.is_empty() {
                    let others = self.remediations.iter().filter(|other| *other != remediation).cloned().collect();
                    reopened = self.try_instead(others, &thresholds, |_, worse| worse)?.unwrap_or_default();
                }
                // Each prediction assumes that the earlier ones came true.
                if reopened.is_empty() != is_predicted_redundant {
                    predictions.clear();
                }
                if !reopened.is_empty() {
                    what_if.put_back(remediation, left_out, &mut constraints);
                    justifications.insert(remediation.clone(), reopened);
                }
            }
        }
        Ok(justifications)
    }

    /// Predicts the result of leaving out, in turn, each of the remediations that only remove grants. Cutting edges is
    /// exact for those, in the graph of a cluster that has all the other remediations. So one analysis serves for them
    /// all.
    fn predict_justifications(
        &self,
        remediations: &[Remediation],
        thresholds: &[Option<Status>],
    ) -> Result<Justifications, FixError> {
        let tried: Vec<&Remediation> =
            remediations.iter().filter(|remediation| remediation.only_removes_grants()).collect();
        let is_tried: FxHashSet<&Remediation> = tried.iter().copied().collect();
        let others: Vec<Remediation> =
            self.remediations.iter().filter(|other| !is_tried.contains(other)).cloned().collect();
        with_changed_cluster(self.analysis, self.spec, &others, |problem| {
            let mut what_if = WhatIf::new(problem);
            for remediation in &tried {
                what_if.apply(remediation);
            }
            let mut constraints = what_if.satisfied_constraints(thresholds);
            let leave_out = |remediation: &Remediation| {
                (remediation.clone(), what_if.drop_if_redundant(remediation, &mut constraints))
            };
            tried.into_iter().map(leave_out).collect()
        })
    }
}
