//! An object as it was found, and what can be wrong with it.

use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::json_index::{JsonIndex, JsonRef};
use crate::model::{Origin, compact, plain_cause};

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

#[derive(Debug, thiserror::Error)]
pub enum NormalizeError {
    #[error("{0} has no `metadata.name`")]
    Nameless(String),
    #[error("the object's `kind` may have only ASCII letters, digits and hyphens")]
    Kind,
    #[error("{object}: `{field}`: {cause}")]
    Field { object: String, field: String, cause: String },
}

impl NormalizeError {
    pub fn field(object: &dyn Display, field: &str, cause: &dyn Display) -> Self {
        Self::Field { object: object.to_string(), field: field.to_owned(), cause: plain_cause(cause) }
    }
}

/// Reads the value at `path` in the object; that of the whole object is empty.
pub fn typed<T: DeserializeOwned>(value: &Value, object: &dyn Display, path: &str) -> Result<T, NormalizeError> {
    // Tracking the path costs time, so it is done only to explain a failure.
    T::deserialize(value).or_else(|_| serde_path_to_error::deserialize(value)).map_err(|error| {
        let field = match (path, error.path().to_string().as_str()) {
            ("", within) => within.to_owned(),
            (_, ".") => path.to_owned(),
            (_, within) => format!("{path}.{within}"),
        };
        NormalizeError::field(object, &field, error.inner())
    })
}

/// As [`typed`], for a part of a [`JsonIndex`].
pub fn read<T: DeserializeOwned>(part: JsonRef<'_>, object: &dyn Display, path: &str) -> Result<T, NormalizeError> {
    part.parse_indexed().map_or_else(|| typed(&value(part, object, path)?, object, path), Ok)
}

pub fn value(part: JsonRef<'_>, object: &dyn Display, path: &str) -> Result<Value, NormalizeError> {
    // Redaction would drop these, and they can be half of an object.
    let value = part.to_value(part.pointer("/metadata/managedFields"));
    value.map_err(|cause| NormalizeError::field(object, if path.is_empty() { "." } else { path }, &cause))
}
