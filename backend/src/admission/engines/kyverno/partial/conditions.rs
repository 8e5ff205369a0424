//! The conditions of `preconditions`, `deny` and exceptions.

use std::cmp::Ordering;

use serde_json::Value;

use super::scalar::{by_cases, is_amount, matches_wildcard, only_for_amounts, only_for_wildcards};
use super::scope::PartialScope;
use super::substitution::substitute;
use crate::admission::engines::kyverno::exception::Exception;
use crate::admission::engines::kyverno::{conditions, scalar};
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::partial::evaluated::formula_of;
use crate::admission::lang::jmespath::partial::types::{JsonType, has_type, is_free_text};
use crate::admission::lang::jmespath::partial::values::{items, simplify, undecided};
use crate::admission::lang::jmespath::wildcard;
use crate::admission::partial::{Formula, List, Partial, Pattern};

/// What comparing two values costs.
const STEPS_PER_COMPARISON: usize = 16;

pub struct Tested {
    /// It means nothing where `error` holds.
    pub holds: Formula,
    pub error: Formula,
}

impl Tested {
    pub fn holds_without_error(self) -> Formula {
        self.holds.and(!self.error)
    }

    fn negated(self) -> Self {
        Self { holds: !self.holds, ..self }
    }

    /// Kyverno stops at the first that holds, and so meets no error after it.
    fn any(tests: Vec<Self>) -> Self {
        let none = Self { holds: Formula::FALSE, error: Formula::FALSE };
        tests.into_iter().rfold(none, |later, test| Self {
            error: test.error.or((!test.holds.clone()).and(later.error)),
            holds: test.holds.or(later.holds),
        })
    }

    fn all(tests: Vec<Self>) -> Self {
        Self::any(tests.into_iter().map(Self::negated).collect()).negated()
    }
}

/// An exception that names the rule, with the condition under which it matches the request.
pub type Excepted<'a> = (Formula, &'a Exception);

pub fn exception_holds((matches, exception): &Excepted<'_>, scope: &PartialScope<'_>) -> Formula {
    matches.clone().and(hold(&exception.conditions, scope).holds_without_error())
}

/// Whether a plain list, or the lists `any` and `all`, hold. No conditions at all do.
pub fn hold(conditions: &Value, scope: &PartialScope<'_>) -> Tested {
    let test_each = |list: &Vec<Value>| list.iter().map(|condition| test(condition, scope)).collect();
    let lists = [
        conditions["any"].as_array().map(test_each).map(Tested::any),
        conditions["all"].as_array().map(test_each).map(Tested::all),
        conditions.as_array().map(test_each).map(Tested::all),
    ];
    Tested::all(lists.into_iter().flatten().collect())
}

fn test(condition: &Value, scope: &PartialScope<'_>) -> Tested {
    let key = substitute(&condition["key"], scope);
    let value = substitute(&condition["value"], scope);
    let operator = condition["operator"].as_str().unwrap_or_default().to_lowercase();
    let budget = scope.budget();
    let holds =
        by_cases(&key.value, &mut |key| by_cases(&value.value, &mut |value| compare(&operator, key, value, budget)));
    // The API server stores no policy with an unknown operator, but this does not rely on that.
    let has_operator = formula_of(conditions::compare(&operator, &Value::Null, &Value::Null, budget).map(|_| true));
    Tested { holds: simplify(holds, budget), error: Formula::any([key.error, value.error, !has_operator]) }
}

fn compare(operator: &str, key: &Partial, value: &Partial, budget: &Budget) -> Formula {
    if let Err(error) = budget.spend(STEPS_PER_COMPARISON) {
        return formula_of(Err(error));
    }
    if let (Some(key), Some(value)) = (key.known(), value.known()) {
        return formula_of(conditions::compare(operator, key, value, budget));
    }
    match operator {
        _ if key.known() == Some(&Value::Null) => Formula::FALSE,
        _ if matches!(key, Partial::Unknown(_)) => undecided([key]),
        "equal" | "equals" => equals(key, value),
        "notequal" | "notequals" => !equals(key, value),
        "greaterthan" => compare_length(key, value, Ordering::is_gt),
        "greaterthanorequals" => compare_length(key, value, Ordering::is_ge),
        "lessthan" => compare_length(key, value, Ordering::is_lt),
        "lessthanorequals" => compare_length(key, value, Ordering::is_le),
        "in" | "notin" | "anyin" | "anynotin" | "allin" | "allnotin" => {
            membership(operator, key, value, budget).unwrap_or_else(|| undecided([key, value]))
        }
        _ => undecided([key, value]),
    }
}

/// Compares the length of a list with a number, which may be written as text.
fn compare_length(key: &Partial, value: &Partial, wanted: fn(Ordering) -> bool) -> Formula {
    let as_number = |side: &Partial| match side {
        Partial::Length(_) => Some(side.clone()),
        _ => Some(Value::from(scalar::as_number(side.known()?)?).into()),
    };
    match (as_number(key), as_number(value)) {
        (Some(key), Some(value)) => key.compare(&value, wanted),
        _ => undecided([key, value]),
    }
}

