//! A* over the AND/OR graph, in three rounds that continue one another: first open steps, then possible ones, and
//! last with the guards waived.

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
    /// The step that first gave the fact. A foothold and a waived guard have none.
    pub giving_step: Option<StepId>,
    cost: Cost,
    /// The last fact on the way here that cost anything. Needs with the same source are paid for once.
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
struct ReadyStep {
    /// The cost so far plus the heuristic: the least that a path through it can cost. The queue is ordered by this.
    estimate: Cost,
    step: StepId,
    cost: Cost,
    /// The index in `Search::outputs` of the next fact to give.
    next: u32,
    /// For a step that costs nothing, the source of its need.
    source: Option<FactId>,
}

/// A search's state, which can be used again: each run resets only what the last one touched.
pub struct Search<'g> {
    pub graph: &'g Graph,
    /// The heuristic. The search takes the facts nearest to the goal first, and ignores those that cannot lead to it.
    distances: &'g Distances,
    /// The index's `outputs`, or its `pruned_outputs` where the run allows that.
    outputs: &'g [Output],
    reached: Table<FactId, Option<Reached>>,
    /// The facts that have been reached, in order.
    order: Vec<FactId>,
    /// Whether the steps that need the fact have been looked at.
    is_expanded: Table<FactId, bool>,
    /// Steps that have been looked at, by a need that they still lack.
    waiting: FxHashMap<FactId, Vec<StepId>>,
    /// The priority queue of A*.
    ready: BinaryHeap<Reverse<ReadyStep>>,
    /// Ready steps that have a precondition, and so must wait for the `possible` round.
    postponed: Vec<ReadyStep>,
    round: Status,
    /// The steps that no run takes.
    avoided: FixedBitSet,
    /// The facts that this run may not reach.
    excluded: Vec<FactId>,
    /// Sorted. The run ends once it has `found` one.
    goals: Vec<FactId>,
    found: Option<FactId>,
    /// Every run does without these edges.
    pub cuts: FxHashSet<Edge>,
    /// Steps that escalate and cost this much or more are not taken.
    cost_limit: Cost,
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
            is_expanded: graph.facts().map(|_| false).collect(),
            waiting: FxHashMap::default(),
            ready: BinaryHeap::new(),
            postponed: Vec::new(),
            round: Status::Open,
            avoided: FixedBitSet::new(),
            excluded: Vec::new(),
            goals: Vec::new(),
            found: None,
            cuts: FxHashSet::default(),
            cost_limit: Cost::MAX,
        }
    }

    /// Rules the steps out of every run.
    pub fn avoid(&mut self, avoided: impl Fn(&Step) -> bool) {
        self.avoided.extend(self.graph.steps.iter().filter(|(_, step)| avoided(step)).map(|(id, _)| id.index()));
    }

    /// Searches until the goal is reached, as if the `excluded` facts could not be had.
    pub fn run(&mut self, footholds: &[FactId], goal: FactId, excluded: &[FactId]) -> Option<Reached> {
        self.run_to_any(footholds, &[goal], excluded).and_then(|goal| self.reached(goal))
    }

    /// Searches until one of the goals, which are sorted, is reached, and returns that one.
    pub fn run_to_any(&mut self, footholds: &[FactId], goals: &[FactId], excluded: &[FactId]) -> Option<FactId> {
        self.search(footholds, goals, excluded, Status::Blocked)
    }

    /// Searches for a path whose status is `last` or stronger.
    pub fn run_until(&mut self, footholds: &[FactId], goal: FactId, last: Status) -> Option<Reached> {
        self.search(footholds, &[goal], &[], last).and_then(|goal| self.reached(goal))
    }

    /// The same, to any one of the sorted goals.
    pub fn run_to_any_until(&mut self, footholds: &[FactId], goals: &[FactId], last: Status) -> Option<FactId> {
        self.search(footholds, goals, &[], last)
    }

    /// Searches for the first fact that `is_goal` accepts. Such facts must be among the goals of the search's distances.
    pub fn run_to_match(
        &mut self,
        footholds: &[FactId],
        last: Status,
        is_goal: impl Fn(FactId) -> bool,
    ) -> Option<FactId> {
        self.reset();
        self.outputs = &self.distances.index.outputs;
        let seeds: Vec<Seed> = footholds.iter().copied().map(Seed::foothold).collect();
        ROUNDS.into_iter().filter(|&round| round <= last).find_map(|round| {
            self.run_round(round, &seeds, |_, _| true, &is_goal);
            self.found
        })
    }

    fn search(&mut self, footholds: &[FactId], goals: &[FactId], excluded: &[FactId], last: Status) -> Option<FactId> {
        self.reset();
        self.excluded.extend(excluded);
        self.goals.extend(goals);
        // Pruning lets one node stand for the others, which is right only if nothing that it gives is ruled out.
        let index = &self.distances.index;
        self.outputs = if excluded.is_empty() && self.cuts.is_empty() { &index.pruned_outputs } else { &index.outputs };
        let seeds: Vec<Seed> = footholds.iter().copied().map(Seed::foothold).collect();
        for round in ROUNDS.into_iter().filter(|&round| round <= last) {
            self.run_round(round, &seeds, |_, _| true, |_| false);
            let found = self.found.or_else(|| goals.iter().copied().find(|&goal| self.waived(goal).is_some()));
            if found.is_some() {
                return found;
            }
        }
        None
    }

    /// Reaches all that the sorted seeds lead to, in the rounds up to `last`. That round goes no further than `steps`.
    /// A fact for which `should_expand` is false is reached, but leads to no others.
    pub fn sweep(
        &mut self,
        seeds: &[Seed],
        last: Status,
        steps: Option<u32>,
        should_expand: impl Fn(FactId, Reached) -> bool,
    ) {
        self.reset();
        for round in ROUNDS.into_iter().filter(|&round| round <= last) {
            if let Some(steps) = steps
                && round == last
            {
                self.cost_limit = (steps + 1).saturating_mul(STEP);
            }
            self.run_round(round, seeds, &should_expand, |_| false);
        }
    }

    /// Whether the last run met all of the step's needs.
    pub fn has_met(&self, step: StepId) -> bool {
        self.unmet_need(step).is_none() && !self.avoided.contains(step.index())
    }

    pub fn reached(&self, fact: FactId) -> Option<Reached> {
        self.reached[fact].or_else(|| self.waived(fact))
    }

    /// Everything that the last run reached, in order, but for the guards that it waived.
    pub fn reached_facts(&self) -> impl Iterator<Item = (FactId, Reached)> {
        self.order.iter().filter_map(|&fact| Some((fact, self.reached[fact]?)))
    }

    /// In the last round every guard counts as reached. That is answered on demand, since each namespace has its own.
    fn waived(&self, fact: FactId) -> Option<Reached> {
        let is_waived = self.round == Status::Blocked
            && matches!(self.graph.fact(fact), Fact::GuardOff(_))
            && !self.excluded.contains(&fact);
        is_waived.then_some(Reached { status: Status::Blocked, giving_step: None, cost: 0, source: fact })
    }

    fn needs_a_waiver(&self, step: StepId) -> bool {
        self.round == Status::Blocked && self.graph.needs(step).any(|need| self.reached[need].is_none())
    }

    fn unmet_need(&self, step: StepId) -> Option<FactId> {
        self.graph.needs(step).find(|&need| !self.is_expanded[need] && self.waived(need).is_none())
    }

    fn reset(&mut self) {
        crate::interrupt::check();
        for fact in self.order.drain(..) {
            self.reached[fact] = None;
            self.is_expanded[fact] = false;
        }
        self.waiting.clear();
        self.ready.clear();
        self.postponed.clear();
        self.excluded.clear();
        self.goals.clear();
        self.found = None;
        self.cost_limit = Cost::MAX;
    }

    /// The main loop of A*: expands every fact that has been reached, and then takes the step with the lowest estimate.
    fn run_round(
        &mut self,
        round: Status,
        seeds: &[Seed],
        should_expand: impl Fn(FactId, Reached) -> bool,
        is_goal: impl Fn(FactId) -> bool,
    ) {
        let mut next = self.order.len();
        self.start_round(round);
        let batches = seeds.chunk_by(|one, other| (one.status, one.steps) == (other.status, other.steps));
        let mut seed_batches = batches.filter(|batch| batch[0].status == round).peekable();
        while self.found.is_none() {
            if let Some(&fact) = self.order.get(next) {
                next += 1;
                if is_goal(fact) {
                    self.found = Some(fact);
                } else if let Some(reached) = self.reached[fact]
                    && should_expand(fact, reached)
                {
                    self.is_expanded[fact] = true;
                    self.expand(fact, reached);
                }
            } else if let Some(batch) = seed_batches.next_if(|batch| self.is_due(batch[0])) {
                for seed in batch {
                    self.reach(seed.fact, None, seed.steps * STEP, seed.fact);
                }
            } else if let Some(Reverse(ready)) = self.ready.pop() {
                self.take(ready);
            } else {
                break;
            }
        }
    }

    /// Releases the steps that earlier rounds could not take: for a precondition, or for a guard.
    fn start_round(&mut self, round: Status) {
        self.round = round;
        let mut postponed = std::mem::take(&mut self.postponed);
        postponed.retain(|ready| !self.is_too_far(ready.step, ready.cost));
        self.ready.extend(postponed.into_iter().map(Reverse));
        if round == Status::Blocked {
            let guards: Vec<_> = self.waiting.keys().filter_map(|&fact| Some((fact, self.waived(fact)?))).collect();
            for (guard, waived) in guards {
                self.expand(guard, waived);
            }
        }
    }

    /// A seed waits until no queued step is cheaper. Otherwise it would reach facts at a higher cost than they have.
    fn is_due(&self, seed: Seed) -> bool {
        self.ready.peek().is_none_or(|Reverse(ready)| seed.steps * STEP <= ready.estimate)
    }

    fn reach(&mut self, fact: FactId, giving_step: Option<StepId>, cost: Cost, source: FactId) {
        let is_cut = || giving_step.is_some_and(|step| self.cuts.contains(&(step, fact)));
        if self.reached(fact).is_some() || self.excluded.contains(&fact) || is_cut() {
            return;
        }
        self.reached[fact] = Some(Reached { status: self.round, giving_step, cost, source });
        self.order.push(fact);
        if self.found.is_none() && self.goals.binary_search(&fact).is_ok() {
            self.found = Some(fact);
        }
    }

    fn is_too_far(&self, step: StepId, cost: Cost) -> bool {
        cost >= self.cost_limit && self.distances.index.steps[step].escalates
    }

    /// Looks at the steps that the fact triggers and at those that wait for it, in the order of their ids.
    fn expand(&mut self, fact: FactId, reached: Reached) {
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

    /// Queues the step if all its needs are met, and otherwise has it wait. `fact` is the need that has just been met.
    fn consider(&mut self, step: StepId, fact: FactId, reached: Reached) {
        let indexed = &self.distances.index.steps[step];
        if !indexed.has_one_need
            && let Some(unmet) = self.unmet_need(step)
        {
            self.waiting.entry(unmet).or_default().push(step);
            return;
        }
        let cost_of_needs = if indexed.has_one_need { reached.cost } else { self.cost_of_needs(step) };
        // Of two steps that are otherwise equal, the one that no guard denies comes first.
        let penalty = Cost::from(indexed.escalates && self.needs_a_waiver(step));
        let cost = (indexed.cost + penalty).saturating_add(cost_of_needs);
        if self.is_too_far(step, cost) || self.avoided.contains(step.index()) {
            return;
        }
        let is_free = cost == reached.cost;
        let source = is_free.then_some(reached.source);
        let next = indexed.outputs.start;
        let distance = self.outputs[next as usize].distance;
        let ready = ReadyStep { estimate: estimate(cost, distance), step, cost, next, source };
        if self.round == Status::Open && indexed.has_precondition {
            self.postponed.push(ready);
        } else if is_free && Some(distance) == self.distances.of_fact(fact) {
            // It is no worse than the step that was just taken, so nothing in the queue can come before it.
            self.take(ready);
        } else {
            self.ready.push(Reverse(ready));
        }
    }

    /// Gives the step's nearest facts, and queues it again for the rest: "any node" has thousands, of which few matter.
    fn take(&mut self, ready: ReadyStep) {
        let ReadyStep { step, cost, next: first, source, .. } = ready;
        let nearest = self.outputs[first as usize].distance;
        for next in first..self.distances.index.steps[step].outputs.end {
            let Output { distance, fact } = self.outputs[next as usize];
            if distance > nearest {
                self.ready.push(Reverse(ReadyStep { estimate: estimate(cost, distance), next, ..ready }));
                return;
            }
            self.reach(fact, Some(step), cost, source.unwrap_or(fact));
        }
    }

    /// Needs with one source, such as two permissions of one identity, are paid for once.
    fn cost_of_needs(&self, step: StepId) -> Cost {
        let needs = || self.graph.needs(step).filter_map(|need| self.reached[need]);
        let mut total: Cost = 0;
        for (index, need) in needs().enumerate() {
            let is_paid_for = needs().take(index).any(|earlier| earlier.source == need.source);
            if !is_paid_for {
                total = total.saturating_add(need.cost);
            }
        }
        total
    }
}

fn estimate(cost: Cost, distance: u8) -> Cost {
    cost.saturating_add(Cost::from(distance) * STEP)
}
