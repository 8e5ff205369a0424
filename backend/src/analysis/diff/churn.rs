//! Drops the differences that only rescheduling, node replacement and autoscaling account for.
//!
//! Nodes and short-lived pods come back under other names, so one risk seems to close and another to open. Such
//! subjects have a *role* (see `risk::stable_id`), and their risks are matched by that instead.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use super::baseline::Baseline;
use super::pair::{ChangeKind, Pair};
use crate::analysis::FootholdKind;
use crate::analysis::risk::Risk;
use crate::attack::Status;
use crate::model::Name;

pub fn remove(pairs: &mut Vec<Pair>, old: &Baseline, new: &Baseline) {
    let mut in_old = Vec::new();
    let mut in_new = Vec::new();
    // Churn never explains a gained prerequisite.
    for pair in pairs.iter().filter(|pair| pair.kind != ChangeKind::Kept && pair.gained.is_empty()) {
        in_old.extend(pair.old.and_then(|index| Candidate::new(old, index, new, pair.new.is_some())));
        in_new.extend(pair.new.and_then(|index| Candidate::new(new, index, old, pair.old.is_some())));
    }

    // A pod has moved to a similar node, and taken its risks along.
    explain_in_pairs(&mut in_old, &mut in_new, |candidate| Some(profile_and_identities(candidate.risk)));
    // Several pods have moved, to different nodes.
    let old_counts = node_counts(old);
    let new_counts = node_counts(new);
    explain_rescheduling(&mut in_old, &old_counts, &new_counts);
    explain_rescheduling(&mut in_new, &new_counts, &old_counts);
    // One subject has replaced another.
    explain_in_pairs(&mut in_old, &mut in_new, |candidate| {
        candidate.subject_is_only_here.then(|| Profile::of(candidate.risk))
    });
    // A node pool has grown or shrunk.
    explain_scaling(&mut in_old, new);
    explain_scaling(&mut in_new, old);

    let explained_old = explained_indexes(&in_old);
    let explained_new = explained_indexes(&in_new);
    pairs.retain(|pair| match pair.kind {
        ChangeKind::Opened => !pair.new.is_some_and(|index| explained_new.contains(&index)),
        ChangeKind::Closed => !pair.old.is_some_and(|index| explained_old.contains(&index)),
        ChangeKind::Kept => true,
    });
}

/// A risk that has opened or closed, and whose subject is of a kind that gets replaced.
struct Candidate<'a> {
    /// Indexes its baseline's risks.
    index: usize,
    risk: &'a Risk,
    subject_is_only_here: bool,
    is_explained: bool,
}

impl<'a> Candidate<'a> {
    fn new(own: &'a Baseline, index: usize, other: &Baseline, other_has_risk: bool) -> Option<Self> {
        let risk = &own.risks[index];
        let subject_is_only_here = match risk.node() {
            Some(node) => !other.nodes.contains(node),
            None => !other_has_risk,
        };
        risk.traits.role.is_some().then_some(Self { index, risk, subject_is_only_here, is_explained: false })
    }
}

fn explained_indexes(candidates: &[Candidate<'_>]) -> FxHashSet<usize> {
    candidates.iter().filter(|candidate| candidate.is_explained).map(|candidate| candidate.index).collect()
}

/// A risk without the name of its subject.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Profile<'a> {
    check: &'a str,
    role: Option<&'a str>,
    status: Option<Status>,
    foothold_kind: FootholdKind,
}

impl<'a> Profile<'a> {
    fn of(risk: &'a Risk) -> Self {
        Self {
            check: risk.check(),
            role: risk.traits.role.as_deref(),
            status: risk.status,
            foothold_kind: risk.foothold_kind,
        }
    }
}

/// The identities are those that the risk comes through.
fn profile_and_identities(risk: &Risk) -> (Profile<'_>, &[Name]) {
    (Profile::of(risk), &risk.traits.through)
}

/// Matches old and new candidates that have the same key, one to one.
fn explain_in_pairs<'a, K: Eq + Hash>(
    in_old: &mut [Candidate<'a>],
    in_new: &mut [Candidate<'a>],
    key_of: impl Fn(&Candidate<'a>) -> Option<K>,
) {
    let mut unmatched: FxHashMap<K, Vec<&mut Candidate<'a>>> = FxHashMap::default();
    for old in in_old.iter_mut().filter(|old| !old.is_explained) {
        if let Some(key) = key_of(old) {
            unmatched.entry(key).or_default().push(old);
        }
    }
    for new in in_new.iter_mut().filter(|new| !new.is_explained) {
        if let Some(old) = key_of(new).and_then(|key| unmatched.get_mut(&key)?.pop()) {
            old.is_explained = true;
            new.is_explained = true;
        }
    }
}

fn node_risks(baseline: &Baseline) -> impl Iterator<Item = &Risk> {
    baseline.risks.iter().filter(|risk| risk.node().is_some())
}

/// How many nodes have each profile of risk through each identity.
type NodeCounts<'a> = FxHashMap<(Profile<'a>, &'a Name), usize>;

fn node_counts(baseline: &Baseline) -> NodeCounts<'_> {
    let mut counts = NodeCounts::default();
    for risk in node_risks(baseline) {
        for identity in &risk.traits.through {
            *counts.entry((Profile::of(risk), identity)).or_default() += 1;
        }
    }
    counts
}

/// A node's risk is explained if each identity behind it puts at least as many similar nodes at that risk in the other
/// snapshot.
fn explain_rescheduling<'a>(candidates: &mut [Candidate<'a>], own: &NodeCounts<'a>, other: &NodeCounts<'a>) {
    for candidate in candidates.iter_mut().filter(|candidate| candidate.risk.node().is_some()) {
        let (profile, identities) = profile_and_identities(candidate.risk);
        let other_has_as_many = |identity| other.get(&(profile, identity)) >= own.get(&(profile, identity));
        candidate.is_explained |= !identities.is_empty() && identities.iter().all(other_has_as_many);
    }
}

/// The risk of an added or removed node is explained if a similar node has it in the other snapshot.
fn explain_scaling(candidates: &mut [Candidate<'_>], other: &Baseline) {
    let known: FxHashSet<_> = node_risks(other).map(profile_and_identities).collect();
    for candidate in candidates {
        candidate.is_explained |=
            candidate.subject_is_only_here && known.contains(&profile_and_identities(candidate.risk));
    }
}
