//! Paths are redundant, so one change often closes nothing. This orders a plan into sets that each close footholds.

use std::collections::{BTreeMap, BTreeSet};

use super::planner::Justifications;
use super::problem::Problem;
use super::remediation::Remediation;
use super::what_if::WhatIf;
use crate::attack::Status;

pub struct RankedSet {
    pub changes: Vec<usize>,
    /// What is closed once these changes and those before them are made.
    pub closes: Vec<usize>,
}

/// The changes that one foothold still waits for.
#[derive(Default)]
struct PendingChanges {
    helpful: BTreeSet<usize>,
    /// Without any one of these it stays as it is.
    required: BTreeSet<usize>,
}

/// `closed` are the footholds that the whole plan closes, most urgent first.
pub fn rank(
    original: &Problem<'_>,
    changes: &[Vec<Remediation>],
    justifications: &Justifications,
    closed: &[usize],
    weakest_to_close: Status,
) -> Vec<RankedSet> {
    let mut pending: BTreeMap<usize, PendingChanges> =
        closed.iter().map(|&foothold| (foothold, PendingChanges::default())).collect();
    for (change, remediations) in changes.iter().enumerate() {
        for &(foothold, status) in
            remediations.iter().filter_map(|remediation| justifications.get(remediation)).flatten()
        {
            if let Some(pending) = pending.get_mut(&foothold) {
                pending.helpful.insert(change);
                if status <= weakest_to_close {
                    pending.required.insert(change);
                }
            }
        }
    }
    let mut what_if = WhatIf::new(original);
    let mut sets = Vec::new();
    let mut remaining: BTreeSet<usize> = (0..changes.len()).collect();
    let mut set = Vec::new();
    while !remaining.is_empty() {
        for change in best_set(&pending).unwrap_or(&remaining).clone() {
            for remediation in &changes[change] {
                what_if.apply(remediation);
            }
            remaining.remove(&change);
            set.push(change);
        }
        let mut reachability = what_if.reachability(weakest_to_close);
        let mut closes = Vec::new();
        pending.retain(|&foothold, pending| {
            pending.helpful.retain(|change| remaining.contains(change));
            let is_closed =
                remaining.is_empty() || (pending.required.is_disjoint(&remaining) && !reachability.reaches(foothold));
            if is_closed {
                closes.push(foothold);
            }
            !is_closed
        });
        if !closes.is_empty() || remaining.is_empty() {
            sets.push(RankedSet { changes: std::mem::take(&mut set), closes });
        }
    }
    sets
}

/// The set that the most footholds wait for, for its size. Of equals, that of the most urgent foothold.
fn best_set(pending: &BTreeMap<usize, PendingChanges>) -> Option<&BTreeSet<usize>> {
    let mut counts: indexmap::IndexMap<&BTreeSet<usize>, usize> = indexmap::IndexMap::new();
    for set in pending.values().map(|pending| &pending.helpful).filter(|set| !set.is_empty()) {
        *counts.entry(set).or_default() += 1;
    }
    let best = counts.into_iter().min_by(|(a, for_a), (b, for_b)| (a.len() * for_b).cmp(&(b.len() * for_a)));
    best.map(|(set, _)| set)
}
