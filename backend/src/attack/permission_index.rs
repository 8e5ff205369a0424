//! The roles that an attacker could come to have, and the permissions that techniques have asked about.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::fact::{Fact, Permission, PermissionId, Scope};
use crate::admission::PolicySet;
use crate::admission::request::admission_request::{Operation, Target};
use crate::authz::{Access, Rbac, Resource, Verb, allowed_verb, covers_name};
use crate::model::{Id, IdentityId, Kind, RBAC_GROUP, RoleId, Table};

/// In a RoleBinding, `bind` on a ClusterRole is checked in the binding's namespace.
pub const BIND_CLUSTER_ROLE: Access = Resource::namespaced(RBAC_GROUP, "clusterroles").to(&[Verb::Bind]);
pub const BIND_ROLE: Access = Resource::of(Kind::Role).to(&[Verb::Bind]);

/// The roles to bind where any may be bound, best first.
const STRONGEST_ROLES: [&str; 2] = ["cluster-admin", "admin"];

/// For each scope and object name, the facts that grant an access there.
pub type Granters = BTreeMap<Scope, BTreeMap<Option<String>, Vec<Fact>>>;

pub struct Permissions {
    /// Every role, with its scope, that an attacker could come to have.
    pub roles: Vec<(RoleId, Scope)>,
    pub by_scope: FxHashMap<Scope, Vec<RoleId>>,
    /// The subjects that bindings give each of them to.
    pub subjects: FxHashMap<(RoleId, Scope), Vec<IdentityId>>,
    pub granters: FxHashMap<Access, Rc<Granters>>,
    pub asked: IndexSet<Permission, FxBuildHasher>,
}

impl Permissions {
    pub fn new(rbac: Rbac<'_>, policies: &PolicySet) -> Self {
        let mut subjects: FxHashMap<_, Vec<IdentityId>> = FxHashMap::default();
        for binding in rbac.cluster.bindings.rows() {
            subjects.entry((binding.role, binding.namespace)).or_default().extend(&binding.subjects);
        }
        // Where a policy may refuse a binding to cluster-admin, the next best role is worth binding.
        let guarded = |kind| !policies.watchers(&Target::of(Operation::Create, kind)).is_empty();
        let strongest = if guarded(Kind::RoleBinding) || guarded(Kind::ClusterRoleBinding) {
            &STRONGEST_ROLES[..]
        } else {
            &STRONGEST_ROLES[..1]
        };
        let mut roles = grantable_roles(rbac, subjects.keys().copied().collect(), strongest);
        // Whoever has an unlimited role everywhere is cluster admin, and needs no other step.
        roles.retain(|&(role, scope)| scope.is_some() || !rbac.is_unlimited(role));
        let mut by_scope: FxHashMap<Scope, Vec<RoleId>> = FxHashMap::default();
        roles.iter().for_each(|&(role, scope)| by_scope.entry(scope).or_default().push(role));
        Self {
            by_scope,
            roles: roles.into_iter().collect(),
            subjects,
            granters: FxHashMap::default(),
            asked: IndexSet::default(),
        }
    }

    pub fn get(&self, id: PermissionId) -> &Permission {
        &self.asked[id.index()]
    }

    pub fn into_table(self) -> Table<PermissionId, Permission> {
        self.asked.into_iter().collect()
    }
}

/// Adds to the roles that are bound every role, with its scope, that `bind` or `escalate` could lead to. Permissions
/// become facts only for these, so it errs towards more. `strongest` are the roles to bind where any may be bound.
fn grantable_roles(
    rbac: Rbac<'_>,
    mut roles: BTreeSet<(RoleId, Scope)>,
    strongest: &[&str],
) -> BTreeSet<(RoleId, Scope)> {
    let cluster = rbac.cluster;
    let admin = cluster.role(None, "cluster-admin");
    let mut unread: Vec<_> = roles.iter().copied().collect();
    while let Some((role, scope)) = unread.pop() {
        let namespaces =
            || cluster.namespaces.ids().map(Some).filter(move |&namespace| scope.is_none() || scope == namespace);
        let mut found = Vec::new();
        for (_, rule) in rbac.rules(role).filter(|_| !rbac.is_unlimited(role)) {
            let allows = |access| allowed_verb(rule, access).is_some();
            let named = |role: RoleId| covers_name(rule, Some(&cluster.roles[role].name));
            if allows(BIND_CLUSTER_ROLE) {
                let listed = rule.resource_names.iter().filter_map(|name| cluster.role(None, name));
                for bound in listed
                    .chain(strongest.iter().filter_map(|name| cluster.role(None, name)).filter(|&role| named(role)))
                {
                    found.extend(namespaces().chain([scope]).map(|scope| (bound, scope)));
                }
            }
            if allows(BIND_ROLE) {
                let within = cluster
                    .roles
                    .iter()
                    .filter(|(_, r)| r.namespace.is_some() && (scope.is_none() || scope == r.namespace));
                found.extend(within.filter(|&(id, _)| named(id)).map(|(id, role)| (id, role.namespace)));
            }
            if allows(Resource::of(Kind::Role).to(&[Verb::Escalate])) {
                found.extend(admin.into_iter().flat_map(|admin| namespaces().map(move |scope| (admin, scope))));
            }
            if scope.is_none() && allows(Resource::of(Kind::ClusterRole).to(&[Verb::Escalate])) {
                // Whoever may change every ClusterRole has a shorter way, so that only these add anything.
                let creates = rbac
                    .rules(role)
                    .any(|(_, rule)| allowed_verb(rule, Resource::of(Kind::ClusterRole).create()).is_some());
                let changed = roles.iter().filter(|_| creates || !rule.resource_names.is_empty());
                found.extend(changed.filter_map(|&(_, scope)| Some((admin?, scope))));
            }
        }
        unread.extend(found.into_iter().filter(|&new| roles.insert(new)));
    }
    roles
}
