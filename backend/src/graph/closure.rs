//! Computes all that each of many footholds reaches, exactly, without repeating the work that they have in common.
//!
//! A *hub* is a fact that leads straight to many others, such as cluster admin or "any Secret". No fact is retracted, so
//! what follows from a foothold is what follows from its hubs, and then whatever the foothold adds to that. Footholds
//! are sorted by their hubs, the most common first, and each keeps the facts of the hubs that it shares with the last.

use std::cmp::Reverse;
use std::collections::VecDeque;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::and_or::Graph;
use crate::attack::{Fact, FactId, Status, StepId};
use crate::model::Id;

/// What an attacker holds at once.
pub struct Start {
    pub facts: Vec<FactId>,
    /// A status with which it is known to reach cluster admin. Knowing that only saves time.
    pub to_admin: Status,
}

pub struct Closures<'g> {
    graph: &'g Graph,
    hubs: FixedBitSet,
}

/// A hub whose consequences are held.
struct Level<S> {
    hub: FactId,
    /// How many facts were held before it.
    held_before: usize,
    set: S,
}

impl<'g> Closures<'g> {
    /// A hub leads to at least `hub_fan_out` facts. That number affects only the speed.
    pub fn new(graph: &'g Graph, hub_fan_out: usize) -> Self {
        let mut hubs = FixedBitSet::with_capacity(graph.facts().len());
        hubs.extend(
            graph.facts().filter(|&(fact, _)| graph.fan_out(fact) >= hub_fan_out).map(|(fact, _)| fact.index()),
        );
        Self { graph, hubs }
    }

    /// For each start, disjoint sets whose union is all that it reaches with a path as strong as `threshold`.
    /// `intern` gives a set of facts its id, and is called once for a set that several starts share.
    pub fn of_each<S: Copy>(
        &self,
        starts: &[Start],
        threshold: Status,
        mut intern: impl FnMut(&[FactId]) -> S,
    ) -> Vec<Vec<S>> {
        let mut held = Held::new(self.graph, threshold);
        let hubs = self.hubs_of_each(starts, &mut held);
        let mut order: Vec<usize> = (0..starts.len()).collect();
        order.sort_by_key(|&start| &hubs[start]);

        let mut sets = vec![Vec::new(); starts.len()];
        let mut levels: Vec<Level<S>> = Vec::new();
        for start in order {
            crate::interrupt::check();
            let shared = levels.iter().zip(&hubs[start]).take_while(|(level, hub)| level.hub == **hub).count();
            if let Some(first_other) = levels.get(shared) {
                held.truncate(first_other.held_before);
            }
            levels.truncate(shared);
            for &hub in &hubs[start][shared..] {
                let held_before = held.order.len();
                levels.push(Level { hub, held_before, set: intern(held.extend(&[hub], |_| true)) });
            }
            let held_before = held.order.len();
            let own = intern(held.extend(&starts[start].facts, |_| true));
            held.truncate(held_before);
            sets[start] = levels.iter().map(|level| level.set).chain([own]).collect();
        }
        sets
    }

    /// The first hubs that each start comes to, with those that the most starts have first.
    fn hubs_of_each(&self, starts: &[Start], held: &mut Held<'_>) -> Vec<Vec<FactId>> {
        let admin = self.graph.find(Fact::ClusterAdmin);
        let is_hub = |fact: FactId| self.hubs.contains(fact.index());
        let mut all = Vec::with_capacity(starts.len());
        let mut counts: FxHashMap<FactId, usize> = FxHashMap::default();
        for start in starts {
            let hubs: Vec<FactId> = if start.to_admin <= held.threshold {
                admin.into_iter().collect()
            } else {
                held.extend(&start.facts, |fact| !is_hub(fact)).iter().copied().filter(|&fact| is_hub(fact)).collect()
            };
            held.truncate(0);
            for &hub in &hubs {
                *counts.entry(hub).or_default() += 1;
            }
            all.push(hubs);
        }
        for hubs in &mut all {
            hubs.sort_by_key(|hub| (Reverse(counts[hub]), *hub));
        }
        all
    }
}

/// The facts that have been derived, as a stack.
struct Held<'g> {
    graph: &'g Graph,
    threshold: Status,
    facts: FixedBitSet,
    order: Vec<FactId>,
}

impl<'g> Held<'g> {
    fn new(graph: &'g Graph, threshold: Status) -> Self {
        Self { graph, threshold, facts: FixedBitSet::with_capacity(graph.facts().len()), order: Vec::new() }
    }

    /// Forward chaining. It returns the facts that are new.
    fn extend(&mut self, facts: &[FactId], should_expand: impl Fn(FactId) -> bool) -> &[FactId] {
        let graph = self.graph;
        let held_before = self.order.len();
        let mut queue: VecDeque<FactId> = facts.iter().copied().collect();
        while let Some(fact) = queue.pop_front() {
            if self.facts.put(fact.index()) {
                continue;
            }
            self.order.push(fact);
            if should_expand(fact) {
                for step in graph.needed_by(fact).filter(|&step| self.can_take(step)) {
                    queue.extend(graph.gives(step).filter(|given| !self.facts.contains(given.index())));
                }
            }
        }
        &self.order[held_before..]
    }

    fn can_take(&self, step: StepId) -> bool {
        let step = &self.graph.steps[step];
        let is_waived = |need| self.threshold == Status::Blocked && self.graph.fact(need).guard().is_some();
        // Of many needs, the last tends to be met last.
        (self.threshold > Status::Open || step.precondition.is_none())
            && step.needs.iter().rev().all(|&need| self.facts.contains(need.index()) || is_waived(need))
    }

    fn truncate(&mut self, kept: usize) {
        for fact in self.order.drain(kept..) {
            self.facts.remove(fact.index());
        }
    }
}
