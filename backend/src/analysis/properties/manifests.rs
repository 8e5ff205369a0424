//! The Kubernetes objects that generated clusters are made of.

use serde_json::{Value, json};

use crate::import::{self, Mutations, Overlay, RawObject};
use crate::model::{Cluster, Origin};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// Imports the objects as a snapshot's are, with redaction.
pub fn import(objects: &[Value]) -> Cluster {
    let mut overlay = Overlay::default();
    for object in objects {
        overlay.add(RawObject::of(object, Origin { file: "generated".into(), line: 1 })).unwrap();
    }
    import::build_cluster(overlay, Mutations::Redacted)
}

/// The namespace is empty for a cluster-scoped object.
pub fn object(api_version: &str, kind: &str, namespace: &str, name: &str, content: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    if !namespace.is_empty() {
        object["metadata"]["namespace"] = json!(namespace);
    }
    json_patch::merge(&mut object, &content);
    object
}

pub fn namespace(name: &str, pod_security_level: &str) -> Value {
    let labels = json!({"pod-security.kubernetes.io/enforce": pod_security_level});
    object("v1", "Namespace", "", name, json!({"metadata": {"labels": labels}}))
}

pub fn service_account(namespace: &str, name: &str) -> Value {
    object("v1", "ServiceAccount", namespace, name, json!({}))
}

pub fn token_secret(namespace: &str, name: &str, account: &str) -> Value {
    let content = json!({
        "metadata": {"annotations": {"kubernetes.io/service-account.name": account}},
        "type": "kubernetes.io/service-account-token",
    });
    object("v1", "Secret", namespace, name, content)
}

/// The controller's pod `NAME-ORDINAL`. Without a node it is pending.
pub fn replica(controller: &Value, ordinal: usize, node: Option<&str>) -> Value {
    let namespace = controller["metadata"]["namespace"].as_str().unwrap();
    let owner = controller["metadata"]["name"].as_str().unwrap();
    let template = controller["spec"]["template"].clone();
    let mut pod = object("v1", "Pod", namespace, &format!("{owner}-{ordinal}"), template);
    pod["metadata"]["ownerReferences"] = json!([{"apiVersion": controller["apiVersion"], "kind": controller["kind"], "name": owner, "controller": true}]);
    pod["spec"]["nodeName"] = json!(node);
    let phase = if node.is_some() { "Running" } else { "Pending" };
    pod["status"] = json!({"phase": phase, "conditions": [{"type": "Ready", "status": "True"}]});
    pod
}

/// It allows no eviction of the pods with this `app` label.
pub fn disruption_budget(namespace: &str, app: &str) -> Value {
    let spec = json!({"maxUnavailable": 0, "selector": {"matchLabels": {"app": app}}});
    object("policy/v1", "PodDisruptionBudget", namespace, app, json!({"spec": spec}))
}

pub fn account_subject(namespace: &str, name: &str) -> Value {
    json!({"kind": "ServiceAccount", "namespace": namespace, "name": name})
}

pub fn cluster_admin_binding(namespace: &str, account: &str) -> Value {
    binding("admin", None, "cluster-admin", &account_subject(namespace, account))
}

fn binding(name: &str, namespace: Option<&str>, cluster_role: &str, subject: &Value) -> Value {
    let content = json!({"roleRef": {"kind": "ClusterRole", "name": cluster_role}, "subjects": [subject]});
    match namespace {
        Some(namespace) => object(RBAC, "RoleBinding", namespace, name, content),
        None => object(RBAC, "ClusterRoleBinding", "", name, content),
    }
}

/// Some rules for one subject, in one namespace or in the whole cluster.
#[derive(Clone, Debug)]
pub struct Grant {
    pub subject: Value,
    pub namespace: Option<String>,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug)]
pub struct Rule {
    /// `VERB RESOURCE`, in any API group.
    pub permission: &'static str,
    pub resource_name: Option<String>,
}

impl Grant {
    /// A ClusterRole and its binding, both with this name.
    pub fn objects(&self, name: &str) -> [Value; 2] {
        let rules: Vec<Value> = self.rules.iter().map(Rule::to_json).collect();
        let role = object(RBAC, "ClusterRole", "", name, json!({"rules": rules}));
        [role, binding(name, self.namespace.as_deref(), name, &self.subject)]
    }
}

impl Rule {
    fn to_json(&self) -> Value {
        let (verb, resource) = self.permission.split_once(' ').unwrap();
        let names = self.resource_name.as_slice();
        json!({"apiGroups": ["*"], "resources": [resource], "verbs": [verb], "resourceNames": names})
    }
}
