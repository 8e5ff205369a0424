//! Evaluates one validating rule on a request that it matches.

use std::sync::Arc;

use serde_json::Value;

use super::api::list;
use super::exception::Exception;
use super::outcome::RuleOutcome;
use super::pattern::{Fit, fit};
use super::request::KyvernoRequest;
use super::rule::Rule;
use super::scope::{Frame, Globals, Scope};
use super::substitution::substitute;
use super::{conditions, images, pod_security};
use crate::admission::lang::cel::Outcome;
use crate::admission::lang::jmespath::error::{EvalError, EvalResult, any};
use crate::admission::lang::jmespath::variables::Variables;
use crate::admission::request::admission_request::{AdmissionRequest, Operation, Target, UserInfo};
use crate::authz::Rbac;

pub enum Applicability<'e> {
    /// With the Pod Security controls that exceptions exclude.
    Applies { exclusions: Vec<&'e Value> },
    /// With the reason.
    Skipped(String),
}

/// Whether a rule that matches is applied, as its preconditions and its exceptions decide.
pub fn applicability<'e>(rule: &Rule, exceptions: &[&'e Exception], scope: Scope<'_>) -> EvalResult<Applicability<'e>> {
    let mut unknown = None;
    match conditions::hold(&rule.body["preconditions"], scope, &mut Vec::new()) {
        Ok(false) => return Ok(Applicability::Skipped("its preconditions are not met".to_owned())),
        Ok(true) => {}
        Err(error) if error.is_unknown() => unknown = Some(error),
        Err(error) => return Err(error),
    }
    let is_pod_security = rule.body["validate"]["podSecurity"].is_object();
    let mut exclusions = Vec::new();
    for exception in exceptions {
        match conditions::hold(&exception.conditions, scope, &mut Vec::new()) {
            Ok(true) if is_pod_security && !exception.pod_security.is_empty() => {
                exclusions.extend(&exception.pod_security)
            }
            Ok(true) => return Ok(Applicability::Skipped(format!("the {} spares the request", exception.key))),
            Err(error) if error.is_unknown() => unknown = unknown.or(Some(error)),
            Ok(false) | Err(_) => {}
        }
    }
    match unknown {
        Some(error) => Err(error),
        None => Ok(Applicability::Applies { exclusions }),
    }
}

/// For `allowExistingViolations`: the creation of an update's old object, if the rule allows its violations and matches
/// it. Kyverno matches that request as though a placeholder user had sent it.
pub fn old_request(rule: &Rule, request: &KyvernoRequest<'_>) -> Option<AdmissionRequest> {
    let KyvernoRequest { cluster, installation, review, .. } = *request;
    let allows_existing =
        rule.enforced && rule.cel.is_none() && rule.body["validate"]["allowExistingViolations"] != false;
    if review.target.operation != Operation::Update || !allows_existing || !installation.since(12, 0) {
        return None;
    }
    let target = Target {
        operation: Operation::Create,
        parent: review.target.submitted.clone(),
        subresource: String::new(),
        ..review.target.clone()
    };
    let placeholder = UserInfo { username: "kyverno:kyverno-invalid-controller".to_owned(), ..UserInfo::default() };
    let old = AdmissionRequest {
        target,
        caller: Some(placeholder),
        object: review.old_object.clone(),
        old_object: Arc::default(),
        ..review.clone()
    };
    let matches = rule.mismatch(&KyvernoRequest::new(cluster, installation, &old)).is_none();
    matches.then(|| AdmissionRequest { caller: review.caller.clone(), ..old })
}

/// `exceptions` are those that name the rule and match the request.
pub fn evaluate(
    rule: &Rule,
    exceptions: &[&Exception],
    globals: &Globals<'_>,
    rbac: Rbac<'_>,
) -> EvalResult<RuleOutcome> {
    let frame = Frame::new(globals, &rule.body["context"]);
    let outcome = evaluate_in(rule, exceptions, frame.scope(), rbac)?;
    let request = globals.request;
    if !matches!(outcome, RuleOutcome::Fail(_)) {
        return Ok(outcome);
    }
    let Some(old) = old_request(rule, request) else { return Ok(outcome) };
    let old = KyvernoRequest::new(request.cluster, request.installation, &old);
    let globals = globals.with_request(&old);
    match evaluate_in(rule, exceptions, frame.moved_to(&globals).scope(), rbac) {
        Ok(RuleOutcome::Fail(_)) => {
            Ok(RuleOutcome::Skip("the old object breaks the rule too, which it allows".to_owned()))
        }
        Err(error) if error.is_unknown() => Err(error),
        _ => Ok(outcome),
    }
}

