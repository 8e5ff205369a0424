//! Who reaches cluster admin, grouped by root cause and ranked.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::blast::{BlastIndex, BlastRadius};
use super::cause::{Clause, Origin, SharedRoles};
use super::foothold_kind::{Classifier, FootholdKind};
use super::reach::Reach;
use super::{Subject, reach};
use crate::attack::{Fact, FactId, Status, StepTargets, Variant};
use crate::authz::{Rbac, Reference};
use crate::graph::Graph;
use crate::model::{Cluster, IdentityId, Name, NodeId, Pod, PodId, SecretCredential, Table, Workload, WorkloadId};
use crate::path::RawPath;

/// A foothold that has a path to cluster admin.
pub struct Row {
    pub subject: Subject,
    pub status: Status,
    pub foothold_kind: FootholdKind,
    /// Indexes `Exposure::classes`.
    pub class: usize,
    pub blast: BlastRadius,
}

impl Row {
    pub fn is_open_and_unexpected(&self) -> bool {
        self.status == Status::Open && self.foothold_kind != FootholdKind::Expected
    }
}

/// Footholds whose paths differ only in the node or replica that they start from.
pub struct Class {
    /// The foothold whose path represents the class.
    pub example: Subject,
    pub path: RawPath,
    /// The path's own root cause. It names the subject and the namespace, which a shared ClusterRole's cause does not.
    pub title: String,
    /// Indexes `Exposure::causes`.
    pub cause: usize,
}

pub struct Cause {
    pub title: String,
    /// Indexes `Exposure::rows`, most urgent first.
    pub rows: std::ops::Range<usize>,
    shared: SharedRoles,
}

impl Cause {
    /// The ClusterRoles that give it through several bindings, if any do.
    pub fn shared_roles(&self, cluster: &Cluster) -> Vec<Reference> {
        self.shared.roles.iter().map(|&role| Reference::to_role(cluster, role)).collect()
    }

    /// Those bindings of the shared ClusterRoles that the footholds' best paths use.
    pub fn bindings(&self, cluster: &Cluster) -> Vec<Reference> {
        self.shared.bindings.iter().map(|&binding| Reference::to(cluster, binding)).collect()
    }
}

pub struct Exposure {
    /// By cause, and within a cause by urgency.
    pub rows: Vec<Row>,
    pub classes: Vec<Class>,
    pub causes: Vec<Cause>,
    /// For every node, whether or not it has a path.
    pub node_blast: Table<NodeId, BlastRadius>,
    by_subject: FxHashMap<Subject, usize>,
    /// Unlike the rows, it has every class of a workload's pods.
    by_foothold: FxHashMap<FactId, Status>,
}

/// The fields are compared in this order, and lower is more urgent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Urgency {
    is_expected: bool,
    is_blocked: bool,
    foothold_kind: FootholdKind,
    status: Status,
    is_unheld: bool,
    steps: usize,
    disruption: u32,
}

impl Urgency {
    fn of(foothold_kind: FootholdKind, is_unheld: bool, path: &RawPath) -> Self {
        Self {
            is_expected: foothold_kind == FootholdKind::Expected,
            is_blocked: path.status == Status::Blocked,
            foothold_kind,
            status: path.status,
            is_unheld,
            steps: path.steps.len(),
            disruption: path.steps.iter().map(|step| step.variant.disruption() as u32).sum(),
        }
    }
}

struct RankedFoothold {
    subject: Subject,
    foothold_kind: FootholdKind,
    path: RawPath,
    cause: String,
    blast: BlastRadius,
    urgency: Urgency,
}

/// A cause, with its footholds by urgency.
struct Group {
    title: String,
    shared: SharedRoles,
    members: Vec<RankedFoothold>,
}

