//! Merges objects into one set, in which a later object replaces an earlier one of the same name.

use indexmap::IndexMap;
use indexmap::map::Entry;
use rustc_hash::FxBuildHasher;
use serde_json::Value;

use super::Cluster;
use super::digest::{DigestError, Digester, Draft};
use super::kind::Kind;
use super::manifest::{Manifest, Template};
use super::object::{Key, Object};
use super::pod_spec::Container;
use super::redact::{Readers, is_policy};

/// What only a running cluster can say of an object. An overlay that is silent on these leaves them as they were.
const LIVE_FIELDS: [(&str, &str); 2] = [("/metadata", "uid"), ("", "status")];

#[derive(Default)]
pub struct Overlay {
    digester: Digester,
    objects: IndexMap<Key, (Object, Manifest), FxBuildHasher>,
    /// The API server's `gitVersion`, if an input gave it.
    pub server_version: Option<String>,
    pub warnings: Vec<String>,
}

impl Overlay {
    /// The cluster's objects again, to lay more over them.
    pub fn of(cluster: &Cluster) -> Result<Self, DigestError> {
        #[derive(serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Versioned {
            api_version: Option<String>,
        }

        let mut overlay = Self { server_version: cluster.server_version.clone(), ..Self::default() };
        for object in cluster.objects.rows() {
            let api_version = match object.shared_spec {
                Some(_) => None,
                None => serde_json::from_str(&object.json).ok().and_then(|own: Versioned| own.api_version),
            };
            let copy = overlay.add(Draft {
                text: &object.json,
                kind: &object.key.kind,
                api_version: api_version.as_deref(),
                origin: object.origin.clone(),
                shared_spec: object.shared_spec.as_deref(),
            })?;
            copy.token_volume.clone_from(&object.token_volume);
            copy.template_changed = object.template_changed;
        }
        Ok(overlay)
    }

    pub fn add(&mut self, draft: Draft<'_>) -> Result<&mut Object, DigestError> {
        let (mut object, mut manifest) = self.digester.digest(draft)?;
        match self.objects.entry(object.key.clone()) {
            Entry::Vacant(vacant) => Ok(&mut vacant.insert((object, manifest)).0),
            Entry::Occupied(occupied) => {
                let earlier = occupied.into_mut();
                let changed = match (&earlier.1, &manifest) {
                    (Manifest::Controller(old), Manifest::Controller(new)) => {
                        differs(old.1.template(), new.1.template())
                    }
                    _ => false,
                };
                if let Some(merged) = with_live_fields(&object, &earlier.0, changed) {
                    let (text, kind, origin) = (merged.to_string(), &*object.key.kind, object.origin.clone());
                    let api_version = merged["apiVersion"].as_str();
                    (object, manifest) =
                        self.digester.digest(Draft { text: &text, kind, api_version, origin, shared_spec: None })?;
                }
                object.template_changed = changed || earlier.0.template_changed;
                *earlier = (object, manifest);
                Ok(&mut earlier.0)
            }
        }
    }

    pub(super) fn get(&self, key: &Key) -> Option<&Object> {
        self.objects.get(key).map(|(object, _)| object)
    }

    pub(super) fn remove(&mut self, key: &Key) -> Option<Object> {
        self.objects.swap_remove(key).map(|(object, _)| object)
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.values().map(|(object, _)| object)
    }

    /// Sorted, so that nothing downstream depends on the order of the input.
    pub(super) fn into_sorted(mut self) -> (Vec<(Object, Manifest)>, Option<String>, Vec<String>) {
        self.objects.sort_unstable_keys();
        let mut objects: Vec<_> = self.objects.into_values().collect();
        redact_config_maps(&mut objects);
        (objects, self.server_version, self.warnings)
    }
}

/// ConfigMaps keep their values until every object that could read them is known.
fn redact_config_maps(objects: &mut [(Object, Manifest)]) {
    let mut readers = Readers::default();
    let mut previous: &[Container] = &[];
    for (object, manifest) in &*objects {
        let containers = match manifest {
            Manifest::Pod(pod) => pod.spec.containers.as_slice(),
            Manifest::Controller(controller) => &controller.1.template().spec.containers,
            _ => &[],
        };
        // Replicas share their containers, and follow one another.
        if !containers.is_empty() && std::ptr::eq(previous, containers) {
            continue;
        }
        previous = containers;
        let mut arguments = containers.iter().flat_map(|container| container.command.iter().chain(&container.args));
        if is_policy(&object.key.group, &object.key.kind) || arguments.any(|word| Readers::changes_labels(word)) {
            readers.note(&object.to_value());
        }
    }
    let objects = objects.iter_mut().map(|(object, _)| object);
    for object in objects.filter(|object| object.key.typed_kind() == Some(Kind::ConfigMap)) {
        let mut config_map = object.to_value();
        readers.redact(&mut config_map);
        object.json = config_map.to_string().into();
    }
}

fn with_live_fields(later: &Object, earlier: &Object, template_changed: bool) -> Option<Value> {
    let (mut merged, earlier) = (later.to_value(), earlier.to_value());
    let stale_status = match later.key.typed_kind() {
        // A new budget's allowance follows from its own spec, and not from the status of the one that it replaces.
        Some(Kind::PodDisruptionBudget) => merged["spec"] != earlier["spec"],
        // A Job's template is immutable, so this is a new Job, which has not finished.
        Some(Kind::Job) => template_changed,
        _ => false,
    };
    let mut changed = false;
    for (parent, field) in LIVE_FIELDS.into_iter().filter(|(_, field)| !(stale_status && *field == "status")) {
        let Some(kept) = earlier.pointer(parent).and_then(|parent| parent.get(field)) else { continue };
        let Some(Value::Object(fields)) = merged.pointer_mut(parent) else { continue };
        if fields.get(field).is_none_or(|own| own.is_null() || own.as_object().is_some_and(serde_json::Map::is_empty)) {
            fields.insert(field.to_owned(), kept.clone());
            changed = true;
        }
    }
    changed.then_some(merged)
}

/// Compares templates by their modelled fields, apart from what the API server fills in.
fn differs(old: &Template, new: &Template) -> bool {
    !own_labels(old).eq(own_labels(new)) || old.spec.with_defaults() != new.spec.with_defaults()
}

/// A template's labels, without those that the API server adds to a Job's.
fn own_labels(template: &Template) -> impl Iterator<Item = (&String, &String)> {
    let added = |key: &str| matches!(key.trim_start_matches("batch.kubernetes.io/"), "controller-uid" | "job-name");
    template.metadata.labels.iter().filter(move |(key, _)| !added(key))
}
