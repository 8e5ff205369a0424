//! The leaves of a pattern: values, wildcards, comparisons and ranges, joined by `|` and `&`.

use std::cmp::Ordering;

use serde_json::Value;

use crate::admission::lang::cel::Quantity;
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::duration;
use crate::admission::lang::jmespath::error::{EvalResult, all, any, require_unredacted};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Operator {
    /// The operator that the text starts with, and the rest.
    pub fn split(text: &str) -> (Self, &str) {
        let signs = [
            (">=", Self::GreaterOrEqual),
            ("<=", Self::LessOrEqual),
            (">", Self::Greater),
            ("<", Self::Less),
            ("!", Self::NotEqual),
        ];
        match signs.into_iter().find_map(|(sign, operator)| Some((operator, text.strip_prefix(sign)?))) {
            Some(found) if text.len() > 1 => found,
            _ => (Self::Equal, text),
        }
    }

    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }
}

/// A number, or text that spells one.
pub fn as_number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

pub fn order_quantities(left: &str, right: &str) -> Option<Ordering> {
    Some(Quantity::parse(left)?.nanos.cmp(&Quantity::parse(right)?.nanos))
}

pub fn fits(value: &Value, pattern: &Value, budget: &Budget) -> EvalResult<bool> {
    budget.charge_for(pattern)?;
    require_unredacted(pattern)?;
    if value.is_string() && pattern != "*" {
        budget.charge_for(value)?;
        // Empty text is never redacted, so the marker answers this pattern as the real text would.
        if pattern != "?*" {
            require_unredacted(value)?;
        }
    }
    match pattern {
        Value::Null => Ok(value.is_null() || value == "" || value == false || value.as_f64() == Some(0.0)),
        Value::Number(number) => Ok(as_number(value) == number.as_f64()),
        Value::String(text) if value != pattern => {
            any(text.split('|'), |option| all(option.split('&'), |term| meets(value, term.trim_matches(' '), budget)))
        }
        _ => Ok(value == pattern),
    }
}

/// The ends of a range such as `1-10` or `128Mi!-1Gi`, where `mark` is what stands between them.
pub fn range<'a>(term: &'a str, mark: &str) -> Option<(&'a str, &'a str)> {
    let is_end = |end: &str| {
        let digits = end.strip_prefix(['-', '+']).unwrap_or(end).trim_end_matches(|c: char| c.is_ascii_alphabetic());
        digits.splitn(2, '.').all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let at = term.get(1..)?.find(mark)? + 1;
    Some((&term[..at], &term[at + mark.len()..])).filter(|(low, high)| is_end(low) && is_end(high))
}

fn meets(value: &Value, term: &str, budget: &Budget) -> EvalResult<bool> {
    let test = |operator, operand| compare(value, operator, operand, budget);
    if let Some((low, high)) = range(term, "!-") {
        Ok(test(Operator::Less, low)? || test(Operator::Greater, high)?)
    } else if let Some((low, high)) = range(term, "-") {
        Ok(test(Operator::GreaterOrEqual, low)? && test(Operator::LessOrEqual, high)?)
    } else {
        let (operator, operand) = Operator::split(term);
        test(operator, operand.trim())
    }
}

/// As durations if both are, else as quantities, else as text. An absent value is the amount 0, but is no text.
fn compare(value: &Value, operator: Operator, operand: &str, budget: &Budget) -> EvalResult<bool> {
    let text = match value {
        Value::Array(_) | Value::Object(_) => return Ok(false),
        Value::Null => "0".to_owned(),
        Value::String(text) => text.clone(),
        _ => value.to_string(),
    };
    budget.spend_bytes(text.len())?;
    let durations = || Some(duration::parse(&text)?.cmp(&duration::parse(operand)?));
    let quantities = || order_quantities(&text, operand);
    Ok(match durations().or_else(quantities) {
        Some(order) => operator.accepts(order),
        None if value.is_null() || !matches!(operator, Operator::Equal | Operator::NotEqual) => false,
        None => budget.wildcard(operand, &text)? == (operator == Operator::Equal),
    })
}
