//! The parts of a Kyverno mutation that paths of keys cannot describe: anchors, and JSON Patches with variables.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::marker::MARKER;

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

/// Whether this token of an operation's path stands for a variable.
pub fn is_variable(token: &str) -> bool {
    token.starts_with(PLACEHOLDER)
}

/// `redact_value` is given the path and the value of each operation, and says whether it changed the value.
pub fn json_patch(text: &str, redact_value: impl Fn(&str, &mut Value) -> bool) -> String {
    redact_json_patch(text, redact_value).unwrap_or_else(|| MARKER.to_owned())
}

fn redact_json_patch(text: &str, redact_value: impl Fn(&str, &mut Value) -> bool) -> Option<String> {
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
        let path = operation.get("path")?.as_str()?.to_owned();
        if let Some(value) = operation.get_mut("value") {
            has_changed |= redact_value(&path, value);
        }
    }
    if !has_changed {
        return Some(text.to_owned());
    }
    let redacted = serde_saphyr::to_string(&operations).ok()?;
    let variable = |found: &Captures<'_>| variables.get(found[1].parse::<usize>().ok()?).cloned();
    Some(NUMBERED.as_ref()?.replace_all(&redacted, |found: &Captures<'_>| variable(found).unwrap_or_default()).into())
}
