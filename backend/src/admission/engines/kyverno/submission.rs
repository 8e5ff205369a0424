//! A request as Kyverno sees it: with its caller's roles.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use super::installation::Installation;
use super::users::Users;
use crate::admission::request::admission_request::{AdmissionRequest, UserInfo, metadata_map};
use crate::model::{Cluster, Labels};

pub struct Submission<'a> {
    pub cluster: &'a Cluster,
    pub installation: &'a Installation,
    pub review: &'a AdmissionRequest,
    roles: OnceCell<Roles>,
}

pub struct Roles {
    /// As `namespace:name`.
    pub roles: Vec<String>,
    pub cluster_roles: Vec<String>,
}

/// What one binding gives, whether or not its role exists.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Bound<'a> {
    Role(String),
    /// With the namespace of a RoleBinding.
    ClusterRole(&'a str, Option<&'a str>),
}

impl Bound<'_> {
    fn name(&self) -> &str {
        match self {
            Self::Role(name) => name,
            Self::ClusterRole(name, _) => name,
        }
    }
}

/// With a namespace, only the roles that count there. Before 1.18 a ClusterRole counted everywhere, even if a RoleBinding
/// gave it.
fn bound<'a>(
    cluster: &'a Cluster,
    installation: &Installation,
    caller: &UserInfo,
    within: Option<&str>,
) -> BTreeSet<Bound<'a>> {
    let identities = caller.principals().filter_map(|principal| cluster.identity(&principal));
    let bindings = identities.flat_map(|identity| &cluster.identities[identity].bindings);
    let each = bindings.filter_map(|&binding| {
        let binding = &cluster.bindings[binding];
        let (role, namespace) =
            (&cluster.roles[binding.role], binding.namespace.map(|id| &*cluster.namespaces[id].name));
        let counts = namespace.is_none() || namespace == within || !installation.since(18, 0);
        match role.namespace.and(namespace) {
            Some(namespace) => Some(Bound::Role(format!("{namespace}:{}", role.name))),
            None if within.is_none() => Some(Bound::ClusterRole(&role.name, namespace)),
            None => counts.then_some(Bound::ClusterRole(&role.name, None)),
        }
    });
    each.collect()
}

/// The same for callers that Kyverno's settings and these blocks treat alike. See `Policy::caller_class`.
pub fn caller_class(
    cluster: &Cluster,
    installation: &Installation,
    blocks: &[Users],
    caller: &UserInfo,
    within: Option<&str>,
) -> u64 {
    let filters = &installation.filters;
    let named: Vec<bool> = blocks.iter().map(|users| users.name(caller, installation)).collect();
    let by_role = filters.list_roles() || blocks.iter().any(Users::list_roles);
    let mut roles = if by_role { bound(cluster, installation, caller, within) } else { BTreeSet::new() };
    roles.retain(|role| filters.mention_role(role.name()) || blocks.iter().any(|own| own.mention_role(role.name())));
    super::hash((named, roles, filters.mentioned(caller)))
}

impl<'a> Submission<'a> {
    pub fn new(cluster: &'a Cluster, installation: &'a Installation, review: &'a AdmissionRequest) -> Self {
        Self { cluster, installation, review, roles: OnceCell::new() }
    }

    pub fn roles(&self) -> &Roles {
        self.roles.get_or_init(|| {
            let (mut roles, mut cluster_roles) = (Vec::new(), Vec::new());
            let held = |caller| bound(self.cluster, self.installation, caller, Some(&self.review.namespace));
            for held in self.review.caller.iter().flat_map(held) {
                match held {
                    Bound::Role(name) => roles.push(name),
                    Bound::ClusterRole(name, _) => cluster_roles.push(name.to_owned()),
                }
            }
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
        if self.is_outside(policy_namespace) {
            return Some(format!("the policy applies only within the namespace `{policy_namespace}`"));
        }
        self.installation.filters.reason(self)
    }

    pub fn is_outside(&self, policy_namespace: &str) -> bool {
        !policy_namespace.is_empty() && (policy_namespace != self.review.namespace || !self.review.target.namespaced)
    }
}
