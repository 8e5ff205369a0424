//! What a kubelet may do, and what its pods give it.

use serde_json::json;

use super::{DRAIN, LOCKED, by, plain, steal, tainted, with_victim};
use crate::fixture::ClusterFixture;
use crate::objects::{merged, object, victim};

#[test]
fn a_kubelet_has_what_rbac_adds_for_its_own_node() {
    let daemon = with_victim("DaemonSet", json!({})).node("held", tainted());
    assert_eq!(steal(&daemon.grant("group:system:nodes", "", &["delete nodes"])), "open: delete-node steal-pod");
    let tokenless =
        ClusterFixture::new().running(victim("Pod", json!({"automountServiceAccountToken": false})), "held");
    assert_eq!(steal(&tokenless), "none");
    assert_eq!(
        steal(&tokenless.grant("group:system:nodes", "", &["request-serviceaccounts-token-audience *"])),
        "open"
    );
}

#[test]
fn the_group_of_kubelets_alone_is_neither_authorized_nor_restricted() {
    let off = plain().flags(&["--node-restriction", "off"]);
    assert_eq!(off.route("group:system:nodes", "sa:vault/prize"), "none");
    let granted = plain().grant("group:system:nodes", "", &["create pods"]);
    assert_eq!(granted.route("group:system:nodes", "sa:vault/prize"), "open: run-pod");
}

#[test]
fn a_kubelet_that_nothing_authorizes_fetches_no_token() {
    let fixture = ClusterFixture::new().running(victim("Pod", json!({})), "held").flags(&["--node-authorizer", "off"]);
    assert_eq!(fixture.route("user:system:node:held", "sa:vault/prize"), "none");
    assert_eq!(steal(&fixture), "open");
}

#[test]
fn a_stolen_pod_brings_its_pull_secrets() {
    let spec = json!({"automountServiceAccountToken": false, "imagePullSecrets": [{"name": "old"}]});
    let fixture = with_victim("Deployment", spec).with(crate::objects::token_secret("vault/old", "prize"));
    assert_eq!(by(fixture, DRAIN), "open: cordon evict steal-pod secret-token");
}

#[test]
fn a_victim_needs_a_controller_that_makes_a_pod_with_a_token() {
    assert_eq!(by(with_victim("Pod", json!({})), DRAIN), "none");
    assert_eq!(by(with_victim("Deployment", json!({"automountServiceAccountToken": false})), DRAIN), "none");
    assert_eq!(by(with_victim("Deployment", json!({"nodeName": "home"})), DRAIN), "none");
    let job = |change| ClusterFixture::new().running(merged(victim("Job", json!({})), change), "home");
    assert_eq!(by(job(json!({})), DRAIN), "open: cordon evict steal-pod");
    assert_eq!(by(job(json!({"spec": {"backoffLimit": 0}})), DRAIN), "none");
    assert_eq!(by(job(json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}})), DRAIN), "none");
}

#[test]
fn a_token_for_another_audience_is_of_no_use() {
    let projecting = |audience| {
        let volume = json!({"name": "t", "projected": {"sources": [{"serviceAccountToken": {"audience": audience}}]}});
        let spec = json!({"automountServiceAccountToken": false, "volumes": [volume]});
        steal(&ClusterFixture::new().running(victim("Pod", spec), "held"))
    };
    assert_eq!(projecting(""), "open");
    assert_eq!(projecting("vault"), "none");
}

#[test]
fn a_finished_pod_still_gives_its_node_the_token() {
    let finished = json!({"spec": {"nodeName": "held"}, "status": {"phase": "Succeeded"}});
    assert_eq!(steal(&ClusterFixture::new().with_pod(victim("Pod", json!({})), finished)), "open");
}

#[test]
fn node_restriction_confines_a_kubelet_whatever_rbac_grants() {
    let granted = || plain().grant("group:system:nodes", "", &["patch,delete nodes", "create,delete pods"]);
    assert_eq!(steal(&granted()), "none");
    assert_eq!(steal(&plain().grant("group:system:authenticated", "", DRAIN)), "none");
    assert_eq!(steal(&plain().flags(&["--node-restriction", "off"])), "open: run-pod");
    assert_eq!(steal(&plain().flags(&["--node-restriction", "off", "--node-authorizer", "off"])), "none");
    assert_eq!(steal(&granted().flags(&["--node-restriction", "off", "--node-authorizer", "off"])), "open: run-pod");
}

#[test]
fn node_restriction_is_read_from_the_api_servers_arguments() {
    let started_with = |arguments: &[&str]| {
        let container = json!({"name": "kube-apiserver", "command": ["kube-apiserver", "--authorization-mode=Node,RBAC"], "args": arguments});
        let mirror = json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "x"}}, "spec": {"containers": [container]}});
        steal(&plain().running(object("Pod", "kube-system/kube-apiserver", mirror), "other"))
    };
    assert_eq!(started_with(&["--enable-admission-plugins=AlwaysPullImages,NodeRestriction"]), "none");
    assert_eq!(started_with(&["--enable-admission-plugins", "NodeRestriction"]), "none");
    assert_eq!(started_with(&[]), "open: run-pod");
}

#[test]
fn a_workload_without_pods_stands_for_them() {
    assert_eq!(steal(&ClusterFixture::new().with(victim("DaemonSet", json!({})))), "open");
    assert_eq!(steal(&ClusterFixture::new().with(victim("Deployment", json!({})))), "possible");
    let failed = json!({"spec": {"nodeName": "home"}, "status": {"phase": "Failed"}});
    assert_eq!(steal(&ClusterFixture::new().with_pod(victim("Deployment", json!({})), failed)), "possible");
    let done = json!({"spec": {"nodeName": "home"}, "status": {"phase": "Succeeded"}});
    assert_eq!(by(ClusterFixture::new().with_pod(victim("Job", json!({})), done), DRAIN), "none");
    assert_eq!(
        steal(&ClusterFixture::new().with(victim("Deployment", json!({"nodeSelector": {LOCKED: "x"}})))),
        "none"
    );
    let idle = || ClusterFixture::new().with(merged(victim("Deployment", json!({})), json!({"spec": {"replicas": 0}})));
    assert_eq!(steal(&idle()), "none");
    assert_eq!(by(idle(), &["patch deployments.apps/scale", "patch nodes"]), "open: cordon scale steal-pod");
}
