//! Which callers a policy cannot tell apart when it matches a request.

use std::collections::BTreeSet;
use std::hash::Hasher;

use super::installation::Installation;
use super::roles::bound_roles;
use super::users::Users;
use crate::admission::cache::reads::Digest;
use crate::admission::request::admission_request::UserInfo;
use crate::model::Cluster;

/// The same for callers that Kyverno's settings and these blocks treat alike. See `Policy::caller_class`.
pub fn caller_class(
    cluster: &Cluster,
    installation: &Installation,
    blocks: &[Users],
    caller: &UserInfo,
    within: Option<&str>,
) -> u64 {
    let filters = &installation.filters;
    let is_subject: Vec<bool> = blocks.iter().map(|users| users.has_subject(caller, installation)).collect();
    let mut roles = BTreeSet::new();
    if filters.lists_roles() || blocks.iter().any(Users::lists_roles) {
        roles = bound_roles(cluster, caller, within, installation.confines_cluster_roles());
        roles
            .retain(|role| filters.lists_role(role.name()) || blocks.iter().any(|users| users.lists_role(role.name())));
    }
    Digest::of((is_subject, roles, filters.listed_names(caller))).finish()
}
