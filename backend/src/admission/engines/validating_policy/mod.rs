//! ValidatingAdmissionPolicy, and MutatingAdmissionPolicy. The API server runs both itself.

mod mutating;
mod removals;
mod scope;
#[cfg(test)]
mod tests;
mod validating;

use crate::admission::policy::Policy;
use crate::model::Cluster;

pub fn load(cluster: &Cluster) -> Vec<Box<dyn Policy>> {
    let mut policies = mutating::load(cluster);
    policies.extend(validating::load(cluster));
    policies
}
