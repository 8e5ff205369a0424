//! Gatekeeper's templates, constraints and Config.

use serde_json::{Value, json};

use super::{admit, constrained, custom, pod, review, said, verdicts, with_labels};
use crate::objects::{labelled, merged, node, object};

fn always() -> Value {
    json!({"rego": "package always\nviolation[{\"msg\": \"no\"}] { true }"})
}

pub fn config(spec: Value) -> Value {
    custom("config.gatekeeper.sh/v1alpha1", "Config", "gatekeeper-system/config", json!({"spec": spec}))
}

#[test]
fn every_matcher_must_hold() {
    let staged = |name: &str| labelled("Namespace", name, json!({"stage": "live"}));
    let objects = [
        with_labels(pod("shop/web", json!({})), json!({"tier": "gold"})),
        pod("kube-system/dns", json!({})),
        staged("shop"),
        node("first", &json!("v1.34.3")),
    ];
    for (matcher, expected) in [
        (json!({}), "denied denied denied denied"),
        (
            json!({"kinds": [{"apiGroups": ["*"], "kinds": ["Pod"]}, {"apiGroups": ["apps"], "kinds": ["*"]}]}),
            "denied denied allowed allowed",
        ),
        (json!({"scope": "Cluster"}), "allowed allowed denied denied"),
        (json!({"scope": "Namespaced"}), "denied denied allowed allowed"),
        (json!({"namespaces": ["kube-*"]}), "allowed denied allowed denied"),
        (json!({"excludedNamespaces": ["*op"]}), "allowed denied allowed denied"),
        (json!({"labelSelector": {"matchLabels": {"tier": "gold"}}}), "denied allowed allowed allowed"),
        (json!({"namespaceSelector": {"matchLabels": {"stage": "live"}}}), "denied allowed denied denied"),
        (json!({"name": "*s", "scope": "*"}), "allowed denied allowed allowed"),
        (json!({"source": "Generated"}), "allowed allowed allowed allowed"),
    ] {
        let change = json!({"match": merged(json!({"kinds": []}), matcher.clone())});
        let cluster = [&constrained("rule", always(), change)[..], &[staged("shop")]].concat();
        assert_eq!(verdicts(&cluster, &objects, &[]), expected, "{matcher}");
    }
}

#[test]
fn only_deny_at_the_webhook_refuses() {
    let scoped = |action: &str, point: &str| json!({"enforcementAction": "scoped", "scopedEnforcementActions": [{"action": action, "enforcementPoints": [{"name": point}]}]});
    for (change, expected) in [
        (json!({"enforcementAction": "dryrun"}), "allowed"),
        (json!({"enforcementAction": "warn"}), "allowed"),
        (scoped("deny", "audit.gatekeeper.sh"), "allowed"),
        (scoped("warn", "*"), "allowed"),
        (scoped("deny", "validation.gatekeeper.sh"), "denied"),
    ] {
        let answer = &admit(&constrained("rule", always(), change.clone()), &[pod("shop/web", json!({}))], &[])[0];
        assert_eq!((answer["verdict"].as_str(), &*said(answer, "rule")), (Some(expected), "fail: no"), "{change}");
    }
}

#[test]
fn the_config_and_gatekeepers_own_account_exempt() {
    let exclusions = json!([{"excludedNamespaces": ["kube-*"], "processes": ["*"]}, {"excludedNamespaces": ["shop"], "processes": ["audit"]}]);
    let cluster = [&constrained("rule", always(), json!({}))[..], &[config(json!({"match": exclusions}))]].concat();
    let pods = [pod("kube-system/dns", json!({})), pod("shop/web", json!({}))];
    assert_eq!(verdicts(&cluster, &pods, &["--as", "sa:shop/gatekeeper-admin"]), "allowed denied");
    assert_eq!(verdicts(&cluster, &pods, &["--as", "sa:gatekeeper-system/gatekeeper-admin"]), "allowed allowed");
}

#[test]
fn rego_gets_libraries_parameters_with_their_defaults_and_the_inventory() {
    let rego = r#"package rule
import data.lib.names
violation[{"msg": names.greeting(input.parameters.word, name)}] { data.inventory.namespace.shop.v1.ServiceAccount[name] }"#;
    let library = "package lib.names\ngreeting(word, name) = concat(\" \", [word, name])";
    let [template, constraint] =
        constrained("rule", json!({"rego": rego, "libs": [library]}), json!({"parameters": {}}));
    let schema = json!({"openAPIV3Schema": {"properties": {"word": {"default": "hello"}}}});
    let template = merged(template, json!({"spec": {"crd": {"spec": {"validation": schema}}}}));
    for (kind, expected) in [("ServiceAccount", "fail: hello app"), ("Service", "pass: ")] {
        let synced = config(json!({"sync": {"syncOnly": [{"group": "", "version": "v1", "kind": kind}]}}));
        let cluster = [template.clone(), constraint.clone(), object("ServiceAccount", "shop/app", json!({})), synced];
        assert_eq!(said(&admit(&cluster, &[pod("shop/web", json!({}))], &[])[0], "rule"), expected);
    }
}

#[test]
fn cel_runs_in_place_of_rego() {
    let expression = "has(variables.params.names) && variables.anyObject.metadata.name in variables.params.names";
    let cel = json!({"engine": "K8sNativeValidation", "source": {"validations": [{"expression": expression}]}});
    let code = json!({"code": [{"engine": "Rego", "source": always()}, cel]});
    let pods = [pod("shop/web", json!({})), pod("shop/other", json!({}))];
    assert_eq!(
        verdicts(&constrained("rule", code.clone(), json!({"parameters": {"names": ["web"]}})), &pods, &[]),
        "allowed denied"
    );
    assert_eq!(verdicts(&constrained("rule", code, json!({})), &pods, &[]), "denied denied");
}

#[test]
fn a_deletion_is_judged_by_the_old_object() {
    let rego = "package rule\nviolation[{\"msg\": \"kept\"}] { input.review.object.metadata.name == \"web\" }";
    let request = json!({
        "uid": "1", "operation": "DELETE", "namespace": "shop", "name": "web", "oldObject": pod("shop/web", json!({})),
        "kind": {"group": "", "version": "v1", "kind": "Pod"}, "resource": {"group": "", "version": "v1", "resource": "pods"},
    });
    let deletion = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    assert_eq!(review(&constrained("rule", json!({"rego": rego}), json!({})), &deletion)["response"]["allowed"], false);
}

#[test]
fn a_constraint_without_its_template_is_unknown() {
    assert_eq!(verdicts(&constrained("rule", always(), json!({}))[1..], &[pod("shop/web", json!({}))], &[]), "unknown");
}
