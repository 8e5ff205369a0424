//! What a namespace has that an attacker's pod can borrow: workloads to copy, and ServiceAccounts to run as.

use std::hash::Hash;

use rustc_hash::FxHashSet;

use super::fingerprints::{Fingerprints, KeyPart};
use crate::admission::cache::reads::Digest;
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
    /// The same for namespaces whose workloads and ServiceAccounts no guard tells apart, one by one.
    pub fingerprint: u128,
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
        let mut digest = Digest::of(());
        for &id in namespace.accounts.iter().filter(|&&id| cluster.identities[id].exists) {
            let fingerprint = fingerprints.of(chain, KeyPart::Account(id));
            if chain.policies.is_reference || seen.insert(fingerprint.clone()) {
                accounts.push(cluster.identities[id].principal.short_name().to_owned());
                fingerprint.hash(&mut digest);
            }
        }
        let workloads: Vec<WorkloadId> = admitted.take(MAX_TEMPLATES).chain(privileged).collect();
        for workload in &workloads {
            (fingerprints.of(chain, KeyPart::Template(*workload)), is_privileged(workload)).hash(&mut digest);
        }
        let has_privileged_workload = workloads.iter().any(is_privileged);
        Self { has_privileged_workload, workloads, accounts, fingerprint: digest.wide() }
    }
}
