//! Decides which risks become alerts, and what identifies an alert from one upload to the next.

use std::cmp::Reverse;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::rule;
use crate::analysis::assessment::{Assessment, Entry};
use crate::analysis::risk::Risk;
use crate::model::{Cluster, Name};

/// GitHub keeps this many results of a run, chosen by severity alone, and rejects a run with five times as many.
pub const MAX_RESULTS: usize = 5_000;

/// The risks that have one fingerprint, such as those of the nodes that are at risk through the same identities.
pub struct Alert<'a> {
    pub fingerprint: String,
    /// Most urgent first, and never empty.
    pub entries: Vec<&'a Entry<'a>>,
}

/// How many risks are in no result.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Omitted {
    pub expected: usize,
    pub accepted: usize,
    pub over_limit: usize,
}

pub struct Alerts<'a> {
    /// Most urgent first.
    pub open: Vec<Alert<'a>>,
    pub omitted: Omitted,
}

impl<'a> Alerts<'a> {
    /// GitHub ignores `suppressions`, so what is expected or accepted must be left out. What a baseline knows stays:
    /// GitHub closes as fixed every alert that an upload lacks.
    pub fn new(assessment: &'a Assessment<'a>) -> Self {
        let mut omitted = Omitted::default();
        let mut entries = Vec::new();
        for entry in &assessment.entries {
            if entry.risk.is_expected() {
                omitted.expected += 1;
            } else if entry.accepted.is_some() {
                omitted.accepted += 1;
            } else {
                entries.push(entry);
            }
        }
        entries.sort_by_key(|entry| {
            let is_known = entry.new == Some(false);
            let is_finding = entry.risk.status.is_none();
            (Reverse(entry.risk.severity), is_known, is_finding, entry.risk.foothold_kind)
        });

        let mut by_fingerprint: IndexMap<String, Vec<&Entry<'_>>> = IndexMap::new();
        for entry in entries {
            by_fingerprint.entry(fingerprint(&assessment.analysis.cluster, entry)).or_default().push(entry);
        }
        omitted.over_limit = by_fingerprint.values().skip(MAX_RESULTS).map(Vec::len).sum();
        let kept = by_fingerprint.into_iter().take(MAX_RESULTS);
        Self { open: kept.map(|(fingerprint, entries)| Alert { fingerprint, entries }).collect(), omitted }
    }
}

/// The risk's id. For a node's risk, the identities that it comes through take the place of the node's name.
pub fn stable_id(risk: &Risk) -> String {
    let Some(id) = risk.id_on_any_node() else { return risk.id.clone() };
    let through = risk.traits.through.iter().map(Name::to_string);
    std::iter::once(id).chain(through).collect::<Vec<_>>().join(" ")
}

/// It has no line, pod name or node name in it. Changing what goes into it closes and reopens every user's alerts.
fn fingerprint(cluster: &Cluster, entry: &Entry<'_>) -> String {
    // A Deployment and a DaemonSet of one name have the same risk id.
    let workload = entry.source.subject().pod().map(|pod| &cluster.workloads[cluster.pods[pod].workload]);
    let kind = workload.map(|workload| workload.kind.to_string());
    let hash = Sha256::digest(json!([rule::id_of(&entry.risk), stable_id(&entry.risk), kind]).to_string());
    hash.iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}
