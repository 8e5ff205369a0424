//! `--fail-on` and `--baseline`.

use serde_json::json;

use super::states::{Folder, State, marked};
use crate::fixture::ClusterFixture;
use crate::objects::{binding, enforcing, victim};
use crate::program::{self, output, refusal};

#[test]
fn what_is_expected_fails_nothing() {
    let cluster = ClusterFixture::complete().with(binding("masters", "cluster-admin", "group:system:masters"));
    let folder = Folder::with(&[("cluster.json", &cluster.text())]);
    let (code, said) = folder.verdict("scan cluster.json --fail-on critical");
    assert!(code == 1 && said.contains("exposure/sa:vault/prize") && !said.contains("masters"), "{said}");
    assert!(folder.passes("scan cluster.json --fail-on low --admin sa:vault/prize"));
}

#[test]
fn a_path_counts_by_its_status() {
    // Her findings are all low, so only her path can fail these.
    let tenant = ClusterFixture::complete().running(victim("Deployment", json!({})), "home").grant(
        "user:ann",
        "shop",
        &["create pods"],
    );
    let known = ClusterFixture::complete().running(victim("Deployment", json!({})), "home");
    let [open, blocked] = ["privileged", "baseline"].map(|level| tenant.clone().with(enforcing("shop", level)).text());
    let folder = Folder::with(&[("open.json", &open), ("blocked.json", &blocked), ("known.json", &known.text())]);
    let said = |line: &str| folder.verdict(&format!("scan --baseline known.json {line}"));
    let (code, open) = said("open.json --fail-on critical");
    assert!(code == 1 && open.ends_with("--fail-on critical is met by 1 risk: exposure/user:ann\n"), "{open}");
    assert_eq!(said("blocked.json --fail-on high").0, 0);
    assert!(said("blocked.json --fail-on low").1.contains("exposure/user:ann"));
}

#[test]
fn a_baseline_is_a_report_or_a_snapshot_and_outlasts_pods_and_nodes() {
    let churned =
        State::demo().replacing("web-1", "web-7").replacing("-02680", "-zzzzz").replacing("batch-1", "batch-2");
    let worse = churned.replacing("resources: [configmaps], verbs: [get]", "resources: [pods/exec], verbs: [create]");
    let folder =
        Folder::with(&[("old.yaml", &State::demo().0), ("churned.yaml", &churned.0), ("worse.yaml", &worse.0)]);
    let report = output(&mut folder.run("scan old.yaml --format json"));
    // As PowerShell saves it.
    folder
        .save("report.json", format!("\u{feff}{report}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    for baseline in ["report.json", "old.yaml"] {
        assert!(folder.passes(&format!("scan churned.yaml --baseline {baseline} --fail-on low")));
        assert_eq!(folder.verdict(&format!("scan worse.yaml --baseline {baseline} --fail-on low")).0, 1);
        let scan = program::json(&mut folder.run(&format!("scan worse.yaml --baseline {baseline}")));
        assert_eq!(marked(&scan, "new"), ["rce_weak_ns/node:payments-1", "rce_weak_ns/sa:shop/checkout"], "{baseline}");
    }
}

#[test]
fn a_path_that_has_got_worse_is_new() {
    let better =
        State::demo().replacing("resources: [nodes/status], verbs: [patch]", "resources: [nodes/status], verbs: [get]");
    let folder = Folder::with(&[("better.yaml", &better.0)]);
    folder.save("report.json", output(&mut folder.run("scan better.yaml --format json")));
    let (code, said) = folder.verdict("scan --demo --baseline report.json --fail-on critical");
    assert!(code == 1 && said.contains("exposure/node:web-1"), "{said}");
}

#[test]
fn a_bad_baseline_is_refused_and_never_read_as_empty() {
    let folder = Folder::with(&[("empty.json", ""), ("other.json", r#"{"schemaVersion": 1, "paths": []}"#)]);
    let report = output(&mut folder.run("scan --demo --format json"));
    folder.save("cut.json", &report[..report.len() / 2]);
    for file in ["empty.json", "other.json", "cut.json", "absent.json"] {
        let said = refusal(&mut folder.run(&format!("scan --demo --baseline {file}")));
        assert!(said.contains(&format!("the baseline {file}: ")), "{said}");
    }
}
