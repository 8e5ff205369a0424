//! What Kyverno's ConfigMap and flags keep from its policies.

use serde_json::{Value, json};

use super::{admit, controller, exception, pod, policy, said, settings, verdicts};
use crate::objects::{binding, merged, object, workload};

fn everything() -> Value {
    policy("p", json!({"match": {"any": [{"resources": {"kinds": ["*"]}}]}}))
}

#[test]
fn the_charts_filters_stand_in_for_a_configuration_that_is_not_shown() {
    let objects = [pod(json!({})), workload("Pod", "kube-system/dns", json!({})), object("Node", "n", json!({}))];
    let with = |more: &[Value]| verdicts(&[&[everything()], more].concat(), &objects, &[]);
    let installed = controller("v1.15.2", &[]);
    assert_eq!(with(&[]), ["denied", "denied", "denied"]);
    assert_eq!(with(std::slice::from_ref(&installed)), ["denied", "allowed", "allowed"]);
    assert_eq!(
        with(&[installed.clone(), settings(json!({"resourceFilters": "<redacted>"}))]),
        ["denied", "allowed", "allowed"]
    );
    assert_eq!(
        with(&[installed, settings(json!({"resourceFilters": "[Pod,sh*,w?b][Node/?*,*,*]"}))]),
        ["allowed", "denied", "denied"]
    );
}

#[test]
fn a_filter_is_named_as_the_reason() {
    let input = [everything(), settings(json!({"resourceFilters": "[*/*,shop,*]"}))];
    for answer in admit(&input, &[pod(json!({})), object("Namespace", "shop", json!({}))], &[]) {
        assert_eq!(said(&answer, "p"), "unmatched: the resource filter `[*/*,shop,*]` leaves the request out");
    }
}

#[test]
fn callers_are_excluded_unless_an_entry_keeps_them() {
    let lists = json!({"resourceFilters": "", "excludeGroups": "system:serviceaccounts:*", "excludeUsernames": "ann, !*:ci:deploy", "excludeClusterRoles": "op*"});
    let input =
        [everything(), settings(lists), binding("operator", "operator", "user:bob"), binding("v", "view", "user:cy")];
    let heard = |caller| said(&admit(&input, &[pod(json!({}))], &["--as", caller])[0], "p");
    assert_eq!(heard("user:ann"), "unmatched: Kyverno's configuration excludes the user `ann`");
    assert_eq!(heard("user:bob"), "unmatched: Kyverno's configuration excludes the cluster role `operator`");
    assert_eq!(
        heard("sa:ci/test"),
        "unmatched: Kyverno's configuration excludes the group `system:serviceaccounts:ci`"
    );
    assert!(heard("sa:ci/deploy").starts_with("fail") && heard("user:cy").starts_with("fail"));
}

#[test]
fn an_exception_counts_only_where_the_flags_allow_it() {
    let excepted = [policy("p", json!({})), exception("waivers/web", json!({"resources": {"names": ["web"]}}))];
    let (on, anywhere) = ("--enablePolicyException=true", "--exceptionNamespace=*");
    let cases: [(&str, &[&str], &str); 7] = [
        ("v1.15.2", &[], "denied"),
        ("v1.15.2", &[on], "denied"),
        ("v1.15.2", &[on, anywhere], "allowed"),
        ("v1.15.2", &["--enablePolicyException", "--exceptionNamespace", "waivers"], "allowed"),
        ("v1.15.2", &[on, "--exceptionNamespace=kyverno"], "denied"),
        ("v1.12.0", &[], "allowed"),
        ("v1.12.0", &["--enablePolicyException=false"], "denied"),
    ];
    for (tag, flags, expected) in cases {
        let input = [&excepted[..], &[controller(tag, flags)]].concat();
        assert_eq!(verdicts(&input, &[pod(json!({}))], &[]), [expected], "{tag} {flags:?}");
    }
}

#[test]
fn an_exception_needs_its_rule_its_match_and_its_conditions() {
    let conditions =
        json!({"all": [{"key": "{{ request.object.spec.hostPID || `false` }}", "operator": "Equals", "value": false}]});
    let waiver = merged(
        exception("waivers/web", json!({"resources": {"names": ["web"]}})),
        json!({"spec": {"conditions": conditions}}),
    );
    let objects = [
        pod(json!({})),
        pod(json!({"hostPID": true})),
        workload("Pod", "shop/db", json!({})),
        workload("Job", "shop/web", json!({})),
    ];
    let answers = admit(&[policy("p", json!({})), waiver], &objects, &[]);
    assert_eq!(said(&answers[0], "p"), "skip: the PolicyException waivers/web spares the request");
    assert!(answers[1..].iter().all(|answer| answer["verdict"] == "denied"), "{answers:?}");
}
