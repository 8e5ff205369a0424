//! What the API server or an installer would put back, and what kubelets cannot do without.

use super::kept::Kept;
use super::why::Why;
use crate::cluster::name::NODES;
use crate::cluster::{BOOTSTRAPPING, Principal, Role};
use crate::rbac::Rbac;

pub fn keep(kept: &mut Kept, rbac: Rbac<'_>) {
    let cluster = rbac.cluster;
    if !rbac.nodes.authorizer
        && let Some(kubelets) = cluster.group(NODES)
    {
        kept.keep_subject(rbac, kubelets, &Why::Flag("--authorization-mode=Node,RBAC"));
    }
    for object in cluster.roles.rows().filter(|role| is_reconciled(role)).filter_map(|role| role.object) {
        kept.objects.add(cluster.objects[object].key.clone(), &Why::Reconciled);
    }
    // Reconciling puts back a binding's own subjects, but none that someone has added to it.
    for binding in cluster.bindings.rows().filter(|binding| binding.built_in) {
        let subjects = binding.subjects.iter().map(|&id| &cluster.identities[id].principal);
        for subject in subjects.filter(|subject| is_default_subject(subject)) {
            kept.bound_subjects.add((cluster.objects[binding.object].key.clone(), subject.clone()), &Why::Reconciled);
        }
    }
}

fn is_reconciled(role: &Role) -> bool {
    role.labels.contains_key(BOOTSTRAPPING)
        || role.labels.get("addonmanager.kubernetes.io/mode").is_some_and(|mode| mode == "Reconcile")
        || role.name.starts_with("kubeadm:")
        || role.name.starts_with("eks:")
}

/// The control plane and the installers name their own users and groups so.
fn is_default_subject(subject: &Principal) -> bool {
    match subject {
        Principal::Account { namespace, .. } => namespace == "kube-system",
        other => ["system:", "kubeadm:", "eks:"].iter().any(|prefix| other.short_name().starts_with(prefix)),
    }
}
