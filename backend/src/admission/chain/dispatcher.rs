//! The order in which the API server works: mutation, Pod Security, and then validation.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::evaluator::{CacheMode, Evaluation, Evaluator, MatchResult, UNSEEN};
use super::policy_set::PolicySet;
use super::required_fields::RequiredFields;
use super::result::{AdmissionResult, Denial, Stage};
use super::route::Route;
use super::webhook::Phase;
use crate::admission::builtin::{budget, pod_security};
use crate::admission::guard::{Guard, Outcome, PolicyId, Verdict};
use crate::admission::policy::{Exemption, Mutation, Part, RuleResult, RuleStatus};
use crate::admission::request::admission_request::{AdmissionRequest, Operation, Target, UserInfo};
use crate::admission::request::api_request::Request;
use crate::admission::request::builder::{RequestBuilder, Written};
use crate::admission::request::controllers;
use crate::admission::request::matching::Edits;
use crate::authz::{Rbac, Resource};
use crate::model::pod_spec::PodSpec;
use crate::model::{Kind, NamespaceId, WorkloadId};

/// A request's way through the policies.
pub struct ChainResult {
    /// With every patch applied.
    pub review: AdmissionRequest,
    /// For each policy that is about such requests, its results or the reason why it has none.
    pub hearings: Vec<(PolicyId, Phase, Result<Evaluation, String>)>,
    pub changes: Vec<(PolicyId, Changed)>,
    /// The policies that took it, in either phase.
    reached: Vec<PolicyId>,
}

/// The object after a policy has changed it, or else the rule and the fields that it might change.
type Changed = Result<Arc<Value>, (String, Vec<String>)>;

pub struct Chain<'a> {
    pub rbac: Rbac<'a>,
    pub admission: &'a PolicySet,
    pub request_builder: RequestBuilder<'a>,
    court: Evaluator<'a>,
}

impl<'a> Chain<'a> {
    /// For many requests, of which only the guards that hinder them count.
    pub fn deciding(rbac: Rbac<'a>, admission: &'a PolicySet) -> Self {
        Self::new(rbac, admission, CacheMode::Deciding)
    }

    /// For a path's requests, with every guard's verdict and message.
    pub fn explaining(rbac: Rbac<'a>, admission: &'a PolicySet) -> Self {
        Self::new(rbac, admission, CacheMode::Explaining)
    }

    pub fn new(rbac: Rbac<'a>, admission: &'a PolicySet, purpose: CacheMode) -> Self {
        let request_builder = RequestBuilder::new(rbac.cluster, &admission.discovery);
        Self { rbac, admission, request_builder, court: Evaluator::new(rbac, admission, purpose) }
    }

    fn explains(&self) -> bool {
        self.court.purpose != CacheMode::Deciding
    }

    fn concerned(&self, target: &Target) -> Vec<PolicyId> {
        let counts = |&&id: &&PolicyId| self.explains() || self.admission.policies[id].matters();
        self.admission.concerned(target).iter().filter(counts).copied().collect()
    }

    /// Whether a disruption budget or Pod Security looks at such requests.
    pub fn has_built_in_guard(&self, resource: Resource, namespace: NamespaceId) -> bool {
        budget::watches(self.rbac.cluster, resource, namespace)
            || pod_security::watches(self.rbac.cluster, resource, namespace)
    }

    /// The verdicts of disruption budgets and of Pod Security, on a request that nothing mutates.
    pub fn built_in(&self, request: &Request) -> Vec<Verdict> {
        let cluster = self.rbac.cluster;
        let Some(namespace) = request.namespace.as_deref().and_then(|name| cluster.namespace(name)) else {
            return Vec::new();
        };
        budget::judge(cluster, request, namespace)
            .into_iter()
            .chain(pod_security::judge(cluster, request, namespace))
            .collect()
    }

    /// Judges a request, and the objects that controllers make because of it.
    pub fn judge(&self, request: &Request, caller: UserInfo, written: &mut Written) -> AdmissionResult {
        let (mut judgement, mut built_in) = (AdmissionResult::default(), self.built_in(request));
        let mut next = (self.admission.policies.len() > 0)
            .then(|| self.request_builder.review(request, caller, written))
            .flatten();
        while let Some(review) = next.map(Arc::new) {
            let passage = self.put(&review, &mut judgement);
            let is_pod = review.target.submitted.kind == "Pod" && !passage.changes.is_empty();
            for verdict in built_in.iter_mut().filter(|_| is_pod) {
                if let (Guard::PodSecurity(namespace), Ok(pod)) =
                    (verdict.guard, PodSpec::deserialize(&passage.review.object["spec"]))
                {
                    pod_security::judge_pod(self.rbac.cluster, namespace, &pod)
                        .into_iter()
                        .for_each(|mutated| *verdict = mutated);
                }
            }
            next = controllers::next(&passage.review).map(|made| self.request_builder.with_defaults(made));
        }
        judgement.verdicts.extend(built_in);
        judgement
    }

