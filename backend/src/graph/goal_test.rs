//! Tells, for one start after another, whether it reaches a goal. It finds no paths.
//!
//! A search for each start would visit the same facts again and again. Reachability is monotone, so two caches are
//! sound. A start that derives a fact which is known to be sufficient for the goal reaches it. A start that does not
//! reach the goal even when combined with earlier failed starts does not reach it alone.

use std::collections::VecDeque;

use fixedbitset::FixedBitSet;

use super::subgraph::Subgraph;
use crate::attack::{FactId, Status, StepId};
use crate::model::{Id, Table};

pub struct GoalTest<'g> {
    chaining: ForwardChaining<'g>,
    /// The closure of some starts that together do not reach the goal.
    insufficient: Closure,
    /// For the closure of one start alone. It is kept to save allocations.
    scratch: Closure,
}

struct ForwardChaining<'g> {
    subgraph: Subgraph<'g>,
    threshold: Status,
    /// The facts that are known to be enough, each on its own, to reach the goal.
    sufficient: FixedBitSet,
}

/// The facts that follow from a start, in the order of their derivation. Each has its source: the latest earlier fact
/// that is enough to derive it, if any.
#[derive(Clone)]
struct Closure {
    order: Vec<(FactId, Option<Position>)>,
    positions: Table<FactId, Option<Position>>,
}

/// Indexes `Closure::order`.
type Position = u32;

impl<'g> GoalTest<'g> {
    /// For the paths to any of the goals that are as strong as `threshold`.
    pub fn new(subgraph: Subgraph<'g>, goals: &[FactId], threshold: Status) -> Self {
        let facts = || subgraph.graph.facts();
        let mut chaining =
            ForwardChaining { subgraph, threshold, sufficient: FixedBitSet::with_capacity(facts().len()) };
        for &goal in goals {
            chaining.mark_sufficient(goal);
        }
        let insufficient = Closure { order: Vec::new(), positions: facts().map(|_| None).collect() };
        Self { chaining, scratch: insufficient.clone(), insufficient }
    }

    pub fn is_reached_from(&mut self, start: &[FactId]) -> bool {
        crate::interrupt::check();
        if self.chaining.has_sufficient_fact(start) {
            return true;
        }
        let size_before = self.insufficient.order.len();
        if !self.chaining.extend_closure(&mut self.insufficient, start) {
            return false;
        }
        self.insufficient.truncate(size_before);
        // It may have reached the goal only with facts of the other starts, so it is tried alone.
        self.scratch.truncate(0);
        let is_reached =
            self.chaining.has_sufficient_fact(start) || self.chaining.extend_closure(&mut self.scratch, start);
        if !is_reached {
            std::mem::swap(&mut self.insufficient, &mut self.scratch);
        }
        is_reached
    }

    /// The facts that have turned out to be enough, each on its own, by their indexes.
    pub fn into_sufficient_facts(self) -> FixedBitSet {
        self.chaining.sufficient
    }
}

impl ForwardChaining<'_> {
    fn is_sufficient(&self, fact: FactId) -> bool {
        self.sufficient.contains(fact.index())
    }

    fn has_sufficient_fact(&self, start: &[FactId]) -> bool {
        start.iter().any(|&fact| self.is_sufficient(fact))
    }

    fn allows(&self, step: StepId) -> bool {
        let is_too_uncertain =
            self.threshold == Status::Open && self.subgraph.distances.index.steps[step].has_precondition;
        !is_too_uncertain && !self.subgraph.is_avoided(step)
    }

    /// The step's needs, without the guards if those are waived.
    fn needs(&self, step: StepId) -> impl DoubleEndedIterator<Item = FactId> {
        let graph = self.subgraph.graph;
        let waives_guards = self.threshold >= Status::Blocked;
        graph.needs(step).filter(move |&need| !(waives_guards && graph.fact(need).guard().is_some()))
    }

    /// The step's need, if it has just one.
    fn sole_need(&self, step: StepId) -> Option<FactId> {
        let mut needs = self.needs(step);
        let first = needs.next()?;
        needs.next().is_none().then_some(first)
    }

    /// Marks the fact as sufficient, and each that leads to it by steps with no other need.
    fn mark_sufficient(&mut self, fact: FactId) {
        let mut pending = vec![fact];
        while let Some(fact) = pending.pop() {
            if self.sufficient.put(fact.index()) {
                continue;
            }
            for step in self.subgraph.graph.given_by(fact) {
                if let Some(need) = self.sole_need(step)
                    && !self.is_sufficient(need)
                    && self.allows(step)
                    && !self.subgraph.is_cut((step, fact))
                {
                    pending.push(need);
                }
            }
        }
    }

    /// Adds what follows from the start. It stops and returns true at the first sufficient fact, whose sources are then
    /// marked as sufficient too.
    fn extend_closure(&mut self, closure: &mut Closure, start: &[FactId]) -> bool {
        let Subgraph { graph, distances, .. } = self.subgraph;
        let mut queue: VecDeque<_> = start.iter().map(|&fact| (fact, None)).collect();
        while let Some((fact, source)) = queue.pop_front() {
            if !closure.add(fact, source) {
                continue;
            }
            for step in graph.needed_by(fact) {
                let outputs = distances.index.outputs_of(step);
                // Of many needs, the last tends to be met last.
                if outputs.is_empty() || !self.allows(step) || !self.needs(step).rev().all(|need| closure.has(need)) {
                    continue;
                }
                let source = closure.common_source(self.needs(step));
                for given in outputs.iter().map(|output| output.fact) {
                    if closure.has(given) || self.subgraph.is_cut((step, given)) {
                        continue;
                    }
                    if self.is_sufficient(given) {
                        for source in closure.sources(source) {
                            self.mark_sufficient(source);
                        }
                        return true;
                    }
                    queue.push_back((given, source));
                }
            }
        }
        false
    }
}

impl Closure {
    fn has(&self, fact: FactId) -> bool {
        self.positions[fact].is_some()
    }

    /// Says whether the fact is new.
    fn add(&mut self, fact: FactId, source: Option<Position>) -> bool {
        let is_new = !self.has(fact);
        if is_new {
            self.positions[fact] = Some(self.order.len() as Position);
            self.order.push((fact, source));
        }
        is_new
    }

    /// The latest fact that is enough to derive all of these: their lowest common ancestor in the tree of sources.
    fn common_source(&self, facts: impl Iterator<Item = FactId>) -> Option<Position> {
        let common_ancestor = |mut one: Option<Position>, mut other: Option<Position>| {
            while one? != other? {
                (one, other) = (one.min(other), self.order[one.max(other)? as usize].1);
            }
            one
        };
        facts.map(|fact| self.positions[fact]).reduce(common_ancestor)?
    }

    /// The fact at the position, its source, and so on.
    fn sources(&self, position: Option<Position>) -> impl Iterator<Item = FactId> {
        let at = |position: Option<Position>| Some(self.order[position? as usize]);
        std::iter::successors(at(position), move |&(_, source)| at(source)).map(|(fact, _)| fact)
    }

    /// Forgets all but the first `kept` facts.
    fn truncate(&mut self, kept: usize) {
        for (fact, _) in self.order.drain(kept..) {
            self.positions[fact] = None;
        }
    }
}
