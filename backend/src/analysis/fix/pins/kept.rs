//! A set of things that must stay, each with its reason.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::why::Why;
use crate::analysis::fix::measure;
use crate::analysis::fix::measure::{Remediation, TemplateEdit};
use crate::authz::Rbac;
use crate::model::{Binding, IdentityId, Key, Kind, Principal};

/// The first reason that is given for a thing stays.
pub struct Reasons<T>(FxHashMap<T, Why>);

impl<T> Default for Reasons<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: Eq + Hash> Reasons<T> {
    pub fn add(&mut self, thing: T, why: &Why) {
        self.0.entry(thing).or_insert_with(|| why.clone());
    }

    fn get(&self, thing: &T) -> Option<&Why> {
        self.0.get(thing)
    }
}

#[derive(Default)]
pub struct Kept {
    /// These are not changed in any way.
    pub objects: Reasons<Key>,
    /// These stay in every binding.
    pub subjects: Reasons<Principal>,
    /// Each subject stays in that one binding.
    pub bound_subjects: Reasons<(Key, Principal)>,
    /// The pods of these accounts keep their tokens and their privileges.
    pub pod_accounts: Reasons<Principal>,
    /// These workloads keep their tokens and their privileges.
    pub workloads: Reasons<Key>,
    /// These accounts are not held to their own nodes.
    pub roaming_accounts: Reasons<Principal>,
}

impl Kept {
    /// Keeps every role that is bound to the identity itself, and its pods' tokens and privileges.
    pub fn keep_subject(&mut self, rbac: Rbac<'_>, id: IdentityId, why: &Why) {
        let identity = &rbac.cluster.identities[id];
        self.subjects.add(identity.principal.clone(), why);
        self.pod_accounts.add(identity.principal.clone(), why);
        for &binding in &identity.bindings {
            self.keep_rules(rbac, &rbac.cluster.bindings[binding], why);
        }
    }

    pub fn keep_binding(&mut self, rbac: Rbac<'_>, binding: &Binding, why: &Why) {
        self.objects.add(rbac.cluster.objects[binding.object].key.clone(), why);
        for &subject in &binding.subjects {
            self.pod_accounts.add(rbac.cluster.identities[subject].principal.clone(), why);
        }
        self.keep_rules(rbac, binding, why);
    }

    /// Keeps what the binding gives to one of its subjects. The others may be removed from it.
    pub fn keep_grant(&mut self, rbac: Rbac<'_>, binding: &Binding, subject: Principal, why: &Why) {
        self.bound_subjects.add((rbac.cluster.objects[binding.object].key.clone(), subject), why);
        self.keep_rules(rbac, binding, why);
    }

    /// An aggregated role has its rules from others.
    fn keep_rules(&mut self, rbac: Rbac<'_>, binding: &Binding, why: &Why) {
        let mut sources: Vec<_> = rbac.rules(binding.role).map(|(rule, _)| rule.role).collect();
        sources.dedup();
        for object in sources.into_iter().filter_map(|source| rbac.cluster.roles[source].object) {
            self.objects.add(rbac.cluster.objects[object].key.clone(), why);
        }
    }

    /// Why the measure may not be taken.
    pub fn reason(&self, rbac: Rbac<'_>, measure: &Remediation) -> Option<&Why> {
        let cluster = rbac.cluster;
        let of_account = |workload: &Key| {
            let account = cluster.workloads[measure::workload(cluster, workload)?].account;
            self.pod_accounts.get(&cluster.identities[account].principal)
        };
        let of_object = measure.object().and_then(|key| self.objects.get(key));
        of_object.or_else(|| match measure {
            Remediation::RemoveSubject { binding, subject, .. } => {
                self.subjects.get(subject).or_else(|| self.bound_subjects.get(&(binding.clone(), subject.clone())))
            }
            Remediation::OwnNode(account) => self.roaming_accounts.get(account),
            Remediation::Template(_, TemplateEdit::Dedicate(nodes)) => {
                nodes.iter().find_map(|node| self.objects.get(&measure::key(Kind::Node, "", node)))
            }
            Remediation::Template(key, _) | Remediation::DeletePod(key) => {
                self.workloads.get(key).or_else(|| of_account(key))
            }
            Remediation::DeleteSecret(_) | Remediation::Revoke { .. } | Remediation::PodSecurity(_) => None,
        })
    }
}
