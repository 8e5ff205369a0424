//! Generates small clusters with admission policies, and with permissions whose requests meet those policies.

mod gatekeeper;
mod inventory;
mod kyverno;
mod names;
mod policies;
mod rules;
mod scopes;
mod validating_policy;
mod webhooks;

use fastrand::Rng;
use serde_json::{Value, json};

use super::manifests::{Grant, Rule, account_subject, cluster_admin_binding};
use inventory::Inventory;
use names::pick;
pub use names::rename;

/// Permissions with which an attacker may become another caller, or take a guard out of the way.
const OTHER_PERMISSIONS: [&[&str]; 8] = [
    &["impersonate serviceaccounts"],
    &["impersonate users"],
    &["create serviceaccounts/token"],
    &["create rolebindings", "bind clusterroles"],
    &["create pods"],
    &["patch namespaces"],
    &["delete validatingadmissionpolicybindings"],
    &["delete clusterpolicies"],
];

pub fn cluster(seed: u64) -> Vec<Value> {
    let rng = &mut Rng::with_seed(seed);
    let policies = policies::generate(rng, seed);
    // The search for a pod that is admitted takes most of the time, and is repeated for each node.
    let node_count = if policies.iter().any(|policy| policy.scope.submits_a_pod()) { 2 } else { 3 };
    let inventory = Inventory::generate(rng, node_count);
    let mut objects = inventory.objects.clone();
    // Whoever reaches a cluster admin reaches every target, which would hide a wrong status of any other step.
    if seed % 5 >= 2 {
        objects.push(cluster_admin_binding(&inventory.victim.namespace, &inventory.victim.name));
    }
    let mut grants = Vec::new();
    for policy in policies {
        // Two policies of one engine share its configuration.
        objects.retain(|object| !policy.objects.contains(object));
        objects.extend(policy.objects);
        for _ in 0..rng.u8(1..=2) {
            let permissions = pick(rng, policy.scope.attacks);
            grants.push(grant(rng, &inventory, permissions));
            if policy.exempts_the_user {
                let subject = json!({"kind": "User", "name": names::USER});
                grants.push(Grant { subject, ..grant(rng, &inventory, permissions) });
            }
        }
    }
    match rng.u8(..6) {
        0 | 1 => {
            let permissions = pick(rng, &OTHER_PERMISSIONS);
            grants.push(grant(rng, &inventory, permissions));
        }
        2 => grants.push(impersonation_of_a_group(rng, &inventory)),
        _ => {}
    }
    for (number, grant) in grants.iter().enumerate() {
        objects.extend(grant.objects(&format!("role{number}")));
    }
    objects
}

fn grant(rng: &mut Rng, inventory: &Inventory, permissions: &[&'static str]) -> Grant {
    let account = pick(rng, &inventory.workload_accounts);
    let subject = match rng.u8(..12) {
        0 => json!({"kind": "User", "name": names::USER}),
        1 => json!({"kind": "Group", "name": names::GROUP}),
        2 => json!({"kind": "Group", "name": format!("system:serviceaccounts:{}", account.namespace)}),
        _ => account_subject(&account.namespace, &account.name),
    };
    let is_about_nodes = |permission: &str| permission.contains(" nodes");
    let is_cluster_scoped =
        |permission: &&str| is_about_nodes(permission) || permission.ends_with(" clusterrolebindings");
    let namespace = match rng.u8(..6) {
        _ if permissions.iter().any(is_cluster_scoped) => None,
        0 => Some(inventory.victim.namespace.clone()),
        1 => Some(pick(rng, &inventory.namespaces)),
        _ => None,
    };
    let mut rules = Vec::new();
    for &permission in permissions {
        let names_a_node = is_about_nodes(permission) && rng.u8(..8) == 0;
        rules.push(Rule { permission, resource_name: names_a_node.then(|| pick(rng, &inventory.nodes)) });
    }
    Grant { subject, namespace, rules }
}

/// A request can impersonate a group only together with a user.
fn impersonation_of_a_group(rng: &mut Rng, inventory: &Inventory) -> Grant {
    let account = pick(rng, &inventory.workload_accounts);
    let rules = vec![
        Rule { permission: "impersonate groups", resource_name: Some(names::GROUP.to_owned()) },
        Rule { permission: "impersonate users", resource_name: Some(names::USER.to_owned()) },
    ];
    Grant { subject: account_subject(&account.namespace, &account.name), namespace: None, rules }
}
