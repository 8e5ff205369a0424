//! The graph as the search reads it: only what bears on a goal, in the order in which the search wants it.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use petgraph::csr::Csr;

use super::builder::adjacency;
use super::fact::{Fact, FactId, StepId};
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
    pub escalates: bool,
    pub has_one_need: bool,
    /// Indexes `Wiring::yields`, nearest first.
    pub yields: Range<u32>,
}

pub struct Wiring {
    pub wires: Table<StepId, Wire>,
    pub yields: Vec<Yield>,
    /// The same, but that "any node" gives each node only when what that adds to the nodes before it is near enough.
    /// Else every search that comes to it would take up thousands of kubelets for what they all have in common.
    pub sparing: Vec<Yield>,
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
                escalates: step.escalates(),
                has_one_need: graph.needs(id).len() == 1,
                yields: first as u32..yields.len() as u32,
            }
        };
        let wires = graph.steps.iter().map(wire).collect();
        let mut wiring =
            Self { wires, sparing: yields.clone(), yields, triggers: adjacency(triggers, graph.facts().len()) };
        let wide = [Fact::AnyNode { windows: false }, Fact::AnyNode { windows: true }, Fact::AnyKubelet];
        let steps = wide.into_iter().filter_map(|fact| graph.find(fact)).flat_map(|fact| graph.needed_by(fact));
        steps.for_each(|step| wiring.spare(graph, step));
        wiring
    }

    fn spare(&mut self, graph: &Graph, step: StepId) {
        let mut seen = FixedBitSet::with_capacity(graph.facts().len());
        let spared: Vec<Yield> = (self.yields_of(step).iter())
            .map(|&given| Yield { distance: self.adds(graph, given, &mut seen), ..given })
            .collect();
        let own = &mut self.sparing[self.wires[step].yields.start as usize..][..spared.len()];
        own.copy_from_slice(&spared);
        own.sort_unstable();
    }

    /// The fact's distance to the goal by way of what has not been `seen`, which gains all that the fact includes.
    fn adds(&self, graph: &Graph, given: Yield, seen: &mut FixedBitSet) -> u8 {
        let (mut unread, mut nearest) = (vec![given], u8::MAX);
        while let Some(Yield { distance, fact }) = unread.pop() {
            if distance == 0 {
                return 0;
            }
            for step in graph.needed_by(fact) {
                let (wire, yields) = (&self.wires[step], self.yields_of(step));
                if wire.has_one_need && graph.steps[step].variant().is_none() {
                    unread.extend(yields.iter().filter(|included| !seen.put(included.fact.index())));
                } else if let Some(next) = yields.first() {
                    nearest = nearest.min(next.distance.saturating_add((wire.cost / STEP) as u8));
                }
            }
        }
        nearest
    }

    fn yields_of(&self, step: StepId) -> &[Yield] {
        let Range { start, end } = self.wires[step].yields;
        &self.yields[start as usize..end as usize]
    }

    /// The steps that are first looked at once this fact is had, in order.
    pub fn triggered_by(&self, fact: FactId) -> impl Iterator<Item = StepId> {
        self.triggers.neighbors_slice(fact.index() as u32).iter().map(|&step| StepId::new(step as usize))
    }
}

/// The need that the fewest other steps share. Every theft needs a held node, but only one victim's needs that victim
/// displaced, so holding a node wakes none of them. The last round waives the guards without triggering anything, so
/// a guard triggers only the steps from one guard to another.
fn trigger(graph: &Graph, step: StepId) -> Option<FactId> {
    graph.needs(step).min_by_key(|&need| (matches!(graph.fact(need), Fact::GuardOff(_)), graph.needed_by(need).len()))
}
