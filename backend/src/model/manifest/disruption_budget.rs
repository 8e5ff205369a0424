//! The fields that are read of a PodDisruptionBudget.

use serde::Deserialize;

use crate::model::selector::Selector;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Budget {
    pub spec: BudgetSpec,
    pub status: BudgetStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BudgetSpec {
    /// An absent selector matches no pod, an empty one every pod.
    pub selector: Option<Selector>,
    pub min_available: Option<Amount>,
    pub max_unavailable: Option<Amount>,
    pub unhealthy_pod_eviction_policy: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "a number or a percentage")]
pub enum Amount {
    Count(i64),
    Percent(String),
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BudgetStatus {
    pub disruptions_allowed: Option<i64>,
    pub current_healthy: i64,
    pub desired_healthy: i64,
}
