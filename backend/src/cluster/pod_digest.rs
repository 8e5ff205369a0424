//! The fast route for pods, which are most of a snapshot's bytes: replicas share one parsed spec.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Arc;

use memchr::memmem;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::digest::{DigestError, Draft, typed};
use super::manifest::{Manifest, Meta, Owner, Pod, PodStatus, nullable};
use super::nulls::drop_nulls;
use super::object::{Key, Object};
use super::pod_spec::{PodSpec, TOKEN_VOLUME};
use super::redact;
use super::selector::Labels;

/// The length of the random suffix of a token volume's name, with its hyphen.
const SUFFIX: usize = 6;

#[derive(Deserialize)]
struct PodText<'a> {
    #[serde(default, deserialize_with = "nullable")]
    metadata: Meta,
    #[serde(default, borrow)]
    spec: Option<BTreeMap<Cow<'a, str>, &'a RawValue>>,
    status: Option<PodStatus>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct OwnPart<'a> {
    api_version: &'a str,
    kind: &'a str,
    metadata: &'a Meta,
    spec: &'a BTreeMap<&'a str, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<&'a PodStatus>,
}

/// Each spec, redacted and typed, by a digest of its text. That text is not kept: it has literal environment values.
type Specs = FxHashMap<u128, (Arc<str>, Arc<PodSpec>)>;

#[derive(Default)]
pub struct PodDigester {
    specs: Specs,
    labels: FxHashSet<Arc<Labels>>,
    owners: FxHashSet<Arc<Owner>>,
    text: String,
}

impl PodDigester {
    pub fn digest(
        &mut self,
        draft: &Draft<'_>,
        name: impl FnOnce(&mut Meta) -> Result<Key, DigestError>,
    ) -> Result<(Object, Manifest), DigestError> {
        let PodText { metadata: mut meta, spec, status } = parse(draft.text)?;
        let key = name(&mut meta)?;
        redact::annotations(&mut meta.annotations);
        let status = status.map(PodStatus::essentials);

        let mut fields = spec.unwrap_or_default();
        let daemon = meta.controller().is_some_and(|owner| owner.kind == "DaemonSet");
        // The DaemonSet controller pins each pod to its node with an affinity of its own.
        let own_fields = ["nodeName", "hostname"].into_iter().chain(daemon.then_some("affinity"));
        let own: BTreeMap<&str, Value> = own_fields
            .filter_map(|field| Some((field, serde_json::from_str(fields.remove(field)?.get()).ok()?)))
            .collect();
        if own.get("nodeName").is_some_and(|node| !node.is_string() && !node.is_null()) {
            return Err(DigestError::field(&key, "spec.nodeName", &"expected a string"));
        }
        let token_volume = self.write_shared(&fields);
        let (shared_spec, spec) = share_spec(&mut self.specs, &key, draft.shared_spec.unwrap_or(&self.text))?;

        let part = OwnPart { api_version: "v1", kind: "Pod", metadata: &meta, spec: &own, status: status.as_ref() };
        let json = serde_json::to_string(&part).map_err(|cause| DigestError::field(&key, ".", &cause))?;
        let status = status.unwrap_or_default();
        let pod = Pod {
            owner: meta.controller().map(|owner| share(&mut self.owners, owner.clone())),
            spec,
            node: own.get("nodeName").and_then(Value::as_str).filter(|node| !node.is_empty()).map(str::to_owned),
            phase: status.phase.unwrap_or_default(),
            ready: status.conditions.iter().any(|condition| condition.holds("Ready")),
            mirror: meta.annotations.contains_key("kubernetes.io/config.mirror"),
            terminating: meta.deletion_timestamp.is_some(),
            admitted: meta.uid.is_some() && meta.creation_timestamp.is_some(),
            labels: share(&mut self.labels, meta.labels),
        };
        let object = Object {
            key,
            origin: draft.origin.clone(),
            json: json.into_boxed_str(),
            shared_spec: Some(shared_spec),
            token_volume: token_volume.map(Box::from),
            template_changed: false,
        };
        Ok((object, Manifest::Pod(Box::new(pod))))
    }

    /// Writes the fields that replicas have in common to `self.text`, and returns the token volume's real name.
    fn write_shared<'a>(&mut self, fields: &BTreeMap<Cow<'_, str>, &'a RawValue>) -> Option<&'a str> {
        let volume = fields.get("volumes").and_then(|volumes| token_volume(volumes.get()));
        let finder = volume.map(memmem::Finder::new);
        self.text.clear();
        self.text.push('{');
        for (index, (field, value)) in fields.iter().enumerate() {
            self.text.push_str(if index == 0 { "" } else { "," });
            self.text.push_str(&Value::from(&**field).to_string());
            self.text.push(':');
            let (value, mut copied) = (value.get(), 0);
            for start in finder.iter().flat_map(|finder| finder.find_iter(value.as_bytes())) {
                if !value[start + TOKEN_VOLUME.len() + SUFFIX..].starts_with('"') || !value[..start].ends_with('"') {
                    continue;
                }
                self.text.push_str(&value[copied..start + TOKEN_VOLUME.len()]);
                copied = start + TOKEN_VOLUME.len() + SUFFIX;
            }
            self.text.push_str(&value[copied..]);
        }
        self.text.push('}');
        volume
    }
}

fn share_spec(specs: &mut Specs, key: &Key, text: &str) -> Result<(Arc<str>, Arc<PodSpec>), DigestError> {
    let digest = xxhash_rust::xxh3::xxh3_128(text.as_bytes());
    if let Some(known) = specs.get(&digest) {
        return Ok(known.clone());
    }
    let mut value: Value = serde_json::from_str(text).map_err(|cause| DigestError::field(key, "spec", &cause))?;
    redact::nested(&mut value);
    drop_nulls(&mut value);
    let shared = (value.to_string().into(), typed(&value, key, "spec.")?);
    Ok(specs.entry(digest).or_insert(shared).clone())
}

/// Tracking the path costs time, so it is done only to explain a failure.
fn parse(text: &str) -> Result<PodText<'_>, DigestError> {
    serde_json::from_str(text).or_else(|_| {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text))
            .map_err(|error| DigestError::field(&"Pod", &error.path().to_string(), error.inner()))
    })
}

fn token_volume(volumes: &str) -> Option<&str> {
    let start = memmem::find(volumes.as_bytes(), b"\"kube-api-access-")? + 1;
    let (name, rest) = volumes[start..].split_at_checked(TOKEN_VOLUME.len() + SUFFIX)?;
    (rest.starts_with('"') && name.bytes().all(|byte| byte == b'-' || byte.is_ascii_alphanumeric())).then_some(name)
}

fn share<T: Eq + Hash>(known: &mut FxHashSet<Arc<T>>, value: T) -> Arc<T> {
    known.get(&value).cloned().unwrap_or_else(|| {
        let shared = Arc::new(value);
        known.insert(shared.clone());
        shared
    })
}
