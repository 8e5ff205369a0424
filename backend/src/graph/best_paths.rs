//! Finds the best path from each of many starts.
//!
//! The search learns that a start has no open path only by reaching all that the start leads to. Where thousands of
//! starts lead to one another, that takes quadratic time. So the starts whose search is long share a sweep, which tells
//! what each of them reaches with which status. Their searches then look no further than their paths are long.

use std::sync::Arc;

use super::search::{KnownStatuses, Search};
use super::start_set::StartSet;
use super::sweep::{AtFact, Bound, Sweep};
use crate::attack::{FactId, Status};

/// A search that reaches more facts than this is given up, and its start shares a sweep. The path is the same.
pub const MAX_FACTS_ALONE: usize = 512;

pub struct BestPaths<'s, 'g> {
    pub search: &'s mut Search<'g>,
    /// Sorted. Any one will do.
    pub goals: &'s [FactId],
    pub weakest: Status,
    pub max_facts_alone: usize,
}

impl<'s, 'g> BestPaths<'s, 'g> {
    pub fn new(search: &'s mut Search<'g>, goals: &'s [FactId], weakest: Status) -> Self {
        Self { search, goals, weakest, max_facts_alone: MAX_FACTS_ALONE }
    }

    /// For each start that has a path, what `read` makes of its index, its finished search and the goal that it reached.
    pub fn read_each<T>(
        &mut self,
        starts: &[&[FactId]],
        mut read: impl FnMut(usize, &Search<'g>, FactId) -> T,
    ) -> Vec<Option<T>> {
        let mut results = Vec::with_capacity(starts.len());
        let mut long = Vec::new();
        for (index, start) in starts.iter().enumerate() {
            let found = self.search.run_if_short(start, self.goals, self.weakest, self.max_facts_alone);
            if found.is_err() {
                long.push(index);
            }
            results.push(found.ok().flatten().map(|goal| read(index, self.search, goal)));
        }
        for indexes in long.chunks(StartSet::CAPACITY) {
            let long_starts: Vec<&[FactId]> = indexes.iter().map(|&index| starts[index]).collect();
            let (sweeps, statuses) = self.sweep_with_each_status(&long_starts);
            for (start, status) in statuses.into_iter().enumerate().filter(|&(_, status)| status != Status::None) {
                let found = if status == Status::Open {
                    self.search.run_to_any_until(long_starts[start], self.goals, status)
                } else {
                    let known = KnownStatuses { sweeps: sweeps.clone(), start };
                    self.search.run_with_known_statuses(long_starts[start], self.goals, status, known)
                };
                results[indexes[start]] = found.map(|goal| read(indexes[start], self.search, goal));
            }
        }
        results
    }

    /// The sweeps for `open` and for `possible`, and the status of each start's path. A start takes no part in the sweeps
    /// after the one in which it reaches a goal.
    fn sweep_with_each_status(&self, starts: &[&[FactId]]) -> (Arc<[Sweep; 2]>, Vec<Status>) {
        let subgraph = self.search.subgraph();
        let mut statuses = vec![Status::None; starts.len()];
        let [open, possible, _] = [Status::Open, Status::Possible, Status::Blocked].map(|status| {
            let taking_part = starts.iter().zip(&statuses).map(|(&facts, &known)| {
                (status <= self.weakest && known == Status::None).then_some((facts, Bound::any_length(status)))
            });
            let sweep =
                Sweep::new(subgraph, taking_part, |fact| AtFact::finish_if(self.goals.binary_search(&fact).is_ok()));
            sweep.finished().iter().for_each(|start| statuses[start] = status);
            sweep
        });
        // A goal that is a guard counts as reached once the guards are waived.
        if self.weakest >= Status::Blocked && self.goals.iter().any(|&goal| subgraph.graph.fact(goal).guard().is_some())
        {
            statuses.iter_mut().for_each(|status| *status = Status::Blocked.min(*status));
        }
        (Arc::new([open, possible]), statuses)
    }
}