/// A value that is text is a pattern for the key, unless the key is a duration or a quantity.
fn equals(key: &Partial, value: &Partial) -> Formula {
    match (key.known(), value.known()) {
        (_, Some(Value::String(pattern))) if is_free_text(key) => {
            let matches = matches_wildcard(key, pattern);
            if is_amount(pattern) {
                matches.or(only_for_amounts(key))
            } else if wildcard::has_wildcard(pattern) {
                matches.and(!only_for_amounts(key))
            } else {
                matches
            }
        }
        (_, Some(Value::Number(_))) if is_free_text(key) => only_for_amounts(key),
        (_, Some(_)) if is_free_text(key) => Formula::FALSE,
        (Some(Value::String(text)), _) if is_free_text(value) => {
            let as_amounts = if is_amount(text) { only_for_amounts(value) } else { Formula::FALSE };
            Formula::any([value.matches(&Pattern::exactly(text)), only_for_wildcards(value), as_amounts])
        }
        (Some(Value::Bool(_) | Value::Array(_) | Value::Object(_)), _) => key.equals(value),
        (Some(Value::Number(_)), _) => compare_length(key, value, Ordering::is_eq),
        (_, Some(Value::Bool(_))) => key.equals(value),
        _ => match key {
            Partial::Length(_) => compare_length(key, value, Ordering::is_eq),
            Partial::List(_) | Partial::Map(_) => key.equals(value),
            _ => undecided([key, value]),
        },
    }
}

/// Whether a case of a value, as [`by_cases`] gives it, has the type. Absent if that is not known.
fn is_a(value: &Partial, wanted: JsonType) -> Option<bool> {
    let has_it = has_type(value, wanted);
    if matches!(value, Partial::Free(_)) && has_it == value.is_present() { Some(true) } else { has_it.constant() }
}

/// The operators on sets. Absent where they are not followed.
fn membership(operator: &str, key: &Partial, value: &Partial, budget: &Budget) -> Option<Formula> {
    if is_a(key, JsonType::Map)? || value.known() == Some(&Value::Null) {
        return Some(Formula::FALSE);
    }
    let is_deprecated = matches!(operator, "in" | "notin");
    let key_is_list = is_a(key, JsonType::List)?;
    let keys = if key_is_list { items(key) } else { List::of([key.clone()]) };
    let text = value.known().and_then(Value::as_str);
    let members = match text {
        Some(text) => members_of_text(text, is_deprecated)?,
        None if is_a(value, JsonType::List)? => items(value),
        None => return None,
    };
    let is_exact = if key_is_list { is_deprecated } else { text.is_some() };
    let is_member = |key: &Partial| {
        let is_listed = members.any(|member| is_same(key, member, is_exact, budget));
        // A key that stands alone is also compared with the whole text.
        let is_whole_text = match text {
            Some(text) if !key_is_list && is_free_text(key) => matches_wildcard(key, text),
            Some(_) if !key_is_list => undecided([key]),
            Some(text) => key.matches(&Pattern::exactly(text)).and(undecided([key])),
            None => Formula::FALSE,
        };
        simplify(is_listed.or(is_whole_text), budget)
    };
    Some(match operator {
        "anyin" => keys.any(is_member),
        "in" | "allin" => keys.all(is_member),
        "notin" | "anynotin" => !keys.all(is_member),
        _ => !keys.any(is_member),
    })
}

/// A text is a list in JSON, or else the only member.
fn members_of_text(text: &str, is_deprecated: bool) -> Option<List> {
    if scalar::range(text, "-").is_some() {
        return None;
    }
    let members = match serde_json::from_str::<Value>(text) {
        Ok(list) => serde_json::from_value::<Vec<String>>(list).ok()?,
        Err(_) if is_deprecated => return None,
        Err(_) => vec![text.to_owned()],
    };
    Some(List::of(members.into_iter().map(|member| Value::from(member).into())))
}

/// Unless the comparison is exact, each of the two is a pattern for the other.
fn is_same(key: &Partial, member: &Partial, is_exact: bool, budget: &Budget) -> Formula {
    let cases_are_same = |key: &Partial, member: &Partial| {
        if let Err(error) = budget.spend(STEPS_PER_COMPARISON) {
            return formula_of(Err(error));
        }
        let (known, free) = match (key.known().map(conditions::printed), member.known().map(conditions::printed)) {
            (Some(key), Some(member)) => return formula_of(conditions::is_same(&key, &member, is_exact, budget)),
            (Some(known), None) if is_free_text(member) => (known, member),
            (None, Some(known)) if is_free_text(key) => (known, key),
            _ => return undecided([key, member]),
        };
        if is_exact {
            free.matches(&Pattern::exactly(&known))
        } else {
            matches_wildcard(free, &known).or(only_for_wildcards(free))
        }
    };
    by_cases(key, &mut |key| by_cases(member, &mut |member| cases_are_same(key, member)))
}
