//! `patchStrategicMerge`: an overlay, with anchors, that is merged into the object.

use serde_json::{Map, Value};

use super::anchor::Anchor;
use super::pattern::{Fit, fit};
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::error::{EvalError, EvalResult, any};
use crate::model::Kind;

/// The lists of the built-in kinds that are merged, and the field that tells their items apart. Others are replaced.
const MERGE_KEYS: [(&str, &str); 15] = [
    ("containers", "name"),
    ("initContainers", "name"),
    ("ephemeralContainers", "name"),
    ("volumes", "name"),
    ("env", "name"),
    ("imagePullSecrets", "name"),
    ("secrets", "name"),
    ("schedulingGates", "name"),
    ("resourceClaims", "name"),
    ("volumeMounts", "mountPath"),
    ("volumeDevices", "devicePath"),
    ("ports", "containerPort"),
    ("hostAliases", "ip"),
    ("topologySpreadConstraints", "topologyKey"),
    ("ownerReferences", "uid"),
];

/// The field that tells the items of the list apart, if the list is merged.
pub fn merge_key(list: &str) -> Option<&'static str> {
    MERGE_KEYS.into_iter().find(|(name, _)| *name == list).map(|(_, key)| key)
}

pub fn is_built_in(object: &Value) -> bool {
    object["kind"].as_str().and_then(|kind| Kind::of(object["apiVersion"].as_str(), kind)).is_some()
}

pub fn apply(object: &mut Value, overlay: &Value, budget: &Budget) -> EvalResult<()> {
    let merger = Merger { budget, built_in: is_built_in(object) };
    match merger.resolve(overlay, object)? {
        Some(patch @ Value::Object(_)) => merger.merge(object, patch, ""),
        _ => Ok(()),
    }
}

fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty)
}

#[derive(Clone, Copy)]
struct Merger<'a> {
    budget: &'a Budget,
    built_in: bool,
}

impl Merger<'_> {
    /// The overlay without its anchors. Absent if a condition does not hold.
    fn resolve(self, overlay: &Value, present: &Value) -> EvalResult<Option<Value>> {
        self.budget.charge_for(overlay)?;
        match overlay {
            _ if !Anchor::occurs(overlay, |_| true) => Ok(Some(overlay.clone())),
            Value::Object(fields) => self.resolve_map(fields, present),
            _ => self.resolve_list(overlay.as_array().map_or(&[], Vec::as_slice), present),
        }
    }

    fn resolve_map(self, fields: &Map<String, Value>, present: &Value) -> EvalResult<Option<Value>> {
        let mut patch = Map::new();
        for (key, overlay) in fields {
            let (anchor, field) = Anchor::split(key);
            match (anchor, present.get(field)) {
                (Some(Anchor::Addition), Some(_)) => continue,
                (Some(Anchor::Condition | Anchor::Global), None) => return Ok(None),
                (Some(Anchor::Condition | Anchor::Global), Some(value))
                    if !Anchor::occurs(overlay, |inner| inner == Anchor::Addition) =>
                {
                    if fit(value, overlay, self.budget)? != Fit::Fits {
                        return Ok(None);
                    }
                    continue;
                }
                (None | Some(Anchor::Addition | Anchor::Condition | Anchor::Global), _) => {}
                (Some(_), _) => {
                    return Err(EvalError::Unknown(format!("the anchor `{key}` is not evaluated in a mutation")));
                }
            }
            let Some(resolved) = self.resolve(overlay, &present[field])? else { return Ok(None) };
            if !is_empty(&resolved) || is_empty(overlay) {
                patch.insert(field.to_owned(), resolved);
            }
        }
        Ok(Some(patch.into()))
    }

    /// An item with anchors stands for each named item of the object's list that meets them. One with a global
    /// anchor changes nothing, but some item must meet it for the whole overlay to apply.
    fn resolve_list(self, overlays: &[Value], present: &Value) -> EvalResult<Option<Value>> {
        let mut patch = Vec::new();
        for overlay in overlays {
            if !Anchor::occurs(overlay, |_| true) {
                patch.push(overlay.clone());
                continue;
            }
            let items = present.as_array().map_or(&[][..], Vec::as_slice);
            if Anchor::occurs(overlay, |anchor| anchor == Anchor::Global) {
                if !is_empty(present) && !any(items, |item| Ok(self.resolve(overlay, item)?.is_some()))? {
                    return Ok(None);
                }
                continue;
            }
            for item in items {
                if let (Some(Value::Object(mut fields)), Some(name)) = (self.resolve(overlay, item)?, item.get("name"))
                    && !fields.is_empty()
                {
                    fields.insert("name".to_owned(), name.clone());
                    patch.push(fields.into());
                }
            }
        }
        Ok(Some(patch.into()))
    }

    fn merge(self, target: &mut Value, patch: Value, field: &str) -> EvalResult<()> {
        match (patch, target) {
            (Value::Object(patch), Value::Object(fields)) => patch.into_iter().try_for_each(|(key, value)| {
                if key.starts_with('$') {
                    return Err(EvalError::Unknown(format!("the directive `{key}` is not evaluated")));
                } else if value.is_null() {
                    fields.remove(&key);
                    return Ok(());
                }
                self.merge(fields.entry(key.clone()).or_insert(Value::Null), value, &key)
            }),
            (patch @ Value::Object(_), target) => {
                *target = Map::new().into();
                self.merge(target, patch, field)
            }
            (Value::Array(patch), Value::Array(items)) if self.built_in => self.merge_list(items, patch, field),
            (patch, target) => {
                *target = patch;
                Ok(())
            }
        }
    }

    /// New items go in front.
    fn merge_list(self, items: &mut Vec<Value>, patch: Vec<Value>, field: &str) -> EvalResult<()> {
        let Some(key) = merge_key(field) else {
            *items = patch;
            return Ok(());
        };
        let mut added = 0;
        for item in patch {
            self.budget.spend(items.len())?;
            let id = item.get(key).ok_or_else(|| EvalError::Unknown(format!("an item of `{field}` has no `{key}`")))?;
            let place = items.iter().position(|present| present[key] == *id).unwrap_or_else(|| {
                items.insert(added, Value::Null);
                added += 1;
                added - 1
            });
            self.merge(&mut items[place], item, "")?;
        }
        Ok(())
    }
}
