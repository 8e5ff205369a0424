//! Who a foothold is, for ranking: something exposed, a tenant, a node, an add-on, or an intended administrator.

use serde::{Deserialize, Serialize};

use super::{AddOns, Settings, Subject};
use crate::cluster::name::{MASTERS, NODES};
use crate::cluster::{Cluster, IdentityId, NodeId, Principal, WorkloadId};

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
    /// Software that extends the cluster, and holds its power on purpose.
    AddOn,
    /// The control plane, or a declared administrator.
    Expected,
}

const ADMIN_GROUPS: [&str; 2] = [MASTERS, "kubeadm:cluster-admins"];
const COMPONENTS: [&str; 3] = ["system:kube-controller-manager", "system:kube-scheduler", "system:apiserver"];
const PUBLIC: [&str; 3] = ["system:anonymous", "system:unauthenticated", "system:authenticated"];

/// What it takes to tell any subject's standing in one cluster.
pub struct Standings {
    admins: Vec<Subject>,
    add_ons: AddOns,
}

impl Standings {
    pub fn new(cluster: &Cluster, settings: &Settings) -> Self {
        let admins = settings.admins.iter().filter_map(|admin| Subject::find(cluster, admin)).collect();
        Self { admins, add_ons: AddOns::detect(cluster, settings) }
    }

    pub fn add_ons(&self) -> &AddOns {
        &self.add_ons
    }

    pub fn of(&self, cluster: &Cluster, subject: Subject) -> Standing {
        match subject {
            _ if self.admins.contains(&subject) => Standing::Expected,
            Subject::Node(node) => self.of_node(cluster, node),
            Subject::Pod(pod) => {
                let pod = &cluster.pods[pod];
                match pod.node.filter(|_| pod.is_mirror()) {
                    Some(node) => self.of_node(cluster, node),
                    None => self.of_workload(cluster, pod.workload),
                }
            }
            Subject::Identity(identity) => self.of_identity(cluster, identity),
            Subject::Guard(..) => Standing::Tenant,
        }
    }

    fn of_node(&self, cluster: &Cluster, node: NodeId) -> Standing {
        let declared = self.admins.contains(&Subject::Node(node));
        if declared || cluster.nodes[node].control_plane { Standing::Expected } else { Standing::Node }
    }

    fn of_workload(&self, cluster: &Cluster, id: WorkloadId) -> Standing {
        let workload = &cluster.workloads[id];
        let declared = self.admins.iter().any(|&admin| match admin {
            Subject::Pod(pod) => cluster.pods[pod].workload == id,
            admin => admin == Subject::Identity(workload.account),
        });
        // Declaring an account does not excuse putting it within reach of the outside.
        match workload.exposed_by {
            Some(_) => Standing::Exposed,
            None if declared => Standing::Expected,
            None if self.add_ons.has_workload(id) => Standing::AddOn,
            None => Standing::Tenant,
        }
    }

    fn of_identity(&self, cluster: &Cluster, id: IdentityId) -> Standing {
        let identity = &cluster.identities[id];
        let name = identity.principal.short_name();
        match &identity.principal {
            Principal::Group(_) if ADMIN_GROUPS.contains(&name) => Standing::Expected,
            Principal::User(_) if COMPONENTS.contains(&name) || name.starts_with("eks:") => Standing::Expected,
            Principal::User(_) | Principal::Group(_) if PUBLIC.contains(&name) => Standing::Exposed,
            Principal::Group(_) if name == NODES => Standing::Node,
            principal if principal.is_kubelet() => {
                cluster.node_of(id).map_or(Standing::Node, |node| self.of_node(cluster, node))
            }
            Principal::Account { .. } if is_controller(cluster, id) => Standing::Expected,
            _ if self.add_ons.has_account(id) => Standing::AddOn,
            _ => Standing::Tenant,
        }
    }
}

/// The API server binds a role to each account of the controller manager, which no pod runs under.
fn is_controller(cluster: &Cluster, account: IdentityId) -> bool {
    let identity = &cluster.identities[account];
    let built_in = |&binding: &_| cluster.roles[cluster.bindings[binding].role].name.starts_with("system:");
    identity.namespace == cluster.namespace("kube-system")
        && identity.workloads.is_empty()
        && !identity.bindings.is_empty()
        && identity.bindings.iter().all(built_in)
}

/// [`Standings`] together with their cluster, for code that has no [`super::Analysis`].
pub struct Judge<'a> {
    cluster: &'a Cluster,
    standings: Standings,
}

impl<'a> Judge<'a> {
    pub fn new(cluster: &'a Cluster, settings: &Settings) -> Self {
        Self { cluster, standings: Standings::new(cluster, settings) }
    }

    pub fn standing(&self, subject: Subject) -> Standing {
        self.standings.of(self.cluster, subject)
    }
}
