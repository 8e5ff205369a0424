//! What a namespace has that an attacker's pod can borrow: workloads to copy, and ServiceAccounts to run as.

use rustc_hash::FxHashSet;

use super::fingerprints::{Fingerprints, KeyPart};
use crate::admission::{Chain, Level, violations};
use crate::model::{Kind, NamespaceId, Version, WorkloadId};

/// How many workloads are tried as templates, and as many of those with privileges. They are only candidates.
const MAX_TEMPLATES: usize = 6;

#[derive(Default)]
pub struct NamespaceTemplates {
    /// Their pods have been admitted. One with privileges has even found a way past the policies.
    pub workloads: Vec<WorkloadId>,
    pub has_privileged_workload: bool,
    /// The name of one of each class of those that exist.
    pub accounts: Vec<String>,
}

impl NamespaceTemplates {
    pub fn new(chain: &Chain<'_>, fingerprints: &Fingerprints<'_>, id: NamespaceId) -> Self {
        let cluster = chain.rbac.cluster;
        let namespace = &cluster.namespaces[id];
        let is_static = |&id: &WorkloadId| {
            let workload = &cluster.workloads[id];
            workload.is(Kind::Pod) && workload.pods.iter().any(|&pod| cluster.pods[pod].is_mirror())
        };
        let is_privileged =
            |&id: &WorkloadId| !violations(&cluster.workloads[id].spec, Level::Baseline, Version(u32::MAX)).is_empty();
        let admitted = namespace.workloads.iter().copied().filter(|id| !is_static(id));
        let privileged = admitted.clone().skip(MAX_TEMPLATES).filter(is_privileged).take(MAX_TEMPLATES);

        let mut seen = FxHashSet::default();
        let mut accounts = Vec::new();
        for &id in namespace.accounts.iter().filter(|&&id| cluster.identities[id].exists) {
            if chain.policies.is_reference || seen.insert(fingerprints.of(chain, KeyPart::Account(id))) {
                accounts.push(cluster.identities[id].principal.short_name().to_owned());
            }
        }
        let workloads: Vec<WorkloadId> = admitted.take(MAX_TEMPLATES).chain(privileged).collect();
        Self { has_privileged_workload: workloads.iter().any(is_privileged), workloads, accounts }
    }
}
