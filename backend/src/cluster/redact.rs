//! Removes what may be secret, before anything else sees an object.

use serde_json::{Map, Value};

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

/// The fields of a Secret, and of its metadata, that keep their values. A mistyped `data` is as secret as the real one.
const SECRET_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "type", "immutable"];
const METADATA_FIELDS: [&str; 13] = [
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "uid",
];

/// Fields whose names end so hold variables: a container's `env`, an operator's `extraEnvVars`, Kustomize's `literals`.
const VARIABLES: [&str; 7] =
    ["env", "envs", "envvars", "envvariables", "environment", "environmentvariables", "literals"];

/// Lists of text, in which the API server reads a null as the empty string.
const TEXT_LISTS: [&str; 5] = ["apiGroups", "resourceNames", "command", "args", "values"];

/// Maps of text, in which the API server reads a null as the empty string.
const TEXT_MAPS: [&str; 4] = ["labels", "annotations", "matchLabels", "nodeSelector"];

pub fn is_copy(annotation: &str) -> bool {
    COPIES.iter().any(|copy| annotation.contains(copy))
}

/// Redacts an object or a part of one, at any depth: custom resources embed pod templates, ConfigMaps and Secrets.
pub fn nested(value: &mut Value) {
    match value {
        Value::String(text) if spells_a_secret(text) => hide(value),
        Value::Array(items) => items.iter_mut().for_each(nested),
        Value::Object(fields) => {
            let is =
                |kind| fields.get("kind").and_then(Value::as_str).is_some_and(|own| own.eq_ignore_ascii_case(kind));
            if is("Secret") {
                secret(fields);
            } else if is("SecretList") {
                let items = fields.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten();
                items.filter_map(Value::as_object_mut).for_each(secret);
            } else if is("ConfigMap") {
                config_map(fields);
            } else if fields.contains_key("data") && fields.get("apiVersion").is_some_and(|version| version == "v1") {
                // One of those two, with its kind misspelt.
                secret(fields);
            }
            for (key, field) in fields {
                match (key.as_str(), &mut *field) {
                    // A schema names such fields, and has no values for them.
                    ("openAPIV3Schema", _) => continue,
                    ("stringData", _) => hide_values(field),
                    ("metadata", Value::Object(meta)) => drop(meta.remove("managedFields")),
                    ("annotations", Value::Object(annotations)) => annotations.retain(|key, _| !is_copy(key)),
                    (_, Value::Array(_) | Value::Object(_)) if holds_variables(key) => hide_variables(field),
                    _ => {}
                }
                nested(field);
            }
        }
        _ => {}
    }
}

/// Whether text is a manifest with a Secret in it, as the Helm values in a custom resource can be.
fn spells_a_secret(text: &str) -> bool {
    let has_any = |marks: [&str; 3]| marks.iter().any(|mark| text.contains(mark));
    text.contains("Secret")
        && has_any(["kind: Secret", r#""kind":"Secret""#, r#""kind": "Secret""#])
        && (text.contains("stringData") || has_any(["\ndata:", " data:", r#""data":"#]))
}

fn secret(fields: &mut Map<String, Value>) {
    // Without metadata it may be a mere reference, such as `{kind: Secret, name: tls}`.
    let is_whole = fields.contains_key("metadata");
    for (key, field) in &mut *fields {
        if key == "data" || (is_whole && !SECRET_FIELDS.contains(&key.as_str())) {
            hide_values(field);
        }
    }
    for (key, field) in fields.get_mut("metadata").and_then(Value::as_object_mut).into_iter().flatten() {
        if key == "annotations" {
            hide_secret_annotations(field);
        } else if !METADATA_FIELDS.contains(&key.as_str()) {
            hide_values(field);
        }
    }
}

/// Hides a ConfigMap's values, unless they decide who is admitted or authenticated.
fn config_map(fields: &mut Map<String, Value>) {
    let [meta, data] = ["metadata", "data"].map(|field| fields.get(field).unwrap_or(&Value::Null));
    let decides_access = (meta["namespace"] == "kube-system" && meta["name"] == "aws-auth")
        || meta["labels"].get("openpolicyagent.org/policy").is_some()
        || meta["labels"].get("openpolicyagent.org/data").is_some()
        || data.get("resourceFilters").is_some();
    for (key, field) in fields {
        if key == "binaryData" || (key == "data" && !decides_access) {
            hide_values(field);
        }
    }
}

fn holds_variables(field: &str) -> bool {
    let field = field.as_bytes();
    VARIABLES.iter().any(|end| field[field.len().saturating_sub(end.len())..].eq_ignore_ascii_case(end.as_bytes()))
}

/// Hides the values in `[{name: A, value: b}]`, `["A=b"]`, `{A: b}` and `{A: {value: b}}`.
fn hide_variables(variables: &mut Value) {
    let hide_one = |variable: &mut Value, is_literal: fn(&Value) -> bool| match variable {
        Value::Object(fields) => fields.get_mut("value").into_iter().filter(|value| !value.is_null()).for_each(hide),
        _ if is_literal(variable) => hide(variable),
        _ => {}
    };
    match variables {
        Value::Array(list) => {
            list.iter_mut().for_each(|item| hide_one(item, |v| v.as_str().is_some_and(|v| v.contains('='))))
        }
        Value::Object(map) => map.values_mut().for_each(|item| hide_one(item, |v| v.is_string() || v.is_number())),
        _ => {}
    }
}

/// In a built-in kind a null field is an absent one.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.retain_mut(|item| {
            drop_nulls(item);
            !item.is_null()
        }),
        Value::Object(fields) => fields.retain(|key, field| {
            let fill = |text: &mut Value| {
                if text.is_null() {
                    *text = "".into();
                }
            };
            match field {
                Value::Object(texts) if TEXT_MAPS.contains(&key.as_str()) => texts.values_mut().for_each(fill),
                Value::Array(texts) if TEXT_LISTS.contains(&key.as_str()) => texts.iter_mut().for_each(fill),
                _ => {}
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

fn hide_values(data: &mut Value) {
    match data {
        Value::Object(entries) => entries.values_mut().for_each(hide),
        Value::Null => {}
        malformed => hide(malformed),
    }
}

fn hide(value: &mut Value) {
    *value = MARKER.into();
}
