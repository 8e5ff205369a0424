//! The verdicts of all guards on a step's requests.

use std::sync::Arc;

use crate::admission::guard::{Guard, Outcome, PolicyId, Verdict};
use crate::admission::request::admission_request::AdmissionRequest;
use crate::model::NamespaceId;

/// A request that a policy denies, or may deny.
#[derive(Clone)]
pub struct Denial {
    pub guard: Guard,
    pub request: Arc<AdmissionRequest>,
}

#[derive(Clone, Default)]
pub struct AdmissionResult {
    pub verdicts: Vec<Verdict>,
    pub denials: Vec<Denial>,
    /// The policies that matched any of the requests, some more than once.
    pub matched: Vec<PolicyId>,
}

impl AdmissionResult {
    /// Each enforced rule that fails.
    pub fn failures(&self) -> impl Iterator<Item = (Guard, &Option<String>)> {
        self.verdicts.iter().flat_map(|verdict| verdict.failed.iter().map(|rule| (verdict.guard, rule)))
    }

    pub fn record(&mut self, request: &Arc<AdmissionRequest>, verdicts: Vec<Verdict>) {
        for verdict in verdicts {
            if verdict.denies_or_may_deny() {
                self.denials.push(Denial { guard: verdict.guard, request: request.clone() });
            }
            self.verdicts.push(verdict);
        }
    }

    pub fn extend(&mut self, later: Self) {
        self.denials.extend(later.denials);
        self.verdicts.extend(later.verdicts);
        self.matched.extend(later.matched);
    }

    /// The denials and unknown verdicts of one policy. With no policy, those of the built-in guards.
    pub fn objections_of(&self, policy: Option<PolicyId>) -> Option<Self> {
        let verdicts = self.verdicts.iter().filter(|own| own.guard.policy() == policy && own.denies_or_may_deny());
        let verdicts: Vec<Verdict> = verdicts.cloned().collect();
        if verdicts.is_empty() {
            return None;
        }
        let denials = self.denials.iter().filter(|own| own.guard.policy() == policy).cloned().collect();
        Some(Self { verdicts, denials, matched: Vec::new() })
    }

    /// Adds the verdicts on equivalent requests in another namespace, as they would be in this one.
    pub fn extend_in(&mut self, other: &Self, namespace: Option<NamespaceId>) {
        let verdicts = other.verdicts.iter().cloned();
        self.verdicts.extend(verdicts.map(|own| Verdict { guard: own.guard.moved_to(namespace), ..own }));
        let denials = other.denials.iter().cloned();
        self.denials.extend(denials.map(|own| Denial { guard: own.guard.moved_to(namespace), ..own }));
    }

    /// One verdict for each guard, with every rule that fails in any of the requests.
    pub fn most_severe(mut self) -> Self {
        // A proved denial comes before one that is not.
        self.verdicts.sort_by_key(|verdict| (verdict.guard, verdict.outcome, !verdict.admits_if.is_empty()));
        self.verdicts.dedup_by(|later, first| {
            let is_same_guard = later.guard == first.guard;
            if is_same_guard {
                merge(first, later);
            }
            is_same_guard
        });
        self
    }
}

/// Moves what a later verdict of the same guard adds into the first, which is at least as severe.
fn merge(first: &mut Verdict, later: &mut Verdict) {
    for rule in later.failed.drain(..) {
        if !first.failed.contains(&rule) {
            first.failed.push(rule);
        }
    }
    let is_proved = first.outcome == Outcome::Denied && first.admits_if.is_empty();
    if !is_proved && later.outcome == first.outcome {
        first.admits_if.append(&mut later.admits_if);
    }
}
