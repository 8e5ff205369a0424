//! A request as Kyverno sees it: with its caller's roles.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use super::installation::Installation;
use crate::admission::review::{Caller, Review, metadata_map};
use crate::cluster::{Cluster, Labels};

pub struct Submission<'a> {
    pub cluster: &'a Cluster,
    pub installation: &'a Installation,
    pub review: &'a Review,
    roles: OnceCell<Roles>,
}

pub struct Roles {
    /// As `namespace:name`.
    pub roles: Vec<String>,
    pub cluster_roles: Vec<String>,
}

/// What one binding gives, whether or not its role exists.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Bound<'a> {
    Role(String),
    /// With the namespace of a RoleBinding.
    ClusterRole(&'a str, Option<&'a str>),
}

impl Bound<'_> {
    pub fn name(&self) -> &str {
        match self {
            Self::Role(name) => name,
            Self::ClusterRole(name, _) => name,
        }
    }
}

pub fn bound<'a>(cluster: &'a Cluster, caller: &Caller) -> BTreeSet<Bound<'a>> {
    let identities = caller.principals().filter_map(|principal| cluster.identity(&principal));
    let bindings = identities.flat_map(|identity| &cluster.identities[identity].bindings);
    let each = bindings.map(|&binding| {
        let binding = &cluster.bindings[binding];
        let (role, namespace) =
            (&cluster.roles[binding.role], binding.namespace.map(|id| &*cluster.namespaces[id].name));
        match role.namespace.and(namespace) {
            Some(namespace) => Bound::Role(format!("{namespace}:{}", role.name)),
            None => Bound::ClusterRole(&role.name, namespace),
        }
    });
    each.collect()
}

impl<'a> Submission<'a> {
    pub fn new(cluster: &'a Cluster, installation: &'a Installation, review: &'a Review) -> Self {
        Self { cluster, installation, review, roles: OnceCell::new() }
    }

    /// Before 1.18 a ClusterRole counted everywhere, even if a RoleBinding gave it.
    pub fn roles(&self) -> &Roles {
        self.roles.get_or_init(|| {
            let counts = |namespace: &str| namespace == self.review.namespace || !self.installation.since(18, 0);
            let (mut roles, mut cluster_roles) = (Vec::new(), Vec::new());
            for held in self.review.caller.iter().flat_map(|caller| bound(self.cluster, caller)) {
                match held {
                    Bound::Role(name) => roles.push(name),
                    Bound::ClusterRole(name, place) if place.is_none_or(counts) => cluster_roles.push(name.to_owned()),
                    Bound::ClusterRole(..) => {}
                }
            }
            cluster_roles.dedup();
            Roles { roles, cluster_roles }
        })
    }

    /// The submitted object's own, so an exec has none.
    pub fn name(&self) -> &'a str {
        let names = ["name", "generateName"].map(|field| self.review.subject()["metadata"][field].as_str());
        names.into_iter().flatten().find(|name| !name.is_empty()).unwrap_or_default()
    }

    pub fn namespace_labels(&self) -> Labels {
        metadata_map(&self.review.namespace_object, "labels")
    }

    /// Why neither the policy nor any of its rules is asked. The namespace is empty for a cluster-wide policy.
    pub fn passes_by(&self, policy_namespace: &str) -> Option<String> {
        let review = self.review;
        let outside =
            !policy_namespace.is_empty() && (policy_namespace != review.namespace || !review.target.namespaced);
        let confined = outside.then(|| format!("the policy applies only within the namespace `{policy_namespace}`"));
        confined.or_else(|| self.installation.filters.reason(self))
    }
}
