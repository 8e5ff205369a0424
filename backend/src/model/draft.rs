//! An object as it was found, and what can be wrong with it.

use std::fmt::Display;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::object::Origin;
use super::outline::{JsonIndex, Part};

/// An object's JSON, with what is already known of it: items of a typed list do not repeat their kind.
pub struct RawObject {
    pub json: JsonIndex<'static>,
    pub kind: String,
    pub api_version: Option<String>,
    pub origin: Origin,
}

impl RawObject {
    /// For an object that says its own kind.
    pub fn of(object: &Value, origin: Origin) -> Self {
        let [kind, api_version] = ["kind", "apiVersion"].map(|field| object[field].as_str().map(str::to_owned));
        Self { json: JsonIndex::of(compact(object)), kind: kind.unwrap_or_default(), api_version, origin }
    }
}

/// JSON without white space. What is passed here has only text for keys, so it always serializes.
pub fn compact(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

#[derive(Debug, thiserror::Error)]
pub enum DigestError {
    #[error("{0} has no `metadata.name`")]
    Nameless(String),
    #[error("the object's `kind` may have only ASCII letters, digits and hyphens")]
    Kind,
    #[error("{object}: `{field}`: {cause}")]
    Field { object: String, field: String, cause: String },
}

impl DigestError {
    pub fn field(object: &dyn Display, field: &str, cause: &dyn Display) -> Self {
        Self::Field { object: object.to_string(), field: field.to_owned(), cause: plain_cause(cause) }
    }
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

/// Reads the value at `path` in the object; that of the whole object is empty.
pub fn typed<T: DeserializeOwned>(value: &Value, object: &dyn Display, path: &str) -> Result<T, DigestError> {
    // Tracking the path costs time, so it is done only to explain a failure.
    T::deserialize(value).or_else(|_| serde_path_to_error::deserialize(value)).map_err(|error| {
        let field = match (path, error.path().to_string().as_str()) {
            ("", within) => within.to_owned(),
            (_, ".") => path.to_owned(),
            (_, within) => format!("{path}.{within}"),
        };
        DigestError::field(object, &field, error.inner())
    })
}

/// As [`typed`], for a part of an outline.
pub fn read<T: DeserializeOwned>(part: Part<'_>, object: &dyn Display, path: &str) -> Result<T, DigestError> {
    part.quickly().map_or_else(|| typed(&value(part, object, path)?, object, path), Ok)
}

pub fn value(part: Part<'_>, object: &dyn Display, path: &str) -> Result<Value, DigestError> {
    // Redaction would drop these, and they can be half of an object.
    let value = part.to_value(part.pointer("/metadata/managedFields"));
    value.map_err(|cause| DigestError::field(object, if path.is_empty() { "." } else { path }, &cause))
}
