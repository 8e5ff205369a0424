//! The value of a CEL expression on a partial request.

use std::rc::Rc;

use serde_json::{Number, Value};

use super::truth::Truth;
use crate::admission::lang::cel::budget::Budget;
use crate::admission::lang::cel::error::{EvalError, MAX_DEPTH};
use crate::admission::lang::cel::value::{Evaluated, Key, Val};
use crate::admission::partial::{Formula, List, Partial};

/// Work on a formula is cheap, so this many of its atoms count as one step.
const ATOMS_PER_STEP: usize = 4;

#[derive(Clone, Debug)]
pub enum Term {
    Known(Val),
    /// JSON that is not wholly known. [`Partial::Unknown`] also stands for a value of any of CEL's other types.
    Data(Partial),
    /// An optional that is not wholly known. It is empty where the value is absent.
    Optional(Partial),
}

impl From<Val> for Term {
    fn from(value: Val) -> Self {
        if value.require_known().is_ok() { Self::Known(value) } else { Self::Data(to_partial(&value)) }
    }
}

impl From<Partial> for Term {
    fn from(value: Partial) -> Self {
        match value.known() {
            Some(known) => Val::from(known).into(),
            None => Self::Data(value),
        }
    }
}

impl From<Formula> for Term {
    fn from(formula: Formula) -> Self {
        Partial::from(formula).into()
    }
}

impl Term {
    pub fn optional(value: Partial) -> Self {
        match &value {
            Partial::Absent => Self::Known(Val::optional(None)),
            Partial::Known(known) => Self::Known(Val::optional(Some(Val::from(&**known)))),
            _ => Self::Optional(value),
        }
    }

    /// A map that is not wholly known is followed only if its keys are strings.
    pub fn map(entries: Vec<(Key, Self)>) -> Self {
        let known = entries.iter().map(|(key, value)| Some((key.clone(), value.known()?.clone())));
        match known.collect::<Option<_>>() {
            Some(entries) => Self::Known(Val::Map(Rc::new(entries))),
            None => partial_map(entries.iter().map(|(key, value)| (key, value.to_partial()))).into(),
        }
    }

    pub fn known(&self) -> Option<&Val> {
        match self {
            Self::Known(value) => Some(value),
            _ => None,
        }
    }

    /// Whatever is not JSON becomes unknown.
    pub fn to_partial(&self) -> Partial {
        match self {
            Self::Known(value) => to_partial(value),
            Self::Data(value) => value.clone(),
            Self::Optional(value) => Partial::unknown_from([value]),
        }
    }

    /// The content of an optional. `None` if it is not known to be one.
    pub fn optional_content(&self) -> Option<Partial> {
        match self {
            Self::Known(Val::Optional(content)) => Some(content.as_deref().map_or(Partial::Absent, to_partial)),
            Self::Optional(content) => Some(content.clone()),
            _ => None,
        }
    }

    /// Charges for the whole value. Parts are shared, so a value that took little to build can be huge.
    pub fn charge(&self, budget: &mut Budget) -> Evaluated<()> {
        match self {
            Self::Known(value) => budget.charge_value(value).map(drop),
            Self::Data(value) | Self::Optional(value) => charge_partial(value, 0, budget),
        }
    }
}

/// A value, and the condition under which computing it raises no error. Elsewhere the value means nothing.
#[derive(Clone, Debug)]
pub struct Fallible {
    pub value: Term,
    pub succeeds: Formula,
}

impl Fallible {
    pub fn ok(value: impl Into<Term>) -> Self {
        Self { value: value.into(), succeeds: Formula::TRUE }
    }

    pub fn error() -> Self {
        Self { value: Term::Data(Partial::Absent), succeeds: Formula::FALSE }
    }

