//! The export of a whole analysis, which can be read again as a baseline.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::lazy::Lazy;
use super::{CauseRecord, ExposureRecord, FindingRecord, SCHEMA_VERSION, TOOL, Tool};
use crate::analysis::Standing;
use crate::analysis::assessment::{Assessment, Entry, Review};
use crate::analysis::checks::Severity;
use crate::analysis::diff::Ledger;
use crate::analysis::provenance::Provenance;
use crate::analysis::risk::{Risk, Traits};
use crate::graph::Path;

/// The findings of a snapshot, and who reaches cluster admin in it.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = ScanReport)]
pub struct Scan<'a> {
    schema_version: u32,
    tool: Tool,
    snapshot: ScannedSnapshot<'a>,
    /// Most severe first.
    #[schema(value_type = Vec<ScanFinding>)]
    findings: Lazy<'a, ScanFinding>,
    /// Most urgent first.
    #[schema(value_type = Vec<CauseRecord>)]
    causes: Lazy<'a, CauseRecord<'a>>,
    /// A row for each identity, workload and node with a path to cluster admin.
    #[schema(value_type = Vec<ScanExposure>)]
    exposure: Lazy<'a, ScanExposure>,
    /// One for each class of footholds, from an example of the class.
    #[schema(value_type = Vec<Path>)]
    paths: Lazy<'a, Path>,
    acceptances: &'a [Review],
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ScannedSnapshot<'a> {
    #[serde(flatten)]
    provenance: Provenance,
    kubernetes_version: Option<String>,
    /// The number of objects of each kind.
    #[schema(value_type = BTreeMap<String, usize>)]
    counts: BTreeMap<&'a str, usize>,
    nodes: Vec<&'a str>,
    /// What the import skipped.
    warnings: &'a [String],
    assumptions: &'a [String],
}

#[derive(Serialize, ToSchema)]
struct ScanFinding {
    #[serde(flatten)]
    record: FindingRecord,
    expected: bool,
    standing: Standing,
    #[serde(flatten)]
    remarks: Remarks,
}

#[derive(Serialize, ToSchema)]
struct ScanExposure {
    id: String,
    severity: Severity,
    #[serde(flatten)]
    record: ExposureRecord,
    #[serde(flatten)]
    remarks: Remarks,
}

#[derive(Serialize, ToSchema)]
struct Remarks {
    #[serde(flatten)]
    traits: Traits,
    accepted: bool,
    /// Indexes `acceptances`, if it is accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    acceptance: Option<usize>,
    /// Whether it has opened since the baseline, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    new: Option<bool>,
}

impl From<&Entry<'_>> for Remarks {
    fn from(entry: &Entry<'_>) -> Self {
        let (traits, acceptance) = (entry.risk.traits.clone(), entry.accepted);
        Self { traits, accepted: acceptance.is_some(), acceptance, new: entry.new }
    }
}

impl<'a> Scan<'a> {
    pub fn new(assessment: &'a Assessment<'a>) -> Self {
        let analysis = assessment.analysis;
        let (cluster, exposure) = (&analysis.cluster, analysis.exposure());
        let finding = |(record, entry): (FindingRecord, &Entry<'_>)| ScanFinding {
            record,
            expected: entry.risk.is_expected(),
            standing: entry.risk.standing,
            remarks: entry.into(),
        };
        let exposed = move |(row, entry): (_, &Entry<'_>)| ScanExposure {
            id: entry.risk.id.clone(),
            severity: entry.risk.severity,
            record: ExposureRecord::new(analysis, row),
            remarks: entry.into(),
        };
        Self {
            schema_version: SCHEMA_VERSION,
            tool: TOOL,
            snapshot: ScannedSnapshot {
                provenance: analysis.provenance(),
                kubernetes_version: cluster.control_plane.version.map(|version| version.to_string()),
                counts: cluster.counts(),
                nodes: cluster.nodes.rows().map(|node| node.name.as_str()).collect(),
                warnings: &cluster.warnings,
                assumptions: &analysis.assumptions,
            },
            findings: Lazy::new(move || super::findings(analysis).zip(assessment.findings()).map(finding)),
            causes: Lazy::new(move || exposure.causes.iter().map(move |cause| CauseRecord::new(analysis, cause))),
            exposure: Lazy::new(move || exposure.rows.iter().zip(assessment.paths()).map(exposed)),
            paths: Lazy::new(move || analysis.class_paths()),
            acceptances: &assessment.reviews,
        }
    }
}

#[derive(Deserialize)]
struct Export {
    snapshot: ExportedSnapshot,
    findings: Vec<Risk>,
    exposure: Vec<Risk>,
}

#[derive(Deserialize)]
struct ExportedSnapshot {
    nodes: BTreeSet<String>,
}

/// Reads an export for what a comparison needs.
pub fn read_ledger(export: impl io::Read) -> serde_json::Result<Ledger> {
    let Export { snapshot, findings, mut exposure } = serde_json::from_reader(io::BufReader::new(export))?;
    exposure.extend(findings);
    Ok(Ledger { risks: exposure, nodes: snapshot.nodes })
}