impl Exposure {
    pub fn new(rbac: Rbac<'_>, graph: &Graph, classifier: &Classifier, blast: &BlastIndex) -> Self {
        let reaches = reach::of_all(rbac, graph, blast);
        let nodes = reaches.iter().filter(|reach| matches!(reach.subject, Subject::Node(_)));
        let node_blast = nodes.map(|reach| reach.blast).collect();
        let status = |reach: &Reach| Some((graph.find(reach.subject.foothold(graph))?, reach.path.as_ref()?.0.status));
        let by_foothold = reaches.iter().filter_map(status).collect();

        let mut by_cause: BTreeMap<String, Vec<RankedFoothold>> = BTreeMap::new();
        for foothold in footholds_with_paths(rbac.cluster, classifier, reaches) {
            by_cause.entry(foothold.cause.clone()).or_default().push(foothold);
        }
        for members in by_cause.values_mut() {
            members.sort_by_key(|member| member.urgency);
        }
        let mut groups = join_shared_roles(rbac, by_cause);
        groups.sort_by_cached_key(|Group { title, members, .. }| {
            (members.first().map(|member| member.urgency), Reverse(members.len()), title.clone())
        });

        let mut rows = Vec::new();
        let mut causes = Vec::new();
        let mut classes = IndexMap::new();
        for (cause, Group { title, shared, members }) in groups.into_iter().enumerate() {
            causes.push(Cause { title, rows: rows.len()..rows.len() + members.len(), shared });
            for RankedFoothold { subject, foothold_kind, path, blast, cause: title, .. } in members {
                let signature = signature(rbac.cluster, subject, &path);
                let class = classes.entry((title.clone(), discriminant(&subject), signature));
                rows.push(Row { subject, status: path.status, foothold_kind, class: class.index(), blast });
                class.or_insert(Class { example: subject, path, title, cause });
            }
        }
        let by_subject = rows.iter().enumerate().map(|(index, row)| (row.subject, index)).collect();
        Self { rows, classes: classes.into_values().collect(), causes, node_blast, by_subject, by_foothold }
    }

    /// The status of the best path from a foothold's fact.
    pub fn status_from(&self, foothold: FactId) -> Status {
        self.by_foothold.get(&foothold).copied().unwrap_or(Status::None)
    }

    pub fn of(&self, subject: Subject) -> Option<&Row> {
        self.by_subject.get(&subject).map(|&row| &self.rows[row])
    }

    /// The exposure of the workload's pod that gets furthest.
    pub fn of_workload(&self, workload: &Workload) -> Option<&Row> {
        workload.pods.iter().find_map(|&pod| self.of(Subject::Pod(pod)))
    }

    /// The example path of the foothold's class.
    pub fn path_of(&self, row: &Row) -> &RawPath {
        &self.classes[row.class].path
    }

    /// The foothold's own root cause, which does not depend on who else has the same ClusterRole.
    pub fn title_of(&self, row: &Row) -> &str {
        &self.classes[row.class].title
    }

    pub fn cause_of(&self, row: &Row) -> &Cause {
        &self.causes[self.classes[row.class].cause]
    }

    /// For the nodes among these rows, the workloads whose tokens their paths start from.
    pub fn token_workloads(&self, cluster: &Cluster, rows: &[Row]) -> BTreeSet<WorkloadId> {
        let mut workloads = BTreeSet::new();
        for row in rows {
            let Subject::Node(node) = row.subject else { continue };
            let pods = cluster.nodes[node].pods.iter().map(|&pod| &cluster.pods[pod]);
            workloads.extend(pods.filter(|pod| self.starts_from(cluster, row, pod)).map(|pod| pod.workload));
        }
        workloads
    }

    /// Whether the row's path takes the pod's token or one of its Secrets straight from the foothold.
    fn starts_from(&self, cluster: &Cluster, row: &Row, pod: &Pod) -> bool {
        let mut first_steps = self.path_of(row).steps.iter().filter(|step| step.needs.is_empty());
        first_steps.any(|step| match step.gives {
            Fact::Credential(account) => pod.token() == Some(account),
            Fact::Secret(secret) => cluster.mounted_secrets(pod.namespace, &pod.spec).contains(&secret),
            _ => false,
        })
    }

    /// The node's pods whose tokens reach cluster admin alone, or that its best path uses.
    pub fn dangerous_pods(&self, cluster: &Cluster, node: NodeId) -> Vec<PodId> {
        let row = self.of(Subject::Node(node));
        let reaches_admin = |token| self.of(Subject::Identity(token)).is_some_and(|row| row.status != Status::Blocked);
        let dangerous = |&pod: &PodId| {
            let pod = &cluster.pods[pod];
            pod.token().is_some_and(reaches_admin) || row.is_some_and(|row| self.starts_from(cluster, row, pod))
        };
        cluster.nodes[node].pods.iter().copied().filter(dangerous).collect()
    }
}

