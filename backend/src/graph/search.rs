//! The forward search, in three rounds that continue one another: open steps, possible steps, guards waived.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::and_or::Graph;
use super::search_index::{Cost, Distances, Output, STEP};
use crate::attack::{Fact, FactId, Status, Step, StepId};
use crate::model::{Id, Table};

const ROUNDS: [Status; 3] = [Status::Open, Status::Possible, Status::Blocked];

/// A step, and one of the facts that it gives.
pub type Edge = (StepId, FactId);

#[derive(Clone, Copy, Debug)]
pub struct Reached {
    /// The round that reached the fact.
    pub status: Status,
    /// The first step that gave it. A foothold and a waived guard have none.
    pub proof: Option<StepId>,
    cost: Cost,
    /// The last fact on the way here that cost anything.
    source: FactId,
}

impl Reached {
    pub fn steps(self) -> u32 {
        self.cost / STEP
    }
}

/// A fact to start from, with what it has already taken to get it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Seed {
    pub status: Status,
    pub steps: u32,
    pub fact: FactId,
}

impl Seed {
    pub fn foothold(fact: FactId) -> Self {
        Self { status: Status::Open, steps: 0, fact }
    }
}

/// A step whose needs are met, waiting to give the nearest of the facts that it has not given yet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Ready {
    /// The least that a path through it can cost.
    estimate: Cost,
    step: StepId,
    cost: Cost,
    /// Indexes `Search::yields`.
    next: u32,
    /// For a step that costs nothing, the source of its need.
    source: Option<FactId>,
}

/// A search's state, which can be used again: each run resets only what the last one touched.
pub struct Search<'g> {
    pub graph: &'g Graph,
    /// The search takes the facts that are nearest to the goal first, and ignores those with no bearing on it.
    distances: &'g Distances,
    outputs: &'g [Output],
    reached: Table<FactId, Option<Reached>>,
    /// The facts reached, in order, and those of them whose steps have been looked at.
    order: Vec<FactId>,
    followed: Table<FactId, bool>,
    /// Steps that have been looked at, by a need that they still lack.
    waiting: FxHashMap<FactId, Vec<StepId>>,
    ready: BinaryHeap<Reverse<Ready>>,
    conditional: Vec<Ready>,
    round: Status,
    avoided: FixedBitSet,
    banned: Vec<FactId>,
    /// Sorted. The run ends once it has `found` one.
    goals: Vec<FactId>,
    found: Option<FactId>,
    /// Every run does without these edges.
    pub cuts: FxHashSet<Edge>,
    /// Steps that escalate and cost this much or more are not taken.
    ceiling: Cost,
}

impl<'g> Search<'g> {
    pub fn new(graph: &'g Graph, distances: Option<&'g Distances>) -> Self {
        let distances = distances.unwrap_or_else(|| graph.distances_without_goal());
        Self {
            graph,
            distances,
            outputs: &distances.index.outputs,
            reached: graph.facts().map(|_| None).collect(),
            order: Vec::new(),
            followed: graph.facts().map(|_| false).collect(),
            waiting: FxHashMap::default(),
            ready: BinaryHeap::new(),
            conditional: Vec::new(),
            round: Status::Open,
            avoided: FixedBitSet::new(),
            banned: Vec::new(),
            goals: Vec::new(),
            found: None,
            cuts: FxHashSet::default(),
            ceiling: Cost::MAX,
        }
    }

    /// Rules the steps out of every run.
    pub fn avoid(&mut self, avoided: impl Fn(&Step) -> bool) {
        self.avoided.extend(self.graph.steps.iter().filter(|(_, step)| avoided(step)).map(|(id, _)| id.index()));
    }

    /// Searches until the goal is reached, as if the `banned` facts could not be had.
    pub fn run(&mut self, footholds: &[FactId], goal: FactId, banned: &[FactId]) -> Option<Reached> {
        self.run_to_any(footholds, &[goal], banned).and_then(|goal| self.reached(goal))
    }

    /// Searches until one of the goals, which are sorted, is reached, and returns that one.
    pub fn run_to_any(&mut self, footholds: &[FactId], goals: &[FactId], banned: &[FactId]) -> Option<FactId> {
        self.search(footholds, goals, banned, Status::Blocked)
    }

