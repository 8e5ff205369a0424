//! Turns one object as it was found into its redacted and typed forms.

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::draft::{self, DigestError, Draft, compact, typed};
use super::kind::{Kind, group_of};
use super::manifest::{self, Manifest, Meta, PodText};
use super::nulls::drop_nulls;
use super::object::{Key, Object};
use super::pod_digest::PodDigester;
use super::redact;
use super::shared::Pool;

#[derive(Default)]
pub struct Digester {
    pub manifests: manifest::Reader,
    names: Names,
    pods: PodDigester,
}

impl Digester {
    pub fn digest(&mut self, draft: Draft) -> Result<(Object, Manifest), DigestError> {
        let kind = Kind::of(draft.api_version.as_deref(), &draft.kind);
        if kind == Some(Kind::Pod) {
            let mut pod = PodText::read(draft.json.root())?;
            let key = self.names.key(&draft, kind, &mut pod.metadata)?;
            return self.pods.digest(key, pod, draft, &mut self.manifests);
        }
        let mut value = redacted(&draft, kind)?;
        let mut meta: Meta = match value.get("metadata").filter(|meta| !meta.is_null()) {
            Some(meta) => typed(meta, &draft.kind, "metadata")?,
            None => Meta::default(),
        };
        let key = self.names.key(&draft, kind, &mut meta)?;
        let Some(metadata) = value.get_mut("metadata").and_then(Value::as_object_mut) else {
            return Err(DigestError::Nameless(draft.kind));
        };
        metadata.insert("name".to_owned(), meta.name.as_str().into());
        match meta.namespace.as_str() {
            "" => metadata.remove("namespace"),
            namespace => metadata.insert("namespace".to_owned(), namespace.into()),
        };
        let object = Object::new(key, draft.origin, &compact(&value));
        let manifest = self.manifests.read(&object)?;
        Ok((object, manifest))
    }
}

fn redacted(draft: &Draft, kind: Option<Kind>) -> Result<Value, DigestError> {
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
    redact::object(&mut value);
    // Redaction adds no null.
    if kind.is_some() && draft.json.has_null() {
        drop_nulls(&mut value);
    }
    Ok(value)
}

#[derive(Default)]
struct Names {
    words: Pool<str>,
    /// How many objects have asked for a name with each `generateName`.
    generated: FxHashMap<String, usize>,
}

impl Names {
    /// Names an object as the API server would, and completes its metadata to agree.
    fn key(&mut self, draft: &Draft, kind: Option<Kind>, meta: &mut Meta) -> Result<Key, DigestError> {
        if meta.name.is_empty() {
            let prefix = meta.generate_name.as_ref().filter(|prefix| !prefix.is_empty());
            let prefix = prefix.ok_or_else(|| DigestError::Nameless(draft.kind.clone()))?;
            let count = self.generated.entry(prefix.clone()).or_default();
            *count += 1;
            meta.name = format!("{prefix}{count:05}");
        }
        match kind.map(Kind::is_namespaced) {
            Some(true) if meta.namespace.is_empty() => meta.namespace = "default".to_owned(),
            Some(false) => meta.namespace.clear(),
            _ => {}
        }
        let group = kind.map_or_else(|| draft.api_version.as_deref().map_or("", group_of), |kind| kind.group());
        let [kind, group, namespace] = [&draft.kind, group, &meta.namespace].map(|text| self.words.share(text));
        Ok(Key { kind, group, namespace, name: meta.name.clone() })
    }
}
