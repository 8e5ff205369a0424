//! An AdmissionReview, as a user brings it and as it is answered.

use base64::Engine as _;
use serde::Deserialize;
use serde_json::{Value, json};

use super::admit::{AdmitResponse, Decision};
use super::dispatcher::Chain;
use crate::admission::policy::RuleStatus;
use crate::admission::request::admission_request::{AdmissionRequest, GroupVersionKind, Operation, Target, UserInfo};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sent {
    operation: Operation,
    #[serde(flatten)]
    rest: Optional,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Optional {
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
    pub fn read_review(&self, envelope: &Value) -> Result<AdmissionRequest, serde_json::Error> {
        let Sent { operation, rest: sent } = Sent::deserialize(&envelope["request"])?;
        let subject = if sent.object.is_null() { &sent.old_object } else { &sent.object };
        let typed = sent.kind.map(|kind| json!({"apiVersion": kind.api_version(), "kind": kind.kind}));
        let own = self.policies.discovery.target(operation, typed.as_ref().unwrap_or(subject));
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let resource = text(&sent.resource["resource"]).unwrap_or(own.resource.clone());
        let group = text(&sent.resource["group"]).unwrap_or(own.parent.group.clone());
        let kind = self.policies.discovery.kind_of(&group, &resource).filter(|_| !sent.sub_resource.is_empty());
        let parent = GroupVersionKind {
            kind: kind.unwrap_or(&own.parent.kind).to_owned(),
            version: text(&sent.resource["version"]).unwrap_or(own.parent.version.clone()),
            group,
        };
        let or_own = |given: String, field: &str| {
            Some(given).filter(|given| !given.is_empty()).or(text(&subject["metadata"][field])).unwrap_or_default()
        };
        let (namespace, name) = (or_own(sent.namespace, "namespace"), or_own(sent.name, "name"));
        let namespaced = !namespace.is_empty() && resource != "namespaces";
        let target = Target { parent, resource, subresource: sent.sub_resource, namespaced, ..own };
        let review = self.request_builder.of(target, &namespace, &name, sent.object, sent.user_info);
        Ok(AdmissionRequest { uid: sent.uid, old_object: sent.old_object.into(), ..review })
    }
}

/// A request is not allowed while an enforced verdict is unknown. The reason tells that from a denial.
pub fn respond(envelope: &Value, answer: &AdmitResponse) -> Value {
    let said = |enforced: bool| {
        let against = answer.results.iter().filter(move |said| {
            said.enforced == enforced && matches!(said.result, RuleStatus::Fail | RuleStatus::Unknown)
        });
        against.map(|said| format!("{} {}: {}", said.engine, said.policy, said.message)).collect::<Vec<_>>()
    };
    let (allowed, warnings) = (answer.verdict == Decision::Allowed, said(false));
    let mut response = json!({"uid": envelope["request"]["uid"].as_str().unwrap_or_default(), "allowed": allowed});
    if !allowed {
        let reason = if answer.verdict == Decision::Denied { "Forbidden" } else { "Unknown" };
        response["status"] = json!({"reason": reason, "message": said(true).join("; ")});
    } else if !answer.patch.is_empty() {
        response["patchType"] = "JSONPatch".into();
        response["patch"] = base64::engine::general_purpose::STANDARD.encode(json!(answer.patch).to_string()).into();
    }
    if !warnings.is_empty() {
        response["warnings"] = warnings.into();
    }
    let api_version = envelope["apiVersion"].as_str().unwrap_or("admission.k8s.io/v1");
    json!({"apiVersion": api_version, "kind": "AdmissionReview", "response": response})
}
