//! What one holding includes of others, without any action.

use std::collections::BTreeSet;

use super::fact::Fact;
use super::offers::Offers;
use super::{Action, Step};
use crate::model::{Cluster, IdentityId, Principal};

pub fn steps(offers: &mut Offers<'_>) {
    let cluster = offers.cluster;
    cluster.identities.ids().for_each(|identity| identity_steps(offers, identity));

    let implicit = cluster.identities.rows().flat_map(|identity| &identity.groups).filter(|_| offers.has_policies);
    for group in implicit.copied().collect::<BTreeSet<_>>() {
        let unknown_member = offers.fact(Fact::UnknownGroupMember(group));
        offers.imply(&[unknown_member], [Fact::Credential(group)]);
    }

    let some_kubelet = offers.fact(Fact::SomeKubelet);
    offers.imply(&[some_kubelet], roles(cluster, cluster.kubelet_groups(), offers.rbac.nodes.restriction));

    let any_kubelet = offers.fact(Fact::AnyKubelet);
    for (id, node) in cluster.nodes.iter() {
        let (root, any) = (offers.fact(Fact::Node(id)), offers.fact(Fact::AnyNode { windows: node.is_windows() }));
        let replicas = offers.replicas.clone();
        let pods = node.pods.iter().map(|&pod| replicas.fact(pod));
        offers.imply(&[root], pods.chain([Fact::Credential(node.kubelet)]));
        offers.imply(&[any], [Fact::Node(id)]);
        offers.imply(&[any_kubelet], [Fact::Credential(node.kubelet)]);
    }

    let everywhere =
        [Fact::AnyAccount(None), Fact::AnyAccountName(None), Fact::AnySecret(None)].map(|f| offers.fact(f));
    for (id, namespace) in cluster.namespaces.iter() {
        let here = [Fact::AnyAccount(Some(id)), Fact::AnyAccountName(Some(id)), Fact::AnySecret(Some(id))];
        everywhere.into_iter().zip(here).for_each(|(wide, narrow)| offers.imply(&[wide], [narrow]));
        let [accounts, names, secrets] = here.map(|fact| offers.fact(fact));
        let existing = namespace.accounts.iter().copied().filter(|&account| cluster.identities[account].exists);
        offers.imply(&[accounts], existing.map(Fact::Credential));
        offers.imply(&[names], namespace.accounts.iter().copied().map(Fact::Identity));
        offers.imply(&[secrets], namespace.secrets.iter().copied().map(Fact::Secret));
    }

    let admin = offers.fact(Fact::ClusterAdmin);
    let in_cluster = |&identity: &IdentityId| !matches!(cluster.identities[identity].principal, Principal::Cloud(_));
    let identities = cluster.identities.ids().filter(in_cluster).map(Fact::Credential);
    let pods: Vec<Fact> = offers.replicas.classes().map(Fact::Pod).collect();
    let rest = cluster.nodes.ids().map(Fact::Node).chain(pods).chain([Fact::AnySecret(None)]);
    offers.imply(&[admin], identities.chain(rest));
}

fn identity_steps(offers: &mut Offers<'_>, id: IdentityId) {
    let cluster = offers.cluster;
    let identity = &cluster.identities[id];
    let (credential, acting) = (offers.fact(Fact::Credential(id)), offers.fact(Fact::Identity(id)));
    offers.imply(&[credential], [Fact::Identity(id)]);

    // NodeRestriction goes by the caller, so it also confines what a kubelet has through its groups.
    let kubelet = identity.principal.is_kubelet();
    let confined = kubelet && offers.rbac.nodes.restriction;
    let groups = || identity.groups.iter().copied().filter(|_| !confined);
    offers.add(Step::new(Action::Membership, &[credential]), groups().map(Fact::Credential));
    offers.add(Step::new(Action::Membership, &[acting]), groups().map(Fact::Identity));
    offers.imply(&[acting], roles(cluster, [id], confined).chain(kubelet.then_some(Fact::SomeKubelet)));
    if kubelet && !identity.bindings.is_empty() {
        let named = offers.fact(Fact::KubeletName(id));
        offers.imply(&[named], roles(cluster, [id], false));
    }
}

fn roles(
    cluster: &Cluster,
    subjects: impl IntoIterator<Item = IdentityId>,
    confined: bool,
) -> impl Iterator<Item = Fact> {
    let bindings = subjects.into_iter().flat_map(|subject| &cluster.identities[subject].bindings);
    bindings.map(move |&binding| {
        let binding = &cluster.bindings[binding];
        Fact::Role { role: binding.role, scope: binding.namespace, confined }
    })
}
