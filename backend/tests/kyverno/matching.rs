//! `match` and `exclude`, in each generation of Kyverno.

use serde_json::{Value, json};

use super::{admit, allows, check, controller, pod, policy, said, verdicts};
use crate::objects::{binding, labelled, merged, role, workload};

fn pods(resources: Value) -> Value {
    json!({"resources": merged(json!({"kinds": ["Pod"]}), resources)})
}

fn matching(resources: Value) -> Value {
    json!({"match": {"any": [pods(resources)]}})
}

#[test]
fn each_field_of_a_match_gives_its_reason() {
    let namespace = labelled("Namespace", "shop", json!({"tier": "front"}));
    let web = merged(pod(json!({})), json!({"metadata": {"annotations": {"team/owner": "till"}}}));
    let absent = json!({"matchExpressions": [{"key": "app", "operator": "DoesNotExist"}]});
    let cases = [
        (matching(json!({"kinds": ["v1/Pod"]})), "fail"),
        (matching(json!({"kinds": ["*"]})), "fail"),
        (matching(json!({"kinds": ["*/*"]})), "fail"),
        (matching(json!({"kinds": ["Service", "P?d"]})), "fail"),
        (matching(json!({"names": ["db", "w*"]})), "fail"),
        (matching(json!({"names": ["db"]})), "unmatched: rule `rule`: the name `web` is not among db"),
        (matching(json!({"name": "db"})), "unmatched: the name `web` is not among db"),
        (matching(json!({"namespaces": ["sho?"]})), "fail"),
        (matching(json!({"namespaces": ["a", "b"]})), "unmatched: the namespace `shop` is not among a, b"),
        (matching(json!({"annotations": {"team/*": "t*"}})), "fail"),
        (matching(json!({"annotations": {"team/*": "x"}})), "unmatched: the annotations do not match"),
        (matching(json!({"selector": {"matchLabels": {"a*": "w?b"}}})), "fail"),
        (matching(json!({"selector": absent})), "unmatched: the selector does not match"),
        (matching(json!({"namespaceSelector": {"matchLabels": {"tier": "front"}}})), "fail"),
        (
            matching(json!({"namespaceSelector": {"matchLabels": {"tier": "back"}}})),
            "unmatched: the namespace selector",
        ),
        (matching(json!({"names": ["db"], "namespaces": ["a"]})), "unmatched: not among db and the namespace"),
        (json!({"match": pods(json!({}))}), "fail"),
        (json!({"match": {"all": [pods(json!({})), pods(json!({"name": "db"}))]}}), "unmatched: the name"),
        (json!({"match": {"any": [pods(json!({})), pods(json!({"name": "db"}))]}}), "fail"),
        (
            json!({"match": {"any": [pods(json!({"name": "db"})), {"resources": {"kinds": ["Pod/exec"], "operations": ["CONNECT"]}}]}}),
            "unmatched: in another block the operation CREATE is not among CONNECT and the kind Pod is not among Pod/exec",
        ),
        (json!({"match": {"any": [{}]}}), "unmatched: is empty"),
        (
            json!({"exclude": {"any": [pods(json!({"name": "db"})), pods(json!({"name": "web"}))]}}),
            "unmatched: its exclude",
        ),
        (json!({"exclude": {"all": [pods(json!({"name": "db"})), pods(json!({"name": "web"}))]}}), "fail"),
        (json!({"exclude": {"resources": {"namespaces": ["shop"]}}}), "unmatched: its exclude"),
        (json!({"exclude": {"resources": {"namespaces": []}}}), "fail"),
        (json!({"exclude": null}), "fail"),
    ];
    check(&[namespace], web, &[], &cases);
}

#[test]
fn a_policy_stays_within_its_namespace() {
    let answers = admit(&[policy("shop/p", json!({}))], &[pod(json!({})), workload("Pod", "lab/web", json!({}))], &[]);
    assert_eq!(said(&answers[0], "p"), "fail: the rule denies the request");
    assert_eq!(said(&answers[1], "p"), "unmatched: the policy applies only within the namespace `shop`");
}

