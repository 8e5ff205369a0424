//! Sends a request through admission in the API server's order: mutation, Pod Security, and then validation.

use std::cell::OnceCell;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::evaluator::{CacheMode, Evaluation, Evaluator, UNSEEN};
use super::policy_set::PolicySet;
use super::proof::{Attack, Objection};
use super::required_fields::RequiredFields;
use super::result::{AdmissionResult, Denial};
use super::route::{Route, UNREGISTERED};
use super::verdicts;
use super::verdicts::Change;
use crate::admission::builtin::{budget, pod_security};
use crate::admission::guard::{Guard, Outcome, PolicyId, Verdict};
use crate::admission::partial::Formula;
use crate::admission::policy::{Exemption, Mutation};
use crate::admission::request::admission_request::{AdmissionRequest, Operation, Target, UserInfo};
use crate::admission::request::api_request::Request;
use crate::admission::request::builder::{RequestBuilder, Written};
use crate::admission::request::controllers;
use crate::admission::request::generalize::{Provenance, object_skeleton};
use crate::admission::webhook::Phase;
use crate::authz::{Rbac, Resource};
use crate::model::pod_spec::PodSpec;
use crate::model::{Kind, NamespaceId, WorkloadId};

/// What the policies do with one admission request.
pub struct ChainResult {
    /// With every patch applied.
    pub request: AdmissionRequest,
    /// For each policy that is about such requests, its results or the reason why it has none.
    pub evaluations: Vec<(PolicyId, Phase, Result<Evaluation, String>)>,
    pub changes: Vec<(PolicyId, Change)>,
    /// The policies that matched it, in either phase.
    matched: Vec<PolicyId>,
}

pub struct Chain<'a> {
    pub rbac: Rbac<'a>,
    pub policies: &'a PolicySet,
    pub request_builder: RequestBuilder<'a>,
    evaluator: Evaluator<'a>,
}

impl<'a> Chain<'a> {
    /// For many requests, of which only the denials and the unknown verdicts count.
    pub fn deciding(rbac: Rbac<'a>, policies: &'a PolicySet) -> Self {
        Self::new(rbac, policies, CacheMode::Deciding)
    }

    /// For a path's requests, with every guard's verdict and message.
    pub fn explaining(rbac: Rbac<'a>, policies: &'a PolicySet) -> Self {
        Self::new(rbac, policies, CacheMode::Explaining)
    }

    pub(super) fn new(rbac: Rbac<'a>, policies: &'a PolicySet, mode: CacheMode) -> Self {
        let request_builder = RequestBuilder::new(rbac.cluster, &policies.discovery);
        Self { rbac, policies, request_builder, evaluator: Evaluator::new(rbac, policies, mode) }
    }

    pub fn explains(&self) -> bool {
        self.evaluator.mode != CacheMode::Deciding
    }

    fn concerned(&self, target: &Target) -> Vec<PolicyId> {
        let counts = |id: &PolicyId| self.explains() || self.policies.policies[*id].matters();
        self.policies.concerned(target).iter().copied().filter(counts).collect()
    }

    /// Whether a disruption budget or Pod Security looks at such requests.
    pub fn has_built_in_guard(&self, resource: Resource, namespace: NamespaceId) -> bool {
        budget::watches(self.rbac.cluster, resource, namespace)
            || pod_security::watches(self.rbac.cluster, resource, namespace)
    }

    /// The verdicts of disruption budgets and of Pod Security, on a request that nothing mutates.
    pub fn built_in_verdicts(&self, request: &Request) -> Vec<Verdict> {
        let cluster = self.rbac.cluster;
        let Some(namespace) = request.namespace.as_deref().and_then(|name| cluster.namespace(name)) else {
            return Vec::new();
        };
        let budgets = budget::evaluate(cluster, request, namespace);
        budgets.into_iter().chain(pod_security::evaluate(cluster, request, namespace)).collect()
    }

