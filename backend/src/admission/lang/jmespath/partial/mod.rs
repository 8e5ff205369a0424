//! JMESPath over values of which the attacker has yet to choose some parts.

pub mod evaluated;
mod functions;
pub mod search;
pub mod types;
pub mod values;
