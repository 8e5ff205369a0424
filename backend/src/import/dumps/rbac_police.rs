//! What `rbac-police collect` prints: who has which role, and which accounts' pods are on which node.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};

use super::collection::{named, record, text};
use crate::import::ImportError;
use crate::import::error::parse;
use crate::import::sink::Sink;
use crate::model::{BOOTSTRAPPING, Collection, Kind, Origin, PartialDump, Principal};

/// The roles that the API server or kubeadm gives to everyone. Only a binding's label would tell that.
const PUBLIC_ROLES: [&str; 5] = [
    "kubeadm:bootstrap-signer-clusterinfo",
    "system:basic-user",
    "system:discovery",
    "system:public-info-viewer",
    "system:service-account-issuer-discovery",
];

/// Who has each role.
pub type Grants = BTreeMap<Grant, BTreeSet<Principal>>;

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    name: String,
    /// Empty for a ClusterRole.
    #[serde(default)]
    namespace: String,
    /// Empty for a ClusterRoleBinding.
    #[serde(default)]
    effective_namespace: String,
}

/// An item of any section. Go writes an empty list as `null`.
#[derive(Deserialize)]
struct Entry {
    name: String,
    #[serde(default)]
    namespace: String,
    roles: Option<Vec<Grant>>,
    nodes: Option<Vec<Host>>,
    rules: Option<Value>,
    #[serde(default, rename = "providerIAM")]
    provider_iam: Value,
}

#[derive(Deserialize)]
struct Host {
    #[serde(default)]
    name: String,
    pods: Option<Vec<String>>,
}

pub fn item(grants: &mut Grants, section: &str, text: &str, origin: &Origin, sink: &Sink) -> Result<(), ImportError> {
    let Entry { name, namespace, roles, nodes, rules, provider_iam } = parse(text, origin)?;
    let send = |kind: Kind, object: Value| sink.made(kind.api_version(), kind.into(), &object, origin);
    let mut metadata = json!({"name": name, "namespace": namespace});
    let holder = match section {
        "roles" => {
            let kind = if namespace.is_empty() { Kind::ClusterRole } else { Kind::Role };
            return send(kind, json!({"metadata": metadata, "rules": rules}));
        }
        "serviceAccounts" => {
            for (cloud, key) in [("aws", "eks.amazonaws.com/role-arn"), ("gcp", "iam.gke.io/gcp-service-account")] {
                if let Some(identity) = provider_iam.get(cloud) {
                    metadata["annotations"][key] = identity.clone();
                }
            }
            send(Kind::ServiceAccount, json!({"metadata": metadata}))?;
            for Host { name: node, pods } in nodes.into_iter().flatten() {
                let spec = json!({"nodeName": node, "serviceAccountName": name, "containers": [{"name": "unnamed"}]});
                let status = json!({"phase": if node.is_empty() { "Pending" } else { "Running" }});
                for pod in pods.into_iter().flatten() {
                    let metadata = json!({"name": pod, "namespace": namespace});
                    send(Kind::Pod, json!({"metadata": metadata, "spec": spec, "status": status}))?;
                }
            }
            Principal::account(&namespace, &name)
        }
        "nodes" => {
            send(Kind::Node, json!({"metadata": metadata}))?;
            Principal::kubelet(&name)
        }
        "users" => Principal::from_user_name(&name),
        "groups" => Principal::group(&name),
        _ => return Err(ImportError::at(origin, format!("rbac-police's JSON has no section `{section}`"))),
    };
    for grant in roles.into_iter().flatten() {
        sink.count(origin)?;
        grants.entry(grant).or_default().insert(holder.clone());
    }
    Ok(())
}

pub fn finish(grants: Grants, metadata: &Value, origin: &Origin, sink: &Sink) -> Result<(), ImportError> {
    for (Grant { name, namespace, effective_namespace }, holders) in grants {
        let role = if namespace.is_empty() { Kind::ClusterRole } else { Kind::Role };
        let scope = if effective_namespace.is_empty() { namespace } else { effective_namespace };
        let kind = if scope.is_empty() { Kind::ClusterRoleBinding } else { Kind::RoleBinding };
        let mut metadata = json!({"name": format!("unnamed:{role}:{name}"), "namespace": scope});
        if PUBLIC_ROLES.contains(&name.as_str()) {
            metadata["labels"][BOOTSTRAPPING] = "rbac-defaults".into();
        }
        // Accounts and nodes repeat the roles of their groups.
        let inherits = |holder: &Principal| {
            !matches!(holder, Principal::Group(_))
                && holder.implicit_groups().into_iter().any(|group| holders.contains(&Principal::Group(group)))
        };
        let subjects: Vec<Value> = holders.iter().filter(|holder| !inherits(holder)).map(Principal::subject).collect();
        let role = json!({"apiGroup": kind.group(), "kind": role.to_string(), "name": name});
        let binding = json!({"metadata": metadata, "roleRef": role, "subjects": subjects});
        sink.made(kind.api_version(), kind.into(), &binding, origin)?;
    }
    // Older releases give the version as text.
    let version = &metadata["version"];
    text(version.get("gitVersion").unwrap_or(version)).map_or(Ok(()), |version| sink.version(version))?;
    let mut features = metadata["features"].as_array().into_iter().flatten();
    let node_restriction = features.any(|feature| feature == "NodeRestriction").then_some(true);
    let collection = Collection { node_restriction, ..named(&metadata["cluster"]) };
    record(PartialDump::RbacPoliceJson.into(), collection, origin, sink)
}
