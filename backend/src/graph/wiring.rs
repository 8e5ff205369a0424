//! The graph as the search reads it: only what bears on a goal, in the order in which the search wants it.

use std::ops::Range;

use petgraph::csr::Csr;

use super::builder::adjacency;
use super::fact::{Fact, FactId, StepId};
use super::techniques::is_plain;
use super::{Graph, Step};
use crate::cluster::{Id, Table};

/// Steps in the high half and disruption in the low half, each summed over the whole tree of needs.
pub type Cost = u32;
pub const STEP: Cost = 1 << 16;

/// A fact that a step gives, and how far that is from the goal.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Yield {
    pub distance: u8,
    pub fact: FactId,
}

#[derive(Default)]
pub struct Wire {
    pub cost: Cost,
    pub is_doubtful: bool,
    /// It does more than pick up what lies in something that is already held.
    pub escalates: bool,
    pub has_one_need: bool,
    /// Indexes `Wiring::yields`, nearest first.
    pub yields: Range<u32>,
}

pub struct Wiring {
    pub wires: Table<StepId, Wire>,
    pub yields: Vec<Yield>,
    triggers: Csr,
}

impl Wiring {
    /// `distance` is absent for a fact that has no bearing on the goal.
    pub fn new(graph: &Graph, distance: impl Fn(FactId) -> Option<u8>) -> Self {
        let (mut yields, mut triggers) = (Vec::new(), Vec::new());
        let wire = |(id, step): (StepId, &Step)| {
            let first = yields.len();
            yields.extend(graph.gives(id).filter_map(|fact| Some(Yield { distance: distance(fact)?, fact })));
            if yields.len() == first {
                return Wire::default();
            }
            yields[first..].sort_unstable();
            triggers.extend(trigger(graph, id).map(|fact| (fact.index() as u32, id.index() as u32)));
            Wire {
                cost: step.variant().map_or(0, |variant| variant.weight * STEP + variant.disruption() as Cost),
                is_doubtful: step.doubt.is_some(),
                escalates: step.variant().is_some_and(|variant| !is_plain(variant.technique)),
                has_one_need: graph.needs(id).len() == 1,
                yields: first as u32..yields.len() as u32,
            }
        };
        let wires = graph.steps.iter().map(wire).collect();
        Self { wires, yields, triggers: adjacency(triggers, graph.facts().len()) }
    }

    /// The steps that are first looked at once this fact is had, in order.
    pub fn triggered_by(&self, fact: FactId) -> impl Iterator<Item = StepId> {
        self.triggers.neighbors_slice(fact.index() as u32).iter().map(|&step| StepId::new(step as usize))
    }
}

/// The need that the fewest other steps share. Every theft needs a held node, but only one victim's needs that victim
/// displaced, so holding a node wakes none of them. Never a guard, since the last round waives all of those at once.
fn trigger(graph: &Graph, step: StepId) -> Option<FactId> {
    let needs = graph.needs(step).filter(|&need| !matches!(graph.fact(need), Fact::GuardOff(_)));
    needs.min_by_key(|&need| graph.needed_by(need).len())
}
