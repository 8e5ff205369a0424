//! The footholds that a plan has closed, with all that each still reaches. When a remediation is withdrawn, only what
//! follows from the edges that come back needs to be searched.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;

use super::problem::Problem;
use super::reachability::BatchReachability;
use crate::attack::{FactId, Status};
use crate::graph::{AtFact, Bound, Edge, Gains, StartSet, Sweep};
use crate::model::Id;

/// A foothold, and a threshold: the foothold must have no path with that status or a stronger one.
pub type Constraint = (usize, Status);

pub struct Constraints {
    all: Vec<Constraint>,
    groups: Vec<Group>,
}

/// The constraints with one target and one threshold.
struct Group {
    target: usize,
    threshold: Status,
    /// These stay sufficient for as long as edges only come back.
    sufficient: FixedBitSet,
    batches: Vec<Batch>,
}

struct Batch {
    /// For each start of the sweep.
    footholds: Vec<usize>,
    sweep: Sweep,
    /// From the edges that came back last.
    last_gains: Option<Gains>,
}

impl Constraints {
    /// Those of the candidates that hold.
    pub fn satisfied(problem: &Problem<'_>, cuts: &FxHashSet<Edge>, candidates: Vec<Constraint>) -> Self {
        let mut by_threshold = BTreeMap::new();
        let mut all = candidates;
        all.retain(|&(foothold, threshold)| {
            let new = || BatchReachability::new(problem, cuts, threshold);
            !by_threshold.entry(threshold).or_insert_with(new).reaches(foothold)
        });
        let mut groups = Vec::new();
        for (threshold, reachability) in by_threshold {
            for (target, sufficient) in reachability.into_sufficient_facts() {
                groups.push(Group { target, threshold, sufficient, batches: Vec::new() });
            }
        }
        let mut constraints = Self { all, groups };
        constraints.sweep(problem, cuts);
        constraints
    }

    /// Starts again after edges have been cut, which may have made facts insufficient.
    pub fn recompute(&mut self, problem: &Problem<'_>, cuts: &FxHashSet<Edge>) {
        for group in &mut self.groups {
            group.sufficient.clear();
            group.sufficient.extend(problem.goals[group.target].facts.iter().map(|goal| goal.index()));
        }
        self.sweep(problem, cuts);
    }

    fn sweep(&mut self, problem: &Problem<'_>, cuts: &FxHashSet<Edge>) {
        for group in &mut self.groups {
            let is_member = |&&(foothold, threshold): &&Constraint| {
                threshold == group.threshold && problem.goals_of[foothold] == group.target
            };
            let footholds = self.all.iter().filter(is_member).map(|&(foothold, _)| foothold);
            let is_sufficient = |fact: FactId| group.sufficient.contains(fact.index());
            group.batches = batches(problem, cuts, (group.target, group.threshold), footholds, is_sufficient);
        }
    }

    /// `cuts` no longer has the edges.
    pub fn restore_edges(&mut self, problem: &Problem<'_>, cuts: &FxHashSet<Edge>, edges: &[Edge]) {
        for Group { target, sufficient, batches, .. } in &mut self.groups {
            let at_fact = |fact: FactId| AtFact::finish_if(sufficient.contains(fact.index()));
            for batch in batches {
                batch.last_gains = Some(batch.sweep.add_edges(problem.subgraph(*target, cuts), edges, at_fact));
            }
        }
    }

    /// Undoes the last call of [`Self::restore_edges`].
    pub fn cut_edges_again(&mut self) {
        for batch in self.groups.iter_mut().flat_map(|group| &mut group.batches) {
            if let Some(gains) = batch.last_gains.take() {
                batch.sweep.take_back(gains);
            }
        }
    }

    /// In the order of the footholds.
    pub fn violated(&self) -> Vec<Constraint> {
        let mut violated = Vec::new();
        for group in &self.groups {
            violated.extend(group.batches.iter().flat_map(Batch::reaching).map(|foothold| (foothold, group.threshold)));
        }
        violated.sort_unstable();
        violated.dedup();
        violated
    }
}

impl Batch {
    fn reaching(&self) -> impl Iterator<Item = usize> {
        self.sweep.finished().iter().map(|start| self.footholds[start])
    }
}

/// Sweeps from each start of the footholds, which all have the target.
fn batches(
    problem: &Problem<'_>,
    cuts: &FxHashSet<Edge>,
    (target, threshold): (usize, Status),
    footholds: impl Iterator<Item = usize>,
    is_sufficient: impl Fn(FactId) -> bool,
) -> Vec<Batch> {
    let starts_of = |foothold: usize| problem.starts[foothold].iter().map(move |facts| (foothold, facts.as_slice()));
    let starts: Vec<(usize, &[FactId])> = footholds.flat_map(starts_of).collect();
    let batch = |starts: &[(usize, &[FactId])]| Batch {
        footholds: starts.iter().map(|&(foothold, _)| foothold).collect(),
        sweep: Sweep::new(
            problem.subgraph(target, cuts),
            starts.iter().map(|&(_, facts)| Some((facts, Bound::any_length(threshold)))),
            |fact| AtFact::finish_if(is_sufficient(fact)),
        ),
        last_gains: None,
    };
    starts.chunks(StartSet::CAPACITY).map(batch).collect()
}

/// Those of a few footholds that have a path as strong as `threshold`. Unlike a `BatchReachability`, it costs little more
/// than what they reach.
pub fn reaching(
    problem: &Problem<'_>,
    cuts: &FxHashSet<Edge>,
    footholds: &[usize],
    threshold: Status,
) -> FxHashSet<usize> {
    let mut by_target: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for &foothold in footholds {
        by_target.entry(problem.goals_of[foothold]).or_default().push(foothold);
    }
    let mut reaching = FxHashSet::default();
    for (target, footholds) in by_target {
        let is_goal = |fact| problem.goals[target].has(fact);
        let batches = batches(problem, cuts, (target, threshold), footholds.into_iter(), is_goal);
        reaching.extend(batches.iter().flat_map(Batch::reaching));
    }
    reaching
}
