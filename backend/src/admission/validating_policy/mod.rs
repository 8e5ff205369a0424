//! ValidatingAdmissionPolicy.

use super::policy::Policy;
use crate::cluster::Cluster;

pub fn load(_cluster: &Cluster) -> Vec<Box<dyn Policy>> {
    Vec::new()
}
