//! Tells which of a problem's footholds reach their goals, without finding their paths.

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::problem::Problem;
use crate::attack::{FactId, Status};
use crate::graph::{Edge, GoalTest};

pub struct BatchReachability<'a> {
    problem: &'a Problem<'a>,
    cuts: &'a FxHashSet<Edge>,
    threshold: Status,
    /// By the index of the problem's goals.
    by_target: FxHashMap<usize, GoalTest<'a>>,
}

impl<'a> BatchReachability<'a> {
    /// For the paths that are as strong as `threshold`, and do without the `cuts`.
    pub fn new(problem: &'a Problem<'a>, cuts: &'a FxHashSet<Edge>, threshold: Status) -> Self {
        Self { problem, cuts, threshold, by_target: FxHashMap::default() }
    }

    /// The first of the foothold's starts that has a path.
    pub fn start(&mut self, foothold: usize) -> Option<&'a [FactId]> {
        crate::interrupt::check();
        let Self { problem, cuts, threshold, .. } = *self;
        let target = problem.goals_of[foothold];
        let new_test = || GoalTest::new(problem.subgraph(target, cuts), &problem.goals[target].facts, threshold);
        let test = self.by_target.entry(target).or_insert_with(new_test);
        problem.starts[foothold].iter().map(Vec::as_slice).find(|start| test.is_reached_from(start))
    }

    pub fn reaches(&mut self, foothold: usize) -> bool {
        self.start(foothold).is_some()
    }

    /// For each target that was asked about, the facts that are each enough to reach it.
    pub fn into_sufficient_facts(self) -> impl Iterator<Item = (usize, FixedBitSet)> {
        self.by_target.into_iter().map(|(target, test)| (target, test.into_sufficient_facts()))
    }
}
