//! Reads `null` as the API server does.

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
