//! What one mutating rule makes of a partial object. Where a change is not followed, the fields that it may write become
//! unknown, and the others stay as they are.

use serde_json::Value;

use super::conditions::Excepted;
use super::context::Elements;
use super::edit::{as_map, choose, forget_overlay, forget_pointer, from_map, update_at};
use super::scope::PartialScope;
use super::substitution::substitute;
use super::{conditions, context, edit, merge};
use crate::admission::engines::kyverno::merge::{is_built_in, merge_key};
use crate::admission::engines::kyverno::rule::Rule;
use crate::admission::engines::kyverno::scope::{Frame, Globals};
use crate::admission::lang::jmespath::partial::types::{JsonType, has_type};
use crate::admission::lang::jmespath::partial::values::{any_error, charge_for, items};
use crate::admission::lang::jmespath::text::parse_yaml;
use crate::admission::partial::{Formula, Partial, PartialRequest};

pub struct Mutated {
    /// It means nothing where `error` holds.
    pub object: Partial,
    pub error: Formula,
}

impl Mutated {
    fn may_fail(object: Partial) -> Self {
        Self { object, error: Formula::unknown("whether a mutation fails") }
    }
}

/// The rule matches the request.
pub fn apply(rule: &Rule, exceptions: &[Excepted<'_>], request: &PartialRequest<'_>, globals: &Globals<'_>) -> Mutated {
    let frame = Frame::new(globals, &Value::Null);
    let mut scope = PartialScope::new(request, frame.scope());
    context::enter(&rule.body["context"], &mut scope);
    let preconditions = conditions::hold(&rule.body["preconditions"], &scope);
    let is_excepted = Formula::any(exceptions.iter().map(|excepted| conditions::exception_holds(excepted, &scope)));
    let applies = preconditions.holds.and(!is_excepted);
    if applies == Formula::FALSE {
        return Mutated { object: request.object.clone(), error: Formula::FALSE };
    }
    let mutated = apply_body(&request.object, &rule.body["mutate"], &scope);
    // Each later rule walks the object, so its size must stay within bounds.
    let object = if charge_for(&mutated.object, globals.budget).is_ok() { mutated.object } else { edit::unknown() };
    Mutated { object: choose(&applies, object, request.object.clone()), error: preconditions.error.or(mutated.error) }
}

/// `body` is the rule's `mutate`, or one entry of a `foreach`.
fn apply_body(object: &Partial, body: &Value, scope: &PartialScope<'_>) -> Mutated {
    if !body["patchStrategicMerge"].is_null() {
        let overlay = substitute(&body["patchStrategicMerge"], scope);
        return match overlay.value.known() {
            Some(known) if is_built_in(&scope.request.example.object) => {
                Mutated { object: merge::apply(object, known, scope.budget()), error: overlay.error }
            }
            _ => Mutated::may_fail(forget(object, body, scope)),
        };
    }
    if !body["patchesJson6902"].is_null() {
        let substituted = substitute(&body["patchesJson6902"], scope).value;
        let text = substituted.known().and_then(Value::as_str);
        return Mutated::may_fail(
            text.and_then(|text| forget_patches(object, text, scope)).unwrap_or_else(edit::unknown),
        );
    }
    let mut result = Mutated { object: object.clone(), error: Formula::FALSE };
    for foreach in body["foreach"].as_array().into_iter().flatten() {
        let elements = Elements::of(foreach, scope);
        let followed = patch_own_items(&result.object, foreach, &elements, scope);
        let mutated = followed.unwrap_or_else(|| Mutated::may_fail(forget(&result.object, foreach, scope)));
        let error = Formula::any([result.error, elements.error, elements.missing, mutated.error]);
        result = Mutated { object: mutated.object, error };
    }
    result
}

/// Follows a `foreach` in which each container, or other named item, patches only itself. Absent for any other.
fn patch_own_items(
    object: &Partial,
    foreach: &Value,
    elements: &Elements,
    scope: &PartialScope<'_>,
) -> Option<Mutated> {
    let path = path_to_only_item(&foreach["patchStrategicMerge"])?;
    if merge_key(path.last()?) != Some("name") || !is_built_in(&scope.request.example.object) {
        return None;
    }
    let list = object.at(&path);
    let is_list = has_type(&list, JsonType::List);
    let mut targets = items(&list);
    let mut errors = Vec::new();
    for (place, element) in elements.list.items.iter().enumerate() {
        scope.budget().spend(scope.variables.len() + targets.items.len()).ok()?;
        let scope = elements.scope(place, foreach, scope);
        let preconditions = conditions::hold(&foreach["preconditions"], &scope);
        let overlay = substitute(&foreach["patchStrategicMerge"], &scope);
        errors.push(preconditions.error.or(preconditions.holds.clone().and(overlay.error)));

        let mut patch = as_map(&overlay.value.at(&path).items().items.first()?.value)?;
        let name = patch.entries.remove("name").or_else(|| patch.entries.remove("(name)"))?;
        if !matches!(name, Partial::Known(_) | Partial::Free(_)) || name != element.value.get("name") {
            return None;
        }
        // The names in a list are unique, so no other item can have this one.
        let target = targets.items.iter_mut().find(|target| target.value.get("name") == name)?;
        let patched = match from_map(patch).known() {
            Some(patch) => merge::apply(&target.value, patch, scope.budget()),
            None => return None,
        };
        let may_be_left_out =
            Formula::all([is_list.clone(), target.when.clone(), !element.when.clone()]).is_satisfiable();
        let is_element = if may_be_left_out { element.when.clone() } else { Formula::TRUE };
        target.value = choose(&is_element.and(preconditions.holds), patched, target.value.clone());
    }
    let patched = Partial::either(is_list, targets.into(), list);
    Some(Mutated {
        object: update_at(object, &path, &mut |_| patched.clone()),
        error: any_error(&elements.list, &errors),
    })
}

/// The keys that lead to a list of one item, if the overlay has nothing else. The item has no global anchor.
fn path_to_only_item(mut overlay: &Value) -> Option<Vec<&str>> {
    let mut path = Vec::new();
    while let Value::Object(fields) = overlay {
        let (key, inner) = fields.iter().next()?;
        if fields.len() > 1 || !key.chars().all(char::is_alphanumeric) {
            return None;
        }
        path.push(key.as_str());
        overlay = inner;
    }
    (overlay.as_array()?.len() == 1 && !overlay.to_string().contains("<(")).then_some(path)
}

/// Makes all unknown that the body may write, whatever its variables turn out to be.
fn forget(object: &Partial, body: &Value, scope: &PartialScope<'_>) -> Partial {
    let is_affordable = scope.budget().charge_for(body).and_then(|()| charge_for(object, scope.budget())).is_ok();
    // In a custom resource, every list is replaced as a whole.
    if !is_affordable || !is_built_in(&scope.request.example.object) {
        return edit::unknown();
    }
    if !body["patchStrategicMerge"].is_null() {
        return forget_overlay(object, &body["patchStrategicMerge"], "");
    }
    if let Some(text) = body["patchesJson6902"].as_str() {
        // Any other variable is written into the patch's text, and so may add operations to it.
        let text = text.replace("{{elementIndex}}", "0").replace("{{ elementIndex }}", "0");
        let forgotten = if text.contains("{{") { None } else { forget_patches(object, &text, scope) };
        return forgotten.unwrap_or_else(edit::unknown);
    }
    body["foreach"].as_array().into_iter().flatten().fold(object.clone(), |object, inner| forget(&object, inner, scope))
}

/// Absent if the JSON patch cannot be read.
fn forget_patches(object: &Partial, text: &str, scope: &PartialScope<'_>) -> Option<Partial> {
    let mut object = object.clone();
    for operation in parse_yaml(scope.budget(), text).ok()?.as_array()? {
        charge_for(&object, scope.budget()).ok()?;
        let segments = |field: &str| {
            let escaped = operation[field].as_str()?.split('/').skip(1);
            Some(escaped.map(|segment| segment.replace("~1", "/").replace("~0", "~")).collect::<Vec<_>>())
        };
        if operation["op"] == "move" {
            object = forget_pointer(&object, &segments("from")?, false);
        }
        object = forget_pointer(&object, &segments("path")?, operation["op"] == "add");
    }
    Some(object)
}
