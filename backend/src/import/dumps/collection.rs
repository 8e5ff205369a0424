//! Writes the [`Collection`] record that says which tool a dump is from, and what it could not read.

use serde_json::{Map, Value, json};

use crate::import::ImportError;
use crate::import::sink::Sink;
use crate::model::{Collection, Origin};

pub type Fields = Map<String, Value>;

/// The value, if it is a string that is not empty.
pub fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// A record that has only the cluster's name.
pub fn named(cluster: &Value) -> Collection {
    Collection { cluster: text(cluster).map(str::to_owned), ..Collection::default() }
}

/// Sends the record as an object with this name.
pub fn record(name: &str, collection: Collection, origin: &Origin, sink: &Sink) -> Result<(), ImportError> {
    let mut record = json!(collection);
    record["metadata"] = json!({"name": name});
    sink.made(Collection::API_VERSION, Collection::KIND, &record, origin)
}