    /// Searches for a path whose status is `last` or stronger.
    pub fn run_until(&mut self, footholds: &[FactId], goal: FactId, last: Status) -> Option<Reached> {
        self.search(footholds, &[goal], &[], last).and_then(|goal| self.reached(goal))
    }

    fn search(&mut self, footholds: &[FactId], goals: &[FactId], banned: &[FactId], last: Status) -> Option<FactId> {
        self.reset();
        self.banned.extend(banned);
        self.goals.extend(goals);
        // One node stands in for the others only if nothing that it includes is ruled out.
        let index = &self.distances.index;
        self.outputs = if banned.is_empty() && self.cuts.is_empty() { &index.pruned_outputs } else { &index.outputs };
        let seeds: Vec<Seed> = footholds.iter().copied().map(Seed::foothold).collect();
        ROUNDS.into_iter().filter(|&round| round <= last).find_map(|round| {
            self.run_round(round, &seeds, |_, _| true);
            self.found.or_else(|| goals.iter().copied().find(|&goal| self.waived(goal).is_some()))
        })
    }

    /// Takes all that the sorted seeds lead to in the rounds up to `last`. That round goes no further than `steps`,
    /// and a fact that `follow` turns down leads to no others.
    pub fn sweep(
        &mut self,
        seeds: &[Seed],
        last: Status,
        steps: Option<u32>,
        follow: impl Fn(FactId, Reached) -> bool,
    ) {
        self.reset();
        for round in ROUNDS.into_iter().filter(|&round| round <= last) {
            if let Some(steps) = steps.filter(|_| round == last) {
                self.ceiling = (steps + 1).saturating_mul(STEP);
            }
            self.run_round(round, seeds, &follow);
        }
    }

    /// Whether the last run met all of the step's needs.
    pub fn has_met(&self, step: StepId) -> bool {
        self.lacked_by(step).is_none() && !self.avoided.contains(step.index())
    }

    pub fn reached(&self, fact: FactId) -> Option<Reached> {
        self.reached[fact].or_else(|| self.waived(fact))
    }

    /// Everything that the last run reached, in order, but for the guards that it waived.
    pub fn holdings(&self) -> impl Iterator<Item = (FactId, Reached)> {
        self.order.iter().filter_map(|&fact| Some((fact, self.reached[fact]?)))
    }

    /// There is a guard for every namespace, so the last round does not go through them all.
    fn waived(&self, fact: FactId) -> Option<Reached> {
        let is_waived = self.round == Status::Blocked
            && matches!(self.graph.fact(fact), Fact::GuardOff(_))
            && !self.banned.contains(&fact);
        is_waived.then_some(Reached { status: Status::Blocked, proof: None, cost: 0, source: fact })
    }

    fn lacked_by(&self, step: StepId) -> Option<FactId> {
        self.graph.needs(step).find(|&need| !self.followed[need] && self.waived(need).is_none())
    }

    fn reset(&mut self) {
        self.order.drain(..).for_each(|fact| (self.reached[fact], self.followed[fact]) = (None, false));
        self.waiting.clear();
        self.ready.clear();
        self.conditional.clear();
        self.banned.clear();
        self.goals.clear();
        self.found = None;
        self.ceiling = Cost::MAX;
    }

    /// Takes the most promising step that is ready, again and again.
    fn run_round(&mut self, round: Status, seeds: &[Seed], follow: impl Fn(FactId, Reached) -> bool) {
        let mut next = self.order.len();
        self.round = round;
        let alike = seeds.chunk_by(|one, next| (one.status, one.steps) == (next.status, next.steps));
        let mut seeds = alike.filter(|seeds| seeds[0].status == round).peekable();
        let mut conditional = std::mem::take(&mut self.conditional);
        conditional.retain(|ready| !self.is_too_far(ready.step, ready.cost));
        self.ready.extend(conditional.into_iter().map(Reverse));
        if round == Status::Blocked {
            let guards: Vec<_> = self.waiting.keys().filter_map(|&fact| Some((fact, self.waived(fact)?))).collect();
            guards.into_iter().for_each(|(guard, waived)| self.wake(guard, waived));
        }
        while self.found.is_none() {
            if let Some(&fact) = self.order.get(next) {
                next += 1;
                if let Some(reached) = self.reached[fact].filter(|&reached| follow(fact, reached)) {
                    self.followed[fact] = true;
                    self.wake(fact, reached);
                }
            } else if let Some(due) = seeds.next_if(|seeds| self.is_due(seeds[0])) {
                due.iter().for_each(|seed| self.reach(seed.fact, None, seed.steps * STEP, seed.fact));
            } else if let Some(Reverse(ready)) = self.ready.pop() {
                self.take(ready);
            } else {
                break;
            }
        }
    }

