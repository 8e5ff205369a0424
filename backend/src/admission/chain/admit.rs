//! The answer to a request that a user brings, rule by rule.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::dispatcher::Chain;
use super::evaluator::{CacheMode, UNSEEN};
use super::route::Route;
use crate::admission::builtin::pod_security;
use crate::admission::engines::opa;
use crate::admission::guard::{Guard, Outcome, PolicyId};
use crate::admission::lang::bounds;
use crate::admission::policy::{Engine, RuleStatus};
use crate::admission::request::admission_request::{AdmissionRequest, Operation, metadata_map};
use crate::model::Kind;
use crate::model::pod_spec::PodSpec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Decision {
    Allowed,
    Denied,
    Unknown,
}

#[derive(Serialize)]
pub struct AdmitResponse {
    pub kind: String,
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub verdict: Decision,
    pub results: Vec<RuleReport>,
    /// The policies that are about this kind, but that do not take the request.
    pub unmatched: Vec<Unmatched>,
    /// What mutation does to the object.
    pub patch: json_patch::Patch,
}

#[derive(Serialize)]
pub struct RuleReport {
    pub engine: Engine,
    pub policy: String,
    pub rule: Option<String>,
    pub enforced: bool,
    pub result: RuleStatus,
    pub message: String,
}

#[derive(Serialize)]
pub struct Unmatched {
    pub engine: Engine,
    pub policy: String,
    pub reason: String,
}

impl Chain<'_> {
    /// A policy whose webhook the input does not show is taken to be registered. Like its engine's own command line,
    /// it then gets the object as it is written, without the API server's defaults.
    pub fn admit(&self, written: &AdmissionRequest) -> AdmitResponse {
        let policies = &self.admission.policies;
        let is_loose = |id: PolicyId| policies[id].validating == Route::Unseen;
        let is_new = written.target.operation == Operation::Create;
        let afresh = Chain::new(self.rbac, self.admission, CacheMode::Admitting);
        let loose = afresh.pass(written, is_loose);
        let defaulted =
            if is_new { self.request_builder.with_defaults(loose.review.clone()) } else { loose.review.clone() };
        let installed = afresh.pass(&defaulted, |id| !is_loose(id));

        let (mut results, mut unmatched) = (Vec::new(), Vec::new());
        let patches = [(written, &loose.review), (&defaulted, &installed.review)];
        let patch =
            patches.into_iter().flat_map(|(before, after)| json_patch::diff(&before.object, &after.object).0).collect();
        results.extend(self.pod_security(&installed.review));
        for passage in [loose, installed] {
            let said = |id: PolicyId, rule, enforced, result, message| {
                let about = policies[id].about();
                RuleReport { engine: about.engine, policy: about.name.clone(), rule, enforced, result, message }
            };
            for (id, (rule, _)) in passage.changes.into_iter().filter_map(|(id, change)| Some((id, change.err()?))) {
                results.push(said(
                    id,
                    Some(rule),
                    false,
                    RuleStatus::Unknown,
                    "this mutation is not evaluated".to_owned(),
                ));
            }
            for (id, _, hearing) in passage.hearings {
                let about = policies[id].about();
                match hearing {
                    Err(reason) if reason.is_empty() => {}
                    Err(reason) => {
                        unmatched.push(Unmatched { engine: about.engine, policy: about.name.clone(), reason })
                    }
                    Ok(hearing) => results.extend(hearing.ruled.results.iter().cloned().map(|result| {
                        match hearing
                            .reception
                            .doubt
                            .as_deref()
                            .filter(|doubt| *doubt != UNSEEN && result.ruling == RuleStatus::Fail)
                        {
                            Some(doubt) => said(
                                id,
                                result.rule,
                                result.enforced,
                                RuleStatus::Unknown,
                                format!("{}; but {doubt}", result.message),
                            ),
                            None => said(id, result.rule, result.enforced, result.ruling, result.message),
                        }
                    })),
                }
            }
        }
        let any = |ruling| results.iter().any(|said: &RuleReport| said.enforced && said.result == ruling);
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

    /// OPA's own answer to an AdmissionReview, where no other policy would have a say.
    pub fn opa_alone(&self, review: &Value) -> Option<Result<Value, String>> {
        let alone = self.admission.policies.rows().all(|installed| installed.about().engine == Engine::Opa);
        let answer =
            || bounds::catch_panic(|| opa::respond(self.rbac.cluster, review)).unwrap_or_else(|cause| Some(Err(cause)));
        alone.then(answer).flatten()
    }

    /// A controller is admitted whatever its template, but its pods would be refused.
    fn pod_security(&self, review: &AdmissionRequest) -> Option<RuleReport> {
        let (cluster, target) = (self.rbac.cluster, &review.target);
        let kind = Kind::of(Some(&target.submitted.api_version()), &target.submitted.kind)?;
        let template =
            if kind == Kind::Pod { &review.object } else { review.object.pointer(kind.template_pointer()?)? };
        let pod = PodSpec::deserialize(template.get("spec")?);
        let namespace = cluster.namespace(&review.namespace).filter(|_| target.subresource != "status")?;
        let verdict = pod_security::judge_annotated(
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
        let policy = self.admission.title(cluster, Guard::PodSecurity(namespace));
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
