//! CEL's operators and functions, where some operand is not wholly known.

use std::cmp::Ordering;

use cel::common::ast::operators;

use super::lookup::find;
use super::range::Range;
use super::term::{Fallible, Term};
use super::types::{exists, is_list, is_list_or_map, is_map, is_text};
use crate::admission::lang::cel::evaluator::Evaluator;
use crate::admission::lang::cel::re2::{go_regex, translate};
use crate::admission::lang::cel::value::{Evaluated, Val};
use crate::admission::partial::{Formula, Item, List, Partial, Pattern};

/// A method's receiver is the first of the operands.
pub fn call(name: &str, is_method: bool, operands: &[Term], concrete: &mut Evaluator<'_>) -> Evaluated<Fallible> {
    if let Some(values) = operands.iter().map(|operand| operand.known().cloned()).collect::<Option<Vec<Val>>>() {
        return concrete.apply(name, is_method, &values).map(Fallible::ok);
    }
    for operand in operands {
        operand.charge(&mut concrete.budget)?;
    }
    if let Some(result) = on_optionals(name, operands) {
        return Ok(result);
    }
    let values: Vec<Partial> = operands.iter().map(Term::to_partial).collect();
    if let (
        [left, right],
        "sets.contains" | "sets.intersects" | "sets.equivalent" | operators::EQUALS | operators::NOT_EQUALS,
    ) = (values.as_slice(), name)
    {
        // Each item may be compared with every other.
        concrete.budget.charge(left.items().items.len().saturating_mul(right.items().items.len()))?;
    }
    if let Some(result) = on_lists(name, &values) {
        return Ok(result);
    }
    for (index, operand) in operands.iter().enumerate() {
        let Term::Data(Partial::Either(condition, then, otherwise)) = operand else { continue };
        let mut call_with = |alternative: &Partial| {
            let mut operands = operands.to_vec();
            operands[index] = alternative.clone().into();
            call(name, is_method, &operands, concrete).unwrap_or_else(Fallible::from)
        };
        return Ok(Fallible::either(condition.clone(), call_with(then), call_with(otherwise)));
    }
    if let ("matches", [_, Term::Known(Val::Text(regex))]) = (name, operands) {
        concrete.budget.charge_search(regex, "")?;
    }
    Ok(on_single_values(name, &values).unwrap_or_else(|| Fallible::unknown_from(&values)))
}

fn on_optionals(name: &str, operands: &[Term]) -> Option<Fallible> {
    Some(match (name, operands) {
        ("dyn", [value]) => Fallible::ok(value.clone()),
        ("optional.of", [value]) => Fallible::ok(Term::optional(value.to_partial())),
        ("hasValue", [Term::Optional(content)]) => Fallible::ok(exists(content)),
        ("value", [Term::Optional(content)]) => Fallible::ok(content.clone()).requiring(exists(content)),
        (operators::EQUALS | operators::NOT_EQUALS, [left, right]) => {
            let left = left.optional_content()?;
            let right = right.optional_content()?;
            let both_or_neither = exists(&left).if_else(exists(&right), !exists(&right));
            let equal = both_or_neither.and(left.equals(&right));
            Fallible::ok(if name == operators::EQUALS { equal } else { !equal })
        }
        _ => return None,
    })
}

/// These take a value's alternatives all at once, as the conditional items of one list.
fn on_lists(name: &str, values: &[Partial]) -> Option<Fallible> {
    let contains_all = |list: &Partial, wanted: &Partial| {
        let list = list.items();
        wanted.items().all(|item| list.contains(item))
    };
    let result = match (name, values) {
        (operators::ADD, [left, right]) if values.iter().any(|value| is_list(value) == Formula::TRUE) => {
            left.items().concat(right.items()).into()
        }
        ("flatten", [list]) => list.items().flat_map(flatten_item).into(),
        ("sets.contains", [left, right]) => contains_all(left, right).into(),
        ("sets.equivalent", [left, right]) => contains_all(left, right).and(contains_all(right, left)).into(),
        ("sets.intersects", [left, right]) => {
            let right = right.items();
            Partial::from(left.items().any(|item| right.contains(item)))
        }
        _ => return None,
    };
    Some(Fallible::ok(result).requiring(Formula::all(values.iter().map(is_list))))
}

fn flatten_item(item: &Partial) -> List {
    let is_nested = is_list(item);
    item.items().only_if(&is_nested).concat(List::of([item.clone()]).only_if(&!is_nested))
}

/// No operand has alternatives. `None` for a function that is not followed.
fn on_single_values(name: &str, values: &[Partial]) -> Option<Fallible> {
    match (name, values) {
        (operators::EQUALS, [left, right]) => Some(Fallible::ok(left.equals(right))),
        (operators::NOT_EQUALS, [left, right]) => Some(Fallible::ok(!left.equals(right))),
        (operators::LESS, [left, right]) => compare(left, right, Ordering::is_lt),
        (operators::LESS_EQUALS, [left, right]) => compare(left, right, Ordering::is_le),
        (operators::GREATER, [left, right]) => compare(left, right, Ordering::is_gt),
        (operators::GREATER_EQUALS, [left, right]) => compare(left, right, Ordering::is_ge),
        (operators::IN, [item, collection]) => {
            Some(Fallible::ok(contains(collection, item)).requiring(is_list_or_map(collection)))
        }
        ("size", [collection]) => size(collection),
        ("string", [text]) if is_text(text) == Formula::TRUE => Some(Fallible::ok(text.clone())),
        (_, [text, operand]) if is_text(text) != Formula::FALSE => {
            let pattern = text_pattern(name, operand.known()?.as_str()?)?;
            Some(Fallible::ok(text.matches(&pattern)).requiring(is_text(text)))
        }
        _ => None,
    }
}

fn compare(left: &Partial, right: &Partial, wanted: fn(Ordering) -> bool) -> Option<Fallible> {
    let is_number = |value: &Partial| match value {
        Partial::Length(_) => true,
        Partial::Free(field) => field.minimum().is_some(),
        _ => value.known().is_some_and(|known| known.is_number()),
    };
    (is_number(left) && is_number(right)).then(|| Fallible::ok(left.compare(right, wanted)))
}

/// Whether the item is in a list, or is a key of a map.
fn contains(collection: &Partial, item: &Partial) -> Formula {
    let range = Range::new(collection);
    let is_key = || exists(&find(collection, item));
    let is_element = || {
        let listed = range.iterations.iter().map(|each| each.when.clone().and(each.element().equals(item)));
        Formula::any(listed).or(range.another())
    };
    let is_known_text = item.known().is_some_and(|known| known.is_string());
    match collection {
        _ if is_known_text && is_map(collection) => is_key(),
        Partial::Free(_) if is_known_text && is_list(collection) != Formula::TRUE => is_key().or(is_element()),
        _ => is_element(),
    }
}

fn size(collection: &Partial) -> Option<Fallible> {
    if is_list_or_map(collection) != Formula::TRUE {
        return None;
    }
    let Range { iterations, open } = Range::new(collection);
    let items = iterations.iter().map(|each| Item { when: each.when.clone(), value: each.element().clone() });
    Some(Fallible::ok(List { items: items.collect(), open }.length()))
}

fn text_pattern(function: &str, operand: &str) -> Option<Pattern> {
    match function {
        "startsWith" => Some(Pattern::prefix(operand)),
        "endsWith" => Some(Pattern::suffix(operand)),
        "contains" => Some(Pattern::substring(operand)),
        "matches" if go_regex(operand).is_ok() => Some(Pattern::regex(&translate(operand))),
        _ => None,
    }
}
