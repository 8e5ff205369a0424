//! What one holding includes of others, without any action.

use std::collections::BTreeSet;

use super::fact::Fact;
use super::offers::Builder;
use super::{Action, Step};
use crate::model::{Cluster, IdentityId, Principal};

pub fn steps(graph: &mut Builder<'_>) {
    let cluster = graph.cluster;
    cluster.identities.ids().for_each(|identity| identity_steps(graph, identity));

    let implicit = cluster.identities.rows().flat_map(|identity| &identity.groups).filter(|_| graph.has_policies);
    for group in implicit.copied().collect::<BTreeSet<_>>() {
        let outsider = graph.fact(Fact::Outsider(group));
        graph.imply(&[outsider], [Fact::Credential(group)]);
    }

    let some_kubelet = graph.fact(Fact::SomeKubelet);
    graph.imply(&[some_kubelet], roles(cluster, cluster.kubelet_groups(), graph.rbac.nodes.restriction));

    let any_kubelet = graph.fact(Fact::AnyKubelet);
    for (id, node) in cluster.nodes.iter() {
        let (root, any) = (graph.fact(Fact::Node(id)), graph.fact(Fact::AnyNode { windows: node.is_windows() }));
        let replicas = graph.replicas.clone();
        let pods = node.pods.iter().map(|&pod| replicas.fact(pod));
        graph.imply(&[root], pods.chain([Fact::Credential(node.kubelet)]));
        graph.imply(&[any], [Fact::Node(id)]);
        graph.imply(&[any_kubelet], [Fact::Credential(node.kubelet)]);
    }

    let everywhere = [Fact::AnyAccount(None), Fact::AnyAccountName(None), Fact::AnySecret(None)].map(|f| graph.fact(f));
    for (id, namespace) in cluster.namespaces.iter() {
        let here = [Fact::AnyAccount(Some(id)), Fact::AnyAccountName(Some(id)), Fact::AnySecret(Some(id))];
        everywhere.into_iter().zip(here).for_each(|(wide, narrow)| graph.imply(&[wide], [narrow]));
        let [accounts, names, secrets] = here.map(|fact| graph.fact(fact));
        let existing = namespace.accounts.iter().copied().filter(|&account| cluster.identities[account].exists);
        graph.imply(&[accounts], existing.map(Fact::Credential));
        graph.imply(&[names], namespace.accounts.iter().copied().map(Fact::Identity));
        graph.imply(&[secrets], namespace.secrets.iter().copied().map(Fact::Secret));
    }

    let admin = graph.fact(Fact::ClusterAdmin);
    let in_cluster = |&identity: &IdentityId| !matches!(cluster.identities[identity].principal, Principal::Cloud(_));
    let identities = cluster.identities.ids().filter(in_cluster).map(Fact::Credential);
    let pods: Vec<Fact> = graph.replicas.classes().map(Fact::Pod).collect();
    let rest = cluster.nodes.ids().map(Fact::Node).chain(pods).chain([Fact::AnySecret(None)]);
    graph.imply(&[admin], identities.chain(rest));
}

fn identity_steps(graph: &mut Builder<'_>, id: IdentityId) {
    let cluster = graph.cluster;
    let identity = &cluster.identities[id];
    let (credential, acting) = (graph.fact(Fact::Credential(id)), graph.fact(Fact::Identity(id)));
    graph.imply(&[credential], [Fact::Identity(id)]);

    // NodeRestriction goes by the caller, so it also confines what a kubelet has through its groups.
    let kubelet = identity.principal.is_kubelet();
    let confined = kubelet && graph.rbac.nodes.restriction;
    let groups = || identity.groups.iter().copied().filter(|_| !confined);
    graph.add(Step::new(Action::Membership, &[credential]), groups().map(Fact::Credential));
    graph.add(Step::new(Action::Membership, &[acting]), groups().map(Fact::Identity));
    graph.imply(&[acting], roles(cluster, [id], confined).chain(kubelet.then_some(Fact::SomeKubelet)));
    if kubelet && !identity.bindings.is_empty() {
        let named = graph.fact(Fact::KubeletName(id));
        graph.imply(&[named], roles(cluster, [id], false));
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
