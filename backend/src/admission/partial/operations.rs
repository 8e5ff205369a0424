//! The operations on partial values that the policy languages have in common.
//!
//! An operand of the wrong type gives `Absent`, an empty list or false. A language in which that is an error, or which
//! converts between types, must see to that itself.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use serde_json::Value;

use super::field::{Field, Segment};
use super::formula::{Atom, Cause, Formula};
use super::pattern::Pattern;
use super::value::{Item, List, Map, Partial, cause_of};
use crate::model::{Operator, Requirement, Selector};

impl Partial {
    pub fn get(&self, key: &str) -> Self {
        self.each(&mut |value| match value {
            Self::Known(known) => known.get(key).map_or(Self::Absent, |field| Self::Known(field.clone().into())),
            Self::Free(field) if field.domain().is_none() => Self::Free(field.key(key)),
            Self::Unknown(_) => value.clone(),
            Self::Map(map) => match (map.entries.get(key), &map.open) {
                (Some(entry), _) => entry.clone(),
                (None, Some(field)) => Self::Free(field.key(key)),
                (None, None) => Self::Absent,
            },
            _ => Self::Absent,
        })
    }

    pub fn at(&self, keys: &[&str]) -> Self {
        keys.iter().fold(self.clone(), |value, key| value.get(key))
    }

    /// The same map, with another value for the key.
    pub fn with_entry(&self, key: &str, value: Self) -> Self {
        let Some(mut map) = as_map(self) else { return Self::unknown_from([self]) };
        map.entries.insert(key.to_owned(), value);
        if map.open.is_some() { Self::Map(map.into()) } else { Self::map(map.entries) }
    }

    /// A map's entry or a list's item.
    pub fn index(&self, index: &Self) -> Self {
        index.each(&mut |index| match index.known() {
            Some(Value::String(key)) => self.get(key),
            Some(position) => self.each(&mut |list| match list.items().exact() {
                Some(mut items) => {
                    position.as_u64().and_then(|position| items.nth(position as usize)).cloned().unwrap_or(Self::Absent)
                }
                None => {
                    // The attacker may put any item there. The first is tried, so that the policy's tests on it show.
                    let unknown = Self::unknown_from([list]);
                    match list.items().items.into_iter().next() {
                        Some(first) if *position == 0 => Self::either(unknown.is_present(), first.value, unknown),
                        _ => unknown,
                    }
                }
            }),
            None => Self::unknown_from([index, self]),
        })
    }

    /// It is neither absent nor null.
    pub fn is_present(&self) -> Formula {
        self.test(&mut |value| match value {
            Self::Absent => Formula::FALSE,
            Self::Known(known) => (!known.is_null()).into(),
            Self::Free(field) if field.domain().is_none() => Atom::Present(field.clone()).into(),
            Self::Unknown(cause) => Formula::unknown(cause.clone()),
            _ => Formula::TRUE,
        })
    }

    pub fn or_else(&self, default: Self) -> Self {
        Self::either(self.is_present(), self.clone(), default)
    }

    pub fn is_true(&self) -> Formula {
        self.equals(&Value::Bool(true).into())
    }

    /// It is a text that matches.
    pub fn matches(&self, pattern: &Pattern) -> Formula {
        self.test(&mut |value| match value {
            Self::Known(known) => match known.as_str().map(|text| pattern.is_match(text)) {
                None => Formula::FALSE,
                Some(Some(is_match)) => is_match.into(),
                Some(None) => Formula::unknown("a regular expression that is not followed"),
            },
            Self::Free(field) => Atom::Matches(field.clone(), pattern.clone()).into(),
            Self::Unknown(cause) => Formula::unknown(cause.clone()),
            _ => Formula::FALSE,
        })
    }

    /// Equality of JSON values. An absent value equals null.
    pub fn equals(&self, other: &Self) -> Formula {
        self.test(&mut |left| other.test(&mut |right| equal(left, right)))
    }

