//! An engine acts only where its webhook is sent the request.

use super::prelude::*;

const PODS: &[&str] = &["CREATE pods"];

#[test]
fn an_unknown_webhook_leaves_the_step_possible_only_where_it_is_sent_it() {
    let behind = |rules: &[&str], change| shop().with(webhook("Validating", "guard.example", rules, change)).escape();
    assert_eq!(behind(PODS, json!({})), "possible: host-pod");
    assert_eq!(behind(&["* */*"], json!({})), "possible: host-pod");
    assert_eq!(behind(&["UPDATE pods", "CREATE pods/exec", "CREATE pods.metrics"], json!({})), "open: host-pod");
    assert_eq!(behind(PODS, json!({"namespaceSelector": {"matchLabels": {"guarded": "yes"}}})), "open: host-pod");
    assert_eq!(
        behind(PODS, json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "shop"}}})),
        "possible: host-pod"
    );
    assert_eq!(behind(PODS, json!({"objectSelector": {"matchLabels": {"inject": "yes"}}})), "open: host-pod");
    let when = |expression: &str| json!({"matchConditions": [{"name": "when", "expression": expression}]});
    assert_eq!(behind(PODS, when("request.userInfo.username.endsWith(':app')")), "possible: host-pod");
    assert_eq!(behind(PODS, when("!request.userInfo.username.endsWith(':app')")), "open: host-pod");
}

#[test]
fn an_unknown_mutating_webhook_is_only_noted() {
    let step = shop().with(webhook("Mutating", "inject.example", PODS, json!({}))).last_step(APP, "node:home");
    assert_eq!([&step["status"], &step["guards"][0]["verdict"]], ["open", "noted"]);
}

#[test]
fn an_unknown_webhook_is_taken_to_admit_the_victims_next_pod() {
    let fixture = theft(&["patch nodes"]).with(webhook("Validating", "guard.example", PODS, json!({})));
    assert_eq!(fixture.steal(), "open: cordon taint steal-pod");
}

#[test]
fn a_policy_blocks_only_through_a_webhook_that_the_snapshot_shows() {
    let with = |hook: Option<Value>| shop().with(kyverno_baseline()).all(hook).escape();
    assert_eq!(with(Some(kyverno_hook(PODS, json!({})))), "blocked: host-pod");
    assert_eq!(with(None), "possible: host-pod");
    assert_eq!(with(Some(kyverno_hook(&["CREATE services"], json!({})))), "open: host-pod");
    assert_eq!(with(Some(webhook("Validating", "other.example", &["CREATE services"], json!({})))), "open: host-pod");
    let for_policies = json!({"clientConfig": {"service": {"path": "/policyvalidate"}}});
    assert_eq!(with(Some(kyverno_hook(PODS, for_policies))), "open: host-pod");
}

#[test]
fn a_step_says_why_a_policy_does_not_get_it() {
    let elsewhere = kyverno_hook(PODS, json!({"namespaceSelector": {"matchLabels": {"guarded": "yes"}}}));
    let guard = &shop().with(kyverno_baseline()).with(elsewhere).last_step(APP, "node:home")["guards"][0];
    assert_eq!(guard["verdict"], "skipped");
    assert!(guard["message"].as_str().unwrap().contains("namespace selector"), "{guard}");
}

#[test]
fn a_gap_that_may_hide_a_guard_gives_possible_and_never_blocked() {
    let gap = |group: &str, kind: &str| {
        custom(
            "kubereach/v1",
            "Collection",
            "record",
            json!({"gaps": [{"group": group, "kind": kind, "reason": "forbidden"}]}),
        )
    };
    assert_eq!(
        shop().with(gap("admissionregistration.k8s.io", "ValidatingAdmissionPolicy")).escape(),
        "possible: host-pod"
    );
    assert_eq!(shop().with(gap("", "Namespace")).escape(), "possible: host-pod");
    assert_eq!(shop().with(gap("policy", "PodDisruptionBudget")).escape(), "open: host-pod");
    let guarded = shop().with(kyverno_baseline()).with(kyverno_hook(PODS, json!({})));
    assert_eq!(guarded.with(gap("kyverno.io", "PolicyException")).escape(), "possible: host-pod");
    let reader = ClusterFixture::new().grant(APP, "vault", &["list secrets"]);
    assert_eq!(reader.route(APP, "sa:vault/prize"), "none");
    assert_eq!(reader.with(gap("", "Secret")).route(APP, "sa:vault/prize"), "possible: read-secret secret-token");
}
