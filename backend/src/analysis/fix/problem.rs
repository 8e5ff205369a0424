//! A reachability problem: the footholds and the target of a plan, as facts in the graph of one state of the cluster.

use std::sync::OnceLock;

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::lockdowns::Lockdowns;
use super::lookup;
use super::plan::StatusCounts;
use super::step_index::StepIndex;
use crate::admission::{Level, violations};
use crate::analysis::foothold_kind::Classifier;
use crate::analysis::query::Goals;
use crate::analysis::{FootholdKind, Settings, Subject, resolve};
use crate::attack::{Fact, FactId, Status};
use crate::authz::Rbac;
use crate::graph::{Edge, Graph, Subgraph};
use crate::model::{Cluster, Name, NamespaceId, PodId, Principal, Table, Version};

#[derive(PartialEq, Eq, Hash)]
pub enum Holding {
    /// All of these at once.
    Combined(Vec<Name>),
    /// Any one pod of the named pod's workload.
    Replicas(Name),
}

#[derive(PartialEq, Eq, Hash)]
pub struct Foothold {
    pub holding: Holding,
    /// The crown jewel or the target of an assertion that it must not reach, in place of the plan's own target.
    pub declared_target: Option<Name>,
}

impl Foothold {
    pub fn combined(names: Vec<Name>) -> Self {
        Self { holding: Holding::Combined(names), declared_target: None }
    }

    pub fn of(cluster: &Cluster, subject: Subject) -> Self {
        match subject {
            Subject::Pod(_) => Self { holding: Holding::Replicas(subject.name(cluster)), declared_target: None },
            _ => Self::combined(vec![subject.name(cluster)]),
        }
    }

    /// Each node, identity and workload that is neither expected nor meant to have the target, beginning with the
    /// `urgent` ones.
    pub fn all(rbac: Rbac<'_>, graph: &Graph, settings: &Settings, to: &Name, urgent: Vec<Subject>) -> Vec<Self> {
        let cluster = rbac.cluster;
        let classifier = Classifier::new(cluster, settings);
        let targets: FxHashSet<Fact> = resolve::targets(rbac, graph, to).into_iter().flatten().collect();
        let has_target = |subject: Subject| match to {
            Name::ClusterAdmin | Name::Identity(_) | Name::Node(_) | Name::Pod { .. } => subject.name(cluster) == *to,
            _ => resolve::held_by_design(cluster, graph, subject).iter().any(|fact| targets.contains(fact)),
        };
        let pods = cluster.pods.ids().filter(|&pod| cluster.pods[pod].runs()).map(Subject::Pod);
        let rest = cluster.nodes.ids().map(Subject::Node).chain(cluster.identities.ids().map(Subject::Identity));
        let mut seen = FxHashSet::default();
        let distinct = urgent.into_iter().chain(rest).chain(pods).filter(|subject| {
            // The pods of one workload count as one foothold.
            seen.insert(subject.pod().map(|pod| cluster.pods[pod].workload).ok_or(*subject))
                && classifier.of(cluster, *subject) != FootholdKind::Expected
                && !has_target(*subject)
        });
        distinct.map(|subject| Self::of(cluster, subject)).collect()
    }

    /// Such as `node:a + user:b`, or `sa:shop/web -> ns:payments` for a declared target.
    pub fn title(&self) -> String {
        let held = match &self.holding {
            Holding::Combined(names) => names.iter().map(Name::to_string).collect::<Vec<_>>().join(" + "),
            Holding::Replicas(name) => name.to_string(),
        };
        match &self.declared_target {
            Some(target) => format!("{held} -> {target}"),
            None => held,
        }
    }
}

pub struct Problem<'a> {
    pub rbac: Rbac<'a>,
    pub graph: &'a Graph,
    /// For each target. They have no facts once it is no longer in the cluster.
    pub goals: Vec<Goals>,
    /// For each foothold, the index of its goals.
    pub goals_of: Vec<usize>,
    /// For each foothold, the sets of facts that an attacker may start from.
    pub starts: Vec<Vec<Vec<FactId>>>,
    pub spec: ProblemSpec<'a>,
    pub lockdowns: Lockdowns<'a>,
    steps: OnceLock<StepIndex>,
    meets_baseline: Table<NamespaceId, OnceLock<bool>>,
}

/// The footholds and the target by name, which stay the same in each state of the cluster.
#[derive(Clone, Copy)]
pub struct ProblemSpec<'a> {
    pub original: &'a Cluster,
    pub footholds: &'a [Foothold],
    /// The indexes of the footholds whose paths are accepted. No change is made for their sake.
    pub accepted: &'a FxHashSet<usize>,
    /// Whether the footholds are all that `scan` lists, and not a combination that the user named.
    pub is_whole_cluster: bool,
    pub settings: &'a Settings,
    pub to: &'a Name,
}

