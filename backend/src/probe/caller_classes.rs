//! Classes of the identities that may send a request. Those that no policy's read set tells apart are one class.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::caller_views::CallerViews;
use crate::admission::{PolicyId, PolicySet};
use crate::attack::fact::CallersId;
use crate::attack::offers::Offers;
use crate::attack::{Fact, FactId};
use crate::authz::Rbac;
use crate::model::{Id, IdentityId, NamespaceId, Principal};

/// The classes for the steps that some policies watch.
struct Views<'a> {
    of_callers: CallerViews<'a>,
    holders: FxHashMap<FactId, Rc<[CallerClass]>>,
    everyone: Option<Rc<[CallerClass]>>,
    in_namespace: FxHashMap<NamespaceId, Rc<[CallerClass]>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct CallerClass {
    pub id: CallersId,
    pub representative: IdentityId,
    /// It is the same for classes that the watching policies treat alike.
    pub view: usize,
}

pub struct CallerClasses<'a> {
    rbac: Rbac<'a>,
    policies: &'a PolicySet,
    /// By the policies that watch a step.
    views: FxHashMap<Arc<[PolicyId]>, Views<'a>>,
    members: IndexSet<Vec<IdentityId>, FxBuildHasher>,
    /// The class that has the members of several others. Most namespaces merge the same ones.
    unions: FxHashMap<Vec<CallersId>, CallersId>,
    bindable_roles: FxHashMap<FactId, Rc<[FactId]>>,
}

impl<'a> CallerClasses<'a> {
    pub fn new(rbac: Rbac<'a>, policies: &'a PolicySet) -> Self {
        Self {
            rbac,
            policies,
            views: FxHashMap::default(),
            members: IndexSet::default(),
            unions: FxHashMap::default(),
            bindable_roles: FxHashMap::default(),
        }
    }

    pub fn members(&self, class: CallersId) -> &[IdentityId] {
        &self.members[class.index()]
    }

    pub fn class_of_one(&mut self, identity: IdentityId) -> CallersId {
        CallersId::new(self.members.insert_full(vec![identity]).0)
    }

    /// The classes of those whom the snapshot's bindings give the need.
    pub fn holders(&mut self, offers: &mut Offers<'_>, need: FactId, watching: &Arc<[PolicyId]>) -> Rc<[CallerClass]> {
        if let Some(known) = self.views(watching).holders.get(&need) {
            return known.clone();
        }
        let cluster = offers.cluster;
        let permissions = offers.permissions_of(need);
        let mut holders: BTreeSet<IdentityId> =
            permissions.iter().flat_map(|permission| offers.grantees(permission)).collect();
        if holders.iter().any(|&holder| offers.known(Fact::UnknownGroupMember(holder)).is_some()) {
            let members =
                cluster.identities.iter().filter(|(_, own)| own.groups.iter().any(|group| holders.contains(group)));
            holders.extend(members.map(|(id, _)| id).collect::<Vec<_>>());
        }
        holders.retain(|&id| {
            permissions.iter().all(|p| self.rbac.grant(id, p.access, p.scope, p.name.as_deref()).is_some())
        });
        let classes = self.classify(holders.into_iter(), watching);
        self.views(watching).holders.insert(need, classes.clone());
        classes
    }

    /// The classes of all the identities that can call the API server.
    pub fn everyone(&mut self, watching: &Arc<[PolicyId]>) -> Rc<[CallerClass]> {
        if let Some(known) = &self.views(watching).everyone {
            return known.clone();
        }
        let identities =
            self.rbac.cluster.identities.iter().filter(|(_, own)| !matches!(own.principal, Principal::Cloud(_)));
        let classes = self.classify(identities.map(|(id, _)| id), watching);
        self.views(watching).everyone = Some(classes.clone());
        classes
    }

    /// The same for requests in one namespace, where callers that differ only in other namespaces are one class.
    pub fn everyone_in(&mut self, watching: &Arc<[PolicyId]>, namespace: NamespaceId) -> Rc<[CallerClass]> {
        if let Some(known) = self.views(watching).in_namespace.get(&namespace) {
            return known.clone();
        }
        let everyone = self.everyone(watching);
        let of_callers = &self.views(watching).of_callers;
        // Most classes differ in what policies read of them, which is the same in every namespace.
        let mut alike_in_fields = FxHashMap::<u128, usize>::default();
        for class in everyone.iter() {
            *alike_in_fields.entry(of_callers.fields(class.view)).or_default() += 1;
        }
        let mut by_view = IndexMap::<(u128, Vec<u64>), Vec<CallerClass>, FxBuildHasher>::default();
        for &class in everyone.iter() {
            let fields = of_callers.fields(class.view);
            let may_merge = alike_in_fields[&fields] > 1;
            let matched = if may_merge { of_callers.matched_in(namespace, class.representative) } else { Vec::new() };
            by_view.entry((fields, matched)).or_default().push(class);
        }
        let classes: Rc<[CallerClass]> =
            by_view.values().map(|alike| CallerClass { id: self.union(alike), ..alike[0] }).collect();
        self.views(watching).in_namespace.insert(namespace, classes.clone());
        classes
    }

