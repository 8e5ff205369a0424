//! Conditions, variables, JMESPath and context.

use serde_json::{Value, json};

use super::{check, denying, pod};
use crate::objects::{container, labelled, merged, object, workload};

#[test]
fn operators_follow_the_types_of_their_operands() {
    let cases = [
        (json!("web-1"), "Equals", json!("web-*"), true),
        (json!("web-*"), "Equals", json!("web-1"), false),
        (json!("1Gi"), "Equals", json!("1024Mi"), true),
        (json!("1m"), "Equals", json!(60), true),
        (json!(1), "Equals", json!("1"), true),
        (json!("true"), "Equals", json!(true), false),
        (json!("true"), "NotEquals", json!(true), true),
        (json!(null), "NotEquals", json!("a"), false),
        (json!("2Gi"), "GreaterThan", json!("2G"), true),
        (json!("10"), "LessThan", json!(9), false),
        (json!("1.10.0"), "GreaterThanOrEquals", json!("1.9.0"), true),
        (json!("2h"), "DurationLessThanOrEquals", json!(7200), true),
        (json!(["a", "b"]), "AnyIn", json!(["b*"]), true),
        (json!(["a", "b"]), "AllIn", json!(["b*"]), false),
        (json!(["a", "b"]), "AnyNotIn", json!(["b*"]), true),
        (json!(["a", "b"]), "AllNotIn", json!(["b*"]), false),
        (json!(["*"]), "AnyIn", json!(["secrets"]), true),
        (json!([]), "AllIn", json!(["a"]), true),
        (json!([]), "AnyNotIn", json!(["a"]), false),
        (json!([80, 8080]), "AnyNotIn", json!("1-1024"), true),
        (json!("a"), "AnyIn", json!(r#"["a", "b"]"#), true),
        (json!("a"), "AnyNotIn", json!("b"), true),
        (json!("a"), "NotIn", json!("b"), false),
        (json!(["a", "b"]), "NotIn", json!(["a"]), true),
        (json!(["a"]), "In", json!(["*"]), false),
    ];
    let cases =
        cases.map(|(key, operator, value, holds)| (denying(key, operator, value), if holds { "fail" } else { "pass" }));
    check(&[], pod(json!({})), &[], &cases);
}

/// A rule that fails with the text for its message.
fn saying(text: &str) -> Value {
    json!({"validate": {"deny": {}, "message": format!("<{text}>")}})
}

#[test]
fn expressions_give_what_kyvernos_do() {
    let cases = [
        ("request.object.spec.containers[].name | join('+', @)", "main+side"),
        ("request.object.spec.[containers, initContainers][] | length(@)", "2"),
        ("request.object.spec.containers[?name == 'side'] | [0].image", "replay.invalid/main"),
        ("request.object.metadata.labels.absent || 'none'", "none"),
        ("request.object.metadata.labels.{{ to_lower('APP') }}", "web"),
        ("request.object.metadata.{n: name}.n", "web"),
        ("`[1, 2, 3, 4]`[::-2]", "[4,2]"),
        ("`[1, 2, 3, 4]`[1::2147483647]", "[2]"),
        ("max_by(request.object.spec.containers, &name).name", "side"),
        ("map(&length(name), request.object.spec.containers)", "[4,4]"),
        ("images.containers.main.[registry, path, name, tag]", r#"["docker.io","team/web","web","latest"]"#),
        ("[serviceAccountNamespace, serviceAccountName, request.operation]", r#"["ci","deploy","CREATE"]"#),
        (
            "[add('1Gi', '512Mi'), subtract('1', '250m'), multiply('90s', `2`), divide('1Gi', '256Mi')]",
            r#"["1536Mi","750m","3m0s",4]"#,
        ),
        ("[sum(`[1, 2.5]`), modulo(`7`, `4`), round(`1.256`, `2`), divide('100m', `3`)]", r#"[3.5,3,1.26,"33m"]"#),
        (
            "[split('a.b', '.'), trim('-a-', '-'), replace('aaa', 'a', 'b', `2`), truncate('abc', `2`)]",
            r#"[["a","b"],"a","bba","ab"]"#,
        ),
        (
            "[regex_match('^\\d+$', `12`), pattern_match('a*', 'b'), regex_replace_all('(a)b', 'ab', '$1')]",
            r#"[true,false,"a"]"#,
        ),
        ("parse_json(base64_decode(base64_encode('[1]')))[0]", "1"),
        ("items(parse_yaml('a: 1'), 'k', 'v')[0].[k, v]", r#"["a",1]"#),
        ("label_match(object_from_lists(['app'], ['web']), request.object.metadata.labels)", "true"),
        ("[semver_compare('1.4.2', '>=1.2.0 <1.4.x || 2.0.0'), semver_compare('1.4.2', '> 1.4.1')]", "[false,true]"),
        ("path_canonicalize('/var//run/../lib/')", "/var/lib"),
        ("time_diff('2024-01-01T00:00:00Z', '2024-01-02T01:00:00+01:00')", "24h0m0s"),
    ];
    let expected = cases.map(|(_, value)| format!("fail: <{value}>"));
    let rules = cases
        .iter()
        .zip(&expected)
        .map(|((expression, _), expected)| (saying(&format!("{{{{ {expression} }}}}")), &**expected));
    let rules: Vec<_> = rules.chain([(saying("\\{{ kept }}"), "fail: <{{ kept }}>")]).collect();
    let containers = [container(json!({"image": "team/web"})), container(json!({"name": "side"}))];
    check(&[], pod(json!({"containers": containers})), &["--as", "sa:ci/deploy"], &rules);
}

#[test]
fn what_cannot_be_known_here_is_unknown_with_its_cause() {
    let reading = |expression: &str| denying(format!("{{{{ {expression} }}}}").into(), "Equals", json!("x"));
    let (clock, never) = (
        json!({"key": "{{ time_now() }}", "operator": "Equals", "value": ""}),
        json!({"key": 1, "operator": "Equals", "value": 2}),
    );
    let cases = [
        (
            reading("request.object.absent"),
            "unknown: Kyverno should meet an error too, and refuse the request: there is no key `absent`",
        ),
        (reading("length(`1`)"), "unknown: `length` is given arguments"),
        (reading("a b"), "unknown: is not JMESPath"),
        (reading("time_now_utc()"), "unknown: reads the clock"),
        (reading("random('a')"), "unknown: `random` is not evaluated"),
        (denying(json!(1), "Resembles", json!(1)), "unknown: there is no operator `Resembles`"),
        (json!({"validate": {"deny": {"conditions": {"all": [clock, never]}}}}), "pass"),
        (json!({"validate": {"deny": {"conditions": {"any": [clock, never]}}}}), "unknown"),
        (json!({"validate": {"manifests": {"attestors": []}}}), "unknown: signatures of manifests"),
        (json!({"verifyImages": [{"imageReferences": ["replay.invalid/*"]}]}), "unknown: signatures of images"),
        (json!({"verifyImages": [{"imageReferences": ["other.invalid/*"]}]}), "skip"),
    ];
    check(&[], pod(json!({})), &[], &cases);
}

#[test]
fn context_comes_from_the_snapshot() {
    let input = [
        labelled("Namespace", "shop", json!({"tier": "front"})),
        object("ConfigMap", "shop/limits", json!({"data": {"most": "2"}})),
        object("Secret", "shop/key", json!({"data": {"most": "Mg=="}})),
        workload("Pod", "shop/a", json!({})),
        workload("Pod", "shop/b", json!({})),
        workload("Pod", "lab/c", json!({})),
    ];
    let with = |source: Value, key: &str, value: Value| {
        let context =
            json!([{"name": "first", "variable": {"value": {"n": 2}}}, merged(source, json!({"name": "it"}))]);
        merged(denying(key.into(), "Equals", value), json!({"context": context}))
    };
    let call =
        |path: &str, expression: &str| json!({"apiCall": {"urlPath": path, "jmesPath": expression, "default": "none"}});
    let cases = [
        (with(json!({"variable": {"jmesPath": "first.n"}}), "{{ it }}", json!(2)), "fail"),
        (with(json!({"variable": {"jmesPath": "first.absent", "default": 3}}), "{{ it }}", json!(3)), "fail"),
        (with(json!({"variable": {"value": [4], "jmesPath": "[0]"}}), "{{ it }}", json!(4)), "fail"),
        (with(json!({"configMap": {"name": "limits", "namespace": "shop"}}), "{{ it.data.most }}", json!("2")), "fail"),
        (
            with(json!({"configMap": {"name": "absent"}}), "{{ it.data.most }}", json!("2")),
            "unknown: default/absent is not in the snapshot",
        ),
        (with(call("/api/v1/namespaces/{{ request.namespace }}/pods", "length(items)"), "{{ it }}", json!(2)), "fail"),
        (with(call("/api/v1/pods", "length(items)"), "{{ it }}", json!(3)), "fail"),
        (with(call("/api/v1/namespaces/shop", "metadata.labels.tier"), "{{ it }}", json!("front")), "fail"),
        (with(call("/api/v1/namespaces/shop/pods/absent", "kind"), "{{ it }}", json!("none")), "fail"),
        (with(call("/apis/batch/v1/jobs", "length(items)"), "{{ it }}", json!(0)), "unknown: cannot answer"),
        (
            with(call("/api/v1/namespaces/shop/secrets/key", "data.most"), "{{ it }}", json!("Mg==")),
            "unknown: redacted",
        ),
        (with(call("/api/v1/namespaces/shop/secrets/key", "keys(data)"), "{{ it }}", json!(["most"])), "fail"),
        (
            with(json!({"imageRegistry": {"reference": "web"}}), "{{ it.digest }}", json!("")),
            "unknown: outside the snapshot",
        ),
        (with(json!({"imageRegistry": {"reference": "web"}}), "{{ first.n }}", json!(2)), "fail"),
    ];
    check(&input, pod(json!({})), &[], &cases);
}
