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

/// The footholds that the sets so far have not closed, by the changes that they still wait for.
#[derive(Default)]
struct Waiting {
    /// For each foothold, the changes that help it.
    helpful: BTreeMap<usize, BTreeSet<usize>>,
    /// The same the other way round, without the empty set.
    by_helpful: BTreeMap<BTreeSet<usize>, BTreeSet<usize>>,
    /// For each foothold, the changes without any one of which it stays as it is.
    required: BTreeMap<usize, BTreeSet<usize>>,
    /// The footholds that require no further change.
    may_be_closed: BTreeSet<usize>,
    /// For each change, the footholds that it helps.
    helped: Vec<Vec<usize>>,
}

impl Waiting {
    fn new(changes: &[Vec<Remediation>], justifications: &Justifications, closed: &[usize], weakest: Status) -> Self {
        let mut waiting = Self { helped: vec![Vec::new(); changes.len()], ..Self::default() };
        waiting.helpful.extend(closed.iter().map(|&foothold| (foothold, BTreeSet::new())));
        for (change, remediations) in changes.iter().enumerate() {
            for &(foothold, status) in remediations.iter().filter_map(|one| justifications.get(one)).flatten() {
                let Some(helpful) = waiting.helpful.get_mut(&foothold) else { continue };
                helpful.insert(change);
                waiting.helped[change].push(foothold);
                if status <= weakest {
                    waiting.required.entry(foothold).or_default().insert(change);
                }
            }
        }
        for (foothold, helpful) in waiting.helpful.clone() {
            waiting.insert(foothold, helpful);
        }
        waiting
    }

    fn insert(&mut self, foothold: usize, helpful: BTreeSet<usize>) {
        if !helpful.is_empty() {
            self.by_helpful.entry(helpful.clone()).or_default().insert(foothold);
        }
        self.helpful.insert(foothold, helpful);
        if self.required.get(&foothold).is_none_or(BTreeSet::is_empty) {
            self.may_be_closed.insert(foothold);
        }
    }

    /// Returns the changes that the foothold waited for, unless it is closed already.
    fn remove(&mut self, foothold: usize) -> Option<BTreeSet<usize>> {
        let helpful = self.helpful.remove(&foothold)?;
        self.may_be_closed.remove(&foothold);
        if let Some(alike) = self.by_helpful.get_mut(&helpful) {
            alike.remove(&foothold);
            if alike.is_empty() {
                self.by_helpful.remove(&helpful);
            }
        }
        Some(helpful)
    }

    fn note_made(&mut self, changes: &BTreeSet<usize>) {
        let footholds: BTreeSet<usize> = changes.iter().flat_map(|&change| &self.helped[change]).copied().collect();
        for foothold in footholds {
            let Some(helpful) = self.remove(foothold) else { continue };
            if let Some(required) = self.required.get_mut(&foothold) {
                *required = &*required - changes;
            }
            self.insert(foothold, &helpful - changes);
        }
    }

    /// The set that the most footholds wait for, for its size. Of equals, that of the most urgent foothold.
    fn best_set(&self) -> Option<&BTreeSet<usize>> {
        let best = self.by_helpful.iter().min_by(|(a, for_a), (b, for_b)| {
            (a.len() * for_b.len()).cmp(&(b.len() * for_a.len())).then_with(|| for_a.first().cmp(&for_b.first()))
        });
        best.map(|(set, _)| set)
    }
}

/// `closed` are the footholds that the whole plan closes, most urgent first.
pub fn rank(
    original: &Problem<'_>,
    changes: &[Vec<Remediation>],
    justifications: &Justifications,
    closed: &[usize],
    weakest_to_close: Status,
) -> Vec<RankedSet> {
    let mut waiting = Waiting::new(changes, justifications, closed, weakest_to_close);
    let mut what_if = WhatIf::new(original);
    let mut sets = Vec::new();
    let mut remaining: BTreeSet<usize> = (0..changes.len()).collect();
    let mut set = Vec::new();
    while !remaining.is_empty() {
        let next = waiting.best_set().unwrap_or(&remaining).clone();
        for &change in &next {
            for remediation in &changes[change] {
                what_if.apply(remediation);
            }
            remaining.remove(&change);
            set.push(change);
        }
        waiting.note_made(&next);
        let mut closes: Vec<usize>;
        if remaining.is_empty() {
            closes = waiting.helpful.keys().copied().collect();
        } else {
            closes = waiting.may_be_closed.iter().copied().collect();
            let still_open = what_if.reaching(&closes, weakest_to_close);
            closes.retain(|foothold| !still_open.contains(foothold));
        }
        for &foothold in &closes {
            waiting.remove(foothold);
        }
        if !closes.is_empty() || remaining.is_empty() {
            sets.push(RankedSet { changes: std::mem::take(&mut set), closes });
        }
    }
    sets
}
