//! The forward search, in three rounds that continue one another: open steps, possible steps, guards waived.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;

use super::distance::{Distances, UNREACHABLE};
use super::fact::{Fact, FactId, StepId};
use super::technique::{Status, Variant};
use super::techniques::is_plain;
use super::{Graph, Step};
#[cfg(test)]
use crate::cluster::Id;
use crate::cluster::Table;

/// Steps in the high half and disruption in the low half, each summed over the whole tree of needs.
type Cost = u32;
const STEP: Cost = 1 << 16;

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

/// A step whose needs are met, waiting to give those of its facts that are `distance` from the goal.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Ready {
    /// The least that a path through it can cost.
    estimate: Cost,
    step: StepId,
    cost: Cost,
    distance: u8,
    /// For a step that costs nothing, the source of its need.
    source: Option<FactId>,
}

/// A search's state, which can be used again: each run resets only what the last one touched.
pub struct Search<'g> {
    pub graph: &'g Graph,
    /// With these, the search takes the facts that are nearest to the goal first, and ignores those with no bearing.
    distances: Option<&'g Distances>,
    /// Each step's own cost, its number of needs, and how many of those are unmet.
    costs: Table<StepId, Cost>,
    needs: Table<StepId, u32>,
    unmet: Table<StepId, u32>,
    reached: Table<FactId, Option<Reached>>,
    /// The facts reached, in order, and those whose steps have been counted down.
    order: Vec<FactId>,
    followed: Vec<FactId>,
    ready: BinaryHeap<Reverse<Ready>>,
    doubtful: Vec<Ready>,
    guards: Vec<FactId>,
    round: Status,
    banned: Vec<FactId>,
    /// Sorted. The run ends once it has `found` one.
    goals: Vec<FactId>,
    found: Option<FactId>,
    /// Every run does without these edges, and notes those at which it `stopped`.
    pub cuts: FxHashSet<Edge>,
    stopped: Vec<Edge>,
    /// Every run takes these steps as open, whatever their doubt.
    pub certain: FxHashSet<StepId>,
    /// Steps that cost this much or more are not taken.
    ceiling: Cost,
}

impl<'g> Search<'g> {
    pub fn new(graph: &'g Graph, distances: Option<&'g Distances>) -> Self {
        let needs: Table<StepId, u32> =
            graph.steps.ids().map(|step| graph.backward.out_degree(graph.vertex(step) as u32) as u32).collect();
        let cost = |variant: &Variant| variant.weight * STEP + variant.disruption() as Cost;
        Self {
            graph,
            distances,
            costs: graph.steps.rows().map(|step| step.variant().map_or(0, cost)).collect(),
            unmet: needs.clone(),
            needs,
            reached: graph.facts().map(|_| None).collect(),
            order: Vec::new(),
            followed: Vec::new(),
            ready: BinaryHeap::new(),
            doubtful: Vec::new(),
            guards: graph.facts().filter(|(_, fact)| matches!(fact, Fact::GuardOff(_))).map(|(id, _)| id).collect(),
            round: Status::Open,
            banned: Vec::new(),
            goals: Vec::new(),
            found: None,
            cuts: FxHashSet::default(),
            stopped: Vec::new(),
            certain: FxHashSet::default(),
            ceiling: Cost::MAX,
        }
    }

    /// Rules the steps out of every run, by giving each a need that is never met.
    pub fn avoid(&mut self, avoided: impl Fn(&Step) -> bool) {
        for (id, _) in self.graph.steps.iter().filter(|(_, step)| avoided(step)) {
            self.needs[id] += 1;
            self.unmet[id] += 1;
        }
    }

    /// Searches until the goal is reached, as if the `banned` facts could not be had.
    pub fn run(&mut self, footholds: &[FactId], goal: FactId, banned: &[FactId]) -> Option<Reached> {
        self.run_to_any(footholds, &[goal], banned).and_then(|goal| self.reached[goal])
    }

