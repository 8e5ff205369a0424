//! Having an operator act for the attacker.

pub mod operator;
