//! Operations on partial values, with JMESPath's notions of null and of truth.

use serde_json::Value;

use super::types::{JsonType, has_type, is_omitted_if_empty, required_keys, type_of};
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::error::EvalResult;
use crate::admission::partial::{Atom, Formula, Item, List, Map, Partial, Pattern};

/// What a call of the solver costs.
pub const SOLVER_STEPS: usize = 500;

pub fn null() -> Partial {
    Value::Null.into()
}

pub fn not_empty() -> Pattern {
    Pattern::regex("(?s).")
}

/// The result of a test on these values that is not followed.
pub fn undecided<'a>(operands: impl IntoIterator<Item = &'a Partial>) -> Formula {
    Partial::unknown_from(operands).is_present()
}

/// Replaces a formula by a constant if the domains of its fields decide it. Without that, the solver would have to find
/// this out again in each branch of a larger formula.
pub fn simplify(formula: Formula, budget: &Budget) -> Formula {
    let has_domain = |atom: &Atom| matches!(atom, Atom::Matches(field, _) if field.domain().is_some());
    if !formula.literals().into_iter().any(|(atom, _)| has_domain(atom)) || budget.spend(SOLVER_STEPS).is_err() {
        formula
    } else if !formula.is_satisfiable() {
        Formula::FALSE
    } else if !(!formula.clone()).is_satisfiable() {
        Formula::TRUE
    } else {
        formula
    }
}

/// Pays for the whole value, whose parts may be shared, so that no later walk of it is out of bounds.
pub fn charge_for(value: &Partial, budget: &Budget) -> EvalResult<()> {
    budget.nested(|| match value {
        Partial::Known(known) => budget.charge_for(known),
        Partial::Map(map) => map.entries.values().try_for_each(|entry| charge_for(entry, budget)),
        Partial::List(list) | Partial::Length(list) => {
            list.items.iter().try_for_each(|item| charge_for(&item.value, budget))
        }
        Partial::Either(_, then, otherwise) => charge_for(then, budget).and_then(|()| charge_for(otherwise, budget)),
        Partial::Absent | Partial::Free(_) | Partial::Unknown(_) | Partial::Bool(_) => Ok(()),
    })
}

/// A map's entry. Labels and annotations are absent unless there is at least one.
pub fn member(map: &Partial, key: &str) -> Partial {
    map.get(key).each(&mut |value| {
        let Partial::Map(inner) = value else { return value.clone() };
        let Some(field) = inner.open.as_ref().filter(|field| is_omitted_if_empty(field)) else { return value.clone() };
        if inner.entries.is_empty() {
            return Partial::Free(field.clone());
        }
        let has_listed_entry = Formula::any(inner.entries.values().map(Partial::is_present));
        Partial::either(has_listed_entry.or(Atom::Present(field.clone()).into()), value.clone(), Partial::Absent)
    })
}

/// Whether a map has the entry that [`member`] gave, even if that is null.
pub fn exists(entry: &Partial) -> Formula {
    entry.test(&mut |entry| if entry.known().is_some() { Formula::TRUE } else { entry.is_present() })
}

pub fn is_truthy(value: &Partial) -> Formula {
    value.test(&mut |value| match value {
        Partial::Known(known) => Formula::from(match &**known {
            Value::Null => false,
            Value::Bool(truth) => *truth,
            Value::Number(_) => true,
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => !fields.is_empty(),
        }),
        Partial::Bool(formula) => formula.clone(),
        Partial::Length(_) => Formula::TRUE,
        Partial::List(list) => list.any(|_| Formula::TRUE),
        Partial::Map(_) => value.entries(&mut |key, _| key).any(|_| Formula::TRUE),
        Partial::Free(field) => match type_of(field) {
            Some(JsonType::Text) => value.matches(&not_empty()),
            Some(JsonType::List) => value.is_present().and(value.items().any(|_| Formula::TRUE)),
            _ => value.is_present().and(undecided([value])),
        },
        Partial::Absent | Partial::Unknown(_) | Partial::Either(..) => value.is_present(),
    })
}

/// A list's items. If the list is open, an item that is not certain to be there stands for those that are not listed.
pub fn items(list: &Partial) -> List {
    if let Partial::Either(condition, then, otherwise) = list {
        return items(then).only_if(condition).concat(items(otherwise).only_if(&!condition.clone()));
    }
    let mut list = list.items().map(with_required_keys);
    if let Some(cause) = &list.open
        && list.items.iter().all(|item| item.when == Formula::TRUE)
    {
        list.items.push(Item { when: Formula::unknown(cause.clone()), value: Partial::Unknown(cause.clone()) });
    }
    list
}

fn with_required_keys(item: &Partial) -> Partial {
    match item {
        Partial::Free(field) if type_of(field) == Some(JsonType::Map) => {
            let entry = |key: &&str| ((*key).to_owned(), Partial::Free(field.key(key).within(not_empty())));
            let entries = required_keys(field).iter().map(entry).collect();
            Partial::Map(Map { entries, open: Some(field.clone()) }.into())
        }
        _ => item.clone(),
    }
}

/// A list's items, or else the value itself.
pub fn spread(value: &Partial) -> List {
    if let Partial::Either(condition, then, otherwise) = value {
        return spread(then).only_if(condition).concat(spread(otherwise).only_if(&!condition.clone()));
    }
    let is_list = has_type(value, JsonType::List);
    let itself = match value {
        Partial::Free(field) if type_of(field) == Some(JsonType::List) => null(),
        _ => value.clone(),
    };
    items(value).only_if(&is_list).concat(List::of([itself]).only_if(&!is_list))
}

/// A list of the value, or an empty one if that is null.
pub fn unless_null(value: &Partial) -> List {
    match value {
        Partial::Either(condition, then, otherwise) if otherwise.is_present() == Formula::FALSE => {
            unless_null(then).only_if(condition)
        }
        _ => List::of([value.clone()]).only_if(&value.is_present()),
    }
}

/// Whether an operation fails on any item of a list that [`items`] gave. `errors` has the condition for each listed item.
pub fn any_error(list: &List, errors: &[Formula]) -> Formula {
    let pairs = || list.items.iter().zip(errors);
    let of_listed = Formula::any(pairs().map(|(item, error)| item.when.clone().and(error.clone())));
    let others_may_fail = pairs().any(|(item, error)| item.when != Formula::TRUE && *error != Formula::FALSE);
    match list.open.clone() {
        Some(cause) if others_may_fail => of_listed.or(Atom::AnotherItem(cause).into()),
        _ => of_listed,
    }
}