fn evaluate_in(rule: &Rule, exceptions: &[&Exception], scope: Scope<'_>, rbac: Rbac<'_>) -> EvalResult<RuleOutcome> {
    let exclusions = match applicability(rule, exceptions, scope)? {
        Applicability::Applies { exclusions } => exclusions,
        Applicability::Skipped(reason) => return Ok(RuleOutcome::Skip(reason)),
    };
    let validate = &rule.body["validate"];
    let review = scope.review();
    if let Some((rules, parameters)) = &rule.cel {
        // Kyverno takes an error in an expression for a failure, whatever the failure policy.
        return match parameters.evaluate(rules, rbac, review) {
            Outcome::Pass => Ok(RuleOutcome::Pass),
            Outcome::Skip(message) => Ok(RuleOutcome::Skip(message)),
            Outcome::Fail(message) | Outcome::Error(message) => Ok(RuleOutcome::Fail(message)),
            Outcome::Unknown(cause) => Err(EvalError::Unknown(cause)),
        };
    }
    match validate {
        Value::Null => verify_images(&rule.body, scope),
        _ if validate["manifests"].is_object() => {
            Err(EvalError::unknown("signatures of manifests are not verified here"))
        }
        _ if validate["podSecurity"].is_object() && review.object.is_null() => Ok(RuleOutcome::NothingToCheck),
        _ if validate["podSecurity"].is_object() => {
            pod_security::evaluate(&validate["podSecurity"], &exclusions, &review.object, scope.budget())
        }
        _ => Check { message: &validate["message"] }.body(validate, &review.object, scope),
    }
}

/// A signature cannot be verified offline, so all that is known is that a pod has no image that needs one.
fn verify_images(rule: &Value, scope: Scope<'_>) -> EvalResult<RuleOutcome> {
    let verifications = list(&rule["verifyImages"]).iter();
    let patterns = verifications.flat_map(|entry| list(&entry["imageReferences"]).iter().chain([&entry["image"]]));
    let by_list = images::of(&scope.review().object, scope.default_registry());
    let described = by_list.values().filter_map(Value::as_object).flat_map(|containers| containers.values());
    let references: Vec<_> = described.filter_map(|image| image["reference"].as_str()).collect();
    let is_used = |pattern: &str| {
        Ok(pattern.contains("{{") || any(&references, |image| scope.budget().wildcard(pattern, image))?)
    };
    if rule["imageExtractors"].is_object() || any(patterns.filter_map(Value::as_str), is_used)? {
        return Err(EvalError::unknown("signatures of images are not verified here"));
    }
    Ok(RuleOutcome::NothingToCheck)
}

#[derive(Clone, Copy)]
struct Check<'a> {
    message: &'a Value,
}

