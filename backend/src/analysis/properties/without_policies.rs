//! Generates small clusters with RBAC, Pod Security and disruption budgets, and without admission policies.

use proptest::bool::weighted as sometimes;
use proptest::collection::vec;
use proptest::option::weighted as maybe;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::manifests::{self, Grant, Rule, object};

const NAMESPACES: [&str; 3] = ["kube-system", "a", "b"];
const ACCOUNTS: [&str; 2] = ["x", "y"];
const NODES: [&str; 3] = ["n0", "n1", "n2"];
const NODE_LABELS: [&str; 3] = ["pool", "node-restriction.kubernetes.io/pool", "node-role.kubernetes.io/control-plane"];
const RESOURCE_NAMES: [&str; 9] = ["x", "n0", "n1", "w0", "w0-0", "w1-0", "r0", "token", "cluster-admin"];
const CONTROLLER_KINDS: [(&str, &str); 5] = [
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("batch/v1", "Job"),
    ("v1", "ReplicationController"),
];

/// Each is `VERB RESOURCE`, in any API group.
const PERMISSIONS: [&str; 46] = [
    "create pods",
    "patch pods",
    "delete pods",
    "deletecollection pods",
    "create pods/eviction",
    "update pods/status",
    "create pods/binding",
    "create bindings",
    "get pods/exec",
    "patch pods/ephemeralcontainers",
    "patch nodes",
    "update nodes/status",
    "delete nodes",
    "deletecollection nodes",
    "get nodes/proxy",
    "patch */scale",
    "create jobs",
    "update deployments",
    "patch daemonsets",
    "create secrets",
    "list secrets",
    "patch secrets",
    "create serviceaccounts/token",
    "create serviceaccounts",
    "impersonate serviceaccounts",
    "impersonate users",
    "impersonate groups",
    "bind clusterroles",
    "escalate clusterroles",
    "patch clusterroles",
    "create clusterroles",
    "create rolebindings",
    "create clusterrolebindings",
    "patch clusterrolebindings",
    "* roles",
    "delete clusterroles",
    "patch jobs",
    "patch namespaces",
    "delete poddisruptionbudgets",
    "create certificatesigningrequests",
    "update */approval",
    "approve signers",
    "create persistentvolumes",
    "create persistentvolumeclaims",
    "create mutatingwebhookconfigurations",
    "patch configmaps",
];

pub fn grant() -> impl Strategy<Value = Grant> {
    let account = (select(&NAMESPACES), select(&ACCOUNTS));
    let group = select(&["system:nodes", "system:authenticated", "system:serviceaccounts:a"]);
    let subject = prop_oneof![
        6 => account.prop_map(|(namespace, name)| manifests::account_subject(namespace, name)),
        1 => Just(json!({"kind": "User", "name": "x"})),
        1 => group.prop_map(|name| json!({"kind": "Group", "name": name})),
    ];
    let namespace = maybe(0.3, select(&NAMESPACES).prop_map(String::from));
    let resource_name = maybe(0.2, select(&RESOURCE_NAMES).prop_map(String::from));
    let rule = (select(&PERMISSIONS), resource_name)
        .prop_map(|(permission, resource_name)| Rule { permission, resource_name });
    (subject, namespace, vec(rule, 1..4)).prop_map(|(subject, namespace, rules)| Grant { subject, namespace, rules })
}

fn node(name: &'static str) -> impl Strategy<Value = Value> {
    let label = maybe(0.4, select(&NODE_LABELS));
    (label, sometimes(0.3), sometimes(0.1)).prop_map(move |(label, is_tainted, is_cordoned)| {
        let mut node = object("v1", "Node", "", name, json!({"spec": {"unschedulable": is_cordoned}}));
        if let Some(key) = label {
            node["metadata"]["labels"] = json!({key: "v"});
        }
        if is_tainted {
            node["spec"]["taints"] = json!([{"key": "t", "effect": "NoSchedule"}]);
        }
        node
    })
}

fn namespace(name: &'static str) -> impl Strategy<Value = Value> {
    select(&["privileged", "baseline", "restricted"]).prop_map(move |level| manifests::namespace(name, level))
}

fn pod_template(app: &'static str) -> impl Strategy<Value = Value> {
    let volumes = json!([{"name": "s", "secret": {"secretName": "token"}}, {"name": "c", "configMap": {"name": "c"}}]);
    let spec_patch = select(vec![
        json!({}),
        json!({"nodeSelector": {NODE_LABELS[0]: "v"}}),
        json!({"nodeSelector": {NODE_LABELS[1]: "v"}}),
        json!({"tolerations": [{"operator": "Exists"}]}),
        json!({"automountServiceAccountToken": false}),
        json!({"containers": [{"name": "c", "securityContext": {"privileged": true}}]}),
        json!({"volumes": volumes}),
    ]);
    (select(&ACCOUNTS), spec_patch).prop_map(move |(account, spec_patch)| {
        let mut spec = json!({"serviceAccountName": account, "containers": [{"name": "c"}]});
        json_patch::merge(&mut spec, &spec_patch);
        json!({"metadata": {"labels": {"app": app}}, "spec": spec})
    })
}

/// A controller, and perhaps its pod and a disruption budget. A pod without a node is pending.
fn workload(name: &'static str) -> impl Strategy<Value = Vec<Value>> {
    let pod_on_node = maybe(0.85, maybe(0.9, select(&NODES)));
    let choices = (select(&CONTROLLER_KINDS), select(&NAMESPACES), pod_template(name), pod_on_node, any::<bool>());
    choices.prop_map(move |((api_version, kind), namespace, template, pod_on_node, has_budget)| {
        let controller = object(api_version, kind, namespace, name, json!({"spec": {"template": template}}));
        let mut objects = Vec::new();
        if let Some(node) = pod_on_node {
            objects.push(manifests::replica(&controller, 0, node));
        }
        if has_budget {
            objects.push(manifests::disruption_budget(namespace, name));
        }
        objects.push(controller);
        objects
    })
}

pub fn cluster() -> impl Strategy<Value = Vec<Value>> {
    let workloads = ["w0", "w1", "w2", "w3"].map(workload);
    let choices = (NODES.map(node), NAMESPACES.map(namespace), workloads, vec(grant(), 1..6));
    choices.prop_map(|(nodes, namespaces, workloads, grants)| {
        let mut objects = [nodes, namespaces].concat();
        objects.extend(workloads.concat());
        objects.push(manifests::token_secret("a", "token", "y"));
        objects.push(manifests::cluster_admin_binding("b", "y"));
        for namespace in NAMESPACES {
            objects.extend(ACCOUNTS.map(|name| manifests::service_account(namespace, name)));
        }
        for (number, grant) in grants.iter().enumerate() {
            objects.extend(grant.objects(&format!("r{number}")));
        }
        objects
    })
}
