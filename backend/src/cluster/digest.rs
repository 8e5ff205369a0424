//! Turns the JSON text of one object into its redacted and typed forms.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::collection::Gap;
use super::kind::{Kind, group_of};
use super::manifest::{AwsMapping, Manifest, Meta};
use super::nulls::drop_nulls;
use super::object::{Key, Object, Origin};
use super::pod_digest::PodDigester;
use super::{redact, tenants};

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
    #[error("the object's `kind` may have only ASCII letters, digits and hyphens")]
    Kind,
    #[error("{object}: `{field}`: {cause}")]
    Field { object: String, field: String, cause: String },
}

impl DigestError {
    pub(super) fn field(object: &dyn std::fmt::Display, field: &str, cause: &dyn std::fmt::Display) -> Self {
        Self::Field { object: object.to_string(), field: field.to_owned(), cause: plain_cause(cause) }
    }
}

/// A parser's message without its position, and without the value that it quotes, which may be secret.
pub fn plain_cause(error: &dyn std::fmt::Display) -> String {
    let message = error.to_string();
    let mismatch = ["invalid type: ", "invalid value: "].iter().find_map(|prefix| message.strip_prefix(prefix));
    let without_position = |text: &'_ str| text.split(" at line ").next().unwrap_or_default().to_owned();
    let Some((found, expected)) = mismatch.and_then(|rest| rest.rsplit_once(", expected ")) else {
        return without_position(&message);
    };
    let found = found.split(['"', '`']).next().unwrap_or_default().trim_end();
    let expected = without_position(expected);
    let expected = match expected.as_str() {
        "i64" => "an integer",
        rust if rust.starts_with("struct ") => "a map",
        plain => plain,
    };
    format!("expected {expected}, found {found}")
}

#[derive(Default)]
pub struct Digester {
    names: Names,
    pods: PodDigester,
}

impl Digester {
    pub fn digest(&mut self, draft: Draft<'_>) -> Result<(Object, Manifest), DigestError> {
        let kind = Kind::of(draft.api_version, draft.kind);
        if kind == Some(Kind::Pod) {
            return self.pods.digest(&draft, |meta| self.names.key(&draft, kind, meta));
        }
        if !draft.kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            return Err(DigestError::Kind);
        }
        let mut value: Value =
            serde_json::from_str(draft.text).map_err(|cause| DigestError::field(&draft.kind, ".", &cause))?;
        let Some(fields) = value.as_object_mut() else { return Err(DigestError::Nameless(draft.kind.to_owned())) };
        fields.insert("kind".to_owned(), draft.kind.into());
        match draft.api_version.or(kind.map(Kind::api_version)) {
            Some(api_version) => fields.insert("apiVersion".to_owned(), api_version.into()),
            None => fields.remove("apiVersion"),
        };
        redact::object(&mut value);
        if kind.is_some() {
            drop_nulls(&mut value);
        }
        let mut meta: Meta = match value.get("metadata").filter(|meta| !meta.is_null()) {
            Some(meta) => typed(meta, &draft.kind, "metadata.")?,
            None => Meta::default(),
        };
        let key = self.names.key(&draft, kind, &mut meta)?;
        let Some(metadata) = value.get_mut("metadata").and_then(Value::as_object_mut) else {
            return Err(DigestError::Nameless(draft.kind.to_owned()));
        };
        metadata.insert("name".to_owned(), meta.name.as_str().into());
        match meta.namespace.as_str() {
            "" => metadata.remove("namespace"),
            namespace => metadata.insert("namespace".to_owned(), namespace.into()),
        };
        let manifest = match kind {
            Some(kind) => manifest(kind, &key, meta, &value)?,
            None if (&*key.group, draft.kind) == (tenants::GROUP, "Tenant") => {
                Manifest::Tenant(typed(&value, &key, "")?)
            }
            None => Manifest::Untyped,
        };
        let json = value.to_string().into_boxed_str();
        let origin = draft.origin;
        Ok((Object { key, origin, json, shared_spec: None, token_volume: None, template_changed: false }, manifest))
    }
}

#[derive(Default)]
struct Names {
    words: FxHashSet<Arc<str>>,
    /// How many objects have asked for a name with each `generateName`.
    generated: FxHashMap<String, usize>,
}

impl Names {
    /// Names an object as the API server would, and completes its metadata to agree.
    fn key(&mut self, draft: &Draft<'_>, kind: Option<Kind>, meta: &mut Meta) -> Result<Key, DigestError> {
        if meta.name.is_empty() {
            let prefix = meta.generate_name.as_ref().filter(|prefix| !prefix.is_empty());
            let prefix = prefix.ok_or_else(|| DigestError::Nameless(draft.kind.to_owned()))?;
            let count = self.generated.entry(prefix.clone()).or_default();
            *count += 1;
            meta.name = format!("{prefix}{count:05}");
        }
        match kind.map(Kind::is_namespaced) {
            Some(true) if meta.namespace.is_empty() => meta.namespace = "default".to_owned(),
            Some(false) => meta.namespace.clear(),
            _ => {}
        }
        let group = kind.map_or_else(|| draft.api_version.map_or("", group_of), |kind| kind.group());
        let [kind, group, namespace] = [draft.kind, group, &meta.namespace].map(|text| self.word(text));
        Ok(Key { kind, group, namespace, name: meta.name.clone() })
    }

    fn word(&mut self, text: &str) -> Arc<str> {
        self.words.get(text).cloned().unwrap_or_else(|| {
            let word: Arc<str> = text.into();
            self.words.insert(word.clone());
            word
        })
    }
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
        Kind::ConfigMap if meta.namespace == "kube-system" && meta.name == "aws-auth" => aws_auth(value),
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

/// The API server accepts any text here, so a real cluster can have mappings that do not parse.
fn aws_auth(config_map: &Value) -> Manifest {
    let (mut mappings, mut gaps) = (Vec::new(), Vec::new());
    for field in ["mapRoles", "mapUsers"] {
        let Some(yaml) = config_map["data"][field].as_str() else { continue };
        match serde_saphyr::from_str::<Option<Vec<AwsMapping>>>(yaml) {
            Ok(entries) => mappings.extend(entries.into_iter().flatten()),
            Err(cause) => gaps.push(Gap {
                group: String::new(),
                kind: Gap::AWS_AUTH.to_owned(),
                reason: format!("`{field}` is not a list of mappings: {}", plain_cause(cause.without_snippet())),
            }),
        }
    }
    Manifest::AwsAuth(mappings, gaps.into())
}
