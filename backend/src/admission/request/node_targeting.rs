//! The ways to send a pod to one node.

use serde_json::{Value, json};

use crate::model::Cluster;
use crate::model::scheduling::HOSTNAME;

pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum NodeTargeting {
    #[default]
    NodeName,
    Selector,
    Affinity,
}

impl NodeTargeting {
    pub const ALL: [Self; 3] = [Self::NodeName, Self::Selector, Self::Affinity];

    /// The fields of a pod's spec that send it to the node.
    pub fn spec(self, cluster: &Cluster, node: &str) -> Value {
        let hostname = cluster.node(node).and_then(|node| cluster.nodes[node].labels.get(HOSTNAME));
        match self {
            Self::NodeName => json!({"nodeName": node}),
            Self::Selector => json!({"nodeSelector": {HOSTNAME: hostname.map_or(node, String::as_str)}}),
            Self::Affinity => json!({"affinity": {"nodeAffinity": node_affinity(node)}}),
        }
    }
}

pub fn node_affinity(node: &str) -> Value {
    json!({REQUIRED: {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]}})
}
