//! Proves that a policy denies an attack whatever the attacker chooses, or finds the condition under which it may not.
//!
//! Validation comes after mutation, and an object that still carries the attack then still fits the attack's skeleton.
//! So the proof of a validating rule needs no mutation to be evaluated.

use std::hash::Hash;

use serde_json::Value;

use super::evaluator::Evaluator;
use super::route::Route;
use crate::admission::cache::reads::Digest;
use crate::admission::guard::PolicyId;
use crate::admission::partial::{
    Atom, Cause, Example, Field, Formula, Partial, PartialRequest, Pattern, Segment, example, split_skeleton,
};
use crate::admission::request::admission_request::AdmissionRequest;
use crate::admission::request::skeleton::{LABEL_VALUE, exclusions};
use crate::admission::webhook::Phase;

/// How a policy stands in a request's way.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Objection {
    /// A rule fails, when it is asked in this phase.
    Validation(Phase),
    /// Its patch undoes the attack.
    Mutation,
}

/// All the requests that carry the attack of one request.
pub struct Attack<'a> {
    request: &'a AdmissionRequest,
    skeleton: Value,
    /// The skeleton's shape, and a request with only its fixed values. Together they are the key of the cache.
    shape: u128,
    fixed: AdmissionRequest,
}

impl<'a> Attack<'a> {
    pub fn new(request: &'a AdmissionRequest, skeleton: Value) -> Self {
        let mut shape = Digest::of(());
        let object = split_skeleton(&skeleton, &mut shape);
        let name =
            if has_own_name(request) { object["metadata"]["name"].as_str().unwrap_or_default() } else { &request.name };
        let fixed = AdmissionRequest { name: name.to_owned(), object: object.into(), ..request.clone() };
        Self { request, skeleton, shape: shape.wide(), fixed }
    }

    fn partial(&self) -> PartialRequest<'a> {
        let object = match &self.skeleton {
            Value::Null => Value::Null.into(),
            skeleton => Partial::from_skeleton(skeleton, &Field::default()),
        };
        let name = if has_own_name(self.request) {
            object.at(&["metadata", "name"])
        } else {
            Value::from(self.request.name.as_str()).into()
        };
        PartialRequest { example: self.request, object, name }
    }

    /// The condition under which the attack gets past the policy. It is `Formula::FALSE` if that is proved impossible.
    pub fn admitted_if(&self, evaluator: &Evaluator<'_>, policy: PolicyId, objection: Objection) -> Formula {
        let condition = self.cached_condition(evaluator, policy, objection);
        // Excluded values are applied afterwards, so that requests which differ only in those share an evaluation.
        without_values(condition, &exclusions(&self.skeleton))
    }

    fn cached_condition(&self, evaluator: &Evaluator<'_>, policy: PolicyId, objection: Objection) -> Formula {
        if !evaluator.uses_cache() {
            return self.evaluate(evaluator, policy, objection);
        }
        let policies = evaluator.policies;
        let mut key = Digest::of((&self.request.target, objection, self.shape));
        policies.matched_caller(evaluator.rbac, policy, self.request).hash(&mut key);
        policies.full_read_set(policy).digest(&self.fixed, &mut key);
        let cache = &policies.policies[policy].cache.admitting_conditions;
        match cache.get(&key) {
            Some(known) => known,
            None if evaluator.is_out_of_steps(policy) => Formula::unknown("a policy that has used up its steps"),
            None => cache.insert(&key, self.evaluate(evaluator, policy, objection)),
        }
    }

    fn evaluate(&self, evaluator: &Evaluator<'_>, id: PolicyId, objection: Objection) -> Formula {
        let rbac = evaluator.rbac;
        let registered = &evaluator.policies.policies[id];
        let request = self.partial();
        let condition = evaluator.within_budget(id, || {
            let (phase, passes) = match objection {
                Objection::Validation(Phase::Validating) => {
                    (Phase::Validating, with_valid_labels(&registered.policy.admits_if(rbac, &request)))
                }
                Objection::Validation(phase) => (phase, registered.policy.admits_if(rbac, &request)),
                Objection::Mutation => {
                    (Phase::Mutating, registered.policy.mutate_partial(rbac, &request).carries(&self.skeleton))
                }
            };
            let is_sent = match registered.route(phase) {
                Route::Direct | Route::Unseen => Formula::TRUE,
                route => Formula::any(evaluator.policies.along(route).map(|hook| hook.is_sent_if(rbac, &request))),
            };
            (!is_sent).or(passes)
        });
        match condition {
            // But for its options, a deletion has been evaluated as it is.
            Ok(condition) if self.skeleton.is_null() && !depends_on_options(&condition) => Formula::FALSE,
            Ok(condition) if condition.is_satisfiable() => condition,
            Ok(_) => Formula::FALSE,
            Err(_) => Formula::unknown("an evaluation that failed"),
        }
    }
}

/// The condition, given that each of these variables does not have the value that it is paired with.
fn without_values(condition: Formula, excluded: &[(&str, &str)]) -> Formula {
    if excluded.is_empty() {
        return condition;
    }
    let narrowed = condition.substitute(&|atom, wanted| {
        let Atom::Matches(field, Pattern::Exactly(text)) = atom else { return None };
        excluded.contains(&(&**field.variable()?, &**text)).then_some(!wanted)
    });
    if narrowed == condition || narrowed.is_satisfiable() { narrowed } else { Formula::FALSE }
}

/// The API server validates an object before validating admission, so no label there has a value that it refuses.
fn with_valid_labels(condition: &Formula) -> Formula {
    condition.substitute(&|atom, wanted| {
        let Atom::Matches(field, pattern) = atom else { return None };
        let [.., Segment::Key(parent), Segment::Key(map), Segment::Key(_) | Segment::AddedValue] = field.path() else {
            return None;
        };
        let is_impossible = (&**parent, &**map) == ("metadata", "labels")
            && example(&[(pattern.clone(), true), (Pattern::regex(LABEL_VALUE), true)]) == Example::Impossible;
        is_impossible.then_some(!wanted)
    })
}

fn depends_on_options(condition: &Formula) -> bool {
    let options = PartialRequest::options_field();
    let is_an_option = |cause| matches!(cause, Cause::Field(field) if field.path().starts_with(options.path()));
    condition.literals().iter().any(|(atom, _)| is_an_option(atom.cause()))
}

/// Whether the request's name is that of the submitted object. A subresource's is its parent's.
fn has_own_name(request: &AdmissionRequest) -> bool {
    request.target.submitted == request.target.parent && !request.object.is_null()
}
