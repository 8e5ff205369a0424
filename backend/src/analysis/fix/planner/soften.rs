//! Gives accounts back the roles that a plan takes from them, within their own namespaces.

use super::{Planner, Progress};
use crate::analysis::fix::ground::Problem;
use crate::analysis::fix::measure::Remediation;
use crate::analysis::fix::trial::{WhatIf, stronger};
use crate::analysis::fix::{FixError, measure};
use crate::attack::Status;
use crate::authz::Rbac;
use crate::model::Principal;

/// A measure's place in the plan, and what would take away the binding that narrowing it makes.
type Candidate = (usize, Remediation);

impl Planner<'_> {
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
            let harmless = |ground: &Problem<'_>, _| harmless(ground, &candidates, &bars);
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

    fn narrowing(&self, candidates: &[Candidate]) -> Vec<Remediation> {
        let mut measures = self.measures.clone();
        for &(at, _) in candidates {
            if let Remediation::RemoveSubject { narrow, .. } = &mut measures[at] {
                *narrow = true;
            }
        }
        measures
    }
}

/// Absent unless the measure takes a running account out of a ClusterRoleBinding, whose role is not for everything.
fn undoing_narrowed(rbac: Rbac<'_>, measure: &Remediation) -> Option<Remediation> {
    let cluster = rbac.cluster;
    let Remediation::RemoveSubject { binding: key, subject: subject @ Principal::Account { namespace, name }, .. } =
        measure
    else {
        return None;
    };
    let (binding, account) = (&cluster.bindings[measure::binding(cluster, key)?], cluster.identity(subject)?);
    let suits = binding.namespace.is_none()
        && !rbac.is_unlimited(binding.role)
        && !cluster.identities[account].workloads.is_empty();
    let binding = measure::narrowed_binding(cluster, key, namespace, name);
    suits.then(|| Remediation::RemoveSubject { binding, subject: subject.clone(), narrow: false })
}

/// In a cluster that has all the candidates narrowed: each that gives no path, along with those of them before it.
fn harmless(ground: &Problem<'_>, candidates: &[Candidate], bars: &[Option<Status>]) -> Vec<Candidate> {
    let mut trial = WhatIf::new(ground);
    candidates.iter().for_each(|(_, undoing)| trial.apply(undoing));
    let watches = trial.watch(bars);
    candidates.iter().filter(|(_, undoing)| trial.drop_if_needless(undoing, &watches)).cloned().collect()
}
