//! How the policies that watch a step see each identity: what they read of it, and whether their rules match it.

use std::cell::LazyCell;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde_json::{Value, json};

use super::senders::user_info;
use crate::admission::cache::reads::Digest;
use crate::admission::chain::guard_read_set::GuardReadSet;
use crate::admission::request::admission_request::UserInfo;
use crate::admission::{PolicyId, PolicySet};
use crate::authz::Rbac;
use crate::model::{Id, IdentityId, NamespaceId, Principal};

/// Each list has one number for each watching policy.
#[derive(PartialEq, Eq, Hash)]
struct View {
    /// What the policy, and the mutations before it, read of the caller in a request's fields.
    fields: Vec<u64>,
    /// The caller's class for the policy's own matching.
    matched: Vec<u64>,
}

pub struct CallerViews<'a> {
    rbac: Rbac<'a>,
    policies: &'a PolicySet,
    watching: Arc<[PolicyId]>,
    read_sets: Vec<GuardReadSet<'a>>,
    distinct: IndexSet<View, FxBuildHasher>,
    view_of: FxHashMap<IdentityId, usize>,
}

impl<'a> CallerViews<'a> {
    pub fn new(rbac: Rbac<'a>, policies: &'a PolicySet, watching: Arc<[PolicyId]>) -> Self {
        let read_sets = GuardReadSet::of_each(rbac, policies, &watching);
        Self { rbac, policies, watching, read_sets, distinct: IndexSet::default(), view_of: FxHashMap::default() }
    }

    /// The number of the identity's view, which is the same for identities that all the policies treat alike.
    pub fn view_of(&mut self, identity: IdentityId) -> usize {
        if let Some(&known) = self.view_of.get(&identity) {
            return known;
        }
        let (view, _) = self.distinct.insert_full(self.view(identity));
        self.view_of.insert(identity, view);
        view
    }

    /// The digest of what all the policies read in a view.
    pub fn fields(&self, view: usize) -> u128 {
        Digest::of(&self.distinct[view].fields).wide()
    }

    /// How each policy matches the identity's requests in one namespace.
    pub fn matched_in(&self, namespace: NamespaceId, identity: IdentityId) -> Vec<u64> {
        let cluster = self.rbac.cluster;
        self.matched(&user_info(cluster, Some(identity), None), Some(&cluster.namespaces[namespace].name))
    }

    /// The policies whose verdicts may differ between the views so far.
    pub fn distinguishing(&self) -> Vec<PolicyId> {
        let mut read_apart = Vec::new();
        let mut match_apart = Vec::new();
        for (index, &policy) in self.watching.iter().enumerate() {
            if self.distinct.iter().any(|view| view.fields[index] != self.distinct[0].fields[index]) {
                read_apart.push(policy);
            }
            if self.distinct.iter().any(|view| view.matched[index] != self.distinct[0].matched[index]) {
                match_apart.push(policy);
            }
        }
        let mut distinguishing = Vec::new();
        for (&policy, read_set) in self.watching.iter().zip(&self.read_sets) {
            if read_apart.contains(&policy) || read_set.involved().iter().any(|id| match_apart.contains(id)) {
                distinguishing.push(policy);
            }
        }
        distinguishing
    }

    fn view(&self, identity: IdentityId) -> View {
        if self.policies.is_reference {
            return View {
                fields: vec![identity.index() as u64; self.watching.len()],
                matched: vec![0; self.watching.len()],
            };
        }
        let cluster = self.rbac.cluster;
        let caller = user_info(cluster, Some(identity), None);
        let subjects = LazyCell::new(|| as_subjects(&cluster.identities[identity].principal));
        let fields = self.read_sets.iter().map(|read_set| read_set.caller_fields(&caller, || &*subjects));
        View { fields: fields.collect(), matched: self.matched(&caller, None) }
    }

    fn matched(&self, caller: &UserInfo, namespace: Option<&str>) -> Vec<u64> {
        let class = |&id: &PolicyId| self.policies.policies[id].policy.caller_class(self.rbac, caller, namespace);
        self.watching.iter().map(class).collect()
    }
}

/// Each way in which a binding can name the identity.
fn as_subjects(identity: &Principal) -> Value {
    let groups = identity.implicit_groups().into_iter().map(Principal::Group);
    let others = identity.user_name().map(Principal::User).into_iter().chain(groups);
    json!([identity.subject()].into_iter().chain(others.map(|other| other.subject())).collect::<Vec<_>>())
}
