//! Removes what may be secret, before anything else sees an object.

mod config_maps;
mod credentials;

use serde_json::{Map, Value};

use super::kind::{Kind, group_of};
use super::manifest::PodStatus;
use super::selector::Labels;
pub use config_maps::{OPA_LABELS, OPA_STATUSES, Readers};

/// Stands where a value was removed, or the credential within a longer text.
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

/// Redacts a whole cluster's objects, one by one, for a collector to write.
#[derive(Default)]
pub struct Redactor(Readers);

impl Redactor {
    /// Takes an object with its `kind` and `apiVersion`. ConfigMaps must come last, once all that reads them is known.
    pub fn redact(&mut self, value: &mut Value) {
        object(value);
        self.0.note(value);
        match built_in(value) {
            Some(Kind::ConfigMap) => self.0.redact(value),
            Some(Kind::Pod) => {
                let status = serde_json::from_value(value["status"].take()).map(PodStatus::essentials);
                value["status"] = status.and_then(serde_json::to_value).unwrap_or_default();
            }
            _ => {}
        }
    }
}

fn built_in(object: &Value) -> Option<Kind> {
    Kind::of(object["apiVersion"].as_str(), object["kind"].as_str()?)
}

/// Whether the kind's spec is a policy, which names fields such as `env` and `stringData` in order to judge them.
pub fn is_policy(group: &str, kind: &str) -> bool {
    match group {
        "admissionregistration.k8s.io" | "templates.gatekeeper.sh" | "constraints.gatekeeper.sh" => true,
        // Kyverno's other kinds hold copies of the objects that it works on.
        "kyverno.io" | "policies.kyverno.io" => kind.contains("Policy"),
        _ => false,
    }
}

/// Redacts a whole object, except for a ConfigMap's `data`, which is for [`Readers`] to judge.
pub fn object(object: &mut Value) {
    let [version, kind] = ["apiVersion", "kind"].map(|field| object[field].as_str().unwrap_or_default());
    let spared = match built_in(object) {
        Some(Kind::ConfigMap) => "data",
        _ if is_policy(group_of(version), kind) => "spec",
        _ => return nested(object),
    };
    let own = object.as_object_mut().and_then(|fields| fields.remove(spared));
    nested(object);
    if let Some(mut own) = own {
        if spared == "spec" {
            policy(&mut own);
        }
        object[spared] = own;
    }
}

/// A policy judges nothing by the objects that it generates, or by the headers with which it calls a service.
fn policy(part: &mut Value) {
    for (key, field) in part.as_object_mut().into_iter().flatten() {
        match (key.as_str(), field) {
            ("generate", generate) => generated(generate),
            ("headers", headers) => credentials::headers(headers),
            ("rules" | "context" | "foreach", Value::Array(parts)) => parts.iter_mut().for_each(policy),
            ("validate" | "mutate" | "apiCall" | "service", inner) => policy(inner),
            _ => {}
        }
    }
}

/// Kyverno gives a generated object's kind beside its `data`, which is the rest of that object.
fn generated(generate: &mut Value) {
    generate.get_mut("foreach").and_then(Value::as_array_mut).into_iter().flatten().for_each(generated);
    let holds_values = generate["kind"] == "Secret" || generate["kind"] == "ConfigMap";
    if let Some(object) = generate.get_mut("data") {
        object.get_mut("data").into_iter().filter(|_| holds_values).for_each(hide_values);
        nested(object);
    }
}

fn is_copy(annotation: &str) -> bool {
    COPIES.iter().any(|copy| annotation.contains(copy))
}

/// Redacts an annotation, and says whether it stays.
fn annotation(key: &str, text: &mut String) -> bool {
    if is_copy(key) {
        return false;
    }
    if spells_a_secret(text) {
        MARKER.clone_into(text);
    }
    credentials::annotation(key, text);
    true
}

pub fn annotations(annotations: &mut Labels) {
    annotations.retain(|key, text| annotation(key, text));
}

/// Redacts an object or a part of one, at any depth: custom resources embed pod templates, ConfigMaps and Secrets.
pub fn nested(value: &mut Value) {
    match value {
        Value::String(text) if spells_a_secret(text) => hide(value),
        Value::String(text) => credentials::urls(text),
        Value::Array(items) => items.iter_mut().for_each(nested),
        Value::Object(fields) => {
            let kind = fields.get("kind").and_then(Value::as_str).unwrap_or_default();
            let is = |wanted| kind.eq_ignore_ascii_case(wanted);
            if is("Secret") {
                secret(fields);
            } else if is("SecretList") {
                let items = fields.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten();
                items.filter_map(Value::as_object_mut).for_each(secret);
            } else if is("ConfigMap") {
                let data = fields.iter_mut().filter(|(key, _)| matches!(key.as_str(), "data" | "binaryData"));
                data.for_each(|(_, data)| hide_values(data));
            } else if fields.contains_key("data") && fields.get("apiVersion").is_some_and(|version| version == "v1") {
                // One of those two, with its kind misspelt.
                secret(fields);
            }
            for (key, field) in fields {
                match (key.as_str(), &mut *field) {
                    // A schema names such fields, and has no values for them.
                    ("openAPIV3Schema", _) => continue,
                    // Selectors must go on matching labels, whatever their keys are.
                    ("labels" | "matchLabels" | "nodeSelector" | "selector", _) => continue,
                    ("stringData", _) => hide_values(field),
                    ("metadata", Value::Object(meta)) => drop(meta.remove("managedFields")),
                    ("annotations", Value::Object(annotations)) => {
                        annotations.retain(|key, value| match value {
                            Value::String(text) => annotation(key, text),
                            other => {
                                nested(other);
                                !is_copy(key)
                            }
                        });
                        continue;
                    }
                    (_, Value::Array(_) | Value::Object(_)) if ends_with(key, &VARIABLES) => hide_variables(field),
                    _ if ends_with(key, &["args", "command"]) => credentials::arguments(field),
                    _ if ends_with(key, &["headers"]) => credentials::headers(field),
                    (_, Value::String(text)) => credentials::field(key, text),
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
    text.len() >= "kind: Secret data:".len()
        && text.contains("Secret")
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

fn ends_with(field: &str, endings: &[&str]) -> bool {
    let field = field.as_bytes();
    endings.iter().any(|end| field[field.len().saturating_sub(end.len())..].eq_ignore_ascii_case(end.as_bytes()))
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
