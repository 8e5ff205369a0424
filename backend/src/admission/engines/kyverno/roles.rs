//! The roles that Kyverno takes a caller to have: those of its bindings, whether or not the roles exist.

use std::collections::BTreeSet;

use crate::admission::request::admission_request::UserInfo;
use crate::model::Cluster;

#[derive(Default)]
pub struct Roles {
    /// As `namespace:name`.
    pub roles: Vec<String>,
    pub cluster_roles: Vec<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum BoundRole<'a> {
    /// As `namespace:name`.
    Role(String),
    /// With the namespace of the RoleBinding that gives it, if that matters.
    ClusterRole(&'a str, Option<&'a str>),
}

impl BoundRole<'_> {
    pub fn name(&self) -> &str {
        match self {
            Self::Role(name) => name,
            Self::ClusterRole(name, _) => name,
        }
    }
}

impl<'a> FromIterator<BoundRole<'a>> for Roles {
    fn from_iter<I: IntoIterator<Item = BoundRole<'a>>>(bound: I) -> Self {
        let mut roles = Self::default();
        for role in bound {
            match role {
                BoundRole::Role(name) => roles.roles.push(name),
                BoundRole::ClusterRole(name, _) => roles.cluster_roles.push(name.to_owned()),
            }
        }
        roles
    }
}

/// With `within`, only the roles that count for a request in that namespace. Unless `confines_cluster_roles`, a
/// ClusterRole counts everywhere, even if a RoleBinding gives it.
pub fn bound_roles<'a>(
    cluster: &'a Cluster,
    caller: &UserInfo,
    within: Option<&str>,
    confines_cluster_roles: bool,
) -> BTreeSet<BoundRole<'a>> {
    let identities = caller.principals().filter_map(|principal| cluster.identity(&principal));
    let mut bound = BTreeSet::new();
    for &binding in identities.flat_map(|identity| &cluster.identities[identity].bindings) {
        let binding = &cluster.bindings[binding];
        let role = &cluster.roles[binding.role];
        let namespace = binding.namespace.map(|id| &*cluster.namespaces[id].name);
        if let Some(namespace) = role.namespace.and(namespace) {
            bound.insert(BoundRole::Role(format!("{namespace}:{}", role.name)));
        } else if within.is_none() {
            bound.insert(BoundRole::ClusterRole(&role.name, namespace));
        } else if namespace.is_none() || namespace == within || !confines_cluster_roles {
            bound.insert(BoundRole::ClusterRole(&role.name, None));
        }
    }
    bound
}
