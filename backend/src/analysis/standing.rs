//! Who a foothold is, for ranking: something exposed, a tenant, a node, an add-on, or an intended administrator.

use serde::{Deserialize, Serialize};

use super::{Settings, Subject};
use crate::cluster::name::{MASTERS, NODES};
use crate::cluster::{Cluster, IdentityId, Kind, NamespaceId, NodeId, Principal, Workload, WorkloadId};

/// In the order in which they deserve attention.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantArray,
    utoipa::ToSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Standing {
    /// A workload behind a LoadBalancer, a NodePort or an Ingress, or a caller that needs no account of its own.
    Exposed,
    Tenant,
    Node,
    /// Packaged cluster software, which holds its power on purpose.
    AddOn,
    /// The control plane, or a declared administrator.
    Expected,
}

const ADMIN_GROUPS: [&str; 2] = [MASTERS, "kubeadm:cluster-admins"];
const COMPONENTS: [&str; 3] = ["system:kube-controller-manager", "system:kube-scheduler", "system:apiserver"];
const PUBLIC: [&str; 3] = ["system:anonymous", "system:unauthenticated", "system:authenticated"];

pub struct Judge<'a> {
    cluster: &'a Cluster,
    privileged: Vec<NamespaceId>,
    admins: Vec<Subject>,
}

impl<'a> Judge<'a> {
    pub fn new(cluster: &'a Cluster, settings: &Settings) -> Self {
        let admins = settings.admins.iter().filter_map(|admin| Subject::find(cluster, admin)).collect();
        Self { cluster, privileged: settings.privileged_ids(cluster), admins }
    }

    pub fn standing(&self, subject: Subject) -> Standing {
        match subject {
            _ if self.admins.contains(&subject) => Standing::Expected,
            Subject::Node(node) => self.of_node(node),
            Subject::Pod(pod) => {
                let pod = &self.cluster.pods[pod];
                match pod.node.filter(|_| pod.is_mirror()) {
                    Some(node) => self.of_node(node),
                    None => self.of_workload(pod.workload),
                }
            }
            Subject::Identity(identity) => self.of_identity(identity),
            Subject::Guard(..) => Standing::Tenant,
        }
    }

    fn of_node(&self, node: NodeId) -> Standing {
        let declared = self.admins.contains(&Subject::Node(node));
        if declared || self.cluster.nodes[node].control_plane { Standing::Expected } else { Standing::Node }
    }

    fn of_workload(&self, id: WorkloadId) -> Standing {
        let workload = &self.cluster.workloads[id];
        let declared = self.admins.iter().any(|&admin| match admin {
            Subject::Pod(pod) => self.cluster.pods[pod].workload == id,
            admin => admin == Subject::Identity(workload.account),
        });
        // Declaring an account does not excuse putting it within reach of the outside.
        match workload.exposed_by {
            Some(_) => Standing::Exposed,
            None if declared => Standing::Expected,
            None if self.is_add_on(workload) => Standing::AddOn,
            None => Standing::Tenant,
        }
    }

    fn of_identity(&self, id: IdentityId) -> Standing {
        let (cluster, identity) = (self.cluster, &self.cluster.identities[id]);
        let name = identity.principal.short_name();
        match &identity.principal {
            Principal::Group(_) if ADMIN_GROUPS.contains(&name) => Standing::Expected,
            Principal::User(_) if COMPONENTS.contains(&name) || name.starts_with("eks:") => Standing::Expected,
            Principal::User(_) | Principal::Group(_) if PUBLIC.contains(&name) => Standing::Exposed,
            Principal::Group(_) if name == NODES => Standing::Node,
            principal if principal.is_kubelet() => {
                cluster.node_of(id).map_or(Standing::Node, |node| self.of_node(node))
            }
            Principal::Account { .. } if self.is_controller(id) => Standing::Expected,
            _ if identity.workloads.iter().any(|&workload| self.is_add_on(&cluster.workloads[workload])) => {
                Standing::AddOn
            }
            _ => Standing::Tenant,
        }
    }

    /// The API server binds a role to each account of the controller manager, which no pod runs under.
    fn is_controller(&self, account: IdentityId) -> bool {
        let (cluster, identity) = (self.cluster, &self.cluster.identities[account]);
        let built_in = |&binding: &_| cluster.roles[cluster.bindings[binding].role].name.starts_with("system:");
        identity.namespace == cluster.namespace("kube-system")
            && identity.workloads.is_empty()
            && !identity.bindings.is_empty()
            && identity.bindings.iter().all(built_in)
    }

    /// It lives in a privileged namespace, or it is part of packaged software that serves the whole cluster.
    fn is_add_on(&self, workload: &Workload) -> bool {
        let cluster = self.cluster;
        let serves_all = |&id: &WorkloadId| {
            let part = &cluster.workloads[id];
            let mut bindings = cluster.identities[part.account].bindings.iter();
            part.packaged && (part.is(Kind::DaemonSet) || bindings.any(|&id| cluster.bindings[id].namespace.is_none()))
        };
        self.privileged.contains(&workload.namespace)
            || (workload.packaged && cluster.namespaces[workload.namespace].workloads.iter().any(serves_all))
    }
}