impl ProblemSpec<'_> {
    /// Counts the footholds' statuses: for the plan's own target, and for the declared ones if there are any.
    pub fn count(&self, statuses: &[Status]) -> (StatusCounts, Option<StatusCounts>) {
        // Those with a declared target come last.
        let (own, declared) = statuses.split_at(self.footholds.partition_point(|one| one.declared_target.is_none()));
        (StatusCounts::of(own), (!declared.is_empty()).then(|| StatusCounts::of(declared)))
    }
}

impl<'a> Problem<'a> {
    pub fn new(rbac: Rbac<'a>, graph: &'a Graph, spec: ProblemSpec<'a>) -> Self {
        let cluster = rbac.cluster;
        let facts = |name: &Name| -> Vec<Fact> {
            match (Subject::find(cluster, name), name) {
                (Some(subject), _) => vec![subject.foothold(graph)],
                (_, Name::Identity(unbound)) => {
                    in_groups(cluster, unbound).map(|group| group.foothold(graph)).collect()
                }
                (_, Name::Pod { .. }) => current_pods(spec.original, cluster, name).map(|pod| graph.pod(pod)).collect(),
                _ => resolve::holdings(rbac, graph, name).unwrap_or_default(),
            }
        };
        let mut targets: IndexSet<&Name> = IndexSet::new();
        let target_of =
            |foothold: &'a Foothold| targets.insert_full(foothold.declared_target.as_ref().unwrap_or(spec.to)).0;
        let goals_of: Vec<usize> = spec.footholds.iter().map(target_of).collect();
        let goals = targets.into_iter().map(|target| match target {
            Name::Pod { .. } => Goals::new(graph, &facts(target)),
            _ => Goals::new(graph, &resolve::targets(rbac, graph, target).unwrap_or_default()),
        });
        let goals: Vec<Goals> = goals.collect();
        let starts = |(foothold, &own_goals): (&Foothold, &usize)| {
            let fact_sets: Vec<Vec<Fact>> = match &foothold.holding {
                Holding::Combined(names) => vec![names.iter().flat_map(facts).collect()],
                Holding::Replicas(name) => {
                    let classes =
                        current_pods(spec.original, cluster, name).filter(|&pod| graph.pod(pod) == Fact::Pod(pod));
                    classes.map(|pod| vec![Fact::Pod(pod)]).collect()
                }
            };
            let fact_sets = fact_sets
                .into_iter()
                .map(|fact_set| fact_set.into_iter().filter_map(|fact| graph.find(fact)).collect());
            let is_relevant =
                |fact_set: &Vec<FactId>| fact_set.iter().any(|&fact| goals[own_goals].distances.bear_on_goal(fact));
            fact_sets.filter(is_relevant).collect()
        };
        let starts = spec.footholds.iter().zip(&goals_of).map(starts).collect();
        let lockdowns = Lockdowns::new(rbac, spec.settings);
        let meets_baseline = cluster.namespaces.ids().map(|_| OnceLock::new()).collect();
        Self { rbac, graph, goals, goals_of, starts, spec, lockdowns, steps: OnceLock::new(), meets_baseline }
    }

    /// What may lead to the goals with this index, without the `cuts`.
    pub fn subgraph<'s>(&'s self, target: usize, cuts: &'s FxHashSet<Edge>) -> Subgraph<'s> {
        Subgraph::new(self.graph, Some(&self.goals[target].distances)).without(cuts)
    }

    /// Whether Pod Security's baseline would refuse none of the namespace's pods.
    pub fn meets_baseline(&self, namespace: NamespaceId) -> bool {
        let cluster = self.rbac.cluster;
        let version = cluster.control_plane.version.unwrap_or(Version(u32::MAX));
        // A webhook may add to a pod what its template lacks, such as a service mesh's init container.
        let mut specs = cluster.namespaces[namespace].workloads.iter().flat_map(|&id| lookup::specs(cluster, id));
        *self.meets_baseline[namespace]
            .get_or_init(|| specs.all(|spec| violations(spec, Level::Baseline, version).is_empty()))
    }

    pub fn steps(&self) -> &StepIndex {
        self.steps.get_or_init(|| StepIndex::new(self.graph))
    }
}

/// Someone whom no binding names still has what their implicit groups have.
fn in_groups(cluster: &Cluster, principal: &Principal) -> impl Iterator<Item = Subject> {
    principal.implicit_groups().into_iter().filter_map(|group| cluster.group(&group)).map(Subject::Identity)
}

/// The running pods of the workload that the named pod was of, since a changed template gives it new ones.
fn current_pods<'a>(original: &Cluster, cluster: &'a Cluster, name: &Name) -> impl Iterator<Item = PodId> + use<'a> {
    let find = || {
        let old = &original.workloads[original.pods[Subject::find(original, name)?.pod()?].workload];
        let namespace = cluster.namespace(&original.namespaces[old.namespace].name)?;
        cluster.workloads.search((namespace, &old.kind, &old.name), |new| (new.namespace, &new.kind, &new.name))
    };
    let pods = find().into_iter().flat_map(|workload| &cluster.workloads[workload].pods);
    pods.copied().filter(|&pod| cluster.pods[pod].runs())
}
