//! Tries remediations on a graph, by searching it without the edges that they cut.

use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::constraints::{self, Constraint, Constraints};
use super::cuts::CutFinder;
use super::grants::Grants;
use super::problem::Problem;
use super::reachability::BatchReachability;
use super::remediation::Remediation;
use crate::attack::{FactId, Status};
use crate::graph::{BestPaths, Edge, Search, StartSet};
use crate::path::RawPath;

const THRESHOLDS: [Status; 3] = [Status::Open, Status::Possible, Status::Blocked];

/// The fewest starts that are worth a thread of their own.
const MIN_SHARE: usize = 16;
/// The most paths of one foothold that are read at a time.
const MAX_DETOURS: usize = 4096;

pub type Applied = IndexSet<Remediation, FxBuildHasher>;

pub struct WhatIf<'a> {
    pub problem: &'a Problem<'a>,
    pub grants: Grants<'a>,
    pub applied: Applied,
    cuts: FxHashSet<Edge>,
    edges: FxHashMap<Remediation, Vec<Edge>>,
    /// For each edge, how many applied remediations cut it outright. An RBAC remediation cuts it only if no other grant
    /// is left.
    cut_counts: FxHashMap<Edge, i32>,
}

/// What applying or withdrawing a remediation does to the graph.
#[derive(Default)]
struct EdgeChanges {
    cut: Vec<Edge>,
    restored: Vec<Edge>,
}

/// A remediation has been withdrawn, and may be [put back](WhatIf::put_back).
pub struct LeftOut {
    pub violated: Vec<Constraint>,
    changes: EdgeChanges,
}

