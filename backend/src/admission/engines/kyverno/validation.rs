//! What one validating rule makes of a request that it matches.

use std::sync::Arc;

use serde_json::Value;

use super::exception::Exception;
use super::meter::{Attempt, Fault, any};
use super::pattern::{Fit, fit};
use super::query::Variables;
use super::rule::Rule;
use super::scope::{Frame, Globals, Scope};
use super::submission::Submission;
use super::substitution::substitute;
use super::{conditions, images, pod_security};
use crate::admission::lang::cel::Outcome;
use crate::admission::request::admission_request::{AdmissionRequest, Operation, Target, UserInfo};
use crate::authz::Rbac;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    Pass,
    Fail(String),
    /// A pattern does not fit, and Kyverno calls that an error, so that the policy's `failurePolicy` decides.
    Erred(String),
    Skip(String),
    /// There was nothing to check, and Kyverno reports nothing.
    Idle,
}

/// Why a rule that matches is not applied, if it is not. Otherwise the Pod Security controls that exceptions lift.
pub fn spared<'e>(
    rule: &Rule,
    exceptions: &[&'e Exception],
    scope: Scope<'_>,
) -> Attempt<Result<Vec<&'e Value>, String>> {
    let (mut lifted, mut doubt) = (Vec::new(), None);
    let preconditions = conditions::hold(&rule.body["preconditions"], scope, &mut Vec::new());
    match preconditions {
        Ok(false) => return Ok(Err("its preconditions are not met".to_owned())),
        Ok(true) => {}
        Err(fault) if fault.is_unknown() => doubt = Some(fault),
        Err(fault) => return Err(fault),
    }
    let by_control = rule.body["validate"]["podSecurity"].is_object();
    for exception in exceptions {
        match conditions::hold(&exception.conditions, scope, &mut Vec::new()) {
            Ok(true) if by_control && !exception.pod_security.is_empty() => lifted.extend(&exception.pod_security),
            Ok(true) => return Ok(Err(format!("the {} spares the request", exception.key))),
            Err(fault) if fault.is_unknown() => doubt = doubt.or(Some(fault)),
            Ok(false) | Err(_) => {}
        }
    }
    doubt.map_or(Ok(Ok(lifted)), Err)
}

/// The old object of an update, as though nobody in particular were creating it, if the rule would forgive its faults.
pub fn existing(rule: &Rule, submission: &Submission<'_>) -> Option<AdmissionRequest> {
    let Submission { cluster, installation, review, .. } = *submission;
    let forgives = rule.enforced && rule.cel.is_none() && rule.body["validate"]["allowExistingViolations"] != false;
    if review.target.operation != Operation::Update || !forgives || !installation.since(12, 0) {
        return None;
    }
    let (parent, subresource) = (review.target.submitted.clone(), String::new());
    let target = Target { operation: Operation::Create, parent, subresource, ..review.target.clone() };
    let caller = Some(UserInfo { username: "kyverno:kyverno-invalid-controller".to_owned(), ..UserInfo::default() });
    let old = AdmissionRequest {
        target,
        caller,
        object: review.old_object.clone(),
        old_object: Arc::default(),
        ..review.clone()
    };
    let matches = rule.mismatch(&Submission::new(cluster, installation, &old)).is_none();
    matches.then(|| AdmissionRequest { caller: review.caller.clone(), ..old })
}

/// `exceptions` are those that name the rule and match the request.
pub fn judge(rule: &Rule, exceptions: &[&Exception], globals: &Globals<'_>, rbac: Rbac<'_>) -> Attempt<Finding> {
    let frame = Frame::new(globals, &rule.body["context"]);
    let finding = once(rule, exceptions, frame.scope(), rbac)?;
    let submission = globals.submission;
    let Some(old) = matches!(finding, Finding::Fail(_)).then(|| existing(rule, submission)).flatten() else {
        return Ok(finding);
    };
    let old = Submission::new(submission.cluster, submission.installation, &old);
    let globals = Globals::new(&old, globals.policy_namespace, globals.meter);
    match once(rule, exceptions, frame.moved_to(&globals).scope(), rbac) {
        Ok(Finding::Fail(_)) => Ok(Finding::Skip("the old object breaks the rule too, which it allows".to_owned())),
        Err(fault) if fault.is_unknown() => Err(fault),
        _ => Ok(finding),
    }
}

fn once(rule: &Rule, exceptions: &[&Exception], scope: Scope<'_>, rbac: Rbac<'_>) -> Attempt<Finding> {
    let lifted = match spared(rule, exceptions, scope)? {
        Ok(lifted) => lifted,
        Err(reason) => return Ok(Finding::Skip(reason)),
    };
    let (validate, review) = (&rule.body["validate"], scope.review());
    if let Some((rules, parameters)) = &rule.cel {
        // Kyverno takes an error in an expression for a failure, whatever the failure policy.
        return match parameters.evaluate(rules, rbac, review) {
            Outcome::Pass => Ok(Finding::Pass),
            Outcome::Skip(message) => Ok(Finding::Skip(message)),
            Outcome::Fail(message) | Outcome::Error(message) => Ok(Finding::Fail(message)),
            Outcome::Unknown(cause) => Err(Fault::Unknown(cause)),
        };
    }
    match validate {
        Value::Null => verify_images(&rule.body, scope),
        _ if validate["manifests"].is_object() => Err(Fault::unknown("signatures of manifests are not verified here")),
        _ if validate["podSecurity"].is_object() && review.object.is_null() => Ok(Finding::Idle),
        _ if validate["podSecurity"].is_object() => {
            pod_security::judge(&validate["podSecurity"], &lifted, &review.object, scope.meter())
        }
        _ => Check { message: &validate["message"] }.body(validate, &review.object, scope),
    }
}

