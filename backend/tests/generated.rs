//! The benchmark's clusters are what it says they are.

#[path = "../bench/generator/mod.rs"]
mod generator;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use clap::ValueEnum;
use generator::{Expected, Recipe, Shape, Syntax};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::objects::workload;
use crate::program::{self, items, kubereach, text};

const PLAIN: Recipe = Recipe { size: 120, shape: Shape::Plain, syntax: Syntax::Json, seed: 2 };
const HARD: Recipe = Recipe { shape: Shape::Hard, ..PLAIN };

fn written(recipe: Recipe) -> (TempDir, Expected) {
    let folder = tempfile::tempdir().unwrap();
    let expected = recipe.write(folder.path()).unwrap();
    (folder, expected)
}

fn scan(folder: &TempDir) -> Value {
    program::json(&mut kubereach(&["scan", text(folder.path())]))
}

fn subjects<'a>(scan: &'a Value, check: &'a str, split: bool) -> impl Iterator<Item = &'a str> {
    let found = items(&scan["findings"]).iter().filter(move |found| found["check"] == check && found["split"] == split);
    found.map(|found| found["subject"].as_str().unwrap())
}

fn assert_split_nodes(scan: &Value, expected: &Expected) {
    let nodes: BTreeSet<_> = subjects(scan, "steal_pods", true).map(|name| name.replace("node:", "")).collect();
    assert!(!nodes.is_empty());
    assert_eq!(nodes, expected.split_steal_pods);
}

#[test]
fn the_seed_decides_the_bytes() {
    let bytes = |seed| -> BTreeMap<_, _> {
        let (folder, _) = written(Recipe { seed, ..HARD });
        let files = fs::read_dir(&folder).unwrap().map(Result::unwrap);
        files.map(|file| (file.file_name(), fs::read(file.path()).unwrap())).collect()
    };
    let first = bytes(1);
    assert!(first == bytes(1) && first != bytes(2));
}

#[test]
fn json_and_yaml_are_one_cluster_with_the_expected_nodes() {
    let ((json, expected), (yaml, _)) = (written(PLAIN), written(Recipe { syntax: Syntax::Yaml, ..PLAIN }));
    let scanned = scan(&json);
    assert_split_nodes(&scanned, &expected);
    assert!(scanned == scan(&yaml));
}

/// Judging every step by every policy is the benchmark's job, so each half of the hard shape is scanned alone.
fn hard_without(kinds: &[&str]) -> (TempDir, Expected) {
    let (folder, expected) = written(HARD);
    kinds.iter().for_each(|kind| fs::remove_file(folder.path().join(format!("{kind}.json"))).unwrap());
    (folder, expected)
}

#[test]
fn the_hard_shape_has_a_chain_without_a_short_cut() {
    let (folder, expected) =
        hard_without(&["clusterpolicy", "validatingadmissionpolicybinding", "validatingwebhookconfiguration"]);
    let scanned = scan(&folder);
    assert_split_nodes(&scanned, &expected);
    let row = |name: &String| items(&scanned["exposure"]).iter().find(|row| row["subject"] == *name).expect(name);
    let path = |name| &scanned["paths"][row(name)["path"].as_u64().unwrap() as usize];
    let lengths: Vec<usize> = expected.chains[0].iter().map(|link| items(&path(link)["steps"]).len()).collect();
    assert!(lengths.len() == 12 && lengths.is_sorted_by(|longer, shorter| longer > shorter), "{lengths:?}");
}

#[test]
fn the_hard_shape_has_fifty_policies_of_which_three_only_audit() {
    let (folder, _) = hard_without(&["rolebinding", "clusterrolebinding"]);
    let scanned = scan(&folder);
    let is_about_rbac =
        |warning: &Value| ["no RoleBinding", "built-in roles"].iter().any(|part| warning.to_string().contains(part));
    assert!(items(&scanned["snapshot"]["warnings"]).iter().all(is_about_rbac), "{}", scanned["snapshot"]["warnings"]);
    let kinds = ["ClusterPolicy", "ValidatingAdmissionPolicyBinding", "ConstraintTemplate"];
    let policies: u64 = kinds.iter().filter_map(|kind| scanned["snapshot"]["counts"][kind].as_u64()).sum();
    assert_eq!((policies, subjects(&scanned, "ineffective_guard", false).count()), (50, 3));

    let mut admit = kubereach(&["admit", text(folder.path()), "--object", "-", "--as", "user:ann"]);
    let answer = program::json(admit.write_stdin(workload("Pod", "team-0000/web", json!({})).to_string()));
    let results = items(&answer["objects"][0]["results"]);
    assert!(results.iter().all(|result| result["result"] != "unknown"), "{results:?}");
    let engines: BTreeSet<_> = results.iter().filter_map(|result| result["engine"].as_str()).collect();
    assert!(engines.is_superset(&["gatekeeper", "kyverno", "validating-admission-policy"].into()), "{engines:?}");
}

#[test]
fn each_other_shape_has_the_paths_that_were_planted() {
    for &shape in Shape::value_variants().iter().filter(|shape| !shape.is_sized_in_pods()) {
        let (folder, expected) = written(Recipe { shape, size: shape.large_size() / 100, ..PLAIN });
        let scanned = scan(&folder);
        assert_eq!(scanned["snapshot"]["warnings"], json!([]), "{shape}");
        assert_split_nodes(&scanned, &expected);
        let open = items(&scanned["exposure"]).iter().filter(|row| row["status"] == "open");
        let open: BTreeSet<String> = open.map(|row| row["subject"].as_str().unwrap().to_owned()).collect();
        assert!(open.is_superset(&expected.open) && open.is_disjoint(&expected.not_open), "{shape}");
    }
}

#[test]
fn no_policy_of_the_policies_shape_is_unknown_for_a_pod() {
    let (folder, _) = written(Recipe { shape: Shape::Policies, size: Shape::Policies.large_size(), ..PLAIN });
    let mut admit = kubereach(&["admit", text(folder.path()), "--object", "-", "--as", "user:ann"]);
    let answer = program::json(admit.write_stdin(workload("Pod", "team-0000/web", json!({})).to_string()));
    let results = items(&answer["objects"][0]["results"]);
    assert!(results.len() > 50 && results.iter().all(|result| result["result"] != "unknown"), "{results:?}");
}
