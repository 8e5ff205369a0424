//! A snapshot of a cluster: its redacted objects, and the typed model that is derived from them.

mod built_in_roles;
mod collection;
mod control_plane;
mod coverage;
pub mod digest;
pub mod draft;
pub mod kind;
mod link;
pub mod manifest;
pub mod model;
pub mod name;
mod nulls;
pub mod object;
mod outline;
pub mod overlay;
mod pod_digest;
pub mod pod_spec;
pub mod scheduling;
pub mod selector;
mod shared;
pub mod table;

use std::collections::BTreeMap;

pub use collection::{Collection, Gap, GroupKind, PartialDump, Unread, UnreadReason};
pub use control_plane::{ControlPlane, Platform, Version, flag_values};
pub use coverage::{Coverage, Missing, OFTEN_LEFT_OUT};
pub use digest::{Normalized, Normalizer};
pub use draft::{RawObject, compact, plain_cause};
pub use kind::{EMPTY, Kind, RBAC_GROUP, group_of};
pub use manifest::{Amount, Phase, Rule};
pub use model::*;
pub use name::{Name, Principal};
pub use nulls::drop_nulls;
pub use object::{Key, Object, Origin};
pub use outline::{JsonIndex, Part};
pub use overlay::Overlay;
pub use selector::{Labels, Operator, Requirement, Selector};
pub(crate) use table::ids;
pub use table::{Id, Table};

/// Every table is sorted by name, so that indexes do not depend on the order of the input.
#[derive(Debug, Default)]
pub struct Cluster {
    pub objects: Table<ObjectId, Object>,
    /// Kept, so that a changed copy of the cluster is linked without parsing anything again.
    manifests: Manifests,
    pub namespaces: Table<NamespaceId, Namespace>,
    pub nodes: Table<NodeId, Node>,
    pub identities: Table<IdentityId, Identity>,
    pub roles: Table<RoleId, Role>,
    pub bindings: Table<BindingId, Binding>,
    pub tenants: Vec<Tenant>,
    pub workloads: Table<WorkloadId, Workload>,
    /// The workloads that keep other pods away with a required anti-affinity.
    pub repellers: Vec<WorkloadId>,
    pub pods: Table<PodId, Pod>,
    pub secrets: Table<SecretId, Secret>,
    pub budgets: Table<BudgetId, Budget>,
    /// The PersistentVolumes that no claim has.
    pub free_volumes: Vec<(ObjectId, Storage)>,
    pub control_plane: ControlPlane,
    pub server_version: Option<String>,
    /// What the snapshot's objects hold, but could not be parsed. [`Self::collection`] has these among its gaps.
    pub unparsed: Vec<Gap>,
    /// What the import skipped.
    pub warnings: Vec<String>,
}

impl Cluster {
    pub fn find(&self, kind: Kind, namespace: &str, name: &str) -> Option<ObjectId> {
        self.object(kind.group(), kind.into(), namespace, name)
    }

    /// Whether the snapshot has any object of the kind.
    pub fn has(&self, kind: Kind) -> bool {
        self.objects.search((kind.into(), kind.group()), |object| (&*object.key.kind, &*object.key.group)).is_some()
    }

    /// Whether an object of the kind that is not in the snapshot can be taken not to exist.
    pub fn lists(&self, kind: Kind) -> bool {
        self.has(kind) && self.collection().gap(kind.group(), kind.into()).is_none()
    }

