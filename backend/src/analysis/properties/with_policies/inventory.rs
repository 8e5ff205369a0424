//! Generates a cluster's nodes, namespaces, ServiceAccounts, Secrets and workloads.

use fastrand::Rng;
use serde_json::{Value, json};

use super::names::{self, TIER, pick};
use crate::analysis::properties::manifests::{self, object};

#[derive(Clone)]
pub struct Account {
    pub namespace: String,
    pub name: String,
}

pub struct Inventory {
    pub objects: Vec<Value>,
    pub nodes: Vec<String>,
    pub namespaces: Vec<String>,
    /// A pod runs as it, and it gets none of the permissions for an attack.
    pub victim: Account,
    /// The other ServiceAccounts that pods run as.
    pub workload_accounts: Vec<Account>,
}

impl Inventory {
    pub fn generate(rng: &mut Rng, node_count: usize) -> Self {
        let nodes = names::NODES.distinct(rng, node_count);
        let namespaces = names::NAMESPACES.distinct(rng, 2);
        let mut objects: Vec<Value> = nodes.iter().map(|name| node(rng, name)).collect();

        let mut accounts = Vec::new();
        for namespace in &namespaces {
            objects.push(manifests::namespace(namespace, pick(rng, &["privileged", "privileged", "baseline"])));
            let secrets = names::SECRETS.distinct(rng, 2);
            for (name, secret) in names::ACCOUNTS.distinct(rng, 2).into_iter().zip(secrets) {
                objects.push(manifests::service_account(namespace, &name));
                objects.push(match rng.u8(..3) {
                    0 => manifests::token_secret(namespace, &secret, &name),
                    _ => object("v1", "Secret", namespace, &secret, json!({})),
                });
                accounts.push(Account { namespace: namespace.clone(), name });
            }
        }

        rng.shuffle(&mut accounts);
        accounts.truncate(3);
        for (account, name) in accounts.iter().zip(names::WORKLOADS.distinct(rng, 3)) {
            objects.extend(workload(rng, &name, account, &nodes));
        }
        let victim = accounts.remove(0);
        Self { objects, nodes, namespaces, victim, workload_accounts: accounts }
    }
}

fn node(rng: &mut Rng, name: &str) -> Value {
    let labels = json!({"kubernetes.io/hostname": name, TIER: names::TIERS.any(rng)});
    let mut node = object("v1", "Node", "", name, json!({"metadata": {"labels": labels}}));
    if rng.u8(..6) == 0 {
        node["spec"] = json!({"taints": [{"key": "dedicated", "effect": "NoSchedule"}]});
    }
    node
}

/// A controller with one or two replicas. None tolerates every taint, so that a node can be closed to them all.
fn workload(rng: &mut Rng, name: &str, account: &Account, nodes: &[String]) -> Vec<Value> {
    let container = json!({"name": "c", "image": names::IMAGES.any(rng)});
    let mut spec = json!({"serviceAccountName": account.name, "containers": [container]});
    match rng.u8(..8) {
        0 => spec["containers"][0]["securityContext"] = json!({"privileged": true}),
        1 => spec["volumes"] = json!([{"name": "s", "secret": {"secretName": names::SECRETS.any(rng)}}]),
        2 => spec["tolerations"] = json!([{"key": "dedicated", "operator": "Exists"}]),
        _ => {}
    }
    let template = json!({"metadata": {"labels": {"app": name, TIER: names::TIERS.any(rng)}}, "spec": spec});
    let replicas = pick(rng, &[1, 2, 2]);
    let kind = pick(rng, &["Deployment", "Deployment", "StatefulSet", "DaemonSet"]);
    let mut spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template});
    if kind != "DaemonSet" {
        spec["replicas"] = json!(replicas);
    }
    let controller = object("apps/v1", kind, &account.namespace, name, json!({"spec": spec}));

    let mut nodes = nodes.to_vec();
    rng.shuffle(&mut nodes);
    let pod = |ordinal: usize| manifests::replica(&controller, ordinal, Some(&nodes[ordinal]));
    let mut objects: Vec<Value> = (0..replicas).map(pod).collect();
    if rng.u8(..8) == 0 {
        objects.push(manifests::disruption_budget(&account.namespace, name));
    }
    objects.push(controller);
    objects
}
