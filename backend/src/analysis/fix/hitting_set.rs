//! A greedy hitting set over paths that are found as they are needed.
//!
//! There are too many paths to list. So each round finds only the best path of each foothold and breaks those, and the
//! rounds go on until no path is left.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::candidates::{self, Candidate, Candidates};
use super::plan::Obstacle;
use super::remediation::{Cost, Remediation};
use super::restrictions::Restrictions;
use super::what_if::{Applied, WhatIf};
use crate::attack::Status;
use crate::authz::Rbac;
use crate::path::RawPath;

/// For each foothold that cannot be closed, what keeps one of its paths from being broken.
pub type Unfixable = BTreeMap<usize, Vec<Obstacle>>;

/// For each foothold, the candidates that break its best path. They index `HittingSet::candidates`.
type Round = BTreeMap<usize, Vec<usize>>;

pub struct HittingSet<'a> {
    threshold: Status,
    restrictions: Restrictions<'a>,
    is_eligible: fn(&Remediation) -> bool,
    candidates: IndexSet<Candidate, FxBuildHasher>,
    /// Closing fewer footholds tends to go through the same states again, whose searches need not be repeated.
    rounds: Vec<(Applied, Round)>,
}

impl<'a> HittingSet<'a> {
    pub fn new(threshold: Status, restrictions: Restrictions<'a>, is_eligible: fn(&Remediation) -> bool) -> Self {
        Self { threshold, restrictions, is_eligible, candidates: IndexSet::default(), rounds: Vec::new() }
    }

    /// Applies remediations until none of the footholds has a path, and returns those for which that is impossible. A
    /// later call may name only footholds that this one has closed.
    pub fn close(&mut self, what_if: &mut WhatIf<'_>, mut footholds: Vec<usize>) -> Unfixable {
        let mut unfixable = Unfixable::new();
        while !footholds.is_empty() {
            let known = self.rounds.iter().position(|(applied, _)| *applied == what_if.applied);
            let round = known.unwrap_or_else(|| self.search(what_if, &footholds, &mut unfixable));
            let (_, round) = &self.rounds[round];
            footholds.retain(|foothold| round.contains_key(foothold));
            // Locking an operator down may take several rounds, and no other change is to get ahead of it.
            let is_lockdown = |&id: &usize| self.candidates[id].iter().any(|one| one.lockdown().is_some());
            let mut due: Vec<&Vec<usize>> = footholds.iter().map(|foothold| &round[foothold]).collect();
            if due.iter().copied().flatten().any(is_lockdown) {
                due.retain(|candidates| candidates.iter().any(is_lockdown));
            }
            let mut paths = Paths::default();
            for candidates in due {
                paths.add(candidates.iter().map(|&id| &self.candidates[id]));
            }
            for remediation in paths.break_all(what_if.problem.rbac) {
                what_if.apply(remediation);
            }
        }
        unfixable
    }

    /// The footholds with a path that one of the remediations was a candidate for.
    pub fn footholds_helped_by(&self, remediations: &[Remediation]) -> BTreeSet<usize> {
        let has_one = |&id: &usize| self.candidates[id].iter().any(|one| remediations.contains(one));
        let paths = self.rounds.iter().flat_map(|(_, round)| round);
        paths.filter(|(_, candidates)| candidates.iter().any(has_one)).map(|(&foothold, _)| foothold).collect()
    }

    /// Adds a round, and gives its index.
    fn search(&mut self, what_if: &WhatIf<'_>, footholds: &[usize], unfixable: &mut Unfixable) -> usize {
        let Self { restrictions, is_eligible, .. } = *self;
        let mut round = Round::new();
        let candidates_for = |path: &RawPath| {
            let Candidates { mut found, obstacles, .. } = Candidates::for_path(path, what_if, restrictions);
            found.retain(|candidate| candidate.iter().all(is_eligible));
            let instructions: Vec<_> = path.steps.iter().filter_map(|step| step.instruction.clone()).collect();
            (if found.is_empty() { Err(obstacles.into_values().collect()) } else { Ok(found) }, instructions)
        };
        for (foothold, (others, instructions)) in what_if.paths(footholds, self.threshold, candidates_for) {
            let mut lockdowns = candidates::lockdowns(&instructions, what_if, restrictions);
            lockdowns.retain(|candidate| candidate.iter().all(is_eligible));
            // A lockdown that the user has asked for comes before any other way to break the path.
            let found = if lockdowns.is_empty() { others } else { Ok(lockdowns) };
            let number = |candidate| self.candidates.insert_full(candidate).0;
            match found {
                Ok(candidates) => drop(round.insert(foothold, candidates.into_iter().map(number).collect())),
                Err(obstacles) => drop(unfixable.insert(foothold, obstacles)),
            }
        }
        self.rounds.push((what_if.applied.clone(), round));
        self.rounds.len() - 1
    }
}

/// Paths, each known only by the candidates that break it.
#[derive(Default)]
struct Paths<'a> {
    candidates: IndexSet<&'a Candidate, FxBuildHasher>,
    /// With the number of footholds that have such a path.
    counts: IndexMap<Vec<usize>, u64, FxBuildHasher>,
}

impl<'a> Paths<'a> {
    fn add(&mut self, candidates: impl Iterator<Item = &'a Candidate>) {
        let ids = candidates.map(|candidate| self.candidates.insert_full(candidate).0).collect();
        *self.counts.entry(ids).or_default() += 1;
    }

    /// A greedy hitting set: takes the candidate that breaks the most paths for its cost, until none is left.
    fn break_all(self, rbac: Rbac<'_>) -> Vec<&'a Remediation> {
        let cost = |candidate: &Candidate| candidate.iter().map(|remediation| remediation.cost(rbac)).sum::<Cost>();
        let costs: Vec<u64> = self.candidates.iter().map(|candidate| cost(candidate).into()).collect();
        // For each candidate: its paths, and how many footholds have one of them that is not broken yet.
        let mut paths_of = vec![Vec::new(); costs.len()];
        let mut gain = vec![0; costs.len()];
        for (path, (candidates, count)) in self.counts.iter().enumerate() {
            for &candidate in candidates {
                paths_of[candidate].push(path);
                gain[candidate] += count;
            }
        }
        let mut unbroken: Vec<_> = self.counts.iter().map(Some).collect();
        let mut useful: Vec<usize> = (0..costs.len()).collect();
        let mut taken = Vec::new();
        // The lowest cost for each path broken, compared without dividing.
        while let Some(best) = useful.iter().copied().min_by(|&a, &b| (costs[a] * gain[b]).cmp(&(costs[b] * gain[a]))) {
            for (candidates, count) in paths_of[best].iter().filter_map(|&path| unbroken[path].take()) {
                candidates.iter().for_each(|&candidate| gain[candidate] -= count);
            }
            useful.retain(|&candidate| gain[candidate] > 0);
            taken.extend(self.candidates[best]);
        }
        taken
    }
}