    fn union(&mut self, classes: &[CallerClass]) -> CallersId {
        let ids = classes.iter().map(|class| class.id).collect();
        *self.unions.entry(ids).or_insert_with_key(|ids| {
            let members: BTreeSet<IdentityId> = ids.iter().flat_map(|id| &self.members[id.index()]).copied().collect();
            CallersId::new(self.members.insert_full(Vec::from_iter(members)).0)
        })
    }

    /// The policies that do not treat all identities alike.
    pub fn distinguishing(&mut self, watching: &Arc<[PolicyId]>) -> Vec<PolicyId> {
        self.everyone(watching);
        self.views(watching).of_callers.distinguishing()
    }

    fn views(&mut self, watching: &Arc<[PolicyId]>) -> &mut Views<'a> {
        self.views.entry(watching.clone()).or_insert_with(|| Views {
            of_callers: CallerViews::new(self.rbac, self.policies, watching.clone()),
            holders: FxHashMap::default(),
            everyone: None,
            in_namespace: FxHashMap::default(),
        })
    }

    /// The identities are in order, and so are the classes by their first members.
    fn classify(
        &mut self,
        identities: impl Iterator<Item = IdentityId>,
        watching: &Arc<[PolicyId]>,
    ) -> Rc<[CallerClass]> {
        let of_callers = &mut self.views(watching).of_callers;
        let mut by_view = IndexMap::<usize, Vec<IdentityId>, FxBuildHasher>::default();
        for id in identities {
            by_view.entry(of_callers.view_of(id)).or_default().push(id);
        }
        let class = |(view, members): (usize, Vec<IdentityId>)| CallerClass {
            representative: members[0],
            id: CallersId::new(self.members.insert_full(members).0),
            view,
        };
        by_view.into_iter().map(class).collect()
    }

    /// The fact of having the need as one of the class, all of whom hold it.
    pub fn held_as(&self, offers: &mut Offers<'_>, need: FactId, class: CallersId) -> FactId {
        let member = self.one_of(offers, class);
        offers.imply(&[member], [Fact::CanAs(need, class)]);
        offers.fact(Fact::CanAs(need, class))
    }

    /// The fact of having the need as one of the class, who is given one of the bindable roles.
    pub fn given_to(&mut self, offers: &mut Offers<'_>, need: FactId, class: CallersId) -> FactId {
        let member = self.one_of(offers, class);
        for &role in self.bindable_roles(offers, need).iter() {
            offers.imply(&[member, role], [Fact::CanAs(need, class)]);
        }
        offers.fact(Fact::CanAs(need, class))
    }

    /// The facts by which any held identity can be given the need. An administrator can hand on its own role.
    pub fn bindable_roles(&mut self, offers: &Offers<'_>, need: FactId) -> Rc<[FactId]> {
        let rbac = self.rbac;
        let find = || {
            let permissions = offers.permissions_of(need);
            let scopes: BTreeSet<_> = permissions.iter().flat_map(|permission| [None, permission.scope]).collect();
            let mut facts = Vec::new();
            for scope in scopes {
                for &role in offers.roles_at(scope) {
                    let as_admin = rbac.is_unlimited(role).then_some(Fact::Role { role, scope, confined: false });
                    let known = [Fact::BindableRole(role, scope)]
                        .into_iter()
                        .chain(as_admin)
                        .filter_map(|fact| offers.known(fact));
                    let known: Vec<FactId> = known.collect();
                    if !known.is_empty()
                        && permissions.iter().all(|p| rbac.role_allows(role, p.access, p.name.as_deref()))
                    {
                        facts.extend(known);
                    }
                }
            }
            facts.into()
        };
        self.bindable_roles.entry(need).or_insert_with(find).clone()
    }

    /// The techniques that have run since may have added some.
    pub fn forget_bindable_roles(&mut self) {
        self.bindable_roles.clear();
    }

    /// To hold an identity is to act as its implicit groups too, but policies still see who it is.
    fn one_of(&self, offers: &mut Offers<'_>, class: CallersId) -> FactId {
        if offers.known(Fact::Callers(class)).is_none() {
            for &identity in self.members(class) {
                let unknown_member = offers.known(Fact::UnknownGroupMember(identity));
                let acting = unknown_member.unwrap_or_else(|| offers.fact(Fact::Identity(identity)));
                offers.imply(&[acting], [Fact::Callers(class)]);
            }
        }
        offers.fact(Fact::Callers(class))
    }
}
