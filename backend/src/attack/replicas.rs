//! Classes of pods that give away the same, so that the graph grows with workloads and not with pods.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::escapes;
use super::fact::{Fact, FactId};
use super::offers::Offers;
use super::step_targets::StepTargets;
use crate::authz::Access;
use crate::model::{Cluster, IdentityId, Kind, Phase, Pod, PodId, Table};

/// For each pod, the first pod of its class.
#[derive(Clone)]
pub struct Replicas(Table<PodId, PodId>);

impl Replicas {
    /// The tokens of the `tracked_accounts` differ from node to node.
    pub fn new(cluster: &Cluster, tracked_accounts: &BTreeSet<IdentityId>) -> Self {
        let (mut classes, mut can_escape) = (FxHashMap::default(), FxHashMap::default());
        let first = |(id, pod): (PodId, &Pod)| {
            let template = (pod.workload, Arc::as_ptr(&pod.spec));
            // A pod that can break out gives away its own node, which its replicas do not.
            let escapes = *can_escape.entry(template).or_insert_with(|| !escapes::of(cluster, pod).is_empty());
            let has_tracked_token = pod.token().is_some_and(|account| tracked_accounts.contains(&account));
            let node = if escapes || has_tracked_token { pod.node } else { None };
            *classes.entry((template, pod.token(), pod.runs(), pod.phase == Phase::Pending, node)).or_insert(id)
        };
        Self(cluster.pods.iter().map(first).collect())
    }

    pub fn fact(&self, pod: PodId) -> Fact {
        Fact::Pod(self.0[pod])
    }

    /// One pod of each class.
    pub fn classes(&self) -> impl Iterator<Item = PodId> {
        self.0.iter().filter(|(pod, first)| pod == *first).map(|(pod, _)| pod)
    }
}

/// Why there may be no container to enter yet.
pub fn not_running(cluster: &Cluster, pod: PodId) -> Option<&'static str> {
    let pod = &cluster.pods[pod];
    if cluster.workloads[pod.workload].is(Kind::CronJob) {
        return Some("it waits for the CronJob's next run");
    }
    (pod.phase == Phase::Pending).then_some("the pod must start")
}

/// A way into a running pod.
pub struct Entry {
    pub can: FactId,
    pub pod: PodId,
    /// Names the pod, if the permission is for that one alone.
    pub targets: StepTargets,
    pub class: Fact,
    pub doubt: Option<&'static str>,
}

impl Offers<'_> {
    /// The running pods that someone has the access to: one of each class, and each that a rule names.
    pub fn entries(&mut self, access: Access) -> Vec<Entry> {
        let (cluster, replicas) = (self.cluster, self.replicas.clone());
        let mut entries = Vec::new();
        for pod in replicas.classes() {
            let can = self.can(access, Some(cluster.pods[pod].namespace));
            entries.extend(can.map(|can| Entry {
                can,
                pod,
                targets: StepTargets::default(),
                class: Fact::Pod(pod),
                doubt: not_running(cluster, pod),
            }));
        }
        for namespace in cluster.namespaces.ids() {
            for (name, can) in self.can_on_each(access, Some(namespace)) {
                let named = |pod| Entry {
                    can,
                    pod,
                    targets: StepTargets::pod(cluster, pod),
                    class: replicas.fact(pod),
                    doubt: not_running(cluster, pod),
                };
                entries.extend(cluster.pod(namespace, &name).map(named));
            }
        }
        entries.retain(|entry| cluster.pods[entry.pod].runs());
        entries
    }
}
