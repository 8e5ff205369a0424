//! Paths that remove a policy or slip past it, and the findings about policies that cannot work.

use serde_json::{Value, json};

use super::{controller, custom, denying, policy, settings};
use crate::fixture::ClusterFixture;
use crate::objects::{labelled, merged, object, workload};
use crate::program::items;

fn webhooks() -> Value {
    let rules = json!([{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"]}]);
    let service = json!({"namespace": "kyverno", "name": "kyverno-svc", "path": "/validate/fail"});
    let hook = json!({"name": "validate.kyverno.svc-fail", "clientConfig": {"service": service}, "rules": rules});
    let name = "kyverno-resource-validating-webhook-cfg";
    merged(
        custom("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, Value::Null),
        json!({"webhooks": [hook]}),
    )
}

/// `sa:shop/app` may create pods, which a policy holds to the baseline.
fn guarded(change: Value, flags: &[&str]) -> ClusterFixture {
    let baseline = merged(json!({"validate": {"podSecurity": {"level": "baseline"}}}), change);
    let fixture = ClusterFixture::new().with(controller("v1.15.2", flags)).with(webhooks()).with(policy("p", baseline));
    let fixture = fixture.with(settings(json!({"resourceFilters": "[Node,*,*] [*/*,kube-system,*]"})));
    let fixture =
        fixture.with(labelled("Namespace", "shop", json!({}))).running(workload("Pod", "shop/web", json!({})), "held");
    fixture.grant("sa:shop/app", "shop", &["create pods"])
}

fn status(fixture: &ClusterFixture) -> String {
    fixture.paths("sa:shop/app", "node:home")["status"].as_str().unwrap().to_owned()
}

#[test]
fn whoever_can_remove_a_policy_is_not_held_by_it() {
    let excepting = ["--enablePolicyException=true", "--exceptionNamespace=waivers"];
    let cases: [(&[&str], &str, &str, &str); 7] = [
        (&[], "", "get clusterpolicies.kyverno.io", "blocked"),
        (&[], "", "delete clusterpolicies.kyverno.io", "open"),
        (&[], "", "patch clusterpolicies.kyverno.io p", "open"),
        (&[], "kyverno", "patch configmaps kyverno", "open"),
        (&[], "", "create policyexceptions.kyverno.io", "blocked"),
        (&excepting, "shop", "create policyexceptions.kyverno.io", "blocked"),
        (&excepting, "waivers", "create policyexceptions.kyverno.io", "open"),
    ];
    for (flags, namespace, rule, expected) in cases {
        let fixture = guarded(json!({}), flags).with(object("Namespace", "waivers", json!({})));
        assert_eq!(status(&fixture.grant("sa:shop/app", namespace, &[rule])), expected, "{rule} in {namespace}");
    }
}

#[test]
fn what_the_sender_chooses_cannot_hold_the_sender() {
    let unless = |key: &str, value: &str| json!({"preconditions": denying(key.into(), "NotEquals", value.into())["validate"]["deny"]["conditions"]});
    let excluded = |resources: Value| json!({"exclude": {"any": [{"resources": resources}]}});
    let by_image = json!([{"controlName": "Privileged Containers", "images": ["cni/*"]}]);
    let cases = [
        (excluded(json!({"names": ["debug-*"]})), "open"),
        (excluded(json!({"selector": {"matchLabels": {"trusted": "yes"}}})), "open"),
        (excluded(json!({"annotations": {"skip": "*"}})), "open"),
        (unless("{{ request.object.metadata.labels.\"a.b/skip\" || '' }}", "yes"), "open"),
        (unless("{{ request.object.spec.containers[0].image }}", "cni/*"), "open"),
        (json!({"validate": {"podSecurity": {"exclude": by_image}}}), "open"),
        (excluded(json!({"namespaces": ["lab"]})), "blocked"),
        (excluded(json!({"namespaceSelector": {"matchLabels": {"trusted": "yes"}}})), "blocked"),
    ];
    for (change, expected) in cases {
        assert_eq!(status(&guarded(change.clone(), &[])), expected, "{change}");
    }
    let selected = guarded(excluded(json!({"namespaceSelector": {"matchLabels": {"trusted": "yes"}}})), &[]);
    assert_eq!(status(&selected.grant("sa:shop/app", "", &["patch namespaces"])), "open");
}

#[test]
fn a_policy_that_cannot_work_is_a_finding() {
    let nodes = policy("nodes", json!({"match": {"resources": {"kinds": ["Node"]}}}));
    let system =
        policy("system", json!({"match": {"resources": {"kinds": ["Secret"], "namespaces": ["kube-system"]}}}));
    let audited = policy("audited", json!({"validate": {"deny": {}, "failureAction": "Audit"}}));
    let scan = guarded(json!({}), &[]).with(nodes).with(system).with(audited).scan();
    let findings = items(&scan["findings"]).iter().map(Value::to_string).collect::<String>();
    for defect in [
        "never sees a Node: the resource filter `[Node,*,*]` leaves it out",
        "never sees a Secret: the resource filter `[*/*,kube-system,*]` leaves it out",
        "is set to Audit, so it refuses nothing",
    ] {
        assert!(findings.contains(defect), "{defect} is not in {findings}");
    }
    assert!(!findings.contains("never sees a Pod"));
}
