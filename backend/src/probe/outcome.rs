//! How a step fares in one dress.

use std::collections::BTreeSet;

use super::dry_run::RequestShape;
use crate::admission::{AdmissionResult, Guard, Outcome};
use crate::attack::request_options::RequestOptions;

/// A dress, and what stands in its way.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AdmissionOutcome {
    pub denied: BTreeSet<Guard>,
    pub unknown: BTreeSet<Guard>,
    pub doubt: Option<&'static str>,
    pub options: RequestOptions,
}

impl AdmissionOutcome {
    /// Lower is better.
    pub fn cost(&self) -> (usize, usize, bool) {
        (self.denied.len(), self.unknown.len(), self.doubt.is_some())
    }

    pub fn is_as_good_as(&self, other: &Self) -> bool {
        self.denied.is_subset(&other.denied)
            && self.unknown.iter().all(|guard| other.unknown.contains(guard) || other.denied.contains(guard))
            && (self.doubt.is_none() || other.doubt.is_some())
    }

    pub fn meets_a_policy(&self) -> bool {
        self.denied.iter().chain(&self.unknown).any(|guard| guard.policy().is_some())
    }
}

pub struct Tried {
    pub opening: AdmissionOutcome,
    pub gist: RequestShape,
    pub judgement: AdmissionResult,
}

impl Tried {
    pub fn new(options: RequestOptions, gist: RequestShape, mut judgement: AdmissionResult) -> Self {
        judgement.excuse(&options.excused);
        let with = |outcome| judgement.verdicts.iter().filter(move |own| own.outcome == outcome).map(|own| own.guard);
        let (denied, unknown) = (with(Outcome::Denied).collect(), with(Outcome::Unknown).collect());
        Self { opening: AdmissionOutcome { denied, unknown, doubt: gist.doubt, options }, gist, judgement }
    }

    /// Lower is better. One policy may refuse for several reasons, which are mended one at a time.
    pub fn score(&self) -> ((usize, usize, bool), usize) {
        (self.opening.cost(), self.judgement.failures().count())
    }

    pub fn fails_a_rule(&self) -> bool {
        self.score().1 > 0
    }

    pub fn is_clear(&self) -> bool {
        !self.opening.meets_a_policy() && self.opening.doubt.is_none()
    }
}

/// Keeps the first of those that are as good as one another.
pub fn best(tried: Vec<Tried>) -> Vec<Tried> {
    let mut kept: Vec<Tried> = Vec::new();
    for next in tried {
        if !kept.iter().any(|known| known.opening.is_as_good_as(&next.opening)) {
            kept.retain(|known| !next.opening.is_as_good_as(&known.opening));
            kept.push(next);
        }
    }
    kept
}
