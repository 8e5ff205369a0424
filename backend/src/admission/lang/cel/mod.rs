//! CEL, with Kubernetes' libraries.
//!
//! The `cel` crate parses an expression, and supplies the standard functions. The tree is walked here, because the
//! crate's own walk counts no steps, visits maps in a random order, and cannot tell an error from a value that the
//! snapshot does not show.

mod authorizer;
mod bounds;
mod comprehension;
mod evaluation;
mod expression;
mod formats;
mod lists;
mod network;
mod parameters;
mod partial;
mod patterns;
mod quantity;
mod reads;
mod rules;
mod standard;
mod value;
mod version;

pub use parameters::Parameters;
pub use partial::Truth;
#[cfg(test)]
pub use partial::fixtures;
pub use patterns::{go_regex, is_match};
pub use quantity::Quantity;
pub use rules::{Conditions, Outcome, Rules};
