//! What reaches some targets.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::tree::{Link, SourcesQuery, TreeBuilder};
use super::{Entity, Tree, UnknownEntity};
use crate::analysis::query::{Goals, Limits, Start};
use crate::analysis::reach::{candidates, on_all_cores};
use crate::analysis::{Analysis, FootholdKind, Subject};
use crate::attack::{Fact, Status};
use crate::graph::Search;
use crate::path::{RawPath, RawStep};

/// What is kept of a step.
struct Hop {
    technique: &'static str,
    gives: Fact,
    status: Status,
}

struct Source {
    subject: Subject,
    status: Status,
    hops: Vec<Hop>,
}

impl Source {
    fn new(subject: Subject, raw_path: &RawPath) -> Self {
        let hop = |step: &RawStep| Hop { technique: step.variant.technique.id, gives: step.gives, status: step.status };
        Self { subject, status: raw_path.status, hops: raw_path.moves.iter().map(hop).collect() }
    }
}

fn link(parent: Option<usize>, hops: &[Hop], status: Status, expected: bool) -> Link {
    let techniques: IndexSet<_> = hops.iter().map(|hop| hop.technique).collect();
    Link { parent, techniques: techniques.into_iter().collect(), status, expected }
}

impl Analysis {
    /// Each foothold that reaches one of the targets by itself. It hangs on the first thing on its path that gets
    /// there by itself too.
    pub fn reached_by(&self, to: &[Entity], limits: &Limits) -> Result<Arc<Tree>, UnknownEntity> {
        let targets = to.iter().map(|entity| self.targets(entity)).collect::<Result<Vec<_>, _>>()?.concat();
        let query = SourcesQuery { targets: to.to_vec(), avoided: limits.avoided.clone(), weakest: limits.weakest };
        Ok(self.cache.source_trees.get_or_init(query, || self.build_tree(to, self.best_paths(&targets, limits))))
    }

    fn build_tree(&self, to: &[Entity], sources: Vec<Source>) -> Tree {
        let cluster = &self.cluster;
        let mut tree = TreeBuilder::new();
        // Each thing's branch, and how many steps it takes from there.
        let mut placed: FxHashMap<Entity, (usize, usize)> = FxHashMap::default();
        for Source { subject, status, hops } in sources {
            let entity = Entity::subject(cluster, subject);
            if placed.contains_key(&entity) {
                continue;
            }
            let admin = hops.iter().position(|hop| hop.gives == Fact::ClusterAdmin && !to.contains(&Entity::ADMIN));
            if let Some(rest) = admin.map(|at| &hops[at + 1..]) {
                let status = rest.iter().map(|hop| hop.status).max().unwrap_or(Status::Open);
                let rank = (false, true, false, FootholdKind::Exposed, status);
                let add = || (tree.add(link(None, rest, status, false), Entity::ADMIN, rank), rest.len());
                placed.entry(Entity::ADMIN).or_insert_with(add);
            }
            let joins = hops.iter().enumerate().find_map(|(at, hop)| {
                let &(branch, steps) = placed.get(&Entity::held(cluster, hop.gives)?)?;
                (at + steps < hops.len()).then(|| (Some(branch), &hops[..=at]))
            });
            let ((parent, own), standing) = (joins.unwrap_or((None, &hops)), self.standing(subject));
            let expected = standing == FootholdKind::Expected;
            let rank = (expected, admin.is_some(), status == Status::Blocked, standing, status);
            let branch = tree.add(link(parent, own, status, expected), entity.clone(), rank);
            placed.insert(entity, (branch, hops.len()));
        }
        tree.finish()
    }

    /// The nearest first. A kubelet is left out, as it only repeats its node.
    fn best_paths(&self, targets: &[Fact], limits: &Limits) -> Vec<Source> {
        let exposure = self.exposure();
        let is_listed = |subject| !matches!(subject, Subject::Identity(id) if self.cluster.node_of(id).is_some());
        let mut sources = if targets == [Fact::ClusterAdmin] && limits.avoided.is_empty() {
            let rows = exposure.rows.iter().filter(|row| is_listed(row.subject));
            rows.map(|row| Source::new(row.subject, exposure.path_of(row))).collect()
        } else {
            self.search_from_each(is_listed, &Goals::new(&self.graph, targets), limits)
        };
        sources.retain(|source| source.status <= limits.weakest);
        sources.sort_by_key(|source| (source.status, source.hops.len(), source.subject));
        sources
    }

    /// The targets themselves are left out.
    fn search_from_each(&self, is_listed: impl Fn(Subject) -> bool, goals: &Goals, limits: &Limits) -> Vec<Source> {
        let (cluster, graph) = (&self.cluster, &self.graph);
        let is_target = |subject: Subject| graph.find(subject.target(graph)).is_some_and(|fact| goals.has(fact));
        let mut subjects = candidates(cluster, graph, &goals.distances);
        subjects.retain(|&subject| is_listed(subject) && !is_target(subject));
        on_all_cores(&subjects, || {
            let mut search = limits.search(graph, Some(&goals.distances));
            move |subject: Subject| {
                let start = Start { held: vec![subject.foothold(graph)], pods: subject.pod().into_iter().collect() };
                let read = |_: &Search<'_>, _, raw_path: RawPath| Source::new(subject, &raw_path);
                self.best_first(&mut search, &start, goals, 1, read).pop()
            }
        })
    }
}
