//! Turns RBAC into facts, on demand: only what a technique asks about, and only at scopes that some rule names.

use std::collections::BTreeSet;
use std::rc::Rc;

use strum::VariantArray;

use super::fact::{Fact, FactId, Permission, PermissionId, Scope};
use super::impersonation_modes::Mode;
use super::offers::Offers;
use super::permission_index::Granters;
use crate::authz::resource::Purpose;
use crate::authz::{Access, Resource, Verb, allowed_verb};
use crate::model::{Id, IdentityId, Plugin, RoleId, Rule};

impl Offers<'_> {
    /// Every role, with its scope, that an attacker could come to have, short of being cluster admin.
    pub fn roles(&self) -> Vec<(RoleId, Scope)> {
        self.permissions.roles.clone()
    }

    pub fn roles_at(&self, scope: Scope) -> &[RoleId] {
        self.permissions.by_scope.get(&scope).map_or(&[], Vec::as_slice)
    }

    /// The subjects that bindings give the role to.
    pub fn subjects(&self, role: RoleId, scope: Scope) -> Vec<IdentityId> {
        self.permissions.subjects.get(&(role, scope)).cloned().unwrap_or_default()
    }

    /// The fact of having the access to every object in the scope, if anyone can have it.
    pub fn can(&mut self, access: Access, scope: Scope) -> Option<FactId> {
        self.can_send(access, scope, None)
    }

    /// The fact of having the access to the named object, if anyone can have it.
    pub fn can_on(&mut self, access: Access, scope: Scope, name: &str) -> Option<FactId> {
        self.can_send(access, scope, Some(name))
    }

    fn can_send(&mut self, access: Access, scope: Scope, name: Option<&str>) -> Option<FactId> {
        // This plugin asks for `delete` on the very resource or subresource that the request is for.
        if access.purpose == Purpose::OwnerReference
            && self.cluster.control_plane.plugin(Plugin::OwnerReferencesPermissionEnforcement) == Some(true)
        {
            return self.can_both(scope, (access, name), (access.resource.delete(), name));
        }
        self.permission(access, scope, name).map(|permission| self.fact(Fact::Can(permission)))
    }

    /// The names to which some rule confines the access, in the scope or everywhere.
    pub fn names(&mut self, access: Access, scope: Scope) -> Vec<String> {
        let granters = self.granters(access);
        let scopes = [None, scope].into_iter().filter_map(|scope| granters.get(&scope));
        let names: BTreeSet<&String> = scopes.flat_map(|names| names.keys().flatten()).collect();
        names.into_iter().cloned().collect()
    }

    /// The access to each object that some rule names.
    pub fn can_on_each(&mut self, access: Access, scope: Scope) -> Vec<(String, FactId)> {
        let names = self.names(access, scope).into_iter();
        names.filter_map(|name| self.can_on(access, scope, &name).map(|fact| (name, fact))).collect()
    }

    /// The scopes at which some rule grants the access.
    pub fn scopes(&mut self, access: Access) -> Vec<Scope> {
        self.granters(access).keys().copied().collect()
    }

    /// The fact that one identity has both accesses, each with its object's name if the request has one.
    pub fn can_both(
        &mut self,
        scope: Scope,
        (first, first_name): (Access, Option<&str>),
        (second, second_name): (Access, Option<&str>),
    ) -> Option<FactId> {
        self.can_both_at((first, scope, first_name), (second, scope, second_name))
    }

    /// The same, with a scope for each access.
    pub fn can_both_at(
        &mut self,
        (first, first_scope, first_name): (Access, Scope, Option<&str>),
        (second, second_scope, second_name): (Access, Scope, Option<&str>),
    ) -> Option<FactId> {
        let second = self.permission(second, second_scope, second_name)?;
        let first = self.permission(first, first_scope, first_name)?;
        Some(self.fact(Fact::CanBoth(first, second)))
    }

    /// The same for three accesses.
    pub fn can_all(&mut self, accesses: [(Access, Scope, Option<&str>); 3]) -> Option<FactId> {
        let [first, second, third] = accesses.map(|(access, scope, name)| self.permission(access, scope, name));
        Some(self.fact(Fact::CanAll([first?, second?, third?])))
    }

    /// The fact of creating the named object by a server-side apply, with a further access that the request needs.
    pub fn can_apply_with(
        &mut self,
        resource: Resource,
        scope: Scope,
        name: &str,
        (further, further_name): (Access, Option<&str>),
    ) -> Option<FactId> {
        let create = (resource.create_by_apply(), scope, Some(name));
        self.can_all([create, (further, scope, further_name), (resource.to(&[Verb::Patch]), scope, Some(name))])
    }

    /// The facts so far that say which requests an identity may send.
    pub fn asked(&self) -> Vec<FactId> {
        let is_asked = |(_, fact): &(FactId, Fact)| matches!(fact, Fact::Can(_) | Fact::CanBoth(..) | Fact::CanAll(_));
        self.facts().filter(is_asked).map(|(id, _)| id).collect()
    }

    /// The subjects that are bound to a role which takes part in constrained impersonation.
    pub fn constrained_impersonators(&self) -> BTreeSet<IdentityId> {
        self.permissions.constrained.iter().flat_map(|&(role, scope)| self.subjects(role, scope)).collect()
    }

    /// The narrowest permission that covers the request and that rules can tell from a wider one.
    fn permission(&mut self, access: Access, scope: Scope, name: Option<&str>) -> Option<PermissionId> {
        let granters = self.granters(access);
        if granters.is_empty() {
            return None;
        }
        let scope = if access.resource.namespaced { scope } else { None };
        let name = name.map(str::to_owned);
        let covering = [(scope, &name), (scope, &None), (None, &name), (None, &None)];
        let is_granted = |&(scope, name): &(Scope, &Option<String>)| {
            granters.get(&scope).is_some_and(|names| names.contains_key(name))
        };
        if !covering.iter().any(is_granted) {
            return None;
        }
        // The scope and the name are each kept only if some rule that covers the request has them.
        let granted = || covering.into_iter().filter(is_granted);
        let permission = Permission {
            access,
            scope: granted().find_map(|(scope, _)| scope),
            name: granted().find_map(|(_, name)| name.clone()),
        };
        let (index, is_new) = self.permissions.asked.insert_full(permission.clone());
        let id = PermissionId::new(index);
        if is_new {
            self.add_steps_giving(id, &permission, &granters);
        }
        Some(id)
    }

    /// A permission follows from whatever grants exactly it, and from the same permission for all names or all
    /// namespaces.
    fn add_steps_giving(&mut self, id: PermissionId, permission: &Permission, granters: &Granters) {
        if let Some(exact) = granters.get(&permission.scope).and_then(|names| names.get(&permission.name)) {
            for &granter in exact {
                let granter = self.fact(granter);
                self.imply(&[granter], [Fact::Can(id)]);
            }
        }
        for (scope, name) in [(permission.scope, None), (None, permission.name.as_deref())] {
            if let Some(wider) = self.permission(permission.access, scope, name)
                && wider != id
            {
                let wider = self.fact(Fact::Can(wider));
                self.imply(&[wider], [Fact::Can(id)]);
            }
        }
    }

    fn granters(&mut self, access: Access) -> Rc<Granters> {
        if let Some(known) = self.permissions.granters.get(&access) {
            return known.clone();
        }
        let granters = Rc::new(self.find_granters(access));
        self.permissions.granters.insert(access, granters.clone());
        granters
    }

    fn find_granters(&self, access: Access) -> Granters {
        let rbac = self.rbac;
        let confined = rbac.nodes.confines(access);
        let allowing = rbac.roles_allowing(&[access]);
        let mut granters = Granters::new();
        let mut add = |scope: Scope, name: Option<String>, facts: &[Fact]| {
            granters.entry(scope).or_default().entry(name).or_default().extend(facts);
        };
        for &(role, scope) in &self.permissions.roles {
            // A RoleBinding grants nothing on a resource that has no namespace.
            if !allowing.has(role) || (scope.is_some() && !access.resource.namespaced) {
                continue;
            }
            for (_, rule) in rbac
                .rules_on(role, access.resource)
                .into_iter()
                .filter(|(_, rule)| allowed_verb(rule, access).is_some())
            {
                let holders = self.holders(access, role, scope, confined);
                if rule.resource_names.is_empty() {
                    add(scope, None, &holders);
                } else if access.can_be_named() {
                    for name in &rule.resource_names {
                        add(scope, Some(name.clone()), &holders);
                    }
                }
            }
        }
        if rbac.nodes.grants(access).is_some() && !confined {
            add(None, None, &[Fact::SomeKubelet]);
        }
        // A permission that only cluster admins have needs a fact too, once someone may impersonate them for it.
        for &(role, scope) in &self.permissions.constrained {
            let is_for_access = |rule: &Rule| Mode::VARIANTS.iter().any(|mode| mode.allows(rule, access));
            for (_, rule) in rbac.rules(role).filter(|(_, rule)| is_for_access(rule)) {
                if rule.resource_names.is_empty() {
                    add(scope, None, &[]);
                } else if access.can_be_named() {
                    rule.resource_names.iter().for_each(|name| add(scope, Some(name.clone()), &[]));
                }
            }
            if matches!(access.verbs, [Verb::Bind | Verb::Escalate | Verb::Approve]) {
                add(None, None, &[]);
            }
        }
        granters
    }

    /// The facts that let an attacker use the role for the access. `confined` says that NodeRestriction keeps a kubelet
    /// from using it.
    fn holders(&self, access: Access, role: RoleId, scope: Scope, confined: bool) -> Vec<Fact> {
        if is_impersonation(access) {
            let subjects = self.subjects(role, scope);
            let includes_kubelets = self.cluster.kubelet_groups().any(|group| subjects.contains(&group));
            let mut holders: Vec<Fact> = subjects.into_iter().map(Fact::Credential).collect();
            if includes_kubelets {
                holders.push(Fact::SomeKubelet);
            }
            holders.push(Fact::BindableRole(role, scope));
            return holders;
        }
        let unconfined = Fact::Role { role, scope, confined: false };
        let as_kubelet = Fact::Role { role, scope, confined: true };
        if !confined && self.known(as_kubelet).is_some() { vec![unconfined, as_kubelet] } else { vec![unconfined] }
    }

    /// The facts that give the permission, by a rule for its name or for all, in its scope or everywhere.
    pub fn granting_facts(&mut self, permission: &Permission) -> Vec<Fact> {
        let granters = self.granters(permission.access);
        let mut facts = Vec::new();
        for names in [None, permission.scope].iter().filter_map(|scope| granters.get(scope)) {
            facts.extend([&None, &permission.name].into_iter().filter_map(|name| names.get(name)).flatten());
        }
        facts
    }

    /// The subjects of the bindings that grant the permission. A confined kubelet never gets the facts of its
    /// groups, so where one of those is a subject, every kubelet is listed too.
    pub fn grantees(&mut self, permission: &Permission) -> Vec<IdentityId> {
        let mut subjects = Vec::new();
        for fact in self.granting_facts(permission) {
            match fact {
                Fact::Role { role, scope, .. } => subjects.extend(self.subjects(role, scope)),
                Fact::Credential(identity) => subjects.push(identity),
                Fact::SomeKubelet => subjects.extend(self.cluster.kubelet_groups()),
                _ => {}
            }
        }
        if self.cluster.kubelet_groups().any(|group| subjects.contains(&group)) {
            subjects.extend(self.cluster.nodes.rows().map(|node| node.kubelet));
        }
        subjects
    }
}

/// Impersonation is authorized for the caller's own credential, so it does not chain.
pub fn is_impersonation(access: Access) -> bool {
    matches!(access.verbs, [Verb::Impersonate | Verb::ConstrainedImpersonation(_)])
}
