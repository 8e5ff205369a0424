//! Runs a policy's rules on a whole request.

use std::sync::Arc;

use serde_json::Value;

use super::spec::Spec;
use crate::admission::engines::kyverno::outcome::RuleOutcome;
use crate::admission::engines::kyverno::request::KyvernoRequest;
use crate::admission::engines::kyverno::rule::Rule;
use crate::admission::engines::kyverno::scope::Frame;
use crate::admission::engines::kyverno::validation::Applicability;
use crate::admission::engines::kyverno::{mutation, validation};
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::error::{EvalError, EvalResult};
use crate::admission::policy::{Mutation, RuleResult, RuleStatus};
use crate::admission::request::admission_request::AdmissionRequest;
use crate::authz::Rbac;

/// Kyverno runs the enforced rules and the audited ones apart, so `applyRules: One` stops each run on its own.
#[derive(Clone)]
struct Run {
    has_stopped: bool,
    /// Why it is not known whether the next rule is run.
    unknown: Option<String>,
}

pub fn validate(spec: &Spec, rbac: Rbac<'_>, review: &AdmissionRequest) -> Vec<RuleResult> {
    let request = spec.request(rbac.cluster, review);
    let Ok(rules) = spec.matching_rules(&request) else { return Vec::new() };
    let unknown = match spec.conditions.unmet(rbac, review) {
        Ok(Some(_)) => return Vec::new(),
        Ok(None) => None,
        Err(cause) => Some(cause),
    };
    if let Some(cause) = &spec.unreadable {
        let enforced = spec.is_enforced;
        return vec![RuleResult { rule: None, enforced, status: RuleStatus::Unknown, message: cause.clone() }];
    }
    let budget = Budget::default();
    let globals = spec.globals(&request, &budget);
    let mut enforced_run = Run { has_stopped: false, unknown };
    let mut audited_run = enforced_run.clone();
    let mut results = Vec::new();
    for rule in rules.into_iter().filter(|rule| rule.validates()) {
        let enforced = rule.enforces(&request);
        let run = if enforced { &mut enforced_run } else { &mut audited_run };
        if run.has_stopped {
            continue;
        }
        if spec.depends_on_redacted(rule, review) {
            let outcome = Err(EvalError::unknown("it matches by a value that was redacted"));
            results.push(result(spec, rule, enforced, outcome));
            continue;
        }
        let mut outcome = validation::evaluate(rule, &spec.matching_exceptions(rule, &request), &globals, rbac);
        if let (Ok(RuleOutcome::Fail(_) | RuleOutcome::FailWithError(_)), Some(cause)) = (&outcome, &run.unknown) {
            outcome = Err(EvalError::unknown(cause));
        }
        if spec.applies_one_rule {
            match &outcome {
                Ok(RuleOutcome::Pass | RuleOutcome::Fail(_)) => run.has_stopped = true,
                Err(_) => run.unknown = Some(format!("it runs only if the rule `{}` does not", rule.name)),
                Ok(_) => {}
            }
        }
        results.push(result(spec, rule, enforced, outcome));
    }
    results
}

fn result(spec: &Spec, rule: &Rule, enforced: bool, outcome: EvalResult<RuleOutcome>) -> RuleResult {
    let error_refuses = enforced && spec.fails_closed;
    let (status, enforced, message) = match outcome {
        Ok(RuleOutcome::Pass) => (RuleStatus::Pass, enforced, String::new()),
        Ok(RuleOutcome::NothingToCheck) => {
            (RuleStatus::Skip, enforced, "the request has nothing that the rule checks".to_owned())
        }
        Ok(RuleOutcome::Skip(message)) => (RuleStatus::Skip, enforced, message),
        Ok(RuleOutcome::Fail(message)) => (RuleStatus::Fail, enforced, message),
        Ok(RuleOutcome::FailWithError(message)) => (RuleStatus::Fail, error_refuses, message),
        Err(error) if error.is_unknown() => (RuleStatus::Unknown, enforced, error.cause()),
        Err(error) => {
            let effect = if error_refuses { "refuse the request" } else { "let the request through" };
            let message = format!("Kyverno should meet an error too, and {effect}: {}", error.cause());
            (RuleStatus::Unknown, error_refuses, message)
        }
    };
    RuleResult { rule: Some(rule.name.clone()), enforced, status, message }
}

/// Each rule sees the object as the rules before it have left it.
pub fn mutate(spec: &Spec, rbac: Rbac<'_>, review: &AdmissionRequest) -> Vec<Mutation> {
    let unmet_condition = spec.conditions.unmet(rbac, review);
    let is_filtered_out = spec.request(rbac.cluster, review).filter_reason(&spec.key.namespace).is_some();
    if !spec.mutates() || is_filtered_out || review.object.is_null() || matches!(unmet_condition, Ok(Some(_))) {
        return Vec::new();
    }
    let budget = Budget::default();
    let mut review = review.clone();
    let mut mutations = Vec::new();
    for rule in spec.rules.iter().filter(|rule| rule.mutates()) {
        let request = spec.request(rbac.cluster, &review);
        let may_match = spec.depends_on_redacted(rule, &review);
        if !may_match && (!rule.applies_to_kind(&review.target) || rule.mismatch(&request).is_some()) {
            continue;
        }
        match mutated(spec, rule, &request, &budget) {
            Ok(object) if object == *review.object => {}
            Ok(object) if unmet_condition.is_ok() && !may_match => {
                mutations.push(Mutation::Patch(json_patch::diff(&review.object, &object)));
                review.object = Arc::new(object);
                if spec.applies_one_rule {
                    break;
                }
            }
            _ => {
                let fields = mutation::fields(&rule.body["mutate"]);
                mutations.push(Mutation::Unknown { rule: rule.name.clone(), fields });
            }
        }
    }
    mutations
}

fn mutated(spec: &Spec, rule: &Rule, request: &KyvernoRequest<'_>, budget: &Budget) -> EvalResult<Value> {
    let globals = spec.globals(request, budget);
    let frame = Frame::new(&globals, &rule.body["context"]);
    let mut object = budget.copy(&request.review.object)?;
    let exceptions = spec.matching_exceptions(rule, request);
    if let Applicability::Applies { .. } = validation::applicability(rule, &exceptions, frame.scope())? {
        mutation::apply(&mut object, &rule.body["mutate"], frame.scope())?;
    }
    budget.charge_for(&object)?;
    Ok(object)
}
