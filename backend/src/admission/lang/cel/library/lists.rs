//! The functions on lists, and on lists as sets.

use std::cmp::Ordering;

use cel::common::ast::operators;

use super::standard;
use crate::admission::lang::cel::budget::Budget;
use crate::admission::lang::cel::error::EvalError;
use crate::admission::lang::cel::value::{Evaluated, Val, and_or};

/// `weight` is the size of all the values together, in steps.
pub fn call(name: &str, values: &[Val], weight: usize, budget: &mut Budget) -> Option<Evaluated> {
    if let ("distinct" | "sets.contains" | "sets.equivalent" | "sets.intersects", [Val::List(items), ..]) =
        (name, values)
    {
        // Each element is compared with every other.
        let other = if let Some(Val::List(other)) = values.get(1) { other } else { items };
        if let Err(error) = budget.charge(weight.saturating_mul(items.len().min(other.len())) / 4) {
            return Some(Err(error));
        }
    }
    Some(match (name, values) {
        (operators::ADD, [Val::List(a), Val::List(b)]) => Ok(Val::list(a.iter().chain(b.iter()).cloned())),
        ("sets.contains", [Val::List(a), Val::List(b)]) => contains(a, b).map(Val::Bool),
        ("sets.equivalent", [Val::List(a), Val::List(b)]) => {
            and_or(false, [contains(a, b), contains(b, a)].into_iter()).map(Val::Bool)
        }
        ("sets.intersects", [Val::List(a), Val::List(b)]) => {
            and_or(true, a.iter().map(|item| item.is_in(b))).map(Val::Bool)
        }
        ("lists.range", [Val::Int(end)]) => {
            budget.charge((*end).try_into().unwrap_or(0)).map(|()| Val::list((0..*end).map(Val::Int)))
        }
        ("first", [Val::List(items)]) => Ok(Val::optional(items.first().cloned())),
        ("last", [Val::List(items)]) => Ok(Val::optional(items.last().cloned())),
        ("optional.unwrap" | "unwrapOpt", [Val::List(items)]) => {
            let inner = |item: &Val| if let Val::Optional(value) = item { value.as_deref().cloned() } else { None };
            Ok(Val::list(items.iter().filter_map(inner)))
        }
        ("reverse", [Val::List(items)]) => Ok(Val::list(items.iter().rev().cloned())),
        ("flatten", [Val::List(items)]) => Ok(Val::list(flattened(items, 1))),
        ("flatten", [Val::List(items), Val::Int(depth @ 0..)]) => Ok(Val::list(flattened(items, *depth))),
        ("slice", [Val::List(items), Val::Int(start), Val::Int(end)]) => {
            let range = usize::try_from(*start).ok().zip(usize::try_from(*end).ok());
            let slice = range.and_then(|(start, end)| items.get(start..end));
            let missing = || EvalError::Runtime(format!("cannot slice({start}, {end})"));
            slice.map(|slice| Val::List(slice.into())).ok_or_else(missing)
        }
        ("distinct", [Val::List(items)]) => distinct(items),
        ("sort", [Val::List(items)]) => sorted(items.iter().map(|item| (item.clone(), item.clone())).collect()),
        ("isSorted", [Val::List(items)]) => {
            and_or(false, items.iter().zip(items.iter().skip(1)).map(|(a, b)| Ok(order(a, b)?.is_le()))).map(Val::Bool)
        }
        ("min", [Val::List(items)]) => extreme(name, items, Ordering::Less),
        ("max", [Val::List(items)]) => extreme(name, items, Ordering::Greater),
        ("sum", [Val::List(items)]) => items.split_first().map_or(Ok(Val::Int(0)), |(first, rest)| {
            let add = |sum, item: &Val| standard::call(operators::ADD, false, &[sum, item.clone()], budget);
            rest.iter().try_fold(first.clone(), add)
        }),
        ("indexOf", [Val::List(items), wanted]) => position(items.iter().enumerate(), wanted),
        ("lastIndexOf", [Val::List(items), wanted]) => position(items.iter().enumerate().rev(), wanted),
        _ => return None,
    })
}

fn contains(all: &[Val], some: &[Val]) -> Evaluated<bool> {
    and_or(false, some.iter().map(|item| item.is_in(all)))
}

fn order(a: &Val, b: &Val) -> Evaluated<Ordering> {
    a.require_known()?
        .order(b.require_known()?)
        .ok_or_else(|| EvalError::Runtime("list elements must be comparable".to_owned()))
}

fn flattened(items: &[Val], depth: i64) -> Vec<Val> {
    let spread = |item: &Val| match item {
        Val::List(inner) if depth > 0 => flattened(inner, depth - 1),
        _ => vec![item.clone()],
    };
    items.iter().flat_map(spread).collect()
}

fn distinct(items: &[Val]) -> Evaluated {
    let mut kept = Vec::new();
    for item in items {
        if !item.is_in(&kept)? {
            kept.push(item.clone());
        }
    }
    Ok(Val::list(kept))
}

/// The second of each pair, in the order of the first.
pub fn sorted(mut keyed: Vec<(Val, Val)>) -> Evaluated {
    for (key, _) in &keyed {
        order(key, &keyed[0].0)?;
        if key.type_name() != keyed[0].0.type_name() {
            return Err(EvalError::Runtime("list elements must have the same type".to_owned()));
        }
    }
    keyed.sort_by(|(a, _), (b, _)| a.order(b).unwrap_or(Ordering::Equal));
    Ok(Val::list(keyed.into_iter().map(|(_, item)| item)))
}

fn extreme(name: &str, items: &[Val], wanted: Ordering) -> Evaluated {
    let first = items.first().ok_or_else(|| EvalError::Runtime(format!("{name} called on empty list")))?;
    items.iter().try_fold(first, |best, item| Ok(if order(item, best)? == wanted { item } else { best })).cloned()
}

fn position<'a>(items: impl Iterator<Item = (usize, &'a Val)>, wanted: &Val) -> Evaluated {
    for (index, item) in items {
        if item.equals(wanted)? {
            return Ok(Val::count(index));
        }
    }
    Ok(Val::Int(-1))
}
