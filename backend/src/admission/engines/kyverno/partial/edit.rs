//! Changes to a partial object that keep as much of it known as they can.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::admission::engines::kyverno::anchor::Anchor;
use crate::admission::engines::kyverno::merge::merge_key;
use crate::admission::lang::jmespath::partial::types::{JsonType, has_type};
use crate::admission::lang::jmespath::partial::values::items;
use crate::admission::partial::{Formula, Item, List, Map, Partial};

const CAUSE: &str = "what a mutation writes";

pub fn unknown() -> Partial {
    Partial::unknown(CAUSE)
}

/// The entries of a value that is certainly a map.
pub fn as_map(value: &Partial) -> Option<Map> {
    if let Partial::Map(map) = value {
        return Some((**map).clone());
    }
    let keys = value.known()?.as_object()?.keys();
    Some(Map { entries: keys.map(|key| (key.clone(), value.get(key))).collect(), open: None })
}

pub fn from_map(map: Map) -> Partial {
    if map.open.is_some() { Partial::Map(map.into()) } else { Partial::map(map.entries) }
}

/// As [`Partial::either`], but only the parts that differ get alternatives.
pub fn choose(condition: &Formula, then: Partial, otherwise: Partial) -> Partial {
    if then == otherwise {
        return then;
    }
    if condition.constant().is_some() {
        return Partial::either(condition.clone(), then, otherwise);
    }
    if let (Some(one), Some(other)) = (as_map(&then), as_map(&otherwise))
        && one.open == other.open
    {
        let keys: BTreeSet<&String> = one.entries.keys().chain(other.entries.keys()).collect();
        let entries = keys.into_iter().map(|key| (key.clone(), choose(condition, then.get(key), otherwise.get(key))));
        return from_map(Map { entries: entries.collect(), open: one.open.clone() });
    }
    if let (Partial::List(one), Partial::List(other)) = (&then, &otherwise)
        && one.open == other.open
        && one.items.iter().map(|item| &item.when).eq(other.items.iter().map(|item| &item.when))
    {
        let items = one.items.iter().zip(&other.items).map(|(one, other)| Item {
            when: one.when.clone(),
            value: choose(condition, one.value.clone(), other.value.clone()),
        });
        return List { items: items.collect(), open: one.open.clone() }.into();
    }
    Partial::either(condition.clone(), then, otherwise)
}

/// Replaces the value at the path by what `change` makes of it. A value on the way that may not be a map becomes unknown.
pub fn update_at(value: &Partial, path: &[&str], change: &mut dyn FnMut(&Partial) -> Partial) -> Partial {
    let Some((key, rest)) = path.split_first() else { return change(value) };
    value.each(&mut |value| {
        let Some(mut map) = as_map(value) else { return unknown() };
        map.entries.insert((*key).to_owned(), update_at(&value.get(key), rest, change));
        from_map(map)
    })
}

/// Changes each item of a list, to which others may be added too.
fn update_items(list: &Partial, change: impl FnMut(&Partial) -> Partial) -> Partial {
    if has_type(list, JsonType::List) != Formula::TRUE {
        return unknown();
    }
    let changed = items(list).map(change);
    changed.concat(items(&unknown())).into()
}

/// Makes all unknown that a `patchStrategicMerge` may write, whatever its variables turn out to be. `field` is the key
/// under which the value stands.
pub fn forget_overlay(value: &Partial, overlay: &Value, field: &str) -> Partial {
    let is_computed = |key: &String| key.contains(['$', '{']);
    match overlay {
        Value::Object(fields) if !fields.keys().any(is_computed) => {
            fields.iter().fold(value.clone(), |value, (key, inner)| {
                let (anchor, field) = Anchor::split(key);
                let is_test = matches!(anchor, Some(Anchor::Condition | Anchor::Global))
                    && !Anchor::occurs(inner, |anchor| anchor == Anchor::Addition);
                if is_test {
                    value
                } else {
                    update_at(&value, &[field], &mut |entry| forget_overlay(entry, inner, field))
                }
            })
        }
        Value::Array(overlays) => {
            let is_plain = |item: &Value| item.as_object().is_some_and(|fields| !fields.keys().any(is_computed));
            let Some(key) = merge_key(field) else { return unknown() };
            if !overlays.iter().all(is_plain) {
                return unknown();
            }
            let mut overlays = overlays.clone();
            for fields in overlays.iter_mut().filter_map(Value::as_object_mut) {
                fields.remove(key);
            }
            update_items(value, |item| {
                overlays.iter().fold(item.clone(), |item, overlay| forget_overlay(&item, overlay, ""))
            })
        }
        _ => unknown(),
    }
}

/// Makes all unknown that an operation of a JSON patch may change. An index stands for any item.
pub fn forget_pointer(value: &Partial, segments: &[String], is_addition: bool) -> Partial {
    let Some((segment, rest)) = segments.split_first() else { return unknown() };
    let is_index = segment == "-" || segment.parse::<i64>().is_ok();
    if !is_index {
        update_at(value, &[segment], &mut |entry| forget_pointer(entry, rest, is_addition))
    } else if rest.is_empty() && is_addition {
        update_items(value, Partial::clone)
    } else if rest.is_empty() {
        unknown()
    } else {
        update_items(value, |item| forget_pointer(item, rest, is_addition))
    }
}
