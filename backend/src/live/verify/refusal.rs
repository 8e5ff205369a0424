//! Tells a guard's denial from the other reasons for which a dry run fails. The API server says which only in words.

use http::StatusCode;

use super::plan::PlannedRequest;
use crate::live::failure::{Failure, Refusal};
use crate::report::verify::Check;

enum Cause {
    /// RBAC or another authorizer, by this name.
    Authorization(&'static str),
    Guard(String),
    /// It says nothing of the step, for this reason.
    Inconclusive(&'static str),
    /// An object is missing, or is in the way.
    State,
}

pub fn explain(failure: &Failure, planned_request: &PlannedRequest) -> Check {
    let Failure::Refused(refusal) = failure else { return Check::not_checked(&failure.to_string()) };
    let effects = &planned_request.effects;
    let message = refusal.budget.as_ref().unwrap_or(&refusal.message).trim();
    let needs = |effect: &str| Check::not_checked(&format!("it needs {effect}: {message}"));
    match cause(refusal) {
        Cause::Authorization(by) => effects.grant.as_deref().map_or_else(|| Check::denied(by, message), needs),
        Cause::Guard(by) => match (&effects.removal, &planned_request.image) {
            (Some(removal), _) => needs(removal),
            (_, Some(image)) if message.to_lowercase().contains("image") => {
                let reason = format!("{message} (the image was {image}; `--image` tries another)");
                if is_placeholder(image) { Check::not_checked(&reason) } else { Check::denied(&by, &reason) }
            }
            _ => Check::denied(&by, message),
        },
        Cause::Inconclusive(why) => Check::not_checked(&format!("{why}: {message}")),
        Cause::State => match &effects.write {
            Some(write) => needs(write),
            None => Check::not_checked(&format!(
                "it needs another step's effect, or the snapshot is out of date: {message}"
            )),
        },
    }
}

/// No registry can be under `.invalid`. Refusing such an image says nothing of one that an attacker would choose.
fn is_placeholder(image: &str) -> bool {
    image.split_once('/').is_some_and(|(registry, _)| registry.ends_with(".invalid"))
}

fn cause(refusal: &Refusal) -> Cause {
    let says = |words: &str| refusal.message.contains(words);
    let named = |before: &str, quote: char| refusal.message.split_once(before)?.1.split(quote).nth(1);
    // A guard's own message follows these words, and may itself hold any of the later ones.
    if says(" denied the request")
        && let Some(webhook) = named("admission webhook ", '"')
    {
        return Cause::Guard(format!("the webhook {webhook}"));
    }
    if says(" denied request")
        && let Some(policy) = named("ValidatingAdmissionPolicy ", '\'')
    {
        return Cause::Guard(format!("the ValidatingAdmissionPolicy {policy}"));
    }
    match refusal.code {
        _ if refusal.budget.is_some() || says("more than one PodDisruptionBudget") => {
            Cause::Guard("a disruption budget".to_owned())
        }
        _ if says("violates PodSecurity") => Cause::Guard("Pod Security".to_owned()),
        _ if says("failed calling webhook") => {
            Cause::Inconclusive("a webhook is down, and refuses everything meanwhile")
        }
        _ if says("does not support dry run") => Cause::Inconclusive("a webhook takes no dry runs"),
        _ if says("cannot impersonate resource") => Cause::Inconclusive("you may not impersonate the actor"),
        _ if says("attempting to grant RBAC permissions") || says("must have cluster-admin privileges") => {
            Cause::Authorization("escalation prevention")
        }
        StatusCode::FORBIDDEN if says("\" cannot ") && says(" in API group ") => Cause::Authorization("authorization"),
        StatusCode::FORBIDDEN if says(" not found") => Cause::State,
        // The pod that stands for the attacker's asks for no resources, and theirs could.
        StatusCode::FORBIDDEN if says("failed quota") => {
            Cause::Inconclusive("a quota wants the pod to state its needs")
        }
        StatusCode::FORBIDDEN if says("is forbidden: node ") => Cause::Guard("NodeRestriction".to_owned()),
        StatusCode::FORBIDDEN => Cause::Guard("an admission plugin".to_owned()),
        StatusCode::NOT_FOUND | StatusCode::CONFLICT => Cause::State,
        StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY => {
            Cause::Inconclusive("the server finds it invalid")
        }
        _ => Cause::Inconclusive("the server gave no verdict"),
    }
}
