//! The answer to a request that a user brings, rule by rule.

use serde::Deserialize;
use serde_json::Value;

use super::dispatcher::{Chain, ChainResult};
use super::evaluator::{CacheMode, UNSEEN};
use super::route::Route;
use super::verdicts::Change;
use crate::admission::builtin::pod_security;
use crate::admission::engines;
use crate::admission::engines::descriptor::{Response, Snapshot};
use crate::admission::guard::{Guard, Outcome, PolicyId};
use crate::admission::lang::bounds;
use crate::admission::policy::RuleResult;
use crate::admission::policy::{Engine, RuleStatus};
use crate::admission::request::admission_request::{AdmissionRequest, Operation, metadata_map};
use crate::model::Kind;
use crate::model::pod_spec::PodSpec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Decision {
    Allowed,
    Denied,
    Unknown,
}

pub struct AdmitResponse {
    pub kind: String,
    pub name: String,
    pub namespace: String,
    pub verdict: Decision,
    pub results: Vec<RuleReport>,
    /// The policies that are about this kind, but that do not take the request.
    pub unmatched: Vec<Unmatched>,
    /// What mutation does to the object.
    pub patch: json_patch::Patch,
}

pub struct RuleReport {
    pub engine: Engine,
    pub policy: String,
    pub rule: Option<String>,
    pub enforced: bool,
    pub result: RuleStatus,
    pub message: String,
}

pub struct Unmatched {
    pub engine: Engine,
    pub policy: String,
    pub reason: String,
}

impl Chain<'_> {
    /// A policy whose webhook the input does not show is taken to be registered. Like its engine's own command line,
    /// it then gets the object as it is written, without the API server's defaults.
    pub fn admit(&self, written: &AdmissionRequest) -> AdmitResponse {
        let policies = &self.policies.policies;
        let is_unregistered = |id: PolicyId| policies[id].validating == Route::Unseen;
        let is_new = written.target.operation == Operation::Create;
        let uncached = Chain::new(self.rbac, self.policies, CacheMode::Off);
        let unregistered = uncached.run(written, is_unregistered);
        let defaulted = if is_new {
            self.request_builder.with_defaults(unregistered.request.clone())
        } else {
            unregistered.request.clone()
        };
        let registered = uncached.run(&defaulted, |id| !is_unregistered(id));

        let (mut results, mut unmatched) = (Vec::new(), Vec::new());
        let patches = [(written, &unregistered.request), (&defaulted, &registered.request)];
        let patch =
            patches.into_iter().flat_map(|(before, after)| json_patch::diff(&before.object, &after.object).0).collect();
        results.extend(self.pod_security(&registered.request));
        for outcome in [unregistered, registered] {
            self.report(outcome, &mut results, &mut unmatched);
        }
        let any = |status| results.iter().any(|report: &RuleReport| report.enforced && report.result == status);
        let verdict = match (any(RuleStatus::Fail), any(RuleStatus::Unknown)) {
            (true, _) => Decision::Denied,
            (_, true) => Decision::Unknown,
            _ => Decision::Allowed,
        };
        let generated = written.subject()["metadata"]["generateName"].as_str().filter(|_| written.name.is_empty());
        AdmitResponse {
            kind: written.target.submitted.kind.clone(),
            name: generated.unwrap_or(&written.name).to_owned(),
            namespace: if written.target.namespaced { written.namespace.clone() } else { String::new() },
            verdict,
            results,
            unmatched,
            patch: json_patch::Patch(patch),
        }
    }

    fn report(&self, outcome: ChainResult, results: &mut Vec<RuleReport>, unmatched: &mut Vec<Unmatched>) {
        let meta = |id: PolicyId| self.policies.policies[id].meta();
        let report = |id: PolicyId, RuleResult { rule, enforced, status, message }| RuleReport {
            engine: meta(id).engine,
            policy: meta(id).name.clone(),
            rule,
            enforced,
            result: status,
            message,
        };
        for (id, change) in outcome.changes {
            if let Change::Unknown { rule, .. } = change {
                let message = "this mutation is not evaluated".to_owned();
                results.push(report(
                    id,
                    RuleResult { rule: Some(rule), enforced: false, status: RuleStatus::Unknown, message },
                ));
            }
        }
        for (id, _, evaluation) in outcome.evaluations {
            let evaluation = match evaluation {
                Ok(evaluation) => evaluation,
                Err(reason) if reason.is_empty() => continue,
                Err(reason) => {
                    unmatched.push(Unmatched { engine: meta(id).engine, policy: meta(id).name.clone(), reason });
                    continue;
                }
            };
            let uncertainty = evaluation.matched.uncertainty.as_deref().filter(|uncertainty| *uncertainty != UNSEEN);
            for mut result in evaluation.rules.results.iter().cloned() {
                if let (Some(uncertainty), RuleStatus::Fail) = (uncertainty, result.status) {
                    result.status = RuleStatus::Unknown;
                    result.message = format!("{}; but {uncertainty}", result.message);
                }
                results.push(report(id, result));
            }
        }
    }

    /// An engine's own answer to an AdmissionReview, where it has one and no other engine would have a say.
    pub fn engines_own_response(&self, review: &Value) -> Option<Response> {
        let snapshot = Snapshot { cluster: self.rbac.cluster, hooks: &self.policies.hooks, kyverno_version: None };
        let is_alone = |engine| self.policies.policies.rows().all(|policy| policy.meta().engine == engine);
        let mut alone = engines::servers().filter(|&(engine, _)| is_alone(engine));
        alone.find_map(|(_, server)| {
            bounds::catch_panic(|| (server.respond)(snapshot, review)).unwrap_or_else(|cause| Some(Err(cause)))
        })
    }

    /// A controller is admitted whatever its template, but its pods would be refused.
    fn pod_security(&self, request: &AdmissionRequest) -> Option<RuleReport> {
        let (cluster, target) = (self.rbac.cluster, &request.target);
        let kind = Kind::of(Some(&target.submitted.api_version()), &target.submitted.kind)?;
        let template =
            if kind == Kind::Pod { &request.object } else { request.object.pointer(kind.template_pointer()?)? };
        let pod = PodSpec::deserialize(template.get("spec")?);
        let namespace = cluster.namespace(&request.namespace).filter(|_| target.subresource != "status")?;
        let verdict = pod_security::evaluate_annotated(
            cluster,
            namespace,
            pod.as_ref().unwrap_or(&PodSpec::default()),
            &metadata_map(template, "annotations"),
        )?;
        let (result, message) = match pod {
            Err(cause) => {
                (RuleStatus::Unknown, format!("the pod cannot be read: {}", crate::model::plain_cause(&cause)))
            }
            Ok(_) => {
                (if verdict.outcome == Outcome::Denied { RuleStatus::Fail } else { RuleStatus::Pass }, verdict.message)
            }
        };
        let policy = self.policies.title(cluster, Guard::PodSecurity(namespace));
        Some(RuleReport {
            engine: Engine::PodSecurity,
            policy,
            rule: None,
            enforced: kind == Kind::Pod,
            result,
            message,
        })
    }
}
