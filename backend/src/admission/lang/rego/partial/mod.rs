//! Partial evaluation of Rego: the condition on a request's free fields under which a document has some property.
//!
//! A body is evaluated to a list of branches, each with its bindings and a formula. A list that the attacker may add to
//! is iterated with one more member, which is unknown and stands for all the rest.

mod branch;
mod evaluator;
mod functions;
mod operators;
mod results;
mod simplify;
mod term;
#[cfg(test)]
mod tests;
mod text;
mod variables;

use regorus::Value;

use super::meter;
use super::packages::Packages;
use crate::admission::partial::{Formula, Partial};
use evaluator::Evaluator;
use operators::{equals, lookup};
use term::{Term, Type, any_passes};

/// A policy that needs more has nearly always outgrown the largest formula, and so would give an unknown anyway.
const MAX_STEPS: usize = 400_000;

/// What is asked of a document. One that is undefined has none of these properties.
#[derive(Clone, Copy)]
pub enum Property {
    IsFalse,
    IsString,
    /// It is a set that has an object with a string under this key.
    HasObjectWithString(&'static str),
}

/// How to answer for a request that makes a rule give two values, which is an error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnConflict {
    /// The caller does not mind, because the request is refused anyway.
    EitherAnswer,
    LacksProperty,
}

pub struct Question<'a> {
    /// The keys that lead from the program's document to the part that is asked about.
    pub keys: &'a [&'a str],
    pub property: Property,
    pub on_conflict: OnConflict,
}

/// `entry` is the path of the program's document.
pub fn answer(
    packages: &Packages,
    data: &Value,
    entry: &[String],
    input: &Partial,
    question: &Question<'_>,
) -> Formula {
    let path: Vec<String> = entry.iter().cloned().chain(question.keys.iter().map(|&key| key.to_owned())).collect();
    let formula = meter::metered(|| {
        meter::limit_steps(MAX_STEPS);
        let mut evaluator = Evaluator::new(packages, data, Term::from_partial(input));
        if question.on_conflict == OnConflict::LacksProperty {
            evaluator.conflicts = Some(Vec::new());
        }
        let holds = any_passes(&evaluator.document(&path), |document| has_property(document, question.property));
        let conflict = Formula::any(evaluator.conflicts.unwrap_or_default());
        // A conflict counts only if evaluation reaches it, which is not followed.
        let is_error = conflict.and(Formula::unknown("whether a rule has conflicting values"));
        Ok(simplify::simplify(&holds.and(!is_error)))
    });
    formula.unwrap_or_else(|_| Formula::unknown("Rego that takes too many steps to follow"))
}

fn has_property(document: &Term, property: Property) -> Formula {
    match property {
        Property::IsFalse => equals(document, &Formula::FALSE.into()),
        Property::IsString => document.is(Type::String),
        Property::HasObjectWithString(key) => {
            let has_string = |member: &Term| any_passes(&lookup(member, &key.into()), |value| value.is(Type::String));
            document.is(Type::Set).and(any_passes(&document.values(), has_string))
        }
    }
}
