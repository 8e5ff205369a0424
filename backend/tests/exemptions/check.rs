//! Asks `paths` for each scenario's status, and compares it with what a real admission controller decides.

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use rayon::prelude::*;
use serde_json::Value;

use super::scenario::{Scenario, nodes};
use super::variants::Variants;
use crate::objects::list;
use crate::program::{self, items, kubereach, text};
use crate::replay::api::{each, string};

const VARIANTS_PER_POLICY: usize = 32;
const FIELDS: [&str; 6] = ["metadata.", "spec.", "hostPath.", "capabilities.", "volumeMounts[]", "subjects"];

/// A scenario with its policy.
pub struct Case {
    pub scenario: Scenario,
    /// The policy, and then the objects that put it in force.
    pub policy_objects: Vec<Value>,
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    Admitted,
    DeniedByThePolicy(String),
    /// Such as an invalid object, which says nothing about the policy.
    Failed(String),
}

/// A real admission controller.
pub trait Oracle: Sync {
    /// Decides each attempt, which is a list of requests in the form that a step has them.
    fn decide(&self, case: &Case, attempts: &[Vec<Value>]) -> Vec<Decision>;
}

struct Outcome {
    status: String,
    some_variant_is_admitted: bool,
    /// Says which scenario this is, and how to run it again.
    title: String,
    fault: Option<String>,
}

pub fn assert_statuses_are_right(cases: &[Case], oracle: &impl Oracle, flags: &[&str]) {
    let outcomes: Vec<Outcome> =
        cases.par_iter().enumerate().map(|(seed, case)| check(case, oracle, flags, seed as u64)).collect();
    let with_status = |status: &'static str| outcomes.iter().filter(move |outcome| outcome.status == status);
    let open = with_status("open").count();
    let blocked = with_status("blocked").count();
    let possible: Vec<&str> = with_status("possible").map(|outcome| outcome.title.as_str()).collect();
    let found_by_variants = with_status("open").filter(|outcome| outcome.some_variant_is_admitted).count();
    let counts =
        format!("{open} open ({found_by_variants} by a variant too), {blocked} blocked, {possible:#?} possible");

    let faults: Vec<String> = outcomes
        .iter()
        .filter_map(|outcome| Some(format!("{}\n  {}", outcome.title, outcome.fault.as_ref()?)))
        .collect();
    assert!(faults.is_empty(), "{}\n{} faults; {counts}", faults.join("\n"), faults.len());
    assert!(open >= cases.len() / 4 && blocked >= cases.len() / 4, "{counts}");
    assert!(possible.len() <= cases.len() / 10, "{counts}");
    // Refused variants are evidence for `blocked` only if variants do find the bypasses that exist.
    assert!(found_by_variants * 10 >= open * 9, "{counts}");
}

fn check(case: &Case, oracle: &impl Oracle, flags: &[&str], seed: u64) -> Outcome {
    let scenario = &case.scenario;
    let snapshot = write_snapshot(case);
    let mut command = kubereach(&["paths", text(&snapshot), "--limit=1"]);
    let answer = program::json(command.args(scenario.question()).args(flags));
    let status = string(&answer["status"]);
    let steps: Vec<&Value> = each(&answer["paths"][0]["steps"]).collect();

    let mut variants = Variants::new(scenario, &case.policy_objects[0], Rng::with_seed(seed));
    let mut attempts: Vec<Vec<Value>> = (0..VARIANTS_PER_POLICY).map(|_| variants.generate()).collect();
    if status == "open" {
        let own = steps.iter().map(|step| items(&step["requests"]).to_vec());
        attempts.extend(own.filter(|requests| carries_the_attack(scenario, requests)));
    }
    let decided: Vec<(Decision, Vec<Value>)> = oracle.decide(case, &attempts).into_iter().zip(attempts).collect();
    let (of_variants, of_steps) = decided.split_at(VARIANTS_PER_POLICY);
    let admitted = of_variants.iter().find(|(decision, _)| *decision == Decision::Admitted);
    let invalid = of_variants.iter().find(|(decision, _)| matches!(decision, Decision::Failed(_)));
    let refused = of_steps.iter().find(|(decision, _)| *decision != Decision::Admitted);

    let fault = match status {
        "open" if of_steps.is_empty() => Some("no step sends a request that the policy is about".to_owned()),
        "open" => refused.map(describe),
        "blocked" => admitted.map(describe),
        "possible" => missing_field(&steps),
        _ => Some("the attacker has the permissions, so there must be a path".to_owned()),
    };
    Outcome {
        status: status.to_owned(),
        some_variant_is_admitted: admitted.is_some(),
        title: format!("{status}: kubereach paths {} {}", snapshot.display(), scenario.question().join(" ")),
        fault: fault.or(invalid.map(describe)),
    }
}

/// The file outlives the test, so that a failure can be looked into.
fn write_snapshot(case: &Case) -> PathBuf {
    let scenario = &case.scenario;
    let objects = [nodes().to_vec(), scenario.objects(), scenario.victim(), case.policy_objects.clone()].concat();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("exemptions");
    fs::create_dir_all(&folder).unwrap();
    let file = folder.join(format!("{}.json", scenario.namespace));
    fs::write(&file, list(&objects).to_string()).unwrap();
    file
}

/// The other steps of a path only use what the attack has won, which a dry run does not give.
fn carries_the_attack(scenario: &Scenario, requests: &[Value]) -> bool {
    requests.iter().any(|request| {
        request["resource"].as_str().and_then(|resource| resource.split('.').next()) == Some(scenario.attack.resource())
    })
}

fn describe((decision, requests): &(Decision, Vec<Value>)) -> String {
    let lines = requests.iter().map(|request| format!("{} {}", request["path"], request["body"]));
    format!("{decision:?}: {}", lines.collect::<Vec<_>>().join(", then "))
}

/// Absent if an unknown verdict names the field that it depends on.
fn missing_field(steps: &[&Value]) -> Option<String> {
    let guards = steps.iter().flat_map(|step| each(&step["guards"]));
    let unknown = guards.filter(|guard| guard["verdict"] == "unknown");
    let messages: Vec<&str> = unknown.map(|guard| string(&guard["message"])).collect();
    let mut causes = messages.iter().filter_map(|message| Some(message.split_once("depending on")?.1));
    if causes.any(|cause| FIELDS.iter().any(|field| cause.contains(field))) {
        return None;
    }
    Some(format!("no message names a field: {messages:?}"))
}
