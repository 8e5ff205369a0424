//! A greedy hitting set over paths that are found as they are needed.
//!
//! There are too many paths to list. So each round finds only the best path of each foothold and breaks those, and the
//! rounds go on until no path is left. A foothold that can take any of a thousand accounts would need a round for each,
//! so the later rounds also break many paths of one foothold at once.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use super::candidates::{self, Candidate, Candidates};
use super::plan::Obstacle;
use super::remediation::{Cost, Remediation};
use super::restrictions::Restrictions;
use super::what_if::{Applied, WhatIf};
use crate::attack::{InstructionRef, Status};
use crate::authz::Rbac;
use crate::path::RawPath;

/// This many rounds break only the best paths.
const PLAIN_ROUNDS: usize = 12;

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
        let mut rounds_done = 0;
        while !footholds.is_empty() {
            let known = self.rounds.iter().position(|(applied, _)| *applied == what_if.applied);
            let round = known.unwrap_or_else(|| self.search(what_if, &footholds, &mut unfixable));
            let (_, round) = &self.rounds[round];
            footholds.retain(|foothold| round.contains_key(foothold));
            // Locking an operator down may take several rounds, and no other change is to get ahead of it.
            let is_lockdown = |&id: &usize| self.candidates[id].iter().any(|one| one.lockdown().is_some());
            let mut due: Vec<&Vec<usize>> = footholds.iter().map(|foothold| &round[foothold]).collect();
            let locks_down = due.iter().copied().flatten().any(is_lockdown);
            if locks_down {
                due.retain(|candidates| candidates.iter().any(is_lockdown));
            }
            let mut paths = Paths::default();
            for candidates in due {
                paths.add(candidates.iter().map(|&id| &self.candidates[id]));
            }
            for remediation in paths.break_all(what_if.problem.rbac) {
                what_if.apply(remediation);
            }
            rounds_done += 1;
            if let Some(&first) = footholds.first()
                && rounds_done >= PLAIN_ROUNDS
                && !locks_down
                && let Err(obstacles) = self.break_detours(what_if, first)
            {
                unfixable.insert(footholds.remove(0), obstacles);
            }
        }
        unfixable
    }

    /// Breaks many of the foothold's paths at once. The error is what keeps one of them from being broken.
    fn break_detours(&self, what_if: &mut WhatIf<'_>, foothold: usize) -> Result<(), Vec<Obstacle>> {
        let mut detours = what_if.path_with_detours(foothold, self.threshold);
        // A path that a lockdown would break is left to a plain round, in which that comes first.
        detours.retain(|path| self.lockdowns(&instructions_of(path), what_if).is_empty());
        let (restrictions, is_eligible, current) = (self.restrictions, self.is_eligible, &*what_if);
        let found: Vec<_> =
            detours.par_iter().map(|path| eligible_candidates(path, current, restrictions, is_eligible)).collect();
        let found: Vec<Vec<Candidate>> = found.into_iter().collect::<Result<_, _>>()?;
        let mut paths = Paths::default();
        for candidates in &found {
            paths.add(candidates.iter());
        }
        for remediation in paths.break_all(what_if.problem.rbac) {
            what_if.apply(remediation);
        }
        Ok(())
    }

    fn lockdowns(&self, instructions: &[InstructionRef], what_if: &WhatIf<'_>) -> Vec<Candidate> {
        let mut lockdowns = candidates::lockdowns(instructions, what_if, self.restrictions);
        lockdowns.retain(|candidate| candidate.iter().all(self.is_eligible));
        lockdowns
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
        let candidates_for =
            |path: &RawPath| (eligible_candidates(path, what_if, restrictions, is_eligible), instructions_of(path));
        for (foothold, (others, instructions)) in what_if.paths(footholds, self.threshold, candidates_for) {
            let lockdowns = self.lockdowns(&instructions, what_if);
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

/// The error is why the path has none.
fn eligible_candidates(
    path: &RawPath,
    what_if: &WhatIf<'_>,
    restrictions: Restrictions<'_>,
    is_eligible: fn(&Remediation) -> bool,
) -> Result<Vec<Candidate>, Vec<Obstacle>> {
    let Candidates { mut found, obstacles, .. } = Candidates::for_path(path, what_if, restrictions);
    found.retain(|candidate| candidate.iter().all(is_eligible));
    if found.is_empty() { Err(obstacles.into_values().collect()) } else { Ok(found) }
}

fn instructions_of(path: &RawPath) -> Vec<InstructionRef> {
    path.steps.iter().filter_map(|step| step.instruction.clone()).collect()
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
