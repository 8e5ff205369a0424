//! Turns RBAC into facts, on demand: only what a technique asks about, and only at scopes that some rule names.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::fact::{Fact, FactId, Permission, PermissionId, Scope};
use super::offers::Offers;
use super::permission_index::Granters;
use crate::authz::{Access, Verb, allowed_verb};
use crate::model::{Id, IdentityId, RoleId};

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
        self.permission(access, scope, None).map(|permission| self.fact(Fact::Can(permission)))
    }

    /// The fact of having the access to the named object, if anyone can have it.
    pub fn can_on(&mut self, access: Access, scope: Scope, name: &str) -> Option<FactId> {
        self.permission(access, scope, Some(name)).map(|permission| self.fact(Fact::Can(permission)))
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

    /// The fact of one identity's having both accesses, each with its object's name if the request has one.
    pub fn can_both(
        &mut self,
        scope: Scope,
        first: (Access, Option<&str>),
        second: (Access, Option<&str>),
    ) -> Option<FactId> {
        self.can_both_at((first.0, scope, first.1), (second.0, scope, second.1))
    }

    pub fn can_both_at(
        &mut self,
        first: (Access, Scope, Option<&str>),
        second: (Access, Scope, Option<&str>),
    ) -> Option<FactId> {
        let second = self.permission(second.0, second.1, second.2)?;
        let first = self.permission(first.0, first.1, first.2)?;
        Some(self.fact(Fact::CanBoth(first, second)))
    }

    /// The narrowest permission that covers the request and that rules can tell from a wider one.
    fn permission(&mut self, access: Access, scope: Scope, name: Option<&str>) -> Option<PermissionId> {
        let granters = Some(self.granters(access)).filter(|granters| !granters.is_empty())?;
        let scope = scope.filter(|_| access.resource.namespaced);
        let name = name.map(str::to_owned);
        let covering = [(scope, &name), (scope, &None), (None, &name), (None, &None)];
        let granted =
            || covering.iter().filter_map(|&(scope, name)| Some((scope, name, granters.get(&scope)?.get(name)?)));
        granted().next()?;
        let permission = Permission {
            access,
            scope: granted().find_map(|(scope, ..)| scope),
            name: granted().find_map(|(_, name, _)| name.clone()),
        };
        let (index, new) = self.permissions.asked.insert_full(permission.clone());
        let id = PermissionId::new(index);
        if new {
            for &granter in
                granters.get(&permission.scope).and_then(|names| names.get(&permission.name)).into_iter().flatten()
            {
                let granter = self.fact(granter);
                self.imply(&[granter], [Fact::Can(id)]);
            }
            let wider = [(permission.scope, None), (None, permission.name.as_deref())];
            for (scope, name) in wider {
                if let Some(wider) = self.permission(access, scope, name).filter(|&wider| wider != id) {
                    let wider = self.fact(Fact::Can(wider));
                    self.imply(&[wider], [Fact::Can(id)]);
                }
            }
        }
        Some(id)
    }

    fn granters(&mut self, access: Access) -> Rc<Granters> {
        if let Some(known) = self.permissions.granters.get(&access) {
            return known.clone();
        }
        let rbac = self.rbac;
        let confined = rbac.nodes.confines(access);
        let (mut granters, allowing) = (Granters::new(), rbac.roles_allowing(&[access]));
        let roles = self.permissions.roles.iter().filter(|&&(role, _)| allowing.has(role));
        for &(role, scope) in roles.filter(|(_, scope)| scope.is_none() || access.resource.namespaced) {
            for (_, rule) in rbac.rules(role).filter(|(_, rule)| allowed_verb(rule, access).is_some()) {
                let holders = self.holders(access, role, scope, confined);
                let names = rule.resource_names.iter().cloned().map(Some).filter(|_| access.can_be_named());
                for name in names.chain(rule.resource_names.is_empty().then_some(None)) {
                    granters.entry(scope).or_default().entry(name).or_default().extend(&holders);
                }
            }
        }
        if rbac.nodes.grants(access).is_some() && !confined {
            granters.entry(None).or_default().entry(None).or_default().push(Fact::SomeKubelet);
        }
        self.permissions.granters.entry(access).or_insert(Rc::new(granters)).clone()
    }

    /// The facts that let an attacker use the role for the access.
    fn holders(&self, access: Access, role: RoleId, scope: Scope, confined: bool) -> Vec<Fact> {
        if is_impersonation(access) {
            let subjects = self.subjects(role, scope);
            let kubelets =
                self.cluster.kubelet_groups().any(|group| subjects.contains(&group)).then_some(Fact::SomeKubelet);
            return subjects
                .into_iter()
                .map(Fact::Credential)
                .chain(kubelets)
                .chain([Fact::BindableRole(role, scope)])
                .collect();
        }
        let by_kubelet = Fact::Role { role, scope, confined: true };
        let usable = !confined && self.known(by_kubelet).is_some();
        [Fact::Role { role, scope, confined: false }].into_iter().chain(usable.then_some(by_kubelet)).collect()
    }

    /// Adds the steps that give each `CanBoth`: an identity has both, or it has one and is given the other.
    pub fn join_permissions(&mut self) {
        let (mut pairs, mut bindable_roles) = (Vec::new(), BTreeMap::<Scope, Vec<(RoleId, FactId)>>::new());
        for (id, fact) in self.facts() {
            match fact {
                Fact::CanBoth(first, second) => pairs.push((first, second)),
                Fact::BindableRole(role, scope) => bindable_roles.entry(scope).or_default().push((role, id)),
                _ => {}
            }
        }
        let rbac = self.rbac;
        for (first, second) in pairs {
            let both = [Fact::CanBoth(first, second)];
            let permissions = [first, second].map(|id| self.permissions.get(id).clone());
            let has = |identity, p: &Permission| rbac.grant(identity, p.access, p.scope, p.name.as_deref()).is_some();
            let candidates: BTreeSet<IdentityId> = permissions.iter().flat_map(|p| self.grantees(p)).collect();
            for identity in candidates.into_iter().filter(|&identity| permissions.iter().all(|p| has(identity, p))) {
                let own = is_impersonation(permissions[0].access);
                let holder = self.fact(if own { Fact::Credential(identity) } else { Fact::Identity(identity) });
                self.imply(&[holder], both);
            }
            for (held, given) in [(first, &permissions[1]), (second, &permissions[0])] {
                let held = self.fact(Fact::Can(held));
                let scopes: BTreeSet<Scope> = [None, given.scope].into();
                for &(role, bindable) in scopes.iter().filter_map(|scope| bindable_roles.get(scope)).flatten() {
                    if rbac.role_allows(role, given.access, given.name.as_deref()) {
                        self.imply(&[held, bindable], both);
                    }
                }
            }
        }
    }

    /// The subjects of the bindings that grant the permission. A kubelet does not hold its groups, so it is listed too.
    pub fn grantees(&mut self, permission: &Permission) -> Vec<IdentityId> {
        let granters = self.granters(permission.access);
        let scopes = [None, permission.scope].into_iter().filter_map(|scope| granters.get(&scope));
        let facts = scopes.flat_map(|names| [&None, &permission.name].into_iter().filter_map(|name| names.get(name)));
        let subjects = facts.flatten().flat_map(|&fact| match fact {
            Fact::Role { role, scope, .. } => self.subjects(role, scope),
            Fact::Credential(identity) => vec![identity],
            Fact::SomeKubelet => self.cluster.kubelet_groups().collect(),
            _ => Vec::new(),
        });
        let mut subjects: Vec<IdentityId> = subjects.collect();
        if self.cluster.kubelet_groups().any(|group| subjects.contains(&group)) {
            subjects.extend(self.cluster.nodes.rows().map(|node| node.kubelet));
        }
        subjects
    }
}

/// Impersonation is authorized for the caller's own credential, so it does not chain.
fn is_impersonation(access: Access) -> bool {
    access.verbs == [Verb::Impersonate]
}
