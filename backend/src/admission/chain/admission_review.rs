//! An AdmissionReview, as a user supplies it and as it is answered.

use base64::Engine as _;
use serde::Deserialize;
use serde_json::{Value, json};

use super::admit::{AdmitResponse, Decision};
use super::dispatcher::Chain;
use crate::admission::policy::RuleStatus;
use crate::admission::request::admission_request::{AdmissionRequest, GroupVersionKind, Operation, Target, UserInfo};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReviewRequest {
    operation: Operation,
    #[serde(flatten)]
    rest: OptionalFields,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OptionalFields {
    uid: String,
    kind: Option<GroupVersionKind>,
    resource: Value,
    sub_resource: String,
    namespace: String,
    name: String,
    user_info: Option<UserInfo>,
    object: Value,
    old_object: Value,
}

impl Chain<'_> {
    /// What the review leaves out is inferred from its object.
    pub fn read_review(&self, review: &Value) -> Result<AdmissionRequest, serde_json::Error> {
        let ReviewRequest { operation, rest: sent } = ReviewRequest::deserialize(&review["request"])?;
        let subject = if sent.object.is_null() { &sent.old_object } else { &sent.object };
        let namespace = or_from_metadata(&sent.namespace, subject, "namespace");
        let name = or_from_metadata(&sent.name, subject, "name");
        let target = self.target_of_review(operation, &sent, subject, &namespace);
        let request = self.request_builder.of(target, &namespace, &name, sent.object, sent.user_info);
        Ok(AdmissionRequest { uid: sent.uid, old_object: sent.old_object.into(), ..request })
    }

    fn target_of_review(
        &self,
        operation: Operation,
        sent: &OptionalFields,
        subject: &Value,
        namespace: &str,
    ) -> Target {
        let discovery = &self.policies.discovery;
        let type_meta = sent.kind.as_ref().map(|kind| json!({"apiVersion": kind.api_version(), "kind": kind.kind}));
        let inferred = discovery.target(operation, type_meta.as_ref().unwrap_or(subject));
        let given_or = |field: &str, inferred: &str| sent.resource[field].as_str().unwrap_or(inferred).to_owned();
        let resource = given_or("resource", &inferred.resource);
        let group = given_or("group", &inferred.parent.group);
        let version = given_or("version", &inferred.parent.version);
        // A subresource's object, such as an Eviction, may be of another kind than its parent.
        let parent_kind = if sent.sub_resource.is_empty() { None } else { discovery.kind_of(&group, &resource) };
        let parent = GroupVersionKind { kind: parent_kind.unwrap_or(&inferred.parent.kind).to_owned(), version, group };
        let namespaced = !namespace.is_empty() && resource != "namespaces";
        Target { parent, resource, subresource: sent.sub_resource.clone(), namespaced, ..inferred }
    }
}

fn or_from_metadata(given: &str, object: &Value, field: &str) -> String {
    let text = if given.is_empty() { object["metadata"][field].as_str().unwrap_or_default() } else { given };
    text.to_owned()
}

/// The messages of the rules that fail or are unknown: the enforced ones, or else those that only audit.
fn objections(answer: &AdmitResponse, enforced: bool) -> Vec<String> {
    let reports = answer.results.iter().filter(|report| report.enforced == enforced);
    let objecting = reports.filter(|report| matches!(report.result, RuleStatus::Fail | RuleStatus::Unknown));
    objecting.map(|report| format!("{} {}: {}", report.engine, report.policy, report.message)).collect()
}

/// A request is not allowed while an enforced verdict is unknown. The status's reason tells that from a denial.
pub fn respond(review: &Value, answer: &AdmitResponse) -> Value {
    let allowed = answer.verdict == Decision::Allowed;
    let warnings = objections(answer, false);
    let mut response = json!({"uid": review["request"]["uid"].as_str().unwrap_or_default(), "allowed": allowed});
    if !allowed {
        let reason = if answer.verdict == Decision::Denied { "Forbidden" } else { "Unknown" };
        response["status"] = json!({"reason": reason, "message": objections(answer, true).join("; ")});
    } else if !answer.patch.is_empty() {
        response["patchType"] = "JSONPatch".into();
        response["patch"] = base64::engine::general_purpose::STANDARD.encode(json!(answer.patch).to_string()).into();
    }
    if !warnings.is_empty() {
        response["warnings"] = warnings.into();
    }
    let api_version = review["apiVersion"].as_str().unwrap_or("admission.k8s.io/v1");
    json!({"apiVersion": api_version, "kind": "AdmissionReview", "response": response})
}
