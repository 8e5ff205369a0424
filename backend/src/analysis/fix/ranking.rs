//! Routes are redundant, so one change often closes nothing. This orders a plan into sets that each close footholds.

use std::collections::{BTreeMap, BTreeSet};

use super::ground::Problem;
use super::measure::Remediation;
use super::planner::Needs;
use super::trial::WhatIf;
use crate::attack::Status;

pub struct Rank {
    pub changes: Vec<usize>,
    /// What is closed once these changes and those before them are made.
    pub closes: Vec<usize>,
}

/// The changes that one foothold still waits for.
#[derive(Default)]
struct Waiting {
    helpful: BTreeSet<usize>,
    /// Without any one of these it stays as it is.
    vital: BTreeSet<usize>,
}

/// `closed` are the footholds that the whole plan closes, most urgent first.
pub fn rank(
    original: &Problem<'_>,
    changes: &[Vec<Remediation>],
    needs: &Needs,
    closed: &[usize],
    floor: Status,
) -> Vec<Rank> {
    let mut waiting: BTreeMap<usize, Waiting> = closed.iter().map(|&foothold| (foothold, Waiting::default())).collect();
    for (change, measures) in changes.iter().enumerate() {
        for &(foothold, status) in measures.iter().filter_map(|measure| needs.get(measure)).flatten() {
            if let Some(waiting) = waiting.get_mut(&foothold) {
                waiting.helpful.insert(change);
                waiting.vital.extend((status <= floor).then_some(change));
            }
        }
    }
    let (mut trial, mut ranks) = (WhatIf::new(original), Vec::<Rank>::new());
    let (mut left, mut set): (BTreeSet<usize>, _) = ((0..changes.len()).collect(), Vec::new());
    while !left.is_empty() {
        for change in best_set(&waiting).unwrap_or(&left).clone() {
            changes[change].iter().for_each(|measure| trial.apply(measure));
            left.remove(&change);
            set.push(change);
        }
        let (mut sieve, mut closes) = (trial.sieve(floor), Vec::new());
        waiting.retain(|&foothold, waiting| {
            waiting.helpful.retain(|change| left.contains(change));
            let is_closed = left.is_empty() || (waiting.vital.is_disjoint(&left) && !sieve.reaches(foothold));
            closes.extend(is_closed.then_some(foothold));
            !is_closed
        });
        if !closes.is_empty() || left.is_empty() {
            ranks.push(Rank { changes: std::mem::take(&mut set), closes });
        }
    }
    ranks
}

/// The set that the most footholds wait for, for its size. Of equals, that of the most urgent foothold.
fn best_set(waiting: &BTreeMap<usize, Waiting>) -> Option<&BTreeSet<usize>> {
    let mut counts: indexmap::IndexMap<&BTreeSet<usize>, usize> = indexmap::IndexMap::new();
    for set in waiting.values().map(|waiting| &waiting.helpful).filter(|set| !set.is_empty()) {
        *counts.entry(set).or_default() += 1;
    }
    let best = counts.into_iter().min_by(|(a, for_a), (b, for_b)| (a.len() * for_b).cmp(&(b.len() * for_a)));
    best.map(|(set, _)| set)
}
