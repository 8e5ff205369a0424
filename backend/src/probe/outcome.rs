//! How a step fares with one choice of options.

use std::collections::BTreeSet;

use super::request_shape::RequestShape;
use super::unproved::depends_on_the_account;
use crate::admission::partial::{Atom, Formula, Segment};
use crate::admission::{AdmissionResult, Guard, Outcome, PolicyId};
use crate::attack::request_options::RequestOptions;
use crate::model::PodId;

/// Options, and the guards that stand in their way.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AdmissionOutcome {
    /// Each of these denies every request with this form of the attack.
    pub denied: BTreeSet<Guard>,
    pub unknown: BTreeSet<Guard>,
    pub precondition: Option<&'static str>,
    pub options: RequestOptions,
    /// The pod to aim at, where it is not the step's own.
    pub pod: Option<PodId>,
}

/// Lower is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    denied: usize,
    unknown: usize,
    has_precondition: bool,
}

impl AdmissionOutcome {
    pub fn cost(&self) -> Cost {
        Cost { denied: self.denied.len(), unknown: self.unknown.len(), has_precondition: self.precondition.is_some() }
    }

    /// Whether the other outcome adds nothing to this one, whichever guards are taken out of the way.
    pub fn dominates(&self, other: &Self) -> bool {
        self.dominates_but_for_unknown(other)
            && self.unknown.iter().all(|guard| other.unknown.contains(guard) || other.denied.contains(guard))
    }

    pub fn dominates_but_for_unknown(&self, other: &Self) -> bool {
        self.denied.is_subset(&other.denied)
            && (self.precondition.is_none() || other.precondition.is_some())
            && self.options.extra_permissions() <= other.options.extra_permissions()
    }

    pub fn add_guards_of(&mut self, other: &Self) {
        self.denied.extend(&other.denied);
        self.unknown.extend(&other.unknown);
        self.unknown.retain(|guard| !self.denied.contains(guard));
        self.precondition = self.precondition.or(other.precondition);
    }

    pub fn meets_a_policy(&self) -> bool {
        self.denied.iter().chain(&self.unknown).any(|guard| guard.policy().is_some())
    }

    pub fn is_denied_by_a_policy(&self) -> bool {
        self.denied.iter().any(|guard| guard.policy().is_some())
    }

    /// Nothing is left to search for.
    pub fn is_clear(&self) -> bool {
        !self.meets_a_policy() && self.precondition.is_none() && self.options.extra_permissions() == 0
    }

    /// What it shows for requests that were not tried, and that only the `distinguishing` policies tell from this one.
    pub fn for_untried(&self, distinguishing: &[PolicyId], precondition: &'static str) -> Self {
        let still_holds = |guard: &&Guard| guard.policy().is_none_or(|policy| !distinguishing.contains(&policy));
        Self {
            denied: self.denied.iter().filter(still_holds).copied().collect(),
            unknown: BTreeSet::new(),
            precondition: Some(precondition),
            ..self.clone()
        }
    }
}

/// An outcome, with the verdicts behind it.
#[derive(Clone)]
pub struct Attempt {
    pub outcome: AdmissionOutcome,
    pub shape: RequestShape,
    pub admission: AdmissionResult,
}

impl Attempt {
    pub fn new(options: RequestOptions, shape: RequestShape, admission: AdmissionResult) -> Self {
        let guards = |outcome| admission.verdicts.iter().filter(move |own| own.outcome == outcome).map(|own| own.guard);
        let outcome = AdmissionOutcome {
            denied: guards(Outcome::Denied).collect(),
            unknown: guards(Outcome::Unknown).collect(),
            precondition: shape.precondition,
            options,
            pod: None,
        };
        Self { outcome, shape, admission }
    }

    /// Lower is better. One policy may deny for several reasons, which are mended one at a time.
    pub fn score(&self) -> (Cost, usize) {
        (self.outcome.cost(), self.admission.failures().count())
    }

    /// The best that a search can make of it. No option undoes a proved denial, but for a new ServiceAccount.
    pub fn at_best(&self) -> AdmissionOutcome {
        let mut denied = self.outcome.denied.clone();
        for verdict in &self.admission.verdicts {
            if verdict.outcome == Outcome::Denied && !verdict.admits_if.is_empty() {
                denied.remove(&verdict.guard);
            }
        }
        AdmissionOutcome { denied, unknown: BTreeSet::new(), ..self.outcome.clone() }
    }

    /// The conditions of the verdicts that are not proved denials.
    pub fn conditions(&self) -> impl Iterator<Item = &Formula> {
        let undecided = self.admission.verdicts.iter().filter(|verdict| verdict.outcome == Outcome::Unknown);
        undecided.flat_map(|verdict| &verdict.admits_if)
    }

    /// Whether a condition is about a field of one of these names.
    pub fn depends_on_any(&self, names: &[&str]) -> bool {
        let is_one = |segment: &Segment| matches!(segment, Segment::Key(key) if names.contains(&&**key));
        let is_about_one = |atom: &Atom| atom.field().is_some_and(|field| field.path().iter().any(is_one));
        self.conditions().any(|condition| condition.has_atom(&is_about_one))
    }

    /// Whether a policy may admit the pod under some other ServiceAccount, even one that does not exist.
    pub fn depends_on_the_account(&self) -> bool {
        self.admission.verdicts.iter().flat_map(|verdict| &verdict.admits_if).any(depends_on_the_account)
    }

    /// Whether a condition has a part that partial evaluation does not follow.
    pub fn has_unknown_part(&self) -> bool {
        self.conditions().any(|condition| condition.has_atom(&|atom| matches!(atom, Atom::Unknown(_))))
    }

    /// Whether it has such a part that could be about any field of the pod.
    pub fn may_depend_on_any_field(&self) -> bool {
        let is_whole = |segment: &Segment| match segment {
            Segment::Key(key) => ["spec", "template", "jobTemplate", "containers", "initContainers"].contains(&&**key),
            Segment::Required(_) | Segment::AddedItem => true,
            Segment::AddedKey | Segment::AddedValue | Segment::Variable(_) => false,
        };
        let is_vague = |atom: &Atom| {
            matches!(atom, Atom::Unknown(_)) && atom.field().is_none_or(|field| field.path().iter().all(is_whole))
        };
        self.conditions().any(|condition| condition.has_atom(&is_vague))
    }

    /// Whether a rule fails that another choice of options may satisfy.
    pub fn has_unproved_failure(&self) -> bool {
        self.admission.verdicts.iter().any(|verdict| verdict.outcome == Outcome::Unknown && !verdict.failed.is_empty())
    }
}

/// The attempts that no other dominates, best first. Of equals it keeps the first.
pub fn undominated(attempts: Vec<Attempt>) -> Vec<Attempt> {
    let mut kept: Vec<Attempt> = Vec::new();
    for next in attempts {
        if !kept.iter().any(|known| known.outcome.dominates(&next.outcome)) {
            kept.retain(|known| !next.outcome.dominates(&known.outcome));
            kept.push(next);
        }
    }
    kept.sort_by_key(|attempt| attempt.outcome.cost());
    kept
}
