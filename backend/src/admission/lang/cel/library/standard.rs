//! CEL's standard functions and string extensions. Those on scalars are the crate's.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, Expr, operators};
use cel::{Context, Env, ExecutionError, IdedExpr, extensions};

use crate::admission::lang::cel::budget::Budget;
use crate::admission::lang::cel::error::EvalError;
use crate::admission::lang::cel::value::{Evaluated, Key, Val};

const STEPS_PER_CALL: usize = 10;

static FUNCTIONS: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    // These fail only if one is added twice, and its functions are there then.
    for extension in [extensions::strings, extensions::math, extensions::encoders] {
        env.add_extension(extension).unwrap_or_default();
    }
    Arc::new(env)
});

/// The functions whose work does not grow with their arguments.
pub fn call_constant_time(name: &str, values: &[Val]) -> Option<Evaluated> {
    Some(Ok(match (name, values) {
        ("size", [Val::List(items)]) => Val::count(items.len()),
        ("size", [Val::Map(entries)]) => Val::count(entries.len()),
        ("dyn", [value]) => value.clone(),
        ("type", [value]) => Val::Type(value.type_name()),
        ("hasValue", [Val::Optional(value)]) => Val::Bool(value.is_some()),
        ("value", [Val::Optional(Some(value))]) => Val::clone(value),
        ("value", [Val::Optional(None)]) => {
            return Some(Err(EvalError::Runtime("optional.none() dereference".to_owned())));
        }
        ("optional.none", []) => Val::Optional(None),
        (operators::EQUALS | operators::NOT_EQUALS, [Val::Null, _] | [_, Val::Null]) => return compare(name, values),
        _ => return None,
    }))
}

/// The functions that take values of any type.
pub fn compare(name: &str, values: &[Val]) -> Option<Evaluated> {
    let order = |a: &Val, b: &Val| a.order(b).ok_or_else(|| EvalError::no_overload(name));
    let truth = match (name, values) {
        (operators::EQUALS, [a, b]) => a.equals(b),
        (operators::NOT_EQUALS, [a, b]) => a.equals(b).map(|equal| !equal),
        (operators::LESS, [a, b]) => order(a, b).map(|order| order.is_lt()),
        (operators::LESS_EQUALS, [a, b]) => order(a, b).map(|order| order.is_le()),
        (operators::GREATER, [a, b]) => order(a, b).map(|order| order.is_gt()),
        (operators::GREATER_EQUALS, [a, b]) => order(a, b).map(|order| order.is_ge()),
        (operators::IN, [item, Val::List(items)]) => item.is_in(items),
        (operators::IN, [key, Val::Map(entries)]) => Ok(key.to_key().is_some_and(|key| entries.contains_key(&key))),
        ("optional.of", [value]) => return Some(Ok(Val::optional(Some(value.clone())))),
        ("optional.ofNonZeroValue", [value]) => {
            return Some(Ok(Val::optional(Some(value.clone()).filter(|value| !is_zero(value)))));
        }
        _ => return None,
    };
    Some(truth.map(Val::Bool))
}

fn is_zero(value: &Val) -> bool {
    match value {
        Val::Null | Val::Bool(false) => true,
        Val::Text(text) => text.is_empty(),
        Val::List(items) => items.is_empty(),
        Val::Map(entries) => entries.is_empty(),
        Val::Standard(cel::Value::Bytes(bytes)) => bytes.is_empty(),
        Val::Standard(cel::Value::Duration(duration)) => duration.is_zero(),
        number => number.order(&Val::Int(0)).is_some_and(|order| order.is_eq()),
    }
}

/// Hands a call to the crate. A method's receiver is the first of the values.
pub fn call(name: &str, is_method: bool, values: &[Val], budget: &mut Budget) -> Evaluated {
    budget.charge(STEPS_PER_CALL)?;
    // These can give far more than they are given, so they pay beforehand.
    match (name, values) {
        ("replace", [Val::Text(text), Val::Text(old), Val::Text(new), ..]) => {
            budget.charge_text(text.matches(&**old).count().saturating_mul(new.len()))?;
        }
        ("split", [Val::Text(text), Val::Text(separator), ..]) => budget.charge(text.matches(&**separator).count())?,
        ("join", [Val::List(items), Val::Text(separator)]) => {
            budget.charge_text(items.len().saturating_mul(separator.len()))?;
        }
        ("indexOf" | "lastIndexOf", [Val::Text(text), Val::Text(part), ..]) => {
            budget.charge_text(text.len().saturating_mul(part.len()) / 100)?;
        }
        _ => {}
    }
    let unknown = || {
        let types: Vec<&str> = values.iter().map(Val::type_name).collect();
        EvalError::Unknown(format!("the function `{name}({})` is not known here", types.join(", ")))
    };
    let mut context = Context::with_env(FUNCTIONS.clone());
    let mut arguments = Vec::new();
    for (index, value) in values.iter().enumerate() {
        let variable = format!("v{index}");
        context.add_variable_from_value(&variable, export(value, &unknown)?);
        arguments.push(IdedExpr { id: 0, expr: Expr::Ident(variable) });
    }
    let target = is_method.then(|| Box::new(arguments.remove(0)));
    let call = IdedExpr { id: 0, expr: Expr::Call(CallExpr { func_name: name.to_owned(), target, args: arguments }) };
    match context.resolve(&call) {
        Ok(result) => import(result).ok_or_else(unknown),
        Err(ExecutionError::UndeclaredReference(_)) => Err(unknown()),
        Err(ExecutionError::UnsupportedBinaryOperator(..)) => Err(EvalError::no_overload(name)),
        Err(error) => Err(EvalError::Runtime(format!("{:.200}", error.to_string()))),
    }
}

fn export(value: &Val, unknown: &dyn Fn() -> EvalError) -> Evaluated<cel::Value> {
    Ok(match value.require_known()? {
        Val::Null => cel::Value::Null,
        Val::Bool(flag) => cel::Value::Bool(*flag),
        Val::Int(number) => cel::Value::Int(*number),
        Val::Double(number) => cel::Value::Float(*number),
        Val::Text(text) => cel::Value::String(Arc::new(text.to_string())),
        Val::Type(name) => cel::Value::String(Arc::new((*name).to_owned())),
        Val::Standard(value) => value.clone(),
        Val::List(items) => {
            cel::Value::List(Arc::new(items.iter().map(|item| export(item, unknown)).collect::<Evaluated<_>>()?))
        }
        Val::Map(entries) => {
            let entries = entries.iter().map(|(key, item)| {
                let key = match key {
                    Key::Bool(key) => cel::objects::Key::from(*key),
                    Key::Int(key) => (*key).into(),
                    Key::Text(key) => (&**key).into(),
                };
                Ok((key, export(item, unknown)?))
            });
            cel::Value::Map(entries.collect::<Evaluated<HashMap<_, _>>>()?.into())
        }
        _ => return Err(unknown()),
    })
}

fn import(value: cel::Value) -> Option<Val> {
    use cel::Value::{Bool, Bytes, Duration, Float, Int, List, Null, String, Timestamp, UInt};
    Some(match value {
        Null => Val::Null,
        Bool(flag) => Val::Bool(flag),
        Int(number) => Val::Int(number),
        Float(number) => Val::Double(number),
        String(text) => Val::text(&text),
        List(items) => Val::List(items.iter().cloned().map(import).collect::<Option<_>>()?),
        UInt(_) | Bytes(_) | Duration(_) | Timestamp(_) => Val::Standard(value),
        _ => return None,
    })
}
