//! What the user says of a cluster, where the snapshot is silent.

use serde::{Deserialize, Serialize};

use crate::cluster::{Cluster, Name, NamespaceId};

/// Stored with each snapshot. Whatever is left empty takes its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub privileged_namespaces: Vec<String>,
    pub admins: Vec<Name>,
    pub node_restriction: Option<bool>,
    pub node_authorizer: Option<bool>,
}

impl Settings {
    /// Fills in from `stored` what these leave empty.
    pub fn or(self, stored: Self) -> Self {
        fn pick<T>(given: Vec<T>, stored: Vec<T>) -> Vec<T> {
            if given.is_empty() { stored } else { given }
        }
        Self {
            privileged_namespaces: pick(self.privileged_namespaces, stored.privileged_namespaces),
            admins: pick(self.admins, stored.admins),
            node_restriction: self.node_restriction.or(stored.node_restriction),
            node_authorizer: self.node_authorizer.or(stored.node_authorizer),
        }
    }

    pub fn privileged(&self) -> Vec<&str> {
        match self.privileged_namespaces.as_slice() {
            [] => vec!["kube-system"],
            given => given.iter().map(String::as_str).collect(),
        }
    }

    pub fn privileged_ids(&self, cluster: &Cluster) -> Vec<NamespaceId> {
        self.privileged().into_iter().filter_map(|name| cluster.namespace(name)).collect()
    }
}
