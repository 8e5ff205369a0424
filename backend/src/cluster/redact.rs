//! Removes what may be secret, before anything else sees an object.

use serde_json::Value;

use super::manifest::Meta;

/// Stands where a value was removed.
pub const MARKER: &str = "<redacted>";

/// Deployment tools keep a whole copy of the object, Secret values included, in annotations named like these.
const COPIES: [&str; 5] = [
    "last-applied",
    "kapp.k14s.io/original",
    "objectset.rio.cattle.io/applied",
    "original-configuration",
    "last-handled",
];

/// A Secret's annotations can repeat its values (OpenShift's do), so only these prefixes keep theirs.
const SECRET_ANNOTATIONS: [&str; 3] =
    ["kubernetes.io/service-account.", "meta.helm.sh/", "argocd.argoproj.io/tracking-id"];

/// Maps of text, in which the API server reads a null as the empty string.
const TEXT_MAPS: [&str; 4] = ["labels", "annotations", "matchLabels", "nodeSelector"];

pub fn is_copy(annotation: &str) -> bool {
    COPIES.iter().any(|copy| annotation.contains(copy))
}

/// Redacts an object or a part of one, at any depth: custom resources embed pod templates and Secrets.
pub fn nested(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(nested),
        Value::Object(fields) => {
            if fields.get("kind").is_some_and(|kind| kind == "Secret") {
                hide_values(fields.get_mut("data"));
                if let Some(annotations) = fields.get_mut("metadata").and_then(|meta| meta.get_mut("annotations")) {
                    hide_secret_annotations(annotations);
                }
            }
            for (key, field) in fields {
                match (key.as_str(), &mut *field) {
                    ("stringData", _) => hide_values(Some(field)),
                    ("env", Value::Array(variables)) => {
                        variables.iter_mut().filter_map(|variable| variable.get_mut("value")).for_each(hide);
                    }
                    ("metadata", Value::Object(meta)) => drop(meta.remove("managedFields")),
                    ("annotations", Value::Object(annotations)) => annotations.retain(|key, _| !is_copy(key)),
                    _ => {}
                }
                nested(field);
            }
        }
        _ => {}
    }
}

/// Hides a ConfigMap's values, unless they decide who is admitted or authenticated.
pub fn config_map(object: &mut Value, meta: &Meta) {
    let decides_access = (meta.namespace == "kube-system" && meta.name == "aws-auth")
        || meta.labels.contains_key("openpolicyagent.org/policy")
        || meta.labels.contains_key("openpolicyagent.org/data")
        || object.pointer("/data/resourceFilters").is_some();
    if !decides_access {
        hide_values(object.get_mut("data"));
    }
    hide_values(object.get_mut("binaryData"));
}

/// In a built-in kind a null field is an absent one.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => fields.retain(|key, field| {
            if let (true, Value::Object(texts)) = (TEXT_MAPS.contains(&key.as_str()), &mut *field) {
                texts.values_mut().filter(|text| text.is_null()).for_each(|text| *text = "".into());
            }
            drop_nulls(field);
            !field.is_null()
        }),
        _ => {}
    }
}

fn hide_secret_annotations(annotations: &mut Value) {
    for (key, value) in annotations.as_object_mut().into_iter().flatten() {
        if !SECRET_ANNOTATIONS.iter().any(|kept| key.starts_with(kept)) {
            hide(value);
        }
    }
}

fn hide_values(data: Option<&mut Value>) {
    match data {
        Some(Value::Object(entries)) => entries.values_mut().for_each(hide),
        Some(Value::Null) | None => {}
        Some(malformed) => hide(malformed),
    }
}

fn hide(value: &mut Value) {
    *value = MARKER.into();
}
