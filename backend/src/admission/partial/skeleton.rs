//! Reads the skeletons that `request::skeleton` describes.

use std::hash::{Hash, Hasher};

use serde_json::{Map as JsonMap, Value};

use super::field::{Field, Segment};
use super::formula::{Atom, Formula};
use super::pattern::Pattern;
use super::value::{List, Map, Partial};

/// The outermost part of a skeleton.
enum Node<'a> {
    Absent,
    /// A value that the attack needs.
    Fixed(&'a Value),
    /// A value that the attack leaves as it is.
    Unchanged(&'a Value),
    Optional(&'a Value),
    Any,
    AtLeast(i64),
    Text {
        regex: &'a str,
        variable: Option<&'a str>,
    },
    Map {
        entries: &'a JsonMap<String, Value>,
        is_open: bool,
    },
    List {
        items: &'a [Value],
        is_open: bool,
    },
}

impl<'a> Node<'a> {
    fn of(skeleton: &'a Value) -> Self {
        let entries = match skeleton {
            Value::Null => return Self::Absent,
            Value::Array(items) => return Self::List { items, is_open: true },
            Value::Object(entries) => entries,
            _ => return Self::Fixed(skeleton),
        };
        if let Some(regex) = skeleton["$matches"].as_str() {
            Self::Text { regex, variable: skeleton["$variable"].as_str() }
        } else if let Some(value) = entries.get("$exactly") {
            Self::Unchanged(value)
        } else if let Some(value) = entries.get("$optional") {
            Self::Optional(value)
        } else if let Some(items) = skeleton["$items"].as_array() {
            Self::List { items, is_open: false }
        } else if let Some(minimum) = skeleton["$atLeast"].as_i64() {
            Self::AtLeast(minimum)
        } else if entries.contains_key("$any") {
            Self::Any
        } else {
            Self::Map { entries, is_open: !entries.contains_key("$closed") }
        }
    }
}

fn entries_of(map: &JsonMap<String, Value>) -> impl Iterator<Item = (&String, &Value)> {
    map.iter().filter(|(key, _)| *key != "$closed")
}

fn required_items(items: &[Value]) -> impl Iterator<Item = &Value> {
    items.iter().filter(|item| !matches!(Node::of(item), Node::Any))
}

impl Partial {
    /// All the values that the skeleton stands for. `field` is their place in the request's object.
    pub fn from_skeleton(skeleton: &Value, field: &Field) -> Self {
        match Node::of(skeleton) {
            Node::Absent => Self::Absent,
            Node::Fixed(value) | Node::Unchanged(value) => value.clone().into(),
            Node::Optional(value) => {
                Self::either(Atom::Present(field.clone()).into(), value.clone().into(), Self::Absent)
            }
            Node::Any => Self::Free(field.clone()),
            Node::AtLeast(minimum) => Self::Free(field.clone().at_least(minimum)),
            Node::Text { regex, variable } => {
                let variable = variable.map(|name| Field::default().join(Segment::Variable(name.into())));
                Self::Free(variable.unwrap_or_else(|| field.clone()).within(Pattern::regex(regex)))
            }
            Node::Map { entries, is_open } => {
                let entries =
                    entries_of(entries).map(|(key, entry)| (key.clone(), Self::from_skeleton(entry, &field.key(key))));
                if is_open {
                    Self::Map(Map { entries: entries.collect(), open: Some(field.clone()) }.into())
                } else {
                    Self::map(entries)
                }
            }
            Node::List { items, is_open } => {
                let item = |(index, item)| Self::from_skeleton(item, &field.join(Segment::Required(index)));
                let required = List::of(required_items(items).enumerate().map(item));
                if is_open { required.concat(List::free(field)).into() } else { required.into() }
            }
        }
    }

    /// Whether it still has all that the attack needs.
    pub fn carries(&self, skeleton: &Value) -> Formula {
        match Node::of(skeleton) {
            Node::Absent => !self.is_present(),
            Node::Fixed(value) => self.equals(&value.clone().into()),
            Node::Optional(value) => (!self.is_present()).or(self.equals(&value.clone().into())),
            Node::Unchanged(_) | Node::Any | Node::AtLeast(_) => Formula::TRUE,
            Node::Text { regex, .. } => self.matches(&Pattern::regex(regex)),
            Node::Map { entries, .. } => {
                Formula::all(entries_of(entries).map(|(key, entry)| self.get(key).carries(entry)))
            }
            Node::List { items, .. } => {
                let list = self.items();
                Formula::all(required_items(items).map(|required| has_item(&list, required)))
            }
        }
    }
}

fn has_item(list: &List, required: &Value) -> Formula {
    // An item that is there on a condition stands for any that the attacker adds, and has been mutated like those.
    let stands_for_all = list.items.iter().any(|item| item.when != Formula::TRUE);
    if stands_for_all && list.items.iter().all(|item| item.value.carries(required) == Formula::FALSE) {
        return Formula::FALSE;
    }
    list.any(|item| item.carries(required))
}

/// Splits a skeleton into its shape, which is hashed, and an object with its fixed values, which is returned.
///
/// Two skeletons give a policy the same formula if their shapes are equal, and their objects agree on its read set.
pub fn split_skeleton(skeleton: &Value, shape: &mut impl Hasher) -> Value {
    let node = Node::of(skeleton);
    std::mem::discriminant(&node).hash(shape);
    match node {
        Node::Absent | Node::Any => Value::Null,
        Node::Fixed(value) | Node::Unchanged(value) | Node::Optional(value) => value.clone(),
        Node::AtLeast(minimum) => {
            minimum.hash(shape);
            Value::Null
        }
        Node::Text { regex, variable } => {
            (regex, variable).hash(shape);
            Value::Null
        }
        Node::Map { entries, is_open } => {
            (is_open, entries.len()).hash(shape);
            let mut split = |(key, entry): (&String, &Value)| {
                key.hash(shape);
                (key.clone(), split_skeleton(entry, shape))
            };
            entries_of(entries).map(&mut split).collect()
        }
        Node::List { items, is_open } => {
            (is_open, items.len()).hash(shape);
            items.iter().map(|item| split_skeleton(item, shape)).collect()
        }
    }
}
