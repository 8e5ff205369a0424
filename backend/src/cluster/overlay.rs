//! Merges objects into one set, in which a later object replaces an earlier one of the same name.

use indexmap::IndexMap;
use indexmap::map::Entry;
use rustc_hash::FxBuildHasher;
use serde_json::Value;

use super::digest::{DigestError, Digester, Draft};
use super::kind::Kind;
use super::manifest::{Manifest, Template};
use super::object::{Key, Object};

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

    pub fn len(&self) -> usize {
        self.objects.len()
    }

    /// Sorted, so that nothing downstream depends on the order of the input.
    pub(super) fn into_sorted(mut self) -> (Vec<(Object, Manifest)>, Option<String>, Vec<String>) {
        self.objects.sort_unstable_keys();
        (self.objects.into_values().collect(), self.server_version, self.warnings)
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
