//! The condition under which one validating rule refuses a request that it matches.

use serde_json::Value;

use super::conditions::Excepted;
use super::context::Elements;
use super::scope::PartialScope;
use super::substitution::substitute;
use super::{conditions, context, pattern, pod_security};
use crate::admission::engines::kyverno::anchor::Anchor;
use crate::admission::engines::kyverno::request::KyvernoRequest;
use crate::admission::engines::kyverno::rule::Rule;
use crate::admission::engines::kyverno::scope::{Frame, Globals};
use crate::admission::engines::kyverno::validation::old_request;
use crate::admission::lang::jmespath::partial::evaluated::{Evaluated, formula_of};
use crate::admission::lang::jmespath::partial::types::{JsonType, has_type};
use crate::admission::lang::jmespath::partial::values::{any_error, is_truthy, undecided};
use crate::admission::partial::{Formula, OldObject, Partial, PartialRequest};
use crate::authz::Rbac;

const STEPS_PER_ELEMENT: usize = 64;

pub struct PartialOutcome {
    /// It means nothing where `error` holds.
    fails: Formula,
    error: Formula,
}

impl PartialOutcome {
    fn failing_if(fails: Formula) -> Self {
        Self { fails, error: Formula::FALSE }
    }

    fn unknown(unknown: Formula) -> Self {
        Self { fails: unknown.clone(), error: unknown }
    }

    fn only_if(self, condition: &Formula) -> Self {
        Self { fails: condition.clone().and(self.fails), error: condition.clone().and(self.error) }
    }

    fn fails_without_error(self) -> Formula {
        self.fails.and(!self.error)
    }

    pub fn refuses(self, fails_closed: bool) -> Formula {
        if fails_closed { self.fails.or(self.error) } else { self.fails_without_error() }
    }
}

