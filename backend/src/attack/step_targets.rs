//! The objects that a step is about.

use crate::model::{Cluster, IdentityId, NamespaceId, NodeId, ObjectId, PodId, RoleId, SecretId, WorkloadId};

/// One step of the graph stands for many, and gets these from the path it is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StepTargets {
    pub namespace: Option<NamespaceId>,
    pub workload: Option<WorkloadId>,
    pub pod: Option<PodId>,
    /// The node that is held, or that is to be taken.
    pub node: Option<NodeId>,
    /// The identity that is to be gained, or to be given a role.
    pub identity: Option<IdentityId>,
    pub role: Option<RoleId>,
    pub secret: Option<SecretId>,
    pub object: Option<ObjectId>,
}

impl StepTargets {
    pub fn namespace(namespace: NamespaceId) -> Self {
        Self { namespace: Some(namespace), ..Self::default() }
    }

    pub fn node(node: NodeId) -> Self {
        Self { node: Some(node), ..Self::default() }
    }

    pub fn workload(cluster: &Cluster, workload: WorkloadId) -> Self {
        Self { workload: Some(workload), ..Self::namespace(cluster.workloads[workload].namespace) }
    }

    pub fn pod(cluster: &Cluster, pod: PodId) -> Self {
        Self { pod: Some(pod), ..Self::workload(cluster, cluster.pods[pod].workload) }
    }

    /// Fills in from `other` what this leaves open.
    pub fn or(self, other: Self) -> Self {
        Self {
            namespace: self.namespace.or(other.namespace),
            workload: self.workload.or(other.workload),
            pod: self.pod.or(other.pod),
            node: self.node.or(other.node),
            identity: self.identity.or(other.identity),
            role: self.role.or(other.role),
            secret: self.secret.or(other.secret),
            object: self.object.or(other.object),
        }
    }
}