/// A signature cannot be verified offline, so all that is known is that a pod has no image that needs one.
fn verify_images(rule: &Value, scope: Scope<'_>) -> Attempt<Finding> {
    let (object, registry) = (&scope.review().object, scope.default_registry());
    let verifications = rule["verifyImages"].as_array().into_iter().flatten();
    let wanted =
        verifications.flat_map(|each| each["imageReferences"].as_array().into_iter().flatten().chain([&each["image"]]));
    let used = images::of(object, registry);
    let used = used.values().filter_map(Value::as_object).flat_map(|containers| containers.values());
    let used: Vec<_> = used.filter_map(|image| image["reference"].as_str()).collect();
    let is_used =
        |pattern: &str| Ok(pattern.contains("{{") || any(&used, |image| scope.meter().wildcard(pattern, image))?);
    if rule["imageExtractors"].is_object() || any(wanted.filter_map(Value::as_str), is_used)? {
        return Err(Fault::unknown("signatures of images are not verified here"));
    }
    Ok(Finding::Idle)
}

#[derive(Clone, Copy)]
struct Check<'a> {
    message: &'a Value,
}

impl Check<'_> {
    /// The rule's `validate`, or one entry of a `foreach`. Patterns are laid over `subject`.
    fn body(self, body: &Value, subject: &Value, scope: Scope<'_>) -> Attempt<Finding> {
        let given = |field: &str| body.get(field).filter(|value| !value.is_null());
        if let Some(deny) = given("deny") {
            let mut told = Vec::new();
            if !conditions::hold(&deny["conditions"], scope, &mut told)? {
                return Ok(Finding::Pass);
            }
            return Ok(Finding::Fail(self.explain(&told.join("; "), scope)));
        }
        if let Some(patterns) = given("pattern").or(given("anyPattern")) {
            let patterns = substitute(patterns, scope)?;
            return match patterns.as_array().filter(|_| given("pattern").is_none()) {
                _ if subject.is_null() => Ok(Finding::Idle),
                Some(patterns) => self.any_pattern(patterns, subject, scope),
                None => self.pattern(&patterns, subject, scope),
            };
        }
        self.each(body["foreach"].as_array().map_or(&[], Vec::as_slice), subject, scope)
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

    fn pattern(self, pattern: &Value, subject: &Value, scope: Scope<'_>) -> Attempt<Finding> {
        Ok(match fit(subject, pattern, scope.meter())? {
            Fit::Fits => Finding::Pass,
            Fit::Inapplicable => Finding::Skip("a conditional anchor does not hold".to_owned()),
            Fit::Differs { path, erred } => {
                let message = self.explain(&format!("(the pattern fails at {path})"), scope);
                if erred { Finding::Erred(message) } else { Finding::Fail(message) }
            }
        })
    }

    fn any_pattern(self, patterns: &[Value], subject: &Value, scope: Scope<'_>) -> Attempt<Finding> {
        let mut paths = Vec::new();
        let fits = any(patterns, |pattern| {
            let fit = fit(subject, pattern, scope.meter())?;
            if let Fit::Differs { path, .. } = &fit {
                paths.push(path.clone());
            }
            Ok(fit == Fit::Fits)
        })?;
        Ok(match paths.as_slice() {
            _ if fits || patterns.is_empty() => Finding::Pass,
            [] => Finding::Skip("a conditional anchor of each pattern does not hold".to_owned()),
            paths => Finding::Fail(self.explain(&format!("(the patterns fail at {})", paths.join(", ")), scope)),
        })
    }

    /// One element that fails settles it, even after another that is unknown.
    fn each(self, loops: &[Value], subject: &Value, scope: Scope<'_>) -> Attempt<Finding> {
        let (mut applied, mut doubt, mut list_error) = (false, None, None);
        for each in loops {
            let elements = scope.elements(each).unwrap_or_else(|fault| {
                match fault {
                    Fault::Missing(_) => {}
                    Fault::Error(_) => list_error = Some(fault),
                    Fault::Unknown(_) | Fault::Exhausted => doubt = doubt.take().or(Some(fault)),
                }
                Vec::new()
            });
            for (index, element) in elements.iter().enumerate().filter(|(_, element)| !element.is_null()) {
                let frame = scope.with_element(element, index, &each["context"])?;
                match scope.meter().nested(|| self.element(each, element, subject, frame.scope())) {
                    Ok(Finding::Pass) => applied = true,
                    Ok(Finding::Skip(_) | Finding::Idle) => {}
                    Ok(failure) => return Ok(failure),
                    Err(fault @ Fault::Unknown(_)) => doubt = doubt.or(Some(fault)),
                    Err(fault) => return Err(fault),
                }
            }
        }
        match doubt.or(list_error.filter(|_| !applied)) {
            Some(fault) => Err(fault),
            None => Ok(if applied { Finding::Pass } else { Finding::Idle }),
        }
    }

    /// Kyverno passes over an element whose preconditions err.
    fn element(self, each: &Value, element: &Value, subject: &Value, scope: Scope<'_>) -> Attempt<Finding> {
        match conditions::hold(&each["preconditions"], scope, &mut Vec::new()) {
            Ok(true) => {}
            Err(fault) if fault.is_unknown() => return Err(fault),
            Ok(false) | Err(_) => return Ok(Finding::Idle),
        }
        if each["elementScope"] == true && !element.is_object() {
            return Err(Fault::error("`elementScope` needs elements that are maps"));
        }
        let scoped = each["elementScope"] != false && element.as_object().is_some_and(|fields| !fields.is_empty());
        self.body(each, if scoped { element } else { subject }, scope)
    }
}
