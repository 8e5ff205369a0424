//! The search for a request that carries the attack and is admitted.

mod attempts;
mod candidates;
mod climb;
mod fingerprints;
mod namespace_names;
mod namespace_templates;
mod pod_verdict_cache;
mod search;
mod search_cache;
mod solutions;

pub use fingerprints::{Fingerprints, KeyPart};
pub use search::BypassSearch;
