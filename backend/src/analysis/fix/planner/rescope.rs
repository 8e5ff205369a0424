//! Rescopes a removed ClusterRoleBinding subject: the ServiceAccount keeps the role in its own namespace.

use super::{Planner, Progress};
use crate::analysis::fix::problem::Problem;
use crate::analysis::fix::remediation::Remediation;
use crate::analysis::fix::what_if::WhatIf;
use crate::analysis::fix::{FixError, lookup};
use crate::attack::Status;
use crate::authz::Rbac;
use crate::model::Principal;

/// A remediation's index in the plan, and the remediation that would remove the RoleBinding that rescoping it creates.
type Rescoping = (usize, Remediation);

impl Planner<'_> {
    /// Lets each running account that loses a cluster-wide role keep it in its own namespace, where that gives no path.
    /// All are tried at once. If that opens a path, the changed graph tells which of them are safe.
    pub fn rescope(&mut self) -> Result<(), FixError> {
        let rbac = self.analysis.rbac();
        let rescopings = self.remediations.iter().enumerate();
        let mut rescopings: Vec<_> =
            rescopings.filter_map(|(at, one)| Some((at, removal_of_rescoped_binding(rbac, one)?))).collect();
        let threshold = |&status: &Status| status.stronger().map(|threshold| threshold.min(Status::Possible));
        let thresholds: Vec<_> = self.after.statuses.iter().map(threshold).collect();
        (self.progress)(Progress::Rescoping);
        while rescopings.len() > 1 {
            let find_safe = |problem: &Problem<'_>, _| safe_rescopings(problem, &rescopings, &thresholds);
            match self.try_instead(self.with_rescoped(&rescopings), &thresholds, find_safe)? {
                None => return Ok(()),
                Some(fewer) if fewer.len() < rescopings.len() => rescopings = fewer,
                Some(_) => break,
            }
        }
        for one in rescopings.chunks(1) {
            self.try_instead(self.with_rescoped(one), &thresholds, |_, _| ())?;
        }
        Ok(())
    }

    fn with_rescoped(&self, rescopings: &[Rescoping]) -> Vec<Remediation> {
        let mut remediations = self.remediations.clone();
        for &(at, _) in rescopings {
            if let Remediation::RemoveSubject { narrow, .. } = &mut remediations[at] {
                *narrow = true;
            }
        }
        remediations
    }
}

/// Absent unless the remediation takes a running account out of a ClusterRoleBinding, whose role is not for everything.
fn removal_of_rescoped_binding(rbac: Rbac<'_>, remediation: &Remediation) -> Option<Remediation> {
    let cluster = rbac.cluster;
    let Remediation::RemoveSubject { binding: key, subject: subject @ Principal::Account { namespace, name }, .. } =
        remediation
    else {
        return None;
    };
    let binding = &cluster.bindings[lookup::binding(cluster, key)?];
    let account = cluster.identity(subject)?;
    let is_applicable = binding.namespace.is_none()
        && !rbac.is_unlimited(binding.role)
        && !cluster.identities[account].workloads.is_empty();
    let binding = lookup::narrowed_binding(cluster, key, namespace, name);
    is_applicable.then(|| Remediation::RemoveSubject { binding, subject: subject.clone(), narrow: false })
}

/// The rescopings that open no path when added one by one. The problem is that of a cluster that has them all.
fn safe_rescopings(problem: &Problem<'_>, rescopings: &[Rescoping], thresholds: &[Option<Status>]) -> Vec<Rescoping> {
    let mut what_if = WhatIf::new(problem);
    for (_, removal) in rescopings {
        what_if.apply(removal);
    }
    let mut constraints = what_if.satisfied_constraints(thresholds);
    rescopings
        .iter()
        .filter(|(_, removal)| what_if.drop_if_redundant(removal, &mut constraints).is_empty())
        .cloned()
        .collect()
}
