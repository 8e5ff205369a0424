//! Capsule's Tenants, whose owners get roles in each of the tenant's namespaces.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::manifest::{Manifest, Manifests};
use crate::model::{Binding, Cluster, NamespaceId, Tenant};

const LABEL: &str = "capsule.clastix.io/tenant";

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
        let listed = tenant.namespaces().iter().filter_map(|namespace| cluster.namespace(namespace));
        let namespaces: BTreeSet<_> = listed.chain(labelled.remove(&name).into_iter().flatten()).collect();
        let mut owners = BTreeSet::new();
        let mut grants = BTreeSet::new();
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
        cluster.tenants.push(Tenant {
            name,
            object,
            owners: Vec::from_iter(owners),
            namespaces: Vec::from_iter(namespaces),
        });
    }
}
