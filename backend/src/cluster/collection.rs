//! What a collector says of its own work. It is an object of the snapshot, and is stored like any other.

use serde::{Deserialize, Serialize};

use super::{Cluster, Object, group_of};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Collection {
    /// The name under which snapshots of one cluster are grouped.
    pub cluster: Option<String>,
    pub gaps: Vec<Gap>,
    /// What the collector's probes found.
    pub node_restriction: Option<bool>,
    pub node_authorizer: Option<bool>,
}

/// Objects that may exist, but that could not be read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct Gap {
    pub group: String,
    /// `*` for every kind of the group.
    pub kind: String,
    pub reason: String,
}

impl Gap {
    /// Stands as the kind when the mappings in this one ConfigMap could not be parsed.
    pub const AWS_AUTH: &str = "aws-auth";

    /// Such as "the kind Secret could not be read (forbidden)".
    pub fn describe(&self) -> String {
        let what = match self.kind.as_str() {
            "*" => format!("the API group `{}`", self.group),
            Self::AWS_AUTH => format!("the ConfigMap kube-system/{}", self.kind),
            kind => format!("the kind {kind}"),
        };
        format!("{what} could not be read ({})", self.reason)
    }
}

/// Another tool's dump that always leaves something out. Each is the name of the [`Collection`] that records it.
#[derive(Clone, Copy, Debug, strum::EnumString, strum::IntoStaticStr)]
pub enum PartialDump {
    KubeHound,
    Kubesplaining,
    RbacPoliceFolder,
    RbacPoliceJson,
}

impl PartialDump {
    pub fn lacks(self) -> &'static str {
        match self {
            Self::KubeHound => {
                "a KubeHound dump has only nodes, running pods, roles, bindings and EndpointSlices, and so no \
                 namespaces' labels, service accounts, Secrets, workloads, Services, disruption budgets or admission \
                 policies"
            }
            Self::Kubesplaining => {
                "a kubesplaining snapshot has no ReplicaSets, Ingresses, disruption budgets, Gatekeeper constraints or \
                 custom resources, blanks ConfigMaps' values, and may leave out namespaces"
            }
            Self::RbacPoliceFolder => {
                "rbac-police's folder has only nodes, pods, service accounts, roles and bindings, and so no \
                 namespaces' labels, Secrets, workloads, Services, disruption budgets or admission policies"
            }
            Self::RbacPoliceJson => {
                "rbac-police's JSON has no pod specs, owners, labels, taints, Secrets or admission policies, so no \
                 escape from a pod and no theft of one is checked; it has no unbound roles, may lack accounts without \
                 pods, and does not name its bindings, which are shown as `unnamed:…`"
            }
        }
    }
}

impl Collection {
    pub const API_VERSION: &str = "kubereach/v1";
    pub const KIND: &str = "Collection";

    /// The gap that hides objects of the kind.
    pub fn gap(&self, group: &str, kind: &str) -> Option<&Gap> {
        self.gaps.iter().find(|gap| gap.group == group && (gap.kind == kind || gap.kind == "*"))
    }
}

impl Cluster {
    fn records(&self) -> impl Iterator<Item = &Object> {
        self.all(group_of(Collection::API_VERSION), Collection::KIND).map(|(_, object)| object)
    }

    pub fn partial_dumps(&self) -> impl Iterator<Item = PartialDump> {
        self.records().filter_map(|record| record.key.name.parse().ok())
    }

    /// What the collectors of all the inputs say.
    pub fn collection(&self) -> Collection {
        let read = self.records().filter_map(|object| serde_json::from_str::<Collection>(&object.json).ok());
        read.fold(Collection { gaps: self.unparsed.clone(), ..Collection::default() }, |all, one| Collection {
            cluster: all.cluster.or(one.cluster),
            gaps: [all.gaps, one.gaps].concat(),
            node_restriction: all.node_restriction.or(one.node_restriction),
            node_authorizer: all.node_authorizer.or(one.node_authorizer),
        })
    }
}
