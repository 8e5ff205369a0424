//! Loops, Pod Security, generated rules, and when a failure refuses a request.

use serde_json::{Value, json};

use super::{admit, allows, check, denying, exception, pod, policy, rule, said, verdicts};
use crate::objects::{container, labelled, merged, workload};
use crate::program::items;

fn no_host_pid() -> Value {
    json!({"validate": {"pattern": {"spec": {"=(hostPID)": false}}}})
}

fn with_spec(change: Value, spec: Value) -> Value {
    merged(policy("p", change), json!({"spec": spec}))
}

#[test]
fn foreach_and_preconditions_pick_what_is_checked() {
    let each = |body: Value| json!({"validate": {"foreach": [merged(json!({"list": "request.object.spec.containers"}), body)]}});
    let is = |key: &str, value: Value| json!({"all": [{"key": key, "operator": "Equals", "value": value}]});
    let inner = json!([{"list": "element.args", "deny": {"conditions": is("{{ element0.name }} {{ elementIndex }} {{ element }}", json!("side 1 b"))}}]);
    let cases = [
        (each(json!({"pattern": {"name": "main"}})), "fail"),
        (each(json!({"pattern": {"name": "main"}, "preconditions": is("{{ elementIndex }}", json!(0))})), "pass"),
        (each(json!({"pattern": {"kind": "Pod"}, "elementScope": false})), "pass"),
        (each(json!({"deny": {}, "preconditions": is("{{ element.absent }}", json!(0))})), "skip"),
        (each(json!({"foreach": inner})), "fail"),
        (each(json!({"list": "request.object.spec.absent", "deny": {}})), "skip: nothing that the rule checks"),
        (json!({"preconditions": is("{{ request.operation }}", json!("UPDATE"))}), "skip: preconditions"),
        (json!({"preconditions": is("{{ request.operation }}", json!("CREATE"))["all"]}), "fail"),
    ];
    let containers = [container(json!({})), container(json!({"name": "side", "args": ["a", "b"]}))];
    check(&[], pod(json!({"containers": containers})), &[], &cases);
}

fn with_net_admin() -> Value {
    let context = json!({"capabilities": {"add": ["NET_ADMIN"]}});
    pod(json!({"hostNetwork": true, "containers": [container(json!({"securityContext": context}))]}))
}

#[test]
fn pod_security_leaves_out_the_excluded_controls() {
    let level =
        |level: &str, exclude: Value| json!({"validate": {"podSecurity": {"level": level, "exclude": exclude}}});
    let network = json!({"controlName": "Host Namespaces"});
    let capability = |image: &str, value: &str| {
        let field = "spec.containers[*].securityContext.capabilities.add";
        json!({"controlName": "Capabilities", "images": [image], "restrictedField": field, "values": [value]})
    };
    let cases = [
        (level("baseline", json!([])), "fail: the level `baseline` forbids host namespaces, non-default capabilities"),
        (level("baseline", json!([network])), "fail: forbids non-default capabilities"),
        (level("restricted", json!([network, capability("replay.*", "NET_*")])), "pass"),
        (level("baseline", json!([network, capability("other", "NET_*")])), "fail"),
        (level("baseline", json!([network, capability("replay.*", "SYS_ADMIN")])), "fail"),
    ];
    check(&[], with_net_admin(), &[], &cases);

    let lifting = |controls| {
        merged(
            exception("shop/e", json!({"resources": {"kinds": ["Pod"]}})),
            json!({"spec": {"podSecurity": controls}}),
        )
    };
    let verdict =
        |controls| verdicts(&[policy("p", level("baseline", json!([]))), lifting(controls)], &[with_net_admin()], &[]);
    assert_eq!(verdict(json!([network])), ["denied"]);
    assert_eq!(verdict(json!([network, capability("*", "*")])), ["allowed"]);
}

