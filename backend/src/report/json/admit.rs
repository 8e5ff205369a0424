//! The report of `admit`.

use serde::Serialize;

use super::provenance::SCHEMA_VERSION;
use super::verdict::Engine;
use crate::admission::chain::admit;
use crate::admission::policy;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AdmitReport {
    schema_version: u32,
    objects: Vec<AdmitResponse>,
}

impl AdmitReport {
    pub fn new(responses: Vec<admit::AdmitResponse>) -> Self {
        Self { schema_version: SCHEMA_VERSION, objects: responses.into_iter().map(AdmitResponse::from).collect() }
    }
}

#[derive(Serialize)]
struct AdmitResponse {
    kind: String,
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    namespace: String,
    verdict: Decision,
    results: Vec<RuleReport>,
    /// The policies that are about this kind, but that do not take the request.
    unmatched: Vec<Unmatched>,
    /// What mutation does to the object.
    patch: json_patch::Patch,
}

impl From<admit::AdmitResponse> for AdmitResponse {
    fn from(response: admit::AdmitResponse) -> Self {
        Self {
            kind: response.kind,
            name: response.name,
            namespace: response.namespace,
            verdict: response.verdict.into(),
            results: response.results.into_iter().map(RuleReport::from).collect(),
            unmatched: response.unmatched.into_iter().map(Unmatched::from).collect(),
            patch: response.patch,
        }
    }
}

#[derive(Serialize)]
struct RuleReport {
    engine: Engine,
    policy: String,
    rule: Option<String>,
    enforced: bool,
    result: RuleStatus,
    message: String,
}

impl From<admit::RuleReport> for RuleReport {
    fn from(report: admit::RuleReport) -> Self {
        Self {
            engine: report.engine.into(),
            policy: report.policy,
            rule: report.rule,
            enforced: report.enforced,
            result: report.result.into(),
            message: report.message,
        }
    }
}

#[derive(Serialize)]
struct Unmatched {
    engine: Engine,
    policy: String,
    reason: String,
}

impl From<admit::Unmatched> for Unmatched {
    fn from(unmatched: admit::Unmatched) -> Self {
        Self { engine: unmatched.engine.into(), policy: unmatched.policy, reason: unmatched.reason }
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Decision {
    Allowed,
    Denied,
    Unknown,
}

impl From<admit::Decision> for Decision {
    fn from(value: admit::Decision) -> Self {
        match value {
            admit::Decision::Allowed => Self::Allowed,
            admit::Decision::Denied => Self::Denied,
            admit::Decision::Unknown => Self::Unknown,
        }
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum RuleStatus {
    Pass,
    Fail,
    Skip,
    Unknown,
}

impl From<policy::RuleStatus> for RuleStatus {
    fn from(value: policy::RuleStatus) -> Self {
        match value {
            policy::RuleStatus::Pass => Self::Pass,
            policy::RuleStatus::Fail => Self::Fail,
            policy::RuleStatus::Skip => Self::Skip,
            policy::RuleStatus::Unknown => Self::Unknown,
        }
    }
}
