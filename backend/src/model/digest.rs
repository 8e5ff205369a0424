//! Turns one object as it was found into its redacted and typed forms.

use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::draft::{DigestError, RawObject, compact, typed};
use super::kind::{Kind, group_of};
use super::manifest::{Manifest, Meta, PodText};
use super::nulls::drop_nulls;
use super::object::{Key, Object};
use super::pod_digest::PodDigester;
use super::shared::Pool;
use super::{draft, manifest};
use crate::redact;

/// How many objects have asked for a name with each `generateName`.
pub type Generated = FxHashMap<String, usize>;

/// Boxed, so that the tables that it passes through stay small.
pub struct Normalized(pub Box<Parts>);

pub struct Parts {
    pub object: Object,
    pub manifest: Manifest,
    /// The redacted values that a policy may turn out to read, as JSON.
    pub withheld: Option<Box<str>>,
}

impl Normalized {
    pub fn new(object: Object, manifest: Manifest) -> Self {
        Self(Box::new(Parts { object, manifest, withheld: None }))
    }

    pub fn object(&self) -> &Object {
        &self.0.object
    }

    /// The whole object with its withheld values, from which a changed object can be made and redacted afresh.
    pub fn with_withheld(&self) -> Value {
        let mut value = self.object().to_value();
        self.0.put_back(&mut value);
        value
    }
}

impl Parts {
    pub fn put_back(&self, value: &mut Value) {
        if let Some(withheld) = &self.withheld {
            redact::put_back(value, serde_json::from_str(withheld).unwrap_or_default());
        }
    }
}

/// Several threads may use it at once.
#[derive(Default)]
pub struct Normalizer {
    manifests: manifest::Reader,
    words: Pool<str>,
    pods: PodDigester,
    withheld_bytes: AtomicUsize,
}

impl Normalizer {
    /// Digests an object before its turn. One whose name is yet to be generated, and a faulty one, must wait for that.
    pub fn ahead(&self, draft: &RawObject) -> Option<Normalized> {
        self.digest(draft, None).ok()
    }

    /// The size of the pod specs and withheld values that have been kept since the last call, which no object counts as
    /// its own.
    pub fn take_shared_bytes(&self) -> usize {
        self.pods.take_shared_bytes() + self.withheld_bytes.swap(0, Ordering::Relaxed)
    }

    pub fn digest(&self, draft: &RawObject, generated: Option<&mut Generated>) -> Result<Normalized, DigestError> {
        let kind = Kind::of(draft.api_version.as_deref(), &draft.kind);
        if kind == Some(Kind::Pod) {
            let mut pod = PodText::read(draft.json.root())?;
            complete(&mut pod.metadata, draft, kind, generated)?;
            let key = self.key(draft, kind, &pod.metadata.namespace, pod.metadata.name.clone());
            let removed = redact::pod_annotations(&mut pod.metadata.annotations);
            let (object, manifest) = self.pods.digest(key, pod, draft, &self.manifests)?;
            return Ok(self.withhold(Normalized::new(object, manifest), removed));
        }
        let mut value = parsed(draft, kind)?;
        let mut meta: Meta = match value.get("metadata").filter(|meta| !meta.is_null()) {
            Some(meta) => typed(meta, &draft.kind, "metadata")?,
            None => Meta::default(),
        };
        complete(&mut meta, draft, kind, generated)?;
        let Some(metadata) = value.get_mut("metadata").and_then(Value::as_object_mut) else {
            return Err(DigestError::Nameless(draft.kind.clone()));
        };
        metadata.insert("name".to_owned(), meta.name.as_str().into());
        match meta.namespace.as_str() {
            "" => metadata.remove("namespace"),
            namespace => metadata.insert("namespace".to_owned(), namespace.into()),
        };
        let key = self.key(draft, kind, &meta.namespace, meta.name);
        let removed = redact::object(&mut value, &[]);
        let digested = self.restore(Object::new(key, draft.origin.clone(), &compact(&value)))?;
        Ok(self.withhold(digested, removed))
    }

    fn withhold(&self, mut digested: Normalized, removed: Option<Value>) -> Normalized {
        if let Some(removed) = removed {
            let json = compact(&removed);
            self.withheld_bytes.fetch_add(json.len(), Ordering::Relaxed);
            digested.0.withheld = Some(json.into());
        }
        digested
    }

    /// For an object that is already redacted and merged, as a stored one is.
    pub fn restore(&self, object: Object) -> Result<Normalized, DigestError> {
        let manifest = self.manifests.read(&object)?;
        Ok(Normalized::new(object, manifest))
    }

    fn key(&self, draft: &RawObject, kind: Option<Kind>, namespace: &str, name: String) -> Key {
        let group = kind.map_or_else(|| draft.api_version.as_deref().map_or("", group_of), |kind| kind.group());
        let [kind, group, namespace] = [&draft.kind, group, namespace].map(|text| self.words.share(text));
        Key { kind, group, namespace, name }
    }
}

fn parsed(draft: &RawObject, kind: Option<Kind>) -> Result<Value, DigestError> {
    if !draft.kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Err(DigestError::Kind);
    }
    let mut value = draft::value(draft.json.root(), &draft.kind, "")?;
    let Some(fields) = value.as_object_mut() else { return Err(DigestError::Nameless(draft.kind.clone())) };
    fields.insert("kind".to_owned(), draft.kind.as_str().into());
    match draft.api_version.as_deref().or(kind.map(Kind::api_version)) {
        Some(api_version) => fields.insert("apiVersion".to_owned(), api_version.into()),
        None => fields.remove("apiVersion"),
    };
    if kind.is_some() && draft.json.has_null() {
        drop_nulls(&mut value);
    }
    Ok(value)
}

/// Gives an object the name and the namespace that the API server would.
fn complete(
    meta: &mut Meta,
    draft: &RawObject,
    kind: Option<Kind>,
    generated: Option<&mut Generated>,
) -> Result<(), DigestError> {
    if meta.name.is_empty() {
        let prefix = meta.generate_name.as_ref().filter(|prefix| !prefix.is_empty());
        let (prefix, generated) = prefix.zip(generated).ok_or_else(|| DigestError::Nameless(draft.kind.clone()))?;
        let count = generated.entry(prefix.clone()).or_default();
        *count += 1;
        meta.name = format!("{prefix}{count:05}");
    }
    match kind.map(Kind::is_namespaced) {
        Some(true) if meta.namespace.is_empty() => meta.namespace = "default".to_owned(),
        Some(false) => meta.namespace.clear(),
        _ => {}
    }
    Ok(())
}
