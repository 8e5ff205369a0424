//! The entries of a rule's `context`, and the elements of a `foreach`.

use serde_json::Value;

use super::scope::PartialScope;
use super::substitution::substitute;
use crate::admission::engines::kyverno::context;
use crate::admission::lang::jmespath::partial::evaluated::Evaluated;
use crate::admission::lang::jmespath::partial::values::{spread, unless_null};
use crate::admission::partial::{Formula, List, Partial};

/// Adds the variables of a `context` to the scope. One that fails does so only when an expression names it.
pub fn enter(context: &Value, scope: &mut PartialScope<'_>) {
    for entry in context.as_array().into_iter().flatten() {
        let value = load(entry, scope);
        scope.define(entry["name"].as_str().unwrap_or_default(), value);
    }
}

pub fn load(entry: &Value, scope: &PartialScope<'_>) -> Evaluated {
    if entry["variable"].is_object() {
        return compute(&entry["variable"], scope);
    }
    // Stored objects can be fetched once the entry names the same ones for all the requests.
    let substituted = substitute(entry, scope);
    match substituted.value.known() {
        Some(entry) if substituted.error == Formula::FALSE && !has_variable(entry) => {
            Evaluated::from(context::load(entry, scope.concrete)).missing_as_error()
        }
        _ => Evaluated::unknown_from([&substituted.value]),
    }
}

fn has_variable(document: &Value) -> bool {
    let text = document.to_string();
    text.contains("{{") || text.contains("$(")
}

fn compute(variable: &Value, scope: &PartialScope<'_>) -> Evaluated {
    let [expression, default, given] =
        ["jmesPath", "default", "value"].map(|field| substitute(&variable[field], scope));
    let has_value = !variable["value"].is_null();
    let found = match expression.value.known() {
        Some(Value::String(text)) if !text.is_empty() => {
            scope.search(text, has_value.then_some(&given.value), &[]).missing_as_error()
        }
        Some(Value::String(_)) => given.value.into(),
        Some(_) if variable["jmesPath"].is_null() => given.value.into(),
        _ => return Evaluated::unknown_from([&expression.value]),
    };
    // The default replaces an error, and also null unless the entry has a `value`. A variable may not be null.
    let is_null = !found.value.is_present();
    let needs_default = found.error.clone().or(is_null.clone());
    let has_default = default.value.is_present();
    let lacks_value = needs_default.clone().and(!has_default.clone());
    let is_null_despite_default = Formula::all([has_value.into(), !found.error, is_null]);
    let value = Partial::either(needs_default.and(has_default), default.value, found.value);
    let errors = [expression.error, default.error, given.error, lacks_value, is_null_despite_default];
    Evaluated::new(value, Formula::any(errors))
}

/// What a `foreach` goes through.
pub struct Elements {
    pub list: List,
    /// Whether each element's index is its place in `list`.
    is_ordered: bool,
    /// The expression fails, so that there are no elements.
    pub error: Formula,
    pub missing: Formula,
}

impl Elements {
    pub fn of(foreach: &Value, scope: &PartialScope<'_>) -> Self {
        let found = scope.search(foreach["list"].as_str().unwrap_or_default(), None, &[]);
        let all = spread(&found.value);
        let list = all.flat_map(unless_null).only_if(&!found.error.clone());
        let is_ordered = all.exact().is_some() && list.items.len() == all.items.len();
        Self { list, is_ordered, error: found.error, missing: found.missing }
    }

    /// The scope of the turn for the element at that place in `list`.
    pub fn scope<'a>(&self, place: usize, foreach: &Value, outer: &PartialScope<'a>) -> PartialScope<'a> {
        let index = if self.is_ordered { Value::from(place).into() } else { Partial::unknown("the order of a list") };
        let mut scope = outer.with_element(&self.list.items[place].value, index);
        enter(&foreach["context"], &mut scope);
        scope
    }
}
