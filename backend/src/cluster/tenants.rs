//! Capsule's Tenants, whose owners get roles in each of the tenant's namespaces.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::Cluster;
use super::link::Manifests;
use super::manifest::{Manifest, SubjectKind, nullable};
use super::model::{Binding, NamespaceId, Tenant};
use super::name::Principal;

pub const GROUP: &str = "capsule.clastix.io";
const LABEL: &str = "capsule.clastix.io/tenant";
const USUAL_ROLES: [&str; 2] = ["admin", "capsule-namespace-deleter"];

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct TenantManifest {
    #[serde(deserialize_with = "nullable")]
    spec: Members,
    #[serde(deserialize_with = "nullable")]
    status: Members,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Members {
    #[serde(deserialize_with = "nullable")]
    owners: Vec<Owner>,
    #[serde(deserialize_with = "nullable")]
    namespaces: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Owner {
    kind: SubjectKind,
    name: String,
    cluster_roles: Option<Vec<String>>,
}

impl TenantManifest {
    pub fn owners(&self) -> impl Iterator<Item = &Owner> {
        self.spec.owners.iter().chain(&self.status.owners)
    }

    /// Its own namespaces, and those of the accounts that own it.
    pub fn named_namespaces(&self) -> impl Iterator<Item = &str> {
        let homes =
            self.owners().filter_map(|owner| owner.name.strip_prefix("system:serviceaccount:")?.split(':').next());
        self.status.namespaces.iter().map(String::as_str).chain(homes)
    }
}

impl Owner {
    /// An account goes by its user name.
    pub fn principal(&self) -> Principal {
        match self.kind {
            SubjectKind::Group => Principal::group(&self.name),
            SubjectKind::User | SubjectKind::ServiceAccount => Principal::from_user_name(&self.name),
        }
    }

    pub fn roles(&self) -> Vec<&str> {
        self.cluster_roles.as_ref().map_or(USUAL_ROLES.into(), |roles| roles.iter().map(String::as_str).collect())
    }
}

/// Where no RoleBinding names an owner, as before Capsule has acted, the Tenant stands for those that it would make.
pub(super) fn link(cluster: &mut Cluster, manifests: &Manifests) {
    let mut labelled: BTreeMap<String, Vec<NamespaceId>> = BTreeMap::new();
    for (id, namespace) in cluster.namespaces.iter() {
        if let Some(tenant) = namespace.labels.get(LABEL) {
            labelled.entry(tenant.clone()).or_default().push(id);
        }
    }
    for (object, manifest) in manifests.iter() {
        let Manifest::Tenant(tenant) = manifest else { continue };
        let name = cluster.objects[object].key.name.clone();
        let listed = tenant.status.namespaces.iter().filter_map(|namespace| cluster.namespace(namespace));
        let namespaces: BTreeSet<_> = listed.chain(labelled.remove(&name).into_iter().flatten()).collect();
        let (mut owners, mut grants) = (BTreeSet::new(), BTreeSet::new());
        for owner in tenant.owners() {
            let Some(id) = cluster.identity(&owner.principal()) else { continue };
            let own = cluster.identities[id].bindings.iter().map(|&binding| &cluster.bindings[binding]);
            let bound: BTreeSet<_> = own.filter_map(|binding| binding.namespace).collect();
            for role in owner.roles().into_iter().filter_map(|role| cluster.role(None, role)) {
                grants.extend(namespaces.difference(&bound).map(|&namespace| (namespace, role, id)));
            }
            owners.insert(id);
        }
        for (namespace, role, owner) in grants {
            let binding = Binding { object, namespace: Some(namespace), built_in: true, role, subjects: vec![owner] };
            cluster.identities[owner].bindings.push(cluster.bindings.push(binding));
        }
        let (owners, namespaces) = (Vec::from_iter(owners), Vec::from_iter(namespaces));
        cluster.tenants.push(Tenant { name, object, owners, namespaces });
    }
}
