//! The workloads whose pods are worth stealing, and the nodes that they could be brought to.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::fact::{Fact, NodeSetId, PlacementId};
use super::placement::{Placement, repellers};
use crate::cluster::scheduling::Taint;
use crate::cluster::{Cluster, Id, Kind, Labels, Node, NodeId, PodId, Table, Workload, WorkloadId};
use crate::rbac::Rbac;

pub struct Victim {
    pub id: WorkloadId,
    pub placement: PlacementId,
    /// The pod to remove. A workload that is scaled to nothing has none.
    pub pod: Option<PodId>,
}

/// The nodes that a placement accepts after each kind of change. Each set includes those that need less.
pub struct Fit {
    pub placement: Placement,
    /// The first victim that is placed so.
    pub example: WorkloadId,
    pub as_is: NodeSetId,
    /// Once the kubelet has uncordoned its node and reported it healthy.
    pub recovered: NodeSetId,
    /// Once it has also set the labels that it may set.
    pub self_labelled: NodeSetId,
    pub labelled: NodeSetId,
    pub untainted: NodeSetId,
    pub labelled_and_untainted: NodeSetId,
    /// Once the kubelet has registered the node anew, with no taints and only labels that it may set.
    pub registered: NodeSetId,
}

pub struct Victims {
    pub all: Vec<Victim>,
    pub fits: Table<PlacementId, Fit>,
    pub sets: Table<NodeSetId, Vec<NodeId>>,
    pub every_node: NodeSetId,
}

impl Victims {
    pub fn new(rbac: Rbac<'_>) -> Self {
        let cluster = rbac.cluster;
        let repellers = repellers(cluster);
        let mut placements: IndexMap<Placement, WorkloadId, FxBuildHasher> = IndexMap::default();
        let mut all = Vec::new();
        for (id, _) in cluster.workloads.iter().filter(|&(id, _)| can_move(cluster, id)) {
            let entry = placements.entry(Placement::of(cluster, id, &repellers));
            let placement = PlacementId::new(entry.index());
            entry.or_insert(id);
            all.push(Victim { id, placement, pod: cluster.weakest_pod(id) });
        }

        let mut sets: IndexSet<Vec<NodeId>, FxBuildHasher> = IndexSet::default();
        let mut set = |test: &dyn Fn(&Node) -> bool| {
            let nodes = cluster.nodes.iter().filter(|(_, node)| test(node)).map(|(id, _)| id).collect();
            NodeSetId::new(sets.insert_full(nodes).0)
        };
        let every_node = set(&|_| true);
        let by_kubelet = |key: &str| rbac.nodes.may_label(key);
        let fit = |(placement, example): (Placement, WorkloadId)| {
            let recovers = |node: &Node| placement.repelled_by(node).all(Taint::follows_condition);
            let editable = |node: &Node| placement.edits(&node.name, &node.labels, |_| true).is_some();
            Fit {
                as_is: set(&|node| placement.selects(node) && placement.repelled_by(node).next().is_none()),
                recovered: set(&|node| placement.selects(node) && recovers(node)),
                self_labelled: set(&|n| recovers(n) && placement.edits(&n.name, &n.labels, by_kubelet).is_some()),
                labelled: set(&|node| recovers(node) && editable(node)),
                untainted: set(&|node| placement.selects(node)),
                labelled_and_untainted: set(&editable),
                registered: set(&|node| placement.edits(&node.name, &Labels::new(), by_kubelet).is_some()),
                placement,
                example,
            }
        };
        let fits = placements.into_iter().map(fit).collect();
        Self { all, fits, sets: sets.into_iter().collect(), every_node }
    }

    /// The nodes that the workload's next pod could go to, as they are.
    pub fn candidates(&self, workload: WorkloadId) -> Option<NodeSetId> {
        let victim = &self.all[self.all.binary_search_by_key(&workload, |victim| victim.id).ok()?];
        Some(self.fits[victim.placement].as_is)
    }
}

/// A workload can come to a held node if it makes new pods, or has one that still waits for a node.
fn can_move(cluster: &Cluster, id: WorkloadId) -> bool {
    let workload = &cluster.workloads[id];
    let unplaced = || cluster.weakest_pod(id).is_some_and(|pod| cluster.pods[pod].node.is_none());
    workload.active && (!workload.is(Kind::Pod) || unplaced())
}

/// What the kubelet of the node that runs a pod of the workload can fetch.
pub fn loot(cluster: &Cluster, workload: &Workload) -> Vec<Fact> {
    let token = workload.mounts_token.then_some(Fact::Credential(workload.account));
    token
        .into_iter()
        .chain(cluster.fetched_secrets(workload.namespace, &workload.spec).into_iter().map(Fact::Secret))
        .collect()
}
