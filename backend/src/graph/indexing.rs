//! Builds the search's index for one goal.

use fixedbitset::FixedBitSet;

use super::and_or::{Graph, adjacency};
use super::search_index::{Cost, IndexedStep, Output, STEP, SearchIndex};
use crate::attack::{Fact, FactId, Step, StepId};
use crate::model::{Id, Table};

/// `distances` has none for a fact from which the goal cannot be reached.
pub fn index(graph: &Graph, distances: &Table<FactId, Option<u8>>) -> SearchIndex {
    let mut outputs = Vec::new();
    let mut triggers = Vec::new();
    let index_step = |(id, step): (StepId, &Step)| {
        let first = outputs.len();
        outputs.extend(graph.gives(id).filter_map(|fact| Some(Output { distance: distances[fact]?, fact })));
        // A step that cannot lead to the goal gets no trigger, so the search never looks at it.
        if outputs.len() == first {
            return IndexedStep::default();
        }
        outputs[first..].sort_unstable();
        if let Some(fact) = trigger(graph, id) {
            triggers.push((fact.index() as u32, id.index() as u32));
        }
        IndexedStep {
            cost: step.variant().map_or(0, |variant| variant.weight * STEP + variant.disruption() as Cost),
            has_precondition: step.precondition.is_some(),
            escalates: step.escalates(),
            has_one_need: graph.needs(id).len() == 1,
            outputs: first as u32..outputs.len() as u32,
        }
    };
    let steps = graph.steps.iter().map(index_step).collect();
    let triggers = adjacency(triggers, graph.facts().len());
    let mut index = SearchIndex { steps, pruned_outputs: outputs.clone(), outputs, triggers };
    let any_node = [Fact::AnyNode { windows: false }, Fact::AnyNode { windows: true }, Fact::AnyKubelet];
    for fact in any_node.into_iter().filter_map(|fact| graph.find(fact)) {
        for step in graph.needed_by(fact) {
            prune_outputs(&mut index, graph, step);
        }
    }
    index
}

/// Ranks each of the step's outputs only by what it adds to the outputs before it.
fn prune_outputs(index: &mut SearchIndex, graph: &Graph, step: StepId) {
    let mut seen = FixedBitSet::with_capacity(graph.facts().len());
    let mut pruned = index.outputs_of(step).to_vec();
    for output in &mut pruned {
        output.distance = distance_by_new_facts(index, graph, *output, &mut seen);
    }
    pruned.sort_unstable();
    let first = index.steps[step].outputs.start as usize;
    index.pruned_outputs[first..][..pruned.len()].copy_from_slice(&pruned);
}

/// The output's distance to the goal through facts that are not in `seen`. All that it implies is added to `seen`.
fn distance_by_new_facts(index: &SearchIndex, graph: &Graph, output: Output, seen: &mut FixedBitSet) -> u8 {
    let mut unvisited = vec![output];
    let mut nearest = u8::MAX;
    while let Some(Output { distance, fact }) = unvisited.pop() {
        if distance == 0 {
            return 0;
        }
        for step in graph.needed_by(fact) {
            let indexed = &index.steps[step];
            let outputs = index.outputs_of(step);
            if indexed.has_one_need && graph.steps[step].variant().is_none() {
                unvisited.extend(outputs.iter().filter(|implied| !seen.put(implied.fact.index())));
            } else if let Some(next) = outputs.first() {
                nearest = nearest.min(next.distance.saturating_add((indexed.cost / STEP) as u8));
            }
        }
    }
    nearest
}

/// The need that the fewest other steps share. Every pod theft needs a held node, but only one victim's needs that
/// victim's pod recreated, so holding a node triggers none of them. The last round of the search waives the guards
/// without triggering anything, so a guard triggers only a step that needs nothing else.
fn trigger(graph: &Graph, step: StepId) -> Option<FactId> {
    graph.needs(step).min_by_key(|&need| (matches!(graph.fact(need), Fact::GuardOff(_)), graph.needed_by(need).len()))
}
