//! Who reaches cluster admin, grouped by root cause and ranked.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::blast::BlastRadius;
use super::reach::Reach;
use super::standing::{Classifier, FootholdKind};
use super::{Subject, reach};
use crate::attack::{Fact, Status, StepTargets, Variant};
use crate::authz::Rbac;
use crate::graph::Graph;
use crate::model::{Cluster, Name, NodeId, Pod, PodId, Table, Workload, WorkloadId};
use crate::path::RawPath;

pub struct Row {
    pub subject: Subject,
    pub status: Status,
    pub standing: FootholdKind,
    /// Indexes `Exposure::classes`.
    pub class: usize,
    pub blast: BlastRadius,
}

impl Row {
    /// Open, and not meant to be.
    pub fn is_open_and_unexpected(&self) -> bool {
        self.status == Status::Open && self.standing != FootholdKind::Expected
    }
}

/// Footholds whose paths differ only in the node or replica that they start from.
pub struct Class {
    /// The foothold whose path stands for them all.
    pub example: Subject,
    pub outline: RawPath,
    /// Indexes `Exposure::causes`.
    pub cause: usize,
}

pub struct Cause {
    pub title: String,
    /// Indexes `Exposure::rows`, most urgent first.
    pub rows: std::ops::Range<usize>,
}

pub struct Exposure {
    /// By cause, and within a cause by urgency.
    pub rows: Vec<Row>,
    pub classes: Vec<Class>,
    pub causes: Vec<Cause>,
    /// Of every node, with a path or without.
    pub node_blast: Table<NodeId, BlastRadius>,
    by_subject: FxHashMap<Subject, usize>,
}

/// Lower is more urgent.
type Urgency = (bool, bool, FootholdKind, Status, usize, u32);

fn urgency(standing: FootholdKind, outline: &RawPath) -> Urgency {
    let disruption = outline.moves.iter().map(|step| step.variant.disruption() as u32).sum();
    (
        standing == FootholdKind::Expected,
        outline.status == Status::Blocked,
        standing,
        outline.status,
        outline.moves.len(),
        disruption,
    )
}

struct Reaching {
    subject: Subject,
    standing: FootholdKind,
    outline: RawPath,
    cause: String,
    blast: BlastRadius,
    urgency: Urgency,
}

impl Exposure {
    pub fn new(rbac: Rbac<'_>, graph: &Graph, standings: &Classifier) -> Self {
        let reaches = reach::of_all(rbac, graph);
        let nodes = reaches.iter().filter(|reach| matches!(reach.subject, Subject::Node(_)));
        let node_blast = nodes.map(|reach| reach.blast).collect();

        let mut by_cause: BTreeMap<String, Vec<Reaching>> = BTreeMap::new();
        for reaching in reaching(rbac.cluster, standings, reaches) {
            by_cause.entry(reaching.cause.clone()).or_default().push(reaching);
        }
        let mut by_cause: Vec<_> = by_cause.into_iter().collect();
        by_cause.iter_mut().for_each(|(_, members)| members.sort_by_key(|member| member.urgency));
        by_cause.sort_by_key(|(_, members)| (members.first().map(|member| member.urgency), Reverse(members.len())));

        let (mut rows, mut causes, mut classes) = (Vec::new(), Vec::new(), IndexMap::new());
        for (cause, (title, members)) in by_cause.into_iter().enumerate() {
            causes.push(Cause { title, rows: rows.len()..rows.len() + members.len() });
            for Reaching { subject, standing, outline, blast, .. } in members {
                let (status, entry) =
                    (outline.status, classes.entry((cause, signature(rbac.cluster, subject, &outline))));
                rows.push(Row { subject, status, standing, class: entry.index(), blast });
                entry.or_insert(Class { example: subject, outline, cause });
            }
        }
        let by_subject = rows.iter().enumerate().map(|(index, row)| (row.subject, index)).collect();
        Self { rows, classes: classes.into_values().collect(), causes, node_blast, by_subject }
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
        &self.classes[row.class].outline
    }