    /// Any value, or an error.
    pub fn unknown_from<'a>(operands: impl IntoIterator<Item = &'a Partial>) -> Self {
        let value = Partial::unknown_from(operands);
        Self { succeeds: value.is_present(), value: Term::Data(value) }
    }

    /// It also fails where the condition does not hold.
    pub fn requiring(self, condition: Formula) -> Self {
        Self { value: self.value, succeeds: condition.and(self.succeeds) }
    }

    /// CEL's `?:`.
    pub fn choose(condition: Truth, then: Self, otherwise: Self) -> Self {
        let is_then = condition.value();
        let succeeds = condition.is_true.and(then.succeeds).or(condition.is_false.and(otherwise.succeeds));
        Self { value: either(is_then, then.value, otherwise.value), succeeds }
    }

    /// A choice whose condition cannot fail.
    pub fn either(condition: Formula, then: Self, otherwise: Self) -> Self {
        let succeeds = condition.clone().if_else(then.succeeds, otherwise.succeeds);
        Self { value: either(condition, then.value, otherwise.value), succeeds }
    }

    /// Anything but a boolean is an error.
    pub fn to_truth(&self) -> Truth {
        let is = |wanted: bool| match &self.value {
            Term::Known(value) => (value.to_bool() == Ok(wanted)).into(),
            Term::Data(value) => value.equals(&Value::Bool(wanted).into()),
            Term::Optional(_) => Formula::FALSE,
        };
        Truth { is_true: is(true), is_false: is(false) }.requiring(&self.succeeds)
    }
}

impl From<Truth> for Fallible {
    fn from(truth: Truth) -> Self {
        Self { succeeds: truth.succeeds(), value: truth.value().into() }
    }
}

impl From<EvalError> for Fallible {
    fn from(error: EvalError) -> Self {
        match error {
            EvalError::Runtime(_) => Self::error(),
            EvalError::Unknown(_) => {
                Self::unknown_from([&Partial::unknown("a CEL expression that cannot be evaluated here")])
            }
        }
    }
}

fn either(condition: Formula, then: Term, otherwise: Term) -> Term {
    match (condition.constant(), then.optional_content(), otherwise.optional_content()) {
        (Some(true), ..) => then,
        (Some(false), ..) => otherwise,
        (None, Some(then), Some(otherwise)) => Term::optional(Partial::either(condition, then, otherwise)),
        (None, ..) => Partial::either(condition, then.to_partial(), otherwise.to_partial()).into(),
    }
}

fn to_partial(value: &Val) -> Partial {
    match value {
        Val::Null => Value::Null.into(),
        Val::Bool(flag) => Value::from(*flag).into(),
        Val::Int(number) => Value::from(*number).into(),
        Val::Double(number) => Number::from_f64(*number).map_or_else(not_json, |number| Value::Number(number).into()),
        Val::Text(text) => Value::from(&**text).into(),
        Val::List(items) => List::of(items.iter().map(to_partial)).into(),
        Val::Map(entries) => partial_map(entries.iter().map(|(key, entry)| (key, to_partial(entry)))),
        Val::Redacted(_) => Partial::unknown("a redacted value"),
        Val::Hidden(_) => Partial::unknown("who sends the request"),
        _ => not_json(),
    }
}

fn partial_map<'a>(entries: impl Iterator<Item = (&'a Key, Partial)>) -> Partial {
    let entries = entries.map(|(key, value)| match key {
        Key::Text(key) => Some((key.to_string(), value)),
        _ => None,
    });
    entries.collect::<Option<Vec<_>>>().map_or_else(not_json, Partial::map)
}

fn not_json() -> Partial {
    Partial::unknown("a CEL value that is not JSON")
}

pub fn charge_formula(formula: &Formula, budget: &mut Budget) -> Evaluated<()> {
    budget.charge(formula.atom_count() / ATOMS_PER_STEP)
}

fn charge_partial(value: &Partial, depth: usize, budget: &mut Budget) -> Evaluated<()> {
    if depth > MAX_DEPTH {
        return Err(EvalError::too_deep());
    }
    budget.charge(1)?;
    match value {
        Partial::Absent | Partial::Free(_) | Partial::Unknown(_) => Ok(()),
        Partial::Known(known) => budget.charge_value(&Val::from(&**known)).map(drop),
        Partial::Bool(formula) => charge_formula(formula, budget),
        Partial::Map(map) => map.entries.values().try_for_each(|entry| charge_partial(entry, depth + 1, budget)),
        Partial::List(list) | Partial::Length(list) => list.items.iter().try_for_each(|item| {
            charge_formula(&item.when, budget)?;
            charge_partial(&item.value, depth + 1, budget)
        }),
        Partial::Either(condition, then, otherwise) => {
            charge_formula(condition, budget)?;
            charge_partial(then, depth + 1, budget)?;
            charge_partial(otherwise, depth + 1, budget)
        }
    }
}
