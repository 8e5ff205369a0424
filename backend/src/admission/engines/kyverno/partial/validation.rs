//! The condition under which one validating rule refuses a request that it matches.

use serde_json::Value;

use super::conditions::{self, Excepted};
use super::context::{self, Elements};
use super::scope::PartialScope;
use super::substitution::substitute;
use super::{pattern, pod_security};
use crate::admission::engines::kyverno::anchor::Anchor;
use crate::admission::engines::kyverno::query::partial::evaluated::{Evaluated, formula_of};
use crate::admission::engines::kyverno::query::partial::types::{JsonType, has_type};
use crate::admission::engines::kyverno::query::partial::values::{any_error, is_truthy, undecided};
use crate::admission::engines::kyverno::rule::Rule;
use crate::admission::engines::kyverno::scope::{Frame, Globals};
use crate::admission::engines::kyverno::submission::Submission;
use crate::admission::engines::kyverno::validation::existing;
use crate::admission::partial::{Formula, Partial, PartialRequest};
use crate::authz::Rbac;

const STEPS_PER_ELEMENT: usize = 64;

pub struct PartialFinding {
    /// It means nothing where `error` holds.
    fails: Formula,
    error: Formula,
}

impl PartialFinding {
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
) -> PartialFinding {
    let frame = Frame::new(globals, &Value::Null);
    let mut scope = PartialScope::new(request, frame.scope());
    let first_entry = scope.variables.len();
    context::enter(&rule.body["context"], &mut scope);
    let finding = evaluate_in(rule, exceptions, &scope, rbac);

    // `allowExistingViolations`: an update passes if the old object fails too.
    let submission = globals.submission;
    let Some(old) = existing(rule, submission) else { return finding };
    let old_request =
        PartialRequest { example: &old, object: request.old_object(), name: Value::from(old.name.as_str()).into() };
    let old_submission = Submission::new(submission.cluster, submission.installation, &old);
    let old_globals = Globals::new(&old_submission, globals.policy_namespace, globals.meter);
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
    PartialFinding { fails: finding.fails.and(!old_fails), error: finding.error }
}

fn evaluate_in(rule: &Rule, exceptions: &[Excepted<'_>], scope: &PartialScope<'_>, rbac: Rbac<'_>) -> PartialFinding {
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
    let finding = if applies == Formula::FALSE {
        PartialFinding::failing_if(Formula::FALSE)
    } else if let Some((rules, parameters)) = &rule.cel {
        // Kyverno takes an error in an expression for a failure, whatever the failure policy.
        PartialFinding::failing_if(!parameters.admits_if(rules, rbac, scope.request, true))
    } else if validate.is_null() || validate["manifests"].is_object() {
        PartialFinding::unknown(Formula::unknown("a signature"))
    } else if validate["podSecurity"].is_object() {
        PartialFinding::failing_if(pod_security::fails(&validate["podSecurity"], &exclusions, scope))
    } else {
        check(validate, &scope.request.object, scope)
    };
    let finding = finding.only_if(&applies);
    PartialFinding { fails: finding.fails, error: preconditions.error.or(finding.error) }
}

/// `body` is the rule's `validate`, or one entry of a `foreach`. Patterns are laid over `subject`.
fn check(body: &Value, subject: &Partial, scope: &PartialScope<'_>) -> PartialFinding {
    if !body["deny"].is_null() {
        let tested = conditions::hold(&body["deny"]["conditions"], scope);
        return PartialFinding { fails: tested.holds, error: tested.error };
    }
    let is_single = !body["pattern"].is_null();
    if !is_single && body["anyPattern"].is_null() {
        let loops = body["foreach"].as_array().into_iter().flatten();
        let (fails, errors): (Vec<_>, Vec<_>) =
            loops.map(|foreach| check_each(foreach, subject, scope)).map(|found| (found.fails, found.error)).unzip();
        return PartialFinding { fails: Formula::any(fails), error: Formula::any(errors) };
    }
    let substituted = substitute(&body[if is_single { "pattern" } else { "anyPattern" }], scope);
    let finding = match substituted.value.known() {
        None => PartialFinding::unknown(undecided([&substituted.value])),
        Some(Value::Array(patterns)) if !is_single => check_any_pattern(patterns, subject, scope),
        Some(pattern) => check_pattern(pattern, subject, scope),
    };
    PartialFinding { fails: finding.fails, error: substituted.error.or(finding.error) }
}

fn check_pattern(pattern: &Value, subject: &Partial, scope: &PartialScope<'_>) -> PartialFinding {
    let fails = pattern::fit(subject, pattern, scope.meter()).fails;
    // Kyverno reports a mismatch as an error if the object lacks an anchored field.
    if Anchor::occurs(pattern, |anchor| matches!(anchor, Anchor::Condition | Anchor::Existence)) {
        let error = fails.clone().and(Formula::unknown("whether the object has each anchored field"));
        return PartialFinding { fails, error };
    }
    PartialFinding::failing_if(fails)
}

fn check_any_pattern(patterns: &[Value], subject: &Partial, scope: &PartialScope<'_>) -> PartialFinding {
    let fits: Vec<_> = patterns.iter().map(|pattern| pattern::fit(subject, pattern, scope.meter())).collect();
    let one_fails = Formula::any(fits.iter().map(|fit| fit.fails.clone()));
    PartialFinding::failing_if(one_fails.and(Formula::all(fits.iter().map(|fit| !fit.fits()))))
}

/// Kyverno may pass over a list or an element that it cannot evaluate, so such an error is never certain to count.
fn check_each(foreach: &Value, subject: &Partial, scope: &PartialScope<'_>) -> PartialFinding {
    let elements = Elements::of(foreach, scope);
    let mut errors = Vec::new();
    let mut failures = Vec::new();
    for (place, element) in elements.list.items.iter().enumerate() {
        let found = scope.meter().nested(|| {
            scope.meter().spend(STEPS_PER_ELEMENT + scope.variables.len())?;
            Ok(check_element(foreach, &element.value, subject, &elements.scope(place, foreach, scope)))
        });
        let found = found.unwrap_or_else(|fault| PartialFinding::unknown(formula_of(Err(fault))));
        errors.push(found.error.clone());
        failures.push(found.fails_without_error());
    }
    let mut failures = failures.into_iter();
    let fails = elements.list.any(|_| failures.next().unwrap_or(Formula::FALSE));
    let error = any_error(&elements.list, &errors).or(elements.error);
    PartialFinding { fails, error: error.and(Formula::unknown("whether Kyverno reports an error in a `foreach`")) }
}

fn check_element(foreach: &Value, element: &Partial, subject: &Partial, scope: &PartialScope<'_>) -> PartialFinding {
    let applies = conditions::hold(&foreach["preconditions"], scope).holds_without_error();
    let is_map = has_type(element, JsonType::Map);
    let is_subject = Formula::all([(foreach["elementScope"] != false).into(), is_map.clone(), is_truthy(element)]);
    let finding = check(foreach, &Partial::either(is_subject, element.clone(), subject.clone()), scope);
    let lacks_map = Formula::from(foreach["elementScope"] == true).and(!is_map);
    PartialFinding { fails: finding.fails, error: lacks_map.or(finding.error) }.only_if(&applies)
}
