//! Classes of pods that give an attacker the same, so that the graph grows with workloads and not with pods.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::escapes;
use super::fact::Fact;
use crate::model::{Cluster, IdentityId, Phase, Pod, PodId, Table};

/// For each pod, the first pod of its class.
#[derive(Clone)]
pub struct Replicas(Table<PodId, PodId>);

impl Replicas {
    /// The tokens of the `tracked_accounts` differ from node to node.
    pub fn new(cluster: &Cluster, tracked_accounts: &BTreeSet<IdentityId>) -> Self {
        let mut classes = FxHashMap::default();
        let mut can_escape = FxHashMap::default();
        let first = |(id, pod): (PodId, &Pod)| {
            let template = (pod.workload, Arc::as_ptr(&pod.spec));
            // A pod that can escape gives its own node, which its replicas do not.
            let escapes = *can_escape.entry(template).or_insert_with(|| !escapes::of(cluster, pod).is_empty());
            let has_tracked_token = pod.token().is_some_and(|account| tracked_accounts.contains(&account));
            let node = if escapes || has_tracked_token { pod.node } else { None };
            let class = (template, pod.token(), pod.runs(), pod.phase == Phase::Pending, node);
            *classes.entry(class).or_insert(id)
        };
        Self(cluster.pods.iter().map(first).collect())
    }

    /// Each pod is a class of its own.
    pub fn unmerged(cluster: &Cluster) -> Self {
        Self(cluster.pods.ids().collect())
    }

    pub fn fact(&self, pod: PodId) -> Fact {
        Fact::Pod(self.0[pod])
    }

    /// One pod of each class.
    pub fn classes(&self) -> impl Iterator<Item = PodId> {
        self.0.iter().filter(|(pod, first)| pod == *first).map(|(pod, _)| pod)
    }
}
