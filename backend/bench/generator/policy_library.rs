//! Ninety Kyverno policies of the kinds that public libraries have, written for this benchmark.

use std::io;

use serde::Deserialize;
use serde_json::{Value, json};

use super::draft::object;

/// The small size of the shape takes the first nine, which are about pod security.
const FILES: [&str; 6] = [
    include_str!("policies/library/pod_security.yaml"),
    include_str!("policies/library/workloads.yaml"),
    include_str!("policies/library/mutations.yaml"),
    include_str!("policies/library/access.yaml"),
    include_str!("policies/library/network_and_storage.yaml"),
    include_str!("policies/library/custom_resources.yaml"),
];

/// The position, from 1, of the policy that enforces the Pod Security Standards' baseline.
pub const BASELINE_POSITION: usize = 9;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    rules: Vec<Value>,
}

/// As enforcing ClusterPolicies.
pub fn policies() -> io::Result<Vec<Value>> {
    let mut policies = Vec::new();
    for file in FILES {
        let entries: Vec<Entry> = serde_saphyr::from_str(file).map_err(io::Error::other)?;
        for Entry { name, rules } in entries {
            let spec = json!({"validationFailureAction": "Enforce", "background": false, "rules": rules});
            policies.push(object("kyverno.io/v1", "ClusterPolicy", &name, json!({"spec": spec})));
        }
    }
    Ok(policies)
}
