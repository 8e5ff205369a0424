//! Writes a JSON Patch and its inverse. Each first tests the fields that it relies on, so on an object that has
//! changed since the snapshot it either still does just what was meant, or fails and does nothing.

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, Patch, PatchOperation, RemoveOperation, TestOperation};
use serde_json::{Value, json};

use crate::analysis::fix::lookup;
use crate::import::change;
use crate::import::change::{ChangeTarget, PatchOp, is_unset};
use crate::model::{Cluster, Key, Kind};

pub struct PatchBuilder {
    target: ChangeTarget,
    /// As the edits so far leave it.
    object: Value,
    forward: Vec<PatchOperation>,
    backward: Vec<PatchOperation>,
}

pub fn target(key: &Key) -> ChangeTarget {
    ChangeTarget::new(key.typed_kind().unwrap_or(Kind::Pod), &key.namespace, &key.name)
}

/// The pointer to a key of the map at `parent`. A label's key has slashes.
pub fn entry(parent: &str, key: &str) -> String {
    format!("{parent}{}", PointerBuf::from_tokens([key]))
}

fn pointer(path: &str) -> PointerBuf {
    PointerBuf::parse(path).unwrap_or_default()
}

fn test(path: &str, value: Option<&Value>) -> PatchOperation {
    let value = if is_unset(value) { Value::Null } else { value.cloned().unwrap_or_default() };
    PatchOperation::Test(TestOperation { path: pointer(path), value })
}

fn put(path: &str, value: Option<&Value>) -> PatchOperation {
    match value {
        Some(value) => PatchOperation::Add(AddOperation { path: pointer(path), value: value.clone() }),
        None => PatchOperation::Remove(RemoveOperation { path: pointer(path) }),
    }
}

/// An item is known by some of its fields and not as a whole, since the API server fills in others.
fn tests(path: &str, item: &Value, fields: &[&str]) -> Vec<PatchOperation> {
    fields.iter().map(|field| test(&format!("{path}/{field}"), item.get(field))).collect()
}

impl PatchBuilder {
    pub fn new(cluster: &Cluster, key: &Key) -> Self {
        let target = target(key);
        let object = lookup::object(cluster, key).map_or_else(|| target.stub(), |id| cluster.objects[id].to_value());
        Self { target, object, forward: Vec::new(), backward: Vec::new() }
    }

    pub fn get(&self, path: &str) -> Option<&Value> {
        self.object.pointer(path).filter(|&value| !is_unset(Some(value)))
    }

    /// The items of the list, last first, so that removing one does not move those still to come.
    pub fn items(&self, list: &str) -> Vec<(usize, Value)> {
        self.get(list).and_then(Value::as_array).cloned().unwrap_or_default().into_iter().enumerate().rev().collect()
    }

    fn record(&mut self, forward: Vec<PatchOperation>, backward: Vec<PatchOperation>) {
        // Each operation is made from the object as it is, and so fits it.
        for operation in &forward {
            _ = change::apply(&mut self.object, operation);
        }
        self.forward.extend(forward);
        self.backward.splice(..0, backward);
    }

    /// Makes the edits only if the item at the path is still the one with these fields.
    pub fn within(&mut self, path: &str, fields: &[&str], edit: impl FnOnce(&mut Self)) {
        let preconditions = |patch: &Self| tests(path, patch.get(path).unwrap_or(&Value::Null), fields);
        let before = preconditions(self);
        let first = self.forward.len();
        edit(self);
        if self.forward.len() > first {
            let own = self.forward.split_off(first);
            self.forward.extend(before.iter().cloned().chain(own.into_iter().filter(|op| !before.contains(op))));
            let after: Vec<_> = preconditions(self).into_iter().filter(|op| !self.backward.contains(op)).collect();
            self.backward.splice(..0, after);
        }
    }

    /// Sets a field of a map, with any maps that it takes to hold it, or removes it.
    pub fn set(&mut self, path: &str, new: Option<Value>) {
        let old = self.get(path).cloned();
        if old == new {
            return;
        }
        let path = pointer(path);
        match path.split_back() {
            Some((parent, key)) if self.get(parent.as_str()).is_none() && parent != "/metadata/labels" => {
                self.set(parent.as_str(), Some(json!({key.decoded(): new})));
            }
            _ => {
                let path = path.as_str();
                let (old, new) = (old.as_ref(), new.as_ref());
                self.record(vec![test(path, old), put(path, new)], vec![test(path, new), put(path, old)]);
            }
        }
    }

    pub fn insert(&mut self, list: &str, index: usize, item: &Value, fields: &[&str]) {
        let path = format!("{list}/{index}");
        self.record(vec![put(&path, Some(item))], [tests(&path, item, fields), vec![put(&path, None)]].concat());
    }

    pub fn remove(&mut self, list: &str, index: usize, fields: &[&str]) {
        let path = format!("{list}/{index}");
        let item = self.get(&path).cloned().unwrap_or_default();
        let restore = match self.items(list).len() {
            // The API server drops a list that is empty.
            1 => vec![test(list, None), put(list, Some(&json!([item])))],
            _ => vec![put(&path, Some(&item))],
        };
        self.record([tests(&path, &item, fields), vec![put(&path, None)]].concat(), restore);
    }

    /// The patch, and the one that undoes it.
    pub fn finish(self) -> [PatchOp; 2] {
        [self.forward, self.backward].map(|patch| PatchOp::Patch { target: self.target.clone(), patch: Patch(patch) })
    }
}