impl Check<'_> {
    /// The rule's `validate`, or one entry of a `foreach`. Patterns are matched against `subject`.
    fn body(self, body: &Value, subject: &Value, scope: Scope<'_>) -> EvalResult<RuleOutcome> {
        let given = |field: &str| body.get(field).filter(|value| !value.is_null());
        if let Some(deny) = given("deny") {
            let mut messages = Vec::new();
            if !conditions::hold(&deny["conditions"], scope, &mut messages)? {
                return Ok(RuleOutcome::Pass);
            }
            return Ok(RuleOutcome::Fail(self.explain(&messages.join("; "), scope)));
        }
        if let Some(patterns) = given("pattern").or(given("anyPattern")) {
            let patterns = substitute(patterns, scope)?;
            return match &patterns {
                _ if subject.is_null() => Ok(RuleOutcome::NothingToCheck),
                Value::Array(patterns) if given("pattern").is_none() => self.any_pattern(patterns, subject, scope),
                pattern => self.pattern(pattern, subject, scope),
            };
        }
        self.foreach(body["foreach"].as_array().map_or(&[], Vec::as_slice), subject, scope)
    }

    /// The rule's own message, and then the detail. Variables that cannot be filled in are left as they are.
    fn explain(self, detail: &str, scope: Scope<'_>) -> String {
        let parts =
            [self.message.as_str().unwrap_or_default().trim(), detail].into_iter().filter(|part| !part.is_empty());
        let text = parts.collect::<Vec<_>>().join(" ");
        match substitute(&text.as_str().into(), scope) {
            _ if text.is_empty() => "the rule denies the request".to_owned(),
            Ok(Value::String(filled)) => filled,
            _ => text,
        }
    }

    fn pattern(self, pattern: &Value, subject: &Value, scope: Scope<'_>) -> EvalResult<RuleOutcome> {
        Ok(match fit(subject, pattern, scope.budget())? {
            Fit::Fits => RuleOutcome::Pass,
            Fit::Inapplicable => RuleOutcome::Skip("a conditional anchor does not hold".to_owned()),
            Fit::Differs { path, is_error } => {
                let message = self.explain(&format!("(the pattern fails at {path})"), scope);
                if is_error { RuleOutcome::FailWithError(message) } else { RuleOutcome::Fail(message) }
            }
        })
    }

    fn any_pattern(self, patterns: &[Value], subject: &Value, scope: Scope<'_>) -> EvalResult<RuleOutcome> {
        let mut paths = Vec::new();
        let fits = any(patterns, |pattern| {
            let fit = fit(subject, pattern, scope.budget())?;
            if let Fit::Differs { path, .. } = &fit {
                paths.push(path.clone());
            }
            Ok(fit == Fit::Fits)
        })?;
        Ok(match paths.as_slice() {
            _ if fits || patterns.is_empty() => RuleOutcome::Pass,
            [] => RuleOutcome::Skip("a conditional anchor of each pattern does not hold".to_owned()),
            paths => RuleOutcome::Fail(self.explain(&format!("(the patterns fail at {})", paths.join(", ")), scope)),
        })
    }

    /// One element that fails decides the result, even after another that is unknown.
    fn foreach(self, loops: &[Value], subject: &Value, scope: Scope<'_>) -> EvalResult<RuleOutcome> {
        let mut applied = false;
        let mut unknown = None;
        let mut list_error = None;
        for each in loops {
            let elements = scope.elements(each).unwrap_or_else(|error| {
                match error {
                    EvalError::Missing(_) => {}
                    EvalError::Error(_) => list_error = Some(error),
                    EvalError::Unknown(_) | EvalError::Exhausted => unknown = unknown.take().or(Some(error)),
                }
                Vec::new()
            });
            for (index, element) in elements.iter().enumerate().filter(|(_, element)| !element.is_null()) {
                let frame = scope.with_element(element, index, &each["context"])?;
                match scope.budget().nested(|| self.element(each, element, subject, frame.scope())) {
                    Ok(RuleOutcome::Pass) => applied = true,
                    Ok(RuleOutcome::Skip(_) | RuleOutcome::NothingToCheck) => {}
                    Ok(failure) => return Ok(failure),
                    Err(error @ EvalError::Unknown(_)) => unknown = unknown.or(Some(error)),
                    Err(error) => return Err(error),
                }
            }
        }
        match (unknown, list_error) {
            (Some(error), _) => Err(error),
            _ if applied => Ok(RuleOutcome::Pass),
            (None, Some(error)) => Err(error),
            (None, None) => Ok(RuleOutcome::NothingToCheck),
        }
    }

    /// Kyverno passes over an element whose preconditions end in an error.
    fn element(self, each: &Value, element: &Value, subject: &Value, scope: Scope<'_>) -> EvalResult<RuleOutcome> {
        match conditions::hold(&each["preconditions"], scope, &mut Vec::new()) {
            Ok(true) => {}
            Err(error) if error.is_unknown() => return Err(error),
            Ok(false) | Err(_) => return Ok(RuleOutcome::NothingToCheck),
        }
        if each["elementScope"] == true && !element.is_object() {
            return Err(EvalError::error("`elementScope` needs elements that are maps"));
        }
        let scoped = each["elementScope"] != false && element.as_object().is_some_and(|fields| !fields.is_empty());
        self.body(each, if scoped { element } else { subject }, scope)
    }
}
