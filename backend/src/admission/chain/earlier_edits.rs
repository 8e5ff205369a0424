//! Which labels and annotations of an update's old object the attacker can change first, under the same permission.
//!
//! A key stays fixed only if the policy itself is proved to deny every update that changes it. One edit may unlock
//! another, so the keys that can be edited are a least fixed point.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};

use serde_json::{Value, json};

use crate::admission::cache::reads::Reads;
use crate::admission::partial::{Atom, Field, Formula, Map, OldObject, Partial, PartialRequest, Segment};
use crate::admission::request::admission_request::{AdmissionRequest, METADATA_MAPS, NAME_LABEL};
use crate::admission::request::api_request::PatchType;
use crate::admission::request::update_skeleton::update_skeleton;

/// Stands for the keys that neither the policy, the object nor the attack names.
const ANOTHER_KEY: &str = "kubereach.example/another-key";

/// The labels or the annotations of the old object.
#[derive(Clone, PartialEq)]
struct EditableMap {
    name: &'static str,
    /// Each key that the policy, the object or the attack names, and whether it can be edited.
    keys: BTreeMap<String, bool>,
    can_add_others: bool,
}

#[derive(Clone)]
pub struct EarlierEdits<'a> {
    request: &'a AdmissionRequest,
    /// Only those that the policy reads.
    maps: Vec<EditableMap>,
}

impl<'a> EarlierEdits<'a> {
    /// With nothing editable yet. It is absent if the policy reads no label or annotation.
    pub fn new(request: &'a AdmissionRequest, skeleton: &Value, reads: &Reads) -> Option<Self> {
        let mut maps = Vec::new();
        for name in METADATA_MAPS {
            let path = ["object", "metadata", name];
            let (named, reads_others) = reads.keys_at(&path);
            // A selector of namespaces by name reads this label of every object, but tests it only on a Namespace.
            let reads_only_the_name = !reads_others && named == [NAME_LABEL];
            if !reads.includes(&path) || reads_only_the_name {
                continue;
            }
            let mut keys: BTreeSet<&str> = named.into_iter().collect();
            for object in [&*request.old_object, skeleton] {
                let own = object["metadata"][name].as_object().into_iter().flatten();
                keys.extend(own.map(|(key, _)| key.as_str()).filter(|key| !key.starts_with('$')));
            }
            let keys = keys.into_iter().map(|key| (key.to_owned(), false)).collect();
            maps.push(EditableMap { name, keys, can_add_others: false });
        }
        if maps.is_empty() { None } else { Some(Self { request, maps }) }
    }

    /// As though the policy denied no edit.
    pub fn unrestricted(&self) -> Self {
        let mut all = self.clone();
        for map in &mut all.maps {
            map.can_add_others = true;
            for (key, is_editable) in &mut map.keys {
                *is_editable = !self.is_set_by_the_server(map.name, key);
            }
        }
        all
    }

