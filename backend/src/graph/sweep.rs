//! A breadth-first search from many starts at once. It tells which of them reach each fact, and finds no paths.
//!
//! Each fact has a bit for each start, and a step is taken for all the starts that meet its needs. So starts that meet
//! at a fact share the work beyond it, while each one's result is exactly what it would be alone.

use std::collections::VecDeque;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::holders::Holders;
use super::search_index::STEP;
use super::start_set::StartSet;
use super::subgraph::{Edge, Subgraph};
use crate::attack::{FactId, Status, StepId};

/// How far one start is followed.
#[derive(Clone, Copy)]
pub struct Bound {
    pub weakest: Status,
    /// The longest chain of steps that may end in an escalation. It counts as `Reached::depth` does.
    /// What lies in a pod or a node is picked up beyond this limit too.
    pub max_steps: Option<u32>,
}

impl Bound {
    pub fn any_length(weakest: Status) -> Self {
        Self { weakest, max_steps: None }
    }
}

/// What a sweep does once it has reached a fact.
#[derive(Clone, Copy)]
pub enum AtFact {
    /// The start has arrived, and is followed no further from any fact.
    Finish,
    /// The fact is of no use, and is left out.
    Skip,
    /// It goes on for the starts that have this many steps left, or for all if that is 0. The others do without the fact.
    Continue { steps_needed: u8 },
}

impl AtFact {
    /// For a sweep that asks only which starts reach a goal.
    pub fn finish_if(is_goal: bool) -> Self {
        if is_goal { Self::Finish } else { Self::Continue { steps_needed: 0 } }
    }
}

/// Facts that some starts are about to get.
type Frontier = IndexMap<FactId, StartSet, FxBuildHasher>;

#[derive(Default)]
pub struct Sweep {
    holders: Holders,
    finished: StartSet,
    takes_possible_steps: StartSet,
    waives_guards: StartSet,
    /// For each number of steps, the starts whose `max_steps` is at least that.
    limited: Vec<StartSet>,
    unlimited: StartSet,
}

/// What [`Sweep::add_edges`] has changed.
pub struct Gains {
    facts: Vec<(FactId, StartSet)>,
    finished_before: StartSet,
}

impl Sweep {
    /// Each of at most [`StartSet::CAPACITY`] starts is some facts that an attacker holds at once. One that is `None` only
    /// keeps the numbers of the others.
    pub fn new<'s>(
        subgraph: Subgraph<'_>,
        starts: impl IntoIterator<Item = Option<(&'s [FactId], Bound)>>,
        at_fact: impl Fn(FactId) -> AtFact,
    ) -> Self {
        let mut sweep = Self { holders: Holders::new(subgraph.graph.facts().len()), ..Self::default() };
        let mut frontier = Frontier::default();
        for (index, start) in starts.into_iter().enumerate() {
            let Some((facts, bound)) = start else { continue };
            sweep.set_bound(StartSet::only(index), bound);
            for &fact in facts {
                *frontier.entry(fact).or_default() |= StartSet::only(index);
            }
        }
        sweep.propagate(subgraph, frontier, at_fact, |_, _| {});
        sweep
    }

    pub fn holders(&self, fact: FactId) -> StartSet {
        self.holders.of(fact)
    }

    /// Each fact that some start has reached, in no order.
    pub fn reached(&self) -> impl Iterator<Item = (FactId, StartSet)> {
        self.holders.iter()
    }

    /// The starts that have come to a fact with [`AtFact::Finish`].
    pub fn finished(&self) -> StartSet {
        self.finished
    }

    /// Goes on along edges that were cut, and that the subgraph now has. No start may have a `max_steps`.
    pub fn add_edges(&mut self, subgraph: Subgraph<'_>, edges: &[Edge], at_fact: impl Fn(FactId) -> AtFact) -> Gains {
        let mut frontier = Frontier::default();
        for &(step, given) in edges.iter().filter(|&&(_, given)| subgraph.distances.bear_on_goal(given)) {
            let able = self.able_to_take(subgraph, step, self.unlimited);
            if !able.is_empty() {
                *frontier.entry(given).or_default() |= able;
            }
        }
        let mut gains = Gains { facts: Vec::new(), finished_before: self.finished };
        self.propagate(subgraph, frontier, at_fact, |fact, starts| gains.facts.push((fact, starts)));
        gains
    }

    /// Undoes the last call of [`Self::add_edges`].
    pub fn take_back(&mut self, gains: Gains) {
        for (fact, gained) in gains.facts.into_iter().rev() {
            self.holders.remove(fact, gained);
        }
        self.finished = gains.finished_before;
    }

