//! Patterns: overlays that an object must fit.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::anchor::Anchor;
use super::scalar;
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::error::{EvalError, EvalResult, all, any, require_unredacted};
use crate::admission::lang::jmespath::wildcard;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fit {
    Fits,
    /// A conditional anchor does not hold.
    Inapplicable,
    /// `erred` if Kyverno reports the mismatch as an error, which it does when the object lacks an anchored field.
    Differs {
        path: String,
        is_error: bool,
    },
}

pub fn fit(value: &Value, pattern: &Value, budget: &Budget) -> EvalResult<Fit> {
    let mut matcher = Matcher { budget, anchored: BTreeMap::new() };
    Ok(match matcher.value(value, pattern, "/") {
        Ok(()) => Fit::Fits,
        Err(Mismatch::Unmet | Mismatch::Skipped) => Fit::Inapplicable,
        Err(Mismatch::Forbidden(path)) => Fit::Differs { path, is_error: false },
        Err(Mismatch::Differs(path)) => Fit::Differs { path, is_error: matcher.anchored.values().any(|found| !found) },
        Err(Mismatch::EvalError(error)) => return Err(error),
    })
}

enum Mismatch {
    /// A conditional or global anchor does not hold. Then the anchor's siblings are not checked either.
    Unmet,
    /// Nothing within a map or a list applied.
    Skipped,
    Forbidden(String),
    Differs(String),
    EvalError(EvalError),
}

impl From<EvalError> for Mismatch {
    fn from(error: EvalError) -> Self {
        Self::EvalError(error)
    }
}

type Matched = Result<(), Mismatch>;

struct Matcher<'a> {
    budget: &'a Budget,
    /// For each conditional or existence anchor that was reached, whether its field was ever there.
    anchored: BTreeMap<String, bool>,
}

struct Entry<'a> {
    key: &'a str,
    anchor: Option<Anchor>,
    field: &'a str,
    pattern: &'a Value,
}

impl Matcher<'_> {
    fn value(&mut self, value: &Value, pattern: &Value, path: &str) -> Matched {
        self.budget.spend_bytes(path.len())?;
        let differs = || Err(Mismatch::Differs(path.to_owned()));
        match (pattern, value) {
            (Value::Object(pattern), Value::Object(fields)) => self.map(fields, pattern, path),
            (Value::Array(patterns), Value::Array(items)) => match patterns.first() {
                Some(first @ Value::Object(_)) => self.list(items.iter().map(|item| (item, first)), path),
                Some(Value::Array(_)) if items.len() >= patterns.len() => self.list(items.iter().zip(patterns), path),
                Some(Value::Array(_)) | None => differs(),
                Some(first) => self.value(value, first, path),
            },
            (Value::Object(_) | Value::Array(_), Value::String(_)) => {
                require_unredacted(value).map_or_else(|error| Err(error.into()), |()| differs())
            }
            (Value::Object(_) | Value::Array(_), _) => differs(),
            _ => {
                let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                if all(items, |item| scalar::fits(item, pattern, self.budget))? { Ok(()) } else { differs() }
            }
        }
    }

    fn list<'v>(&mut self, pairs: impl Iterator<Item = (&'v Value, &'v Value)>, path: &str) -> Matched {
        let mut applied = false;
        let mut skipped = false;
        for (index, (item, pattern)) in pairs.enumerate() {
            match self.value(item, pattern, &format!("{path}{index}/")) {
                Ok(()) => applied = true,
                Err(Mismatch::Unmet | Mismatch::Skipped) => skipped = true,
                Err(stop) => return Err(stop),
            }
        }
        if skipped && !applied { Err(Mismatch::Skipped) } else { Ok(()) }
    }

    fn map(&mut self, fields: &Map<String, Value>, pattern: &Map<String, Value>, path: &str) -> Matched {
        use Anchor::{Addition, Condition, Existence, Global};
        let entries = self.entries(fields, pattern, path)?;
        for entry in entries.iter().filter(|entry| matches!(entry.anchor, Some(Condition | Existence))) {
            *self.anchored.entry(entry.key.to_owned()).or_default() |= fields.contains_key(entry.field);
        }
        let (plain, anchors): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|entry| matches!(entry.anchor, None | Some(Global | Addition)));
        let mut applied = false;
        let mut skipped = false;
        let mut unmet = false;
        for entry in &anchors {
            match self.entry(fields, entry, path) {
                Ok(()) => applied = true,
                Err(Mismatch::Unmet) => unmet = true,
                Err(Mismatch::Skipped) => skipped = true,
                Err(_) if unmet => {}
                Err(stop) => return Err(stop),
            }
        }
        if unmet || (skipped && !applied) {
            return Err(Mismatch::Skipped);
        }
        // Whatever may yet make the pattern inapplicable is tried before whatever can only fail.
        plain.iter().try_for_each(|entry| self.budget.charge_for(entry.pattern))?;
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
    ) -> EvalResult<Vec<Entry<'p>>> {
        let in_metadata = path.ends_with("/metadata/labels/") || path.ends_with("/metadata/annotations/");
        let mut entries = Vec::new();
        // There Kyverno also drops each entry whose pattern is not text.
        for (key, pattern) in pattern.iter().filter(|(_, pattern)| !in_metadata || pattern.is_string()) {
            self.budget.spend_bytes(key.len())?;
            let (anchor, mut field) = Anchor::split(key);
            if in_metadata && wildcard::has_wildcard(field) {
                for name in fields.keys() {
                    if self.budget.wildcard(field, name)? {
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

    fn entry(&mut self, fields: &Map<String, Value>, entry: &Entry<'_>, path: &str) -> Matched {
        let Entry { key, anchor, field, pattern } = *entry;
        let path = format!("{path}{field}/");
        match (anchor, fields.get(if anchor == Some(Anchor::Addition) { key } else { field })) {
            (None | Some(Anchor::Addition), value) => match value.unwrap_or(&Value::Null) {
                Value::Null if pattern == "*" => Err(Mismatch::Differs(path)),
                _ if pattern == "*" => Ok(()),
                value => self.value(value, pattern, &path),
            },
            (Some(Anchor::Condition), None) => Err(Mismatch::Unmet),
            (Some(_), None) => Ok(()),
            (Some(Anchor::Negation), Some(_)) => Err(Mismatch::Forbidden(path)),
            (Some(Anchor::Equality), Some(value)) => self.value(value, pattern, &path),
            (Some(Anchor::Condition | Anchor::Global), Some(value)) => {
                if self.holds(value, pattern, &path)? {
                    Ok(())
                } else {
                    Err(Mismatch::Unmet)
                }
            }
            (Some(Anchor::Existence), Some(value)) => {
                let Some((items, patterns)) = value.as_array().zip(pattern.as_array()) else {
                    return Err(Mismatch::Differs(path));
                };
                let exists =
                    |pattern: &Value| Ok(pattern.is_object() && any(items, |item| self.holds(item, pattern, &path))?);
                if all(patterns, exists)? { Ok(()) } else { Err(Mismatch::Differs(path)) }
            }
        }
    }

    fn holds(&mut self, value: &Value, pattern: &Value, path: &str) -> EvalResult<bool> {
        match self.value(value, pattern, path) {
            Err(Mismatch::EvalError(error)) => Err(error),
            matched => Ok(matched.is_ok()),
        }
    }
}
