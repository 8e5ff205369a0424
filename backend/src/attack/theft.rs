//! What the techniques of pod theft share: offering a variant for every victim, placement or held node.

use super::fact::{Fact, FactId, NodeSetId};
use super::offers::Offers;
use super::step_targets::StepTargets;
use super::technique::Variant;
use crate::authz::Access;
use crate::model::{Kind, NodeId, PodId, Workload, WorkloadId};
use crate::scheduling::placement::Placement;

/// Steering node by node is worked out for placements of up to this many nodes.
pub const MAX_NAMED_NODES: usize = 64;

const TOO_MANY_TO_NAME: &str =
    "every other node that the pod fits must be closed by name or held, which is worked out for at most 64 nodes";

/// The fact of holding the kubelet of a node in the set, unless the set is empty.
pub fn kubelet_in(offers: &mut Offers<'_>, set: NodeSetId) -> Option<FactId> {
    let fact = Fact::KubeletIn(set);
    if offers.known(fact).is_none() {
        for &node in &offers.victims.clone().sets[set] {
            if let Some(kubelet) = kubelet(offers, node) {
                offers.imply(&[kubelet], [fact]);
            }
        }
    }
    offers.known(fact)
}

/// The fact of acting as the node's kubelet, unless the API server would not let that do its work.
pub fn kubelet(offers: &mut Offers<'_>, node: NodeId) -> Option<FactId> {
    let kubelet = offers.cluster.nodes[node].kubelet;
    offers.rbac.authorizes_kubelet(kubelet).then(|| offers.fact(Fact::Identity(kubelet)))
}

/// Offers the variant against each victim that `applies`, by an access to any pod or to one of its own by name.
pub fn displace_by_pod(
    offers: &mut Offers<'_>,
    variant: &'static Variant,
    access: Access,
    applies: impl Fn(&Workload) -> bool,
) {
    let (cluster, victims) = (offers.cluster, offers.victims.clone());
    for victim in victims.all.iter().filter(|victim| victim.pod.is_some()) {
        let workload = &cluster.workloads[victim.id];
        if workload.replaces_pods() && applies(workload) {
            offer_on_pods(offers, variant, access, victim.id, Fact::PodRecreated(victim.id));
        }
    }
}

/// Offers the variant against each Deployment that `applies`, by an access to the ReplicaSet that has its pods.
pub fn displace_by_replica_set(
    offers: &mut Offers<'_>,
    variant: &'static Variant,
    access: Access,
    applies: impl Fn(&Workload) -> bool,
) {
    let (cluster, victims) = (offers.cluster, offers.victims.clone());
    for victim in victims.all.iter().filter(|victim| cluster.workloads[victim.id].is(Kind::Deployment)) {
        let Some(pod) = victim.pod.map(|pod| &cluster.pods[pod]) else { continue };
        let can = pod.replica_set.as_ref().and_then(|name| offers.can_on(access, Some(pod.namespace), name));
        if let Some(can) = can.filter(|_| applies(&cluster.workloads[victim.id])) {
            offers.offer(variant, &[can]).gives(Fact::PodRecreated(victim.id));
        }
    }
}

fn offer_on_pods(
    offers: &mut Offers<'_>,
    variant: &'static Variant,
    access: Access,
    workload: WorkloadId,
    gives: Fact,
) {
    let cluster = offers.cluster;
    let namespace = cluster.workloads[workload].namespace;
    if let Some(can) = offers.can(access, Some(namespace)) {
        offers.offer(variant, &[can]).gives(gives);
    }
    for (name, can) in offers.can_on_each(access, Some(namespace)) {
        let own = |&pod: &PodId| cluster.pods[pod].workload == workload && cluster.pods[pod].is_live();
        if let Some(pod) = cluster.pod(namespace, &name).filter(own) {
            offers.offer(variant, &[can]).targeting(StepTargets::pod(cluster, pod)).gives(gives);
        }
    }
}

