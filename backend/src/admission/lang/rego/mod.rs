//! Runs Rego within bounds.
//!
//! regorus parses a module, and evaluates a rewritten copy of it. The copy does what OPA does where regorus would
//! differ, and reports its work to a meter. `partial` and `reads` walk the parsed module themselves.

#[cfg(any(test, fuzzing))]
pub mod agreement;
mod builtins;
mod cost;
mod definition;
mod error;
#[cfg(test)]
pub mod fixtures;
mod glob;
mod input;
mod limits;
mod meter;
mod module;
mod packages;
mod partial;
mod program;
mod reads;
mod repair;
mod rewrite;
mod syntax;

pub use input::{partial_request, request};
pub use module::Module;
pub use partial::{OnConflict, Property, Question};
pub use program::{Data, Program};
