//! Verdicts and requests that meet a redacted value.

use serde_json::{Value, json};

use super::{policy, policy_binding};
use crate::fixture::ClusterFixture;
use crate::objects::{container, custom, merged, object, workload};

const INTRUDER: &str = "sa:shop/intruder";

/// The status of a path that swaps the image of the administrator's pod, which has an argument and two annotations.
fn swap_status(guard: &[Value]) -> String {
    let spec = json!({"serviceAccountName": "prize", "containers": [container(json!({"args": ["--locked"]}))]});
    let annotations = json!({"metadata": {"annotations": {"example.com/state": "locked", "note": "private"}}});
    let pod = merged(workload("Pod", "vault/admin", spec), annotations);
    let fixture = ClusterFixture::new().running(pod, "home").grant(INTRUDER, "vault", &["patch pods"]);
    let fixture = guard.iter().cloned().fold(fixture, ClusterFixture::with);
    fixture.paths(INTRUDER, "sa:vault/prize")["status"].as_str().unwrap().to_owned()
}

fn on_updates(expression: &str) -> [Value; 2] {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"]});
    let constraints = json!({"matchConstraints": {"resourceRules": [rule]}});
    [policy("guard", expression, constraints), policy_binding("guard", json!({}))]
}

#[test]
fn an_annotation_that_a_policy_names_decides_and_an_argument_leaves_doubt() {
    for (expression, status) in [
        ("oldObject.metadata.annotations['example.com/state'] != 'locked'", "blocked"),
        ("oldObject.metadata.annotations['example.com/state'] == 'locked'", "open"),
        ("object.metadata.annotations == oldObject.metadata.annotations", "open"),
        ("object.spec.containers[0].args == oldObject.spec.containers[0].args", "open"),
        ("'--locked' in oldObject.spec.containers[0].args", "possible"),
        ("!('--locked' in oldObject.spec.containers[0].args)", "possible"),
    ] {
        assert_eq!(swap_status(&on_updates(expression)), status, "{expression}");
    }
}

#[test]
fn a_kyverno_rule_that_matches_by_a_redacted_annotation_leaves_doubt() {
    let denying = |annotations: Value| {
        let selection = json!({"any": [{"resources": {"kinds": ["Pod"], "annotations": annotations}}]});
        let validate = json!({"failureAction": "Enforce", "deny": {}});
        let rules = json!([{"name": "locked", "match": selection, "validate": validate}]);
        [custom("kyverno.io/v1", "ClusterPolicy", "guard", json!({"spec": {"rules": rules}}))]
    };
    assert_eq!(swap_status(&denying(json!({"example.com/state": "unlocked"}))), "open");
    assert_eq!(swap_status(&denying(json!({"example.com/*": "locked"}))), "possible");
}

#[test]
fn a_kyverno_pattern_knows_of_a_redacted_value_only_that_it_is_not_empty() {
    let requiring = |argument: &str| {
        let pattern = json!({"spec": {"containers": [{"args": [argument]}]}});
        let validate = json!({"failureAction": "Enforce", "allowExistingViolations": false, "pattern": pattern});
        let rules =
            json!([{"name": "args", "match": {"any": [{"resources": {"kinds": ["Pod"]}}]}, "validate": validate}]);
        [custom("kyverno.io/v1", "ClusterPolicy", "guard", json!({"spec": {"rules": rules}}))]
    };
    assert_eq!(swap_status(&requiring("?*")), "open");
    assert_eq!(swap_status(&requiring("--*")), "possible");
}

#[test]
fn a_request_that_copies_a_pod_has_no_marker_in_it() {
    let probe =
        json!({"httpGet": {"port": 80, "path": "/private", "httpHeaders": [{"name": "A", "value": "private"}]}});
    let sidecar = container(json!({
        "name": "sidecar", "command": ["private"], "workingDir": "/private", "readinessProbe": probe,
        "lifecycle": {"preStop": {"exec": {"command": ["private"]}}},
        "volumeMounts": [{"name": "git", "mountPath": "/git"}],
    }));
    let volumes = json!([{"name": "git", "gitRepo": {"repository": "private"}}]);
    let spec = json!({"containers": [container(json!({})), sidecar], "volumes": volumes});
    let annotations = json!({"spec": {"template": {"metadata": {"annotations": {"note": "private"}}}}});
    let guarded = ClusterFixture::new()
        .with(object("Namespace", "vault", json!({})))
        .with(merged(workload("Deployment", "vault/web", spec), annotations))
        .with(policy("sidecar", "size(object.spec.containers) == 2", json!({})))
        .with(policy_binding("sidecar", json!({})));
    for permission in ["create pods", "patch deployments.apps"] {
        let paths = guarded.clone().grant(INTRUDER, "vault", &[permission]).paths(INTRUDER, "sa:vault/prize");
        let best = paths["paths"][0].to_string();
        assert_eq!(paths["status"], "open");
        assert!(best.contains("preStop") && !best.contains("private") && !best.contains("redacted"), "{best}");
    }
}
