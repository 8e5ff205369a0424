//! The tree of the footholds that reach some targets.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::Tree;
use super::tree::{Link, SourcesQuery, TreeBuilder};
use crate::analysis::UnknownName;
use crate::analysis::query::{Goals, Limits, Start};
use crate::analysis::reach::candidates;
use crate::analysis::threads::on_all_cores;
use crate::analysis::{Analysis, FootholdKind, Subject};
use crate::attack::{Fact, Status};
use crate::graph::Search;
use crate::model::Name;
use crate::path::{RawPath, RawStep};

/// The part of a step that the tree needs.
struct StepSummary {
    technique: &'static str,
    gives: Fact,
    status: Status,
}

/// A foothold and its best path.
struct SourcePath {
    subject: Subject,
    status: Status,
    steps: Vec<StepSummary>,
}

impl SourcePath {
    fn new(subject: Subject, raw_path: &RawPath) -> Self {
        let summary = |step: &RawStep| StepSummary {
            technique: step.variant.technique.id,
            gives: step.gives,
            status: step.status,
        };
        Self { subject, status: raw_path.status, steps: raw_path.steps.iter().map(summary).collect() }
    }
}

/// The fields are compared in this order, and lower is more urgent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_expected: bool,
    goes_through_admin: bool,
    is_blocked: bool,
    foothold_kind: FootholdKind,
    status: Status,
}

/// Where an entity is in the tree.
struct Position {
    branch: usize,
    steps_to_target: usize,
}

fn link(parent: Option<usize>, steps: &[StepSummary], status: Status, expected: bool) -> Link {
    let techniques: IndexSet<_> = steps.iter().map(|step| step.technique).collect();
    Link { parent, techniques: techniques.into_iter().collect(), status, expected }
}

/// `steps` lead from cluster admin to the target.
fn add_admin(tree: &mut TreeBuilder<Rank>, steps: &[StepSummary]) -> Position {
    let status = steps.iter().map(|step| step.status).max().unwrap_or(Status::Open);
    let rank = Rank {
        is_expected: false,
        goes_through_admin: true,
        is_blocked: false,
        foothold_kind: FootholdKind::Exposed,
        status,
    };
    let branch = tree.add(link(None, steps, status, false), Name::ClusterAdmin, rank);
    Position { branch, steps_to_target: steps.len() }
}

impl Analysis {
    /// Each foothold that reaches one of the targets by itself. Its parent is the first entity on its path that also
    /// reaches a target by itself.
    pub fn reached_by(&self, to: &[Name], limits: &Limits) -> Result<Arc<Tree>, UnknownName> {
        let targets = to.iter().map(|entity| self.targets(entity)).collect::<Result<Vec<_>, _>>()?.concat();
        let query = SourcesQuery { targets: to.to_vec(), avoided: limits.avoided.clone(), weakest: limits.weakest };
        Ok(self.cache.source_trees.get_or_init(query, || self.build_tree(to, self.best_paths(&targets, limits))))
    }

    fn build_tree(&self, to: &[Name], sources: Vec<SourcePath>) -> Tree {
        let cluster = &self.cluster;
        let mut tree = TreeBuilder::new();
        let mut positions: FxHashMap<Name, Position> = FxHashMap::default();
        for SourcePath { subject, status, steps } in sources {
            let entity = Name::subject(cluster, subject);
            if positions.contains_key(&entity) {
                continue;
            }
            // Cluster admin is no foothold, but the paths to other targets that go through it are grouped under it.
            let admin_step =
                steps.iter().position(|step| step.gives == Fact::ClusterAdmin && !to.contains(&Name::ClusterAdmin));
            if let Some(admin_step) = admin_step {
                positions.entry(Name::ClusterAdmin).or_insert_with(|| add_admin(&mut tree, &steps[admin_step + 1..]));
            }
            let first_known = steps.iter().enumerate().find_map(|(index, step)| {
                let known = positions.get(&Name::held(cluster, step.gives)?)?;
                (index + known.steps_to_target < steps.len()).then_some((known.branch, index))
            });
            let (parent, steps_to_parent) = match first_known {
                Some((branch, index)) => (Some(branch), &steps[..=index]),
                None => (None, &steps[..]),
            };
            let foothold_kind = self.foothold_kind(subject);
            let rank = Rank {
                is_expected: foothold_kind == FootholdKind::Expected,
                goes_through_admin: admin_step.is_some(),
                is_blocked: status == Status::Blocked,
                foothold_kind,
                status,
            };
            let branch = tree.add(link(parent, steps_to_parent, status, rank.is_expected), entity.clone(), rank);
            positions.insert(entity, Position { branch, steps_to_target: steps.len() });
        }
        tree.finish()
    }

    /// The best paths come first. Kubelets are left out, since each would only repeat its node.
    fn best_paths(&self, targets: &[Fact], limits: &Limits) -> Vec<SourcePath> {
        let exposure = self.exposure();
        let is_listed = |subject| !matches!(subject, Subject::Identity(id) if self.cluster.node_of(id).is_some());
        let mut sources = if targets == [Fact::ClusterAdmin] && limits.avoided.is_empty() {
            let rows = exposure.rows.iter().filter(|row| is_listed(row.subject));
            rows.map(|row| SourcePath::new(row.subject, exposure.path_of(row))).collect()
        } else {
            self.search_from_each(is_listed, &Goals::new(&self.graph, targets), limits)
        };
        sources.retain(|source| source.status <= limits.weakest);
        sources.sort_by_key(|source| (source.status, source.steps.len(), source.subject));
        sources
    }

    /// The targets themselves are left out.
    fn search_from_each(&self, is_listed: impl Fn(Subject) -> bool, goals: &Goals, limits: &Limits) -> Vec<SourcePath> {
        let cluster = &self.cluster;
        let graph = &self.graph;
        let is_target = |subject: Subject| graph.find(subject.target(graph)).is_some_and(|fact| goals.has(fact));
        let mut subjects = candidates(cluster, graph, &goals.distances);
        subjects.retain(|&subject| is_listed(subject) && !is_target(subject));
        on_all_cores(&subjects, || {
            let mut search = limits.search(graph, Some(&goals.distances));
            move |subject: Subject| {
                let start = Start { held: vec![subject.foothold(graph)], pods: subject.pod().into_iter().collect() };
                let read = |_: &Search<'_>, _, raw_path: RawPath| SourcePath::new(subject, &raw_path);
                self.best_first(&mut search, &start, goals, 1, read).pop()
            }
        })
    }
}
