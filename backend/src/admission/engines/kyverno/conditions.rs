//! The conditions of `preconditions`, `deny` and exceptions: a key, an operator and a value.

use std::cmp::Ordering;

use serde_json::Value;

use super::scalar;
use super::scalar::{Operator, as_number, order_quantities};
use super::scope::Scope;
use super::substitution::substitute;
use crate::admission::lang::cel::Quantity;
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::duration;
use crate::admission::lang::jmespath::error::{EvalError, EvalResult, all, any, require_unredacted};
use crate::admission::lang::jmespath::variables::Variables;

/// Whether a plain list, or the lists `any` and `all`, hold. No conditions at all do. `messages` gains the `message` of each
/// condition that holds.
pub fn hold<'c>(conditions: &'c Value, scope: Scope<'_>, messages: &mut Vec<&'c str>) -> EvalResult<bool> {
    let mut test = |condition: &'c Value| {
        let holds = holds(condition, scope)?;
        if holds {
            messages.extend(condition["message"].as_str());
        }
        Ok(holds)
    };
    let lists = [(true, &conditions["any"]), (false, &conditions["all"]), (false, conditions)];
    all(lists, |(needs_one, list)| match list.as_array() {
        Some(list) if needs_one => any(list, &mut test),
        Some(list) => all(list, &mut test),
        None => Ok(true),
    })
}

fn holds(condition: &Value, scope: Scope<'_>) -> EvalResult<bool> {
    let key = &substitute(&condition["key"], scope)?;
    let value = &substitute(&condition["value"], scope)?;
    require_unredacted(key)?;
    require_unredacted(value)?;
    compare(condition["operator"].as_str().unwrap_or_default(), key, value, scope.budget())
}

pub fn compare(operator: &str, key: &Value, value: &Value, budget: &Budget) -> EvalResult<bool> {
    let name = operator.to_lowercase();
    let (order, comparison) = match name.strip_prefix("duration") {
        Some(comparison) => (as_duration(key).zip(as_duration(value)).map(|(key, value)| key.cmp(&value)), comparison),
        None => (order(key, value), name.as_str()),
    };
    let ordered = |operator: Operator| Ok(order.is_some_and(|order| operator.accepts(order)));
    match comparison {
        "equal" | "equals" => equals(key, value, budget),
        "notequal" | "notequals" => Ok(!key.is_null() && !equals(key, value, budget)?),
        "greaterthan" => ordered(Operator::Greater),
        "greaterthanorequals" => ordered(Operator::GreaterOrEqual),
        "lessthan" => ordered(Operator::Less),
        "lessthanorequals" => ordered(Operator::LessOrEqual),
        "in" | "notin" | "anyin" | "anynotin" | "allin" | "allnotin" => {
            let wanted = !comparison.ends_with("notin");
            let Some(found) = memberships(comparison, key, value, budget)? else { return Ok(false) };
            let needs_one = comparison.starts_with("any") || comparison == "notin";
            Ok(if needs_one { found.contains(&wanted) } else { !found.contains(&!wanted) })
        }
        _ => Err(EvalError::Error(format!("there is no operator `{operator}`"))),
    }
}

/// A number counts seconds.
fn as_duration(value: &Value) -> Option<i128> {
    match value {
        Value::String(text) => duration::parse(text),
        _ => Some(i128::from(value.as_f64()? as i64) * duration::SECOND),
    }
}

/// At least one side must spell a duration, and `0` does not.
fn order_durations(key: &Value, value: &Value) -> Option<Ordering> {
    let has_unit = (key.is_string() || value.is_string()) && key != "0" && value != "0";
    if has_unit { Some(as_duration(key)?.cmp(&as_duration(value)?)) } else { None }
}

fn order(key: &Value, value: &Value) -> Option<Ordering> {
    let texts = || key.as_str().zip(value.as_str());
    let quantities = || texts().and_then(|(key, value)| order_quantities(key, value));
    let numbers = || as_number(key)?.partial_cmp(&as_number(value)?);
    let version = |text| semver::Version::parse(text).ok();
    let versions = || texts().and_then(|(key, value)| Some(version(key)?.cmp_precedence(&version(value)?)));
    order_durations(key, value).or_else(quantities).or_else(numbers).or_else(versions)
}

fn equals(key: &Value, value: &Value, budget: &Budget) -> EvalResult<bool> {
    match key {
        Value::Null => Ok(false),
        Value::Number(number) => Ok(number.as_f64() == as_number(value)),
        Value::String(text) => match (order_durations(key, value), Quantity::parse(text), value.as_str()) {
            (Some(order), ..) => Ok(order.is_eq()),
            (None, Some(_), Some(other)) => Ok(order_quantities(text, other).is_some_and(Ordering::is_eq)),
            (None, None, Some(pattern)) => budget.wildcard(pattern, text),
            (None, _, None) => Ok(false),
        },
        _ => Ok(key == value),
    }
}

/// As Go prints it, which is how the members of sets are compared.
pub fn printed(value: &Value) -> String {
    let joined = |parts: Vec<String>| parts.join(" ");
    match value {
        Value::Null => "<nil>".to_owned(),
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(printed).collect())),
        Value::Object(fields) => {
            format!("map[{}]", joined(fields.iter().map(|(key, field)| format!("{key}:{}", printed(field))).collect()))
        }
        _ => value.to_string(),
    }
}

/// Whether the key, or each of its items, is in the value. Absent where the types do not fit, so that neither an operator
/// nor its opposite holds.
fn memberships(operator: &str, key: &Value, value: &Value, budget: &Budget) -> EvalResult<Option<Vec<bool>>> {
    let is_deprecated = matches!(operator, "in" | "notin");
    let keys: Vec<String> = match key {
        Value::Null | Value::Object(_) => return Ok(None),
        Value::Array(items) => items.iter().map(printed).collect(),
        _ => vec![printed(key)],
    };
    let members = match value {
        Value::Array(items) => items.iter().map(printed).collect(),
        Value::String(text) => {
            if let [only] = keys.as_slice()
                && (only == text || (!key.is_array() && budget.wildcard(text, only)?))
            {
                return Ok(Some(vec![true]));
            }
            if !is_deprecated && scalar::range(text, "-").is_some() {
                let within = keys.iter().map(|key| scalar::fits(&key.as_str().into(), value, budget));
                return within.collect::<EvalResult<_>>().map(Some);
            }
            budget.spend(text.len())?;
            match serde_json::from_str::<Value>(text).map(serde_json::from_value::<Option<Vec<String>>>) {
                Ok(Ok(listed)) => listed.unwrap_or_default(),
                Err(_) if !is_deprecated => vec![text.clone()],
                _ => return Ok(None),
            }
        }
        Value::Bool(_) | Value::Number(_) if key.is_array() && operator.starts_with("any") => vec![printed(value)],
        _ => return Ok(None),
    };
    let exact = if key.is_array() { is_deprecated } else { value.is_string() };
    keys.iter()
        .map(|key| any(&members, |member| is_same(key, member, exact, budget)))
        .collect::<EvalResult<_>>()
        .map(Some)
}

/// Unless the comparison is exact, each of the two is a pattern for the other.
pub fn is_same(key: &str, member: &str, is_exact: bool, budget: &Budget) -> EvalResult<bool> {
    if is_exact {
        budget.spend_bytes(key.len())?;
        return Ok(key == member);
    }
    Ok(budget.wildcard(member, key)? || budget.wildcard(key, member)?)
}
