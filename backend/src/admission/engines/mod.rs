//! The policy engines, a folder each.

pub mod capsule;
pub mod gatekeeper;
pub mod kyverno;
pub mod opa;
pub mod unknown_webhook;
pub mod validating_policy;
