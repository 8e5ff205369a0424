//! OPA.

use super::policy::Policy;
use crate::cluster::Cluster;

pub fn load(_cluster: &Cluster) -> Vec<Box<dyn Policy>> {
    Vec::new()
}

/// What the snapshot's OPA answers to a whole AdmissionReview, if it has one. The error is why that is unknown.
pub fn respond(_cluster: &Cluster, _review: &serde_json::Value) -> Option<Result<serde_json::Value, String>> {
    None
}
