//! Patterns, with their operators and anchors.

use serde_json::{Value, json};

use super::{check, pod};
use crate::objects::container;

fn spec(pattern: Value) -> Value {
    json!({"validate": {"pattern": {"spec": pattern}}})
}

fn subject() -> Value {
    let resources = json!({"limits": {"memory": "1Gi"}, "requests": {"memory": "512Mi"}});
    let containers = [
        container(json!({"image": "web:latest", "resources": resources, "args": ["a", "ab"]})),
        container(json!({"name": "side"})),
    ];
    pod(json!({"containers": containers, "priority": 5, "hostPID": false, "hostname": "90s", "subdomain": "1Gi"}))
}

#[test]
fn leaves_compare_as_durations_quantities_or_text() {
    let cases = [
        (json!({"priority": 5}), "pass"),
        (json!({"priority": ">5"}), "fail: (the pattern fails at /spec/priority/)"),
        (json!({"priority": ">=5 & <6"}), "pass"),
        (json!({"priority": "1-4 | 6-9"}), "fail"),
        (json!({"priority": "-1-5"}), "pass"),
        (json!({"priority": "1!-9"}), "fail"),
        (json!({"hostname": "1m30s"}), "pass"),
        (json!({"hostname": "<1m"}), "fail"),
        (json!({"subdomain": "1024Mi"}), "pass"),
        (json!({"subdomain": ">1G"}), "pass"),
        (json!({"subdomain": "!1?i"}), "fail"),
        (json!({"hostPID": "false"}), "pass"),
        (json!({"hostPID": true}), "fail"),
        (json!({"absent": "*"}), "fail"),
        (json!({"absent": "!x"}), "fail"),
        (json!({"absent": "<1"}), "pass"),
        (json!({"absent": null}), "pass"),
        (json!({"containers": "*"}), "pass"),
        (json!({"containers": [{"=(args)": ["a*"]}]}), "pass"),
        (json!({"containers": [{"=(args)": ["a"]}]}), "fail"),
        (json!({"priority": {"a": "b"}}), "fail"),
    ];
    check(&[], subject(), &[], &cases.map(|(pattern, expected)| (spec(pattern), expected)));
}

#[test]
fn anchors_decide_what_applies() {
    let within = |limit: &str| json!({"requests": {"memory": limit}, "limits": {"memory": "1Gi"}});
    let cases = [
        (
            json!({"containers": [{"(image)": "*:latest", "imagePullPolicy": "Always"}]}),
            "fail: /spec/containers/0/imagePullPolicy/",
        ),
        (json!({"containers": [{"(image)": "*:latest", "name": "main"}]}), "pass"),
        (json!({"containers": [{"(image)": "db:*", "name": "db"}]}), "skip"),
        (json!({"containers": [{"<(image)": "db:*"}], "absent": "?*"}), "skip"),
        (json!({"containers": [{"<(image)": "web:*"}], "absent": "?*"}), "fail"),
        (json!({"^(containers)": [{"name": "side"}]}), "pass"),
        (json!({"^(containers)": [{"name": "db"}]}), "fail"),
        (json!({"=(hostIPC)": false, "=(hostPID)": false}), "pass"),
        (json!({"=(priority)": 6}), "fail"),
        (json!({"X(hostIPC)": "null"}), "pass"),
        (json!({"X(hostPID)": "null"}), "fail"),
        (json!({"(absent)": "*", "X(hostPID)": "null"}), "skip"),
        (json!({"containers": [{"=(resources)": within("$(<=./../../limits/memory)")}]}), "pass"),
        (json!({"containers": [{"=(resources)": within("$(./../../limits/memory)")}]}), "fail"),
    ];
    check(&[], subject(), &[], &cases.map(|(pattern, expected)| (spec(pattern), expected)));
}

#[test]
fn keys_of_labels_take_wildcards_and_any_pattern_needs_one() {
    let labels = |labels| json!({"metadata": {"labels": labels}});
    let any = |patterns| json!({"validate": {"anyPattern": patterns, "message": "{{ request.name }} is unlabelled."}});
    let cases = [
        (json!({"validate": {"pattern": labels(json!({"a*": "web"}))}}), "pass"),
        (json!({"validate": {"pattern": labels(json!({"X(a*)": "*"}))}}), "fail"),
        (json!({"validate": {"pattern": labels(json!({"app": "{{ request.object.metadata.name }}"}))}}), "pass"),
        (any(json!([labels(json!({"a": "?*"})), labels(json!({"app": "?*"}))])), "pass"),
        (any(json!([labels(json!({"a": "?*"})), labels(json!({"(b)": "?*"}))])), "fail: web is unlabelled."),
        (any(json!([labels(json!({"(b)": "?*"}))])), "skip"),
    ];
    check(&[], subject(), &[], &cases);
}