/// Offers the variant against each victim that `applies`, by an access to the node that one of its pods is on.
pub fn displace_by_node(
    offers: &mut Offers<'_>,
    variant: &'static Variant,
    access: Access,
    precondition: Option<&'static str>,
    applies: impl Fn(&Workload) -> bool,
) {
    let (cluster, victims) = (offers.cluster, offers.victims.clone());
    let (any, named) = (offers.can(access, None), offers.can_on_each(access, None));
    for victim in victims.all.iter().filter(|victim| victim.pod.is_some()) {
        let workload = &cluster.workloads[victim.id];
        // A DaemonSet makes no new pod for a node that is gone, or that it may no longer use.
        if !workload.replaces_pods() || workload.is(Kind::DaemonSet) || !workload.retries || !applies(workload) {
            continue;
        }
        if let Some(can) = any {
            offers.offer(variant, &[can]).depends_on(precondition).gives(Fact::PodRecreated(victim.id));
        }
        for (name, can) in &named {
            let there = |pod: &&PodId| {
                cluster.pods[**pod].is_live()
                    && cluster.pods[**pod].node.is_some_and(|node| cluster.nodes[node].name == *name)
            };
            if let Some(&pod) = workload.pods.iter().find(there) {
                offers
                    .offer(variant, &[*can])
                    .targeting(StepTargets::pod(cluster, pod))
                    .depends_on(precondition)
                    .gives(Fact::PodRecreated(victim.id));
            }
        }
    }
}

/// Offers the variant for each placement that it `closes` nodes to: by an access to every node, or by name to
/// one of the nodes that qualify.
pub fn steer(offers: &mut Offers<'_>, variant: &'static Variant, access: Access, closes: impl Fn(&Placement) -> bool) {
    let (cluster, victims) = (offers.cluster, offers.victims.clone());
    let (any, named) = (offers.can(access, None), offers.can_on_each(access, None));
    let named_nodes: Vec<Option<NodeId>> = named.iter().map(|(name, _)| cluster.node(name)).collect();
    for (id, fit) in victims.fits.iter().filter(|(_, fit)| closes(&fit.placement)) {
        if let Some(can) = any {
            offers.offer(variant, &[can]).gives(Fact::OtherNodesExcluded(id));
        }
        let candidates = &victims.sets[fit.as_is];
        let mut by_name: Vec<(NodeId, FactId)> = Vec::new();
        for (node, &(_, can)) in named_nodes.iter().zip(&named) {
            by_name.extend(node.filter(|node| candidates.binary_search(node).is_ok()).map(|node| (node, can)));
        }
        if candidates.len() <= MAX_NAMED_NODES {
            for (node, can) in by_name {
                offers.offer(variant, &[can]).gives(Fact::NodeExcluded(id, node));
            }
        } else if candidates.len() - by_name.len() <= MAX_NAMED_NODES {
            for (_, can) in by_name {
                offers.offer(variant, &[can]).depends_on(TOO_MANY_TO_NAME).gives(Fact::OtherNodesExcluded(id));
            }
        }
    }
}

/// A pod is also steered once each node that qualifies is held, or is closed by name in any way.
pub fn steer_node_by_node(offers: &mut Offers<'_>, any_node: FactId) {
    let victims = offers.victims.clone();
    for (id, fit) in victims.fits.iter().filter(|(_, fit)| victims.sets[fit.as_is].len() <= MAX_NAMED_NODES) {
        let mut needs = vec![any_node];
        for &node in &victims.sets[fit.as_is] {
            kubelet(offers, node).into_iter().for_each(|held| offers.imply(&[held], [Fact::NodeExcluded(id, node)]));
            needs.push(offers.fact(Fact::NodeExcluded(id, node)));
        }
        offers.imply(&needs, [Fact::OtherNodesExcluded(id)]);
    }
}

/// The ways to hold a node of the set and to have the access to it, each with that node if it is one by name.
pub fn own_node(offers: &mut Offers<'_>, access: Access, set: NodeSetId) -> Vec<(Option<NodeId>, [FactId; 2])> {
    let any = offers.can(access, None).and_then(|can| Some((None, [can, kubelet_in(offers, set)?])));
    let named = offers.can_on_each(access, None).into_iter().filter_map(|(name, can)| {
        let node = offers.cluster.node(&name).filter(|node| offers.victims.sets[set].contains(node))?;
        Some((Some(node), [can, kubelet(offers, node)?]))
    });
    any.into_iter().chain(named).collect()
}
