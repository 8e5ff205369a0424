//! The workloads whose pods are worth stealing, and the nodes that they could be brought to.

use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use serde_json::{Value, json};

use super::builder::Builder;
use super::fact::{Fact, FactId, NodeSetId, PlacementId};
use super::placement::{Placement, repellers};
use super::scene::{Cast, Scene};
use super::technique::Variant;
use crate::admission::Request;
use crate::admission::request::EACH_NODE;
use crate::cluster::scheduling::{Taint, UNSCHEDULABLE};
use crate::cluster::{Cluster, Id, Kind, Labels, Node, NodeId, PodId, Table, Workload, WorkloadId};
use crate::rbac::resource::NODES;
use crate::rbac::{Access, Rbac, Verb};

/// Steering by permissions on named nodes is worked out for placements of up to this many nodes.
const MAX_NAMED_NODES: usize = 64;

pub struct Victim {
    pub id: WorkloadId,
    pub placement: PlacementId,
    /// The pod to remove. A workload that is scaled to nothing has none.
    pub pod: Option<PodId>,
}

/// The nodes that a placement accepts after each kind of change. Each set includes those that need less.
pub struct Fit {
    pub placement: Placement,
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
        let mut placements: IndexSet<Placement, FxBuildHasher> = IndexSet::default();
        let mut all = Vec::new();
        for (id, _) in cluster.workloads.iter().filter(|&(id, _)| can_move(cluster, id)) {
            let placement = PlacementId::new(placements.insert_full(Placement::of(cluster, id, &repellers)).0);
            all.push(Victim { id, placement, pod: cluster.weakest_pod(id) });
        }

        let mut sets: IndexSet<Vec<NodeId>, FxBuildHasher> = IndexSet::default();
        let mut set = |test: &dyn Fn(&Node) -> bool| {
            let nodes = cluster.nodes.iter().filter(|(_, node)| test(node)).map(|(id, _)| id).collect();
            NodeSetId::new(sets.insert_full(nodes).0)
        };
        let every_node = set(&|_| true);
        let by_kubelet = |key: &str| rbac.nodes.may_label(key);
        let fit = |placement: Placement| {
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
        .chain(cluster.mounted_secrets(workload.namespace, &workload.spec).into_iter().map(Fact::Secret))
        .collect()
}

impl Builder<'_> {
    /// The fact of holding the kubelet of a node in the set, unless the set is empty.
    pub fn kubelet_in(&mut self, set: NodeSetId) -> Option<FactId> {
        let fact = Fact::KubeletIn(set);
        if self.known(fact).is_none() {
            for &node in &Rc::clone(&self.victims).sets[set] {
                let kubelet = self.kubelet(node);
                self.imply(&[kubelet], [fact]);
            }
        }
        self.known(fact)
    }

    pub fn kubelet(&mut self, node: NodeId) -> FactId {
        self.fact(Fact::Identity(self.cluster.nodes[node].kubelet))
    }

    /// Offers the variant against each victim that `applies`, by an access to any pod or to one of its own by name.
    pub fn displace_by_pod(&mut self, variant: &'static Variant, access: Access, applies: impl Fn(&Workload) -> bool) {
        let (cluster, victims) = (self.cluster, self.victims.clone());
        for victim in victims.all.iter().filter(|victim| victim.pod.is_some()) {
            let workload = &cluster.workloads[victim.id];
            if workload.replaces_pods() && applies(workload) {
                self.offer_on_pods(variant, access, victim.id, Fact::Displaced(victim.id));
            }
        }
    }

    /// Offers the variant against each Deployment that `applies`, by an access to the ReplicaSet that has its pods.
    pub fn displace_by_replica_set(
        &mut self,
        variant: &'static Variant,
        access: Access,
        applies: impl Fn(&Workload) -> bool,
    ) {
        let (cluster, victims) = (self.cluster, self.victims.clone());
        for victim in victims.all.iter().filter(|victim| cluster.workloads[victim.id].is(Kind::Deployment)) {
            let Some(pod) = victim.pod.map(|pod| &cluster.pods[pod]) else { continue };
            let can = pod.replica_set.as_ref().and_then(|name| self.can_on(access, Some(pod.namespace), name));
            if let Some(can) = can.filter(|_| applies(&cluster.workloads[victim.id])) {
                self.offer(variant, &[can]).gives(Fact::Displaced(victim.id));
            }
        }
    }

    fn offer_on_pods(&mut self, variant: &'static Variant, access: Access, workload: WorkloadId, gives: Fact) {
        let cluster = self.cluster;
        let namespace = cluster.workloads[workload].namespace;
        if let Some(can) = self.can(access, Some(namespace)) {
            self.offer(variant, &[can]).gives(gives);
        }
        for (name, can) in self.can_on_each(access, Some(namespace)) {
            let own = |&pod: &PodId| cluster.pods[pod].workload == workload && cluster.pods[pod].is_live();
            if let Some(pod) = cluster.pod(namespace, &name).filter(own) {
                self.offer(variant, &[can]).about(Cast::pod(cluster, pod)).gives(gives);
            }
        }
    }

