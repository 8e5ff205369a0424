//! A JSON value of which some parts are not known.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::field::{Field, Segment};
use super::formula::{Atom, Cause, Formula};
use crate::redact::has_marker;

/// A value with more alternatives than this is unknown.
const MAX_ALTERNATIVES: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub enum Partial {
    /// There is no such field or item.
    Absent,
    /// No part of it is free or redacted.
    Known(Arc<Value>),
    /// The attacker chooses it, and may leave it out unless it has a [domain](Field::domain).
    Free(Field),
    /// It may be anything, or absent.
    Unknown(Cause),
    Bool(Formula),
    Map(Arc<Map>),
    List(Arc<List>),
    /// The number of items in the list.
    Length(Arc<List>),
    /// The first if the formula holds, and else the second.
    Either(Formula, Arc<Partial>, Arc<Partial>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Map {
    /// An entry may be [`Partial::Absent`], which rules its key out.
    pub entries: BTreeMap<String, Partial>,
    /// The map's own place, if the attacker may add other entries.
    pub open: Option<Field>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct List {
    pub items: Vec<Item>,
    /// Why it may have other items too. The order of an open list is not known.
    pub open: Option<Cause>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    /// The condition under which the list has it.
    pub when: Formula,
    pub value: Partial,
}

/// A redacted text becomes an unknown.
impl From<Value> for Partial {
    fn from(value: Value) -> Self {
        match value {
            _ if !has_marker(&value) => Self::Known(value.into()),
            Value::Array(items) => List::of(items.into_iter().map(Self::from)).into(),
            Value::Object(fields) => Self::map(fields.into_iter().map(|(key, field)| (key, field.into()))),
            _ => Self::unknown("a redacted value"),
        }
    }
}

impl From<Formula> for Partial {
    fn from(formula: Formula) -> Self {
        match formula.constant() {
            Some(value) => Self::Known(Arc::new(value.into())),
            None => Self::Bool(formula),
        }
    }
}

impl From<List> for Partial {
    fn from(list: List) -> Self {
        let known = list.exact().and_then(|items| items.map(|item| item.known().cloned()).collect::<Option<Value>>());
        match known {
            Some(items) => Self::Known(items.into()),
            None => Self::List(list.into()),
        }
    }
}

impl Partial {
    pub fn unknown(cause: impl Into<Cause>) -> Self {
        Self::Unknown(cause.into())
    }

    /// The result of an operation that is not followed. It takes its cause from the first operand that has one.
    pub fn unknown_from<'a>(operands: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::Unknown(cause_of(operands))
    }

    /// A map with exactly these entries.
    pub fn map(entries: impl IntoIterator<Item = (String, Self)>) -> Self {
        let entries: BTreeMap<String, Self> = entries.into_iter().filter(|(_, value)| *value != Self::Absent).collect();
        let known = entries.iter().map(|(key, value)| Some((key.clone(), value.known()?.clone())));
        match known.collect::<Option<Value>>() {
            Some(object) => Self::Known(object.into()),
            None => Self::Map(Map { entries, open: None }.into()),
        }
    }

    pub fn either(condition: Formula, then: Self, otherwise: Self) -> Self {
        match condition.constant() {
            Some(true) => then,
            Some(false) => otherwise,
            None if then == otherwise && matches!(then, Self::Absent | Self::Known(_)) => then,
            None if then.alternatives() + otherwise.alternatives() > MAX_ALTERNATIVES => {
                Self::unknown_from([&Self::Bool(condition)])
            }
            None => Self::Either(condition, then.into(), otherwise.into()),
        }
    }

    pub fn known(&self) -> Option<&Value> {
        match self {
            Self::Known(value) => Some(value),
            _ => None,
        }
    }

    /// The first thing that keeps it from being known.
    pub fn cause(&self) -> Option<Cause> {
        match self {
            Self::Absent | Self::Known(_) => None,
            Self::Free(field) => Some(Cause::Field(field.clone())),
            Self::Unknown(cause) => Some(cause.clone()),
            Self::Bool(formula) | Self::Either(formula, ..) => formula.cause(),
            Self::Map(map) => map.open.clone().map(Cause::Field).or_else(|| map.entries.values().find_map(Self::cause)),
            Self::List(list) | Self::Length(list) => list
                .open
                .clone()
                .or_else(|| list.items.iter().find_map(|item| item.when.cause().or(item.value.cause()))),
        }
    }

    /// Applies the operation to each alternative.
    pub fn each(&self, operation: &mut impl FnMut(&Self) -> Self) -> Self {
        match self {
            Self::Either(condition, then, otherwise) => {
                Self::either(condition.clone(), then.each(operation), otherwise.each(operation))
            }
            _ => operation(self),
        }
    }

    /// Applies the test to each alternative.
    pub fn test(&self, test: &mut impl FnMut(&Self) -> Formula) -> Formula {
        match self {
            Self::Either(condition, then, otherwise) => {
                condition.clone().if_else(then.test(test), otherwise.test(test))
            }
            _ => test(self),
        }
    }

    fn alternatives(&self) -> usize {
        match self {
            Self::Either(_, then, otherwise) => then.alternatives() + otherwise.alternatives(),
            _ => 1,
        }
    }
}

pub(super) fn cause_of<'a>(operands: impl IntoIterator<Item = &'a Partial>) -> Cause {
    operands.into_iter().find_map(Partial::cause).unwrap_or_else(|| "an operation that is not followed".into())
}

impl List {
    /// A list of exactly these items, in this order.
    pub fn of(values: impl IntoIterator<Item = Partial>) -> Self {
        Self { items: values.into_iter().map(|value| Item { when: Formula::TRUE, value }).collect(), open: None }
    }

    /// A list that is wholly the attacker's choice. It has one item that stands for any that they add, so that a
    /// policy's tests on such items show in its formula.
    pub fn free(field: &Field) -> Self {
        let added = field.join(Segment::AddedItem);
        let item = Item { when: Atom::Present(added.clone()).into(), value: Partial::Free(added) };
        Self { items: vec![item], open: Some(Cause::Field(field.clone())) }
    }

    /// The items, if their number and order are known.
    pub fn exact(&self) -> Option<impl Iterator<Item = &Partial>> {
        let is_exact = self.open.is_none() && self.items.iter().all(|item| item.when == Formula::TRUE);
        is_exact.then(|| self.items.iter().map(|item| &item.value))
    }

    pub fn any(&self, mut test: impl FnMut(&Partial) -> Formula) -> Formula {
        let listed = self.items.iter().map(|item| item.when.clone().and(test(&item.value)));
        let others = self.open.clone().map(|cause| Atom::AnotherItem(cause).into());
        Formula::any(listed.chain(others))
    }

    pub fn all(&self, mut test: impl FnMut(&Partial) -> Formula) -> Formula {
        !self.any(|value| !test(value))
    }

    pub fn contains(&self, wanted: &Partial) -> Formula {
        self.any(|value| value.equals(wanted))
    }

    pub fn map(&self, mut operation: impl FnMut(&Partial) -> Partial) -> Self {
        self.flat_map(|value| Self::of([operation(value)]))
    }

    pub fn flat_map(&self, mut operation: impl FnMut(&Partial) -> Self) -> Self {
        let parts = self.items.iter().map(|item| operation(&item.value).only_if(&item.when));
        parts.fold(Self { items: Vec::new(), open: self.open.clone() }, Self::concat)
    }

    pub fn concat(mut self, other: Self) -> Self {
        self.items.extend(other.items);
        Self { items: self.items, open: self.open.or(other.open) }
    }

    /// The list if the condition holds, and else an empty one.
    pub fn only_if(self, condition: &Formula) -> Self {
        if *condition == Formula::FALSE {
            return Self::default();
        }
        let items = self.items.into_iter().map(|item| Item { when: condition.clone().and(item.when), ..item });
        Self { items: items.collect(), open: self.open }
    }

    pub fn length(self) -> Partial {
        match self.exact().map(Iterator::count) {
            Some(count) => Partial::Known(Arc::new(count.into())),
            None => Partial::Length(self.into()),
        }
    }
}
