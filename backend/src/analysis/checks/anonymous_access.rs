use super::prelude::*;
use crate::model::name::{ANONYMOUS, UNAUTHENTICATED};
use crate::model::{BindingId, Cluster, IdentityId};
use crate::platform::stock;

pub static CHECK: Check = Check {
    id: "anonymous_access",
    severity: Severity::High,
    title: "Grants access without credentials",
    explanation: "A role that is bound to `system:anonymous` or `system:unauthenticated` is open to anyone who can \
        reach the API server.",
    test: Test::Binding(|cluster, binding, subject| {
        grants_to(cluster, binding, subject, &[ANONYMOUS, UNAUTHENTICATED])
    }),
};

/// Describes a binding, other than Kubernetes' own, whose subject is a user or group with one of the names.
pub fn grants_to(cluster: &Cluster, id: BindingId, subject: IdentityId, names: &[&str]) -> Option<String> {
    let binding = &cluster.bindings[id];
    let identity = &cluster.identities[subject];
    let named = identity.namespace.is_none() && names.contains(&identity.principal.short_name());
    let key = &cluster.objects[binding.object].key;
    (named && !stock::is_public_by_default(cluster, binding))
        .then(|| format!("{key} gives {} to {}", cluster.role_title(binding.role), identity.principal))
}
