//! The search's index for one goal: the steps that can lead to it, with what they give sorted by distance.

use std::ops::Range;

use petgraph::csr::Csr;

use crate::attack::{FactId, StepId};
use crate::model::{Id, Table};

/// The number of steps in the high half, and their disruption in the low half. Both are summed over all needs.
pub type Cost = u32;
/// The cost of one step that disrupts nothing.
pub const STEP: Cost = 1 << 16;

/// The A* heuristic: the fewest steps from each fact to the goal, if every step needed only one of its facts.
///
/// It never overestimates, so it can order and prune the search. It cannot decide that the goal is reached.
pub struct Distances {
    /// Absent for a fact from which the goal cannot be reached.
    pub(super) facts: Table<FactId, Option<u8>>,
    pub(super) index: SearchIndex,
}

impl Distances {
    /// Whether the fact can be part of a path to the goal.
    pub fn bear_on_goal(&self, fact: FactId) -> bool {
        self.facts[fact].is_some()
    }

    pub(super) fn of_fact(&self, fact: FactId) -> Option<u8> {
        self.facts[fact]
    }
}

/// A fact that a step gives, and how far that fact is from the goal.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Output {
    pub distance: u8,
    pub fact: FactId,
}

#[derive(Default)]
pub struct IndexedStep {
    pub cost: Cost,
    pub has_precondition: bool,
    pub escalates: bool,
    pub has_one_need: bool,
    /// Indexes `SearchIndex::outputs`, nearest to the goal first.
    pub outputs: Range<u32>,
}

pub struct SearchIndex {
    pub steps: Table<StepId, IndexedStep>,
    pub outputs: Vec<Output>,
    /// The same outputs, but each node of "any node" is ranked only by what it adds to the nodes before it. Without
    /// this, every search that reaches "any node" would expand thousands of kubelets for what they all have in common.
    pub pruned_outputs: Vec<Output>,
    /// From each fact to the steps that the search first looks at when it reaches that fact.
    pub triggers: Csr,
}

impl SearchIndex {
    pub fn outputs_of(&self, step: StepId) -> &[Output] {
        let Range { start, end } = self.steps[step].outputs;
        &self.outputs[start as usize..end as usize]
    }

    /// The steps that are first looked at once this fact is reached, in order.
    pub fn triggered_by(&self, fact: FactId) -> impl Iterator<Item = StepId> {
        self.triggers.neighbors_slice(fact.index() as u32).iter().map(|&step| StepId::new(step as usize))
    }
}
