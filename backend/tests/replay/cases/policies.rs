//! ValidatingAdmissionPolicies: the requests that the chain builds, and the ways past and round them.

use super::prelude::*;
use crate::admission::guards::{confined, no_host, policy, within};

const GROUP: &str = "admissionregistration.k8s.io";

/// The policy also refuses every ConfigMap, by which the harness knows that it is in force.
fn guarded(case: Case, rules: &[&str], expression: &str, resources: Value) -> Case {
    let rules = [rules, &["CREATE configmaps"]].concat();
    let expression = format!("request.resource.resource != 'configmaps' && ({expression})");
    within(policy("guard", &rules, &expression), resources).into_iter().fold(case, Case::later)
}

#[track_caller]
fn host(via: &str, expression: &str, rules: &[&str]) -> Case {
    guarded(Case::via(via).may_in("team", rules).to("node:home"), &["CREATE pods"], expression, json!({}))
}

pub fn cases() -> Vec<Case> {
    let pods = ["create pods"];
    let by = |user: &str| format!("request.userInfo.username == 'system:serviceaccount:{user}' || {}", no_host());
    let removing = |via, rule: &str| host(via, &no_host(), &pods).may(&[&format!("{rule}.{GROUP}")]);
    let unless =
        |selector: &str| json!({selector: {"matchExpressions": [{"key": "spared", "operator": "DoesNotExist"}]}});
    let selecting = |via, selector, rules: &[&str]| {
        guarded(Case::via(via).may_in("team", rules).to("node:home"), &["CREATE pods"], &no_host(), unless(selector))
    };
    let by_others = "request.userInfo.username != 'system:serviceaccount:team:intruder'";
    let exempting = |exemption: &str| format!("{exemption} || {}", no_host());
    let in_group = exempting("'break-glass' in request.userInfo.groups");
    let as_agent = exempting("object.spec.serviceAccountName == 'node-agent'");
    vec![
        host("host-pod/privileged", &in_group, &["create pods", "impersonate serviceaccounts intruder"])
            .may(&["impersonate groups break-glass"]),
        host("host-pod/privileged", &as_agent, &["create pods", "create serviceaccounts"]),
        host("host-pod/privileged", &as_agent, &pods).blocked(),
        host("new-namespace/privileged", &exempting("request.namespace.startsWith('sandbox-')"), &pods)
            .may(&["create pods", "create namespaces"]),
        host("host-pod/privileged", &no_host(), &pods).blocked(),
        host("host-pod/host-path", &confined(), &pods),
        host("host-pod/capability", &no_host().replace("== 0", "<= 1"), &pods),
        host("host-pod/privileged", &no_host().replace(" + dyn(object.spec.?initContainers.orValue([]))", ""), &pods),
        host(
            "host-pod/privileged",
            "!has(object.spec.nodeName) && object.spec.containers.all(c, has(c.resources.limits))",
            &pods,
        ),
        host("host-pod/privileged", &by("kube-system:job-controller"), &["create pods", "create jobs.batch"]),
        host("run-pod/account host-pod/privileged", &by("team:default"), &pods).grant(
            "sa:team/default",
            Some("team"),
            &pods,
        ),
        host("ephemeral-container/own-pod", &no_host(), &["create pods", "patch pods/ephemeralcontainers"]),
        host(
            "host-pod/privileged",
            &format!("object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'Job') || {}", no_host()),
            &pods,
        ),
        selecting("host-pod/privileged", "objectSelector", &pods),
        selecting("leave-scope/relabel", "namespaceSelector", &["create pods", "patch namespaces"]),
        selecting("leave-scope/relabel-by-status", "namespaceSelector", &["create pods", "patch namespaces/status"]),
        removing("remove-policy/delete", "delete validatingadmissionpolicybindings"),
        removing("remove-policy/edit", "patch validatingadmissionpolicybindings"),
        removing("remove-policy/edit", "update validatingadmissionpolicies"),
        guarded(theft("", "Deployment", json!({})).may(&["patch nodes"]), &["UPDATE nodes"], by_others, json!({}))
            .blocked(),
        guarded(
            theft("cordon/unschedulable steal-pod/steered", "Deployment", json!({}))
                .may(&["patch nodes", "delete pods"]),
            &["UPDATE nodes"],
            &format!(
                "{by_others} || object.spec == oldObject.spec || !('kubernetes.io/os' in oldObject.metadata.labels)"
            ),
            json!({}),
        ),
        guarded(
            Case::via("").may_in("vault", &["create serviceaccounts/token"]),
            &["CREATE serviceaccounts/token"],
            "request.name != 'prize'",
            json!({}),
        )
        .blocked(),
    ]
}