    /// Whether the comparison of two numbers comes out in a way that is `wanted`.
    pub fn compare(&self, other: &Self, wanted: fn(Ordering) -> bool) -> Formula {
        let number = |value: &Self| value.known().and_then(Value::as_f64);
        self.test(&mut |left| {
            other.test(&mut |right| match (left, number(left), right, number(right)) {
                (_, Some(left), _, Some(right)) => left.partial_cmp(&right).is_some_and(wanted).into(),
                (Self::Length(list), _, _, Some(bound)) => length_is(list, bound, wanted),
                (_, Some(bound), Self::Length(list), _) => length_is(list, bound, |order| wanted(order.reverse())),
                (Self::Free(field), _, _, Some(bound)) if exceeds(field, bound) => wanted(Ordering::Greater).into(),
                (_, Some(bound), Self::Free(field), _) if exceeds(field, bound) => wanted(Ordering::Less).into(),
                _ => Formula::unknown(cause_of([left, right])),
            })
        })
    }

    /// The items of a list.
    pub fn items(&self) -> List {
        match self {
            Self::Known(known) => {
                List::of(known.as_array().into_iter().flatten().map(|item| Self::Known(item.clone().into())))
            }
            Self::Free(field) if field.domain().is_none() => List::free(field),
            Self::Unknown(cause) => List { items: Vec::new(), open: Some(cause.clone()) },
            Self::List(list) => (**list).clone(),
            Self::Either(condition, then, otherwise) => {
                then.items().only_if(condition).concat(otherwise.items().only_if(&!condition.clone()))
            }
            _ => List::default(),
        }
    }

    /// What `operation` makes of each key and value of a map.
    pub fn entries(&self, operation: &mut impl FnMut(Self, Self) -> Self) -> List {
        let text = |key: &str| Self::Known(Value::from(key).into());
        match self {
            Self::Known(known) => {
                let fields = known.as_object().into_iter().flatten();
                List::of(fields.map(|(key, field)| operation(text(key), Self::Known(field.clone().into()))))
            }
            Self::Free(field) if field.domain().is_none() => added_entry(field, operation),
            Self::Unknown(_) => self.items(),
            Self::Map(map) => {
                let mut list = List::default();
                for (key, value) in map.entries.iter().filter(|(_, value)| **value != Self::Absent) {
                    list.items.push(Item { when: value.is_present(), value: operation(text(key), value.clone()) });
                }
                map.open.iter().fold(list, |list, field| list.concat(added_entry(field, operation)))
            }
            Self::Either(condition, then, otherwise) => {
                let then = then.entries(operation).only_if(condition);
                then.concat(otherwise.entries(operation).only_if(&!condition.clone()))
            }
            _ => List::default(),
        }
    }

    /// Whether these labels match the selector.
    pub fn is_selected_by(&self, selector: &Selector) -> Formula {
        let has = |key: &str, value: &str| self.get(key).matches(&Pattern::exactly(value));
        let meets = |Requirement { key, operator, values }: &Requirement| match operator {
            Operator::In => Formula::any(values.iter().map(|value| has(key, value))),
            Operator::NotIn => !Formula::any(values.iter().map(|value| has(key, value))),
            Operator::Exists => self.get(key).is_present(),
            Operator::DoesNotExist => !self.get(key).is_present(),
            Operator::Gt | Operator::Lt => Formula::unknown(cause_of([&self.get(key)])),
        };
        let labels = selector.match_labels.iter().map(|(key, value)| has(key, value));
        Formula::all(labels.chain(selector.match_expressions.iter().map(meets)))
    }
}

/// Whether every value that the API server takes for the field is greater than the bound.
fn exceeds(field: &Field, bound: f64) -> bool {
    field.minimum().is_some_and(|minimum| minimum as f64 > bound)
}

fn added_entry(map: &Field, operation: &mut impl FnMut(Partial, Partial) -> Partial) -> List {
    let key = map.join(Segment::AddedKey);
    let value = operation(Partial::Free(key.clone()), Partial::Free(map.join(Segment::AddedValue)));
    List { items: vec![Item { when: Atom::Present(key).into(), value }], open: Some(Cause::Field(map.clone())) }
}

