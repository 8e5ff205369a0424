//! The marker that replaces a redacted value, and its removal from what is copied into a request, which must be valid.

use serde_json::{Value, json};

/// Stands where a value was removed, or a part of a longer text.
pub const MARKER: &str = "<redacted>";

/// Whether any part of the value is redacted.
pub fn has_marker(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(MARKER),
        Value::Array(items) => items.iter().any(has_marker),
        Value::Object(fields) => fields.values().any(has_marker),
        _ => false,
    }
}

/// A merge patch that leaves every redacted field as it is. It would replace a list whole, so it leaves that out.
pub fn as_merge_patch(mut value: Value) -> Value {
    if let Value::Object(fields) = &mut value {
        fields.retain(|_, field| field.is_object() || !has_marker(field));
        fields.values_mut().for_each(|field| *field = as_merge_patch(field.take()));
    }
    value
}

/// Removes the redacted fields from a pod template, or from a part of one. A volume that has one goes altogether, so
/// the caller must remove its mounts.
pub fn make_template_valid(template: &mut Value) {
    match template {
        Value::Array(items) => items.iter_mut().for_each(make_template_valid),
        Value::Object(fields) => fields.retain(|key, field| {
            if !has_marker(field) {
                return true;
            }
            match (key.as_str(), &mut *field) {
                // A probe or a hook needs some command.
                ("exec", Value::Object(_)) => *field = json!({"command": ["true"]}),
                ("env" | "httpHeaders" | "volumes", Value::Array(items)) => items.retain(|item| !has_marker(item)),
                (_, Value::Array(items)) if items.iter().any(Value::is_string) => return false,
                (_, Value::String(_)) => return false,
                _ => make_template_valid(field),
            }
            // A map that had only redacted fields may require them.
            *field != json!({})
        }),
        _ => {}
    }
}
