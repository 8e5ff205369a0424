//! The skeleton of an update: the technique's own change, and any other that the same request could make.

use serde_json::{Map, Value};

use super::admission_request::{AdmissionRequest, NAME_LABEL, Target};
use super::api_request::PatchType;
use super::skeleton::{closed_list, closed_map, exactly, incidental};
use crate::model::RBAC_GROUP;

/// The fields of a map that an update may change as it likes.
#[derive(Clone, Copy)]
enum FreeFields {
    Only(&'static [&'static str]),
    AllBut(&'static [&'static str]),
}

impl FreeFields {
    const NONE: Self = Self::Only(&[]);
    const ALL: Self = Self::AllBut(&[]);

    fn includes(self, field: &str) -> bool {
        match self {
            Self::Only(fields) => fields.contains(&field),
            Self::AllBut(fields) => !fields.contains(&field),
        }
    }
}

const MUTABLE_METADATA: [&str; 6] =
    ["labels", "annotations", "finalizers", "generateName", "managedFields", "ownerReferences"];

/// A namespace's labels are not free as a whole, since the API server sets one of them.
const MUTABLE_NAMESPACE_METADATA: [&str; 5] =
    ["annotations", "finalizers", "generateName", "managedFields", "ownerReferences"];

/// The fields of a Node, a controller or a Service that cannot be changed once they are set.
const IMMUTABLE_SPEC: [&str; 6] = ["providerID", "podCIDR", "podCIDRs", "selector", "clusterIP", "clusterIPs"];

/// `path` leads to a map, or to a list of maps, that is not itself free.
fn free_fields(target: &Target, path: &[&str]) -> FreeFields {
    let is_a_pod = target.parent.kind == "Pod";
    match (target.subresource.as_str(), path) {
        (_, ["metadata"]) if !target.updates_metadata() => FreeFields::Only(&["managedFields"]),
        (_, ["metadata"]) if target.is_namespace() => FreeFields::Only(&MUTABLE_NAMESPACE_METADATA),
        (_, ["metadata"]) => FreeFields::Only(&MUTABLE_METADATA),
        (_, ["metadata", "labels"]) if target.updates_metadata() => FreeFields::AllBut(&[NAME_LABEL]),
        ("status" | "approval", []) => FreeFields::Only(&["status"]),
        ("", ["spec"]) if is_a_pod => FreeFields::Only(&["tolerations", "activeDeadlineSeconds"]),
        ("", ["spec", "containers" | "initContainers"]) if is_a_pod => FreeFields::Only(&["image"]),
        // An attack through a role or a binding depends on its rules and its `roleRef`.
        _ if is_a_pod || target.parent.group == RBAC_GROUP => FreeFields::NONE,
        ("", []) => FreeFields::AllBut(&["apiVersion", "kind", "metadata", "spec", "status", "type"]),
        ("", ["spec"]) => FreeFields::AllBut(&IMMUTABLE_SPEC),
        _ => FreeFields::NONE,
    }
}

/// `patch` is the skeleton of the technique's change, which the request's object has had.
pub fn update_skeleton(request: &AdmissionRequest, patch: &Value, patch_type: PatchType) -> Value {
    let update = Update { target: &request.target, patch_type };
    let root = Place { path: Vec::new(), is_free: false, new: &request.object, old: &request.old_object };
    update.changed(&root, patch)
}

struct Update<'a> {
    target: &'a Target,
    patch_type: PatchType,
}

/// A part of the object, after the update and before it.
struct Place<'a> {
    /// The items of a list have the list's path.
    path: Vec<&'a str>,
    is_free: bool,
    new: &'a Value,
    old: &'a Value,
}

impl Update<'_> {
    fn changed(&self, place: &Place<'_>, patch: &Value) -> Value {
        match (place.new, patch) {
            (Value::Object(_), Value::Object(changes)) if !changes.contains_key("$example") => self.map(place, changes),
            (Value::Array(items), Value::Array(changes)) if self.patch_type == PatchType::Strategic => {
                self.merged_by_name(place, items, changes)
            }
            _ => patch.clone(),
        }
    }

    /// For a part that the technique leaves alone.
    fn unchanged(&self, place: &Place<'_>) -> Value {
        let has_free_fields = !matches!(free_fields(self.target, &place.path), FreeFields::Only([]));
        match place.new {
            _ if place.is_free => incidental(Value::Null),
            Value::Object(_) if has_free_fields => self.map(place, &Map::new()),
            Value::Array(items) if has_free_fields => self.merged_by_name(place, items, &[]),
            _ => exactly(place.new.clone()),
        }
    }

    fn map(&self, place: &Place<'_>, changes: &Map<String, Value>) -> Value {
        let free = if place.is_free { FreeFields::ALL } else { free_fields(self.target, &place.path) };
        let mut skeleton = Map::new();
        let present = place.new.as_object().into_iter().flat_map(Map::keys);
        for key in present.chain(changes.keys()) {
            let field = Place {
                path: [&place.path[..], &[key]].concat(),
                is_free: free.includes(key),
                new: &place.new[key],
                old: &place.old[key],
            };
            match changes.get(key) {
                Some(change) => _ = skeleton.entry(key).or_insert_with(|| self.changed(&field, change)),
                None if field.is_free => {}
                None => _ = skeleton.insert(key.clone(), self.unchanged(&field)),
            }
        }
        let FreeFields::Only(fields) = free else { return skeleton.into() };
        for &key in fields {
            skeleton.entry(key).or_insert_with(|| incidental(Value::Null));
        }
        closed_map(skeleton)
    }

    /// A strategic merge changes the items that it names, and adds the others.
    fn merged_by_name(&self, list: &Place<'_>, items: &[Value], changes: &[Value]) -> Value {
        let old_item = |name: &Value| list.old.as_array()?.iter().find(|item| item["name"] == *name);
        let mut kept = Vec::new();
        for new in items {
            let Some(old) = old_item(&new["name"]) else { continue };
            let item = Place { path: list.path.clone(), is_free: list.is_free, new, old };
            kept.push(match changes.iter().find(|change| change["name"] == new["name"]) {
                Some(change) => self.changed(&item, change),
                None => self.unchanged(&item),
            });
        }
        let added: Vec<Value> = changes.iter().filter(|change| old_item(&change["name"]).is_none()).cloned().collect();
        if added.is_empty() && !list.is_free { closed_list(kept) } else { [kept, added].concat().into() }
    }
}
