//! All that decides one guard's verdict: what it reads itself, and what the mutations before it read.

use std::hash::{Hash, Hasher};

use serde_json::{Value, json};

use super::policy_set::PolicySet;
use crate::admission::builtin::{pod_security, pod_standards};
use crate::admission::cache::reads::{Digest, Reads, TEMPLATES};
use crate::admission::guard::PolicyId;
use crate::admission::policy::Part;
use crate::admission::request::admission_request::{AdmissionRequest, Operation, Target, UserInfo};
use crate::authz::Rbac;
use crate::authz::resource::PODS;
use crate::model::Kind;

pub struct GuardReadSet<'a> {
    /// Absent for Pod Security.
    pub policy: Option<PolicyId>,
    rbac: Rbac<'a>,
    policies: &'a PolicySet,
    reads: Reads,
    involved: Vec<PolicyId>,
}

/// The targets of the requests that bring a pod about.
pub fn pod_creation_targets() -> Vec<Target> {
    let kinds = [Kind::Pod, Kind::PersistentVolume].into_iter().map(|kind| (Operation::Create, kind));
    let controllers =
        Kind::WITH_TEMPLATE.into_iter().flat_map(|kind| [(Operation::Create, kind), (Operation::Update, kind)]);
    let debug = Target::new(Operation::Update, PODS.sub("ephemeralcontainers"), "v1", Kind::Pod.into());
    kinds.chain(controllers).map(|(operation, kind)| Target::of(operation, kind)).chain([debug]).collect()
}

impl<'a> GuardReadSet<'a> {
    /// One for each of the policies, which are all those that watch some requests.
    pub fn of_each(rbac: Rbac<'a>, policies: &'a PolicySet, watching: &[PolicyId]) -> Vec<Self> {
        let parts = [Part::Matching, Part::Validation];
        watching.iter().map(|&id| Self::new(rbac, policies, Some(id), &parts, watching)).collect()
    }

    /// The read set of these parts of the policy. With no policy, it is that of Pod Security.
    pub fn new(
        rbac: Rbac<'a>,
        policies: &'a PolicySet,
        policy: Option<PolicyId>,
        parts: &[Part],
        watching: &[PolicyId],
    ) -> Self {
        let mut reads = Reads::default();
        match policy {
            Some(id) => parts.iter().for_each(|&part| policies.reads(id, part, &mut reads)),
            None => {
                pod_security::reads(&mut reads);
                pod_security::reads_exemptions(rbac.cluster, &mut reads);
                pod_standards::reads(&mut reads, false);
            }
        }
        // The last mutation comes first, since what it reads decides which of an earlier one's writes matter.
        let mutating = watching.iter().copied().filter(|&id| policies.policies[id].meta().mutates);
        for id in mutating.clone().rev() {
            policies.reads(id, Part::Matching, &mut reads);
            policies.reads(id, Part::Mutation, &mut reads);
        }
        Self { policy, rbac, policies, reads, involved: policy.into_iter().chain(mutating).collect() }
    }

    pub fn includes(&self, path: &[&str]) -> bool {
        self.reads.includes(path)
    }

    pub fn digest_request(&self, request: &AdmissionRequest, digest: &mut Digest) {
        self.digest_matched_caller(request, digest);
        self.reads.digest(request, digest);
        if let Some(name) = request.generated_name().map(Value::from) {
            self.reads.digest_at(&["name"], &name, digest);
            self.reads.digest_at(&["object", "metadata", "name"], &name, digest);
        }
    }

    /// For a request about the node, or about a pod on it. See [`Reads::digest_without_names`].
    pub fn digest_request_on_node(&self, request: &AdmissionRequest, names: &[&str], digest: &mut Digest) {
        self.digest_matched_caller(request, digest);
        self.reads.digest_without_names(request, names, digest);
    }

    /// For a part of a pod's template, at each place where a pod or a controller has one.
    pub fn digest_template(&self, template: &Value, digest: &mut Digest) {
        for place in TEMPLATES {
            self.reads.digest_at(place, template, digest);
        }
    }

    /// A number that is equal for the senders that the guard treats alike.
    pub fn caller_class(&self, caller: &UserInfo) -> u64 {
        let mut digest = Digest::of(self.caller_fields(caller, || &Value::Null));
        for &id in &self.involved {
            self.policies.policies[id].policy.caller_class(self.rbac, caller, None).hash(&mut digest);
        }
        digest.finish()
    }

    /// The digest of what it reads of a caller, as a request's sender and as a binding's `subjects`.
    pub fn caller_fields<'v>(&self, caller: &UserInfo, subjects: impl FnOnce() -> &'v Value) -> u64 {
        let mut digest = Digest::of(());
        if self.includes(&["userInfo"]) {
            self.reads.digest_at(&["userInfo"], &json!(caller), &mut digest);
        }
        if self.includes(&["object", "subjects"]) {
            self.reads.digest_at(&["object", "subjects"], subjects(), &mut digest);
        }
        digest.finish()
    }

    /// The policy itself, and those that mutate before it.
    pub fn involved(&self) -> &[PolicyId] {
        &self.involved
    }

    fn digest_matched_caller(&self, request: &AdmissionRequest, digest: &mut Digest) {
        for &id in &self.involved {
            self.policies.matched_caller(self.rbac, id, request).hash(digest);
        }
    }
}