pub fn evaluate(
    rule: &Rule,
    exceptions: &[Excepted<'_>],
    request: &PartialRequest<'_>,
    globals: &Globals<'_>,
    rbac: Rbac<'_>,
) -> PartialOutcome {
    let frame = Frame::new(globals, &Value::Null);
    let mut scope = PartialScope::new(request, frame.scope());
    let first_entry = scope.variables.len();
    context::enter(&rule.body["context"], &mut scope);
    let outcome = evaluate_in(rule, exceptions, &scope, rbac);

    // `allowExistingViolations`: an update passes if the old object fails too.
    let example = globals.request;
    let Some(old) = old_request(rule, example) else { return outcome };
    let object = match request.old {
        // The rule has admitted its creation, so whatever else the attacker chose, it fares as the example does.
        OldObject::Created(_) => (*old.object).clone().into(),
        _ => request.old_object(),
    };
    let name = Value::from(old.name.as_str()).into();
    let old_request = PartialRequest { example: &old, object, name, old: OldObject::Fixed };
    let old_example = KyvernoRequest::new(example.cluster, example.installation, &old);
    let old_globals = globals.with_request(&old_example);
    let old_frame = Frame::new(&old_globals, &Value::Null);
    let mut old_scope = PartialScope::new(&old_request, old_frame.scope());
    // Kyverno keeps those entries of the context that it has already loaded for the new object.
    let is_loaded = Formula::unknown("which of its variables Kyverno has loaded");
    let entries = rule.body["context"].as_array().into_iter().flatten();
    for (entry, (name, loaded)) in entries.zip(&scope.variables[first_entry..]) {
        let value = Evaluated::either(&is_loaded, loaded.clone(), context::load(entry, &old_scope));
        old_scope.define(name, value);
    }
    let old_fails = evaluate_in(rule, exceptions, &old_scope, rbac).fails_without_error();
    PartialOutcome { fails: outcome.fails.and(!old_fails), error: outcome.error }
}

fn evaluate_in(rule: &Rule, exceptions: &[Excepted<'_>], scope: &PartialScope<'_>, rbac: Rbac<'_>) -> PartialOutcome {
    let validate = &rule.body["validate"];
    let preconditions = conditions::hold(&rule.body["preconditions"], scope);
    let mut applies = preconditions.holds;
    let mut exclusions = Vec::new();
    for excepted @ (_, exception) in exceptions {
        let holds = conditions::exception_holds(excepted, scope);
        if validate["podSecurity"].is_object() && !exception.pod_security.is_empty() {
            exclusions.extend(exception.pod_security.iter().map(|exclusion| (holds.clone(), exclusion)));
        } else {
            applies = applies.and(!holds);
        }
    }
    let outcome = if applies == Formula::FALSE {
        PartialOutcome::failing_if(Formula::FALSE)
    } else if let Some((rules, parameters)) = &rule.cel {
        // Kyverno takes an error in an expression for a failure, whatever the failure policy.
        PartialOutcome::failing_if(!parameters.admits_if(rules, rbac, scope.request, true))
    } else if validate.is_null() || validate["manifests"].is_object() {
        PartialOutcome::unknown(Formula::unknown("a signature"))
    } else if validate["podSecurity"].is_object() && scope.request.example.object.is_null() {
        PartialOutcome::failing_if(Formula::FALSE)
    } else if validate["podSecurity"].is_object() {
        PartialOutcome::failing_if(pod_security::fails(&validate["podSecurity"], &exclusions, scope))
    } else {
        check(validate, &scope.request.object, scope)
    };
    let outcome = outcome.only_if(&applies);
    PartialOutcome { fails: outcome.fails, error: preconditions.error.or(outcome.error) }
}

/// `body` is the rule's `validate`, or one entry of a `foreach`. Patterns are matched against `subject`.
fn check(body: &Value, subject: &Partial, scope: &PartialScope<'_>) -> PartialOutcome {
    if !body["deny"].is_null() {
        let tested = conditions::hold(&body["deny"]["conditions"], scope);
        return PartialOutcome { fails: tested.holds, error: tested.error };
    }
    let is_single = !body["pattern"].is_null();
    if !is_single && body["anyPattern"].is_null() {
        let loops = body["foreach"].as_array().into_iter().flatten();
        let (fails, errors): (Vec<_>, Vec<_>) =
            loops.map(|foreach| check_each(foreach, subject, scope)).map(|found| (found.fails, found.error)).unzip();
        return PartialOutcome { fails: Formula::any(fails), error: Formula::any(errors) };
    }
    if subject.known().is_some_and(Value::is_null) {
        return PartialOutcome::unknown(Formula::unknown("what a pattern makes of a deletion"));
    }
    let substituted = substitute(&body[if is_single { "pattern" } else { "anyPattern" }], scope);
    let outcome = match substituted.value.known() {
        None => PartialOutcome::unknown(undecided([&substituted.value])),
        Some(Value::Array(patterns)) if !is_single => check_any_pattern(patterns, subject, scope),
        Some(pattern) => check_pattern(pattern, subject, scope),
    };
    PartialOutcome { fails: outcome.fails, error: substituted.error.or(outcome.error) }
}

fn check_pattern(pattern: &Value, subject: &Partial, scope: &PartialScope<'_>) -> PartialOutcome {
    let fails = pattern::fit(subject, pattern, scope.budget()).fails;
    // Kyverno reports a mismatch as an error if the object lacks an anchored field.
    if Anchor::occurs(pattern, |anchor| matches!(anchor, Anchor::Condition | Anchor::Existence)) {
        let error = fails.clone().and(Formula::unknown("whether the object has each anchored field"));
        return PartialOutcome { fails, error };
    }
    PartialOutcome::failing_if(fails)
}

fn check_any_pattern(patterns: &[Value], subject: &Partial, scope: &PartialScope<'_>) -> PartialOutcome {
    let fits: Vec<_> = patterns.iter().map(|pattern| pattern::fit(subject, pattern, scope.budget())).collect();
    let one_fails = Formula::any(fits.iter().map(|fit| fit.fails.clone()));
    PartialOutcome::failing_if(one_fails.and(Formula::all(fits.iter().map(|fit| !fit.fits()))))
}

/// Kyverno may pass over a list or an element that it cannot evaluate, so such an error is never certain to count.
fn check_each(foreach: &Value, subject: &Partial, scope: &PartialScope<'_>) -> PartialOutcome {
    let elements = Elements::of(foreach, scope);
    let mut errors = Vec::new();
    let mut failures = Vec::new();
    for (place, element) in elements.list.items.iter().enumerate() {
        let found = scope.budget().nested(|| {
            scope.budget().spend(STEPS_PER_ELEMENT + scope.variables.len())?;
            Ok(check_element(foreach, &element.value, subject, &elements.scope(place, foreach, scope)))
        });
        let found = found.unwrap_or_else(|error| PartialOutcome::unknown(formula_of(Err(error))));
        errors.push(found.error.clone());
        failures.push(found.fails_without_error());
    }
    let mut failures = failures.into_iter();
    let fails = elements.list.any(|_| failures.next().unwrap_or(Formula::FALSE));
    let error = any_error(&elements.list, &errors).or(elements.error);
    PartialOutcome { fails, error: error.and(Formula::unknown("whether Kyverno reports an error in a `foreach`")) }
}

fn check_element(foreach: &Value, element: &Partial, subject: &Partial, scope: &PartialScope<'_>) -> PartialOutcome {
    let applies = conditions::hold(&foreach["preconditions"], scope).holds_without_error();
    let is_map = has_type(element, JsonType::Map);
    let is_subject = Formula::all([(foreach["elementScope"] != false).into(), is_map.clone(), is_truthy(element)]);
    let outcome = check(foreach, &Partial::either(is_subject, element.clone(), subject.clone()), scope);
    let lacks_map = Formula::from(foreach["elementScope"] == true).and(!is_map);
    PartialOutcome { fails: outcome.fails, error: lacks_map.or(outcome.error) }.only_if(&applies)
}
