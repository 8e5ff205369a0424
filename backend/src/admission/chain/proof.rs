//! Proves that a policy denies an attack whatever the attacker chooses, or finds the condition under which it may not.
//!
//! Validation comes after mutation, and an object that still carries the attack then still fits the attack's skeleton.
//! So the proof of a validating rule needs no mutation to be evaluated.

use std::borrow::Cow;
use std::hash::Hash;

use serde_json::{Value, json};

use super::earlier_edits::{EarlierEdits, SoleEdit, with_map};
use super::evaluator::Evaluator;
use super::route::Route;
use super::token_claims::with_unknown_claims;
use crate::admission::cache::reads::Digest;
use crate::admission::guard::PolicyId;
use crate::admission::partial::{
    Atom, Example, Field, Formula, OldObject, Partial, PartialRequest, Pattern, Segment, example, split_skeleton,
};
use crate::admission::request::admission_request::{AdmissionRequest, METADATA_MAPS};
use crate::admission::request::generalize::{Provenance, own_old_skeleton};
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

/// What the attacker may have done to the request's old object before.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum History {
    Unchanged,
    Created,
    /// The request's own permission may have served to change its labels and annotations, where the policy admits that.
    Edited,
    /// Another permission may have served to change any of them.
    Relabelled,
}

impl History {
    pub fn of(request: &AdmissionRequest, provenance: Provenance) -> Self {
        match provenance {
            Provenance::SentToOwnObject if !request.old_object.is_null() => Self::Created,
            _ if request.target.updates_metadata() => Self::Edited,
            _ => Self::Unchanged,
        }
    }
}

/// All the requests that carry the attack of one request.
pub struct Attack<'a> {
    request: &'a AdmissionRequest,
    skeleton: Value,
    history: History,
    sole_edit: Option<SoleEdit>,
    /// The skeleton's shape, and a request with only its fixed values. Together they are the key of the cache.
    shape: u128,
    fixed: AdmissionRequest,
}

impl<'a> Attack<'a> {
    pub fn new(request: &'a AdmissionRequest, skeleton: Value, history: History) -> Self {
        let sole_edit = if history == History::Edited { SoleEdit::of(request, &skeleton) } else { None };
        let mut shape = Digest::of((history, &sole_edit));
        let object = split_skeleton(&skeleton, &mut shape);
        let name =
            if has_own_name(request) { object["metadata"]["name"].as_str().unwrap_or_default() } else { &request.name };
        let fixed = AdmissionRequest { name: name.to_owned(), object: object.into(), ..request.clone() };
        Self { request, skeleton, history, sole_edit, shape: shape.wide(), fixed }
    }

    /// The condition under which the attack gets past the policy. It is `Formula::FALSE` if that is proved impossible.
    pub fn admitted_if(&self, evaluator: &Evaluator<'_>, policy: PolicyId, objection: Objection) -> Formula {
        let condition = self.cached_condition(evaluator, policy, objection);
        // Excluded values are applied afterwards, so that requests which differ only in those share an evaluation.
        without_values(condition, &exclusions(&self.skeleton))
    }

    fn cached_condition(&self, evaluator: &Evaluator<'_>, policy: PolicyId, objection: Objection) -> Formula {
        let policies = evaluator.policies;
        let example = with_unknown_claims(evaluator.rbac.cluster, policies, policy, self.request);
        let proof = Proof { attack: self, example: &example, evaluator, policy, objection };
        if !evaluator.uses_cache() {
            return proof.condition();
        }
        let reads = policies.full_read_set(policy);
        let mut key = Digest::of((&self.request.target, objection, self.shape));
        policies.matched_caller(evaluator.rbac, policy, self.request).hash(&mut key);
        reads.digest(&self.fixed, &mut key);
        if let Cow::Owned(example) = &example {
            reads.digest_at(&["userInfo"], &json!(example.caller), &mut key);
        }
        let cache = &policies.policies[policy].cache.admitting_conditions;
        match cache.get(&key) {
            Some(known) => known,
            None if evaluator.is_out_of_steps(policy) => Formula::unknown("a policy that has used up its steps"),
            None => cache.insert(&key, proof.condition()),
        }
    }
}

/// One policy's partial evaluations on one attack.
struct Proof<'p> {
    attack: &'p Attack<'p>,
    /// The attack's request, as the policy gets it.
    example: &'p AdmissionRequest,
    evaluator: &'p Evaluator<'p>,
    policy: PolicyId,
    objection: Objection,
}

