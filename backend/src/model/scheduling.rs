//! Taints, tolerations and affinity, as the scheduler reads them.

use serde::{Deserialize, Serialize};

use super::selector::{Labels, Requirement, Selector};

pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";

/// The taints that mirror a node's own status and cordon, which its kubelet controls.
const CONDITION_TAINTS: [&str; 7] = [
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/network-unavailable",
    UNSCHEDULABLE,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
    /// A toleration without an effect tolerates them all.
    #[serde(rename = "")]
    Any,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Taint {
    pub key: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
    pub effect: Effect,
}

impl Taint {
    pub fn new(key: &str, effect: Effect) -> Self {
        Self { key: key.to_owned(), value: String::new(), effect }
    }

    pub fn follows_condition(&self) -> bool {
        CONDITION_TAINTS.contains(&self.key.as_str())
    }

    /// Whether the scheduler keeps a pod with these tolerations away.
    pub fn repels(&self, tolerations: &[Toleration]) -> bool {
        self.effect != Effect::PreferNoSchedule && !tolerations.iter().any(|toleration| toleration.tolerates(self))
    }

    /// Whether a running pod with these tolerations is removed, sooner or later. Its first matching toleration decides.
    pub fn evicts(&self, tolerations: &[Toleration]) -> bool {
        let first = tolerations.iter().find(|toleration| toleration.tolerates(self));
        self.effect == Effect::NoExecute && first.is_none_or(|toleration| toleration.toleration_seconds.is_some())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: Option<Effect>,
    toleration_seconds: Option<i64>,
}

impl Toleration {
    /// What the DaemonSet controller adds to each of its pods.
    pub fn of_daemons() -> impl Iterator<Item = Self> {
        let tolerate = |key: &str, effect| Self {
            key: key.to_owned(),
            operator: "Exists".to_owned(),
            effect: Some(effect),
            ..Self::default()
        };
        let [not_ready, unreachable, disk, memory, pids, _, cordon] = CONDITION_TAINTS;
        let lost = [not_ready, unreachable].map(|key| tolerate(key, Effect::NoExecute));
        lost.into_iter().chain([disk, memory, pids, cordon].map(|key| tolerate(key, Effect::NoSchedule)))
    }

    /// One of the two that admission gives every pod, for a node that is lost.
    pub fn is_for_a_condition(&self) -> bool {
        CONDITION_TAINTS[..2].contains(&self.key.as_str())
    }

    fn tolerates(&self, taint: &Taint) -> bool {
        self.effect.is_none_or(|effect| effect == Effect::Any || effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && (self.operator == "Exists" || self.value == taint.value)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelector {
    pub node_selector_terms: Vec<NodeTerm>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTerm {
    pub match_expressions: Vec<Requirement>,
    /// Only `metadata.name` is a valid field.
    pub match_fields: Vec<Requirement>,
}

impl NodeTerm {
    /// An empty term matches no node.
    pub fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty()
    }

    pub fn accepts_name(&self, node: &str) -> bool {
        self.match_fields.iter().all(|field| field.accepts(Some(node)))
    }

    pub fn matches(&self, node: &str, labels: &Labels) -> bool {
        self.accepts_name(node) && self.match_expressions.iter().all(|requirement| requirement.matches(labels))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodTerm {
    pub label_selector: Option<Selector>,
    pub namespaces: Vec<String>,
    pub namespace_selector: Option<Selector>,
    pub topology_key: String,
}

/// The hard half of an affinity. Preferences only move scores, which never force anything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Required<T: Default> {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: T,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    pub node_affinity: Required<Option<NodeSelector>>,
    pub pod_affinity: Required<Vec<PodTerm>>,
    pub pod_anti_affinity: Required<Vec<PodTerm>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spread {
    pub topology_key: String,
    pub when_unsatisfiable: String,
}
