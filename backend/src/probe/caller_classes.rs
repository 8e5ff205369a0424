//! Classes of the identities that may send a request, for the policies that look at who sends it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::admission::PolicyId;
use crate::admission::request::admission_request::UserInfo;
use crate::attack::fact::{CallersId, Fact, FactId};
use crate::attack::offers::Offers;
use crate::model::{Id, IdentityId, Principal};

/// A rule may compare its caller with the object, so up to this many holders are each judged alone.
const MAX_ALONE: usize = 16;

pub type Watchers = Rc<[PolicyId]>;

#[derive(Default)]
pub struct Callers {
    /// Each identity's place in `sorts`, which has how each policy sees it.
    sort_of: FxHashMap<IdentityId, usize>,
    sorts: IndexSet<Vec<u64>, FxBuildHasher>,
    holders: FxHashMap<(FactId, Watchers), Rc<[CallersId]>>,
    everyone: FxHashMap<Watchers, Rc<[CallersId]>>,
    classes: IndexSet<Vec<IdentityId>, FxBuildHasher>,
    gifts: FxHashMap<FactId, Vec<FactId>>,
}

impl Callers {
    /// The techniques that have been offered since may have added some.
    pub fn forget_gifts(&mut self) {
        self.gifts.clear();
    }
}

impl Offers<'_> {
    /// The identity that stands for the class.
    pub fn representative(&self, class: CallersId) -> Option<IdentityId> {
        self.callers.classes[class.index()].first().copied()
    }

    /// The members of the class whose tokens are told apart by node, each with a class of its own.
    pub fn tracked_members(&mut self, class: CallersId) -> Vec<(IdentityId, CallersId)> {
        let mut members = self.callers.classes[class.index()].clone();
        members.retain(|member| self.tracked_accounts.contains(member));
        let alone = |member| (member, CallersId::new(self.callers.classes.insert_full(vec![member]).0));
        members.into_iter().map(alone).collect()
    }

    /// Those whom the snapshot's bindings give the need.
    pub fn holder_classes(&mut self, need: FactId, watchers: &Watchers) -> Rc<[CallersId]> {
        if let Some(known) = self.callers.holders.get(&(need, watchers.clone())) {
            return known.clone();
        }
        let (rbac, cluster, permissions) = (self.rbac, self.cluster, self.permissions_of(need));
        let mut holders: BTreeSet<IdentityId> =
            permissions.iter().flat_map(|permission| self.grantees(permission)).collect();
        if holders.iter().any(|&holder| self.known(Fact::UnknownGroupMember(holder)).is_some()) {
            let members = cluster
                .identities
                .iter()
                .filter(|(_, identity)| identity.groups.iter().any(|group| holders.contains(group)));
            holders.extend(members.map(|(id, _)| id).collect::<Vec<_>>());
        }
        holders
            .retain(|&id| permissions.iter().all(|p| rbac.grant(id, p.access, p.scope, p.name.as_deref()).is_some()));
        let admission = self.fitter.trial.chain.admission;
        let alone = holders.len() <= MAX_ALONE && watchers.iter().any(|&policy| admission.compares_caller(policy));
        let classes = self.classify(holders.into_iter(), watchers, alone);
        self.callers.holders.insert((need, watchers.clone()), classes.clone());
        classes
    }

    pub fn all_classes(&mut self, watchers: &Watchers) -> Rc<[CallersId]> {
        if let Some(known) = self.callers.everyone.get(watchers) {
            return known.clone();
        }
        let identities =
            self.cluster.identities.iter().filter(|(_, identity)| !matches!(identity.principal, Principal::Cloud(_)));
        let classes = self.classify(identities.map(|(id, _)| id), watchers, false);
        self.callers.everyone.insert(watchers.clone(), classes.clone());
        classes
    }

    fn classify(
        &mut self,
        identities: impl Iterator<Item = IdentityId>,
        watchers: &[PolicyId],
        alone: bool,
    ) -> Rc<[CallersId]> {
        let (rbac, admission) = (self.rbac, self.fitter.trial.chain.admission);
        let (Callers { sort_of, sorts, .. }, mut by_sort) = (&mut self.callers, BTreeMap::<_, Vec<IdentityId>>::new());
        for id in identities {
            let sort = *sort_of.entry(id).or_insert_with(|| {
                let caller = UserInfo::of(&rbac.cluster.identities[id].principal);
                sorts
                    .insert_full(
                        admission.policies.ids().map(|own| admission.caller_class(rbac, own, &caller)).collect(),
                    )
                    .0
            });
            by_sort.entry((alone.then_some(id), sort)).or_default().push(id);
        }
        let mut classes = BTreeMap::<_, Vec<IdentityId>>::new();
        for ((alone, sort), members) in by_sort {
            let seen: Vec<u64> = watchers.iter().map(|policy| sorts[sort][policy.index()]).collect();
            classes.entry((alone, seen)).or_default().extend(members);
        }
        let mut classes: Vec<Vec<IdentityId>> = classes.into_values().collect();
        classes.iter_mut().for_each(|class| class.sort_unstable());
        classes.sort_unstable();
        classes.into_iter().map(|class| CallersId::new(self.callers.classes.insert_full(class).0)).collect()
    }

    /// The fact of having the need as one of the class, all of whom hold it.
    pub fn held_as(&mut self, need: FactId, class: CallersId) -> FactId {
        let one = self.one_of(class);
        self.imply(&[one], [Fact::CanAs(need, class)]);
        self.fact(Fact::CanAs(need, class))
    }

    /// The fact of having the need as one of the class, through one of the `gifts`.
    pub fn given_to(&mut self, need: FactId, class: CallersId, gifts: &[FactId]) -> FactId {
        if self.known(Fact::CanAs(need, class)).is_none() {
            let one = self.one_of(class);
            gifts.iter().for_each(|&gift| self.imply(&[one, gift], [Fact::CanAs(need, class)]));
        }
        self.fact(Fact::CanAs(need, class))
    }

    /// The facts by which any held identity can be given the need. An administrator can hand on its own role.
    pub fn gifts(&mut self, need: FactId) -> Vec<FactId> {
        if let Some(known) = self.callers.gifts.get(&need) {
            return known.clone();
        }
        let permissions = self.permissions_of(need);
        let scopes: BTreeSet<_> = permissions.iter().flat_map(|permission| [None, permission.scope]).collect();
        let roles = scopes.into_iter().flat_map(|scope| self.roles_at(scope).iter().map(move |&role| (role, scope)));
        let grants = |role| permissions.iter().all(|p| self.rbac.role_allows(role, p.access, p.name.as_deref()));
        let facts = roles.flat_map(|(role, scope)| {
            let whole = self.rbac.is_unlimited(role).then_some(Fact::Role { role, scope, confined: false });
            [Fact::BindableRole(role, scope)]
                .into_iter()
                .chain(whole)
                .filter_map(|fact| self.known(fact))
                .filter(move |_| grants(role))
        });
        let gifts: Vec<FactId> = facts.collect();
        self.callers.gifts.insert(need, gifts.clone());
        gifts
    }

    /// To hold an identity is to act as its implicit groups too, but policies still see who it is.
    fn one_of(&mut self, class: CallersId) -> FactId {
        if self.known(Fact::Callers(class)).is_none() {
            for identity in self.callers.classes[class.index()].clone() {
                let acting = self
                    .known(Fact::UnknownGroupMember(identity))
                    .unwrap_or_else(|| self.fact(Fact::Identity(identity)));
                self.imply(&[acting], [Fact::Callers(class)]);
            }
        }
        self.fact(Fact::Callers(class))
    }
}
