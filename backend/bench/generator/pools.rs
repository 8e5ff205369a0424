//! Many tainted pools of nodes with many labels, and a policy that holds a node agent to its own node.

use std::io;

use serde_json::{Value, json};

use super::access::{Theft, service_account};
use super::add_ons;
use super::draft::{Draft, enforcing, node_name, object, team_name};
use super::workload::{Controller, Workload};

const POLICY: &str = include_str!("policies/own_node.yaml");
const NODES_IN_A_POOL: usize = 4;
const REPLICAS: usize = 3;
/// Node Feature Discovery gives a node about so many labels.
const FEATURES: usize = 38;
const POOL_LABEL: &str = "karpenter.sh/nodepool";

pub fn add(draft: &mut Draft, count: usize) -> io::Result<()> {
    add_ons::add(draft, &[])?;
    let mut nodes = Vec::new();
    for number in 0..count.div_ceil(NODES_IN_A_POOL) {
        nodes.extend(pool(draft, number)?);
    }
    draft.run(&Workload {
        name: "kube-system/cni-for-pools",
        account: Some("cni"),
        controller: Controller::DaemonSet,
        nodes: &nodes,
        theft: Theft::Both,
        spec: Some(json!({"tolerations": [{"operator": "Exists"}]})),
        ..Workload::default()
    })?;
    // The policy does not bind the network agent, which can bring a cluster admin's pod to any of these nodes.
    for node in nodes {
        draft.expected.path_from(format!("node:{}", node_name(node)), true);
    }
    draft.add_yaml(POLICY)
}

/// Adds a pool and the team that it is for, and gives its nodes.
fn pool(draft: &mut Draft, number: usize) -> io::Result<Vec<usize>> {
    let pool = format!("pool-{number}");
    let taint = json!({"key": "dedicated", "value": pool, "effect": "NoSchedule"});
    let mut nodes = Vec::new();
    for _ in 0..NODES_IN_A_POOL {
        let mut labels = features(draft);
        labels[POOL_LABEL] = json!(pool);
        nodes.push(draft.node(labels, json!({"taints": [taint]}))?);
    }

    let team = team_name(number);
    let account = format!("{team}/app");
    draft.namespace(&team, enforcing("baseline"))?;
    draft.bare_account(&account)?;
    draft.bind(&account, "view", service_account(&account))?;
    draft.expected.path_from(format!("sa:{account}"), false);
    for app in ["api", "web"] {
        let name = &format!("{team}/{app}");
        let selector = json!({"matchLabels": {"app": app}});
        let apart = json!({"labelSelector": selector, "topologyKey": "kubernetes.io/hostname"});
        let spec = Some(json!({
            "nodeSelector": {POOL_LABEL: pool},
            "tolerations": [taint],
            "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}},
        }));
        draft.run(&Workload { name, account: Some("app"), nodes: &nodes[..REPLICAS], spec, ..Workload::default() })?;
        let budget =
            json!({"spec": {"minAvailable": REPLICAS, "selector": selector}, "status": {"disruptionsAllowed": 0}});
        draft.add(object("policy/v1", "PodDisruptionBudget", name, budget))?;
    }
    Ok(nodes)
}

/// Some features have two values and some dozens, so no two nodes have the same labels.
fn features(draft: &mut Draft) -> Value {
    let label = |feature| {
        let value = draft.rng.usize(..feature + 2);
        (format!("feature.node.kubernetes.io/feature-{feature}"), value.to_string())
    };
    (0..FEATURES).map(label).collect()
}
