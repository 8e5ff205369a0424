//! The graph's steps by the objects that they are about, so that finding a remediation's edges takes no pass over all.

use rustc_hash::FxHashMap;

use crate::attack::StepId;
use crate::graph::Graph;
use crate::model::{NamespaceId, SecretId, WorkloadId};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum StepTarget {
    Namespace(NamespaceId),
    Secret(SecretId),
    Workload(WorkloadId),
}

pub struct StepIndex(FxHashMap<StepTarget, Vec<StepId>>);

impl StepIndex {
    pub fn new(graph: &Graph) -> Self {
        let mut steps: FxHashMap<StepTarget, Vec<StepId>> = FxHashMap::default();
        for (id, step) in graph.steps.iter() {
            let targets = [
                step.targets.namespace.map(StepTarget::Namespace),
                step.targets.secret.map(StepTarget::Secret),
                step.targets.workload.map(StepTarget::Workload),
            ];
            for target in targets.into_iter().flatten() {
                steps.entry(target).or_default().push(id);
            }
        }
        Self(steps)
    }

    pub fn about(&self, target: StepTarget) -> &[StepId] {
        self.0.get(&target).map_or(&[], Vec::as_slice)
    }
}
