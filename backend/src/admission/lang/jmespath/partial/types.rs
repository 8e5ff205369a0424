//! The JSON type of a partial value. That of a free field follows from the schema of a pod, where it is listed here.

use serde_json::Value;

use crate::admission::partial::{Cause, Field, Formula, Partial, Segment};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JsonType {
    Text,
    Number,
    List,
    Map,
}

/// Stands for a list's item in a path.
const ITEM: &str = "[]";

/// The field's path from the pod or the pod template that it is in.
fn path_in_pod(field: &Field) -> Vec<&str> {
    let keys = field.path().iter().map(|segment| match segment {
        Segment::Key(key) | Segment::Variable(key) => &**key,
        Segment::Required(_) | Segment::AddedItem => ITEM,
        Segment::AddedKey | Segment::AddedValue => "",
    });
    let path: Vec<&str> = keys.collect();
    let within_template = match path.as_slice() {
        ["spec", "template", rest @ ..] | ["spec", "jobTemplate", "spec", "template", rest @ ..] => rest,
        whole => whole,
    };
    match within_template {
        ["spec", "initContainers" | "ephemeralContainers", rest @ ..] => [&["spec", "containers"], rest].concat(),
        other => other.to_vec(),
    }
}

/// Whether the API server accepts only letters, digits and `-_./` in it.
pub fn is_identifier(field: &Field) -> bool {
    matches!(
        path_in_pod(field).as_slice(),
        ["metadata", "labels", _]
            | ["spec", "serviceAccountName" | "nodeName" | "priorityClassName" | "runtimeClassName"]
            | ["spec", "containers" | "volumes", ITEM, "name"]
    )
}

/// The type that the field has if it is there.
pub fn type_of(field: &Field) -> Option<JsonType> {
    if field.domain().is_some() || is_identifier(field) || field.path().last() == Some(&Segment::AddedKey) {
        return Some(JsonType::Text);
    }
    match path_in_pod(field).as_slice() {
        ["metadata", "name" | "generateName" | "namespace"]
        | ["metadata", "annotations", _]
        | ["metadata", "ownerReferences", ITEM, "apiVersion" | "kind" | "name"]
        | ["spec", "containers", ITEM, "image"]
        | ["spec", "containers", ITEM, "securityContext", "capabilities", "add" | "drop", ITEM]
        | ["spec", "volumes", ITEM, "hostPath", "path" | "type"] => Some(JsonType::Text),
        ["metadata", "ownerReferences"]
        | ["spec", "containers" | "volumes" | "tolerations"]
        | ["spec", "containers", ITEM, "ports" | "env" | "volumeMounts"]
        | ["spec", "containers", ITEM, "securityContext", "capabilities", "add" | "drop"] => Some(JsonType::List),
        ["metadata"]
        | ["metadata", "labels" | "annotations"]
        | ["metadata", "ownerReferences", ITEM]
        | ["spec", "securityContext" | "nodeSelector"]
        | ["spec", "containers" | "volumes" | "tolerations", ITEM]
        | ["spec", "containers", ITEM, "securityContext" | "resources"]
        | ["spec", "containers", ITEM, "ports" | "env" | "volumeMounts", ITEM]
        | ["spec", "containers", ITEM, "securityContext", "capabilities"]
        | ["spec", "volumes", ITEM, "hostPath"] => Some(JsonType::Map),
        _ => None,
    }
}

/// The keys that the map at this place always has, each with a text.
pub fn required_keys(field: &Field) -> &'static [&'static str] {
    match path_in_pod(field).as_slice() {
        ["spec", "containers", ITEM] => &["name", "image"],
        ["spec", "volumes", ITEM] => &["name"],
        _ => &[],
    }
}

/// Whether the API server drops the map at this place when it is empty.
pub fn is_omitted_if_empty(field: &Field) -> bool {
    matches!(path_in_pod(field).as_slice(), ["metadata", "labels" | "annotations"] | ["spec", "nodeSelector"])
}

pub fn has_type(value: &Partial, wanted: JsonType) -> Formula {
    value.test(&mut |value| {
        let own = match value {
            Partial::Known(known) => match **known {
                Value::String(_) => Some(JsonType::Text),
                Value::Number(_) => Some(JsonType::Number),
                Value::Array(_) => Some(JsonType::List),
                Value::Object(_) => Some(JsonType::Map),
                Value::Null | Value::Bool(_) => None,
            },
            Partial::Free(field) => {
                let is_wanted = match type_of(field) {
                    Some(own) => Formula::from(own == wanted),
                    None => Formula::unknown(Cause::Field(field.clone())),
                };
                return value.is_present().and(is_wanted);
            }
            Partial::Unknown(cause) => return Formula::unknown(cause.clone()),
            Partial::Length(_) => Some(JsonType::Number),
            Partial::List(_) => Some(JsonType::List),
            Partial::Map(_) => Some(JsonType::Map),
            Partial::Absent | Partial::Bool(_) | Partial::Either(..) => None,
        };
        (own == Some(wanted)).into()
    })
}

/// Whether it is a free field that can only be a text, if it is there.
pub fn is_free_text(value: &Partial) -> bool {
    matches!(value, Partial::Free(field) if type_of(field) == Some(JsonType::Text))
}
