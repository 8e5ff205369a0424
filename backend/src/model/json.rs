//! JSON as every stage needs it: compact text, parse errors that leak no value, and `null` as the API server reads it.

use std::fmt::Display;

use serde::Serialize;
use serde_json::Value;

/// Lists of text, in which the API server reads a null as the empty string.
const TEXT_LISTS: [&str; 5] = ["apiGroups", "resourceNames", "command", "args", "values"];

/// Maps of text, in which the API server reads a null as the empty string.
const TEXT_MAPS: [&str; 4] = ["labels", "annotations", "matchLabels", "nodeSelector"];

/// In a built-in kind a null field is an absent one.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.retain_mut(|item| {
            drop_nulls(item);
            !item.is_null()
        }),
        Value::Object(fields) => fields.retain(|key, field| {
            let fill = |text: &mut Value| {
                if text.is_null() {
                    *text = "".into();
                }
            };
            match field {
                Value::Object(texts) if TEXT_MAPS.contains(&key.as_str()) => texts.values_mut().for_each(fill),
                Value::Array(texts) if TEXT_LISTS.contains(&key.as_str()) => texts.iter_mut().for_each(fill),
                _ => {}
            }
            drop_nulls(field);
            !field.is_null()
        }),
        _ => {}
    }
}

/// JSON without white space. What is passed here has only text for keys, so it always serializes.
pub fn compact(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// A parser's message without its position, and without the value that it quotes, which may be secret.
pub fn plain_cause(error: &dyn Display) -> String {
    let message = error.to_string();
    let mismatch = ["invalid type: ", "invalid value: "].iter().find_map(|prefix| message.strip_prefix(prefix));
    let without_position = |text: &'_ str| text.split(" at line ").next().unwrap_or_default().to_owned();
    let Some((found, expected)) = mismatch.and_then(|rest| rest.rsplit_once(", expected ")) else {
        return without_position(&message);
    };
    let found = found.split(['"', '`']).next().unwrap_or_default().trim_end();
    let expected = without_position(expected);
    let expected = match expected.as_str() {
        "i64" => "an integer",
        rust if rust.starts_with("struct ") => "a map",
        plain => plain,
    };
    format!("expected {expected}, found {found}")
}
