//! Partial evaluation: what a policy says of a request in which the attacker has yet to choose some fields.
//!
//! A policy is evaluated on a [`Partial`] object, and gives a [`Formula`] over the free fields: the condition under
//! which it admits the request. If no choice satisfies that formula, the denial is proved. Otherwise its solutions are
//! the exemptions worth trying.
//!
//! Whatever an evaluator cannot follow becomes an unknown, which may be true or false. So a gap in an evaluator can
//! lose a proof, but cannot make a false one.

mod field;
mod formula;
mod operations;
mod pattern;
mod request;
mod skeleton;
mod solver;
mod value;

pub use field::{Field, Segment};
pub use formula::{Atom, Cause, Formula};
pub use pattern::{Example, Pattern, example};
pub use request::{OldObject, PartialRequest};
pub use skeleton::split_skeleton;
pub use solver::Solution;
pub use value::{Item, List, Map, Partial};
