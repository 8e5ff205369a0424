//! The part of the graph that a search may use.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;

use super::and_or::Graph;
use super::search_index::Distances;
use crate::attack::{FactId, StepId};
use crate::model::Id;

/// A step, and one of the facts that it gives.
pub type Edge = (StepId, FactId);

#[derive(Clone, Copy)]
pub struct Subgraph<'g> {
    pub graph: &'g Graph,
    /// The facts that cannot lead to its goal are left out.
    pub distances: &'g Distances,
    pub cuts: Option<&'g FxHashSet<Edge>>,
    /// By the index of each step.
    pub avoided: Option<&'g FixedBitSet>,
}

impl<'g> Subgraph<'g> {
    /// Without `distances`, it is the whole graph.
    pub fn new(graph: &'g Graph, distances: Option<&'g Distances>) -> Self {
        let distances = distances.unwrap_or_else(|| graph.distances_without_goal());
        Self { graph, distances, cuts: None, avoided: None }
    }

    pub fn without(self, cuts: &'g FxHashSet<Edge>) -> Self {
        Self { cuts: Some(cuts), ..self }
    }

    pub(super) fn is_cut(self, edge: Edge) -> bool {
        self.cuts.is_some_and(|cuts| cuts.contains(&edge))
    }

    pub(super) fn is_avoided(self, step: StepId) -> bool {
        self.avoided.is_some_and(|avoided| avoided.contains(step.index()))
    }
}
