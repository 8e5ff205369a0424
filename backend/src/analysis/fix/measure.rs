//! The smallest things that a plan can do. They name their objects, so they mean the same in a changed cluster.

use std::collections::BTreeSet;

use crate::authz::{Access, Rbac};
use crate::model::pod_spec::PodSpec;
use crate::model::{
    BindingId, Cluster, IdentityId, Key, Kind, NamespaceId, ObjectId, PodId, Principal, RoleId, SecretId, WorkloadId,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Remediation {
    DeleteSecret(Key),
    DeletePod(Key),
    /// With `narrow`, an account keeps the role within its own namespace.
    RemoveSubject {
        binding: Key,
        subject: Principal,
        narrow: bool,
    },
    /// Takes the access out of those of the role's rules that have these `resourceNames`.
    Revoke {
        role: Key,
        access: Access,
        names: Vec<String>,
    },
    PodSecurity(Key),
    /// Holds the account to the node that its token is bound to.
    OwnNode(Principal),
    Template(Key, TemplateEdit),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TemplateEdit {
    Unmount,
    /// Ties the workload to these nodes, by a label that no kubelet may set.
    Dedicate(Vec<String>),
    OffControlPlane,
    Unprivilege,
}

/// How much a plan would rather do without a measure. It prefers several cheap ones to one that costs more than their sum.
pub type Cost = u32;

impl Remediation {
    /// The object that it changes.
    pub fn object(&self) -> Option<&Key> {
        match self {
            Self::DeleteSecret(key)
            | Self::DeletePod(key)
            | Self::RemoveSubject { binding: key, .. }
            | Self::Revoke { role: key, .. }
            | Self::PodSecurity(key)
            | Self::Template(key, _) => Some(key),
            Self::OwnNode(_) => None,
        }
    }

    pub fn deletes_credential(&self) -> bool {
        matches!(self, Self::DeleteSecret(_))
    }

    /// Whether it gives nothing in their place, and changes nothing else.
    pub fn only_takes_grants(&self) -> bool {
        matches!(self, Self::Revoke { .. } | Self::RemoveSubject { narrow: false, .. })
    }

    pub fn cost(&self, rbac: Rbac<'_>) -> Cost {
        let cluster = rbac.cluster;
        match self {
            Self::DeleteSecret(key) if secret(cluster, key).is_some_and(|id| users(cluster, id).next().is_some()) => 6,
            Self::DeleteSecret(_) => 1,
            Self::RemoveSubject { subject, .. } => match cluster.identity(subject) {
                Some(id) if !cluster.identities[id].exists => 1,
                _ => 7,
            },
            Self::PodSecurity(key) => {
                let labels = cluster.namespace(&key.name).map(|id| &cluster.namespaces[id].labels);
                // Someone has chosen the level `privileged` on purpose.
                if labels.is_some_and(|labels| labels.contains_key(crate::admission::ENFORCE)) { 5 } else { 2 }
            }
            Self::OwnNode(_) => 3,
            // Everyone who has the role loses the access, whether or not they have a path.
            Self::Revoke { role: key, .. } => {
                3 + role(cluster, key).map_or(1, |id| holders(rbac, id).len().max(1)) as Cost
            }
            Self::Template(key, TemplateEdit::Unmount) => {
                let account = workload(cluster, key).map(|id| &cluster.identities[cluster.workloads[id].account]);
                // A pod whose account was given no role of its own is unlikely to call the API.
                if account.is_some_and(|account| account.bindings.is_empty()) { 2 } else { 9 }
            }
            Self::Template(_, TemplateEdit::Dedicate(_)) => 6,
            Self::Template(_, TemplateEdit::OffControlPlane) => 10,
            Self::Template(_, TemplateEdit::Unprivilege) => 24,
            Self::DeletePod(_) => 28,
        }
    }
}

pub fn key(kind: Kind, namespace: &str, name: &str) -> Key {
    let (kind, group): (&str, _) = (kind.into(), kind.group());
    Key { kind: kind.into(), group: group.into(), namespace: namespace.into(), name: name.to_owned() }
}

pub fn object(cluster: &Cluster, key: &Key) -> Option<ObjectId> {
    cluster.object(&key.group, &key.kind, &key.namespace, &key.name)
}

pub fn secret(cluster: &Cluster, key: &Key) -> Option<SecretId> {
    cluster.secret(cluster.namespace(&key.namespace)?, &key.name)
}

pub fn role(cluster: &Cluster, key: &Key) -> Option<RoleId> {
    cluster.role(cluster.namespace(&key.namespace), &key.name)
}

pub fn binding(cluster: &Cluster, key: &Key) -> Option<BindingId> {
    cluster.bindings.search(object(cluster, key)?, |binding| binding.object)
}

pub fn workload(cluster: &Cluster, key: &Key) -> Option<WorkloadId> {
    let mut workloads = cluster.namespaces[cluster.namespace(&key.namespace)?].workloads.iter().copied();
    let kind = key.typed_kind()?;
    workloads.find(|&id| cluster.workloads[id].is(kind) && cluster.workloads[id].name == key.name)
}

/// The key of a built-in controller or of a pod without one.
pub fn workload_key(cluster: &Cluster, id: WorkloadId) -> Option<Key> {
    let workload = &cluster.workloads[id];
    Some(key(workload.built_in()?, &cluster.namespaces[workload.namespace].name, &workload.name))
}

pub fn namespace_key(cluster: &Cluster, namespace: NamespaceId) -> Key {
    key(Kind::Namespace, "", &cluster.namespaces[namespace].name)
}

/// The new RoleBinding by which an account keeps, in its own namespace, the role of a ClusterRoleBinding.
pub fn narrowed_binding(cluster: &Cluster, binding: &Key, namespace: &str, account: &str) -> Key {
    let mut name = format!("{}:{account}", binding.name);
    while cluster.find(Kind::RoleBinding, namespace, &name).is_some() {
        name += "-own";
    }
    key(Kind::RoleBinding, namespace, &name)
}

/// The workloads that mount the Secret.
pub fn users(cluster: &Cluster, id: SecretId) -> impl Iterator<Item = WorkloadId> {
    let secret = &cluster.secrets[id];
    cluster.namespaces[secret.namespace]
        .workloads
        .iter()
        .copied()
        .filter(|&workload| specs(cluster, workload).any(|spec| spec.secrets().any(|name| name == secret.name)))
}

/// The workload's template, and the specs of its pods. Replicas in a row share one.
pub fn specs(cluster: &Cluster, id: WorkloadId) -> impl Iterator<Item = &PodSpec> {
    let workload = &cluster.workloads[id];
    let spec = |pod: &PodId| &*cluster.pods[*pod].spec;
    let replicas = workload.pods.chunk_by(move |one, next| std::ptr::eq(spec(one), spec(next)));
    replicas.map(move |alike| spec(&alike[0])).chain([&*workload.spec])
}

/// Whether the role is the `source`, or aggregates its rules.
pub fn includes(rbac: Rbac<'_>, role: RoleId, source: RoleId) -> bool {
    role == source
        || (rbac.cluster.roles[role].aggregates.is_some() && rbac.rules(role).any(|(id, _)| id.role == source))
}

/// The subjects that have the role's rules.
pub fn holders(rbac: Rbac<'_>, role: RoleId) -> BTreeSet<IdentityId> {
    let bindings = rbac.cluster.bindings.rows().filter(|binding| includes(rbac, binding.role, role));
    bindings.flat_map(|binding| &binding.subjects).copied().collect()
}

/// The identity, and those that are in it if it is an implicit group.
pub fn members(cluster: &Cluster, subject: IdentityId) -> Vec<IdentityId> {
    let is_group = matches!(cluster.identities[subject].principal, Principal::Group(_));
    let inside =
        cluster.identities.iter().take_while(|_| is_group).filter(|(_, other)| other.groups.contains(&subject));
    inside.map(|(id, _)| id).chain([subject]).collect()
}
