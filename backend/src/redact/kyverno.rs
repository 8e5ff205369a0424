//! The parts of a Kyverno policy that paths of keys cannot describe: anchors, JSON Patches and variables.

use std::sync::LazyLock;

use json_patch::jsonptr::Pointer;
use regex::{Captures, Regex};
use serde_json::Value;

use super::MARKER;
use super::place::Place;

/// What a key of a `patchStrategicMerge` stands for.
pub enum Key<'a> {
    /// A field that the mutation writes.
    Field(&'a str),
    /// A test of the object, which is kept as a validation's pattern is.
    Condition,
}

pub fn overlay_key<'a>(key: &'a str, value: &Value) -> Key<'a> {
    let Some((anchor, field)) = key.strip_suffix(')').and_then(|rest| rest.split_once('(')) else {
        return Key::Field(key);
    };
    if matches!(anchor, "" | "<") && !adds_a_field(value) { Key::Condition } else { Key::Field(field) }
}

fn adds_a_field(overlay: &Value) -> bool {
    match overlay {
        Value::Object(fields) => fields.iter().any(|(key, field)| key.starts_with("+(") || adds_a_field(field)),
        Value::Array(items) => items.iter().any(adds_a_field),
        _ => false,
    }
}

/// Variables are not YAML, so each is replaced by this word and its number while the patch is parsed.
const PLACEHOLDER: &str = "kubereachVariable";
static VARIABLE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\{\{(?:[^{}]|\{\{[^{}]*\}\})*\}\}").ok());
static NUMBERED: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(&format!("{PLACEHOLDER}([0-9]+)_")).ok());

/// `object` is the place of the object that is patched.
pub fn json_patch(text: &str, object: &Place<'_>) -> String {
    redact_json_patch(text, object).unwrap_or_else(|| MARKER.to_owned())
}

fn redact_json_patch(text: &str, object: &Place<'_>) -> Option<String> {
    if text.contains(PLACEHOLDER) {
        return None;
    }
    let mut variables = Vec::new();
    let plain = VARIABLE.as_ref()?.replace_all(text, |found: &Captures<'_>| {
        variables.push(found[0].to_owned());
        format!("{PLACEHOLDER}{}_", variables.len() - 1)
    });
    let mut operations: Vec<Value> = serde_saphyr::from_str(&plain).ok()?;
    let mut has_changed = false;
    for operation in &mut operations {
        let operation = operation.as_object_mut()?;
        let target = target(operation.get("path")?.as_str()?, object);
        if let Some(value) = operation.get_mut("value") {
            has_changed |= target.redact(value).is_some();
        }
    }
    if !has_changed {
        return Some(text.to_owned());
    }
    let redacted = serde_saphyr::to_string(&operations).ok()?;
    let variable = |found: &Captures<'_>| variables.get(found[1].parse::<usize>().ok()?).cloned();
    Some(NUMBERED.as_ref()?.replace_all(&redacted, |found: &Captures<'_>| variable(found).unwrap_or_default()).into())
}

fn target<'a>(path: &str, object: &Place<'a>) -> Place<'a> {
    let Ok(pointer) = Pointer::parse(path) else { return Place::default() };
    let mut place = object.clone();
    for token in pointer.tokens() {
        let key = token.decoded();
        // A variable is taken for an index, unless the map keeps all its values, as that of labels does.
        let is_variable_index = key.starts_with(PLACEHOLDER) && !place.field(&key).keeps_value();
        if !is_variable_index && token.to_index().is_err() {
            place = place.field(&key);
        }
    }
    place
}

/// Removes the values of the context variables that only a redacted part of their rule uses.
pub fn redact_unused_variables(policy: &mut Value) {
    let rules = policy.pointer_mut("/spec/rules").and_then(Value::as_array_mut);
    for rule in rules.into_iter().flatten() {
        if !rule["context"].is_array() {
            continue;
        }
        let text = rule.to_string();
        for entry in rule["context"].as_array_mut().into_iter().flatten() {
            let Some(name) = entry["name"].as_str() else { continue };
            // The first occurrence is the entry's own.
            let is_used = text.matches(name).nth(1).is_some();
            if !is_used && let Some(variable) = entry.get_mut("variable") {
                Place::default().redact(variable);
            }
        }
    }
}
