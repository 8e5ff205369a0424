//! Read sets: the parts of a request that a rule's result can depend on.

pub mod rule;
#[cfg(test)]
mod tests;
mod variables;
