//! Policies and webhooks for fixtures.

use serde_json::{Value, json};

use crate::objects::{custom, merged, object, rule, workload};

const CONTAINERS: &str = "(dyn(object.spec.containers) + dyn(object.spec.?initContainers.orValue([])))";

pub fn unprivileged() -> String {
    format!("{CONTAINERS}.all(c, !c.?securityContext.?privileged.orValue(false))")
}

/// Refuses all that reaches the node, apart from its disk.
pub fn confined() -> String {
    let capabilities = format!("{CONTAINERS}.all(c, size(c.?securityContext.?capabilities.?add.orValue([])) == 0)");
    format!("{} && {capabilities} && !object.spec.?hostPID.orValue(false)", unprivileged())
}

pub fn no_host() -> String {
    format!("{} && object.spec.?volumes.orValue([]).all(v, !has(v.hostPath))", confined())
}

/// Reads `OPERATION[,OPERATION] RESOURCE[.GROUP][/SUBRESOURCE]`.
pub fn requests(texts: &[&str]) -> Value {
    let one = |text: &&str| {
        let rule = rule(text);
        json!({"operations": rule["verbs"], "apiGroups": rule["apiGroups"], "apiVersions": ["*"], "resources": rule["resources"]})
    };
    texts.iter().map(one).collect()
}

/// A ValidatingAdmissionPolicy and its binding, which denies.
pub fn policy(name: &str, rules: &[&str], expression: &str) -> [Value; 2] {
    let spec =
        json!({"matchConstraints": {"resourceRules": requests(rules)}, "validations": [{"expression": expression}]});
    let binding = json!({"spec": {"policyName": name, "validationActions": ["Deny"]}});
    [
        object("ValidatingAdmissionPolicy", name, json!({"spec": spec})),
        object("ValidatingAdmissionPolicyBinding", name, binding),
    ]
}

pub fn on_pods(expression: &str) -> [Value; 2] {
    policy("guard", &["CREATE pods"], expression)
}

/// The policy, with a change to what its binding matches.
pub fn within([policy, binding]: [Value; 2], resources: Value) -> [Value; 2] {
    [policy, merged(binding, json!({"spec": {"matchResources": resources}}))]
}

/// A configuration `hook` of one webhook, which the Service `hooks/server` answers.
pub fn webhook(phase: &str, name: &str, rules: &[&str], change: Value) -> Value {
    let client = json!({"service": {"namespace": "hooks", "name": "server"}});
    let hook = merged(json!({"name": name, "clientConfig": client, "rules": requests(rules)}), change);
    custom(
        "admissionregistration.k8s.io/v1",
        &format!("{phase}WebhookConfiguration"),
        "hook",
        json!({"webhooks": [hook]}),
    )
}

/// The Service `hooks/server`, and the workload behind it.
pub fn server() -> [Value; 2] {
    let service = custom("v1", "Service", "hooks/server", json!({"spec": {"selector": {"app": "server"}}}));
    [service, workload("Deployment", "hooks/server", json!({"automountServiceAccountToken": false}))]
}

/// A Kyverno policy `guard` that enforces one rule.
pub fn kyverno(rule: Value) -> Value {
    let rule = merged(json!({"name": "rule", "match": {"any": [{"resources": {"kinds": ["Pod"]}}]}}), rule);
    custom(
        "kyverno.io/v1",
        "ClusterPolicy",
        "guard",
        json!({"spec": {"validationFailureAction": "Enforce", "rules": [rule]}}),
    )
}

pub fn kyverno_baseline() -> Value {
    kyverno(json!({"validate": {"podSecurity": {"level": "baseline", "version": "latest"}}}))
}

pub fn kyverno_hook(rules: &[&str], change: Value) -> Value {
    webhook("Validating", "validate.kyverno.svc-fail", rules, change)
}