    /// Searches until one of the goals, which are sorted, is reached, and returns that one.
    pub fn run_to_any(&mut self, footholds: &[FactId], goals: &[FactId], banned: &[FactId]) -> Option<FactId> {
        self.seek(footholds, goals, banned, Status::Blocked)
    }

    /// Searches for a path whose status is `last` or stronger.
    pub fn run_until(&mut self, footholds: &[FactId], goal: FactId, last: Status) -> Option<Reached> {
        self.seek(footholds, &[goal], &[], last).and_then(|goal| self.reached[goal])
    }

    fn seek(&mut self, footholds: &[FactId], goals: &[FactId], banned: &[FactId], last: Status) -> Option<FactId> {
        self.reset();
        self.banned.extend(banned);
        self.goals.extend(goals);
        let seeds: Vec<Seed> = footholds.iter().copied().map(Seed::foothold).collect();
        ROUNDS.into_iter().filter(|&round| round <= last).find_map(|round| {
            self.spread(round, &seeds, |_, _| true);
            self.found
        })
    }

    /// The cuts that kept the last run from a fact. Mending any other would not have changed it.
    pub fn stopped(&self) -> &[Edge] {
        &self.stopped
    }

    /// Takes all that the seeds lead to in the rounds up to `last`. That round goes no further than `steps`, and a
    /// fact that `follow` turns down leads to no others.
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
            self.spread(round, seeds, &follow);
        }
    }

    /// Whether the last run met all of the step's needs.
    pub fn has_met(&self, step: StepId) -> bool {
        self.unmet[step] == 0
    }

    pub fn reached(&self, fact: FactId) -> Option<Reached> {
        self.reached[fact]
    }

    /// Everything that the last run reached, in order.
    pub fn holdings(&self) -> impl Iterator<Item = (FactId, Reached)> {
        self.order.iter().filter_map(|&fact| Some((fact, self.reached[fact]?)))
    }

    fn reset(&mut self) {
        for fact in self.followed.drain(..) {
            self.graph.needed_by(fact).for_each(|step| self.unmet[step] = self.needs[step]);
        }
        self.order.drain(..).for_each(|fact| self.reached[fact] = None);
        self.ready.clear();
        self.doubtful.clear();
        self.banned.clear();
        self.goals.clear();
        self.found = None;
        self.stopped.clear();
        self.ceiling = Cost::MAX;
    }

    /// Takes the most promising step that is ready, again and again.
    fn spread(&mut self, round: Status, seeds: &[Seed], follow: impl Fn(FactId, Reached) -> bool) {
        let mut next = self.order.len();
        self.round = round;
        for seed in seeds.iter().filter(|seed| seed.status == round) {
            self.reach(seed.fact, None, seed.steps * STEP, seed.fact);
        }
        match round {
            Status::Possible => {
                let mut doubtful = std::mem::take(&mut self.doubtful);
                doubtful.retain(|ready| !self.is_too_far(ready.step, ready.cost));
                self.ready.extend(doubtful.into_iter().map(Reverse));
            }
            Status::Blocked => {
                (0..self.guards.len()).for_each(|guard| self.reach(self.guards[guard], None, 0, self.guards[guard]))
            }
            _ => {}
        }
        while self.found.is_none() {
            if let Some(&fact) = self.order.get(next) {
                next += 1;
                let reached = self.reached[fact].filter(|&reached| follow(fact, reached));
                reached.into_iter().for_each(|reached| self.follow(fact, reached));
            } else if let Some(Reverse(ready)) = self.ready.pop() {
                self.take(ready);
            } else {
                break;
            }
        }
    }

    fn reach(&mut self, fact: FactId, proof: Option<StepId>, cost: Cost, source: FactId) {
        if self.reached[fact].is_some() || self.banned.contains(&fact) {
            return;
        }
        if let Some(cut) = proof.map(|step| (step, fact)).filter(|edge| self.cuts.contains(edge)) {
            return self.stopped.push(cut);
        }
        self.reached[fact] = Some(Reached { status: self.round, proof, cost, source });
        self.order.push(fact);
        if self.found.is_none() && self.goals.binary_search(&fact).is_ok() {
            self.found = Some(fact);
        }
    }

    /// Picking up what lies in something that is already held is never too far.
    fn is_too_far(&self, step: StepId, cost: Cost) -> bool {
        cost >= self.ceiling && self.graph.steps[step].variant().is_some_and(|variant| !is_plain(variant.technique))
    }

    fn distance(&self, fact: FactId) -> u8 {
        self.distances.map_or(0, |distances| distances.of_fact(fact))
    }

    fn follow(&mut self, fact: FactId, Reached { cost: before, source, .. }: Reached) {
        let graph = self.graph;
        self.followed.push(fact);
        for step in graph.needed_by(fact) {
            self.unmet[step] -= 1;
            if self.unmet[step] > 0 {
                continue;
            }
            let distance = self.distances.map_or(0, |distances| distances.after_step(step));
            let cost =
                self.costs[step].saturating_add(if self.needs[step] == 1 { before } else { self.cost_of_needs(step) });
            if distance == UNREACHABLE || self.is_too_far(step, cost) {
                continue;
            }
            let ready = Ready::new(step, cost, distance, (cost == before).then_some(source));
            if self.round == Status::Open && graph.steps[step].doubt.is_some() && !self.certain.contains(&step) {
                self.doubtful.push(ready);
            } else if cost == before && distance == self.distance(fact) {
                // It is no worse than the step that was just taken, so nothing in the queue can come before it.
                self.take(ready);
            } else {
                self.ready.push(Reverse(ready));
            }
        }
    }

    /// Gives the step's nearest facts. The rest wait their turn, since "any node" has thousands of which few matter.
    fn take(&mut self, Ready { step, cost, distance, source, .. }: Ready) {
        let mut further = UNREACHABLE;
        for given in self.graph.gives(step) {
            match self.distance(given) {
                own if own == distance => self.reach(given, Some(step), cost, source.unwrap_or(given)),
                own if own > distance => further = further.min(own),
                _ => {}
            }
        }
        if further != UNREACHABLE {
            self.ready.push(Reverse(Ready::new(step, cost, further, source)));
        }
    }

    /// Needs with one source, such as two permissions of one identity, are paid for once.
    fn cost_of_needs(&self, step: StepId) -> Cost {
        let needs = || self.graph.steps[step].needs.iter().filter_map(|&need| self.reached[need]);
        let distinct =
            needs().enumerate().filter(|(index, need)| needs().take(*index).all(|other| other.source != need.source));
        distinct.fold(0, |total, (_, need)| total.saturating_add(need.cost))
    }
}

