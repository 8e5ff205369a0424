//! What the techniques of pod theft share: offering a variant for every victim, placement or held node.

use std::rc::Rc;

use super::fact::{Fact, FactId, NodeSetId};
use super::offers::Offers;
use super::step_targets::StepTargets;
use super::technique::Variant;
use crate::authz::Access;
use crate::model::{Kind, NodeId, PodId, Workload, WorkloadId};
use crate::scheduling::placement::Placement;

/// Steering node by node is worked out for placements of up to this many nodes.
pub const MAX_NAMED_NODES: usize = 64;

impl Offers<'_> {
    /// The fact of holding the kubelet of a node in the set, unless the set is empty.
    pub fn kubelet_in(&mut self, set: NodeSetId) -> Option<FactId> {
        let fact = Fact::KubeletIn(set);
        if self.known(fact).is_none() {
            for &node in &Rc::clone(&self.victims).sets[set] {
                if let Some(kubelet) = self.kubelet(node) {
                    self.imply(&[kubelet], [fact]);
                }
            }
        }
        self.known(fact)
    }

    /// The fact of acting as the node's kubelet, unless the API server would not let that do its work.
    pub fn kubelet(&mut self, node: NodeId) -> Option<FactId> {
        let kubelet = self.cluster.nodes[node].kubelet;
        self.rbac.authorizes_kubelet(kubelet).then(|| self.fact(Fact::Identity(kubelet)))
    }

    /// Offers the variant against each victim that `applies`, by an access to any pod or to one of its own by name.
    pub fn displace_by_pod(&mut self, variant: &'static Variant, access: Access, applies: impl Fn(&Workload) -> bool) {
        let (cluster, victims) = (self.cluster, self.victims.clone());
        for victim in victims.all.iter().filter(|victim| victim.pod.is_some()) {
            let workload = &cluster.workloads[victim.id];
            if workload.replaces_pods() && applies(workload) {
                self.offer_on_pods(variant, access, victim.id, Fact::PodRecreated(victim.id));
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
                self.offer(variant, &[can]).gives(Fact::PodRecreated(victim.id));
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
                self.offer(variant, &[can]).about(StepTargets::pod(cluster, pod)).gives(gives);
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
                self.offer(variant, &[can]).depends_on(doubt).gives(Fact::PodRecreated(victim.id));
            }
            for (name, can) in &named {
                let there = |pod: &&PodId| {
                    cluster.pods[**pod].is_live()
                        && cluster.pods[**pod].node.is_some_and(|node| cluster.nodes[node].name == *name)
                };
                if let Some(&pod) = workload.pods.iter().find(there) {
                    self.offer(variant, &[*can])
                        .about(StepTargets::pod(cluster, pod))
                        .depends_on(doubt)
                        .gives(Fact::PodRecreated(victim.id));
                }
            }
        }
    }

    /// Offers the variant for each placement that it `closes` nodes to: by an access to every node, or by name to
    /// one of the nodes that qualify.
    pub fn steer(&mut self, variant: &'static Variant, access: Access, closes: impl Fn(&Placement) -> bool) {
        let (cluster, victims) = (self.cluster, self.victims.clone());
        let (any, named) = (self.can(access, None), self.can_on_each(access, None));
        for (id, fit) in victims.fits.iter().filter(|(_, fit)| closes(&fit.placement)) {
            if let Some(can) = any {
                self.offer(variant, &[can]).gives(Fact::OtherNodesExcluded(id));
            }
            let candidate_nodes =
                Some(&victims.sets[fit.as_is]).filter(|candidate_nodes| candidate_nodes.len() <= MAX_NAMED_NODES);
            for (name, can) in &named {
                let node = cluster
                    .node(name)
                    .filter(|node| candidate_nodes.is_some_and(|candidate_nodes| candidate_nodes.contains(node)));
                self.offer(variant, &[*can]).gives_all(node.map(|node| Fact::NodeExcluded(id, node)));
            }
        }
    }

    /// A pod is also steered once each node that qualifies is held, or is closed by name in any way.
    pub fn steer_node_by_node(&mut self, any_node: FactId) {
        let victims = self.victims.clone();
        for (id, fit) in victims.fits.iter().filter(|(_, fit)| victims.sets[fit.as_is].len() <= MAX_NAMED_NODES) {
            let mut needs = vec![any_node];
            for &node in &victims.sets[fit.as_is] {
                self.kubelet(node).into_iter().for_each(|held| self.imply(&[held], [Fact::NodeExcluded(id, node)]));
                needs.push(self.fact(Fact::NodeExcluded(id, node)));
            }
            self.imply(&needs, [Fact::OtherNodesExcluded(id)]);
        }
    }

    /// The ways to hold a node of the set and to have the access to it, each with that node if it is one by name.
    pub fn own_node(&mut self, access: Access, set: NodeSetId) -> Vec<(Option<NodeId>, [FactId; 2])> {
        let any = self.can(access, None).and_then(|can| Some((None, [can, self.kubelet_in(set)?])));
        let named = self.can_on_each(access, None).into_iter().filter_map(|(name, can)| {
            let node = self.cluster.node(&name).filter(|node| self.victims.sets[set].contains(node))?;
            Some((Some(node), [can, self.kubelet(node)?]))
        });
        any.into_iter().chain(named).collect()
    }
}