    /// The verdicts on a request, and on the objects that controllers make because of it.
    pub fn dispatch(&self, sent: &Request, caller: UserInfo, written: &mut Written) -> AdmissionResult {
        let mut result = AdmissionResult::default();
        let mut built_in = self.built_in_verdicts(sent);
        let mut provenance = Provenance::Sent;
        let mut next = None;
        if self.policies.policies.len() > 0 {
            if self.request_builder.is_for_own_object(sent, written) {
                provenance = Provenance::SentToOwnObject;
            }
            next = self.request_builder.build(sent, caller, written);
        }
        let controller = next.as_ref().and_then(|request| controllers::controller(&request.target));
        while let Some(request) = next.map(Arc::new) {
            let outcome = self.run(&request, |_| true);
            result.record(&request, self.verdicts(&request, &outcome, || object_skeleton(sent, &request, provenance)));
            result.matched.extend(&outcome.matched);
            if request.target.submitted.kind == "Pod" && !outcome.changes.is_empty() {
                self.check_mutated_pod(&outcome.request.object, &mut built_in);
            }
            next = controllers::next(&outcome.request).map(|made| self.request_builder.with_defaults(made));
            provenance = controller.map_or(provenance, Provenance::MadeFor);
        }
        result.verdicts.extend(built_in);
        result
    }

    /// Pod Security sees the pod after mutation.
    fn check_mutated_pod(&self, pod: &Value, built_in: &mut [Verdict]) {
        for verdict in built_in {
            if let Guard::PodSecurity(namespace) = verdict.guard
                && let Ok(spec) = PodSpec::deserialize(&pod["spec"])
                && let Some(on_mutated) = pod_security::evaluate_pod(self.rbac.cluster, namespace, &spec)
            {
                *verdict = on_mutated;
            }
        }
    }

    /// The verdicts on the pod that a controller makes from the template that it already has.
    pub fn dispatch_next_pod(&self, id: WorkloadId) -> AdmissionResult {
        let cluster = self.rbac.cluster;
        let workload = &cluster.workloads[id];
        let mut result = AdmissionResult::default();
        if self.policies.policies.len() > 0
            && !self.concerned(&Target::of(Operation::Create, Kind::Pod)).is_empty()
            && let Some(request) = self.request_builder.next_pod(id).map(Arc::new)
        {
            result.record(&request, self.verdicts(&request, &self.run(&request, |_| true), || None));
        }
        let has_pods = || workload.pods.iter().any(|&pod| cluster.pods[pod].object.is_some());
        for verdict in &mut result.verdicts {
            if verdict.failed.is_empty() && verdict.denies_or_may_deny() && has_pods() {
                verdict.outcome = Outcome::Noted;
                verdict.message = format!("{}; it is taken to admit a pod like those that run", verdict.message);
            }
        }
        result.verdicts.extend(pod_security::evaluate_pod(cluster, workload.namespace, &workload.spec));
        result
    }

    /// Runs both phases of the policies for which `among` holds.
    pub(super) fn run(&self, request: &AdmissionRequest, among: impl Fn(PolicyId) -> bool) -> ChainResult {
        let policies = &self.policies.policies;
        let mut concerned = self.concerned(&request.target);
        concerned.retain(|&id| among(id));
        let mut outcome =
            ChainResult { request: request.clone(), evaluations: Vec::new(), changes: Vec::new(), matched: Vec::new() };
        let mut validated_early = Vec::new();
        for &id in concerned.iter().filter(|&&id| policies[id].mutating != UNREGISTERED) {
            let Ok(evaluation) = self.evaluator.evaluate(id, Phase::Mutating, &outcome.request) else { continue };
            outcome.matched.push(id);
            evaluation.rules.mutations.iter().for_each(|mutation| outcome.mutate(id, mutation));
            if !evaluation.rules.results.is_empty() {
                validated_early.push(id);
                outcome.evaluations.push((id, Phase::Mutating, Ok(evaluation)));
            }
        }
        let named = if concerned.is_empty() { None } else { with_generated_name(&outcome.request) };
        let validated = named.as_ref().unwrap_or(&outcome.request);
        for id in concerned {
            let has_validating_hook = self.policies.along(&policies[id].validating).next().is_some();
            if has_validating_hook || !validated_early.contains(&id) {
                let evaluation = self.evaluator.evaluate(id, Phase::Validating, validated);
                if evaluation.is_ok() {
                    outcome.matched.push(id);
                }
                outcome.evaluations.push((id, Phase::Validating, evaluation));
            }
        }
        outcome
    }

