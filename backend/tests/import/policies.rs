//! What admission reads comes through redaction, and nothing beside it does.

use serde_json::{Value, json};

use super::samples::list;
use super::workspace::import;
use crate::objects::custom;

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const READS_KEY: &str = "params.data.key != ''";

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    custom(api_version, kind, name, json!({"spec": spec}))
}

fn kyverno(rule: Value) -> Value {
    object("kyverno.io/v1", "ClusterPolicy", "policy", json!({"rules": [rule]}))
}

/// Which of some ConfigMaps keep their value beside these objects, whichever come first. Each looks like a Rego module.
fn kept(readers: &[Value]) -> Vec<String> {
    let config_maps = [
        ("default", "limits", json!({})),
        ("shop", "limits", json!({})),
        ("shop", "rules", json!({"tier": "rego"})),
        ("shop", "settings", json!({"tier": "web"})),
    ];
    let config_maps = config_maps.map(|(namespace, name, labels)| {
        let metadata = json!({"namespace": namespace, "name": name, "labels": labels});
        json!({"kind": "ConfigMap", "metadata": metadata, "data": {"key": format!("package {namespace}/{name}")}})
    });
    let [before, after] = [[readers, &config_maps], [&config_maps, readers]].map(|all| import(list(&all.concat())));
    before.assert_same_as(&after, "ConfigMaps first");
    let values = before.objects.iter().filter_map(|object| object["data"]["key"].as_str());
    values.filter_map(|value| value.strip_prefix("package ")).map(str::to_owned).collect()
}

#[test]
fn the_parameters_of_a_binding_are_kept() {
    let bound = |kind: &str, reference: Value| {
        let (policy, binding) = (
            json!({"paramKind": {"apiVersion": "v1", "kind": kind}, "validations": [{"expression": READS_KEY}]}),
            json!({"policyName": "policy", "paramRef": reference}),
        );
        kept(&[
            object(ADMISSION, "ValidatingAdmissionPolicy", "policy", policy),
            object(ADMISSION, "ValidatingAdmissionPolicyBinding", "binding", binding),
        ])
    };
    assert_eq!(bound("ConfigMap", json!({"name": "limits", "namespace": "shop"})), ["shop/limits"]);
    assert_eq!(bound("ConfigMap", json!({"name": "limits"})), ["default/limits", "shop/limits"]);
    assert_eq!(bound("ConfigMap", json!({"selector": {"matchLabels": {"tier": "web"}}})), ["shop/settings"]);
    assert_eq!(bound("Service", json!({"name": "limits"})), [""; 0]);
}

#[test]
fn the_context_and_parameters_of_a_kyverno_rule_are_kept() {
    let deny = json!({"conditions": [{"key": "{{ found.data.key }}", "operator": "Equals", "value": "a"}]});
    let context = |config_map: Value| json!([{"name": "found", "configMap": config_map}]);
    let rule = |context: Value| kyverno(json!({"context": context, "validate": {"deny": deny}}));
    assert_eq!(kept(&[rule(context(json!({"name": "limits"})))]), ["default/limits"]);
    let call = json!({"urlPath": "/api/v1/namespaces/{{ request.namespace }}/configmaps/limits"});
    assert_eq!(kept(&[rule(json!([{"name": "found", "apiCall": call}]))]), ["default/limits", "shop/limits"]);
    let each =
        json!({"context": context(json!({"name": "settings", "namespace": "{{ request.namespace }}"})), "deny": deny});
    assert_eq!(kept(&[kyverno(json!({"validate": {"foreach": [each]}}))]), ["shop/settings"]);
    let cel = json!({
        "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}, "paramRef": {"name": "rules"},
        "expressions": [{"expression": READS_KEY}],
    });
    assert_eq!(kept(&[kyverno(json!({"validate": {"cel": cel}}))]), ["shop/rules"]);
}

#[test]
fn modules_under_another_label_are_kept() {
    let spec = json!({"containers": [{"name": "mgmt", "image": "kube-mgmt", "args": ["--policy-label", "tier"]}]});
    assert_eq!(kept(&[object("v1", "Pod", "opa", spec)]), ["shop/rules"]);
}

#[test]
fn kyvernos_settings_are_kept_and_other_keys_beside_them_are_not() {
    let data = |password| json!({"excludeGroups": "system:nodes", "password": password});
    let settings = json!({"kind": "ConfigMap", "metadata": {"name": "kyverno"}, "data": data("a")});
    assert_eq!(import(settings.to_string()).objects[0]["data"], data("<redacted>"));
}

#[test]
fn policies_are_unharmed() {
    let text = "package a\ninput.kind == \"kind: Secret\"; input.stringData; password=a; url == \"https://a:b@c\"";
    let pattern = json!({
        "kind": "Secret", "metadata": {"annotations": {"last-applied": "?*"}}, "data": {"a": "?*"},
        "=(stringData)": {"password": "!a"}, "stringData": {"a": "b"},
        "spec": {"containers": [{"env": [{"name": "A", "value": "b"}], "args": ["--password=*"]}]},
    });
    let labels = json!({"openpolicyagent.org/policy": "rego"});
    let policies = [
        kyverno(json!({"validate": {"pattern": pattern, "message": text}})),
        json!({
            "apiVersion": "v1", "kind": "ConfigMap", "data": {"a.rego": text},
            "metadata": {"name": "module", "namespace": "opa", "labels": labels},
        }),
        object("templates.gatekeeper.sh/v1", "ConstraintTemplate", "a", json!({"targets": [{"rego": text}]})),
        object("constraints.gatekeeper.sh/v1beta1", "K8sEnv", "a", json!({"parameters": pattern})),
        object(ADMISSION, "ValidatingAdmissionPolicy", "a", json!({"validations": [{"expression": text}]})),
    ];
    assert_eq!(import(list(&policies)).objects, policies);
}

#[test]
fn a_secret_that_a_policy_generates_is_redacted() {
    let policy = |value| {
        let secret = json!({"data": {"a": value}, "stringData": {"b": value}});
        kyverno(json!({"generate": {"kind": "Secret", "name": "a", "data": secret}}))
    };
    assert_eq!(import(policy("a").to_string()).objects, [policy("<redacted>")]);
}
