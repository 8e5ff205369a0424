//! What the guards make of a step's requests.

use std::sync::Arc;

use super::webhook::Phase;
use crate::admission::guard::{Guard, PolicyId, Verdict};
use crate::admission::request::admission_request::AdmissionRequest;
use crate::model::NamespaceId;

/// In the order in which verdicts on one request are given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Heard(Phase),
    Changed,
}

/// A request that a policy refuses, or may.
#[derive(Clone)]
pub struct Denial {
    pub guard: Guard,
    pub review: Arc<AdmissionRequest>,
    /// How many requests were heard before it, and when the verdict was given.
    pub place: (usize, Stage),
}

#[derive(Clone, Default)]
pub struct AdmissionResult {
    pub verdicts: Vec<Verdict>,
    /// By their places, and then by their guards.
    pub denials: Vec<Denial>,
    /// The policies that any of the requests reached, some more than once.
    pub reached: Vec<PolicyId>,
    heard: usize,
}

impl AdmissionResult {
    /// Each enforced rule that fails.
    pub fn failures(&self) -> impl Iterator<Item = (Guard, &Option<String>)> {
        self.verdicts.iter().flat_map(|verdict| verdict.failed.iter().map(|rule| (verdict.guard, rule)))
    }

    pub fn record(&mut self, review: &Arc<AdmissionRequest>, verdicts: Vec<(Stage, Verdict)>) {
        for (stage, verdict) in verdicts {
            let hindrance = || Denial { guard: verdict.guard, review: review.clone(), place: (self.heard, stage) };
            self.denials.extend(verdict.denies_or_may_deny().then(hindrance));
            self.verdicts.push(verdict);
        }
        self.heard += 1;
    }

    pub fn extend(&mut self, later: Self) {
        let moved = |own: Denial| Denial { place: (self.heard + own.place.0, own.place.1), ..own };
        self.denials.extend(later.denials.into_iter().map(moved));
        self.verdicts.extend(later.verdicts);
        self.reached.extend(later.reached);
        self.heard += later.heard;
    }

    /// What one policy, or else Pod Security, has against the requests.
    pub fn hindering(&self, policy: Option<PolicyId>) -> Option<Self> {
        let verdicts = self.verdicts.iter().filter(|own| own.guard.policy() == policy && own.denies_or_may_deny());
        let denials = self.denials.iter().filter(|own| own.guard.policy() == policy);
        let (verdicts, denials) = (verdicts.cloned().collect(), denials.cloned().collect());
        let own = Self { verdicts, denials, reached: Vec::new(), heard: self.heard };
        Some(own).filter(|own| !own.verdicts.is_empty())
    }

    /// Adds another guard's verdicts on like requests, as they would be in the namespace.
    pub fn join(&mut self, other: &Self, namespace: Option<NamespaceId>) {
        let verdicts = other.verdicts.iter().cloned();
        self.verdicts.extend(verdicts.map(|own| Verdict { guard: own.guard.moved_to(namespace), ..own }));
        let denials = other.denials.iter().cloned();
        self.denials.extend(denials.map(|own| Denial { guard: own.guard.moved_to(namespace), ..own }));
        self.denials.sort_by_key(|own| (own.place, own.guard));
    }

    /// One verdict for each guard, with every rule that fails in any of the requests.
    pub fn most_severe(mut self) -> Self {
        self.verdicts.sort_by_key(|verdict| (verdict.guard, verdict.outcome));
        self.verdicts.dedup_by(|later, first| {
            let same = later.guard == first.guard;
            let more: Vec<_> =
                later.failed.iter().filter(|&rule| same && !first.failed.contains(rule)).cloned().collect();
            first.failed.extend(more);
            same
        });
        self
    }

    /// Doubts each refusal that rests only on rules that refuse a harmless object too.
    pub fn excuse(&mut self, excused: &[(Guard, Option<String>)]) {
        for verdict in self.verdicts.iter_mut().filter(|verdict| !verdict.failed.is_empty()) {
            let is_excused = |rule| excused.iter().any(|(guard, own)| (*guard, own) == (verdict.guard, rule));
            if verdict.failed.iter().all(is_excused) {
                verdict.doubt(
                    "it refuses a harmless object too, so it may only want something that the attacker can supply",
                );
            }
        }
    }
}
