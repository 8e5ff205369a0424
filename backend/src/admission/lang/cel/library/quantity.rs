//! The functions on resource quantities.

use std::cmp::Ordering;

use crate::admission::lang::cel::error::EvalError;
use crate::admission::lang::cel::types::Quantity;
use crate::admission::lang::cel::value::{Evaluated, Val};

/// A manifest may give a number, which the API server turns into text before a policy sees it.
fn read(value: &Val) -> Option<Option<Quantity>> {
    match value {
        Val::Text(text) => Some(Quantity::parse(text)),
        Val::Int(number) => Some(Quantity::parse(&number.to_string())),
        Val::Double(number) => Some(Quantity::parse(&number.to_string())),
        Val::Quantity(quantity) => Some(Some(*quantity)),
        _ => None,
    }
}

fn add(left: Quantity, right: Quantity, sign: i128) -> Evaluated {
    left.checked_add(right, sign)
        .map(Val::Quantity)
        .ok_or_else(|| EvalError::Unknown("a quantity is too large".to_owned()))
}

/// The three comparisons that quantities and versions have.
pub fn comparison(name: &str, order: Ordering) -> Option<Evaluated> {
    Some(Ok(match name {
        "isGreaterThan" => Val::Bool(order.is_gt()),
        "isLessThan" => Val::Bool(order.is_lt()),
        "compareTo" => Val::Int(order as i64),
        _ => return None,
    }))
}

pub fn call(name: &str, values: &[Val]) -> Option<Evaluated> {
    let error = |message: &str| EvalError::Runtime(message.to_owned());
    Some(match (name, values) {
        ("quantity", [value]) => read(value)?.map(Val::Quantity).ok_or_else(|| error("not a quantity")),
        ("isQuantity", [value]) => Ok(Val::Bool(read(value)?.is_some())),
        ("sign", [Val::Quantity(own)]) => Ok(Val::Int(own.nanos.cmp(&0) as i64)),
        ("isInteger", [Val::Quantity(own)]) => Ok(Val::Bool(own.to_integer().is_some())),
        ("asInteger", [Val::Quantity(own)]) => {
            own.to_integer().map(Val::Int).ok_or_else(|| error("cannot convert value to integer"))
        }
        ("asApproximateFloat", [Val::Quantity(own)]) => Ok(Val::Double(own.to_float())),
        ("add", [Val::Quantity(own), other]) => add(*own, read(other)??, 1),
        ("sub", [Val::Quantity(own), other]) => add(*own, read(other)??, -1),
        (_, [Val::Quantity(a), Val::Quantity(b)]) => comparison(name, a.nanos.cmp(&b.nanos))?,
        _ => return None,
    })
}