impl Ready {
    fn new(step: StepId, cost: Cost, distance: u8, source: Option<FactId>) -> Self {
        Self { estimate: cost.saturating_add(Cost::from(distance) * STEP), step, cost, distance, source }
    }
}

/// The reference for [`Search`]: applies every step until nothing changes, with no costs and no counters.
#[cfg(test)]
pub fn naive_statuses(graph: &Graph, footholds: &[FactId]) -> Vec<Status> {
    let mut statuses = vec![Status::None; graph.facts().len()];
    for round in ROUNDS {
        let waived = graph.facts().filter(|(_, fact)| round == Status::Blocked && matches!(fact, Fact::GuardOff(_)));
        let mut new: Vec<FactId> = footholds.iter().copied().chain(waived.map(|(id, _)| id)).collect();
        while !new.is_empty() {
            new.iter().for_each(|fact| statuses[fact.index()] = statuses[fact.index()].min(round));
            let held = |fact: &FactId| statuses[fact.index()] != Status::None;
            let usable = graph.steps.iter().filter(|(_, step)| step.doubt.is_none() || round != Status::Open);
            let taken = usable.filter(|(_, step)| step.needs.iter().all(held));
            new = taken.flat_map(|(id, _)| graph.gives(id)).filter(|fact| !held(fact)).collect();
        }
    }
    statuses
}
