//! Breaks each foothold's best path, again and again, until it has none.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::choices::{Choice, Choices, Limits};
use super::measure::{Cost, Remediation};
use super::plan::Obstacle;
use super::trial::{Applied, WhatIf};
use crate::attack::Status;
use crate::authz::Rbac;
use crate::path::RawPath;

/// For each foothold that cannot be closed, what keeps one of its paths from being broken.
pub type Stuck = BTreeMap<usize, Vec<Obstacle>>;

/// For each foothold, the choices that break its best path. They index `Closer::choices`.
type Round = BTreeMap<usize, Vec<usize>>;

pub struct Closer<'a> {
    bar: Status,
    limits: Limits<'a>,
    wanted: fn(&Remediation) -> bool,
    choices: IndexSet<Choice, FxBuildHasher>,
    /// Closing fewer footholds tends to go through the same states again, whose searches need not be repeated.
    rounds: Vec<(Applied, Round)>,
}

impl<'a> Closer<'a> {
    pub fn new(bar: Status, limits: Limits<'a>, wanted: fn(&Remediation) -> bool) -> Self {
        Self { bar, limits, wanted, choices: IndexSet::default(), rounds: Vec::new() }
    }

    /// A later call may name only footholds that this one has closed.
    pub fn close(&mut self, trial: &mut WhatIf<'_>, mut footholds: Vec<usize>) -> Stuck {
        let mut stuck = Stuck::new();
        while !footholds.is_empty() {
            let known = self.rounds.iter().position(|(applied, _)| *applied == trial.applied);
            let round = known.unwrap_or_else(|| self.search(trial, &footholds, &mut stuck));
            let (round, mut paths) = (&self.rounds[round].1, Paths::default());
            footholds.retain(|foothold| round.contains_key(foothold));
            footholds.iter().for_each(|foothold| paths.add(round[foothold].iter().map(|&id| &self.choices[id])));
            paths.break_all(trial.ground.rbac).into_iter().for_each(|measure| trial.apply(measure));
        }
        stuck
    }

    /// Adds a round, and gives its index.
    fn search(&mut self, trial: &WhatIf<'_>, footholds: &[usize], stuck: &mut Stuck) -> usize {
        let (limits, wanted, mut round) = (self.limits, self.wanted, Round::new());
        let against = |path: &RawPath| {
            let Choices { mut found, obstacles, .. } = Choices::against(path, trial, limits);
            found.retain(|choice| choice.iter().all(wanted));
            if found.is_empty() { Err(obstacles.into_values().collect()) } else { Ok(found) }
        };
        for (foothold, found) in trial.paths(footholds, self.bar, against) {
            let number = |choice| self.choices.insert_full(choice).0;
            match found {
                Ok(choices) => drop(round.insert(foothold, choices.into_iter().map(number).collect())),
                Err(obstacles) => drop(stuck.insert(foothold, obstacles)),
            }
        }
        self.rounds.push((trial.applied.clone(), round));
        self.rounds.len() - 1
    }
}

/// Paths, each known only by the choices that break it.
#[derive(Default)]
struct Paths<'a> {
    choices: IndexSet<&'a Choice, FxBuildHasher>,
    /// With the number of footholds that have such a path.
    counts: IndexMap<Vec<usize>, u64, FxBuildHasher>,
}

impl<'a> Paths<'a> {
    fn add(&mut self, choices: impl Iterator<Item = &'a Choice>) {
        let ids = choices.map(|choice| self.choices.insert_full(choice).0).collect();
        *self.counts.entry(ids).or_default() += 1;
    }

    /// A greedy hitting set: takes the choice that breaks the most paths for its cost, until none is left.
    fn break_all(mut self, rbac: Rbac<'_>) -> Vec<&'a Remediation> {
        let cost = |choice: &Choice| choice.iter().map(|measure| measure.cost(rbac)).sum::<Cost>();
        let costs: Vec<u64> = self.choices.iter().map(|choice| cost(choice).into()).collect();
        let mut taken = Vec::new();
        loop {
            let mut broken = vec![0; costs.len()];
            self.counts.iter().for_each(|(choices, count)| choices.iter().for_each(|&choice| broken[choice] += count));
            let useful = (0..costs.len()).filter(|&choice| broken[choice] > 0);
            let Some(best) = useful.min_by(|&a, &b| (costs[a] * broken[b]).cmp(&(costs[b] * broken[a]))) else {
                return taken;
            };
            self.counts.retain(|choices, _| !choices.contains(&best));
            taken.extend(self.choices[best]);
        }
    }
}
