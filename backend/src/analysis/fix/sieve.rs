//! Tells which of many footholds reach the goal, without finding their paths.
//!
//! A search for each would cover the same ground again and again. Holdings only grow, so here they share it: whoever
//! gets a fact that is known to be enough has won, and whoever adds nothing decisive to those who lost has lost.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::ground::Problem;
use crate::attack::{Fact, FactId, Status, StepId};
use crate::graph::Edge;
use crate::model::Table;

pub struct BatchReachability<'a> {
    field: Field<'a>,
    /// All that some starts lead to when they are pooled. It has no winning fact.
    losers: Holdings,
    spare: Holdings,
}

/// The graph, as paths of one strength may use it.
struct Field<'a> {
    ground: &'a Problem<'a>,
    cuts: &'a FxHashSet<Edge>,
    bar: Status,
    /// Facts that are each enough to reach the goal.
    winning: Table<FactId, bool>,
}

/// Each fact in the order of its getting, with its source: the last one before it that is enough to get it, if any.
#[derive(Clone)]
struct Holdings {
    order: Vec<(FactId, Option<Place>)>,
    places: Table<FactId, Option<Place>>,
}

/// Indexes `Holdings::order`.
type Place = u32;

impl<'a> BatchReachability<'a> {
    /// For the paths that are as strong as `bar`, and do without the `cuts`.
    pub fn new(ground: &'a Problem<'a>, cuts: &'a FxHashSet<Edge>, bar: Status) -> Self {
        let facts = || ground.graph.facts();
        let mut field = Field { ground, cuts, bar, winning: facts().map(|_| false).collect() };
        ground.goal.iter().for_each(|&(goal, _)| field.win(goal));
        let losers = Holdings { order: Vec::new(), places: facts().map(|_| None).collect() };
        Self { field, spare: losers.clone(), losers }
    }

    /// The first of the foothold's starts that has a path.
    pub fn start(&mut self, foothold: usize) -> Option<&'a [FactId]> {
        self.field.ground.starts[foothold].iter().map(Vec::as_slice).find(|start| self.wins(start))
    }

    pub fn reaches(&mut self, foothold: usize) -> bool {
        self.start(foothold).is_some()
    }

    fn wins(&mut self, start: &[FactId]) -> bool {
        let is_known = |field: &Field<'_>| start.iter().any(|&fact| field.winning[fact]);
        if is_known(&self.field) {
            return true;
        }
        let pooled = self.losers.order.len();
        if !self.field.spread(&mut self.losers, start) {
            return false;
        }
        self.losers.truncate(pooled);
        // It may have won only with the others' help.
        self.spare.truncate(0);
        let wins = is_known(&self.field) || self.field.spread(&mut self.spare, start);
        if !wins {
            std::mem::swap(&mut self.losers, &mut self.spare);
        }
        wins
    }
}

impl<'a> Field<'a> {
    fn allows(&self, step: StepId) -> bool {
        self.bar > Status::Open || self.ground.graph.steps[step].doubt.is_none()
    }

    /// The step's needs, without the guards if those are waived.
    fn needs(&self, step: StepId) -> impl Iterator<Item = FactId> + use<'a> {
        let (graph, waives) = (self.ground.graph, self.bar >= Status::Blocked);
        graph.needs(step).filter(move |&need| !(waives && matches!(graph.fact(need), Fact::GuardOff(_))))
    }

    /// Marks the fact as winning, and each that leads to it by steps with no other need.
    fn win(&mut self, fact: FactId) {
        let mut won = vec![fact];
        while let Some(fact) = won.pop() {
            if std::mem::replace(&mut self.winning[fact], true) {
                continue;
            }
            for step in self.ground.graph.given_by(fact) {
                let mut needs = self.needs(step);
                if let (Some(need), None) = (needs.next(), needs.next())
                    && !self.winning[need]
                    && self.allows(step)
                    && !self.cuts.contains(&(step, fact))
                {
                    won.push(need);
                }
            }
        }
    }

    /// Adds what the start leads to, until that is a winning fact, whose sources then win too. It says whether it came
    /// to one.
    fn spread(&mut self, holdings: &mut Holdings, start: &[FactId]) -> bool {
        let Problem { graph, goal: Some((_, distances)), guards, .. } = self.ground else { return false };
        let waived = guards.iter().take_while(|_| self.bar >= Status::Blocked && holdings.order.is_empty());
        let mut waiting: VecDeque<_> = waived.chain(start).map(|&fact| (fact, None)).collect();
        while let Some((fact, source)) = waiting.pop_front() {
            if !holdings.add(fact, source) {
                continue;
            }
            for step in graph.needed_by(fact) {
                // Of many needs, the last tends to be met last.
                if !(graph.steps[step].needs.iter().rev().all(|&need| holdings.has(need)) && self.allows(step)) {
                    continue;
                }
                let source = holdings.common_source(self.needs(step));
                for given in graph.gives(step).filter(|&given| !holdings.has(given) && distances.bear_on_goal(given)) {
                    if self.cuts.contains(&(step, given)) {
                        continue;
                    }
                    if self.winning[given] {
                        holdings.sources(source).for_each(|source| self.win(source));
                        return true;
                    }
                    waiting.push_back((given, source));
                }
            }
        }
        false
    }
}

impl Holdings {
    fn has(&self, fact: FactId) -> bool {
        self.places[fact].is_some()
    }

    /// Says whether the fact is new.
    fn add(&mut self, fact: FactId, source: Option<Place>) -> bool {
        let is_new = !self.has(fact);
        if is_new {
            self.places[fact] = Some(self.order.len() as Place);
            self.order.push((fact, source));
        }
        is_new
    }

    /// The last fact that is enough to get all of these.
    fn common_source(&self, facts: impl Iterator<Item = FactId>) -> Option<Place> {
        let meet = |mut one: Option<Place>, mut other: Option<Place>| {
            while one? != other? {
                (one, other) = (one.min(other), self.order[one.max(other)? as usize].1);
            }
            one
        };
        facts.map(|fact| self.places[fact]).reduce(meet)?
    }

    /// The fact at the place, its source, and so on.
    fn sources(&self, place: Option<Place>) -> impl Iterator<Item = FactId> {
        let at = |place: Option<Place>| Some(self.order[place? as usize]);
        std::iter::successors(at(place), move |&(_, source)| at(source)).map(|(fact, _)| fact)
    }

    /// Takes back all but the first facts.
    fn truncate(&mut self, kept: usize) {
        self.order.drain(kept..).for_each(|(fact, _)| self.places[fact] = None);
    }
}
