//! Patterns: overlays that an object must fit.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::anchor::Anchor;
use super::meter::{Attempt, Fault, Meter, all, any, disclosed};
use super::{scalar, wildcard};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fit {
    Fits,
    /// A conditional anchor does not hold.
    Inapplicable,
    /// `erred` if Kyverno reports the mismatch as an error, which it does when the object lacks an anchored field.
    Differs {
        path: String,
        erred: bool,
    },
}

pub fn fit(value: &Value, pattern: &Value, meter: &Meter) -> Attempt<Fit> {
    let mut walk = Walk { meter, anchored: BTreeMap::new() };
    Ok(match walk.value(value, pattern, "/") {
        Ok(()) => Fit::Fits,
        Err(Stop::Unmet | Stop::Skipped) => Fit::Inapplicable,
        Err(Stop::Forbidden(path)) => Fit::Differs { path, erred: false },
        Err(Stop::Differs(path)) => Fit::Differs { path, erred: walk.anchored.values().any(|found| !found) },
        Err(Stop::Fault(fault)) => return Err(fault),
    })
}

enum Stop {
    /// A conditional or global anchor does not hold. That spares the anchor's siblings too.
    Unmet,
    /// Nothing within a map or a list applied.
    Skipped,
    Forbidden(String),
    Differs(String),
    Fault(Fault),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

type Walked = Result<(), Stop>;

struct Walk<'a> {
    meter: &'a Meter,
    /// For each conditional or existence anchor that was reached, whether its field was ever there.
    anchored: BTreeMap<String, bool>,
}

struct Entry<'a> {
    key: &'a str,
    anchor: Option<Anchor>,
    field: &'a str,
    pattern: &'a Value,
}