#[test]
fn a_pod_covers_its_ephemeral_containers_but_not_an_exec() {
    let exec = json!({
        "operation": "CONNECT",
        "subResource": "exec",
        "kind": {"kind": "PodExecOptions"},
        "object": {"apiVersion": "v1", "kind": "PodExecOptions", "command": ["sh"]},
    });
    let debug = json!({"operation": "UPDATE", "subResource": "ephemeralcontainers", "object": pod(json!({})), "oldObject": pod(json!({}))});
    for (kind, expected) in [
        ("Pod", [true, false]),
        ("*", [true, false]),
        ("Pod/exec", [false, false]),
        ("v1/Pod.exec", [false, false]),
        ("Service", [true, true]),
    ] {
        let rule = merged(
            matching(json!({"kinds": [kind]})),
            json!({"validate": {"deny": {}, "allowExistingViolations": false}}),
        );
        assert_eq!(
            [&exec, &debug].map(|request| allows(&[policy("p", rule.clone())], request.clone())),
            expected,
            "{kind}"
        );
    }
}

/// The caller `ann` has the Role `shop/deployer`, and the ClusterRole `operator` in the namespace `lab` alone.
fn roles() -> Vec<Value> {
    let bindings =
        [binding("shop/deployer", "shop/deployer", "user:ann"), binding("lab/operator", "operator", "user:ann")];
    [role("shop/deployer", &["get pods"]), role("operator", &["get pods"])].into_iter().chain(bindings).collect()
}

#[test]
fn releases_combine_user_conditions_differently() {
    let subject = |kind: &str, name: &str| json!([{"kind": kind, "name": name}]);
    let matching = |users| json!({"match": merged(pods(json!({})), users)});
    let role_and_stranger = json!({"roles": ["shop:deployer"], "subjects": subject("User", "bob")});
    let cases = [
        (matching(json!({"roles": ["shop:deployer"], "subjects": subject("User", "ann")})), "FFFFF"),
        (matching(role_and_stranger.clone()), "-F---"),
        (json!({"exclude": role_and_stranger}), "--FFF"),
        (json!({"exclude": {"subjects": subject("User", "ann"), "resources": {"namespaces": ["lab"]}}}), "-FFFF"),
        (matching(json!({"subjects": subject("Group", "ann")})), "FFF--"),
        (matching(json!({"subjects": subject("User", "a*")})), "---FF"),
        (json!({"exclude": {"clusterRoles": ["operator"]}}), "----F"),
        (json!({"exclude": {"resources": {"namespaces": []}}}), "F---F"),
    ];
    for (index, version) in ["1.0.0", "1.7.5", "1.9.5", "1.17.0", "1.18.0"].into_iter().enumerate() {
        let expected = |results: &str| if results.as_bytes()[index] == b'F' { "fail" } else { "unmatched" };
        let cases = cases.clone().map(|(rule, results)| (rule, expected(results)));
        check(&roles(), pod(json!({})), &["--as", "user:ann", "--kyverno-version", version], &cases);
    }
}

#[test]
fn the_image_gives_the_release_unless_a_flag_does() {
    let rule = json!({"exclude": {"roles": ["shop:deployer"], "subjects": [{"kind": "User", "name": "bob"}]}});
    let verdict = |tag: &str, flags: &[&str]| {
        let input = [roles(), vec![policy("p", rule.clone()), controller(tag, &[])]].concat();
        verdicts(&input, &[pod(json!({}))], &[&["--as", "user:ann"], flags].concat()).remove(0)
    };
    assert_eq!(verdict("v1.0.0", &[]), "allowed");
    assert_eq!(verdict("latest", &[]), "denied");
    assert_eq!(verdict("v1.0.0", &["--kyverno-version", "1.15.2"]), "denied");
}

#[test]
fn user_conditions_give_their_reasons_and_need_a_caller() {
    let users =
        json!({"roles": ["shop:admin"], "clusterRoles": ["view"], "subjects": [{"kind": "Group", "name": "ops"}]});
    let matching = json!({"match": merged(pods(json!({})), users.clone())});
    let reasons = "unmatched: the caller has none of the roles shop:admin and the caller has none of the cluster roles view \
                   and the caller is none of the subjects Group ops";
    check(&roles(), pod(json!({})), &["--as", "user:ann"], &[(matching.clone(), reasons)]);
    let cases = [
        (matching, "fail"),
        (json!({"exclude": users}), "fail"),
        (json!({"match": users}), "unmatched: who is not given"),
    ];
    check(&[], pod(json!({})), &[], &cases);
}
