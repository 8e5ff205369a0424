//! What a collector says of its own work. It is an object of the snapshot, and is stored like any other.

use serde::{Deserialize, Serialize};

use super::Cluster;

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

impl Collection {
    pub const API_VERSION: &str = "kubereach/v1";
    pub const KIND: &str = "Collection";

    /// The gap that hides objects of the kind.
    pub fn gap(&self, group: &str, kind: &str) -> Option<&Gap> {
        self.gaps.iter().find(|gap| gap.group == group && (gap.kind == kind || gap.kind == "*"))
    }
}

impl Cluster {
    /// What the collectors of all the inputs say.
    pub fn collection(&self) -> Collection {
        let records = self.all("kubereach", Collection::KIND);
        let read = records.filter_map(|(_, object)| serde_json::from_str::<Collection>(&object.json).ok());
        read.fold(Collection::default(), |all, one| Collection {
            cluster: all.cluster.or(one.cluster),
            gaps: [all.gaps, one.gaps].concat(),
            node_restriction: all.node_restriction.or(one.node_restriction),
            node_authorizer: all.node_authorizer.or(one.node_authorizer),
        })
    }
}
