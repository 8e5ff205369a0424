//! CEL in a rule, and ValidatingPolicy.

use serde_json::{Value, json};

use super::{check, custom, pod, verdicts};
use crate::objects::{merged, object, workload};

const VERSION: &str = "policies.kyverno.io/v1";

fn validating(name: &str, expression: &str, change: Value) -> Value {
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let spec = json!({"matchConstraints": {"resourceRules": [pods]}, "validations": [{"expression": expression}]});
    let kind = if name.contains('/') { "NamespacedValidatingPolicy" } else { "ValidatingPolicy" };
    custom(VERSION, kind, name, merged(spec, change))
}

#[test]
fn a_rule_has_variables_preconditions_and_parameters() {
    let cel = |expression: &str, more: Value| json!({"validate": {"message": "no", "cel": merged(json!({"expressions": [{"expression": expression}]}), more)}});
    let parameters = json!({"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}, "paramRef": {"name": "limits", "namespace": "lab"}});
    let cases = [
        (cel("object.metadata.name != 'web'", json!({})), "fail: no"),
        (
            cel(
                "variables.n == 1",
                json!({"variables": [{"name": "n", "expression": "size(object.spec.containers)"}]}),
            ),
            "pass",
        ),
        (cel("params.data.most == '2'", parameters), "pass"),
        (cel("object.absent", json!({})), "fail: resulted in error"),
        (
            merged(cel("false", json!({})), json!({"celPreconditions": [{"name": "never", "expression": "false"}]})),
            "skip",
        ),
    ];
    check(&[object("ConfigMap", "lab/limits", json!({"data": {"most": "2"}}))], pod(json!({})), &[], &cases);
}

#[test]
fn a_validating_policy_covers_controllers_unless_told_otherwise() {
    let expression = "!has(object.spec.hostPID) || object.metadata.namespace != 'shop'";
    let objects = ["Pod", "Deployment", "CronJob"].map(|kind| workload(kind, "shop/web", json!({"hostPID": true})));
    let denied = |name: &str, change: Value| {
        verdicts(&[validating(name, expression, change)], &objects, &[])
            .iter()
            .map(|verdict| &verdict[..1])
            .collect::<String>()
    };
    assert_eq!(denied("p", json!({})), "ddd");
    assert_eq!(denied("shop/p", json!({})), "ddd");
    assert_eq!(denied("lab/p", json!({})), "aaa");
    assert_eq!(denied("p", json!({"autogen": {"podControllers": {"controllers": ["cronjobs"]}}})), "dad");
    assert_eq!(denied("p", json!({"validationActions": ["Audit"]})), "aaa");
    assert_eq!(denied("p", json!({"evaluation": {"admission": {"enabled": false}}})), "aaa");
    assert_eq!(
        denied("p", json!({"validations": [{"expression": "resource.List('v1', 'pods', '').items.size() < 9"}]})),
        "uuu"
    );
}

#[test]
fn an_exception_spares_a_request_or_allows_values() {
    let policy = validating("p", "object.spec.containers.all(c, c.image in exceptions.allowedImages)", json!({}));
    let objects = [pod(json!({})), workload("Pod", "shop/db", json!({}))];
    let with = |change: Value| {
        let only_web = json!([{"name": "web", "expression": "object.metadata.name == 'web'"}]);
        let spec = json!({"policyRefs": [{"name": "p", "kind": "ValidatingPolicy"}], "matchConditions": only_web});
        verdicts(&[policy.clone(), custom(VERSION, "PolicyException", "shop/e", merged(spec, change))], &objects, &[])
    };
    assert_eq!(with(json!({})), ["allowed", "denied"]);
    assert_eq!(with(json!({"images": ["replay.invalid/main"]})), ["allowed", "denied"]);
    assert_eq!(with(json!({"images": ["other"]})), ["denied", "denied"]);
}