    fn set_bound(&mut self, start: StartSet, Bound { weakest, max_steps }: Bound) {
        if weakest >= Status::Possible {
            self.takes_possible_steps |= start;
        }
        if weakest >= Status::Blocked {
            self.waives_guards |= start;
        }
        let Some(max_steps) = max_steps.map(|steps| steps as usize) else {
            self.unlimited |= start;
            return;
        };
        self.limited.resize(self.limited.len().max(max_steps + 1), StartSet::default());
        self.limited[..=max_steps].iter_mut().for_each(|starts| *starts |= start);
    }

    /// The starts that may go this many steps.
    fn allowed(&self, steps: usize) -> StartSet {
        self.unlimited | self.limited.get(steps).copied().unwrap_or_default()
    }

    fn propagate(
        &mut self,
        subgraph: Subgraph<'_>,
        first: Frontier,
        at_fact: impl Fn(FactId) -> AtFact,
        mut on_gain: impl FnMut(FactId, StartSet),
    ) {
        // `frontiers[n]` has the facts that take `steps + n` steps.
        let mut frontiers = VecDeque::from([first]);
        let mut steps = 0;
        while let Some(nearest) = frontiers.front_mut() {
            if nearest.is_empty() {
                frontiers.pop_front();
                steps += 1;
                continue;
            }
            crate::interrupt::check();
            for (fact, starts) in std::mem::take(nearest) {
                let gaining = starts - self.holders(fact) - self.finished;
                if gaining.is_empty() {
                    continue;
                }
                self.holders.add(fact, gaining);
                on_gain(fact, gaining);
                match at_fact(fact) {
                    AtFact::Finish => self.finished |= gaining,
                    AtFact::Skip => {}
                    AtFact::Continue { .. } => self.expand(subgraph, (fact, gaining), steps, &mut frontiers, &at_fact),
                }
            }
        }
    }

    /// Takes the steps for which the fact is the last need that the starts get.
    fn expand(
        &self,
        subgraph: Subgraph<'_>,
        (fact, starts): (FactId, StartSet),
        steps: usize,
        frontiers: &mut VecDeque<Frontier>,
        at_fact: &impl Fn(FactId) -> AtFact,
    ) {
        let index = &subgraph.distances.index;
        for step in subgraph.graph.needed_by(fact) {
            let indexed = &index.steps[step];
            let length = (indexed.cost / STEP) as usize;
            let candidates = if indexed.escalates { starts & self.allowed(steps + length) } else { starts };
            if indexed.outputs.is_empty() || candidates.is_empty() {
                continue;
            }
            let able = if indexed.has_one_need {
                self.allowed_to_take(subgraph, step, candidates)
            } else {
                self.able_to_take(subgraph, step, candidates)
            };
            if able.is_empty() {
                continue;
            }
            if frontiers.len() <= length {
                frontiers.resize_with(length + 1, Frontier::default);
            }
            for given in index.outputs_of(step).iter().map(|output| output.fact) {
                let wanting = match at_fact(given) {
                    AtFact::Skip => continue,
                    AtFact::Finish | AtFact::Continue { steps_needed: 0 } => able,
                    AtFact::Continue { steps_needed } => {
                        able & self.allowed(steps + length + usize::from(steps_needed))
                    }
                };
                let lacking = wanting - self.holders(given);
                if !lacking.is_empty() && !subgraph.is_cut((step, given)) {
                    *frontiers[length].entry(given).or_default() |= lacking;
                }
            }
        }
    }

    /// Those of the starts that may take the step, whatever its needs.
    fn allowed_to_take(&self, subgraph: Subgraph<'_>, step: StepId, starts: StartSet) -> StartSet {
        if subgraph.is_avoided(step) {
            StartSet::default()
        } else if subgraph.distances.index.steps[step].has_precondition {
            starts & self.takes_possible_steps
        } else {
            starts
        }
    }

    /// Those of the starts that may take the step, and have all its needs.
    fn able_to_take(&self, subgraph: Subgraph<'_>, step: StepId, starts: StartSet) -> StartSet {
        let graph = subgraph.graph;
        let mut able = self.allowed_to_take(subgraph, step, starts);
        // Of many needs, the last tends to be met last.
        for need in graph.needs(step).rev() {
            if able.is_empty() {
                break;
            }
            let mut having = self.holders(need);
            if !self.waives_guards.is_empty() && graph.fact(need).guard().is_some() {
                having |= self.waives_guards;
            }
            able = able & having;
        }
        able
    }
}
