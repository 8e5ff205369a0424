//! SARIF 2.1.0, for the code scanning of a forge or an editor.

use std::path::Path;

use indexmap::IndexSet;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::json::TOOL;
use super::text::{partial, some_of};
use crate::analysis::Analysis;
use crate::analysis::assessment::{Assessment, Entry, Review};
use crate::analysis::checks::{self, Context, Severity};
use crate::analysis::risk::{EXPOSURE, Grounds, Source, lasting, object_of};
use crate::cluster::{Cluster, Name, ObjectId, Origin};
use crate::graph::PathStep;
use crate::import::has_known_extension;

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'/');

const EXPOSURE_TITLE: &str = "Has a path to cluster admin";
const EXPOSURE_EXPLANATION: &str = "Whoever holds this identity, workload or node can come to do anything in the \
    cluster. An `open` path needs only their own requests, a `possible` one also something that the snapshot cannot \
    settle, and a `blocked` one is refused by a guard.";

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
    /// Each is made as it is written, since all of them together take more memory than the cluster.
    #[serde(serialize_with = "results")]
    results: &'a Assessment<'a>,
    tool: Value,
}

pub fn log<'a>(assessment: &'a Assessment<'a>) -> impl Serialize {
    let (analysis, provenance) = (assessment.analysis, assessment.analysis.provenance());
    let rules = checks::ALL.iter().map(|check| rule(check.id, check.severity, check.title, check.explanation));
    let rules = rules.chain([rule(EXPOSURE, Severity::Critical, EXPOSURE_TITLE, EXPOSURE_EXPLANATION)]);
    let warnings = partial(&provenance.lacks).into_iter().chain(analysis.cluster.warnings.iter().cloned());
    let warnings = warnings.chain(assessment.reviews.iter().filter_map(Review::warning));
    let notifications = warnings.map(|text| json!({"level": "warning", "message": message(&text)}));
    let assumptions = analysis.assumptions.iter().map(|text| json!({"level": "note", "message": message(text)}));
    let notifications: Value = notifications.chain(assumptions).collect();
    let run = Run {
        invocations: json!([{"executionSuccessful": true, "toolExecutionNotifications": notifications}]),
        properties: json!({"snapshot": provenance}),
        results: assessment,
        tool: json!({"driver": {"name": TOOL.name, "version": TOOL.version, "rules": rules.collect::<Value>()}}),
    };
    Log { schema: SCHEMA, runs: [run], version: "2.1.0" }
}

fn results<S: Serializer>(assessment: &Assessment<'_>, output: S) -> Result<S::Ok, S::Error> {
    let context = assessment.analysis.check_context();
    output.collect_seq(assessment.classes().iter().filter_map(|class| result(assessment, &context, class)))
}

fn rule(id: &str, severity: Severity, title: &str, explanation: &str) -> Value {
    // GitHub reads a severity from this score.
    let score = match severity {
        Severity::Critical => "9.5",
        Severity::High => "8.0",
        Severity::Medium => "5.5",
        Severity::Low => "2.0",
    };
    json!({
        "id": id,
        "shortDescription": message(title),
        "fullDescription": message(explanation),
        "help": message(explanation),
        "defaultConfiguration": {"level": level(severity)},
        "properties": {"security-severity": score, "tags": ["security", "kubernetes"]},
    })
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical | Severity::High => "error",
        Severity::Medium => "warning",
        Severity::Low => "note",
    }
}

/// SARIF reads braces as placeholders, and brackets as links.
fn message(text: &str) -> Value {
    let text = text.replace('{', "{{").replace('}', "}}").replace('[', "\\[").replace(']', "\\]");
    json!({"text": text})
}

