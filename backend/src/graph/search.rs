//! A* over the AND/OR graph, in three rounds that continue one another: first open steps, then possible ones, and
//! last with the guards waived.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::and_or::Graph;
use super::search_index::{Cost, Distances, Output, STEP};
use super::subgraph::{Edge, Subgraph};
use super::sweep::Sweep;
use crate::attack::{Fact, FactId, Status, Step, StepId};
use crate::model::{Id, Table};

const ROUNDS: [Status; 3] = [Status::Open, Status::Possible, Status::Blocked];

#[derive(Clone, Copy, Debug)]
pub struct Reached {
    /// The round that reached the fact.
    pub status: Status,
    /// The step that first gave the fact. A foothold and a waived guard have none.
    pub giving_step: Option<StepId>,
    /// The longest chain of steps on the way here. Steps that do not build on one another count as one.
    pub depth: u32,
    cost: Cost,
    /// The last fact on the way here that cost anything. Needs with the same source are paid for once.
    source: FactId,
}

impl Reached {
    pub fn steps(self) -> u32 {
        self.cost / STEP
    }
}

/// What one start reaches by open steps, and by possible ones too.
pub(super) struct KnownStatuses {
    pub sweeps: Arc<[Sweep; 2]>,
    /// Its number in the sweeps.
    pub start: usize,
}

impl KnownStatuses {
    fn is_reached_before(&self, round: Status, fact: FactId) -> bool {
        let mut earlier = ROUNDS.into_iter().zip(&*self.sweeps).filter(|&(earlier, _)| earlier < round);
        earlier.any(|(_, sweep)| sweep.holders(fact).has(self.start))
    }
}

/// A search was given up because it reached too many facts.
pub(super) struct TooLong;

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
    depth: u32,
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
    /// The steps whose needs this run has met.
    met: Vec<StepId>,
    limits: RunLimits,
}

/// What keeps one run short. A round that they cut short leaves facts unreached.
struct RunLimits {
    max_facts: usize,
    /// No step with this estimate or a higher one is taken.
    estimate: Cost,
    has_left_out_a_step: bool,
    /// With these, a later round does not claim a fact that an earlier one would have reached but for the `estimate`.
    known: Option<KnownStatuses>,
}

