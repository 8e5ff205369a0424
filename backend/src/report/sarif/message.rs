//! SARIF's messages, in which braces are placeholders and brackets are links.

use serde_json::{Value, json};

pub fn message(text: &str) -> Value {
    json!({"text": escape(text)})
}

pub fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")
}

/// A link to the result's related location with this id.
pub fn link(text: &str, id: usize) -> String {
    format!("[{}]({id})", escape(text))
}
