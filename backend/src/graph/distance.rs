//! How near each fact is to a goal, at best.

use std::collections::VecDeque;

use fixedbitset::FixedBitSet;

use super::Graph;
use super::fact::FactId;
use super::wiring::Wiring;
use crate::cluster::{Id, Table};

/// The fewest steps to the goal if each step needed only one of its facts. Being too hopeful, this can rule a fact
/// out and order the rest, but never decide that the goal is reached.
pub struct Distances {
    /// Absent for what has no bearing on the goal.
    facts: Table<FactId, Option<u8>>,
    pub(super) wiring: Wiring,
}

impl Distances {
    /// To the nearest of the goals.
    pub(super) fn to_any(graph: &Graph, goals: &[FactId]) -> Self {
        Self::new(graph, measure(graph, goals))
    }

    /// With no goal, everything is equally near.
    pub(super) fn level(graph: &Graph) -> Self {
        Self::new(graph, graph.facts().map(|_| Some(0)).collect())
    }

    fn new(graph: &Graph, facts: Table<FactId, Option<u8>>) -> Self {
        Self { wiring: Wiring::new(graph, |fact| facts[fact]), facts }
    }

    pub fn bear_on_goal(&self, fact: FactId) -> bool {
        self.facts[fact].is_some()
    }

    pub(super) fn of_fact(&self, fact: FactId) -> Option<u8> {
        self.facts[fact]
    }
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
