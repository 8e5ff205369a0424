//! The JSON Schema of the export, made from the types that write it.

use serde_json::{Value, json};
use utoipa::{PartialSchema, ToSchema};

use super::json::Scan;

pub fn of_scan() -> Value {
    let mut definitions = Vec::new();
    Scan::schemas(&mut definitions);
    let mut schema = json!(Scan::schema());
    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    schema["title"] = "kubereach scan".into();
    schema["$defs"] = definitions.into_iter().map(|(name, definition)| (name, json!(definition))).collect();
    point_at_definitions(&mut schema);
    schema
}

/// utoipa's references lead into an OpenAPI document.
fn point_at_definitions(schema: &mut Value) {
    match schema {
        Value::String(text) => *text = text.replace("#/components/schemas/", "#/$defs/"),
        Value::Array(items) => items.iter_mut().for_each(point_at_definitions),
        Value::Object(fields) => fields.values_mut().for_each(point_at_definitions),
        _ => {}
    }
}
