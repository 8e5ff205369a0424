//! Which node a ServiceAccount's token names, for the policies that hold a node agent to its own node.
//!
//! A request is first judged with the token that lies on the held node. Where a policy that reads the token's claims
//! refuses it, it is judged again with a token for the node that it changes, and with one that names no node. A step
//! that passes in that way also needs the fact of having such a token.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::Step;
use super::fact::{Fact, FactId, NodeClaim, NodeSetId};
use super::offers::Offers;
use super::theft::MAX_NAMED_NODES;
use crate::admission::{PolicyId, PolicySet};
use crate::authz::resource::{NODES, PODS};
use crate::authz::{Rbac, Verb, allowed_verb};
use crate::model::{IdentityId, NamespaceId, NodeId};

/// The key in a caller's `extra`.
pub const NODE_CLAIM: &str = "authentication.kubernetes.io/node-name";

const TOO_MANY_NODES: &str = "the attacker must get a token from every node that the pod could go to";

/// A token other than the one on the held node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OtherToken {
    /// It names the node that the request changes, or that the changed pod is on.
    ForTargetNode(IdentityId),
    /// It names no node.
    Unbound(IdentityId),
}

impl OtherToken {
    /// The same sort of token, of another account.
    pub fn of(self, account: IdentityId) -> Self {
        match self {
            Self::ForTargetNode(_) => Self::ForTargetNode(account),
            Self::Unbound(_) => Self::Unbound(account),
        }
    }
}

pub fn reads_claims(admission: &PolicySet, policy: PolicyId) -> bool {
    admission.mentions(policy, "userinfo") && admission.mentions(policy, "extra")
}

/// The accounts whose tokens are told apart by node: those that may change nodes or remove pods. There are none unless
/// a policy reads claims.
pub fn tracked_accounts(rbac: Rbac<'_>, admission: &PolicySet) -> BTreeSet<IdentityId> {
    if !admission.policies.ids().any(|policy| reads_claims(admission, policy)) {
        return BTreeSet::new();
    }
    let changes = [NODES, NODES.sub("status"), PODS, PODS.sub("status")]
        .map(|resource| resource.to(&[Verb::Patch, Verb::Update, Verb::Delete, Verb::DeleteCollection]));
    let is_tracked = |&id: &IdentityId| {
        let identity = &rbac.cluster.identities[id];
        identity.namespace.is_some()
            && identity.exists
            && rbac.held_rules(id).any(|held| changes.iter().any(|&access| allowed_verb(held.rule, access).is_some()))
    };
    rbac.cluster.identities.ids().filter(is_tracked).collect()
}

/// Whoever gets any account of a namespace, or impersonates it, can send requests that name no node.
pub fn steps(offers: &mut Offers<'_>) {
    for account in offers.tracked_accounts.clone() {
        let namespace = offers.cluster.identities[account].namespace;
        for source in [Fact::AnyAccount(namespace), Fact::AnyAccountName(namespace)] {
            let source = offers.fact(source);
            offers.imply(&[source], [Fact::Token(account, NodeClaim::Absent)]);
        }
    }
}

impl Offers<'_> {
    /// The fact of having such a token, if the account's tokens are told apart.
    pub fn token(&self, account: IdentityId, claim: NodeClaim) -> Option<Fact> {
        self.tracked_accounts.contains(&account).then_some(Fact::Token(account, claim))
    }

    /// What someone gets who can run pods in the namespace on any node.
    pub fn tokens_for_any_node(&self, namespace: NamespaceId) -> Vec<Fact> {
        let accounts = self.cluster.namespaces[namespace].accounts.iter();
        accounts.filter_map(|&account| self.token(account, NodeClaim::Any)).collect()
    }

    /// What the token must name for the step to give the fact.
    pub fn needed_claim(&self, token: OtherToken, step: &Step, gives: Fact) -> NodeClaim {
        match token {
            OtherToken::Unbound(_) => NodeClaim::Absent,
            OtherToken::ForTargetNode(_) => self.changed_nodes(step, gives),
        }
    }

    /// The nodes on which a pod runs as the account.
    pub fn nodes_with_token(&self, account: IdentityId) -> FxHashSet<NodeId> {
        let cluster = self.cluster;
        let pods = cluster.identities[account].workloads.iter().flat_map(|&workload| &cluster.workloads[workload].pods);
        pods.filter_map(|&pod| cluster.pods[pod].node).collect()
    }

    /// The ways to have such a token, each with what it leaves in doubt.
    pub fn token_needs(&mut self, account: IdentityId, claim: NodeClaim) -> Vec<(FactId, Option<&'static str>)> {
        match claim {
            NodeClaim::Absent | NodeClaim::Any => vec![(self.fact(Fact::Token(account, claim)), None)],
            NodeClaim::Node(node) => vec![(self.token_for_node(account, node), None)],
            NodeClaim::EachOf(set) if self.victims.sets[set].len() <= MAX_NAMED_NODES => {
                vec![(self.tokens_for_set(account, set), None)]
            }
            NodeClaim::EachOf(set) => vec![
                (self.fact(Fact::Token(account, NodeClaim::Any)), None),
                (self.tokens_for_set(account, set), Some(TOO_MANY_NODES)),
            ],
        }
    }

    /// The nodes that the step's requests are about.
    fn changed_nodes(&self, step: &Step, gives: Fact) -> NodeClaim {
        let each_of = |set: Option<NodeSetId>| match set {
            Some(set) if !self.victims.sets[set].is_empty() => NodeClaim::EachOf(set),
            _ => NodeClaim::Any,
        };
        match gives {
            Fact::NodeExcluded(_, node) => NodeClaim::Node(node),
            Fact::OtherNodesExcluded(placement) => each_of(Some(self.victims.fits[placement].as_is)),
            Fact::PodRecreated(workload) => {
                let pod = step.targets.pod.or_else(|| self.cluster.weakest_pod(workload));
                match pod.and_then(|pod| self.cluster.pods[pod].node) {
                    Some(node) => NodeClaim::Node(node),
                    None => each_of(self.victims.candidates(workload)),
                }
            }
            _ => NodeClaim::Any,
        }
    }

    /// A node that is held counts too: its kubelet fetches the token, and a pod that goes there is taken anyway.
    fn token_for_node(&mut self, account: IdentityId, node: NodeId) -> FactId {
        let token = Fact::Token(account, NodeClaim::Node(node));
        if self.linked_tokens.insert(token) {
            let for_any_node = self.fact(Fact::Token(account, NodeClaim::Any));
            self.imply(&[for_any_node], [token]);
            if let Some(kubelet) = self.kubelet(node) {
                self.imply(&[kubelet], [token]);
            }
        }
        self.fact(token)
    }

    /// Of a large set, only the first nodes are required.
    fn tokens_for_set(&mut self, account: IdentityId, set: NodeSetId) -> FactId {
        let tokens = Fact::Token(account, NodeClaim::EachOf(set));
        if self.linked_tokens.insert(tokens) {
            let victims = self.victims.clone();
            let nodes = victims.sets[set].iter().take(MAX_NAMED_NODES);
            let needs: Vec<FactId> = nodes.map(|&node| self.token_for_node(account, node)).collect();
            self.imply(&needs, [tokens]);
        }
        self.fact(tokens)
    }
}
