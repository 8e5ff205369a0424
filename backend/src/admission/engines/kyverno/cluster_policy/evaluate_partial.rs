//! Runs a policy's rules on a partial request.

use serde_json::Value;

use super::evaluate;
use super::spec::Spec;
use crate::admission::engines::kyverno::partial::conditions::Excepted;
use crate::admission::engines::kyverno::partial::edit::choose;
use crate::admission::engines::kyverno::partial::selection::PartialMatcher;
use crate::admission::engines::kyverno::partial::{mutation, validation};
use crate::admission::engines::kyverno::rule::Rule;
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::error::EvalError;
use crate::admission::lang::jmespath::partial::evaluated::cause_of;
use crate::admission::partial::{Formula, OldObject, Partial, PartialRequest};
use crate::admission::policy::RuleStatus;
use crate::admission::request::admission_request::AdmissionRequest;
use crate::authz::Rbac;

const UNREADABLE: &str = "rules that cannot be read";
const EARLIER_RULE: &str = "whether an earlier rule applies";

pub fn admits_if(spec: &Spec, rbac: Rbac<'_>, request: &PartialRequest<'_>) -> Formula {
    if !spec.is_enforced {
        return Formula::TRUE;
    }
    if spec.unreadable.is_some() {
        return Formula::unknown(UNREADABLE);
    }
    // A deletion has no object, but its options are free, and its old object may be.
    if let (Some(object), OldObject::Fixed) = (request.object.known(), &request.old)
        && !object.is_null()
    {
        return admits_known(spec, rbac, request, object);
    }
    let example = spec.request(rbac.cluster, request.example);
    let budget = Budget::default();
    let globals = spec.globals(&example, &budget);
    let matcher = PartialMatcher { request, example: &example, budget: &budget };
    let is_filtered_out = matcher.is_filtered_out(&spec.key.namespace);
    if is_filtered_out == Formula::TRUE {
        return Formula::TRUE;
    }
    let mut all_rules_admit = Formula::TRUE;
    // Under `applyRules: One`, whether an earlier rule has given a result.
    let mut has_stopped = Formula::FALSE;
    for rule in spec.rules.iter().filter(|rule| rule.validates() && rule.enforces(&example)) {
        let matches = matcher.rule_matches(rule);
        if matches == Formula::FALSE {
            continue;
        }
        let outcome = validation::evaluate(rule, &exceptions(spec, rule, &matcher), request, &globals, rbac);
        let admits = Formula::any([!matches.clone(), has_stopped.clone(), !outcome.refuses(spec.fails_closed)]);
        // The solver has a limit, which one rule's formula is less likely to reach than that of them all.
        if !admits.is_satisfiable() {
            all_rules_admit = Formula::FALSE;
            break;
        }
        all_rules_admit = all_rules_admit.and(admits);
        if spec.applies_one_rule {
            has_stopped = has_stopped.or(matches.and(Formula::unknown(EARLIER_RULE)));
        }
    }
    Formula::any([is_filtered_out, !is_sent(spec, rbac, request), all_rules_admit])
}

/// For a request whose object leaves the attacker no choice.
fn admits_known(spec: &Spec, rbac: Rbac<'_>, request: &PartialRequest<'_>, object: &Value) -> Formula {
    let Some(name) = request.name.known().and_then(Value::as_str) else {
        return Formula::unknown("the name in the request");
    };
    let review = AdmissionRequest { object: object.clone().into(), name: name.to_owned(), ..request.example.clone() };
    let enforced = evaluate::validate(spec, rbac, &review).into_iter().filter(|result| result.enforced);
    Formula::all(enforced.map(|result| match result.status {
        RuleStatus::Pass | RuleStatus::Skip => Formula::TRUE,
        RuleStatus::Fail => Formula::FALSE,
        RuleStatus::Unknown => Formula::unknown(cause_of(EvalError::Unknown(result.message))),
    }))
}

pub fn mutate(spec: &Spec, rbac: Rbac<'_>, request: &PartialRequest<'_>) -> Partial {
    if spec.unreadable.is_some() && spec.at_admission {
        return Partial::unknown(UNREADABLE);
    }
    let mut object = request.object.clone();
    if !spec.mutates() || request.example.object.is_null() {
        return object;
    }
    let example = spec.request(rbac.cluster, request.example);
    let budget = Budget::default();
    let globals = spec.globals(&example, &budget);
    let matcher = PartialMatcher { request, example: &example, budget: &budget };
    let mut is_reached = is_sent(spec, rbac, request).and(!matcher.is_filtered_out(&spec.key.namespace));
    for rule in spec.rules.iter().filter(|rule| rule.mutates()) {
        let request = &PartialRequest {
            object: object.clone(),
            name: request.name.clone(),
            old: request.old.clone(),
            ..*request
        };
        let matcher = PartialMatcher { request, ..matcher };
        let mut applies = is_reached.clone().and(matcher.rule_matches(rule));
        if applies == Formula::FALSE {
            continue;
        }
        let mutated = mutation::apply(rule, &exceptions(spec, rule, &matcher), request, &globals);
        // Otherwise an error refuses the request, and no object comes of it.
        if !spec.fails_closed {
            applies = applies.and(!mutated.error);
        }
        object = choose(&applies, mutated.object, object);
        if spec.applies_one_rule {
            is_reached = is_reached.and(Formula::unknown(EARLIER_RULE));
        }
    }
    object
}

fn exceptions<'a>(spec: &'a Spec, rule: &'a Rule, matcher: &PartialMatcher<'_>) -> Vec<Excepted<'a>> {
    spec.exceptions_for(rule).map(|exception| (matcher.exception_matches(exception), exception)).collect()
}

/// Whether the request gets past the match conditions of the policy's own webhook. If one ends in an error, the API
/// server refuses the request or leaves the webhook out, as the failure policy says.
fn is_sent(spec: &Spec, rbac: Rbac<'_>, request: &PartialRequest<'_>) -> Formula {
    let conditions = spec.conditions.evaluate_partial(rbac, request);
    if spec.fails_closed { !conditions.is_false } else { conditions.is_true }
}
