//! The tokens that a step needs where a policy holds a node agent to its own node.
//!
//! A request is first tried with the token that lies on the held node. Where a policy that reads the token's claims
//! denies it, it is tried again with a token for the node that it changes, and with one that names no node. A step that
//! passes in that way also needs the fact of having such a token.

use rustc_hash::FxHashSet;

use crate::attack::fact::{NodeClaim, NodeSetId};
use crate::attack::offers::Offers;
use crate::attack::request_options::OtherToken;
use crate::attack::theft::{self, MAX_NAMED_NODES};
use crate::attack::{Fact, FactId, Step};
use crate::model::{Cluster, IdentityId, NodeId};

const TOO_MANY_NODES: &str = "the attacker must get a token from every node that the pod could go to";

/// What the token must name for the step to give the fact.
pub fn needed_claim(offers: &Offers<'_>, token: OtherToken, step: &Step, gives: Fact) -> NodeClaim {
    let each_of = |set: Option<NodeSetId>| match set {
        Some(set) if !offers.victims.sets[set].is_empty() => NodeClaim::EachOf(set),
        _ => NodeClaim::Any,
    };
    match gives {
        _ if !token.names_target_node => NodeClaim::Absent,
        Fact::NodeExcluded(_, node) => NodeClaim::Node(node),
        Fact::OtherNodesExcluded(placement) => each_of(Some(offers.victims.fits[placement].as_is)),
        Fact::PodRecreated(workload) => {
            let pod = step.targets.pod.or_else(|| offers.cluster.weakest_pod(workload));
            match pod.and_then(|pod| offers.cluster.pods[pod].node) {
                Some(node) => NodeClaim::Node(node),
                None => each_of(offers.victims.candidates(workload)),
            }
        }
        _ => NodeClaim::Any,
    }
}

/// The nodes on which a pod runs as the account.
pub fn nodes_with_token(cluster: &Cluster, account: IdentityId) -> FxHashSet<NodeId> {
    let pods = cluster.identities[account].workloads.iter().flat_map(|&workload| &cluster.workloads[workload].pods);
    pods.filter_map(|&pod| cluster.pods[pod].node).collect()
}

#[derive(Default)]
pub struct NodeTokens {
    /// The facts whose implied steps have been added.
    linked: FxHashSet<Fact>,
}

impl NodeTokens {
    /// The ways to have such a token, each with what it leaves in doubt.
    pub fn ways_to_have(
        &mut self,
        offers: &mut Offers<'_>,
        account: IdentityId,
        claim: NodeClaim,
    ) -> Vec<(FactId, Option<&'static str>)> {
        match claim {
            NodeClaim::Absent | NodeClaim::Any => vec![(offers.fact(Fact::Token(account, claim)), None)],
            NodeClaim::Node(node) => vec![(self.for_node(offers, account, node), None)],
            NodeClaim::EachOf(set) if offers.victims.sets[set].len() <= MAX_NAMED_NODES => {
                vec![(self.for_set(offers, account, set), None)]
            }
            NodeClaim::EachOf(set) => vec![
                (offers.fact(Fact::Token(account, NodeClaim::Any)), None),
                (self.for_set(offers, account, set), Some(TOO_MANY_NODES)),
            ],
        }
    }

    /// A node that is held counts too: its kubelet fetches the token, and a pod that goes there is taken anyway.
    fn for_node(&mut self, offers: &mut Offers<'_>, account: IdentityId, node: NodeId) -> FactId {
        let token = Fact::Token(account, NodeClaim::Node(node));
        if self.linked.insert(token) {
            let for_any_node = offers.fact(Fact::Token(account, NodeClaim::Any));
            offers.imply(&[for_any_node], [token]);
            if let Some(kubelet) = theft::kubelet(offers, node) {
                offers.imply(&[kubelet], [token]);
            }
        }
        offers.fact(token)
    }

    /// Of a large set, only the first nodes are required.
    fn for_set(&mut self, offers: &mut Offers<'_>, account: IdentityId, set: NodeSetId) -> FactId {
        let tokens = Fact::Token(account, NodeClaim::EachOf(set));
        if self.linked.insert(tokens) {
            let victims = offers.victims.clone();
            let nodes = victims.sets[set].iter().take(MAX_NAMED_NODES);
            let needs: Vec<FactId> = nodes.map(|&node| self.for_node(offers, account, node)).collect();
            offers.imply(&needs, [tokens]);
        }
        offers.fact(tokens)
    }
}
