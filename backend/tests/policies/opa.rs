//! OPA with kube-mgmt.

use serde_json::{Value, json};

use super::{admit, module, pod, review, said, verdicts, webhook, with_labels};
use crate::objects::{container, labelled, merged, object};
use crate::program::{items, shared};

/// Its patches override its denials.
pub const MAIN: &str = r#"package system
main = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": answer}
answer = {"allowed": true, "patchType": "JSONPatch", "patch": base64.encode(json.marshal(patch))} {
  count(patch) > 0
} else = {"allowed": count(deny) == 0, "status": {"message": concat(", ", deny)}}
deny["never"] { false }
patch["never"] { false }
"#;
const NO_HOST_PID: &str = "package system\ndeny contains \"host\" if input.request.object.spec.hostPID";

/// The pod and its Service, in the namespace `opa`.
pub fn server(opa: &[&str], kube_mgmt: &[&str]) -> Vec<Value> {
    let containers = [
        container(json!({"name": "opa", "image": "openpolicyagent/opa:1.4.0", "args": opa})),
        container(json!({"name": "mgmt", "image": "openpolicyagent/kube-mgmt:9.0.0", "args": kube_mgmt})),
    ];
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "opa", "name": "opa"}, "spec": {"selector": {"app": "opa"}}});
    vec![pod("opa/opa", json!({"containers": containers})), service]
}

fn pods() -> [Value; 2] {
    [pod("shop/plain", json!({})), pod("shop/host", json!({"hostPID": true}))]
}

#[test]
fn kube_mgmt_loads_the_labelled_config_maps_of_its_namespaces() {
    let refused =
        json!({"metadata": {"annotations": {"openpolicyagent.org/kube-mgmt-status": r#"{"status":"error"}"#}}});
    let unlabelled = json!({"metadata": {"labels": null}});
    for (flag, change, expected) in [
        ("--namespaces=opa,rules", json!({}), "allowed denied"),
        ("--namespaces=*", json!({}), "allowed denied"),
        ("--namespaces=opa", json!({}), "allowed allowed"),
        ("--namespaces=*", refused, "allowed allowed"),
        ("--namespaces=*", unlabelled, "allowed allowed"),
    ] {
        let modules = vec![module("opa/main", MAIN), merged(module("rules/host", NO_HOST_PID), change.clone())];
        assert_eq!(verdicts(&[server(&[], &[flag]), modules].concat(), &pods(), &[]), expected, "{flag} {change}");
    }
    assert_eq!(verdicts(&[module("a/main", MAIN), module("b/host", NO_HOST_PID)], &pods(), &[]), "allowed denied");
}

#[test]
fn the_entry_point_is_the_webhooks_or_the_servers() {
    let answering = |package: &str| {
        let text = format!(
            r#"package {package}
main := {{"response": {{"allowed": false, "status": {{"reason": "{package}"}}}}}}"#
        );
        module(&format!("opa/{package}"), &text)
    };
    for (flag, path, packages, expected) in [
        ("run", "/", &["first", "system"][..], "system"),
        ("run", "/", &["first"], "first"),
        ("--set=default_decision=/first/main", "/", &["first", "system"], "first"),
        ("--set=default_decision=/first/main", "/v0/data/second/main", &["first", "second"], "second"),
    ] {
        let mut cluster = server(&[flag], &["--namespaces=opa"]);
        cluster.extend(packages.iter().copied().map(answering).chain([webhook(
            "Validating",
            "opa.example.com",
            "opa",
            path,
        )]));
        assert_eq!(said(&admit(&cluster, &pods(), &[])[0], expected), format!("fail: {expected}"));
    }
    let answer = &admit(&[module("opa/host", NO_HOST_PID)], &pods(), &[])[0];
    assert_eq!(said(answer, "host"), "unknown: No module in the snapshot defines `data.system.main`");
}

#[test]
fn modules_see_data_and_replicated_objects() {
    let text = r#"package system
deny["closed"] { data.kubernetes.namespaces[input.request.namespace].metadata.labels.stage == data.opa.stages.closed[_] }"#;
    let stages = object("ConfigMap", "opa/stages", json!({"data": {"closed": r#"["live"]"#}}));
    let mut cluster = server(&[], &["--namespaces=opa", "--replicate-cluster=v1/namespaces"]);
    cluster.extend([
        module("opa/main", MAIN),
        module("opa/rule", text),
        labelled("Namespace", "shop", json!({"stage": "live"})),
    ]);
    cluster.push(with_labels(stages, json!({"openpolicyagent.org/data": "opa"})));
    assert_eq!(verdicts(&cluster, &[pod("lab/web", json!({})), pod("shop/web", json!({}))], &[]), "allowed denied");
}

#[test]
fn a_patch_is_applied_before_validation() {
    let text = r#"package system
patch[{"op": "remove", "path": "/spec/hostPID"}] { input.request.object.spec.hostPID }"#;
    let mut cluster = vec![module("opa/main", MAIN), module("opa/patch", text), module("opa/host", NO_HOST_PID)];
    cluster.extend([
        super::policy("rule", "!has(object.spec.hostPID)", json!({})),
        super::policy_binding("rule", json!({})),
    ]);
    let answer = &admit(&cluster, &pods(), &[])[1];
    assert_eq!(
        (&answer["verdict"], &answer["patch"]),
        (&json!("allowed"), &json!([{"op": "remove", "path": "/spec/hostPID"}]))
    );
}

#[test]
#[ignore = "needs the reference corpus"]
fn the_librarys_main_answers_as_it_does_in_opa() {
    let read = |path| std::fs::read_to_string(shared(path)).unwrap();
    let main = module("opa/main", &read("reference/sources/opa_main.rego"));
    let cases: Value = serde_json::from_str(&read("conformance/opa-main-cases.json")).unwrap();
    assert_eq!(items(&cases).len(), 25);
    for case in items(&cases) {
        let cluster = [main.clone(), module("opa/case", case["policy"].as_str().unwrap())];
        assert_eq!(review(&cluster, &case["input"]), case["expected"], "{}", case["name"]);
    }
}
