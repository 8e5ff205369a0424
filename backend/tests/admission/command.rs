//! The `admit` command.

use assert_cmd::Command;
use base64::Engine;
use tempfile::{TempDir, tempdir};

use super::prelude::*;
use crate::program::{output, refusal, text};

fn admit(fixture: &ClusterFixture, flag: &str, content: &Value) -> (Command, TempDir) {
    let folder = tempdir().unwrap();
    let file = folder.path().join("request.json");
    std::fs::write(&file, content.to_string()).unwrap();
    (fixture.command("admit", &[flag, text(&file)]), folder)
}

fn answer(fixture: &ClusterFixture, object: &Value, flags: &[&str]) -> Value {
    program::json(admit(fixture, "--object", object).0.args(flags))["objects"][0].take()
}

fn privileged() -> Value {
    workload("Pod", "shop/web", json!({"containers": [container(json!({"securityContext": {"privileged": true}}))]}))
}

#[test]
fn each_rule_that_matches_is_reported_whether_or_not_it_is_enforced() {
    let auditing = merged(kyverno_baseline(), json!({"spec": {"validationFailureAction": "Audit"}}));
    let audited = answer(&shop().with(auditing), &privileged(), &[]);
    assert_eq!([&audited["kind"], &audited["name"], &audited["verdict"]], ["Pod", "web", "allowed"]);
    let said = |answer: &Value| {
        ["engine", "policy", "rule", "enforced", "result"].map(|field| answer["results"][0][field].clone())
    };
    assert_eq!(json!(said(&audited)), json!(["kyverno", "guard", "rule", false, "fail"]));
    assert_eq!(answer(&shop().with(kyverno_baseline()), &privileged(), &[])["verdict"], "denied");
    assert_eq!(
        answer(&shop().with(enforcing("shop", "baseline")), &privileged(), &[])["results"][0]["engine"],
        "pod-security"
    );
    let unconfined =
        json!({"metadata": {"annotations": {"container.apparmor.security.beta.kubernetes.io/main": "unconfined"}}});
    let unconfined = merged(workload("Pod", "shop/web", json!({})), unconfined);
    assert_eq!(answer(&shop().with(enforcing("shop", "baseline")), &unconfined, &[])["verdict"], "denied");
    let unknown = shop().with(webhook("Validating", "guard.example", &["CREATE pods"], json!({})));
    assert_eq!(answer(&unknown, &privileged(), &[])["verdict"], "unknown");
}

#[test]
fn the_caller_and_the_api_servers_defaults_are_in_the_request() {
    let fixture = shop().all(on_pods(
        "object.spec.serviceAccountName == 'default' && 'system:serviceaccounts:shop' in request.userInfo.groups",
    ));
    let verdict = |flags: &[&str]| answer(&fixture, &privileged(), flags)["verdict"].take();
    assert_eq!(verdict(&["--as", APP]), "allowed");
    assert_eq!(verdict(&["--as", "someone"]), "denied");
    assert_eq!(verdict(&["--as", "someone", "--as-group", "system:serviceaccounts:shop"]), "allowed");
}

#[test]
fn a_policy_sees_the_object_as_the_api_server_has_read_it() {
    let fixture = shop().all(on_pods("!has(object.spec.initContainers) && !has(object.spec.nodeSelector) && object.spec.containers[0].resources.limits.cpu == '2'"));
    let mut pod = workload(
        "Pod",
        "shop/web",
        json!({"initContainers": [], "containers": [container(json!({"resources": {"limits": {"cpu": 2}}}))]}),
    );
    pod["spec"]["nodeSelector"] = Value::Null;
    assert_eq!(answer(&fixture, &pod, &[])["verdict"], "allowed");
}

#[test]
fn the_text_gives_the_verdict_and_why_a_policy_does_not_match() {
    let fixture = shop().with(kyverno_baseline()).with(kyverno_hook(&["CREATE services"], json!({})));
    let text = output(&mut admit(&fixture, "--object", &privileged()).0);
    assert!(text.starts_with("Pod shop/web: allowed\n  unmatched Kyverno guard: the webhook"), "{text}");
}

#[test]
fn a_review_is_answered_with_its_patch() {
    let labelling = kyverno(json!({"mutate": {"patchStrategicMerge": {"metadata": {"labels": {"seen": "yes"}}}}}));
    let review = json!({"apiVersion": "admission.k8s.io/v1", "request": {"uid": "7", "operation": "CREATE", "object": privileged()}});
    let response = program::json(&mut admit(&shop().with(labelling), "--review", &review).0)["response"].take();
    let patch = base64::engine::general_purpose::STANDARD.decode(response["patch"].as_str().unwrap()).unwrap();
    assert_eq!([&response["uid"], &response["allowed"]], [&json!("7"), &json!(true)]);
    assert_eq!(
        serde_json::from_slice::<Value>(&patch).unwrap(),
        json!([{"op": "add", "path": "/metadata/labels/seen", "value": "yes"}])
    );
}

#[test]
fn what_is_no_request_is_refused_and_an_odd_one_is_answered() {
    let fixture = shop().all(on_pods("true")).with(kyverno_baseline()).with(enforcing("shop", "baseline"));
    assert!(refusal(&mut admit(&fixture, "--object", &json!({"metadata": {"name": "a"}})).0).contains("`kind`"));
    assert!(refusal(&mut admit(&fixture, "--review", &json!({"request": {}})).0).contains("operation"));
    let specs = [
        json!("text"),
        json!([1]),
        json!({"containers": [7, {"resources": "many"}, {"resources": {"limits": 1, "requests": 2}}], "tolerations": 3}),
    ];
    for (kind, spec) in ["Pod", "Deployment"].into_iter().flat_map(|kind| specs.clone().map(|spec| (kind, spec))) {
        assert_eq!(answer(&fixture, &object(kind, "shop/odd", json!({"spec": spec})), &[])["name"], "odd");
    }
}
