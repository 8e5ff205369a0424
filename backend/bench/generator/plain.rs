//! What the plain and the hard shape have: nodes, a few agents, and teams whose apps fill the rest of the cluster.

use std::io;

use serde_json::{Value, json};

use super::access::{READ, Theft, outsider, rule};
use super::draft::{Draft, POOLS, Team, team_name};
use super::workload::{Controller, Workload};
use super::{Shape, hard};

const REPLICAS: usize = 10;
const HARMLESS: [&str; 8] = [
    "configmaps",
    "endpoints",
    "events",
    "pods",
    "services",
    "deployments.apps",
    "jobs.batch",
    "leases.coordination.k8s.io",
];
/// One app in twenty has one of these in its own namespace.
const RISKY: [(&str, &str); 6] = [
    ("get create", "pods"),
    ("get delete", "pods"),
    ("get create", "pods/exec"),
    ("get list", "secrets"),
    ("create", "serviceaccounts/token"),
    ("get patch", "deployments.apps"),
];

/// Adds the nodes and the agents of a cluster that will have so many pods.
pub fn platform(draft: &mut Draft, pods: usize) -> io::Result<()> {
    let teams = (0..(pods / 75).max(2)).map(|_| Team { restricted: draft.rng.u8(..10) > 0, ..Team::default() });
    draft.teams = teams.collect();
    let all: Vec<usize> = (0..(pods / 30).max(8)).collect();
    for node in &all {
        draft.node(json!({"pool": format!("pool-{}", node % POOLS)}), json!({}))?;
    }
    draft.namespace("kube-system", json!({}))?;
    draft.namespace("ops", json!({}))?;

    let name = "kube-system/platform-operator";
    draft.account(name, "platform-operator", &[rule("*", "*.*")])?;
    draft.run(&Workload { name, nodes: &[0], theft: Theft::Both, ..Workload::default() })?;

    let name = "ops/log-shipper";
    draft.account(name, "log-shipper", &[rule(READ, "pods")])?;
    draft.run(&Workload { name, controller: Controller::DaemonSet, nodes: &all, ..Workload::default() })?;

    for (role, theft, rules) in [
        ("evictor", Theft::Removes, [rule("create", "pods/eviction"), rule(READ, "pods")]),
        ("cordoner", Theft::Cordons, [rule("patch", "nodes/status"), rule(READ, "nodes")]),
    ] {
        let name = &format!("ops/{role}");
        let nodes = &draft.rng.choose_multiple(1..all.len(), (all.len() / 5).max(4));
        draft.account(name, role, &rules)?;
        draft.run(&Workload { name, nodes, theft, ..Workload::default() })?;
    }
    Ok(())
}

/// Adds apps until the cluster has so many pods.
pub fn teams(draft: &mut Draft, pods: usize) -> io::Result<()> {
    let is_hard = draft.shape == Shape::Hard;
    draft.role("developer", &RISKY.map(|(verbs, resource)| rule(if is_hard { verbs } else { READ }, resource)))?;
    let mut apps = vec![Vec::new(); draft.teams.len()];
    for app in 0..pods.saturating_sub(draft.pods) / REPLICAS {
        apps[draft.rng.usize(..draft.teams.len())].push(app);
    }
    for (team, apps) in apps.into_iter().enumerate() {
        let (team, labels) = (&team_name(team), draft.teams[team].labels());
        draft.namespace(team, labels)?;
        draft.bind(&format!("{team}/developers"), "developer", outsider("Group", &format!("{team}-developers")))?;
        draft.bind(&format!("{team}/lead"), "developer", outsider("User", &format!("lead@{team}.example")))?;
        for app in apps {
            let name = &format!("{team}/app-{app:05}");
            let rules = app_rules(draft);
            draft.account(name, name, &rules)?;
            let mut nodes = draft.any_nodes(REPLICAS);
            let spec = if is_hard { hard::vary(draft, name, &mut nodes)? } else { None };
            draft.run(&Workload { name, nodes: &nodes, spec, ..Workload::default() })?;
        }
    }
    Ok(())
}

fn app_rules(draft: &mut Draft) -> Vec<Value> {
    let harmless = draft.rng.choose_multiple(HARMLESS, 4).into_iter().map(|resource| (READ, resource));
    let risky = draft.rng.choice(RISKY).filter(|_| draft.one_in(20));
    harmless.chain(risky).map(|(verbs, resource)| rule(verbs, resource)).collect()
}
