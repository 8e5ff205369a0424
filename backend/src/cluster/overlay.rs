//! Merges objects into one set, in which a later object replaces an earlier one of the same name.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use serde_json::Value;

use super::Cluster;
use super::digest::{Digested, Digester, Generated};
use super::draft::{DigestError, Draft, compact};
use super::kind::Kind;
use super::manifest::{Manifest, Template};
use super::object::{Key, Object};
use super::pod_spec::Container;
use super::redact::{Readers, is_policy};

/// What only a running cluster can say of an object. An overlay that is silent on these leaves them as they were.
const LIVE_FIELDS: [(&str, &str); 2] = [("/metadata", "uid"), ("", "status")];

/// Known by its object's key.
struct Entry(Object, Manifest);

impl Borrow<Key> for Entry {
    fn borrow(&self) -> &Key {
        &self.0.key
    }
}

impl Hash for Entry {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.key.hash(hasher);
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.0.key == other.0.key
    }
}

impl Eq for Entry {}

#[derive(Default)]
pub struct Overlay {
    pub digester: Arc<Digester>,
    generated: Generated,
    entries: IndexSet<Entry, FxBuildHasher>,
    /// The API server's `gitVersion`, if an input gave it.
    pub server_version: Option<String>,
    pub warnings: Vec<String>,
}

impl Overlay {
    /// The cluster's objects again, to lay more over them.
    pub fn of(cluster: &Cluster) -> Self {
        let entries = cluster.objects.rows().zip(cluster.manifests.rows());
        let entries = entries.map(|(object, manifest)| Entry(object.clone(), manifest.clone())).collect();
        Self { entries, server_version: cluster.server_version.clone(), ..Self::default() }
    }

    /// Takes an object that is already redacted and merged, as a stored one is.
    pub fn restore(&mut self, object: Object) -> Result<(), DigestError> {
        let manifest = self.digester.manifests.read(&object)?;
        self.entries.replace(Entry(object, manifest));
        Ok(())
    }

    /// Takes an object that an earlier release stored, and so redacted by weaker rules.
    pub fn redact_again(&mut self, stored: &Object) -> Result<(), DigestError> {
        let Digested(object, manifest) = self.digest(&Draft::of(&stored.to_value(), stored.origin.clone()))?;
        self.entries.replace(Entry(Object { template_changed: stored.template_changed, ..object }, manifest));
        Ok(())
    }

    pub fn add(&mut self, draft: Draft) -> Result<&Object, DigestError> {
        let digested = self.digest(&draft)?;
        self.lay(digested)
    }

    fn digest(&mut self, draft: &Draft) -> Result<Digested, DigestError> {
        self.digester.digest(draft, Some(&mut self.generated))
    }

    /// Takes what this overlay's digester has made.
    pub fn lay(&mut self, Digested(mut object, mut manifest): Digested) -> Result<&Object, DigestError> {
        if let Some(Entry(earlier, earlier_manifest)) = self.entries.get(&object.key) {
            let changed = match (earlier_manifest, &manifest) {
                (Manifest::Controller(old), Manifest::Controller(new)) => differs(old.template(), new.template()),
                _ => false,
            };
            if let Some(merged) = with_live_fields(&object, earlier, changed) {
                Digested(object, manifest) = self.digester.digest(&Draft::of(&merged, object.origin.clone()), None)?;
            }
            object.template_changed = changed || earlier.template_changed;
        }
        let (index, _) = self.entries.replace_full(Entry(object, manifest));
        Ok(&self.entries[index].0)
    }

    pub(super) fn get(&self, key: &Key) -> Option<&Object> {
        self.entries.get(key).map(|entry| &entry.0)
    }

    pub(super) fn remove(&mut self, key: &Key) -> Option<Object> {
        self.entries.swap_take(key).map(|entry| entry.0)
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &Object> {
        self.entries.iter().map(|entry| &entry.0)
    }

    /// Sorted, so that nothing downstream depends on the order of the input.
    pub(super) fn take_sorted(&mut self) -> (Vec<Object>, Vec<Manifest>) {
        let entries = std::mem::take(&mut self.entries);
        // Entries are large, so their places are sorted. The stable sort gains from what is in order already, as most
        // of kubectl's output is.
        let mut order = Vec::from_iter(0..entries.len());
        order.sort_by(|&one, &other| {
            let (one, other) = (&entries[one].0.key, &entries[other].0.key);
            if one.is_beside(other) { one.name.cmp(&other.name) } else { one.cmp(other) }
        });
        let mut entries = Vec::from_iter(entries.into_iter().map(Some));
        let mut sorted = (Vec::with_capacity(order.len()), Vec::with_capacity(order.len()));
        sorted.extend(order.into_iter().filter_map(|place| entries[place].take()).map(|entry| (entry.0, entry.1)));
        redact_config_maps(&mut sorted.0, &sorted.1);
        sorted
    }
}

/// ConfigMaps keep their values until every object that could read them is known.
fn redact_config_maps(objects: &mut [Object], manifests: &[Manifest]) {
    let mut readers = Readers::default();
    let mut previous: &[Container] = &[];
    for (object, manifest) in objects.iter().zip(manifests) {
        let containers = match manifest {
            Manifest::Pod(pod) => pod.spec.containers.as_slice(),
            Manifest::Controller(controller) => &controller.template().spec.containers,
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
    for object in objects.iter_mut().filter(|object| object.key.typed_kind() == Some(Kind::ConfigMap)) {
        let mut config_map = object.to_value();
        readers.redact(&mut config_map);
        object.json = compact(&config_map).into();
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