    pub fn cause_of(&self, row: &Row) -> &Cause {
        &self.causes[self.classes[row.class].cause]
    }

    /// The workloads whose tokens the nodes among these rows start their paths from.
    pub fn token_workloads(&self, cluster: &Cluster, rows: &[Row]) -> BTreeSet<WorkloadId> {
        let token_workloads = rows.iter().flat_map(|row| {
            let pods = match row.subject {
                Subject::Node(node) => &cluster.nodes[node].pods[..],
                _ => &[],
            };
            pods.iter().map(|&pod| &cluster.pods[pod]).filter(|pod| self.starts_from(cluster, row, pod))
        });
        token_workloads.map(|pod| pod.workload).collect()
    }

    /// Whether the row's path takes the pod's token or one of its Secrets straight from the foothold.
    fn starts_from(&self, cluster: &Cluster, row: &Row, pod: &Pod) -> bool {
        let first = self.classes[row.class].outline.moves.iter().filter(|step| step.needs.is_empty());
        first.into_iter().any(|step| match step.gives {
            Fact::Credential(account) => pod.token() == Some(account),
            Fact::Secret(secret) => cluster.mounted_secrets(pod.namespace, &pod.spec).contains(&secret),
            _ => false,
        })
    }

    /// The node's pods whose tokens reach cluster admin alone, or that its best path uses.
    pub fn dangerous_pods(&self, cluster: &Cluster, node: NodeId) -> Vec<PodId> {
        let row = self.of(Subject::Node(node));
        let strong = |token| self.of(Subject::Identity(token)).is_some_and(|row| row.status != Status::Blocked);
        let dangerous = |&pod: &PodId| {
            let pod = &cluster.pods[pod];
            pod.token().is_some_and(strong) || row.is_some_and(|row| self.starts_from(cluster, row, pod))
        };
        cluster.nodes[node].pods.iter().copied().filter(dangerous).collect()
    }
}

/// The footholds with a path. A workload is there once, as its pod that gets furthest.
fn reaching(cluster: &Cluster, standings: &Classifier, reaches: Vec<Reach>) -> Vec<Reaching> {
    let (mut all, mut workloads) = (Vec::new(), BTreeMap::<_, Reaching>::new());
    for Reach { subject, path, blast } in reaches {
        let Some((outline, cause)) = path else { continue };
        let standing = standings.of(cluster, subject);
        let reaching = Reaching { subject, standing, urgency: urgency(standing, &outline), outline, cause, blast };
        match subject.pod().map(|pod| cluster.pods[pod].workload) {
            Some(workload) if workloads.get(&workload).is_some_and(|known| known.urgency <= reaching.urgency) => {}
            Some(workload) => drop(workloads.insert(workload, reaching)),
            None => all.push(reaching),
        }
    }
    all.extend(workloads.into_values());
    all
}

type Signature = Vec<(&'static Variant, Status, StepTargets, Option<Name>)>;

/// A path without what is particular to its foothold.
fn signature(cluster: &Cluster, subject: Subject, outline: &RawPath) -> (std::mem::Discriminant<Subject>, Signature) {
    let own_node = match subject {
        Subject::Node(node) => Some(node),
        Subject::Pod(pod) => cluster.pods[pod].node,
        Subject::Identity(identity) => cluster.node_of(identity),
        Subject::Guard(..) => None,
    };
    let own = [
        own_node.map(|node| cluster.node_name(node)),
        own_node.map(|node| cluster.identity_name(cluster.nodes[node].kubelet)),
    ];
    let steps = outline.moves.iter().map(|step| {
        let targets = StepTargets { node: step.targets.node.filter(|&node| Some(node) != own_node), ..step.targets };
        let actor = Some(step.actor.clone()).filter(|actor| !own.iter().flatten().any(|own| own == actor));
        (step.variant, step.status, targets, actor)
    });
    (std::mem::discriminant(&subject), steps.collect())
}
