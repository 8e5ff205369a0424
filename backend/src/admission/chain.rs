//! The order in which the API server works: mutation, Pod Security, and then validation.

use serde::Deserialize;
use serde_json::Value;

use super::essence::Essence;
use super::guard::{Guard, Outcome, PolicyId, Verdict};
use super::hearing::{Court, Digests, Hearing};
use super::installed::Admission;
use super::matching::Edits;
use super::policy::{Disguise, Mutation, RuleResult, Ruling};
use super::request::Request;
use super::review::{Caller, Review};
use super::route::Route;
use super::submission::{Submitter, Written};
use super::webhook::Phase;
use super::{bounds, budget, controllers, pod_security};
use crate::cluster::pod_spec::PodSpec;
use crate::cluster::{NamespaceId, WorkloadId};
use crate::rbac::{Rbac, Resource};

/// A request's way through the policies.
pub struct Passage {
    /// With every patch applied.
    pub review: Review,
    /// For each policy that is about such requests, its results or the reason why it has none.
    pub hearings: Vec<(PolicyId, Result<Hearing, String>)>,
    pub changes: Vec<(PolicyId, Changed)>,
}

/// The object after a policy has changed it, or else the rule and the fields that it might change.
type Changed = Result<Value, (String, Vec<String>)>;

/// What the guards make of a step's requests.
#[derive(Clone, Default)]
pub struct Judgement {
    pub verdicts: Vec<Verdict>,
    /// The requests that a policy refuses, or may.
    pub hindered: Vec<(Guard, Review)>,
}

impl Judgement {
    /// Each enforced rule that fails.
    pub fn failures(&self) -> impl Iterator<Item = (Guard, Option<String>)> {
        self.verdicts.iter().flat_map(|verdict| verdict.failed.iter().map(|rule| (verdict.guard, rule.clone())))
    }
}

pub struct Chain<'a> {
    pub rbac: Rbac<'a>,
    pub admission: &'a Admission,
    pub submitter: Submitter<'a>,
    court: Court<'a>,
    explains: bool,
}

impl<'a> Chain<'a> {
    /// For many requests of which only the outcomes count.
    pub fn deciding(rbac: Rbac<'a>, admission: &'a Admission) -> Self {
        Self::new(rbac, admission, false)
    }

    /// For a few requests, with the verdicts of the guards that change nothing too.
    pub fn explaining(rbac: Rbac<'a>, admission: &'a Admission) -> Self {
        Self::new(rbac, admission, true)
    }

    fn new(rbac: Rbac<'a>, admission: &'a Admission, explains: bool) -> Self {
        let submitter = Submitter::new(rbac.cluster, &admission.discovery);
        Self { rbac, admission, submitter, court: Court::new(rbac, admission, !explains), explains }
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

    /// The verdict of Pod Security on the workload's next pod.
    pub fn secure_respawn(&self, workload: WorkloadId) -> Option<Verdict> {
        let workload = &self.rbac.cluster.workloads[workload];
        pod_security::judge_pod(self.rbac.cluster, workload.namespace, &workload.spec)
    }

    /// Judges a request, and the objects that controllers make because of it.
    pub fn judge(&self, request: &Request, caller: Caller, written: &mut Written, judgement: &mut Judgement) {
        let mut built_in = self.built_in(request);
        let mut next =
            (self.admission.policies.len() > 0).then(|| self.submitter.review(request, caller, written)).flatten();
        while let Some(review) = next {
            let passage = self.put(&review, judgement);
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
            next = controllers::next(&passage.review).map(|made| self.submitter.with_defaults(&made));
        }
        judgement.verdicts.extend(built_in);
    }

    /// Judges the pod that a controller makes from the template that it already has.
    pub fn judge_respawn(&self, id: WorkloadId, judgement: &mut Judgement) {
        let (cluster, workload) = (self.rbac.cluster, &self.rbac.cluster.workloads[id]);
        let mut own = Judgement::default();
        if let Some(review) = (self.admission.policies.len() > 0).then(|| self.submitter.respawn(id)).flatten() {
            self.put(&review, &mut own);
        }
        let has_pods = workload.pods.iter().any(|&pod| cluster.pods[pod].object.is_some());
        for verdict in
            own.verdicts.iter_mut().filter(|verdict| has_pods && verdict.failed.is_empty() && verdict.hinders())
        {
            verdict.outcome = Outcome::Noted;
            verdict.message = format!("{}; it is taken to admit a pod like those that run", verdict.message);
        }
        judgement.verdicts.extend(own.verdicts.into_iter().chain(self.secure_respawn(id)));
        judgement.hindered.extend(own.hindered);
    }

    pub fn pass(&self, review: &Review) -> Passage {
        self.pass_among(review, |_| true)
    }

    pub(super) fn pass_among(&self, review: &Review, among: impl Fn(PolicyId) -> bool) -> Passage {
        let policies = &self.admission.policies;
        let concerned = |&id: &PolicyId| {
            (self.explains || policies[id].matters()) && among(id) && self.admission.concerns(id, &review.target)
        };
        let concerned: Vec<PolicyId> = policies.ids().filter(concerned).collect();
        let mut passage = Passage { review: review.clone(), hearings: Vec::new(), changes: Vec::new() };
        let (mut digests, mut answered) = (Digests::default(), Vec::new());
        for &id in concerned.iter().filter(|&&id| policies[id].mutating != Route::Hooks(Vec::new())) {
            let Ok(mut hearing) = self.court.hear(id, Phase::Mutating, &passage.review, &mut digests) else { continue };
            for mutation in std::mem::take(&mut hearing.mutations) {
                passage.mutate(id, mutation);
                digests = Digests::default();
            }
            if !hearing.results.is_empty() {
                answered.push(id);
                passage.hearings.push((id, Ok(hearing)));
            }
        }
        let named = named(&passage.review).inspect(|_| digests = Digests::default());
        let validated = named.as_ref().unwrap_or(&passage.review);
        for id in concerned {
            let is_asked_again = self.admission.along(&policies[id].validating).next().is_some();
            if is_asked_again || !answered.contains(&id) {
                passage.hearings.push((id, self.court.hear(id, Phase::Validating, validated, &mut digests)));
            }
        }
        passage
    }

    fn put(&self, review: &Review, judgement: &mut Judgement) -> Passage {
        let passage = self.pass(review);
        for verdict in self.verdicts(review, &passage) {
            judgement.hindered.extend(verdict.hinders().then(|| (verdict.guard, review.clone())));
            judgement.verdicts.push(verdict);
        }
        passage
    }

    fn verdicts(&self, review: &Review, passage: &Passage) -> Vec<Verdict> {
        let namespace = self.rbac.cluster.namespace(&review.namespace).filter(|_| review.target.namespaced);
        let guard = |policy| Guard::Policy(policy, namespace);
        let heard = passage.hearings.iter().filter_map(|(id, hearing)| match hearing {
            Ok(hearing) => hearing.verdict(guard(*id)),
            Err(reason) => (self.explains && !reason.is_empty())
                .then(|| Verdict::new(guard(*id), Outcome::Skipped, reason.clone())),
        });
        let mut verdicts: Vec<Verdict> = heard.collect();
        let (essence, mut intact) = ((!passage.changes.is_empty()).then(|| Essence::of(review)), true);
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
                verdict.doubt(super::hearing::UNSEEN);
            }
            verdicts.push(verdict);
        }
        verdicts
    }

    /// What the policy, or its webhooks, might let the request by under.
    pub fn disguises(&self, policy: PolicyId, review: &Review) -> Vec<Disguise> {
        let own = bounds::contained(|| self.admission.policies[policy].policy.disguises(self.rbac, review));
        let hooks = self.admission.hooks(policy).filter(|hook| hook.covers(&review.target));
        let all = hooks.flat_map(|hook| hook.matching.disguises()).chain(own.unwrap_or_default());
        all.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    /// The node's paths that the policy spells out.
    pub fn paths(&self, policy: PolicyId) -> impl Iterator<Item = &'a str> {
        self.admission.policies[policy].vocabulary.paths()
    }

    /// Whether the policy admits the request once its namespace has these labels.
    pub fn admits_after(&self, policy: PolicyId, review: &Review, labels: &Edits) -> bool {
        let mut namespace = (*review.namespace_object).clone();
        json_patch::merge(&mut namespace, &serde_json::json!({"metadata": {"labels": labels}}));
        let review = Review { namespace_object: namespace.into(), ..review.clone() };
        !self.verdicts(&review, &self.pass_among(&review, |id| id == policy)).iter().any(Verdict::hinders)
    }
}

