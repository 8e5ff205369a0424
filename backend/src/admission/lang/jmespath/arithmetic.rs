//! Kyverno's arithmetic, on numbers, quantities and durations.

use serde_json::Value;

use super::duration;
use super::error::{EvalError, EvalResult, invalid_arguments};
use crate::admission::lang::cel::Quantity;

const ONE: i128 = 1_000_000_000;

/// Quantities and durations are in billionths. A result is written as the first operand was.
#[derive(Clone, Copy)]
enum Unit {
    Binary,
    Decimal,
    Time,
}

#[derive(Clone, Copy)]
enum Operand {
    Number(f64),
    Amount(i128, Unit),
}

impl Operand {
    fn read(value: &Value) -> Option<Self> {
        let Some(text) = value.as_str() else { return value.as_f64().map(Self::Number) };
        let unit = if text.ends_with('i') { Unit::Binary } else { Unit::Decimal };
        let quantity = Quantity::parse(text).map(|quantity| Self::Amount(quantity.nanos, unit));
        quantity.or_else(|| Some(Self::Amount(duration::parse(text)?, Unit::Time)))
    }
}

/// A whole number is kept as one, so that it prints without a fraction.
pub fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 1e18 { (value as i64).into() } else { value.into() }
}

pub fn apply(name: &str, left: &Value, right: &Value) -> EvalResult<Value> {
    use Operand::{Amount, Number};
    let (left, right) = Operand::read(left).zip(Operand::read(right)).ok_or_else(|| invalid_arguments(name))?;
    let (amount, unit) = match (name, left, right) {
        ("divide" | "modulo", _, Number(0.0) | Amount(0, _)) => return Err(EvalError::error("it divides by zero")),
        (_, Number(left), Number(right)) => {
            return Ok(number(match name {
                "add" => left + right,
                "subtract" => left - right,
                "multiply" => left * right,
                "divide" => left / right,
                _ if left.fract() == 0.0 && right.fract() == 0.0 => left % right,
                _ => return Err(invalid_arguments(name)),
            }));
        }
        (_, Amount(_, left), Amount(_, right)) if matches!(left, Unit::Time) != matches!(right, Unit::Time) => {
            return Err(invalid_arguments(name));
        }
        ("divide", Amount(left, _), Amount(right, _)) => return Ok(number(left as f64 / right as f64)),
        ("add", Amount(left, unit), Amount(right, _)) => (left.checked_add(right), unit),
        ("subtract", Amount(left, unit), Amount(right, _)) => (left.checked_sub(right), unit),
        ("modulo", Amount(left, unit), Amount(right, _)) => (left.checked_rem(right), unit),
        ("multiply", Amount(amount, unit), Number(factor)) | ("multiply", Number(factor), Amount(amount, unit)) => {
            (amount.checked_mul(billionths(factor)).map(|product| product / ONE), unit)
        }
        ("divide", Amount(amount, unit), Number(divisor)) => {
            let quotient = amount.checked_mul(ONE).and_then(|scaled| scaled.checked_div(billionths(divisor)));
            // A quantity is cut to the decimal places of the operands.
            let last_place =
                |amount: i128| (0..=9).rev().map(|power| 10_i128.pow(power)).find(|place| amount % place == 0);
            let own = [ONE, 1_000_000, 1_000].into_iter().find(|place| amount % place == 0);
            let place =
                if matches!(unit, Unit::Time) { 1 } else { own.min(last_place(billionths(divisor))).unwrap_or(1) };
            (quotient.map(|quotient| quotient - quotient % place), unit)
        }
        _ => return Err(invalid_arguments(name)),
    };
    Ok(print(amount.ok_or_else(|| EvalError::unknown("an amount is too large"))?, unit).into())
}

fn billionths(value: f64) -> i128 {
    (value * ONE as f64).round() as i128
}

/// With the largest suffix that leaves a whole number.
fn print(amount: i128, unit: Unit) -> String {
    let (mut count, base, suffixes): (i128, i128, &[&str]) = match unit {
        Unit::Time => return duration::print(amount),
        _ if amount == 0 => return "0".to_owned(),
        Unit::Binary if amount % ONE == 0 => (amount / ONE, 1024, &["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]),
        _ => (amount, 1000, &["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]),
    };
    let mut power = 0;
    while count % base == 0 && power + 1 < suffixes.len() {
        (count, power) = (count / base, power + 1);
    }
    format!("{count}{}", suffixes[power])
}