impl<'a> WhatIf<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Self {
        Self {
            problem,
            grants: Grants::new(problem.rbac),
            applied: Applied::default(),
            cuts: FxHashSet::default(),
            edges: FxHashMap::default(),
            cut_counts: FxHashMap::default(),
        }
    }

    pub fn apply(&mut self, remediation: &Remediation) {
        if self.applied.insert(remediation.clone()) {
            self.update(remediation, true);
        }
    }

    /// Applies or withdraws the remediation.
    fn update(&mut self, remediation: &Remediation, applied: bool) -> EdgeChanges {
        let problem = self.problem;
        let cut_finder = CutFinder {
            rbac: problem.rbac,
            graph: problem.graph,
            steps: problem.steps(),
            lockdowns: &problem.lockdowns,
        };
        let is_rbac = remediation.removed_subject().is_some() || matches!(remediation, Remediation::Revoke { .. });
        self.grants.set(remediation, applied);
        let mut changes = EdgeChanges::default();
        for &edge in &*self.edges.entry(remediation.clone()).or_insert_with(|| cut_finder.edges(remediation)) {
            let cut_counts = self.cut_counts.entry(edge).or_default();
            if !is_rbac {
                *cut_counts += if applied { 1 } else { -1 };
            }
            if *cut_counts > 0 || !cut_finder.supports(&self.grants, edge) {
                if self.cuts.insert(edge) {
                    changes.cut.push(edge);
                }
            } else if self.cuts.remove(&edge) {
                changes.restored.push(edge);
            }
        }
        changes
    }

    fn reachability(&self, threshold: Status) -> BatchReachability<'_> {
        BatchReachability::new(self.problem, &self.cuts, threshold)
    }

    /// Those of a few footholds that have a path as strong as `threshold`.
    pub fn reaching(&self, footholds: &[usize], threshold: Status) -> FxHashSet<usize> {
        constraints::reaching(self.problem, &self.cuts, footholds, threshold)
    }

    /// The status of each foothold's best path.
    pub fn statuses(&self) -> Vec<Status> {
        let mut tests = THRESHOLDS.map(|threshold| (threshold, self.reachability(threshold)));
        let status = |foothold| {
            let strongest = tests.iter_mut().find_map(|(threshold, test)| test.reaches(foothold).then_some(*threshold));
            strongest.unwrap_or(Status::None)
        };
        (0..self.problem.starts.len()).map(status).collect()
    }

    /// Reads the best path of each of the footholds that has one as strong as `threshold`. They keep their order.
    pub fn paths<T: Send>(
        &self,
        footholds: &[usize],
        threshold: Status,
        read: impl Fn(&RawPath) -> T + Sync,
    ) -> Vec<(usize, T)> {
        let Problem { rbac, graph, goals, goals_of, .. } = self.problem;
        let mut reachability = self.reachability(threshold);
        let mut starts: Vec<(usize, usize, &[FactId])> = Vec::new();
        for (position, &foothold) in footholds.iter().enumerate() {
            starts.extend(reachability.start(foothold).map(|facts| (position, goals_of[foothold], facts)));
        }
        starts.sort_by_key(|&(_, target, _)| target);
        let by_target = starts.chunk_by(|(_, one, _), (_, other, _)| one == other);
        // Setting a search up takes a pass over the graph, so a thread gets many starts at once.
        let share = starts.len().div_ceil(rayon::current_num_threads()).clamp(MIN_SHARE, 4 * StartSet::CAPACITY);
        let shares: Vec<_> = by_target.flat_map(|starts| starts.chunks(share)).collect();
        let paths = shares.into_par_iter().flat_map_iter(|share| {
            let goals = &goals[share[0].1];
            let mut search = Search::new(graph, Some(&goals.distances));
            search.cuts = self.cuts.clone();
            let facts: Vec<&[FactId]> = share.iter().map(|&(_, _, facts)| facts).collect();
            let read = |_, search: &Search<'_>, goal| {
                RawPath::without_alternatives(*rbac, search, goal).map(|path| read(&path))
            };
            let mut best_paths = BestPaths::new(&mut search, &goals.facts, threshold);
            // Each start is known to have an open path, so a sweep would tell nothing.
            if threshold == Status::Open {
                best_paths.max_facts_alone = usize::MAX;
            }
            let results = best_paths.read_each(&facts, read);
            share.iter().zip(results).filter_map(|(&(position, ..), result)| Some((position, result??)))
        });
        let mut paths: Vec<(usize, T)> = paths.collect();
        paths.sort_by_key(|&(position, _)| position);
        paths.into_iter().map(|(position, result)| (footholds[position], result)).collect()
    }

    /// The foothold's best path, and others that differ from it in how they get one fact. All are as strong as `threshold`.
    pub fn path_with_detours(&self, foothold: usize, threshold: Status) -> Vec<RawPath> {
        let Problem { rbac, graph, goals, goals_of, .. } = self.problem;
        let Some(start) = self.reachability(threshold).start(foothold) else { return Vec::new() };
        let goals = &goals[goals_of[foothold]];
        let mut search = Search::new(graph, Some(&goals.distances));
        search.cuts = self.cuts.clone();
        search.run_to_end(start, threshold, |fact| !goals.has(fact));
        let Some((goal, _)) = search.reached_facts().find(|&(fact, _)| goals.has(fact)) else { return Vec::new() };
        RawPath::with_detours(*rbac, &search, goal, threshold).take(MAX_DETOURS).collect()
    }

    /// The constraints that hold now: one for each foothold that does not reach its threshold, unless its path is
    /// accepted. They stay right for as long as remediations are only left out and put back.
    pub fn satisfied_constraints(&self, thresholds: &[Option<Status>]) -> Constraints {
        let all = thresholds.iter().enumerate().filter_map(|(foothold, threshold)| Some((foothold, (*threshold)?)));
        let unaccepted = all.filter(|(foothold, _)| !self.problem.spec.accepted.contains(foothold));
        Constraints::satisfied(self.problem, &self.cuts, unaccepted.collect())
    }

    /// Withdraws the remediation, and finds the constraints that are violated without it.
    pub fn leave_out(&mut self, remediation: &Remediation, constraints: &mut Constraints) -> LeftOut {
        let was_applied = self.applied.shift_remove(remediation);
        let changes = if was_applied { self.update(remediation, false) } else { EdgeChanges::default() };
        // A grant that comes back to one member of a class of callers can take the others out of that class.
        if changes.cut.is_empty() {
            constraints.restore_edges(self.problem, &self.cuts, &changes.restored);
        } else {
            constraints.recompute(self.problem, &self.cuts);
        }
        LeftOut { violated: constraints.violated(), changes }
    }

    /// Applies the remediation that was left out last.
    pub fn put_back(&mut self, remediation: &Remediation, left_out: LeftOut, constraints: &mut Constraints) {
        self.applied.insert(remediation.clone());
        let changes = self.update(remediation, true);
        if left_out.changes.cut.is_empty() && changes.restored.is_empty() && changes.cut == left_out.changes.restored {
            constraints.cut_edges_again();
        } else {
            constraints.recompute(self.problem, &self.cuts);
        }
    }

    /// Withdraws the remediation unless that would violate a constraint, and returns the constraints that need it.
    pub fn drop_if_redundant(&mut self, remediation: &Remediation, constraints: &mut Constraints) -> Vec<Constraint> {
        let mut left_out = self.leave_out(remediation, constraints);
        let violated = std::mem::take(&mut left_out.violated);
        if !violated.is_empty() {
            self.put_back(remediation, left_out, constraints);
        }
        violated
    }
}
