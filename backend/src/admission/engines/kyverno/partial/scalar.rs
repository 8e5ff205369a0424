//! The leaves of a pattern, and the other tests on a single value.

use serde_json::Value;

use crate::admission::engines::kyverno::scalar;
use crate::admission::engines::kyverno::scalar::Operator;
use crate::admission::lang::cel::Quantity;
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::duration;
use crate::admission::lang::jmespath::partial::evaluated::formula_of;
use crate::admission::lang::jmespath::partial::types::{JsonType, has_type, is_free_text, is_identifier};
use crate::admission::lang::jmespath::partial::values::{items, null, simplify, undecided};
use crate::admission::partial::{Formula, Partial, Pattern};

/// Applies the test to each case of the value. It gets no alternatives, no open truth value, and a free field only where
/// that is present.
pub fn by_cases(value: &Partial, test: &mut dyn FnMut(&Partial) -> Formula) -> Formula {
    value.test(&mut |value| match value {
        Partial::Absent => test(&null()),
        Partial::Bool(truth) => {
            truth.clone().if_else(test(&Value::Bool(true).into()), test(&Value::Bool(false).into()))
        }
        Partial::Free(field) if field.domain().is_none() => value.is_present().if_else(test(value), test(&null())),
        _ => test(value),
    })
}

/// Whether Kyverno compares the text as a duration or a quantity.
pub fn is_amount(text: &str) -> bool {
    duration::parse(text).is_some() || Quantity::parse(text).is_some()
}

/// A test on a free text that can hold only if that is a number, a duration or a quantity.
pub fn only_for_amounts(text: &Partial) -> Formula {
    text.matches(&Pattern::regex(r"^[-+]?[0-9.][-+0-9.a-zA-Zµ]*$")).and(undecided([text]))
}

/// A test that takes a free text for a pattern, and can hold only if that has a wildcard.
pub fn only_for_wildcards(text: &Partial) -> Formula {
    match text {
        Partial::Free(field) if is_identifier(field) => Formula::FALSE,
        _ => text.matches(&Pattern::regex(r"[*?]")).and(undecided([text])),
    }
}

/// Whether the text matches the pattern, which may have wildcards.
pub fn matches_wildcard(text: &Partial, pattern: &str) -> Formula {
    if pattern == "*" { has_type(text, JsonType::Text) } else { text.matches(&Pattern::wildcard(pattern)) }
}

/// Whether the value fits a pattern that is neither a map nor a list. Of a list, each item must.
pub fn fits(value: &Partial, pattern: &Value, budget: &Budget) -> Formula {
    let one_fits = |value: &Partial| by_cases(value, &mut |value| case_fits(value, pattern, budget));
    let formula = value.test(&mut |value| match has_type(value, JsonType::List).constant() {
        Some(true) => items(value).all(one_fits),
        _ => one_fits(value),
    });
    simplify(formula, budget)
}

fn case_fits(value: &Partial, pattern: &Value, budget: &Budget) -> Formula {
    match value {
        Partial::Known(known) => formula_of(scalar::fits(known, pattern, budget)),
        Partial::Map(_) | Partial::List(_) => Formula::FALSE,
        _ if !is_free_text(value) || budget.charge_for(pattern).is_err() => undecided([value]),
        _ => match pattern {
            Value::Null => value.matches(&Pattern::exactly("")),
            Value::String(pattern) => text_fits(value, pattern),
            Value::Number(_) => only_for_amounts(value),
            _ => Formula::FALSE,
        },
    }
}

fn text_fits(text: &Partial, pattern: &str) -> Formula {
    let meets_all = |option: &str| Formula::all(option.split('&').map(|term| meets(text, term.trim_matches(' '))));
    let by_terms = Formula::any(pattern.split('|').map(meets_all));
    // A text that spells the pattern itself fits too, whatever its operators say.
    let is_identifier = matches!(text, Partial::Free(field) if is_identifier(field));
    if pattern.contains(['|', '&', '!', '<', '>', ' ']) && !is_identifier {
        by_terms.or(text.matches(&Pattern::exactly(pattern)))
    } else {
        by_terms
    }
}

fn meets(text: &Partial, term: &str) -> Formula {
    if scalar::range(term, "!-").or(scalar::range(term, "-")).is_some() {
        return only_for_amounts(text);
    }
    let (operator, operand) = Operator::split(term);
    let operand = operand.trim();
    let mut is_equal = matches_wildcard(text, operand);
    if is_amount(operand) {
        is_equal = is_equal.or(only_for_amounts(text));
    }
    match operator {
        Operator::Equal => is_equal,
        Operator::NotEqual => !is_equal,
        _ => only_for_amounts(text),
    }
}