    /// The objects of any kind, typed or not, by namespace and name.
    pub fn all<'a>(&'a self, group: &'a str, kind: &'a str) -> impl Iterator<Item = (ObjectId, &'a Object)> {
        let first = self.objects.rows().as_slice().partition_point(|object| object.key.place() < (kind, group, EMPTY));
        let rest = (first..self.objects.rows().len()).map(ObjectId::new).map(|id| (id, &self.objects[id]));
        rest.take_while(move |(_, object)| *object.key.kind == *kind && *object.key.group == *group)
    }

    /// An object of any kind. The namespace is empty for a cluster-scoped one.
    pub fn object(&self, group: &str, kind: &str, namespace: &str, name: &str) -> Option<ObjectId> {
        let namespace = if namespace.is_empty() { EMPTY } else { namespace };
        self.objects.search((kind, group, namespace, name), |object| {
            let key = &object.key;
            (&*key.kind, &*key.group, &*key.namespace, key.name.as_str())
        })
    }

    /// The names of the objects of the kind in the namespace.
    pub fn names(&self, kind: Kind, namespace: NamespaceId) -> impl Iterator<Item = &str> {
        let (objects, wanted) =
            (self.objects.rows().as_slice(), (kind.into(), kind.group(), &*self.namespaces[namespace].name));
        let first = objects.partition_point(|object| object.key.place() < wanted);
        objects[first..].iter().take_while(move |object| object.key.place() == wanted).map(|object| &*object.key.name)
    }

    /// The cluster's own objects by kind, without the records of how they were collected.
    pub fn counts(&self) -> BTreeMap<&str, usize> {
        let mut counts = BTreeMap::new();
        for alike in self.objects.rows().as_slice().chunk_by(|one, next| one.key.is_beside(&next.key)) {
            if &*alike[0].key.group != group_of(Collection::API_VERSION) {
                *counts.entry(&*alike[0].key.kind).or_default() += alike.len();
            }
        }
        counts
    }

    /// The `kube-system` namespace cannot be deleted, so its uid lasts as long as the cluster does.
    pub fn kube_system_uid(&self) -> Option<String> {
        let namespace = self.objects[self.find(Kind::Namespace, "", "kube-system")?].to_value();
        namespace["metadata"]["uid"].as_str().filter(|uid| !uid.is_empty()).map(str::to_owned)
    }

    /// The pods in the snapshot, without stand-ins.
    pub fn pod_count(&self) -> usize {
        self.pods.rows().filter(|pod| pod.object.is_some()).count()
    }

    pub fn namespace(&self, name: &str) -> Option<NamespaceId> {
        self.namespaces.search(name, |namespace| &namespace.name)
    }

    pub fn node(&self, name: &str) -> Option<NodeId> {
        self.nodes.search(name, |node| &node.name)
    }

    pub fn identity(&self, principal: &Principal) -> Option<IdentityId> {
        self.identities.search(principal, |identity| &identity.principal)
    }

    pub fn group(&self, name: &str) -> Option<IdentityId> {
        self.identity(&Principal::group(name))
    }

    pub fn kubelet_groups(&self) -> impl Iterator<Item = IdentityId> {
        [name::NODES, name::AUTHENTICATED].into_iter().filter_map(|group| self.group(group))
    }

    pub fn role(&self, namespace: Option<NamespaceId>, name: &str) -> Option<RoleId> {
        self.roles.search((namespace, name), |role| (role.namespace, &role.name))
    }

    pub fn pod(&self, namespace: NamespaceId, name: &str) -> Option<PodId> {
        self.pods.search((namespace, name), |pod| (pod.namespace, &pod.name))
    }

    pub fn secret(&self, namespace: NamespaceId, name: &str) -> Option<SecretId> {
        self.secrets.search((namespace, name), |secret| (secret.namespace, &secret.name))
    }

    /// The node whose kubelet the identity is.
    pub fn node_of(&self, identity: IdentityId) -> Option<NodeId> {
        self.node(self.identities[identity].principal.node_name()?)
    }

    pub fn identity_name(&self, identity: IdentityId) -> Name {
        Name::Identity(self.identities[identity].principal.clone())
    }

    pub fn node_name(&self, node: NodeId) -> Name {
        Name::Node(self.nodes[node].name.clone())
    }

    pub fn pod_name(&self, pod: PodId) -> Name {
        let pod = &self.pods[pod];
        Name::Pod { namespace: self.namespaces[pod.namespace].name.clone(), name: pod.name.clone() }
    }

    /// Such as `Deployment shop/web`.
    pub fn workload_title(&self, workload: WorkloadId) -> String {
        let workload = &self.workloads[workload];
        format!("{} {}/{}", workload.kind, self.namespaces[workload.namespace].name, workload.name)
    }

    /// Such as `Secret shop/database`.
    pub fn secret_title(&self, secret: SecretId) -> String {
        let secret = &self.secrets[secret];
        format!("Secret {}/{}", self.namespaces[secret.namespace].name, secret.name)
    }

    /// The workload's pod that is easiest to remove, or to place: one without a node, or else one that is not ready.
    pub fn weakest_pod(&self, workload: WorkloadId) -> Option<PodId> {
        let live = self.workloads[workload].pods.iter().copied().filter(|&pod| self.pods[pod].is_live());
        live.min_by_key(|&pod| (self.pods[pod].node.is_some(), self.pods[pod].ready))
    }

    /// The Secrets in the snapshot that a pod with this spec sees.
    pub fn mounted_secrets(&self, namespace: NamespaceId, spec: &pod_spec::PodSpec) -> Vec<SecretId> {
        if self.namespaces[namespace].secrets.is_empty() {
            return Vec::new();
        }
        spec.secrets().filter_map(|name| self.secret(namespace, name)).collect()
    }

    /// The Secrets that the kubelet of such a pod may fetch: those, and the ones that it pulls images with.
    pub fn fetched_secrets(&self, namespace: NamespaceId, spec: &pod_spec::PodSpec) -> Vec<SecretId> {
        let mut secrets = self.mounted_secrets(namespace, spec);
        secrets.extend(spec.image_pull_secrets.iter().filter_map(|pull| self.secret(namespace, &pull.name)));
        secrets
    }

    /// Such as `ClusterRole view` or `Role shop/deployer`.
    pub fn role_title(&self, role: RoleId) -> String {
        let role = &self.roles[role];
        match role.namespace {
            Some(namespace) => format!("Role {}/{}", self.namespaces[namespace].name, role.name),
            None => format!("ClusterRole {}", role.name),
        }
    }
}
