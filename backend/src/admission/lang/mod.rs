//! The languages that policies are written in.

pub mod bounds;
pub mod cel;
pub mod jmespath;
pub mod rego;
pub mod step_budget;