    /// A seed waits its turn, or it would claim at its own cost what a nearer one leads to for less.
    fn is_due(&self, seed: Seed) -> bool {
        self.ready.peek().is_none_or(|Reverse(ready)| seed.steps * STEP <= ready.estimate)
    }

    fn reach(&mut self, fact: FactId, proof: Option<StepId>, cost: Cost, source: FactId) {
        let is_cut = || proof.is_some_and(|step| self.cuts.contains(&(step, fact)));
        if self.reached(fact).is_some() || self.banned.contains(&fact) || is_cut() {
            return;
        }
        self.reached[fact] = Some(Reached { status: self.round, proof, cost, source });
        self.order.push(fact);
        if self.found.is_none() && self.goals.binary_search(&fact).is_ok() {
            self.found = Some(fact);
        }
    }

    fn is_too_far(&self, step: StepId, cost: Cost) -> bool {
        cost >= self.ceiling && self.distances.index.steps[step].escalates
    }

    /// Looks at the steps that the fact triggers and at those that wait for it, in their own order.
    fn wake(&mut self, fact: FactId, reached: Reached) {
        let triggered = self.distances.index.triggered_by(fact);
        match self.waiting.remove(&fact) {
            None => triggered.for_each(|step| self.consider(step, fact, reached)),
            Some(mut steps) => {
                steps.extend(triggered);
                steps.sort_unstable();
                steps.into_iter().for_each(|step| self.consider(step, fact, reached));
            }
        }
    }

    /// `fact` is the need of the step that has just been met.
    fn consider(&mut self, step: StepId, fact: FactId, Reached { cost: before, source, .. }: Reached) {
        let indexed = &self.distances.index.steps[step];
        if !indexed.has_one_need
            && let Some(lacking) = self.lacked_by(step)
        {
            return self.waiting.entry(lacking).or_default().push(step);
        }
        let cost = indexed.cost.saturating_add(if indexed.has_one_need { before } else { self.cost_of_needs(step) });
        if self.is_too_far(step, cost) || self.avoided.contains(step.index()) {
            return;
        }
        let (next, source) = (indexed.outputs.start, (cost == before).then_some(source));
        let distance = self.outputs[next as usize].distance;
        let ready = Ready { estimate: estimate(cost, distance), step, cost, next, source };
        if self.round == Status::Open && indexed.has_precondition {
            self.conditional.push(ready);
        } else if cost == before && Some(distance) == self.distances.of_fact(fact) {
            // It is no worse than the step that was just taken, so nothing in the queue can come before it.
            self.take(ready);
        } else {
            self.ready.push(Reverse(ready));
        }
    }

    /// Gives the step's nearest facts. The rest wait their turn, since "any node" has thousands of which few matter.
    fn take(&mut self, ready: Ready) {
        let Ready { step, cost, next: first, source, .. } = ready;
        let nearest = self.outputs[first as usize].distance;
        for next in first..self.distances.index.steps[step].outputs.end {
            let Output { distance, fact } = self.outputs[next as usize];
            if distance > nearest {
                return self.ready.push(Reverse(Ready { estimate: estimate(cost, distance), next, ..ready }));
            }
            self.reach(fact, Some(step), cost, source.unwrap_or(fact));
        }
    }

    /// Needs with one source, such as two permissions of one identity, are paid for once.
    fn cost_of_needs(&self, step: StepId) -> Cost {
        let needs = || self.graph.needs(step).filter_map(|need| self.reached[need]);
        let distinct =
            needs().enumerate().filter(|(index, need)| needs().take(*index).all(|other| other.source != need.source));
        distinct.fold(0, |total, (_, need)| total.saturating_add(need.cost))
    }
}

fn estimate(cost: Cost, distance: u8) -> Cost {
    cost.saturating_add(Cost::from(distance) * STEP)
}
