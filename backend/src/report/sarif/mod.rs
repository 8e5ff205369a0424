//! SARIF 2.1.0, written for GitHub's code scanning, which reads only a part of the format.

mod alert;
mod location;
mod message;
mod result;
mod rule;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::json::TOOL;
use super::text::{counted, partial};
use crate::analysis::assessment::{Assessment, Review};
use alert::{Alerts, MOST_RESULTS, Omitted};
use message::message;

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

#[derive(Serialize)]
struct Log<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    runs: [Run<'a>; 1],
    version: &'static str,
}

#[derive(Serialize)]
struct Run<'a> {
    invocations: Value,
    properties: Value,
    results: Results<'a>,
    tool: Value,
}

/// Each result is made as it is written, since all of them together can take more memory than the cluster.
struct Results<'a> {
    assessment: &'a Assessment<'a>,
    alerts: Alerts<'a>,
}

impl Serialize for Results<'_> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let analysis = self.assessment.analysis;
        let context = analysis.check_context();
        output.collect_seq(self.alerts.open.iter().filter_map(|alert| result::of(analysis, &context, alert)))
    }
}

pub fn log<'a>(assessment: &'a Assessment<'a>) -> impl Serialize {
    let provenance = assessment.analysis.provenance();
    let alerts = Alerts::new(assessment);
    let notifications = notifications(assessment, &provenance.lacks, &alerts.omitted);
    let run = Run {
        invocations: json!([{"executionSuccessful": true, "toolExecutionNotifications": notifications}]),
        properties: json!({"snapshot": provenance, "omitted": alerts.omitted, "acceptances": assessment.reviews}),
        results: Results { assessment, alerts },
        tool: json!({"driver": {"name": TOOL.name, "version": TOOL.version, "rules": rule::all()}}),
    };
    Log { schema: SCHEMA, runs: [run], version: "2.1.0" }
}

fn notifications(assessment: &Assessment<'_>, lacks: &[String], omitted: &Omitted) -> Vec<Value> {
    let analysis = assessment.analysis;
    let mut warnings = Vec::from_iter(partial(lacks));
    warnings.extend(analysis.cluster.warnings.iter().cloned());
    warnings.extend(assessment.reviews.iter().filter_map(Review::warning));
    if omitted.over_limit > 0 {
        warnings.push(format!(
            "GitHub keeps {MOST_RESULTS} results, so this log leaves out the least urgent: {}. The JSON report has all.",
            counted(omitted.over_limit, "risk")
        ));
    }

    let mut notes = Vec::new();
    if omitted.expected + omitted.accepted > 0 {
        notes.push(format!(
            "This log leaves out {} and {}. The JSON report has all.",
            counted(omitted.expected, "expected risk"),
            counted(omitted.accepted, "accepted risk")
        ));
    }
    notes.extend(analysis.assumptions.iter().cloned());

    let warnings = warnings.iter().map(|text| json!({"level": "warning", "message": message(text)}));
    let notes = notes.iter().map(|text| json!({"level": "note", "message": message(text)}));
    warnings.chain(notes).collect()
}