    /// Finds the keys that can be edited. `admitted_if` evaluates the policy.
    pub fn find_editable(&mut self, admitted_if: impl Fn(&PartialRequest<'_>) -> Formula) {
        let unchanged = AdmissionRequest { object: self.request.old_object.clone(), ..self.request.clone() };
        let any_update = self.any_update(&unchanged);
        loop {
            let condition = admitted_if(&PartialRequest {
                example: &unchanged,
                object: any_update.clone(),
                name: Value::from(unchanged.name.as_str()).into(),
                old: OldObject::Edited(self.old_object()),
            });
            let maps: Vec<EditableMap> =
                self.maps.iter().map(|map| self.with_admitted_edits(map, &any_update, &condition)).collect();
            if maps == self.maps {
                return;
            }
            self.maps = maps;
        }
    }

    /// The old object, with the keys that can be edited left free.
    pub fn old_object(&self) -> Partial {
        let mut object = Partial::from((*self.request.old_object).clone());
        for map in &self.maps {
            object = with_map(&object, map.name, self.partial_map(map, &OldObject::field()));
        }
        object
    }

    /// The object of any update. Each key has an entry of its own, so that a comparison of whole maps goes key by key.
    fn any_update(&self, unchanged: &AdmissionRequest) -> Partial {
        let skeleton = update_skeleton(unchanged, &json!({}), PatchType::Merge);
        let mut object = Partial::from_skeleton(&skeleton, &Field::default());
        for mut map in self.unrestricted().maps {
            map.keys.insert(ANOTHER_KEY.to_owned(), true);
            object = with_map(&object, map.name, self.partial_map(&map, &Field::default()));
        }
        object
    }

    /// `condition` is the one under which the policy admits `any_update`.
    fn with_admitted_edits(&self, map: &EditableMap, any_update: &Partial, condition: &Formula) -> EditableMap {
        let can_be = |change: Formula| change.and(condition.clone()).is_satisfiable();
        let new = any_update.at(&["metadata", map.name]);
        let can_change = |key: &str| can_be(!new.get(key).equals(&self.stored_value(map.name, key)));
        let mut map = map.clone();
        for (key, is_editable) in &mut map.keys {
            *is_editable = *is_editable || can_change(key);
        }
        // A policy that goes through the keys may admit some new ones, such as those with a prefix, and not others.
        let added_key = Field::default().key("metadata").key(map.name).join(Segment::AddedKey);
        let is_added = Atom::Present(added_key);
        let tests_added_keys = condition.has_atom(&|atom| *atom == is_added);
        map.can_add_others =
            map.can_add_others || can_change(ANOTHER_KEY) || (tests_added_keys && can_be(is_added.into()));
        map
    }

    /// `object` is the place of the object that has the map.
    fn partial_map(&self, map: &EditableMap, object: &Field) -> Partial {
        let field = object.key("metadata").key(map.name);
        if !map.can_add_others && !map.keys.values().any(|&is_editable| is_editable) {
            let stored = self.request.old_object["metadata"].get(map.name);
            return stored.map_or(Partial::Absent, |stored| stored.clone().into());
        }
        let mut entries = BTreeMap::new();
        let mut may_be_empty = true;
        for (key, &is_editable) in &map.keys {
            let value = if is_editable { Partial::Free(field.key(key)) } else { self.stored_value(map.name, key) };
            may_be_empty &= is_editable || value == Partial::Absent;
            entries.insert(key.clone(), value);
        }
        // The API server leaves an empty map out.
        let is_present = if may_be_empty { Atom::Present(field.clone()).into() } else { Formula::TRUE };
        let open = map.can_add_others.then_some(field);
        Partial::either(is_present, Partial::Map(Map { entries, open }.into()), Partial::Absent)
    }

    fn stored_value(&self, map: &str, key: &str) -> Partial {
        self.request.old_object["metadata"][map].get(key).map_or(Partial::Absent, |value| value.clone().into())
    }

    fn is_set_by_the_server(&self, map: &str, key: &str) -> bool {
        self.request.target.is_namespace() && map == "labels" && key == NAME_LABEL
    }
}

/// The object, with other labels or other annotations.
pub fn with_map(object: &Partial, name: &str, map: Partial) -> Partial {
    object.with_entry("metadata", object.get("metadata").with_entry(name, map))
}

/// An attack that does nothing but set or remove one label or annotation.
pub struct SoleEdit {
    map: &'static str,
    key: String,
    /// Null for a removal.
    value: Value,
}

impl SoleEdit {
    pub fn of(request: &AdmissionRequest, skeleton: &Value) -> Option<Self> {
        let mut edits = Vec::new();
        for map in METADATA_MAPS {
            for (key, value) in skeleton["metadata"][map].as_object().into_iter().flatten() {
                if !key.starts_with('$') && value.get("$exactly").is_none() {
                    edits.push(Self { map, key: key.clone(), value: value.clone() });
                }
            }
        }
        let [edit] = <[Self; 1]>::try_from(edits).ok()?;
        let is_a_change = !edit.value.is_object() && request.old_object["metadata"][edit.map][&edit.key] != edit.value;
        let keeps_the_rest = same_but_for(&request.object, &request.old_object, &["metadata"])
            && same_but_for(&request.object["metadata"], &request.old_object["metadata"], &METADATA_MAPS);
        (is_a_change && keeps_the_rest).then_some(edit)
    }

    /// An earlier edit that had the same effect would have been the attack itself.
    pub fn is_yet_to_be_made(&self, old_object: &Partial) -> Formula {
        !old_object.at(&["metadata", self.map, &self.key]).equals(&self.value.clone().into())
    }
}

/// The value is left to the read set's digest.
impl Hash for SoleEdit {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.map, &self.key).hash(state);
    }
}

fn same_but_for(one: &Value, other: &Value, ignored: &[&str]) -> bool {
    let mut keys = [one, other].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
    keys.all(|key| ignored.contains(&key.as_str()) || one[key] == other[key])
}