impl RunLimits {
    const NONE: Self = Self { max_facts: usize::MAX, estimate: Cost::MAX, has_left_out_a_step: false, known: None };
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
            met: Vec::new(),
            limits: RunLimits::NONE,
        }
    }

    /// Rules the steps out of every run.
    pub fn avoid(&mut self, avoided: impl Fn(&Step) -> bool) {
        self.avoided.extend(self.graph.steps.iter().filter(|(_, step)| avoided(step)).map(|(id, _)| id.index()));
    }

    /// What is left of the graph for this search.
    pub fn subgraph(&self) -> Subgraph<'_> {
        Subgraph { graph: self.graph, distances: self.distances, cuts: Some(&self.cuts), avoided: Some(&self.avoided) }
    }

    /// Searches until the goal is reached, as if the `excluded` facts could not be had.
    pub fn run(&mut self, footholds: &[FactId], goal: FactId, excluded: &[FactId]) -> Option<Reached> {
        self.run_to_any(footholds, &[goal], excluded).and_then(|goal| self.reached(goal))
    }

    /// Searches until one of the goals, which are sorted, is reached, and returns that one.
    pub fn run_to_any(&mut self, footholds: &[FactId], goals: &[FactId], excluded: &[FactId]) -> Option<FactId> {
        self.search(footholds, goals, excluded, Status::Blocked, RunLimits::NONE)
    }

    /// The same, for a path whose status is `last` or stronger.
    pub fn run_to_any_until(&mut self, footholds: &[FactId], goals: &[FactId], last: Status) -> Option<FactId> {
        self.search(footholds, goals, &[], last, RunLimits::NONE)
    }

    /// Searches for a path whose status is `last` or stronger, unless that reaches more than `max_facts`.
    pub(super) fn run_if_short(
        &mut self,
        footholds: &[FactId],
        goals: &[FactId],
        last: Status,
        max_facts: usize,
    ) -> Result<Option<FactId>, TooLong> {
        match self.search(footholds, goals, &[], last, RunLimits { max_facts, ..RunLimits::NONE }) {
            None if self.order.len() > max_facts => Err(TooLong),
            found => Ok(found),
        }
    }

    /// Iterative deepening: finds the path of an unlimited search, without running any round to its end.
    pub(super) fn run_with_known_statuses(
        &mut self,
        footholds: &[FactId],
        goals: &[FactId],
        last: Status,
        known: KnownStatuses,
    ) -> Option<FactId> {
        let fewest_steps = footholds.iter().filter_map(|&fact| self.distances.of_fact(fact)).min().unwrap_or(0);
        let mut known = Some(known);
        let mut more_steps: Cost = 1;
        loop {
            let estimate = Cost::from(fewest_steps).saturating_add(more_steps).saturating_mul(STEP);
            let found = self.search(footholds, goals, &[], last, RunLimits { estimate, known, ..RunLimits::NONE });
            if found.is_some() || !self.limits.has_left_out_a_step || estimate == Cost::MAX {
                return found;
            }
            known = self.limits.known.take();
            more_steps += more_steps / 4 + 1;
        }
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
        ROUNDS.into_iter().filter(|&round| round <= last).find_map(|round| {
            self.run_round(round, footholds, |_| true, &is_goal);
            self.found
        })
    }

    fn search(
        &mut self,
        footholds: &[FactId],
        goals: &[FactId],
        excluded: &[FactId],
        last: Status,
        limits: RunLimits,
    ) -> Option<FactId> {
        self.reset();
        self.limits = limits;
        self.excluded.extend(excluded);
        self.goals.extend(goals);
        // Pruning lets one node stand for the others, which is right only if nothing that it gives is ruled out.
        let index = &self.distances.index;
        self.outputs = if excluded.is_empty() && self.cuts.is_empty() { &index.pruned_outputs } else { &index.outputs };
        for round in ROUNDS.into_iter().filter(|&round| round <= last) {
            self.run_round(round, footholds, |_| true, |_| false);
            if self.found.is_none() && self.order.len() > self.limits.max_facts {
                return None;
            }
            let found = self.found.or_else(|| goals.iter().copied().find(|&goal| self.waived(goal).is_some()));
            if found.is_some() {
                return found;
            }
        }
        None
    }

    /// Reaches all that the footholds lead to, in the rounds up to `last`. A fact for which `should_expand` is false is
    /// reached, but leads to no others.
    pub fn run_to_end(&mut self, footholds: &[FactId], last: Status, should_expand: impl Fn(FactId) -> bool) {
        self.reset();
        self.outputs = &self.distances.index.outputs;
        for round in ROUNDS.into_iter().filter(|&round| round <= last) {
            self.run_round(round, footholds, &should_expand, |_| false);
        }
    }

    /// The steps that give the fact, and all of whose needs the last run met, in the order of their ids.
    pub fn met_steps_giving(&self, fact: FactId) -> Vec<StepId> {
        // Every namespace has steps that give "any node", while a short search meets few steps.
        let giving = self.graph.given_by(fact);
        if giving.len() <= self.met.len() {
            return giving
                .filter(|&step| self.unmet_need(step).is_none() && !self.avoided.contains(step.index()))
                .collect();
        }
        let mut steps: Vec<StepId> = self.met.iter().copied().filter(|&step| self.graph.has_edge(step, fact)).collect();
        steps.sort_unstable();
        steps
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
            && !self.is_ruled_out(fact);
        is_waived.then_some(Reached { status: Status::Blocked, giving_step: None, depth: 0, cost: 0, source: fact })
    }

    fn is_ruled_out(&self, fact: FactId) -> bool {
        let is_of_an_earlier_round = |known: &KnownStatuses| known.is_reached_before(self.round, fact);
        self.excluded.contains(&fact) || self.limits.known.as_ref().is_some_and(is_of_an_earlier_round)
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
        self.met.clear();
        self.limits = RunLimits::NONE;
    }

    /// The main loop of A*: expands every fact that has been reached, and then takes the step with the lowest estimate.
    fn run_round(
        &mut self,
        round: Status,
        footholds: &[FactId],
        should_expand: impl Fn(FactId) -> bool,
        is_goal: impl Fn(FactId) -> bool,
    ) {
        let mut next = self.order.len();
        self.start_round(round);
        if round == Status::Open {
            footholds.iter().for_each(|&fact| {
                self.reach(fact, Reached { status: round, giving_step: None, depth: 0, cost: 0, source: fact })
            });
        }
        while self.found.is_none() && self.order.len() <= self.limits.max_facts {
            if let Some(&fact) = self.order.get(next) {
                next += 1;
                if is_goal(fact) {
                    self.found = Some(fact);
                } else if let Some(reached) = self.reached[fact]
                    && should_expand(fact)
                {
                    self.is_expanded[fact] = true;
                    self.expand(fact, reached);
                }
            } else if let Some(Reverse(ready)) = self.ready.pop() {
                if ready.estimate < self.limits.estimate || self.limits.known.is_none() {
                    self.take(ready);
                } else {
                    self.limits.has_left_out_a_step = true;
                    self.ready.clear();
                }
            } else {
                break;
            }
        }
    }

    /// Releases the steps that earlier rounds could not take: for a precondition, or for a guard.
    fn start_round(&mut self, round: Status) {
        self.round = round;
        self.ready.extend(self.postponed.drain(..).map(Reverse));
        if round == Status::Blocked {
            let guards: Vec<_> = self.waiting.keys().filter_map(|&fact| Some((fact, self.waived(fact)?))).collect();
            for (guard, waived) in guards {
                self.expand(guard, waived);
            }
        }
    }

    fn reach(&mut self, fact: FactId, how: Reached) {
        let is_cut = || how.giving_step.is_some_and(|step| self.cuts.contains(&(step, fact)));
        if self.reached(fact).is_some() || self.is_ruled_out(fact) || is_cut() {
            return;
        }
        self.reached[fact] = Some(how);
        self.order.push(fact);
        if self.found.is_none() && self.goals.binary_search(&fact).is_ok() {
            self.found = Some(fact);
        }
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
        if self.avoided.contains(step.index()) {
            return;
        }
        self.met.push(step);
        let is_free = cost == reached.cost;
        let source = is_free.then_some(reached.source);
        let next = indexed.outputs.start;
        let distance = self.outputs[next as usize].distance;
        let depth_of_needs = if indexed.has_one_need { reached.depth } else { self.depth_of_needs(step) };
        let depth = depth_of_needs + indexed.cost / STEP;
        let ready = ReadyStep { estimate: estimate(cost, distance), step, cost, next, source, depth };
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
        let ReadyStep { step, cost, next: first, source, depth, .. } = ready;
        let nearest = self.outputs[first as usize].distance;
        for next in first..self.distances.index.steps[step].outputs.end {
            let Output { distance, fact } = self.outputs[next as usize];
            if distance > nearest {
                self.ready.push(Reverse(ReadyStep { estimate: estimate(cost, distance), next, ..ready }));
                return;
            }
            let source = source.unwrap_or(fact);
            self.reach(fact, Reached { status: self.round, giving_step: Some(step), depth, cost, source });
        }
    }

    fn depth_of_needs(&self, step: StepId) -> u32 {
        self.graph.needs(step).filter_map(|need| Some(self.reached[need]?.depth)).max().unwrap_or(0)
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
