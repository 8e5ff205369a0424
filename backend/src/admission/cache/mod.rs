//! Read sets, by which requests may share a verdict.

pub mod policy_text;
pub mod reads;
