//! How near each fact is to a goal, at best.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Graph;
use super::fact::{FactId, StepId};
use crate::cluster::Table;

/// The distance of what has no bearing on the goal.
pub const UNREACHABLE: u8 = u8::MAX;

/// The fewest steps to the goal if each step needed only one of its facts. Being too hopeful, this can rule a fact
/// out and order the rest, but never decide that the goal is reached.
pub struct Distances {
    facts: Table<FactId, u8>,
    steps: Table<StepId, u8>,
}

impl Distances {
    pub fn to(graph: &Graph, goal: FactId) -> Self {
        Self::to_any(graph, &[goal])
    }

    /// To the nearest of the goals.
    pub fn to_any(graph: &Graph, goals: &[FactId]) -> Self {
        let mut facts: Table<FactId, u8> = graph.facts().map(|_| UNREACHABLE).collect();
        let mut steps: Table<StepId, u8> = graph.steps.ids().map(|_| UNREACHABLE).collect();
        let mut nearest: BinaryHeap<_> = goals.iter().map(|&goal| Reverse((0, goal))).collect();
        while let Some(Reverse((distance, fact))) = nearest.pop() {
            if facts[fact] != UNREACHABLE {
                continue;
            }
            facts[fact] = distance;
            for id in graph.given_by(fact) {
                if steps[id] == UNREACHABLE {
                    steps[id] = distance;
                    let step = &graph.steps[id];
                    let before = u32::from(distance) + step.variant().map_or(0, |variant| variant.weight);
                    let before = before.min(u32::from(UNREACHABLE - 1)) as u8;
                    nearest.extend(step.needs.iter().map(|&need| Reverse((before, need))));
                }
            }
        }
        Self { facts, steps }
    }

    pub fn bear_on_goal(&self, fact: FactId) -> bool {
        self.facts[fact] != UNREACHABLE
    }

    pub(super) fn of_fact(&self, fact: FactId) -> u8 {
        self.facts[fact]
    }

    /// That of the nearest fact that the step gives.
    pub(super) fn after_step(&self, step: StepId) -> u8 {
        self.steps[step]
    }
}