impl Proof<'_> {
    fn condition(&self) -> Formula {
        match self.attack.history {
            History::Unchanged => self.given(OldObject::Fixed),
            History::Edited => self.after_earlier_edits(),
            History::Created => {
                let skeleton = own_old_skeleton(self.example, &self.attack.skeleton);
                self.given(OldObject::Created(Partial::from_skeleton(&skeleton, &OldObject::field())))
            }
            History::Relabelled => self.after_any_relabelling(),
        }
    }

    fn after_any_relabelling(&self) -> Formula {
        let old = relabelled((*self.example.old_object).clone().into());
        let mut request = self.request(OldObject::Edited(old));
        // An update that cannot set labels and annotations keeps those of the old object.
        if !self.example.object.is_null() && !self.example.target.updates_metadata() {
            request.object = relabelled(request.object);
        }
        false_unless_satisfiable(self.evaluate(&request, self.objection))
    }

    fn after_earlier_edits(&self) -> Formula {
        let reads = self.evaluator.policies.full_read_set(self.policy);
        let Some(mut edits) = EarlierEdits::new(self.example, &self.attack.skeleton, reads) else {
            return self.given(OldObject::Fixed);
        };
        // Most denials hold whatever the old labels are, which one evaluation shows.
        if self.after(&edits.unrestricted()) == Formula::FALSE {
            return Formula::FALSE;
        }
        // A variable's value may yet be ruled out, as that of a ServiceAccount that does not exist is.
        let as_it_is = self.given(OldObject::Fixed);
        if as_it_is != Formula::FALSE && !tests_a_variable(&as_it_is) {
            return as_it_is;
        }
        let on_an_edit = match self.objection {
            Objection::Mutation => Objection::Validation(Phase::Validating),
            validation => validation,
        };
        edits.find_editable(|edit| self.evaluate(edit, on_an_edit));
        as_it_is.or(self.after(&edits))
    }

    fn after(&self, edits: &EarlierEdits<'_>) -> Formula {
        let old = edits.old_object();
        let is_yet_to_be_made = self.attack.sole_edit.as_ref().map_or(Formula::TRUE, |own| own.is_yet_to_be_made(&old));
        let condition = self.evaluate(&self.request(OldObject::Edited(old)), self.objection);
        false_unless_satisfiable(is_yet_to_be_made.and(condition))
    }

    fn given(&self, old: OldObject) -> Formula {
        false_unless_satisfiable(self.evaluate(&self.request(old), self.objection))
    }

    fn request(&self, old: OldObject) -> PartialRequest<'_> {
        let object = match &self.attack.skeleton {
            Value::Null => Value::Null.into(),
            skeleton => Partial::from_skeleton(skeleton, &Field::default()),
        };
        let name = if has_own_name(self.example) {
            object.at(&["metadata", "name"])
        } else {
            Value::from(self.example.name.as_str()).into()
        };
        PartialRequest { example: self.example, object, name, old }
    }

    fn evaluate(&self, request: &PartialRequest<'_>, objection: Objection) -> Formula {
        let Evaluator { rbac, policies, .. } = *self.evaluator;
        let registered = &policies.policies[self.policy];
        let condition = self.evaluator.within_budget(self.policy, || {
            let (phase, passes) = match objection {
                Objection::Validation(Phase::Validating) => {
                    (Phase::Validating, with_valid_labels(&registered.policy.admits_if(rbac, request)))
                }
                Objection::Validation(phase) => (phase, registered.policy.admits_if(rbac, request)),
                Objection::Mutation => {
                    (Phase::Mutating, registered.policy.mutate_partial(rbac, request).carries(&self.attack.skeleton))
                }
            };
            let is_sent = match registered.route(phase) {
                Route::Direct | Route::Unseen => Formula::TRUE,
                route => Formula::any(policies.along(route).map(|hook| hook.is_sent_if(rbac, request))),
            };
            (!is_sent).or(passes)
        });
        condition.unwrap_or_else(|_| Formula::unknown("an evaluation that failed"))
    }
}

/// The object, with the labels and annotations that an earlier request has chosen.
fn relabelled(mut object: Partial) -> Partial {
    for map in METADATA_MAPS {
        object = with_map(&object, map, Partial::Free(OldObject::field().key("metadata").key(map)));
    }
    object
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

fn false_unless_satisfiable(condition: Formula) -> Formula {
    if condition.is_satisfiable() { condition } else { Formula::FALSE }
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

fn tests_a_variable(condition: &Formula) -> bool {
    condition.has_atom(&|atom| matches!(atom, Atom::Matches(field, _) if field.variable().is_some()))
}

/// Whether the request's name is that of the submitted object. A subresource's is its parent's.
fn has_own_name(request: &AdmissionRequest) -> bool {
    request.target.submitted == request.target.parent && !request.object.is_null()
}
