//! Skeletons: JSON that says which parts of an object an attack needs, and which the attacker is free to choose.
//!
//! A technique writes its request's body as a skeleton. The [`example`] of that is the request which is sent and shown.
//! `Partial::from_skeleton` turns it into all the requests that carry the same attack, for which a denial must hold.
//!
//! | In a skeleton | Stands for |
//! | --- | --- |
//! | A text, number or truth value | That value |
//! | A map | A map with these entries, and any others |
//! | A list | A list with these items, and any others, in any order |
//! | `null` | No such entry |
//! | What the functions here return | As each of them says |

use serde_json::{Map, Value, json};

/// A text of the attacker's choice. It has the same value wherever a skeleton has it, and the search for an exemption
/// may give it another.
#[derive(Clone, Copy)]
pub struct Variable<'a> {
    /// As messages show it.
    pub name: &'static str,
    /// A regular expression for the values with which the attack still works.
    pub domain: &'a str,
}

pub const DNS_SUBDOMAIN: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
pub const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
pub const PRINTABLE: &str = "^[ -~]*$";
pub const LABEL_KEY: &str =
    r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$";
pub const LABEL_VALUE: &str = "^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$";

pub const OBJECT_NAME: Variable<'_> = Variable { name: "metadata.name", domain: DNS_SUBDOMAIN };
/// Roles, bindings and certificate requests may have nearly any name.
pub const RBAC_NAME: Variable<'_> = Variable { domain: "^[^/%]+$", ..OBJECT_NAME };
pub const ACCOUNT_NAME: Variable<'_> = Variable { name: "spec.serviceAccountName", domain: DNS_SUBDOMAIN };
pub const NAMESPACE_NAME: Variable<'_> = Variable { name: "metadata.namespace", domain: DNS_LABEL };
pub const CONTAINER_NAME: Variable<'_> = Variable { name: "spec.containers[].name", domain: DNS_LABEL };
pub const CONTAINER_IMAGE: Variable<'_> = Variable { name: "spec.containers[].image", domain: r"^[!-~]+$" };

impl Variable<'_> {
    pub fn with_example(self, example: &str) -> Value {
        json!({"$variable": self.name, "$matches": self.domain, "$example": example})
    }

    /// The same, where the attack does not work with one value of the domain.
    pub fn except(self, excluded: &str, example: &str) -> Value {
        let mut skeleton = self.with_example(example);
        skeleton["$except"] = excluded.into();
        skeleton
    }
}

/// The name of each variable that excludes a value, and that value.
pub fn exclusions(skeleton: &Value) -> Vec<(&str, &str)> {
    if let (Some(name), Some(excluded)) = (skeleton["$variable"].as_str(), skeleton["$except"].as_str()) {
        return vec![(name, excluded)];
    }
    match skeleton {
        Value::Object(entries) if !entries.contains_key("$exactly") => entries.values().flat_map(exclusions).collect(),
        Value::Array(items) => items.iter().flat_map(exclusions).collect(),
        _ => Vec::new(),
    }
}

/// Any text that matches.
pub fn text_like(regex: &str, example: &str) -> Value {
    json!({"$matches": regex, "$example": example})
}

/// Any value, or none: the attack does not depend on it.
pub fn incidental(example: impl Into<Value>) -> Value {
    json!({"$any": true, "$example": example.into()})
}

/// The same, for a field that the example leaves out.
pub fn unset() -> Value {
    json!({"$any": true, "$example": null, "$omitted": true})
}

/// This value, or none.
pub fn optional(value: impl Into<Value>) -> Value {
    let value = value.into();
    json!({"$optional": value, "$example": value})
}

/// None, or this value, which means the same.
pub fn absent_or(value: impl Into<Value>) -> Value {
    json!({"$optional": value.into(), "$example": null, "$omitted": true})
}

/// A number that is no smaller than the least that the API server takes. Without an example it is left to its default.
pub fn at_least(minimum: i64, example: Option<i64>) -> Value {
    match example {
        Some(example) => json!({"$atLeast": minimum, "$example": example}),
        None => json!({"$atLeast": minimum, "$example": null, "$omitted": true}),
    }
}

/// This value, and nothing more.
pub fn exactly(value: Value) -> Value {
    Value::from_iter([("$exactly", value)])
}

/// A map with these entries and no others.
pub fn closed_map(mut entries: Map<String, Value>) -> Value {
    entries.insert("$closed".to_owned(), true.into());
    entries.into()
}

/// A list of these items and no others, in this order.
pub fn closed_list(items: Vec<Value>) -> Value {
    Value::from_iter([("$items", items)])
}

/// Whether it is more than its own example.
pub fn has_choices(skeleton: &Value) -> bool {
    match skeleton {
        Value::Object(entries) => entries.contains_key("$example") || entries.values().any(has_choices),
        Value::Array(items) => items.iter().any(has_choices),
        _ => false,
    }
}

/// The object with the example of each choice.
pub fn example(skeleton: &Value) -> Value {
    match skeleton {
        Value::Object(entries) => match entries.get("$example") {
            Some(chosen) => example(chosen),
            None => {
                let written =
                    entries.iter().filter(|(key, entry)| *key != "$closed" && entry.get("$omitted").is_none());
                written.map(|(key, entry)| (key.clone(), example(entry))).collect()
            }
        },
        Value::Array(items) => items.iter().map(example).collect(),
        _ => skeleton.clone(),
    }
}
