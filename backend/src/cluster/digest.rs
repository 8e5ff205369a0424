//! Turns the JSON text of one object into its redacted and typed forms.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::kind::{Kind, group_of};
use super::manifest::{AwsMapping, Manifest, Meta};
use super::object::{Key, Object, Origin};
use super::pod_digest::PodDigester;
use super::redact;

/// An object's JSON text, with what is already known of it: items of a typed list do not repeat their kind.
pub struct Draft<'a> {
    pub text: &'a str,
    pub kind: &'a str,
    pub api_version: Option<&'a str>,
    pub origin: Origin,
    /// For a pod that comes back from the store: the part of its spec that `text` leaves out.
    pub shared_spec: Option<&'a str>,
}

#[derive(Debug, thiserror::Error)]
pub enum DigestError {
    #[error("{0} has no `metadata.name`")]
    Nameless(String),
    #[error("{object}: `{field}`: {cause}")]
    Field { object: String, field: String, cause: String },
}

impl DigestError {
    pub(super) fn field(object: &dyn std::fmt::Display, field: &str, cause: &dyn std::fmt::Display) -> Self {
        Self::Field { object: object.to_string(), field: field.to_owned(), cause: cause.to_string() }
    }
}

#[derive(Default)]
pub struct Digester {
    words: FxHashSet<Arc<str>>,
    pods: PodDigester,
}

impl Digester {
    pub fn digest(&mut self, draft: Draft<'_>) -> Result<(Object, Manifest), DigestError> {
        let kind = Kind::of(draft.api_version, draft.kind);
        if kind == Some(Kind::Pod) {
            let words = &mut self.words;
            return self.pods.digest(&draft, |meta| key(words, &draft, kind, meta));
        }
        let mut value: Value =
            serde_json::from_str(draft.text).map_err(|cause| DigestError::field(&draft.kind, ".", &cause))?;
        let Some(fields) = value.as_object_mut() else { return Err(DigestError::Nameless(draft.kind.to_owned())) };
        fields.insert("kind".to_owned(), draft.kind.into());
        if let Some(api_version) = draft.api_version.or(kind.map(Kind::api_version)) {
            fields.entry("apiVersion").or_insert(api_version.into());
        }
        redact::nested(&mut value);
        if kind.is_some() {
            redact::drop_nulls(&mut value);
        }
        let mut meta: Meta = match value.get("metadata").filter(|meta| !meta.is_null()) {
            Some(meta) => typed(meta, &draft.kind, "metadata.")?,
            None => Meta::default(),
        };
        let key = key(&mut self.words, &draft, kind, &mut meta)?;
        if kind == Some(Kind::ConfigMap) {
            redact::config_map(&mut value, &meta);
        }
        let manifest = kind.map_or(Ok(Manifest::Untyped), |kind| manifest(kind, &key, meta, &value))?;
        let json = value.to_string().into_boxed_str();
        let origin = draft.origin;
        Ok((Object { key, origin, json, shared_spec: None, token_volume: None, template_changed: false }, manifest))
    }
}

/// Names an object as `kubectl apply` would, and completes its metadata to agree.
fn key(
    words: &mut FxHashSet<Arc<str>>,
    draft: &Draft<'_>,
    kind: Option<Kind>,
    meta: &mut Meta,
) -> Result<Key, DigestError> {
    if meta.name.is_empty() {
        meta.name = meta.generate_name.clone().ok_or_else(|| DigestError::Nameless(draft.kind.to_owned()))?;
    }
    match kind.map(Kind::is_namespaced) {
        Some(true) if meta.namespace.is_empty() => meta.namespace = "default".to_owned(),
        Some(false) => meta.namespace.clear(),
        _ => {}
    }
    let mut word = |text: &str| {
        words.get(text).cloned().unwrap_or_else(|| {
            let word: Arc<str> = text.into();
            words.insert(word.clone());
            word
        })
    };
    let group = kind.map_or_else(|| draft.api_version.map_or("", group_of), |kind| kind.group());
    Ok(Key { kind: word(draft.kind), group: word(group), namespace: word(&meta.namespace), name: meta.name.clone() })
}

pub(super) fn typed<T: DeserializeOwned>(
    value: &Value,
    object: &dyn std::fmt::Display,
    prefix: &str,
) -> Result<T, DigestError> {
    serde_path_to_error::deserialize(value)
        .map_err(|error| DigestError::field(object, &format!("{prefix}{}", error.path()), error.inner()))
}

fn manifest(kind: Kind, key: &Key, meta: Meta, value: &Value) -> Result<Manifest, DigestError> {
    Ok(match kind {
        Kind::Namespace => Manifest::Namespace(meta.labels),
        Kind::Node => Manifest::Node(Box::new((meta.labels, typed(value, key, "")?))),
        Kind::ServiceAccount => Manifest::Account(Box::new((meta, typed(value, key, "")?))),
        Kind::Secret => Manifest::Secret(Box::new((meta, typed(value, key, "")?))),
        Kind::Role | Kind::ClusterRole => Manifest::Role(Box::new((meta.labels, typed(value, key, "")?))),
        Kind::RoleBinding | Kind::ClusterRoleBinding => Manifest::Binding(typed(value, key, "")?),
        Kind::Deployment
        | Kind::ReplicaSet
        | Kind::ReplicationController
        | Kind::StatefulSet
        | Kind::DaemonSet
        | Kind::Job
        | Kind::CronJob => Manifest::Controller(Box::new((meta, typed(value, key, "")?))),
        Kind::PodDisruptionBudget => Manifest::Budget(typed(value, key, "")?),
        Kind::Service => Manifest::Service(typed(value, key, "")?),
        Kind::Ingress => Manifest::Ingress(backends(value)),
        Kind::PersistentVolume => Manifest::Volume(typed(value, key, "")?),
        Kind::PersistentVolumeClaim => {
            Manifest::Claim(value.pointer("/spec/volumeName").and_then(Value::as_str).unwrap_or_default().to_owned())
        }
        Kind::ConfigMap if meta.namespace == "kube-system" && meta.name == "aws-auth" => {
            Manifest::AwsAuth(aws_mappings(key, value)?)
        }
        Kind::ConfigMap | Kind::Pod => Manifest::Untyped,
    })
}

fn backends(ingress: &Value) -> Vec<String> {
    let list =
        |value: &'_ Value, pointer| value.pointer(pointer).and_then(Value::as_array).cloned().unwrap_or_default();
    let paths = list(ingress, "/spec/rules").into_iter().flat_map(|rule| list(&rule, "/http/paths"));
    let routed = paths.filter_map(|path| path.pointer("/backend/service/name").cloned());
    let names = routed.chain(ingress.pointer("/spec/defaultBackend/service/name").cloned());
    names.filter_map(|name| name.as_str().map(str::to_owned)).collect()
}

fn aws_mappings(key: &Key, config_map: &Value) -> Result<Vec<AwsMapping>, DigestError> {
    let mut mappings = Vec::new();
    for field in ["mapRoles", "mapUsers"] {
        let Some(yaml) = config_map["data"][field].as_str() else { continue };
        let entries: Option<Vec<AwsMapping>> = serde_saphyr::from_str(yaml)
            .map_err(|cause| DigestError::field(key, &format!("data.{field}"), cause.without_snippet()))?;
        mappings.extend(entries.into_iter().flatten());
    }
    Ok(mappings)
}