#[test]
fn rules_for_pods_are_generated_for_their_controllers() {
    let objects = ["Deployment", "Job", "CronJob"].map(|kind| workload(kind, "shop/web", json!({"hostPID": true})));
    let failed = |policy: Value| {
        let answers = admit(&[policy], &objects, &[]);
        let results =
            answers.iter().flat_map(|answer| items(&answer["results"])).filter(|result| result["result"] == "fail");
        results.map(|result| result["rule"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    let all = "autogen-rule autogen-rule autogen-cronjob-rule";
    assert_eq!(failed(policy("p", no_host_pid())), all);
    assert_eq!(failed(policy("p", denying(json!("{{ request.object.spec.hostPID }}"), "Equals", json!(true)))), all);
    assert_eq!(failed(policy("p", json!({"validate": {"podSecurity": {"level": "baseline"}}}))), all);
    let listing =
        |kinds: &str| json!({"metadata": {"annotations": {"pod-policies.kyverno.io/autogen-controllers": kinds}}});
    assert_eq!(failed(merged(policy("p", no_host_pid()), listing("Job"))), "autogen-rule");
    assert_eq!(failed(merged(policy("p", no_host_pid()), listing("none"))), "");
    let named = rule(json!({"name": "other", "match": {"resources": {"kinds": ["Pod"], "names": ["db"]}}}));
    assert_eq!(failed(with_spec(json!({}), json!({"rules": [rule(no_host_pid()), named]}))), "");
}

#[test]
fn the_nearest_action_decides() {
    let overrides = |action: &str, test: Value| json!([merged(json!({"action": action}), test)]);
    let (shop, front) =
        (json!({"namespaces": ["sh*"]}), json!({"namespaceSelector": {"matchLabels": {"tier": "front"}}}));
    let own = |action: &str| json!({"validate": {"deny": {}, "failureAction": action}});
    let cases = [
        (with_spec(json!({}), json!({"validationFailureAction": null})), "allowed"),
        (with_spec(json!({}), json!({"validationFailureAction": "enforce"})), "denied"),
        (with_spec(own("Audit"), json!({})), "allowed"),
        (with_spec(own("Enforce"), json!({"validationFailureAction": "Audit"})), "denied"),
        (with_spec(own("Enforce"), json!({"validationFailureActionOverrides": overrides("Audit", shop)})), "allowed"),
        (with_spec(own("Audit"), json!({"validationFailureActionOverrides": overrides("Enforce", front)})), "denied"),
        (
            with_spec(
                json!({}),
                json!({"validationFailureActionOverrides": overrides("Audit", json!({"namespaces": ["lab"]}))}),
            ),
            "denied",
        ),
        (with_spec(json!({}), json!({"admission": false})), "allowed"),
        (
            with_spec(
                json!({}),
                json!({"applyRules": "One", "rules": [rule(no_host_pid()), rule(json!({"name": "b"}))]}),
            ),
            "allowed",
        ),
        (with_spec(json!({}), json!({"rules": [rule(no_host_pid()), rule(json!({"name": "b"}))]})), "denied"),
        (with_spec(denying(json!("{{ absent }}"), "Equals", json!(1)), json!({})), "unknown"),
        (with_spec(denying(json!("{{ absent }}"), "Equals", json!(1)), json!({"failurePolicy": "Ignore"})), "allowed"),
        (
            with_spec(
                json!({}),
                json!({"webhookConfiguration": {"matchConditions": [{"name": "n", "expression": "false"}]}}),
            ),
            "allowed",
        ),
    ];
    for (policy, expected) in cases {
        let input = [policy, labelled("Namespace", "shop", json!({"tier": "front"}))];
        assert_eq!(verdicts(&input, &[pod(json!({}))], &[]), [expected], "{}", input[0]);
    }
}

#[test]
fn an_update_may_keep_a_violation_that_was_there() {
    let (good, bad) = (pod(json!({})), pod(json!({"hostPID": true})));
    let update = |old: &Value| json!({"operation": "UPDATE", "object": bad, "oldObject": old});
    let strict = merged(no_host_pid(), json!({"validate": {"allowExistingViolations": false}}));
    assert!(allows(&[policy("p", no_host_pid())], update(&bad)));
    assert!(!allows(&[policy("p", no_host_pid())], update(&good)));
    assert!(!allows(&[policy("p", strict)], update(&bad)));
}

#[test]
fn a_deletion_meets_deny_but_no_pattern() {
    let deletion = json!({"operation": "DELETE", "oldObject": pod(json!({"hostPID": true}))});
    assert!(allows(&[policy("p", no_host_pid())], deletion.clone()));
    assert!(!allows(
        &[policy("p", denying(json!("{{ request.object.spec.hostPID }}"), "Equals", json!(true)))],
        deletion
    ));
}

#[test]
fn a_policy_that_cannot_be_read_is_unknown() {
    let answer = admit(&[policy("p", json!({"match": {"any": "Pod"}}))], &[pod(json!({}))], &[]).remove(0);
    assert!(said(&answer, "p").starts_with("unknown: the rule `rule` cannot be read: in `match`"), "{answer}");
    assert_eq!(answer["verdict"], "unknown");
}