/// The API server makes a name from a `generateName` after mutation, and before validation.
fn named(review: &Review) -> Option<Review> {
    let prefix = review.object["metadata"]["generateName"].as_str().filter(|_| review.name.is_empty())?;
    let (name, mut object) = (format!("{prefix}bcdfg"), (*review.object).clone());
    object["metadata"]["name"] = name.as_str().into();
    Some(Review { name, object: object.into(), ..review.clone() })
}

impl Passage {
    fn mutate(&mut self, policy: PolicyId, mutation: Mutation) {
        let change = match mutation {
            Mutation::Unknown { rule, fields } => Err((rule, fields)),
            Mutation::Patch(patch) if patch.is_empty() => return,
            Mutation::Patch(patch) => {
                let mut object = (*self.review.object).clone();
                let applied = json_patch::patch(&mut object, &patch);
                applied.map(|()| object).map_err(|error| (format!("a patch that does not apply ({error})"), Vec::new()))
            }
        };
        change.iter().for_each(|object| self.review.object = object.clone().into());
        self.changes.push((policy, change));
    }
}

impl Hearing {
    fn verdict(&self, guard: Guard) -> Option<Verdict> {
        let outcome = |result: &RuleResult| match (result.ruling, result.enforced) {
            (Ruling::Fail, true) => Outcome::Denied,
            (Ruling::Unknown, true) => Outcome::Unknown,
            (Ruling::Fail | Ruling::Unknown, false) => Outcome::Noted,
            (Ruling::Pass, _) => Outcome::Allowed,
            (Ruling::Skip, _) => Outcome::Skipped,
        };
        let weightiest = self.results.iter().map(outcome).min()?;
        let telling = self.results.iter().filter(|result| outcome(result) == weightiest);
        let said = telling.clone().map(|result| {
            let rule = result.rule.as_ref().map(|rule| format!("`{rule}`: ")).unwrap_or_default();
            let audit = if result.ruling == Ruling::Fail && !result.enforced { " (it only audits)" } else { "" };
            format!("{rule}{}{audit}", result.message.trim())
        });
        let message = match weightiest {
            Outcome::Allowed => "the request passes its rules".to_owned(),
            _ => said.collect::<Vec<_>>().join("; "),
        };
        let failed = telling.filter(|_| weightiest == Outcome::Denied).map(|result| result.rule.clone()).collect();
        let mut verdict = Verdict { fails_open: self.fails_open, failed, ..Verdict::new(guard, weightiest, message) };
        self.doubt.iter().for_each(|doubt| verdict.doubt(doubt));
        Some(verdict)
    }
}
