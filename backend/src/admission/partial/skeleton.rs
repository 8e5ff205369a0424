//! A JSON notation for the parts of an object that an attack needs. All that it leaves out is the attacker's choice.
//!
//! | In a skeleton | Stands for |
//! | --- | --- |
//! | A map | A map with these entries, and any others |
//! | A list | A list with these items, and any others, in any order |
//! | `null` | No such entry |
//! | `{"$matches": REGEX}` | Any text that matches |
//! | `{"$exactly": VALUE}` | That value, and nothing more |
//! | `{"$any": true}` | Any value, or none |

use serde_json::Value;

use super::field::{Field, Segment};
use super::pattern::Pattern;
use super::value::{List, Map, Partial};

impl Partial {
    /// `field` is the place of the value in the request's object.
    pub fn from_skeleton(skeleton: &Value, field: &Field) -> Self {
        if let Some(regex) = skeleton["$matches"].as_str() {
            return Self::Free(field.clone().within(Pattern::regex(regex)));
        }
        if let Some(value) = skeleton.get("$exactly") {
            return value.clone().into();
        }
        match skeleton {
            Value::Null => Self::Absent,
            Value::Object(entries) if entries.contains_key("$any") => Self::Free(field.clone()),
            Value::Object(entries) => {
                let entries =
                    entries.iter().map(|(key, entry)| (key.clone(), Self::from_skeleton(entry, &field.key(key))));
                Self::Map(Map { entries: entries.collect(), open: Some(field.clone()) }.into())
            }
            Value::Array(items) => {
                let item = |(index, item)| Self::from_skeleton(item, &field.join(Segment::Required(index)));
                List::of(items.iter().enumerate().map(item)).concat(List::free(field)).into()
            }
            _ => skeleton.clone().into(),
        }
    }
}
