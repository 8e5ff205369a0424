//! Computes the A* heuristic: a lower bound on the number of steps from each fact to a goal.

use std::collections::VecDeque;
use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::and_or::Graph;
use super::indexing::index;
use super::search_index::Distances;
use crate::attack::{Fact, FactId};
use crate::model::{Id, Table};

impl Graph {
    /// The distances to the nearest of the goals.
    pub fn distances(&self, goals: &[FactId]) -> Arc<Distances> {
        let compute = || Arc::new(with_index(self, distances_to(self, goals)));
        match *goals {
            [goal] if self.fact(goal) == Fact::ClusterAdmin => self.to_admin.get_or_init(compute).clone(),
            _ => compute(),
        }
    }

    /// With no goal, every fact is equally near.
    pub(super) fn distances_without_goal(&self) -> &Distances {
        self.without_goal.get_or_init(|| with_index(self, self.facts().map(|_| Some(0)).collect()))
    }
}

fn with_index(graph: &Graph, facts: Table<FactId, Option<u8>>) -> Distances {
    Distances { index: index(graph, &facts), facts }
}

/// The fewest steps from each fact to one of the goals. Steps after the last one that escalates are not counted.
pub fn escalations_to(graph: &Graph, mut goals: Vec<FactId>) -> Table<FactId, Option<u8>> {
    let mut seen = FixedBitSet::with_capacity(graph.steps.len());
    let mut next = 0;
    // A fact that leads to a goal without any escalation counts as a goal too.
    while let Some(&fact) = goals.get(next) {
        for step in graph.given_by(fact) {
            let was_seen = seen.put(step.index());
            if !was_seen && !graph.steps[step].escalates() {
                goals.extend(graph.needs(step));
            }
        }
        next += 1;
    }
    distances_to(graph, &goals)
}

/// Dijkstra's algorithm with a bucket queue, backwards from the goals, as if each step needed only one of its facts.
fn distances_to(graph: &Graph, goals: &[FactId]) -> Table<FactId, Option<u8>> {
    let mut facts: Table<FactId, Option<u8>> = graph.facts().map(|_| None).collect();
    let mut seen = FixedBitSet::with_capacity(graph.steps.len());
    // `buckets[n]` has the facts that are `distance + n` steps from a goal.
    let mut buckets = VecDeque::from([goals.to_vec()]);
    let mut distance = 0_u8;
    while let Some(nearest) = buckets.front_mut() {
        let Some(fact) = nearest.pop() else {
            buckets.pop_front();
            distance = distance.saturating_add(1);
            continue;
        };
        if facts[fact].is_some() {
            continue;
        }
        facts[fact] = Some(distance);
        for step in graph.given_by(fact).filter(|step| !seen.put(step.index())) {
            let weight = graph.steps[step].variant().map_or(0, |variant| variant.weight as usize);
            buckets.resize_with(buckets.len().max(weight + 1), Vec::new);
            buckets[weight].extend(graph.needs(step));
        }
    }
    facts
}