    /// `skeleton` is that of the request's object. It is made only if some policy objects.
    fn verdicts(
        &self,
        request: &AdmissionRequest,
        outcome: &ChainResult,
        skeleton: impl Fn() -> Option<Value>,
    ) -> Vec<Verdict> {
        let namespace = if request.target.namespaced { self.rbac.cluster.namespace(&request.namespace) } else { None };
        let guard = |policy| Guard::Policy(policy, namespace);
        let attack = OnceCell::new();
        let mut verdicts = Vec::new();
        let mut add = |mut verdict: Verdict, policy, objection| {
            if verdict.denies_or_may_deny()
                && let Some(attack) = attack.get_or_init(|| Some(Attack::new(request, skeleton()?)))
            {
                let condition = attack.admitted_if(&self.evaluator, policy, objection);
                verdict.admits_if.extend(Some(condition).filter(|condition| *condition != Formula::FALSE));
            }
            if self.explains() || verdict.denies_or_may_deny() {
                verdicts.push(verdict);
            }
        };
        for &(id, phase, ref evaluation) in &outcome.evaluations {
            let verdict = match evaluation {
                Ok(evaluation) => verdicts::of_rules(evaluation, guard(id), self.explains()),
                Err(reason) if reason.is_empty() || !self.explains() => None,
                Err(reason) => Some(Verdict::new(guard(id), Outcome::Skipped, reason.clone())),
            };
            if let Some(verdict) = verdict {
                add(verdict, id, Objection::Validation(phase));
            }
        }
        let required = OnceCell::new();
        let mut is_undone = false;
        for &(id, ref change) in &outcome.changes {
            let required = required.get_or_init(|| RequiredFields::of(request));
            let mut verdict = verdicts::of_change(change, guard(id), required, is_undone);
            is_undone |= verdict.outcome == Outcome::Denied;
            verdict.fails_open = self.policies.fails_open(id);
            if self.policies.policies[id].mutating == Route::Unseen {
                verdict.downgrade_to_unknown(UNSEEN);
            }
            add(verdict, id, Objection::Mutation);
        }
        verdicts
    }

    /// The exemptions that the policy and its webhooks suggest for the request.
    pub fn exemptions(&self, policy: PolicyId, request: &AdmissionRequest) -> Arc<[Exemption]> {
        self.evaluator.exemptions(policy, request)
    }

    /// Saves memory: swaps the denied request for one that is kept already, and that the policy treats alike.
    pub fn share_request(&self, denial: &mut Denial) {
        // Whether a patch undoes the attack depends on all of the request.
        if let Some(id) = denial.guard.policy()
            && !self.policies.policies[id].meta().mutates
        {
            denial.request = self.evaluator.representative(id, &denial.request);
        }
    }

    /// The policy's most severe verdict on the request once its namespace has had this patch to its metadata.
    pub fn outcome_after(&self, policy: PolicyId, request: &AdmissionRequest, metadata: &Value) -> Outcome {
        let mut namespace = (*request.namespace_object).clone();
        json_patch::merge(&mut namespace["metadata"], metadata);
        let request = AdmissionRequest { namespace_object: namespace.into(), ..request.clone() };
        let verdicts = self.verdicts(&request, &self.run(&request, |id| id == policy), || None);
        verdicts.iter().map(|verdict| verdict.outcome).min().unwrap_or(Outcome::Allowed)
    }
}

fn with_generated_name(request: &AdmissionRequest) -> Option<AdmissionRequest> {
    let name = request.generated_name()?;
    let mut object = (*request.object).clone();
    object["metadata"]["name"] = name.as_str().into();
    Some(AdmissionRequest { name, object: object.into(), ..request.clone() })
}

impl ChainResult {
    fn mutate(&mut self, policy: PolicyId, mutation: &Mutation) {
        let change = match mutation {
            Mutation::Unknown { rule, fields } => Change::Unknown { rule: rule.clone(), fields: fields.clone() },
            Mutation::Patch(patch) if patch.is_empty() => return,
            Mutation::Patch(patch) => {
                let mut object = (*self.request.object).clone();
                match json_patch::patch(&mut object, patch) {
                    Ok(()) => {
                        self.request.object = object.into();
                        Change::Patched(self.request.object.clone())
                    }
                    Err(error) => {
                        Change::Unknown { rule: format!("a patch that does not apply ({error})"), fields: Vec::new() }
                    }
                }
            }
        };
        self.changes.push((policy, change));
    }
}
