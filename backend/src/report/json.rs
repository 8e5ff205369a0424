//! The JSON export. It is sorted and holds no clock time, so the same cluster gives the same bytes.

use std::collections::BTreeMap;
use std::io;

use serde::{Serialize, Serializer};

use crate::analysis::checks::{Context, Severity};
use crate::analysis::{Analysis, BlastRadius, Cause, Finding, Row, Standing, Subject};
use crate::cluster::Name;
use crate::graph::{Path, Status};
use crate::rbac::Evidence;

pub const SCHEMA_VERSION: u32 = 1;

pub fn write(mut output: impl io::Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut output, value)?;
    writeln!(output)
}

/// An array whose items are made as they are written, so that a large export is never held.
struct Lazy<F>(F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Lazy<F> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_seq(self.0())
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Scan<'a, F, C, E, P> {
    schema_version: u32,
    snapshot: Snapshot<'a>,
    findings: F,
    causes: C,
    exposure: E,
    paths: P,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Snapshot<'a> {
    kubernetes_version: Option<String>,
    counts: BTreeMap<&'a str, usize>,
    warnings: &'a [String],
    assumptions: &'a [String],
}

pub fn scan(analysis: &Analysis) -> impl Serialize {
    let (cluster, exposure) = (&analysis.cluster, &analysis.exposure);
    Scan {
        schema_version: SCHEMA_VERSION,
        snapshot: Snapshot {
            kubernetes_version: cluster.control_plane.version.map(|version| version.to_string()),
            counts: cluster.counts(),
            warnings: &cluster.warnings,
            assumptions: &analysis.assumptions,
        },
        findings: Lazy(|| findings(analysis)),
        causes: Lazy(|| exposure.causes.iter().map(|cause| CauseRecord::new(analysis, cause))),
        exposure: Lazy(|| exposure.rows.iter().map(|row| ExposureRecord::new(analysis, row))),
        paths: Lazy(|| analysis.class_paths()),
    }
}

pub fn findings(analysis: &Analysis) -> impl Iterator<Item = FindingRecord> {
    let context = analysis.check_context();
    analysis.findings.iter().map(move |finding| FindingRecord::new(&context, finding))
}

#[derive(Serialize)]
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

#[derive(Serialize)]
pub struct CauseRecord<'a> {
    pub title: &'a str,
    /// Those of its most urgent foothold.
    pub status: Status,
    pub standing: Standing,
    pub path: usize,
    pub footholds: usize,
}

impl<'a> CauseRecord<'a> {
    pub fn new(analysis: &Analysis, cause: &'a Cause) -> Self {
        let first = &analysis.exposure.rows[cause.rows.start];
        Self {
            title: &cause.title,
            status: first.status,
            standing: first.standing,
            path: first.class,
            footholds: cause.rows.len(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ExposureRecord {
    pub subject: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exposed_by: Option<String>,
    pub status: Status,
    pub expected: bool,
    pub standing: Standing,
    pub cause: usize,
    pub path: usize,
    pub blast_radius: BlastRadius,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dangerous_pods: Option<Vec<Name>>,
}

impl ExposureRecord {
    pub fn new(analysis: &Analysis, row: &Row) -> Self {
        let (cluster, exposure) = (&analysis.cluster, &analysis.exposure);
        let workload = row.subject.pod().map(|pod| cluster.pods[pod].workload);
        let entry = workload.and_then(|workload| cluster.workloads[workload].exposed_by);
        Self {
            subject: row.subject.name(cluster),
            workload: workload.map(|workload| cluster.workload_title(workload)),
            exposed_by: entry.map(|entry| cluster.objects[entry].key.to_string()),
            status: row.status,
            expected: row.standing == Standing::Expected,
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

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Paths<'a> {
    schema_version: u32,
    pub status: Status,
    pub paths: Vec<Path>,
    pub assumptions: &'a [String],
}

impl<'a> Paths<'a> {
    pub fn new(analysis: &'a Analysis, paths: Vec<Path>) -> Self {
        let status = paths.first().map_or(Status::None, |best| best.status);
        Self { schema_version: SCHEMA_VERSION, status, paths, assumptions: &analysis.assumptions }
    }
}