/// One result for the nodes of a class, so that it outlasts them and a large cluster stays within a forge's limits.
fn result(assessment: &Assessment<'_>, context: &Context<'_>, class: &[&Entry<'_>]) -> Option<Value> {
    let (analysis, first) = (assessment.analysis, class.first()?);
    let (cluster, risk, title) = (&analysis.cluster, &first.risk, analysis.title_of(first.source));
    let who = some_of(class.iter().map(|entry| analysis.label_of(entry.source)));
    let (text, steps) = match first.source {
        Source::Finding(finding) => {
            let evidence = finding.evidence(context).into_iter().map(|evidence| evidence.text);
            (format!("{title}: {who}. {}.", evidence.collect::<Vec<_>>().join("; ")), Vec::new())
        }
        Source::Path(row) => {
            let outline = &analysis.exposure().classes[row.class].outline;
            let path = outline.render(analysis.rbac(), &analysis.graph, Vec::new(), Name::ClusterAdmin);
            (format!("The path from {who} to cluster admin is {}. {title}.", row.status), path.steps)
        }
    };
    let objects = objects(analysis, context, first.source);
    // A forge drops a result that is in no file, and `system:masters` rests on no object.
    let anywhere =
        || Some(json!({"physicalLocation": {"artifactLocation": artifact(&cluster.objects.rows().next()?.origin)}}));
    let mut primary = objects.first().map(|&object| location(cluster, object)).or_else(anywhere)?;
    let flow: Vec<Value> = steps.iter().map(|step| flow_step(cluster, step, &primary)).collect();
    primary["logicalLocations"] = class.iter().map(|entry| json!({"fullyQualifiedName": entry.risk.subject})).collect();

    let through = risk.traits.through.iter().map(Name::to_string);
    let lasting = risk.id_on_any_node().map(|id| [id].into_iter().chain(through).collect::<Vec<_>>().join(" "));
    let mut result = json!({
        "ruleId": risk.check(),
        "level": if risk.is_expected() { "note" } else { level(risk.severity) },
        "message": message(&text),
        "locations": [primary],
        "relatedLocations": objects.iter().skip(1).map(|&object| location(cluster, object)).collect::<Value>(),
        "partialFingerprints": {"risk/v1": lasting.as_ref().unwrap_or(&risk.id)},
        "suppressions": suppression(assessment, first).as_slice(),
        "properties": {
            "ids": class.iter().map(|entry| entry.risk.id.as_str()).collect::<Value>(),
            "severity": risk.severity,
            "standing": risk.standing,
        },
    });
    if !flow.is_empty() {
        result["codeFlows"] = json!([{"threadFlows": [{"locations": flow}]}]);
    }
    if let Some(new) = first.new {
        result["baselineState"] = if new { "new" } else { "unchanged" }.into();
    }
    Some(result)
}

fn suppression(assessment: &Assessment<'_>, entry: &Entry<'_>) -> Option<Value> {
    let accepted = assessment.acceptance(entry);
    let accepted =
        accepted.map(|given| format!("Accepted by {} until {}: {}", given.approver, given.expires, given.reason));
    let expected = entry.risk.is_expected().then(|| "Expected: the control plane, or a declared admin.".to_owned());
    Some(json!({"kind": "external", "justification": accepted.or(expected)?}))
}

fn flow_step(cluster: &Cluster, step: &PathStep, otherwise: &Value) -> Value {
    let references = step.evidence.iter().filter_map(|evidence| evidence.binding.as_ref().or(evidence.object.as_ref()));
    let object = references.filter_map(|reference| object_of(cluster, reference)).next();
    let mut place = object.map_or_else(|| otherwise.clone(), |object| location(cluster, object));
    place["message"] = message(&format!("{} ({}, {})", step.summary, step.technique, step.status));
    json!({"location": place})
}

/// What the risk rests on, with the binding first. But a manifest that someone can edit comes before a cluster's dump.
fn objects(analysis: &Analysis, context: &Context<'_>, source: Source<'_>) -> Vec<ObjectId> {
    let (cluster, mut objects) = (&analysis.cluster, IndexSet::new());
    for grounds in [Grounds::of_route(analysis, context, source), Grounds::of_subject(analysis, source)] {
        let named = grounds.grants.iter().flat_map(|grant| [&grant.binding, &grant.aggregated_from, &grant.role]);
        objects.extend(named.flatten().filter_map(|reference| object_of(cluster, reference)));
        objects.extend(grounds.workloads.iter().filter_map(|&id| lasting::object(cluster, &cluster.workloads[id])));
        objects.extend(grounds.objects.into_iter().chain(grounds.entry));
    }
    let mut objects: Vec<ObjectId> = objects.into_iter().collect();
    objects.sort_by_key(|&object| {
        let file = Path::new(&*cluster.objects[object].origin.file);
        let is_json = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        (file.ancestors().skip(1).any(has_known_extension), is_json)
    });
    objects
}

fn location(cluster: &Cluster, object: ObjectId) -> Value {
    let object = &cluster.objects[object];
    let region = json!({"startLine": object.origin.line.max(1)});
    json!({
        "physicalLocation": {"artifactLocation": artifact(&object.origin), "region": region},
        "message": message(&object.key.to_string()),
    })
}

fn artifact(origin: &Origin) -> Value {
    let relative = || {
        let path = origin.file.replace(std::path::MAIN_SEPARATOR, "/");
        utf8_percent_encode(path.trim_start_matches("./"), IN_A_PATH).to_string()
    };
    json!({"uri": url::Url::from_file_path(&*origin.file).map_or_else(|()| relative(), String::from)})
}
