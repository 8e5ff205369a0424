//! Tells which of many footholds reach the goal, without finding their paths.
//!
//! A search for each foothold would visit the same facts again and again. Reachability is monotone, so two caches are
//! sound. A start that derives a fact which is known to be sufficient for the goal reaches it. A start that does not
//! reach the goal even when combined with earlier failed starts does not reach it alone.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::problem::Problem;
use crate::analysis::query::Goals;
use crate::attack::{Fact, FactId, Status, StepId};
use crate::graph::Edge;
use crate::model::Table;

pub struct BatchReachability<'a> {
    problem: &'a Problem<'a>,
    cuts: &'a FxHashSet<Edge>,
    threshold: Status,
    /// By the index of the problem's goals.
    by_target: FxHashMap<usize, OneTarget<'a>>,
}

struct OneTarget<'a> {
    subgraph: Subgraph<'a>,
    /// The closure of some starts that together do not reach the goal.
    insufficient: Closure,
    /// For the closure of one start alone. It is kept to save allocations.
    scratch: Closure,
}

/// The graph without the cut edges, and without the steps that are too uncertain for the threshold.
struct Subgraph<'a> {
    problem: &'a Problem<'a>,
    goals: &'a Goals,
    cuts: &'a FxHashSet<Edge>,
    threshold: Status,
    /// The facts that are known to be enough, each on its own, to reach the goal.
    sufficient: Table<FactId, bool>,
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

impl<'a> BatchReachability<'a> {
    /// For the paths that are as strong as `threshold`, and do without the `cuts`.
    pub fn new(problem: &'a Problem<'a>, cuts: &'a FxHashSet<Edge>, threshold: Status) -> Self {
        Self { problem, cuts, threshold, by_target: FxHashMap::default() }
    }

    /// The first of the foothold's starts that has a path.
    pub fn start(&mut self, foothold: usize) -> Option<&'a [FactId]> {
        crate::interrupt::check();
        let Self { problem, cuts, threshold, .. } = *self;
        let index = problem.goals_of[foothold];
        let target = self
            .by_target
            .entry(index)
            .or_insert_with(|| OneTarget::new(problem, &problem.goals[index], cuts, threshold));
        problem.starts[foothold].iter().map(Vec::as_slice).find(|start| target.reaches_goal(start))
    }

    pub fn reaches(&mut self, foothold: usize) -> bool {
        self.start(foothold).is_some()
    }
}

impl<'a> OneTarget<'a> {
    fn new(problem: &'a Problem<'a>, goals: &'a Goals, cuts: &'a FxHashSet<Edge>, threshold: Status) -> Self {
        let facts = || problem.graph.facts();
        let mut subgraph = Subgraph { problem, goals, cuts, threshold, sufficient: facts().map(|_| false).collect() };
        for &goal in &goals.facts {
            subgraph.mark_sufficient(goal);
        }
        let insufficient = Closure { order: Vec::new(), positions: facts().map(|_| None).collect() };
        Self { subgraph, scratch: insufficient.clone(), insufficient }
    }

    fn reaches_goal(&mut self, start: &[FactId]) -> bool {
        let has_sufficient_fact = |subgraph: &Subgraph<'_>| start.iter().any(|&fact| subgraph.sufficient[fact]);
        if has_sufficient_fact(&self.subgraph) {
            return true;
        }
        let size_before = self.insufficient.order.len();
        if !self.subgraph.extend_closure(&mut self.insufficient, start) {
            return false;
        }
        self.insufficient.truncate(size_before);
        // It may have reached the goal only with facts of the other starts, so it is tried alone.
        self.scratch.truncate(0);
        let reaches_goal =
            has_sufficient_fact(&self.subgraph) || self.subgraph.extend_closure(&mut self.scratch, start);
        if !reaches_goal {
            std::mem::swap(&mut self.insufficient, &mut self.scratch);
        }
        reaches_goal
    }
}

impl<'a> Subgraph<'a> {
    fn allows(&self, step: StepId) -> bool {
        self.threshold > Status::Open || self.problem.graph.steps[step].precondition.is_none()
    }

    /// The step's needs, without the guards if those are waived.
    fn needs(&self, step: StepId) -> impl Iterator<Item = FactId> + use<'a> {
        let graph = self.problem.graph;
        let ignores_guards = self.threshold >= Status::Blocked;
        graph.needs(step).filter(move |&need| !(ignores_guards && matches!(graph.fact(need), Fact::GuardOff(_))))
    }

    /// Marks the fact as sufficient, and each that leads to it by steps with no other need.
    fn mark_sufficient(&mut self, fact: FactId) {
        let mut pending = vec![fact];
        while let Some(fact) = pending.pop() {
            if std::mem::replace(&mut self.sufficient[fact], true) {
                continue;
            }
            for step in self.problem.graph.given_by(fact) {
                let mut needs = self.needs(step);
                if let (Some(need), None) = (needs.next(), needs.next())
                    && !self.sufficient[need]
                    && self.allows(step)
                    && !self.cuts.contains(&(step, fact))
                {
                    pending.push(need);
                }
            }
        }
    }

    /// Forward chaining from the start. It stops and returns true at the first sufficient fact, whose sources are then
    /// marked as sufficient too.
    fn extend_closure(&mut self, closure: &mut Closure, start: &[FactId]) -> bool {
        let Problem { graph, guards, .. } = self.problem;
        let distances = &self.goals.distances;
        let assumed =
            if self.threshold >= Status::Blocked && closure.order.is_empty() { guards.as_slice() } else { &[] };
        let mut queue: VecDeque<_> = assumed.iter().chain(start).map(|&fact| (fact, None)).collect();
        while let Some((fact, source)) = queue.pop_front() {
            if !closure.add(fact, source) {
                continue;
            }
            for step in graph.needed_by(fact) {
                // Of many needs, the last tends to be met last.
                if !(graph.steps[step].needs.iter().rev().all(|&need| closure.has(need)) && self.allows(step)) {
                    continue;
                }
                let source = closure.common_source(self.needs(step));
                for given in graph.gives(step).filter(|&given| !closure.has(given) && distances.bear_on_goal(given)) {
                    if self.cuts.contains(&(step, given)) {
                        continue;
                    }
                    if self.sufficient[given] {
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
