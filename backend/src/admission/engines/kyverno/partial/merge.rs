//! `patchStrategicMerge`, for an overlay that is known.

use serde_json::Value;

use super::edit;
use super::edit::{as_map, choose, forget_overlay, from_map};
use super::pattern::fit;
use crate::admission::engines::kyverno::anchor::Anchor;
use crate::admission::engines::kyverno::merge::merge_key;
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::partial::evaluated::formula_of;
use crate::admission::lang::jmespath::partial::types::{JsonType, has_type};
use crate::admission::lang::jmespath::partial::values::{charge_for, exists, items, member, simplify};
use crate::admission::partial::{Formula, Item, List, Map, Partial};

/// The value must be an object of a built-in kind, or an item of one of its lists.
pub fn apply(value: &Partial, overlay: &Value, budget: &Budget) -> Partial {
    let has_other_anchor =
        Anchor::occurs(overlay, |anchor| matches!(anchor, Anchor::Equality | Anchor::Existence | Anchor::Negation));
    if has_other_anchor || !overlay.is_object() || overlay.to_string().contains("\"$") {
        return forget_overlay(value, overlay, "");
    }
    let merger = Merger { budget };
    choose(&merger.holds(overlay, value), merger.merge(value, overlay, ""), value.clone())
}

fn has_anchors(overlay: &Value) -> bool {
    Anchor::occurs(overlay, |_| true)
}

fn has_additions(overlay: &Value) -> bool {
    Anchor::occurs(overlay, |anchor| anchor == Anchor::Addition)
}

fn has_global_anchor(overlay: &Value) -> bool {
    Anchor::occurs(overlay, |anchor| anchor == Anchor::Global)
}

/// Such a list writes nothing unless the object has items that it applies to.
fn has_anchored_list(overlay: &Value) -> bool {
    match overlay {
        Value::Object(fields) => fields.values().any(has_anchored_list),
        _ => has_anchors(overlay),
    }
}

#[derive(Clone, Copy)]
struct Merger<'a> {
    budget: &'a Budget,
}

impl Merger<'_> {
    /// Whether the overlay's conditions hold. Those in a list's items concern only the items, unless they are global.
    fn holds(self, overlay: &Value, value: &Partial) -> Formula {
        if let Err(error) = self.budget.charge_for(overlay) {
            return formula_of(Err(error));
        }
        match overlay {
            Value::Object(fields) => Formula::all(fields.iter().map(|(key, inner)| {
                let (anchor, field) = Anchor::split(key);
                let entry = member(value, field);
                match anchor {
                    None => self.holds(inner, &entry),
                    Some(Anchor::Addition) => exists(&entry).or(self.holds(inner, &Partial::Absent)),
                    Some(_) if has_additions(inner) => exists(&entry).and(self.holds(inner, &entry)),
                    Some(_) => exists(&entry).and(fit(&entry, inner, self.budget).fits()),
                }
            })),
            Value::Array(overlays) => {
                Formula::all(overlays.iter().filter(|item| has_global_anchor(item)).map(|global| {
                    let elements = items(value);
                    let is_empty = has_type(value, JsonType::List).and(!elements.any(|_| Formula::TRUE));
                    is_empty.or(elements.any(|item| self.holds(global, item)))
                }))
            }
            _ => Formula::TRUE,
        }
    }

    /// The value after the merge, given that the overlay's conditions hold. `field` is the key under which it stands.
    fn merge(self, value: &Partial, overlay: &Value, field: &str) -> Partial {
        if self.budget.charge_for(overlay).and_then(|()| charge_for(value, self.budget)).is_err() {
            return edit::unknown();
        }
        match overlay {
            Value::Null => Partial::Absent,
            Value::Object(_) => value.each(&mut |value| self.merge_map(value, overlay)),
            Value::Array(overlays) => match merge_key(field) {
                None if !has_anchors(overlay) => overlay.clone().into(),
                Some(key) if !has_anchors(overlay) => self.merge_by_key(value, overlays, key),
                Some("name")
                    if overlays.iter().all(has_anchors) && (overlays.len() == 1 || !has_additions(overlay)) =>
                {
                    self.merge_into_each(value, overlays)
                }
                _ => forget_overlay(value, overlay, field),
            },
            _ => overlay.clone().into(),
        }
    }

    fn merge_map(self, value: &Partial, overlay: &Value) -> Partial {
        let mut map = match (as_map(value), value) {
            (Some(map), _) => map,
            (None, Partial::Unknown(_)) => return value.clone(),
            (None, _) if has_anchored_list(overlay) => return edit::unknown(),
            (None, Partial::Free(field)) if field.domain().is_none() => {
                Map { open: Some(field.clone()), ..Map::default() }
            }
            (None, _) => Map::default(),
        };
        for (key, inner) in overlay.as_object().into_iter().flatten() {
            let (anchor, field) = Anchor::split(key);
            let entry = value.get(field);
            let merged = match anchor {
                Some(Anchor::Addition) => {
                    let added = self.merge(&Partial::Absent, inner, field);
                    Partial::either(exists(&member(value, field)), entry, added)
                }
                Some(_) if !has_additions(inner) => continue,
                _ => self.merge(&entry, inner, field),
            };
            map.entries.insert(field.to_owned(), merged);
        }
        from_map(map)
    }

    /// An overlay with anchors applies to each item that meets them.
    fn merge_into_each(self, list: &Partial, overlays: &[Value]) -> Partial {
        let merged = items(list).map(|original| {
            let mut item = original.clone();
            for overlay in overlays.iter().filter(|overlay| !has_global_anchor(overlay)) {
                let mut unnamed = overlay.clone();
                if let Some(fields) = unnamed.as_object_mut() {
                    fields.remove("name");
                }
                item = choose(&self.holds(overlay, original), self.merge(&item, &unnamed, ""), item.clone());
            }
            item
        });
        Partial::either(has_type(list, JsonType::List), merged.into(), list.clone())
    }

    /// Each overlay is merged into the item with the same key, or else put in front.
    fn merge_by_key(self, list: &Partial, overlays: &[Value], key: &str) -> Partial {
        let mut added = List::default();
        let mut present = items(list);
        for overlay in overlays {
            let is_unique = overlays.iter().filter(|other| other[key] == overlay[key]).count() == 1;
            if overlay[key].is_null() || !is_unique || self.budget.spend(overlays.len()).is_err() {
                return edit::unknown();
            }
            let id = Partial::from(overlay[key].clone());
            let has_id = |item: &Partial| simplify(item.get(key).equals(&id), self.budget);
            added.items.push(Item { when: !present.any(has_id), value: self.merge(&Partial::Absent, overlay, "") });
            present = present.map(|item| choose(&has_id(item), self.merge(item, overlay, ""), item.clone()));
        }
        added.items.retain(|item| item.when != Formula::FALSE);
        added.concat(present).into()
    }
}
