//! Puts the offered steps to admission control.

pub mod bypass_search;
pub mod caller_classes;
pub mod caller_matrix;
pub mod candidates;
pub mod dry_run;
pub mod fingerprints;
pub mod namespace_templates;
pub mod outcome;
pub mod pod_verdict_cache;
pub mod prober;
pub mod target_classes;
pub mod workers;

use crate::admission::{PolicySet, with_large_stack};
use crate::attack::offers::Offers;
use crate::authz::Rbac;
use crate::graph::Graph;

pub fn build_graph(rbac: Rbac<'_>, policies: &PolicySet) -> Graph {
    with_large_stack(|| Offers::build(rbac, policies))
}
