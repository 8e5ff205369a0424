//! The functions of JMESPath, and those that Kyverno adds for lists and maps.

use std::sync::Arc;

use jmespath::{Context, DEFAULT_RUNTIME, Variable};
use serde_json::{Map, Value, json};

use super::arithmetic::number;
use super::error::{EvalError, EvalResult, invalid_arguments, require_unredacted};
use super::variables::Variables;
use super::{arithmetic, text};

/// These only move values about or count them, so a redacted one among them does no harm.
const STRUCTURAL: [&str; 9] =
    ["keys", "values", "length", "merge", "not_null", "to_array", "items", "lookup", "reverse"];

pub fn call(name: &str, arguments: &[Value], variables: &dyn Variables) -> EvalResult<Value> {
    use Value::{Array, Number, Object, String};
    arguments
        .iter()
        .filter(|argument| argument.is_string() || !STRUCTURAL.contains(&name))
        .try_for_each(require_unredacted)?;
    Ok(match (name, arguments) {
        ("label_match", [Object(wanted), Object(labels)]) => {
            wanted.iter().all(|(key, value)| labels.get(key) == Some(value)).into()
        }
        ("lookup", [Object(fields), String(key)]) => fields.get(key).cloned().into(),
        ("lookup", [Array(items), Number(index)]) => {
            index.as_u64().and_then(|index| items.get(usize::try_from(index).ok()?)).cloned().into()
        }
        ("items", [collection @ (Object(_) | Array(_)), String(key), String(value)]) => {
            let fields = collection.as_object().into_iter().flatten().map(|(key, field)| (json!(key), field));
            let items = collection.as_array().into_iter().flatten().enumerate().map(|(at, item)| (json!(at), item));
            let pair = |(place, item)| {
                variables.budget().spend_bytes(key.len() + value.len()).map(|()| json!({key: place, value: item}))
            };
            fields.chain(items).map(pair).collect::<EvalResult<_>>()?
        }
        ("object_from_lists", [Array(keys), Array(values)]) => {
            let field = |(at, key)| Some((text::scalar_to_text(key)?, values.get(at).cloned().into()));
            keys.iter()
                .enumerate()
                .map(field)
                .collect::<Option<Map<_, _>>>()
                .ok_or_else(|| invalid_arguments(name))?
                .into()
        }
        ("to_number", [String(text)]) => text.parse().ok().map(number).into(),
        ("sum", [Array(items)]) => {
            let (first, rest) = items.split_first().ok_or_else(|| invalid_arguments(name))?;
            rest.iter().try_fold(first.clone(), |sum, item| arithmetic::apply("add", &sum, item))?
        }
        ("add" | "subtract" | "multiply" | "divide" | "modulo", [left, right]) => arithmetic::apply(name, left, right)?,
        ("round", [Number(value), Number(places)]) => {
            let places =
                places.as_u64().and_then(|places| i32::try_from(places).ok()).ok_or_else(|| invalid_arguments(name))?;
            let shift = 10_f64.powi(places);
            number((value.as_f64().unwrap_or_default() * shift).round() / shift)
        }
        ("join", [String(glue), Array(items)]) => {
            variables.budget().spend_bytes(glue.len().saturating_mul(items.len()))?;
            standard(name, arguments)?
        }
        ("label_match" | "lookup" | "items" | "object_from_lists" | "round", _) => return Err(invalid_arguments(name)),
        _ if DEFAULT_RUNTIME.get_function(name).is_some() => standard(name, arguments)?,
        _ => text::call(name, arguments, variables)?,
    })
}

fn standard(name: &str, arguments: &[Value]) -> EvalResult<Value> {
    let arguments = arguments.iter().map(|argument| Variable::try_from(argument).map(Arc::new));
    let arguments = arguments.collect::<Result<Vec<_>, _>>().map_err(|_| invalid_arguments(name))?;
    let function = DEFAULT_RUNTIME.get_function(name).ok_or_else(|| invalid_arguments(name))?;
    let result =
        function.evaluate(&arguments, &mut Context::new("", &DEFAULT_RUNTIME)).map_err(|_| invalid_arguments(name))?;
    result
        .as_number()
        .map_or_else(|| serde_json::to_value(&result).map_err(EvalError::error), |value| Ok(number(value)))
}

/// `sort_by`, `min_by` and `max_by`, once the key of each item is known.
pub fn by_key(name: &str, keys: Vec<Value>, items: Vec<Value>) -> EvalResult<Value> {
    keys.iter().try_for_each(require_unredacted)?;
    if !keys.iter().all(Value::is_number) && !keys.iter().all(Value::is_string) {
        return Err(invalid_arguments(name));
    }
    let order = |(left, _): &(Value, Value), (right, _): &(Value, Value)| {
        let [by_left, by_right] = [left, right].map(|key| key.as_f64().unwrap_or_default());
        by_left.total_cmp(&by_right).then_with(|| left.as_str().cmp(&right.as_str()))
    };
    let mut pairs: Vec<_> = keys.into_iter().zip(items).collect();
    pairs.sort_by(|left, right| if name == "max_by" { order(right, left) } else { order(left, right) });
    let mut sorted = pairs.into_iter().map(|(_, item)| item);
    Ok(if name == "sort_by" { sorted.collect() } else { sorted.next().into() })
}