    /// Offers the variant against each victim that `applies`, by an access to the node that one of its pods is on.
    pub fn displace_by_node(
        &mut self,
        variant: &'static Variant,
        access: Access,
        doubt: Option<&'static str>,
        applies: impl Fn(&Workload) -> bool,
    ) {
        let (cluster, victims) = (self.cluster, self.victims.clone());
        let (any, named) = (self.can(access, None), self.can_on_each(access, None));
        for victim in victims.all.iter().filter(|victim| victim.pod.is_some()) {
            let workload = &cluster.workloads[victim.id];
            // A DaemonSet makes no new pod for a node that is gone, or that it may no longer use.
            if !workload.replaces_pods() || workload.is(Kind::DaemonSet) || !workload.retries || !applies(workload) {
                continue;
            }
            if let Some(can) = any {
                self.offer(variant, &[can]).unless(doubt).gives(Fact::Displaced(victim.id));
            }
            for (name, can) in &named {
                let there = |pod: &&PodId| {
                    cluster.pods[**pod].is_live()
                        && cluster.pods[**pod].node.is_some_and(|node| cluster.nodes[node].name == *name)
                };
                if let Some(&pod) = workload.pods.iter().find(there) {
                    self.offer(variant, &[*can])
                        .about(Cast::pod(cluster, pod))
                        .unless(doubt)
                        .gives(Fact::Displaced(victim.id));
                }
            }
        }
    }

    /// Offers the variant for each placement that it `closes` nodes to: by an access to every node, or by name to
    /// each node that qualifies and is not held.
    pub fn steer(&mut self, variant: &'static Variant, access: Access, closes: impl Fn(&Placement) -> bool) {
        let (cluster, victims) = (self.cluster, self.victims.clone());
        let (any, named) = (self.can(access, None), self.can_on_each(access, None));
        for (id, fit) in victims.fits.iter().filter(|(_, fit)| closes(&fit.placement)) {
            if let Some(can) = any {
                self.offer(variant, &[can]).gives(Fact::Steered(id));
            }
            let rivals = &victims.sets[fit.as_is];
            if named.is_empty() || rivals.len() > MAX_NAMED_NODES {
                continue;
            }
            let can =
                |node: NodeId| named.iter().find(|(name, _)| *name == cluster.nodes[node].name).map(|(_, can)| *can);
            for held in rivals.iter().copied().map(Some).chain([None]) {
                let others = rivals.iter().copied().filter(|&node| Some(node) != held);
                if let Some(mut needs) = others.map(can).collect::<Option<Vec<_>>>().filter(|needs| !needs.is_empty()) {
                    needs.extend(held.map(|node| self.kubelet(node)));
                    self.offer(variant, &needs).gives(Fact::Steered(id));
                }
            }
        }
    }

    /// The ways to hold a node of the set and to have the access to it, each with that node if it is one by name.
    pub fn own_node(&mut self, access: Access, set: NodeSetId) -> Vec<(Option<NodeId>, [FactId; 2])> {
        let any = self.can(access, None).and_then(|can| Some((None, [can, self.kubelet_in(set)?])));
        let named = self.can_on_each(access, None).into_iter().filter_map(|(name, can)| {
            let node = self.cluster.node(&name).filter(|node| self.victims.sets[set].contains(node))?;
            Some((Some(node), [can, self.kubelet(node)]))
        });
        any.into_iter().chain(named).collect()
    }
}

impl Scene<'_> {
    pub fn placement(&self) -> Option<Placement> {
        Some(Placement::of(self.cluster, self.cast.workload?, &repellers(self.cluster)))
    }

    /// The same request for each node that is not held, and a phrase for those nodes.
    pub fn to_other_nodes(&self, body: Option<Value>) -> Option<(String, Vec<Request>)> {
        let held = &self.node()?.name;
        let request = |index: usize, name: &str| Some(Request { body: body.clone(), ..self.send(index)?.named(name) });
        let names: Vec<&str> = self.uses.iter().filter_map(|used| used.permission.name.as_deref()).collect();
        if names.is_empty() {
            return Some((format!("every node but {held}"), vec![request(0, EACH_NODE)?.each_node_but(held)]));
        }
        let requests = names.iter().enumerate().map(|(index, name)| request(index, name)).collect::<Option<_>>()?;
        Some((names.join(", "), requests))
    }

    /// A request for the node that the victim is on. A stand-in could be on any node.
    pub fn to_home(&self, body: Option<Value>) -> Option<(String, Vec<Request>)> {
        let Some(home) = self.pod()?.node else { return self.to_other_nodes(body) };
        let home = &self.cluster.nodes[home].name;
        Some((home.clone(), vec![Request { body, ..self.send(0)?.named(home) }]))
    }

    /// The kubelet's requests that lift its node's cordon and the taints of its conditions, where these matter.
    pub fn recovery(&self) -> Option<Vec<Request>> {
        let (node, placement) = (self.node()?, self.placement()?);
        let own: Vec<&Taint> = placement.repelled_by(node).filter(|taint| taint.follows_condition()).collect();
        let mut requests = Vec::new();
        if own.iter().any(|taint| taint.key == UNSCHEDULABLE) {
            let uncordon = json!({"spec": {"unschedulable": null}});
            requests.push(self.as_kubelet(Verb::Patch, NODES)?.named(&node.name).body(uncordon));
        }
        if own.iter().any(|taint| taint.key != UNSCHEDULABLE) {
            let calm =
                ["MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"].map(|name| (name, "False"));
            let conditions = calm.into_iter().chain([("Ready", "True")]);
            let conditions: Vec<Value> =
                conditions.map(|(name, status)| json!({"type": name, "status": status})).collect();
            let healthy = json!({"status": {"conditions": conditions}});
            requests.push(self.as_kubelet(Verb::Patch, NODES.sub("status"))?.named(&node.name).body(healthy));
        }
        Some(requests)
    }
}
