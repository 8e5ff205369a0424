//! The conditions of `preconditions`, `deny` and exceptions: a key, an operator and a value.

use std::cmp::Ordering;

use serde_json::Value;

use super::meter::{Attempt, Fault, Meter, all, any, disclosed};
use super::query::Variables;
use super::scalar::{Operator, as_number, order_quantities};
use super::scope::Scope;
use super::substitution::substitute;
use super::{duration, scalar};
use crate::admission::lang::cel::Quantity;

/// Whether a plain list, or the lists `any` and `all`, hold. No conditions at all do. `told` gains the `message` of each
/// condition that holds.
pub fn hold<'c>(conditions: &'c Value, scope: Scope<'_>, told: &mut Vec<&'c str>) -> Attempt<bool> {
    let mut test = |condition: &'c Value| {
        let holds = holds(condition, scope)?;
        told.extend(condition["message"].as_str().filter(|_| holds));
        Ok(holds)
    };
    let lists = [(true, &conditions["any"]), (false, &conditions["all"]), (false, conditions)];
    all(lists, |(one_will_do, list)| match list.as_array() {
        Some(list) if one_will_do => any(list, &mut test),
        Some(list) => all(list, &mut test),
        None => Ok(true),
    })
}

fn holds(condition: &Value, scope: Scope<'_>) -> Attempt<bool> {
    let (key, value) = (&substitute(&condition["key"], scope)?, &substitute(&condition["value"], scope)?);
    disclosed(key).and_then(|()| disclosed(value))?;
    compare(condition["operator"].as_str().unwrap_or_default(), key, value, scope.meter())
}

pub fn compare(operator: &str, key: &Value, value: &Value, meter: &Meter) -> Attempt<bool> {
    let name = operator.to_lowercase();
    let (order, comparison) = match name.strip_prefix("duration") {
        Some(comparison) => (as_duration(key).zip(as_duration(value)).map(|(key, value)| key.cmp(&value)), comparison),
        None => (order(key, value), name.as_str()),
    };
    let ordered = |operator: Operator| Ok(order.is_some_and(|order| operator.accepts(order)));
    match comparison {
        "equal" | "equals" => equals(key, value, meter),
        "notequal" | "notequals" => Ok(!key.is_null() && !equals(key, value, meter)?),
        "greaterthan" => ordered(Operator::Greater),
        "greaterthanorequals" => ordered(Operator::GreaterOrEqual),
        "lessthan" => ordered(Operator::Less),
        "lessthanorequals" => ordered(Operator::LessOrEqual),
        "in" | "notin" | "anyin" | "anynotin" | "allin" | "allnotin" => {
            let wanted = !comparison.ends_with("notin");
            let Some(found) = memberships(comparison, key, value, meter)? else { return Ok(false) };
            let one_will_do = comparison.starts_with("any") || comparison == "notin";
            Ok(if one_will_do { found.contains(&wanted) } else { !found.contains(&!wanted) })
        }
        _ => Err(Fault::Error(format!("there is no operator `{operator}`"))),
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
    let spelt = (key.is_string() || value.is_string()) && key != "0" && value != "0";
    spelt.then(|| Some(as_duration(key)?.cmp(&as_duration(value)?)))?
}

fn order(key: &Value, value: &Value) -> Option<Ordering> {
    let texts = || key.as_str().zip(value.as_str());
    let quantities = || texts().and_then(|(key, value)| order_quantities(key, value));
    let numbers = || as_number(key)?.partial_cmp(&as_number(value)?);
    let version = |text| semver::Version::parse(text).ok();
    let versions = || texts().and_then(|(key, value)| Some(version(key)?.cmp_precedence(&version(value)?)));
    order_durations(key, value).or_else(quantities).or_else(numbers).or_else(versions)
}

fn equals(key: &Value, value: &Value, meter: &Meter) -> Attempt<bool> {
    match key {
        Value::Null => Ok(false),
        Value::Number(number) => Ok(number.as_f64() == as_number(value)),
        Value::String(text) => match (order_durations(key, value), Quantity::parse(text), value.as_str()) {
            (Some(order), ..) => Ok(order.is_eq()),
            (None, Some(_), Some(other)) => Ok(order_quantities(text, other).is_some_and(Ordering::is_eq)),
            (None, None, Some(pattern)) => meter.wildcard(pattern, text),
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
fn memberships(operator: &str, key: &Value, value: &Value, meter: &Meter) -> Attempt<Option<Vec<bool>>> {
    let is_old = matches!(operator, "in" | "notin");
    let keys: Vec<String> = match key {
        Value::Null | Value::Object(_) => return Ok(None),
        Value::Array(items) => items.iter().map(printed).collect(),
        _ => vec![printed(key)],
    };
    let members = match value {
        Value::Array(items) => items.iter().map(printed).collect(),
        Value::String(text) => {
            if let [only] = keys.as_slice()
                && (only == text || (!key.is_array() && meter.wildcard(text, only)?))
            {
                return Ok(Some(vec![true]));
            }
            if !is_old && scalar::range(text, "-").is_some() {
                let within = keys.iter().map(|key| scalar::fits(&key.as_str().into(), value, meter));
                return within.collect::<Attempt<_>>().map(Some);
            }
            meter.spend(text.len())?;
            match serde_json::from_str::<Value>(text).map(serde_json::from_value::<Option<Vec<String>>>) {
                Ok(Ok(listed)) => listed.unwrap_or_default(),
                Err(_) if !is_old => vec![text.clone()],
                _ => return Ok(None),
            }
        }
        Value::Bool(_) | Value::Number(_) if key.is_array() && operator.starts_with("any") => vec![printed(value)],
        _ => return Ok(None),
    };
    let exact = if key.is_array() { is_old } else { value.is_string() };
    keys.iter().map(|key| any(&members, |member| is_same(key, member, exact, meter))).collect::<Attempt<_>>().map(Some)
}

/// Unless the comparison is exact, each of the two is a pattern for the other.
pub fn is_same(key: &str, member: &str, is_exact: bool, meter: &Meter) -> Attempt<bool> {
    if is_exact {
        meter.spend_bytes(key.len())?;
        return Ok(key == member);
    }
    Ok(meter.wildcard(member, key)? || meter.wildcard(key, member)?)
}
