//! What one mutating rule does to an object, or which fields it may touch where that is unknown.

use std::collections::BTreeSet;

use json_patch::PatchOperation;
use serde::Deserialize;
use serde_json::{Value, json};

use super::anchor::Anchor;
use super::scope::Scope;
use super::substitution::{substitute, substitute_text};
use super::{conditions, merge};
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::error::{EvalError, EvalResult, require_unredacted};
use crate::admission::lang::jmespath::text::parse_yaml;
use crate::admission::lang::jmespath::variables::Variables;

/// These only lead to the fields that a rule writes.
const STRUCTURE: [&str; 9] = [
    "spec",
    "template",
    "jobTemplate",
    "metadata",
    "containers",
    "initContainers",
    "ephemeralContainers",
    "securityContext",
    "name",
];

/// `body` is the rule's `mutate`, or one entry of a `foreach`.
pub fn apply(object: &mut Value, body: &Value, scope: Scope<'_>) -> EvalResult<()> {
    let budget = scope.budget();
    if !body["patchStrategicMerge"].is_null() {
        let overlay = substitute(&body["patchStrategicMerge"], scope)?;
        require_unredacted_variables(&body["patchStrategicMerge"], &overlay)?;
        return merge::apply(object, &overlay, budget);
    }
    if !body["patchesJson6902"].is_null() {
        let operations = parse_yaml(budget, &substitute_text(&body["patchesJson6902"], scope)?)?;
        let operations = Vec::<PatchOperation>::deserialize(operations).map_err(EvalError::unknown)?;
        return operations.into_iter().try_for_each(|operation| patch(object, operation, budget));
    }
    for each in body["foreach"].as_array().into_iter().flatten() {
        let elements = scope.elements(each)?;
        let mut turns: Vec<_> = elements.iter().enumerate().filter(|(_, element)| !element.is_null()).collect();
        if each["order"].as_str().map_or(!each["patchStrategicMerge"].is_null(), |order| order == "Descending") {
            turns.reverse();
        }
        for (index, element) in turns {
            let frame = scope.with_element(element, index, &each["context"])?;
            if conditions::hold(&each["preconditions"], frame.scope(), &mut Vec::new())? {
                budget.nested(|| apply(object, each, frame.scope()))?;
            }
        }
    }
    Ok(())
}

/// A value that was redacted in the policy is written as the marker, since no step needs such a field. One that comes
/// from a variable could land in any field.
fn require_unredacted_variables(written: &Value, substituted: &Value) -> EvalResult<()> {
    match (written, substituted) {
        _ if written == substituted => Ok(()),
        (Value::Object(written), Value::Object(fields)) => fields
            .iter()
            .try_for_each(|(key, field)| require_unredacted_variables(written.get(key).unwrap_or(&Value::Null), field)),
        (Value::Array(written), Value::Array(items)) if written.len() == items.len() => {
            written.iter().zip(items).try_for_each(|(written, item)| require_unredacted_variables(written, item))
        }
        _ => require_unredacted(substituted),
    }
}

/// Unlike the standard, Kyverno makes the parents of what is added, and lets what is absent be removed.
fn patch(object: &mut Value, operation: PatchOperation, budget: &Budget) -> EvalResult<()> {
    let path = operation.path().as_str();
    budget.charge_for(object)?;
    let apply = |object: &mut Value, operation| json_patch::patch(object, &[operation]).map_err(EvalError::unknown);
    match operation {
        _ if path.split('/').any(|key| key.parse().is_ok_and(i64::is_negative)) => {
            return Err(EvalError::unknown("an index from the end of a list is not evaluated"));
        }
        PatchOperation::Remove(_) if object.pointer(path).is_none() => return Ok(()),
        PatchOperation::Add(_) => {
            for (end, _) in path.match_indices('/').skip(1) {
                let parent = &path[..end];
                let next = path[end + 1..].split('/').next().unwrap_or_default();
                if object.pointer(parent).is_none() {
                    let empty = if next == "-" || next.parse::<usize>().is_ok() { json!([]) } else { json!({}) };
                    let addition = json!({"op": "add", "path": parent, "value": empty});
                    apply(object, PatchOperation::deserialize(addition).map_err(EvalError::unknown)?)?;
                    budget.charge_for(object)?;
                }
            }
        }
        _ => {}
    }
    apply(object, operation)
}

/// The fields that the rule may write. None stands for any.
pub fn fields(body: &Value) -> Vec<String> {
    let mut found = BTreeSet::new();
    of_body(body, &mut found).map(|()| found.into_iter().collect()).unwrap_or_default()
}

/// The fields that a MutatingPolicy's expressions may write: the names before a colon. None stands for any.
pub fn fields_of_expressions(mutations: &Value) -> Vec<String> {
    let names = |mutation: &Value| {
        let mut parts: Vec<_> = mutation["applyConfiguration"]["expression"].as_str()?.split(':').collect();
        parts.pop();
        let name = |part: &str| part.trim_end().rsplit(|c: char| !c.is_alphanumeric()).next().map(str::to_owned);
        Some(parts.into_iter().filter_map(name).collect::<Vec<_>>())
    };
    let all = mutations.as_array().into_iter().flatten().map(names).collect::<Option<Vec<_>>>().unwrap_or_default();
    let written = all.into_iter().flatten().filter(|name| !name.is_empty() && !STRUCTURE.contains(&name.as_str()));
    written.collect::<BTreeSet<_>>().into_iter().collect()
}

fn of_body(body: &Value, found: &mut BTreeSet<String>) -> Option<()> {
    of_overlay(&body["patchStrategicMerge"], found)?;
    if let Some(text) = body["patchesJson6902"].as_str() {
        // With its braces gone, a variable is plain text to YAML.
        let plain = text.replace("{{", "$").replace("}}", "");
        for operation in parse_yaml(&Budget::default(), &plain).ok()?.as_array()? {
            let keys = operation["path"].as_str()?.rsplit('/');
            let mut keys = keys.filter(|key| {
                !matches!(*key, "" | "-") && key.parse::<i64>().is_err() && !key.contains("elementIndex")
            });
            let innermost = json!({keys.next()?: operation["value"]});
            of_overlay(&keys.fold(innermost, |inner, key| json!({key: inner})), found)?;
        }
    }
    body["foreach"].as_array().into_iter().flatten().try_for_each(|each| of_body(each, found))
}

fn of_overlay(overlay: &Value, found: &mut BTreeSet<String>) -> Option<()> {
    for (key, value) in overlay.as_object().into_iter().flatten() {
        match Anchor::split(key) {
            (Some(Anchor::Condition | Anchor::Global), _)
                if !Anchor::occurs(value, |inner| inner == Anchor::Addition) => {}
            (_, "name") => {}
            (_, field) if field.contains(['$', '{']) => return None,
            (_, field) if STRUCTURE.contains(&field) && (value.is_object() || value.is_array()) => {
                of_overlay(value, found)?
            }
            (_, field) if STRUCTURE.contains(&field) => return None,
            (_, field) => found.extend([field.to_owned()]),
        }
    }
    overlay.as_array().into_iter().flatten().try_for_each(|item| of_overlay(item, found))
}
