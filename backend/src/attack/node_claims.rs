//! Which node a ServiceAccount's token names, for the policies that confine a node agent to its own node.

use std::collections::BTreeSet;

use super::fact::{Fact, NodeClaim};
use super::offers::Offers;
use crate::admission::{PolicyId, PolicySet};
use crate::authz::resource::{NODES, PODS};
use crate::authz::{Rbac, Verb, allowed_verb};
use crate::model::{IdentityId, NamespaceId};

pub fn reads_claims(policies: &PolicySet, policy: PolicyId) -> bool {
    policies.may_read(policy, &["userInfo", "extra"])
}

/// The ServiceAccounts whose tokens are told apart by node: those that may change nodes or remove pods. There are none
/// unless a policy reads claims.
pub fn tracked_accounts(rbac: Rbac<'_>, policies: &PolicySet) -> BTreeSet<IdentityId> {
    if !policies.policies.ids().any(|policy| reads_claims(policies, policy)) {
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

/// The fact of having such a token, if the account's tokens are told apart.
pub fn token(offers: &Offers<'_>, account: IdentityId, claim: NodeClaim) -> Option<Fact> {
    offers.tracked_accounts.contains(&account).then_some(Fact::Token(account, claim))
}

/// What someone gets who can run pods in the namespace on any node.
pub fn tokens_for_any_node(offers: &Offers<'_>, namespace: NamespaceId) -> Vec<Fact> {
    let accounts = offers.cluster.namespaces[namespace].accounts.iter();
    accounts.filter_map(|&account| token(offers, account, NodeClaim::Any)).collect()
}
