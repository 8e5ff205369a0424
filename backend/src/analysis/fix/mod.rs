//! Fix plans.
