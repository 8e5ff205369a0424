//! Fills in what a step leaves to the path that it is on, with any object that will do.

use crate::attack::offers::Offers;
use crate::attack::step_context::UsedPermission;
use crate::attack::{Fact, Step, StepTargets};
use crate::model::{Cluster, IdentityId, NodeId, WorkloadId};

/// Targets with which the step gives the fact.
pub fn example_targets(offers: &Offers<'_>, step: &Step, gives: Fact) -> StepTargets {
    let cluster = offers.cluster;
    let gives = match gives {
        Fact::AnyAccount(None) => Fact::AnyAccount(cluster.namespaces.ids().next()),
        Fact::AnySecret(None) => Fact::AnySecret(cluster.namespaces.ids().next()),
        _ => gives,
    };
    let victim = match gives {
        Fact::OtherNodesExcluded(id) | Fact::NodeExcluded(id, _) | Fact::Fits(id) => {
            Some(offers.victims.fits[id].example)
        }
        Fact::Untainted(_) | Fact::AntiAffinityPlaced => offers.victims.all.first().map(|victim| victim.id),
        Fact::Preempted => easiest_to_preempt(offers),
        _ => None,
    };
    let held = match gives {
        Fact::Untainted(node) => node,
        _ => held_nodes(offers, step).first().copied(),
    };
    let own = StepTargets { node: held, workload: victim, ..StepTargets::default() };
    let targets = step.targets.or(own).or(gives.targets(cluster));

    let pod = targets.pod.or_else(|| cluster.weakest_pod(targets.workload?));
    let home = pod.and_then(|pod| cluster.pods[pod].node);
    let excluded = match gives {
        Fact::NodeExcluded(_, node) => Some(node),
        _ => None,
    };
    let identity = match gives {
        Fact::AnyKubelet => cluster.nodes.rows().next().map(|node| node.kubelet),
        Fact::Role { .. } | Fact::BindableRole(..) => None,
        _ => targets.namespace.and_then(|namespace| cluster.namespaces[namespace].accounts.first().copied()),
    };
    targets.or(StepTargets {
        node: attackers_node(cluster, &[home, excluded]),
        workload: cluster.workloads.ids().next(),
        identity,
        secret: cluster.secrets.ids().next(),
        ..StepTargets::default()
    })
}

/// A node for the attacker to hold. Its tokens name it, so it must not be one that the step's requests are aimed at.
pub fn attackers_node(cluster: &Cluster, aimed_at: &[Option<NodeId>]) -> Option<NodeId> {
    let others = || cluster.nodes.ids().filter(|&node| !aimed_at.contains(&Some(node)));
    let worker = others().find(|&node| !cluster.nodes[node].control_plane);
    worker.or_else(|| others().next()).or_else(|| cluster.nodes.ids().next())
}

/// A victim that either system priority class preempts, so that a denial for it holds for every other.
fn easiest_to_preempt(offers: &Offers<'_>) -> Option<WorkloadId> {
    let mut victims = offers.victims.all.iter().map(|victim| victim.id);
    let first = victims.clone().next();
    victims.find(|&id| !offers.cluster.workloads[id].spec.priority_class_name.starts_with("system-")).or(first)
}

/// The nodes of which the step needs one held.
pub fn held_nodes(offers: &Offers<'_>, step: &Step) -> Vec<NodeId> {
    let nodes = step.needs.iter().find_map(|&need| match offers.at(need) {
        Fact::KubeletIn(set) => Some(offers.victims.sets[set].clone()),
        Fact::Identity(identity) => Some(vec![offers.cluster.node_of(identity)?]),
        _ => None,
    });
    nodes.unwrap_or_default()
}

/// Whoever uses the step's first permission, or else the identity that it needs, or else anyone.
pub fn actor(offers: &Offers<'_>, step: &Step, uses: &[UsedPermission]) -> Option<IdentityId> {
    let needed = match step.needs.first().map(|&need| offers.at(need)) {
        Some(Fact::Identity(identity)) => Some(identity),
        _ => None,
    };
    uses.first().and_then(|used| used.actor).or(needed).or(offers.cluster.identities.ids().next())
}
