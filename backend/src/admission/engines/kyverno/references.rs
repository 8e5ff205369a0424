//! References such as `$(./../limits/memory)`, by which one part of a pattern repeats another.

use serde_json::Value;

use super::anchor::Anchor;
use super::meter::{Attempt, Fault, Meter};
use super::scalar::Operator;

/// The shortest path to the same place.
pub fn clean(path: &str) -> String {
    let rooted = path.starts_with('/');
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." && (rooted || parts.last().is_some_and(|last| *last != "..")) {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    let start = match (rooted, parts.is_empty() && !path.is_empty()) {
        (true, _) => "/",
        (false, true) => ".",
        (false, false) => "",
    };
    format!("{start}{}", parts.join("/"))
}

/// Replaces the references in text that stands at the path in the document.
pub fn resolve(text: &str, path: &str, document: &Value, meter: &Meter) -> Attempt<String> {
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
        let place = clean(&if target.starts_with('/') { target.to_owned() } else { format!("{path}/{target}") });
        let found = match find(document, &place, meter)? {
            Some(Value::String(found)) => found.clone(),
            Some(Value::Number(found)) if operator != Operator::Equal => found.to_string(),
            _ => return Err(Fault::Error(format!("the reference `$({reference})` leads to no text"))),
        };
        meter.spend_bytes(found.len()).map(|()| format!("{before}{sign}{found}{after}"))
    };
    text.split_inclusive(' ').map(word).collect()
}

fn find<'a>(document: &'a Value, place: &str, meter: &Meter) -> Attempt<Option<&'a Value>> {
    let mut found = Some(document);
    for part in place.split('/').skip(1) {
        found = match found {
            Some(Value::Object(fields)) => {
                meter.spend(fields.len())?;
                fields.iter().find(|(key, _)| Anchor::split(key).1 == part).map(|(_, field)| field)
            }
            Some(Value::Array(items)) => part.parse::<usize>().ok().and_then(|index| items.get(index)),
            _ => None,
        };
    }
    Ok(found)
}
