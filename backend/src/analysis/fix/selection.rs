//! Selects remediations on one graph: a greedy hitting set over its paths, from which the redundant ones are then
//! pruned.

use std::cmp::Reverse;

use super::hitting_set::{HittingSet, Unfixable};
use super::problem::Problem;
use super::remediation::Remediation;
use super::restrictions::Restrictions;
use super::what_if::WhatIf;
use crate::attack::Status;
use crate::authz::Rbac;

/// Remediations that leave no foothold a path as strong as `weakest_to_close`, as far as this graph can tell.
pub fn select(
    problem: &Problem<'_>,
    statuses: &[Status],
    weakest_to_close: Status,
    restrictions: Restrictions<'_>,
) -> (Vec<Remediation>, Unfixable) {
    let mut what_if = WhatIf::new(problem);
    let unaccepted = || (0..statuses.len()).filter(|foothold| !problem.spec.accepted.contains(foothold));
    let within = |threshold: Status| unaccepted().filter(move |&foothold| statuses[foothold] <= threshold);
    let mut hitting_set = HittingSet::new(weakest_to_close, restrictions, |_| true);
    let unfixable = hitting_set.close(&mut what_if, within(weakest_to_close).collect());
    if !unfixable.is_empty() {
        // What cannot be closed must not sway the choice for the rest.
        what_if = WhatIf::new(problem);
        hitting_set.close(
            &mut what_if,
            within(weakest_to_close).filter(|foothold| !unfixable.contains_key(foothold)).collect(),
        );
    }
    prune(&mut what_if, weakest_to_close, Category::Other);
    // Deleting a long-lived credential is cheap, so it is also done for paths that are weaker than those to close.
    if problem.rbac.cluster.secrets.rows().any(|secret| secret.credential.is_some()) {
        let mut hitting_set = HittingSet::new(Status::Blocked, restrictions, Remediation::deletes_credential);
        hitting_set.close(&mut what_if, within(Status::Blocked).collect());
        prune(&mut what_if, weakest_to_close, Category::Other);
        prune(&mut what_if, weakest_to_close, Category::CredentialDeletion);
    }
    (what_if.applied.into_iter().collect(), unfixable)
}

/// Deleting a credential costs so little that it is kept for a smaller benefit than other remediations are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Category {
    CredentialDeletion,
    Other,
}

/// A remediation is needed if, without it, a foothold that has this `status` gets a path as strong as the result. For
/// most remediations that means that the foothold reopens. For a credential's deletion, any gain is enough.
pub fn regression_threshold(status: Status, weakest_to_close: Status, category: Category) -> Option<Status> {
    match category {
        Category::CredentialDeletion => status.stronger(),
        Category::Other => (status > weakest_to_close).then_some(weakest_to_close),
    }
}

/// The remediations of the category, most costly first.
pub fn by_cost<'a>(
    remediations: impl IntoIterator<Item = &'a Remediation>,
    rbac: Rbac<'_>,
    category: Category,
) -> Vec<Remediation> {
    let wants_deletions = category == Category::CredentialDeletion;
    let of_kind = remediations.into_iter().filter(|remediation| remediation.deletes_credential() == wants_deletions);
    let mut remediations: Vec<Remediation> = of_kind.cloned().collect();
    remediations.sort_by_cached_key(|remediation| Reverse(remediation.cost(rbac)));
    remediations
}

/// Drops each remediation of the category that the others make redundant.
fn prune(what_if: &mut WhatIf<'_>, weakest_to_close: Status, category: Category) {
    let remediations = by_cost(&what_if.applied, what_if.problem.rbac, category);
    if remediations.is_empty() {
        return;
    }
    let thresholds = match category {
        Category::CredentialDeletion => what_if.statuses().into_iter().map(Status::stronger).collect(),
        Category::Other => vec![Some(weakest_to_close); what_if.problem.starts.len()],
    };
    let mut constraints = what_if.satisfied_constraints(&thresholds);
    for remediation in remediations {
        what_if.drop_if_redundant(&remediation, &mut constraints);
    }
}
