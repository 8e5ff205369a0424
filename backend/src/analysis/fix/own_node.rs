//! The ValidatingAdmissionPolicy that restricts a node agent to the node that its token is bound to.

use serde_json::{Value, json};

use crate::authz::resource::{NODES, PODS};
use crate::authz::{Access, Verb};
use crate::model::{Cluster, IdentityId, Kind, Principal, Version};

const API_VERSION: &str = "admissionregistration.k8s.io/v1";

/// Whether the policy validates such requests. It cannot validate an eviction, which does not say where the pod is.
pub fn confines(access: Access) -> bool {
    let only = |verbs: &[Verb]| access.verbs.iter().all(|verb| verbs.contains(verb));
    let writes = only(&[Verb::Patch, Verb::Update]);
    let deletes = only(&[Verb::Delete, Verb::DeleteCollection]);
    (writes && [NODES, NODES.sub("status"), PODS.sub("status")].contains(&access.resource))
        || (deletes && [NODES, PODS].contains(&access.resource))
}

/// Only DaemonSets run as the account, and the cluster has both such policies and tokens that name their node.
pub fn is_applicable(cluster: &Cluster, account: IdentityId) -> bool {
    let workloads = &cluster.identities[account].workloads;
    !workloads.is_empty()
        && workloads.iter().all(|&workload| cluster.workloads[workload].is(Kind::DaemonSet))
        && cluster.control_plane.version.is_none_or(|version| version >= Version(30))
}

/// The policy and its binding.
pub fn objects(account: &Principal) -> [Value; 2] {
    let user = account.user_name().unwrap_or_default();
    let name = user.replacen("system:serviceaccount", "own-node", 1).replace(':', ".");
    let rule = |operations: &[&str], resources: &[&str]| json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": operations, "resources": resources});
    let or = |field: &str, absent: &str| format!("(has({field}) ? {field} : {absent})");
    let unchanged = |field: &str, absent: &str| {
        format!("{} == {}", or(&format!("object.{field}"), absent), or(&format!("oldObject.{field}"), absent))
    };
    let extra = "request.userInfo.extra";
    let key = json!("authentication.kubernetes.io/node-name");
    let is_own = format!(
        "(variables.onNode ? oldObject.metadata.name : {}) in variables.own",
        or("oldObject.spec.nodeName", "\"\"")
    );
    // By changing any of these, an agent could attract a powerful pod to its own node.
    let keeps_scheduling_fields = format!(
        "!variables.onNode || (request.operation == \"UPDATE\" && {} && {} && {}.all(old, {}.exists(t, t.key == old.key && t.effect == old.effect && {} == {})))",
        unchanged("metadata.labels", "{}"),
        unchanged("metadata.ownerReferences", "[]"),
        or("oldObject.spec.taints", "[]"),
        or("object.spec.taints", "[]"),
        or("t.value", "\"\""),
        or("old.value", "\"\""),
    );
    let policy = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [
            rule(&["UPDATE", "DELETE"], &["nodes", "nodes/status"]),
            rule(&["DELETE"], &["pods"]),
            rule(&["UPDATE"], &["pods/status"]),
        ]},
        "matchConditions": [{"name": "agent", "expression": format!("request.userInfo.username == {}", json!(user))}],
        "variables": [
            {"name": "own", "expression": format!("has({extra}) && {key} in {extra} ? {extra}[{key}] : []")},
            {"name": "onNode", "expression": "request.resource.resource == \"nodes\""},
        ],
        "validations": [
            {"expression": is_own, "message": "this agent may change only its own node and the pods on it"},
            {"expression": keeps_scheduling_fields, "message": "this agent may not delete its node, relabel it or lift its taints"},
        ],
    });
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
        .map(|(kind, spec)| json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}))
}
