//! Kyverno's API groups, and how the fields of its objects are read.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::drop_nulls;

pub const GROUP: &str = "kyverno.io";
pub const CEL_GROUP: &str = "policies.kyverno.io";

/// The items of a field that may be absent.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A field as a Rust type. The API server drops a null from a typed field.
pub fn typed<T: DeserializeOwned + Default>(value: &Value, field: &str) -> Result<T, String> {
    let mut value = value[field].clone();
    drop_nulls(&mut value);
    if value.is_null() {
        Ok(T::default())
    } else {
        T::deserialize(value).map_err(|error| format!("in `{field}`, {error}"))
    }
}
