//! Recognises the ConfigMaps that configure authentication or an admission engine.

use serde_json::Value;

use super::allowlist::ALLOWLIST;
use super::fields::Fields;

/// kube-mgmt's flags for the label of modules and of data and for its value, each with its default.
pub const OPA_LABELS: [[(&str, &str); 2]; 2] = [
    [("policy-label", "openpolicyagent.org/policy"), ("policy-value", "rego")],
    [("data-label", "openpolicyagent.org/data"), ("data-value", "opa")],
];

/// kube-mgmt leaves one of these on each ConfigMap that it has loaded.
pub const OPA_STATUSES: [&str; 3] =
    ["openpolicyagent.org/kube-mgmt-status", "openpolicyagent.org/policy-status", "openpolicyagent.org/data-status"];

const OPA_PART: &str = "opaConfigMap";

/// What is kept of a ConfigMap that kube-mgmt loads.
pub fn opa_fields() -> Fields {
    Fields { parts: vec![OPA_PART.to_owned()], ..Fields::default() }
}

pub fn fields(config_map: &Value) -> impl Iterator<Item = &'static Fields> + use<> {
    let metadata = &config_map["metadata"];
    let is_aws_auth = metadata["namespace"] == "kube-system" && metadata["name"] == "aws-auth";
    let parts = [("awsAuth", is_aws_auth), ("kyvernoSettings", is_kyvernos(config_map)), (OPA_PART, is_opas(metadata))];
    parts.into_iter().filter(|(_, applies)| *applies).filter_map(|(part, _)| ALLOWLIST.part(part))
}

fn is_kyvernos(config_map: &Value) -> bool {
    config_map["metadata"]["name"] == "kyverno" || config_map["data"].get("resourceFilters").is_some()
}

fn is_opas(metadata: &Value) -> bool {
    let has_label = OPA_LABELS.iter().any(|[(_, key), (_, value)]| metadata["labels"][key] == *value);
    has_label || OPA_STATUSES.iter().any(|status| metadata["annotations"].get(status).is_some())
}
