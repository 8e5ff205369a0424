//! Redacts the context variables of a Kyverno policy.

use serde_json::Value;

use super::cursor::Cursor;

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
                Cursor::default().redact(variable);
            }
        }
    }
}
