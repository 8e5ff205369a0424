//! Evaluates CEL on a request in which the attacker has yet to choose some fields.
//!
//! What is wholly known is handed to the concrete evaluator. Errors are followed like values, because a failure policy
//! of `Ignore` admits a request whose evaluation fails.
//!
//! A free field is taken to be absent rather than null, as the API server drops the nulls of built-in kinds.

mod evaluator;
#[cfg(test)]
pub mod fixtures;
mod functions;
mod lookup;
mod range;
mod term;
#[cfg(test)]
mod tests;
mod truth;
mod types;

pub use evaluator::PartialEvaluator;
pub use truth::Truth;
