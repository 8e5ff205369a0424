//! Taking an admission control out of the way.

pub mod disable_webhook;
pub mod leave_scope;
pub mod lift_pod_security;
pub mod new_namespace;
pub mod remove_budget;
pub mod remove_policy;
