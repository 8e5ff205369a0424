//! Kyverno.

use super::policy::Policy;
use crate::cluster::Cluster;

pub fn load(_cluster: &Cluster, _version: Option<&semver::Version>) -> Vec<Box<dyn Policy>> {
    Vec::new()
}