impl Walk<'_> {
    fn value(&mut self, value: &Value, pattern: &Value, path: &str) -> Walked {
        self.meter.spend_bytes(path.len())?;
        let differs = || Err(Stop::Differs(path.to_owned()));
        match (pattern, value) {
            (Value::Object(pattern), Value::Object(fields)) => self.map(fields, pattern, path),
            (Value::Array(patterns), Value::Array(items)) => match patterns.first() {
                Some(first @ Value::Object(_)) => self.list(items.iter().map(|item| (item, first)), path),
                Some(Value::Array(_)) if items.len() >= patterns.len() => self.list(items.iter().zip(patterns), path),
                Some(Value::Array(_)) | None => differs(),
                Some(first) => self.value(value, first, path),
            },
            (Value::Object(_) | Value::Array(_), Value::String(_)) => {
                disclosed(value).map_or_else(|fault| Err(fault.into()), |()| differs())
            }
            (Value::Object(_) | Value::Array(_), _) => differs(),
            _ => {
                let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                if all(items, |item| scalar::fits(item, pattern, self.meter))? { Ok(()) } else { differs() }
            }
        }
    }

    fn list<'v>(&mut self, pairs: impl Iterator<Item = (&'v Value, &'v Value)>, path: &str) -> Walked {
        let (mut applied, mut skipped) = (false, false);
        for (index, (item, pattern)) in pairs.enumerate() {
            match self.value(item, pattern, &format!("{path}{index}/")) {
                Ok(()) => applied = true,
                Err(Stop::Unmet | Stop::Skipped) => skipped = true,
                Err(stop) => return Err(stop),
            }
        }
        if skipped && !applied { Err(Stop::Skipped) } else { Ok(()) }
    }

    fn map(&mut self, fields: &Map<String, Value>, pattern: &Map<String, Value>, path: &str) -> Walked {
        use Anchor::{Addition, Condition, Existence, Global};
        let entries = self.entries(fields, pattern, path)?;
        for entry in entries.iter().filter(|entry| matches!(entry.anchor, Some(Condition | Existence))) {
            *self.anchored.entry(entry.key.to_owned()).or_default() |= fields.contains_key(entry.field);
        }
        let (plain, anchors): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|entry| matches!(entry.anchor, None | Some(Global | Addition)));
        let (mut applied, mut skipped, mut unmet) = (false, false, false);
        for entry in &anchors {
            match self.entry(fields, entry, path) {
                Ok(()) => applied = true,
                Err(Stop::Unmet) => unmet = true,
                Err(Stop::Skipped) => skipped = true,
                Err(_) if unmet => {}
                Err(stop) => return Err(stop),
            }
        }
        if unmet || (skipped && !applied) {
            return Err(Stop::Skipped);
        }
        // Whatever may yet make the pattern inapplicable is tried before whatever can only fail.
        plain.iter().try_for_each(|entry| self.meter.weigh(entry.pattern))?;
        let (early, late): (Vec<_>, Vec<_>) = plain.iter().partition(|entry| {
            entry.anchor == Some(Global) || Anchor::occurs(entry.pattern, |anchor| anchor != Addition)
        });
        early.into_iter().rev().chain(late).try_for_each(|entry| self.entry(fields, entry, path))
    }

    /// In order of their keys. Among labels and annotations a key with a wildcard stands for the first that it matches.
    fn entries<'p>(
        &self,
        fields: &'p Map<String, Value>,
        pattern: &'p Map<String, Value>,
        path: &str,
    ) -> Attempt<Vec<Entry<'p>>> {
        let in_metadata = path.ends_with("/metadata/labels/") || path.ends_with("/metadata/annotations/");
        let mut entries = Vec::new();
        // There Kyverno also drops each entry whose pattern is not text.
        for (key, pattern) in pattern.iter().filter(|(_, pattern)| !in_metadata || pattern.is_string()) {
            self.meter.spend_bytes(key.len())?;
            let (anchor, mut field) = Anchor::split(key);
            if in_metadata && wildcard::is_in(field) {
                for name in fields.keys() {
                    if self.meter.wildcard(field, name)? {
                        field = name;
                        break;
                    }
                }
            }
            entries.push(Entry { key, anchor, field, pattern });
        }
        entries.sort_by_key(|entry| entry.key);
        Ok(entries)
    }

    fn entry(&mut self, fields: &Map<String, Value>, entry: &Entry<'_>, path: &str) -> Walked {
        let Entry { key, anchor, field, pattern } = *entry;
        let path = format!("{path}{field}/");
        match (anchor, fields.get(if anchor == Some(Anchor::Addition) { key } else { field })) {
            (None | Some(Anchor::Addition), value) => match value.unwrap_or(&Value::Null) {
                Value::Null if pattern == "*" => Err(Stop::Differs(path)),
                _ if pattern == "*" => Ok(()),
                value => self.value(value, pattern, &path),
            },
            (Some(Anchor::Condition), None) => Err(Stop::Unmet),
            (Some(_), None) => Ok(()),
            (Some(Anchor::Negation), Some(_)) => Err(Stop::Forbidden(path)),
            (Some(Anchor::Equality), Some(value)) => self.value(value, pattern, &path),
            (Some(Anchor::Condition | Anchor::Global), Some(value)) => {
                if self.holds(value, pattern, &path)? {
                    Ok(())
                } else {
                    Err(Stop::Unmet)
                }
            }
            (Some(Anchor::Existence), Some(value)) => {
                let Some((items, patterns)) = value.as_array().zip(pattern.as_array()) else {
                    return Err(Stop::Differs(path));
                };
                let exists =
                    |pattern: &Value| Ok(pattern.is_object() && any(items, |item| self.holds(item, pattern, &path))?);
                if all(patterns, exists)? { Ok(()) } else { Err(Stop::Differs(path)) }
            }
        }
    }

    fn holds(&mut self, value: &Value, pattern: &Value, path: &str) -> Attempt<bool> {
        match self.value(value, pattern, path) {
            Err(Stop::Fault(fault)) => Err(fault),
            walked => Ok(walked.is_ok()),
        }
    }
}
