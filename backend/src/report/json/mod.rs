//! The JSON export. It is sorted and holds no clock time, so the same cluster gives the same bytes.

mod baseline;
mod lazy;
mod scan;
mod writer;

use serde::Serialize;
use utoipa::ToSchema;

use crate::analysis::checks::{Context, Severity};
use crate::analysis::diff::Diff;
use crate::analysis::{Analysis, BlastRadius, Cause, Finding, FootholdKind, Row, Subject};
use crate::attack::Status;
use crate::authz::Evidence;
use crate::model::Name;
use crate::path::Path;
pub use baseline::read_ledger;
pub use scan::Scan;
pub use writer::write;

pub const SCHEMA_VERSION: u32 = 1;

/// What wrote a report.
#[derive(Serialize, ToSchema)]
pub struct Tool {
    pub name: &'static str,
    pub version: &'static str,
}

pub const TOOL: Tool = Tool { name: env!("CARGO_PKG_NAME"), version: env!("CARGO_PKG_VERSION") };

pub fn findings(analysis: &Analysis) -> impl Iterator<Item = FindingRecord> {
    let context = analysis.check_context();
    analysis.findings.iter().map(move |finding| FindingRecord::new(&context, finding))
}

#[derive(Serialize, ToSchema)]
pub struct FindingRecord {
    pub id: String,
    pub check: &'static str,
    pub severity: Severity,
    pub title: &'static str,
    pub subject: Name,
    pub combined: bool,
    pub split: bool,
    pub contributors: Vec<Name>,
    pub evidence: Vec<Evidence>,
}

impl FindingRecord {
    pub fn new(context: &Context<'_>, finding: &Finding) -> Self {
        let (cluster, check) = (context.cluster, finding.check);
        let subject = finding.subject.name(cluster);
        Self {
            id: format!("{}/{subject}", check.id),
            check: check.id,
            severity: check.severity,
            title: check.title,
            subject,
            combined: finding.is_combined(),
            split: finding.split,
            contributors: finding.members.iter().map(|&(member, _)| cluster.identity_name(member)).collect(),
            evidence: finding.evidence(context),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct CauseRecord<'a> {
    pub title: &'a str,
    /// Those of its most urgent foothold.
    pub status: Status,
    pub standing: FootholdKind,
    pub path: usize,
    pub footholds: usize,
}

impl<'a> CauseRecord<'a> {
    pub fn new(analysis: &Analysis, cause: &'a Cause) -> Self {
        let first = &analysis.exposure().rows[cause.rows.start];
        Self {
            title: &cause.title,
            status: first.status,
            standing: first.standing,
            path: first.class,
            footholds: cause.rows.len(),
        }
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExposureRecord {
    pub subject: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exposed_by: Option<String>,
    pub status: Status,
    pub expected: bool,
    pub standing: FootholdKind,
    pub cause: usize,
    pub path: usize,
    pub blast_radius: BlastRadius,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dangerous_pods: Option<Vec<Name>>,
}

impl ExposureRecord {
    pub fn new(analysis: &Analysis, row: &Row) -> Self {
        let (cluster, exposure) = (&analysis.cluster, analysis.exposure());
        let workload = row.subject.pod().map(|pod| cluster.pods[pod].workload);
        let entry = workload.and_then(|workload| cluster.workloads[workload].exposed_by);
        Self {
            subject: row.subject.name(cluster),
            workload: workload.map(|workload| cluster.workload_title(workload)),
            exposed_by: entry.map(|entry| cluster.objects[entry].key.to_string()),
            status: row.status,
            expected: row.standing == FootholdKind::Expected,
            standing: row.standing,
            cause: exposure.classes[row.class].cause,
            path: row.class,
            blast_radius: row.blast,
            dangerous_pods: match row.subject {
                Subject::Node(node) => {
                    Some(exposure.dangerous_pods(cluster, node).into_iter().map(|pod| cluster.pod_name(pod)).collect())
                }
                _ => None,
            },
        }
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = PathsReport)]
pub struct Paths<'a> {
    schema_version: u32,
    pub status: Status,
    pub paths: Vec<Path>,
    /// What the snapshot is known to lack, in words.
    pub lacks: Vec<String>,
    pub assumptions: &'a [String],
}

impl<'a> Paths<'a> {
    pub fn new(analysis: &'a Analysis, paths: Vec<Path>) -> Self {
        let status = paths.first().map_or(Status::None, |best| best.status);
        Self {
            schema_version: SCHEMA_VERSION,
            status,
            paths,
            lacks: analysis.coverage.lacks(),
            assumptions: &analysis.assumptions,
        }
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiffReport<'a> {
    schema_version: u32,
    tool: Tool,
    #[serde(flatten)]
    diff: &'a Diff,
}

impl<'a> From<&'a Diff> for DiffReport<'a> {
    fn from(diff: &'a Diff) -> Self {
        Self { schema_version: SCHEMA_VERSION, tool: TOOL, diff }
    }
}
