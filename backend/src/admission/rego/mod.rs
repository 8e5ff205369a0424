//! Runs Rego within bounds.
