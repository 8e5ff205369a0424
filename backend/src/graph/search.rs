//! The forward search, in three rounds that continue one another: open steps, possible steps, guards waived.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Graph;
use super::fact::{Fact, FactId, StepId};
use super::technique::{Status, Variant};
#[cfg(test)]
use crate::cluster::Id;
use crate::cluster::Table;

/// Steps in the high half and disruption in the low half, each summed over the whole tree of needs.
type Cost = u32;
const STEP: Cost = 1 << 16;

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

/// A search's state, which can be used again: each run resets only what the last one touched.
pub struct Search<'g> {
    pub graph: &'g Graph,
    /// Each step's own cost, its number of needs, and how many of those are unmet.
    costs: Table<StepId, Cost>,
    needs: Table<StepId, u32>,
    unmet: Table<StepId, u32>,
    reached: Table<FactId, Option<Reached>>,
    /// The facts reached, in order, and how many of them have been followed up.
    order: Vec<FactId>,
    followed: usize,
    ready: BinaryHeap<Reverse<(Cost, StepId)>>,
    doubtful: Vec<(Cost, StepId)>,
    guards: Vec<FactId>,
    round: Status,
    banned: Vec<FactId>,
}

impl<'g> Search<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        let needs: Table<StepId, u32> =
            graph.steps.ids().map(|step| graph.backward.out_degree(graph.vertex(step) as u32) as u32).collect();
        let cost = |variant: &Variant| variant.weight * STEP + variant.technique.disruption as Cost;
        Self {
            graph,
            costs: graph.steps.rows().map(|step| step.variant().map_or(0, cost)).collect(),
            unmet: needs.clone(),
            needs,
            reached: graph.facts().map(|_| None).collect(),
            order: Vec::new(),
            followed: 0,
            ready: BinaryHeap::new(),
            doubtful: Vec::new(),
            guards: graph.facts().filter(|(_, fact)| matches!(fact, Fact::GuardOff(_))).map(|(id, _)| id).collect(),
            round: Status::Open,
            banned: Vec::new(),
        }
    }

    /// Searches until the goal is reached, as if the `banned` facts could not be had.
    pub fn run(&mut self, footholds: &[FactId], goal: FactId, banned: &[FactId]) -> Option<Reached> {
        self.reset();
        self.banned = banned.to_vec();
        for round in [Status::Open, Status::Possible, Status::Blocked] {
            self.round = round;
            match round {
                Status::Open => footholds.iter().for_each(|&foothold| self.reach(foothold, None, 0, foothold)),
                Status::Possible => self.ready.extend(self.doubtful.drain(..).map(Reverse)),
                _ => self.waive_guards(),
            }
            if self.spread(goal) {
                break;
            }
        }
        self.reached[goal]
    }

    pub fn reached(&self, fact: FactId) -> Option<Reached> {
        self.reached[fact]
    }

    /// Everything that the last run reached, in order.
    pub fn holdings(&self) -> impl Iterator<Item = (Fact, Reached)> {
        self.order.iter().filter_map(|&fact| Some((self.graph.fact(fact), self.reached[fact]?)))
    }

    fn reset(&mut self) {
        for &fact in &self.order[..self.followed] {
            self.graph.needed_by(fact).for_each(|step| self.unmet[step] = self.needs[step]);
        }
        self.order.drain(..).for_each(|fact| self.reached[fact] = None);
        self.followed = 0;
        self.ready.clear();
        self.doubtful.clear();
    }

    fn waive_guards(&mut self) {
        for index in 0..self.guards.len() {
            self.reach(self.guards[index], None, 0, self.guards[index]);
        }
    }

    fn reach(&mut self, fact: FactId, proof: Option<StepId>, cost: Cost, source: FactId) {
        if self.reached[fact].is_none() && !self.banned.contains(&fact) {
            self.reached[fact] = Some(Reached { status: self.round, proof, cost, source });
            self.order.push(fact);
        }
    }

    /// Takes the cheapest step that is ready, again and again. Says whether the goal was reached.
    fn spread(&mut self, goal: FactId) -> bool {
        loop {
            while self.reached[goal].is_none() && self.followed < self.order.len() {
                self.followed += 1;
                self.follow(self.order[self.followed - 1]);
            }
            if self.reached[goal].is_some() {
                return true;
            }
            let Some(Reverse((cost, step))) = self.ready.pop() else { return false };
            self.graph.gives(step).for_each(|given| self.reach(given, Some(step), cost, given));
        }
    }

    fn follow(&mut self, fact: FactId) {
        let graph = self.graph;
        let Some(Reached { cost, source, .. }) = self.reached[fact] else { return };
        for step in graph.needed_by(fact) {
            self.unmet[step] -= 1;
            if self.unmet[step] > 0 {
                continue;
            }
            let alone = self.needs[step] == 1;
            let total = self.costs[step].saturating_add(if alone { cost } else { self.cost_of_needs(step) });
            if self.round == Status::Open && graph.steps[step].doubt.is_some() {
                self.doubtful.push((total, step));
            } else if total == cost {
                // It costs nothing more, so nothing in the queue can come before it.
                graph.gives(step).for_each(|given| self.reach(given, Some(step), total, source));
            } else {
                self.ready.push(Reverse((total, step)));
            }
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

/// The reference for [`Search`]: applies every step until nothing changes, with no costs and no counters.
#[cfg(test)]
pub fn naive_statuses(graph: &Graph, footholds: &[FactId]) -> Vec<Status> {
    let mut statuses = vec![Status::None; graph.facts().len()];
    for round in [Status::Open, Status::Possible, Status::Blocked] {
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
