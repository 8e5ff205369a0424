//! References such as `$(./../limits/memory)`, by which one part of a pattern repeats another.

use serde_json::Value;

use super::anchor::Anchor;
use super::scalar::Operator;
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::clean_path;
use crate::admission::lang::jmespath::error::{EvalError, EvalResult};

/// Replaces the references in text that stands at the path in the document.
pub fn resolve(text: &str, path: &str, document: &Value, budget: &Budget) -> EvalResult<String> {
    let word = |word: &str| {
        let Some((before, reference, after)) = word.split_once("$(").and_then(|(before, rest)| {
            rest.rsplit_once(')').filter(|(inner, _)| !inner.is_empty()).map(|(inner, after)| (before, inner, after))
        }) else {
            return Ok(word.to_owned());
        };
        if let Some(before) = before.strip_suffix('\\') {
            return Ok(format!("{before}$({reference}){after}"));
        }
        let (operator, target) = Operator::split(reference);
        let sign = &reference[..reference.len() - target.len()];
        let place = clean_path(&if target.starts_with('/') { target.to_owned() } else { format!("{path}/{target}") });
        let found = match find(document, &place, budget)? {
            Some(Value::String(found)) => found.clone(),
            Some(Value::Number(found)) if operator != Operator::Equal => found.to_string(),
            _ => return Err(EvalError::Error(format!("the reference `$({reference})` leads to no text"))),
        };
        budget.spend_bytes(found.len()).map(|()| format!("{before}{sign}{found}{after}"))
    };
    text.split_inclusive(' ').map(word).collect()
}

fn find<'a>(document: &'a Value, place: &str, budget: &Budget) -> EvalResult<Option<&'a Value>> {
    let mut found = Some(document);
    for part in place.split('/').skip(1) {
        found = match found {
            Some(Value::Object(fields)) => {
                budget.spend(fields.len())?;
                fields.iter().find(|(key, _)| Anchor::split(key).1 == part).map(|(_, field)| field)
            }
            Some(Value::Array(items)) => part.parse::<usize>().ok().and_then(|index| items.get(index)),
            _ => None,
        };
    }
    Ok(found)
}