/// Neither operand has alternatives.
fn equal(left: &Partial, right: &Partial) -> Formula {
    use Partial::{Absent, Bool, Free, Known, Length, Unknown};
    let is_null = |value: &Partial| *value == Absent || value.known() == Some(&Value::Null);
    let unknown = || Formula::unknown(cause_of([left, right]));
    match (left, right) {
        _ if is_null(left) => !right.is_present(),
        _ if is_null(right) => !left.is_present(),
        (Known(one), Known(other)) if one.is_number() && other.is_number() => left.compare(right, Ordering::is_eq),
        (Known(one), Known(other)) => (one == other).into(),
        (Unknown(_), _) | (_, Unknown(_)) => unknown(),
        (Free(one), Free(other)) if one == other => Formula::TRUE,
        (Free(field), Known(known)) | (Known(known), Free(field)) => match &**known {
            // A field with a minimum is a number, and no smaller.
            other if field.minimum().is_some() && other.as_f64().is_none_or(|number| exceeds(field, number)) => {
                Formula::FALSE
            }
            Value::String(text) => Atom::Matches(field.clone(), Pattern::exactly(text)).into(),
            _ if field.domain().is_some() => Formula::FALSE,
            Value::Bool(_) | Value::Number(_) => Atom::Equals(field.clone(), (**known).clone()).into(),
            _ => unknown(),
        },
        (Free(_), _) | (_, Free(_)) => unknown(),
        (Bool(formula), other) | (other, Bool(formula)) => {
            let is = |wanted: bool| match other {
                Bool(other) if wanted => other.clone(),
                Bool(other) => !other.clone(),
                _ => (other.known() == Some(&Value::Bool(wanted))).into(),
            };
            formula.clone().if_else(is(true), is(false))
        }
        (Length(_), _) | (_, Length(_)) => left.compare(right, Ordering::is_eq),
        _ => match (as_map(left), as_map(right)) {
            (Some(one), Some(other)) => {
                let keys: BTreeSet<&String> = one.entries.keys().chain(other.entries.keys()).collect();
                let entries = keys.into_iter().map(|key| left.get(key).equals(&right.get(key)));
                let added = one.open.into_iter().chain(other.open).map(|field| !another_item(Cause::Field(field)));
                Formula::all(entries.chain(added))
            }
            (None, None) if is_list(left) && is_list(right) => equal_lists(&left.items(), &right.items(), unknown()),
            _ => Formula::FALSE,
        },
    }
}

fn another_item(cause: Cause) -> Formula {
    Atom::AnotherItem(cause).into()
}

fn as_map(value: &Partial) -> Option<Map> {
    match value {
        Partial::Map(map) => Some((**map).clone()),
        _ => {
            let keys = value.known()?.as_object()?.keys();
            Some(Map { entries: keys.map(|key| (key.clone(), value.get(key))).collect(), open: None })
        }
    }
}

fn is_list(value: &Partial) -> bool {
    matches!(value, Partial::List(_)) || value.known().is_some_and(Value::is_array)
}

/// Where the order is not known, equal lists must at least have the same items.
fn equal_lists(one: &List, other: &List, same_order: Formula) -> Formula {
    if let (Some(left), Some(right)) = (one.exact(), other.exact()) {
        let same_length = Formula::from(one.items.len() == other.items.len());
        return same_length.and(Formula::all(left.zip(right).map(|(left, right)| left.equals(right))));
    }
    let same_items = one.all(|item| other.contains(item)).and(other.all(|item| one.contains(item)));
    let is_empty = |list: &List| list.items.is_empty() && list.open.is_none();
    if is_empty(one) || is_empty(other) { same_items } else { same_items.and(same_order) }
}

/// Whether the list's length compares with the bound in a way that is `wanted`.
fn length_is(list: &List, bound: f64, wanted: impl Fn(Ordering) -> bool) -> Formula {
    let passes = |length: f64| length.partial_cmp(&bound).is_some_and(&wanted);
    let certain = list.items.iter().filter(|item| item.when == Formula::TRUE).count();
    let shortest = certain.max(1) as f64;
    let longest = if list.open.is_some() { f64::INFINITY } else { list.items.len() as f64 };
    // A comparison can change its answer only at the bound.
    let samples = [shortest, bound.clamp(shortest, longest.max(shortest)), longest.max(shortest)].map(passes);
    let when_not_empty = match samples {
        [true, true, true] => Formula::TRUE,
        [false, false, false] => Formula::FALSE,
        _ => Formula::unknown(cause_of([&Partial::Length(list.clone().into())])),
    };
    list.any(|_| Formula::TRUE).if_else(when_not_empty, passes(0.0).into())
}
