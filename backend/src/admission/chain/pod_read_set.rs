//! All that decides one guard's verdict on a new pod: what it reads itself, and what the mutations before it go by.

use std::hash::Hash;

use serde_json::Value;

use super::dispatcher::Chain;
use super::policy_set::PolicySet;
use crate::admission::builtin::{pod_security, pod_standards};
use crate::admission::cache::reads::{Digest, Reads, TEMPLATES};
use crate::admission::guard::PolicyId;
use crate::admission::policy::Part;
use crate::admission::request::admission_request::{AdmissionRequest, Operation, Target};
use crate::authz::resource::PODS;
use crate::model::Kind;

pub struct PodReadSet {
    /// Absent for Pod Security.
    pub policy: Option<PolicyId>,
    reads: Reads,
    /// Itself and the mutations.
    policies: Vec<PolicyId>,
}

/// The requests of the steps that bring a pod about.
pub fn launch_targets() -> Vec<Target> {
    let kinds = [Kind::Pod, Kind::PersistentVolume].into_iter().map(|kind| (Operation::Create, kind));
    let controllers =
        Kind::CONTROLLERS.into_iter().flat_map(|kind| [(Operation::Create, kind), (Operation::Update, kind)]);
    let debug = Target::new(Operation::Update, PODS.sub("ephemeralcontainers"), "v1", Kind::Pod.into());
    kinds.chain(controllers).map(|(operation, kind)| Target::of(operation, kind)).chain([debug]).collect()
}

impl PodReadSet {
    /// That of Pod Security, and those of the policies that watch any of the targets, in order. Then come the same
    /// policies again, with only what decides whether a request reaches them.
    pub fn all(admission: &PolicySet, targets: &[Target]) -> Vec<Self> {
        let watchers = admission.watchers_of_any(targets);
        let mutations = watchers.iter().copied().filter(|&id| admission.policies[id].about().mutates);
        let one = |policy: Option<PolicyId>, parts: &[Part]| {
            let mut reads = Reads::default();
            match policy {
                Some(id) => parts.iter().for_each(|&part| admission.reads(id, part, &mut reads)),
                None => {
                    pod_security::reads(&mut reads);
                    pod_standards::reads(&mut reads, false);
                }
            }
            // A mutation's own verdict, and what it writes for a later one, count too.
            for id in mutations.clone().rev() {
                [Part::Matching, Part::Mutation].iter().for_each(|&part| admission.reads(id, part, &mut reads));
            }
            Self { policy, reads, policies: policy.into_iter().chain(mutations.clone()).collect() }
        };
        let policies = watchers.iter().copied().map(Some);
        let whole = [None].into_iter().chain(policies.clone()).map(|id| one(id, &[Part::Matching, Part::Validation]));
        whole.chain(policies.map(|id| one(id, &[Part::Matching]))).collect()
    }

    pub fn of_review(&self, chain: &Chain<'_>, review: &AdmissionRequest, digest: &mut Digest) {
        self.policies.iter().for_each(|&id| chain.admission.standing(chain.rbac, id, review).hash(digest));
        self.reads.digest(review, digest);
        for name in review.generated_name().map(Value::from).iter() {
            self.reads.digest_at(&["name"], name, digest);
            self.reads.digest_at(&["object", "metadata", "name"], name, digest);
        }
    }

    /// For a part of a pod's template, wherever that may come to lie.
    pub fn of_template(&self, template: &Value, digest: &mut Digest) {
        TEMPLATES.iter().for_each(|place| self.reads.digest_at(place, template, digest));
    }
}
