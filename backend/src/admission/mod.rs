//! The admission chain: what the API server does with a request that is already authorized.

pub mod builtin;
pub mod cache;
pub mod chain;
pub mod engines;
pub mod exemption_hints;
mod guard;
pub mod lang;
pub mod partial;
pub mod policy;
pub mod request;
pub mod webhook;

pub use builtin::pod_security::ENFORCE;
pub use builtin::pod_standards::{Level, violations};
pub use chain::dispatcher::Chain;
pub use chain::policy_set::PolicySet;
pub use chain::result::{AdmissionResult, Denial};
pub use guard::{Guard, Outcome, PolicyId, Verdict};
pub use lang::bounds::with_large_stack;
pub use request::api_request::{PatchType, Request, UserAndGroups};
