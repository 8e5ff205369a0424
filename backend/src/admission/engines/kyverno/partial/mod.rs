//! Partial evaluation of the rules of a ClusterPolicy or a Policy.
//!
//! Each file follows the one of the same name that evaluates whole requests, and gives formulas where that one gives
//! truth values. A change to either must be made to both.

pub mod conditions;
mod context;
pub mod edit;
mod merge;
pub mod mutation;
mod pattern;
mod pod_security;
mod scalar;
mod scope;
pub mod selection;
mod substitution;
#[cfg(test)]
mod tests;
pub mod validation;