/// Joins the causes that differ only by the bindings and namespaces through which they have the same rules of a
/// ClusterRole. Those that are expected, and those that are blocked, stay apart from the rest.
fn join_shared_roles(rbac: Rbac<'_>, by_title: BTreeMap<String, Vec<RankedFoothold>>) -> Vec<Group> {
    let mut alike: BTreeMap<_, (Vec<Clause>, Vec<Group>)> = BTreeMap::new();
    for (title, members) in by_title {
        let Some(worst) = members.first() else { continue };
        let clauses = Clause::all(rbac, &worst.path);
        let origins: BTreeSet<Origin> = clauses.iter().map(Clause::origin).collect();
        let (all_clauses, groups) =
            alike.entry((worst.urgency.is_expected, worst.urgency.is_blocked, origins)).or_default();
        all_clauses.extend(clauses);
        groups.push(Group { title, shared: SharedRoles::default(), members });
    }
    let mut joined = Vec::new();
    for (clauses, groups) in alike.into_values() {
        match SharedRoles::find(rbac.cluster, &clauses) {
            Some((shared, title)) if groups.len() > 1 => {
                let mut members: Vec<_> = groups.into_iter().flat_map(|group| group.members).collect();
                members.sort_by_key(|member| member.urgency);
                joined.push(Group { title, shared, members });
            }
            _ => joined.extend(groups),
        }
    }
    joined
}

/// A workload is listed once, as its most urgent pod.
fn footholds_with_paths(cluster: &Cluster, classifier: &Classifier, reaches: Vec<Reach>) -> Vec<RankedFoothold> {
    let mut footholds = Vec::new();
    let mut by_workload = BTreeMap::<WorkloadId, RankedFoothold>::new();
    let held = held_accounts(cluster);
    for Reach { subject, path, blast } in reaches {
        let Some((path, cause)) = path else { continue };
        let foothold_kind = classifier.of(cluster, subject);
        let is_unheld = matches!(subject, Subject::Identity(id) if cluster.identities[id].namespace.is_some() && !held.contains(&id));
        let urgency = Urgency::of(foothold_kind, is_unheld, &path);
        let foothold = RankedFoothold { subject, foothold_kind, path, cause, blast, urgency };
        let Some(pod) = subject.pod() else {
            footholds.push(foothold);
            continue;
        };
        let workload = cluster.pods[pod].workload;
        if by_workload.get(&workload).is_none_or(|known| urgency < known.urgency) {
            by_workload.insert(workload, foothold);
        }
    }
    footholds.extend(by_workload.into_values());
    footholds
}

/// The ServiceAccounts whose token is in a running pod or in a Secret. Someone must first obtain any other's.
fn held_accounts(cluster: &Cluster) -> FxHashSet<IdentityId> {
    let in_pods = cluster.pods.rows().filter(|pod| pod.runs()).filter_map(Pod::token);
    let in_secrets = cluster.secrets.rows().filter_map(|secret| match secret.credential? {
        SecretCredential::Token(account) | SecretCredential::InferredToken(account) => Some(account),
        SecretCredential::InvalidatedToken(_) | SecretCredential::Bootstrap => None,
    });
    in_pods.chain(in_secrets).collect()
}

/// A step with the foothold's own node and kubelet left out. Footholds whose paths agree in this form are one class.
#[derive(PartialEq, Eq, Hash)]
struct StepSignature {
    variant: &'static Variant,
    status: Status,
    targets: StepTargets,
    actor: Option<Name>,
}

fn signature(cluster: &Cluster, subject: Subject, path: &RawPath) -> Vec<StepSignature> {
    let own_node = match subject {
        Subject::Node(node) => Some(node),
        Subject::Pod(pod) => cluster.pods[pod].node,
        Subject::Identity(identity) => cluster.node_of(identity),
        Subject::Guard(..) | Subject::Object(_) => None,
    };
    let own_names = own_node.map(|node| [cluster.node_name(node), cluster.identity_name(cluster.nodes[node].kubelet)]);
    let mut steps = Vec::with_capacity(path.steps.len());
    for step in &path.steps {
        let node = step.targets.node.filter(|&node| Some(node) != own_node);
        let is_own_actor = own_names.as_ref().is_some_and(|names| names.contains(&step.actor));
        steps.push(StepSignature {
            variant: step.variant,
            status: step.status,
            targets: StepTargets { node, ..step.targets },
            actor: if is_own_actor { None } else { Some(step.actor.clone()) },
        });
    }
    steps
}
