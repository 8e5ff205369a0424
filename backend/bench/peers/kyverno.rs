//! `admit` beside `kyverno apply`, on the same policies and pods. Each rule must give each pod the same result in both.

use std::collections::BTreeMap;
use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::peer::Peer;
use super::pods::pods;
use crate::generator::policy_library;
use crate::program::Program;
use crate::report::Report;
use crate::unit::Unit;
use crate::{Result, target};

const PODS: usize = 1000;
/// It exits with 1 if a pod fails a policy.
const EXIT_CODES: [i32; 2] = [0, 1];

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Evaluation {
    pod: String,
    policy: String,
    rule: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum RuleResult {
    Pass,
    Fail,
    Skip,
    Warn,
    Error,
    Unknown,
}

type Results = BTreeMap<Evaluation, RuleResult>;

/// What `admit --format json` prints.
#[derive(Deserialize)]
struct AdmitReport {
    objects: Vec<AdmitResponse>,
}

#[derive(Deserialize)]
struct AdmitResponse {
    name: String,
    results: Vec<RuleReport>,
}

/// What `kyverno apply --policy-report` prints.
#[derive(Deserialize)]
struct PolicyReport {
    results: Vec<RuleReport>,
}

#[derive(Deserialize)]
struct RuleReport {
    policy: String,
    rule: String,
    result: RuleResult,
    /// Only in a policy report.
    #[serde(default)]
    resources: Vec<Reference>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
}

pub fn compare(program: &Program, report: &mut Report, rounds: NonZeroUsize, seed: u64) -> Result<()> {
    let Some(kyverno) = Peer::find("kyverno", program.patience)? else {
        report.remark("`admit` beside `kyverno apply` is not measured: `kyverno` is not on PATH.".to_owned());
        return Ok(());
    };
    let version = kyverno.version(&["version"])?;
    let mut policies = policy_library::policies()?;
    // Kyverno would spend time on printing each mutated pod, and `admit` reports a patch in place of such a rule's result.
    policies.retain(|policy| policy["spec"]["rules"][0]["mutate"].is_null());
    let policy_file = write(&kyverno.home().join("policies.yaml"), &policies)?;
    let pod_file = write(&kyverno.home().join("pods.yaml"), &pods(PODS, seed))?;
    let admit = ["admit", &policy_file, "--object", &pod_file, "--format", "json"];
    let apply = ["apply", &policy_file, "--resource", &pod_file, "--policy-report", "--output-format=json"];
    let [own, peers] = kyverno.take_turns(program, rounds, &admit, &apply, &EXIT_CODES)?;
    let label = format!("{} policies, {PODS} pods", policies.len());
    if !own.is_finite() || !peers.is_finite() {
        report.figure(&target::ADMIT, &label, Some(f64::INFINITY));
        return Ok(());
    }

    let count = equal_results(&own_results(&program.output())?, &peers_results(&kyverno.output())?)?;
    report.figure(&target::ADMIT, &label, Some(peers / own));
    let [own, peers] = [own, peers].map(|seconds| Unit::Seconds.show(seconds));
    report
        .remark(format!("`admit` takes {own}, and `kyverno apply` {version} {peers}. All {count} results are equal."));
    Ok(())
}

/// Writes YAML documents, and gives the file's name.
fn write(file: &Path, objects: &[Value]) -> Result<String> {
    fs::write(file, serde_saphyr::to_string_multiple(objects)?)?;
    Ok(file.to_string_lossy().into_owned())
}

fn own_results(file: &Path) -> Result<Results> {
    let report: AdmitReport = serde_json::from_slice(&fs::read(file)?)?;
    let mut results = Results::new();
    for pod in report.objects {
        for RuleReport { policy, rule, result, .. } in pod.results {
            results.insert(Evaluation { pod: pod.name.clone(), policy, rule }, result);
        }
    }
    Ok(results)
}

fn peers_results(file: &Path) -> Result<Results> {
    let report: PolicyReport = serde_json::from_slice(&fs::read(file)?)?;
    let mut results = Results::new();
    for RuleReport { policy, rule, result, resources } in report.results {
        for pod in resources {
            results.insert(Evaluation { pod: pod.name, policy: policy.clone(), rule: rule.clone() }, result);
        }
    }
    Ok(results)
}

/// Gives their number, or the first that differs as an error.
fn equal_results(own: &Results, peers: &Results) -> Result<usize> {
    match own.keys().chain(peers.keys()).find(|key| own.get(key) != peers.get(key)) {
        Some(key) => Err(format!("{key:?}: `admit` gives {:?}, and Kyverno {:?}", own.get(key), peers.get(key)).into()),
        None if own.is_empty() => Err("neither `admit` nor Kyverno gives any result".into()),
        None => Ok(own.len()),
    }
}
