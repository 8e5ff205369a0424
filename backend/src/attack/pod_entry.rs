//! The running pods that a permission lets an attacker enter.

use super::fact::{Fact, FactId};
use super::offers::Offers;
use super::step_targets::StepTargets;
use crate::authz::Access;
use crate::model::{Cluster, Kind, Phase, PodId};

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
    /// The fact of the permission.
    pub can: FactId,
    pub pod: PodId,
    /// Names the pod, if the permission is for that one alone.
    pub targets: StepTargets,
    /// The fact of being in the pod, which equivalent replicas share.
    pub class: Fact,
    pub precondition: Option<&'static str>,
}

/// The running pods that someone has the access to: one of each class, and each that a rule names.
pub fn entries(offers: &mut Offers<'_>, access: Access) -> Vec<Entry> {
    let cluster = offers.cluster;
    let replicas = offers.replicas.clone();
    let mut entries = Vec::new();
    for pod in replicas.classes() {
        let Some(can) = offers.can(access, Some(cluster.pods[pod].namespace)) else { continue };
        entries.push(Entry {
            can,
            pod,
            targets: StepTargets::default(),
            class: Fact::Pod(pod),
            precondition: not_running(cluster, pod),
        });
    }
    for namespace in cluster.namespaces.ids() {
        for (name, can) in offers.can_on_each(access, Some(namespace)) {
            let Some(pod) = cluster.pod(namespace, &name) else { continue };
            entries.push(Entry {
                can,
                pod,
                targets: StepTargets::pod(cluster, pod),
                class: replicas.fact(pod),
                precondition: not_running(cluster, pod),
            });
        }
    }
    entries.retain(|entry| cluster.pods[entry.pod].runs());
    entries
}
