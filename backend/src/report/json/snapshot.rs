//! A stored snapshot, as `snapshots` and the API list it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::analysis::checks::Severity;
use crate::analysis::{Analysis, FootholdKind};
use crate::attack::Status;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub id: i64,
    pub name: String,
    /// Snapshots of one cluster have the same `clusterId`.
    pub cluster_id: i64,
    /// The uid of the cluster's `kube-system` namespace, if it is known.
    pub cluster_uid: Option<String>,
    /// The cluster's name, if the collector or the user gave one. Several clusters may have the same.
    pub cluster: Option<String>,
    pub imported_at: String,
    pub digest: String,
    #[serde(flatten)]
    pub totals: Totals,
}

/// What a list of snapshots shows of each.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Totals {
    pub objects: usize,
    pub nodes: usize,
    pub pods: usize,
    /// Footholds with an open path to cluster admin that is not expected.
    pub open_footholds: usize,
    /// Those whose best path is only possible.
    pub possible_footholds: usize,
    /// Kinds of object that the collector could not read.
    pub gaps: usize,
    /// All that the snapshot is known to lack, in words. Unless this is empty, the other figures may be too low.
    pub lacks: Vec<String>,
    pub findings: usize,
    pub critical_findings: usize,
}

impl Totals {
    pub fn of(analysis: &Analysis) -> Self {
        let cluster = &analysis.cluster;
        let findings = &analysis.findings;
        let open = analysis.exposure().rows.iter().filter(|row| row.is_open_and_unexpected());
        let unexpected = analysis.exposure().rows.iter().filter(|row| row.foothold_kind != FootholdKind::Expected);
        Self {
            objects: cluster.objects.len(),
            nodes: cluster.nodes.len(),
            pods: cluster.pod_count(),
            open_footholds: open.count(),
            possible_footholds: unexpected.filter(|row| row.status == Status::Possible).count(),
            gaps: cluster.collection().sorted_gaps().len(),
            lacks: analysis.coverage.lacks(),
            findings: findings.len(),
            critical_findings: findings.iter().filter(|finding| finding.check.severity == Severity::Critical).count(),
        }
    }
}
