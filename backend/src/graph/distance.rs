//! How near each fact is to a goal, at best.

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
        let compute = || Arc::new(indexed(self, measure(self, goals)));
        match *goals {
            [goal] if self.fact(goal) == Fact::ClusterAdmin => self.to_admin.get_or_init(compute).clone(),
            _ => compute(),
        }
    }

    /// With no goal, every fact is equally near.
    pub(super) fn distances_without_goal(&self) -> &Distances {
        self.without_goal.get_or_init(|| indexed(self, self.facts().map(|_| Some(0)).collect()))
    }
}

fn indexed(graph: &Graph, facts: Table<FactId, Option<u8>>) -> Distances {
    Distances { index: index(graph, &facts), facts }
}

/// The fewest steps from each fact to one of the goals, up to the last step that escalates.
pub fn escalations_to(graph: &Graph, mut goals: Vec<FactId>) -> Table<FactId, Option<u8>> {
    let (mut seen, mut next) = (FixedBitSet::with_capacity(graph.steps.len()), 0);
    while let Some(&fact) = goals.get(next) {
        let steps = graph.given_by(fact).filter(|&step| !seen.put(step.index()) && !graph.steps[step].escalates());
        goals.extend(steps.flat_map(|step| graph.needs(step)));
        next += 1;
    }
    measure(graph, &goals)
}

fn measure(graph: &Graph, goals: &[FactId]) -> Table<FactId, Option<u8>> {
    let mut facts: Table<FactId, Option<u8>> = graph.facts().map(|_| None).collect();
    let mut seen = FixedBitSet::with_capacity(graph.steps.len());
    // The facts that are so many steps further off than the nearest that are left.
    let (mut rings, mut distance) = (VecDeque::from([goals.to_vec()]), 0_u8);
    while let Some(nearest) = rings.front_mut() {
        let Some(fact) = nearest.pop() else {
            rings.pop_front();
            distance = distance.saturating_add(1);
            continue;
        };
        if facts[fact].is_some() {
            continue;
        }
        facts[fact] = Some(distance);
        for step in graph.given_by(fact).filter(|step| !seen.put(step.index())) {
            let weight = graph.steps[step].variant().map_or(0, |variant| variant.weight as usize);
            rings.resize_with(rings.len().max(weight + 1), Vec::new);
            rings[weight].extend(graph.needs(step));
        }
    }
    facts
}