    /// Judges the pod that a controller makes from the template that it already has.
    pub fn judge_respawn(&self, id: WorkloadId) -> AdmissionResult {
        let (cluster, workload) = (self.rbac.cluster, &self.rbac.cluster.workloads[id]);
        let mut judgement = AdmissionResult::default();
        let is_heard =
            self.admission.policies.len() > 0 && !self.concerned(&Target::of(Operation::Create, Kind::Pod)).is_empty();
        if let Some(review) = is_heard.then(|| self.request_builder.respawn(id)).flatten() {
            self.put(&review.into(), &mut judgement);
        }
        let has_pods = || workload.pods.iter().any(|&pod| cluster.pods[pod].object.is_some());
        for verdict in judgement
            .verdicts
            .iter_mut()
            .filter(|verdict| verdict.failed.is_empty() && verdict.denies_or_may_deny() && has_pods())
        {
            verdict.outcome = Outcome::Noted;
            verdict.message = format!("{}; it is taken to admit a pod like those that run", verdict.message);
        }
        judgement.verdicts.extend(pod_security::judge_pod(cluster, workload.namespace, &workload.spec));
        judgement
    }

    pub fn pass(&self, review: &AdmissionRequest, among: impl Fn(PolicyId) -> bool) -> ChainResult {
        let (policies, mut concerned) = (&self.admission.policies, self.concerned(&review.target));
        concerned.retain(|&id| among(id));
        let (hearings, changes, reached) = Default::default();
        let (mut passage, mut answered) =
            (ChainResult { review: review.clone(), hearings, changes, reached }, Vec::new());
        for &id in concerned.iter().filter(|&&id| policies[id].mutating != Route::Hooks(Vec::new())) {
            let Ok(hearing) = self.court.hear(id, Phase::Mutating, &passage.review) else { continue };
            passage.reached.push(id);
            hearing.ruled.mutations.iter().for_each(|mutation| passage.mutate(id, mutation));
            if !hearing.ruled.results.is_empty() {
                answered.push(id);
                passage.hearings.push((id, Phase::Mutating, Ok(hearing)));
            }
        }
        let named = (!concerned.is_empty()).then(|| named(&passage.review)).flatten();
        let validated = named.as_ref().unwrap_or(&passage.review);
        for id in concerned {
            let is_asked_again = self.admission.along(&policies[id].validating).next().is_some();
            if is_asked_again || !answered.contains(&id) {
                let hearing = self.court.hear(id, Phase::Validating, validated);
                passage.reached.extend(hearing.is_ok().then_some(id));
                passage.hearings.push((id, Phase::Validating, hearing));
            }
        }
        passage
    }

    fn put(&self, review: &Arc<AdmissionRequest>, judgement: &mut AdmissionResult) -> ChainResult {
        let passage = self.pass(review, |_| true);
        judgement.record(review, self.verdicts(review, &passage));
        judgement.reached.extend(&passage.reached);
        passage
    }

    fn verdicts(&self, review: &AdmissionRequest, passage: &ChainResult) -> Vec<(Stage, Verdict)> {
        let namespace = self.rbac.cluster.namespace(&review.namespace).filter(|_| review.target.namespaced);
        let guard = |policy| Guard::Policy(policy, namespace);
        let heard = passage.hearings.iter().filter_map(|(id, phase, hearing)| {
            let verdict = match hearing {
                Ok(hearing) => hearing.verdict(guard(*id), self.explains())?,
                Err(reason) if reason.is_empty() || !self.explains() => return None,
                Err(reason) => Verdict::new(guard(*id), Outcome::Skipped, reason.clone()),
            };
            Some((Stage::Heard(*phase), verdict))
        });
        let mut verdicts: Vec<_> = heard.collect();
        let (essence, mut intact) = ((!passage.changes.is_empty()).then(|| RequiredFields::of(review)), true);
        for ((id, change), essence) in passage.changes.iter().zip(essence.iter().cycle()) {
            let (outcome, message) = match change.as_ref().map(|object| essence.undone(object).filter(|_| intact)) {
                Ok(Some(field)) => (Outcome::Denied, format!("its patch undoes `{field}`, which the step needs")),
                Ok(None) if change.iter().any(|object| essence.is_contained_in(object)) => (
                    Outcome::Unknown,
                    "it gives the pod a runtime or a user namespace, which may contain it".to_owned(),
                ),
                Ok(None) => (Outcome::Noted, "it patches the object, and leaves what the step needs".to_owned()),
                Err((rule, fields)) if essence.is_touched_by(fields) => (
                    Outcome::Unknown,
                    format!("the mutation `{rule}` is not evaluated, and may undo what the step needs"),
                ),
                Err((rule, _)) => (Outcome::Noted, format!("the mutation `{rule}` leaves what the step needs")),
            };
            intact &= outcome != Outcome::Denied;
            let mut verdict =
                Verdict { fails_open: self.admission.fails_open(*id), ..Verdict::new(guard(*id), outcome, message) };
            if self.admission.policies[*id].mutating == Route::Unseen {
                verdict.doubt(UNSEEN);
            }
            verdicts.push((Stage::Changed, verdict));
        }
        verdicts.retain(|(_, verdict)| self.explains() || verdict.denies_or_may_deny());
        verdicts
    }

    /// What the policy, or its webhooks, might let the request by under.
    pub fn exemptions(&self, policy: PolicyId, review: &AdmissionRequest) -> Vec<Exemption> {
        self.court.exemptions(policy, review).to_vec()
    }

    /// Swaps a request, which is large, for one that is kept already and that the policy treats alike.
    pub fn generalize(&self, hindrance: &mut Denial) {
        // Whether a patch undoes the step depends on all of the request.
        if let Some(id) = hindrance.guard.policy().filter(|&id| !self.admission.policies[id].about().mutates) {
            hindrance.review = self.court.example(id, &[Part::Matching, Part::Validation], &hindrance.review);
        }
    }

    /// Likewise, but the other request has only the same [disguises](Self::disguises).
    pub fn generalize_loosely(&self, hindrance: &mut Denial) {
        if let Some(id) = hindrance.guard.policy() {
            hindrance.review = self.court.example(id, &[Part::Matching], &hindrance.review);
        }
    }

    /// The node's paths that the policy spells out.
    pub fn paths(&self, policy: PolicyId) -> impl Iterator<Item = &'a str> {
        self.admission.policies[policy].vocabulary.paths()
    }

    /// Whether the policy admits the request once its namespace has these labels.
    pub fn admits_after(&self, policy: PolicyId, review: &AdmissionRequest, labels: &Edits) -> bool {
        let mut namespace = (*review.namespace_object).clone();
        json_patch::merge(&mut namespace, &serde_json::json!({"metadata": {"labels": labels}}));
        let review = AdmissionRequest { namespace_object: namespace.into(), ..review.clone() };
        !self
            .verdicts(&review, &self.pass(&review, |id| id == policy))
            .iter()
            .any(|(_, verdict)| verdict.denies_or_may_deny())
    }
}

fn named(review: &AdmissionRequest) -> Option<AdmissionRequest> {
    let (name, mut object) = (review.generated_name()?, (*review.object).clone());
    object["metadata"]["name"] = name.as_str().into();
    Some(AdmissionRequest { name, object: object.into(), ..review.clone() })
}

impl ChainResult {
    fn mutate(&mut self, policy: PolicyId, mutation: &Mutation) {
        let change = match mutation {
            Mutation::Unknown { rule, fields } => Err((rule.clone(), fields.clone())),
            Mutation::Patch(patch) if patch.is_empty() => return,
            Mutation::Patch(patch) => {
                let mut object = (*self.review.object).clone();
                let applied = json_patch::patch(&mut object, patch).map(|()| Arc::new(object));
                applied.map_err(|error| (format!("a patch that does not apply ({error})"), Vec::new()))
            }
        };
        change.iter().for_each(|object| self.review.object = object.clone());
        self.changes.push((policy, change));
    }
}

impl Evaluation {
    /// Unless it `explains`, only one that hinders, and that without its message.
    fn verdict(&self, guard: Guard, explains: bool) -> Option<Verdict> {
        let (results, MatchResult { fails_open, doubt, .. }) = (&self.ruled.results, &self.reception);
        let outcome = |result: &RuleResult| match (result.ruling, result.enforced) {
            (RuleStatus::Fail, true) => Outcome::Denied,
            (RuleStatus::Unknown, true) => Outcome::Unknown,
            (RuleStatus::Fail | RuleStatus::Unknown, false) => Outcome::Noted,
            (RuleStatus::Pass, _) => Outcome::Allowed,
            (RuleStatus::Skip, _) => Outcome::Skipped,
        };
        let most_severe =
            results.iter().map(outcome).min().filter(|&outcome| explains || outcome <= Outcome::Unknown)?;
        let telling = results.iter().filter(|result| outcome(result) == most_severe);
        let said = telling.clone().map(|result| {
            let rule = result.rule.as_ref().map(|rule| format!("`{rule}`: ")).unwrap_or_default();
            let audit = if result.ruling == RuleStatus::Fail && !result.enforced { " (it only audits)" } else { "" };
            format!("{rule}{}{audit}", result.message.trim())
        });
        let message = match most_severe {
            _ if !explains => String::new(),
            Outcome::Allowed => "the request passes its rules".to_owned(),
            _ => said.collect::<Vec<_>>().join("; "),
        };
        let failed = telling.filter(|_| most_severe == Outcome::Denied).map(|result| result.rule.clone()).collect();
        let mut verdict = Verdict { fails_open: *fails_open, failed, ..Verdict::new(guard, most_severe, message) };
        doubt.iter().for_each(|doubt| verdict.doubt(doubt));
        Some(verdict)
    }
}
