//! What the hard shape adds, so that little work can be shared: no two nodes alike, long paths, and guards on every step.

use std::collections::BTreeSet;
use std::io;

use serde_json::{Value, json};

use super::access::{READ, Theft, rule, service_account};
use super::draft::{Draft, POOLS, object, team_name};
use super::workload::Workload;

/// Each engine's settings, and 50 policies in all.
const POLICIES: [&str; 3] = [
    include_str!("policies/kyverno.yaml"),
    include_str!("policies/validating.yaml"),
    include_str!("policies/gatekeeper.yaml"),
];

const AGENTS_ON_A_NODE: usize = 3;
/// An agent has one of these in the whole cluster. None makes it cluster admin in one step.
const POWERS: [(&str, &str, Theft); 18] = [
    ("create", "pods/eviction", Theft::Removes),
    ("patch", "nodes/status", Theft::Cordons),
    ("create", "pods/binding", Theft::Neither),
    ("patch", "deployments/scale.apps", Theft::Neither),
    ("patch", "namespaces", Theft::Neither),
    ("create", "certificatesigningrequests.certificates.k8s.io", Theft::Neither),
    ("delete", "pods", Theft::Removes),
    ("delete", "poddisruptionbudgets.policy", Theft::Neither),
    ("patch", "pods/status", Theft::Removes),
    ("update", "nodes/status", Theft::Cordons),
    ("delete", "nodes", Theft::Removes),
    ("patch", "nodes", Theft::Both),
    ("update", "certificatesigningrequests/approval.certificates.k8s.io", Theft::Neither),
    ("create", "serviceaccounts", Theft::Neither),
    ("delete", "validatingadmissionpolicybindings.admissionregistration.k8s.io", Theft::Neither),
    ("update", "replicasets/scale.apps", Theft::Neither),
    ("patch", "clusterpolicies.kyverno.io", Theft::Neither),
    ("patch", "configmaps", Theft::Neither),
];

const CHAIN_LENGTH: usize = 12;
/// Each of these takes over an account of the namespace where it is granted.
const TAKEOVERS: [(&str, &str); 7] = [
    ("create", "serviceaccounts/token"),
    ("create", "pods/exec"),
    ("create", "pods"),
    ("impersonate", "serviceaccounts"),
    ("patch", "deployments.apps"),
    ("patch", "pods/ephemeralcontainers"),
    ("create", "jobs.batch"),
];

/// Gives the accounts of each chain.
pub fn add(draft: &mut Draft) -> io::Result<Vec<Vec<String>>> {
    draft.teams = draft.teams.max(CHAIN_LENGTH);
    engines(draft)?;
    agents(draft)?;
    let mut teams: Vec<usize> = (0..draft.teams).collect();
    draft.rng.shuffle(&mut teams);
    // A namespace that two chains shared would be a short cut.
    let chains = teams.chunks_exact(CHAIN_LENGTH).take((draft.teams / 16).max(1));
    chains.enumerate().map(|(number, teams)| chain(draft, number, teams)).collect()
}

fn engines(draft: &mut Draft) -> io::Result<()> {
    for (name, image) in [
        ("kyverno/kyverno-admission-controller", "registry.example/kyverno/kyverno:v1.15.2"),
        ("gatekeeper-system/gatekeeper-admin", "registry.example/openpolicyagent/gatekeeper:v3.20.1"),
    ] {
        let (namespace, role) = name.split_once('/').unwrap_or_default();
        let rules =
            [rule(READ, "namespaces"), rule("update", "validatingwebhookconfigurations.admissionregistration.k8s.io")];
        draft.namespace(namespace, json!({}))?;
        draft.account(name, role, &rules)?;
        let nodes = &draft.any_nodes(3);
        draft.run(&Workload { name, nodes, image: Some(image), ..Workload::default() })?;
    }
    for file in POLICIES {
        let objects: Vec<Value> = serde_saphyr::from_str(file).map_err(io::Error::other)?;
        objects.into_iter().try_for_each(|object| draft.add(object).map(drop))?;
    }
    Ok(())
}

/// One agent for every four nodes. Besides its power, each can take over one team, so no two are alike.
fn agents(draft: &mut Draft) -> io::Result<()> {
    let mut homes = vec![Vec::new(); (draft.nodes / 4).max(POWERS.len())];
    let mut mixes = BTreeSet::new();
    while mixes.len() < draft.nodes {
        let mix: BTreeSet<usize> = (0..AGENTS_ON_A_NODE).map(|_| draft.rng.usize(..homes.len())).collect();
        if mix.len() == AGENTS_ON_A_NODE && !mixes.contains(&mix) {
            mix.iter().for_each(|&agent| homes[agent].push(mixes.len()));
            mixes.insert(mix);
        }
    }
    for (agent, nodes) in homes.iter().enumerate() {
        let (verbs, resource, theft) = POWERS[agent % POWERS.len()];
        let role = format!("agent-{agent:04}");
        let name = &format!("ops/{role}");
        draft.account(name, &role, &[rule(verbs, resource), rule(READ, "nodes")])?;
        let team = team_name(draft.rng.usize(..draft.teams));
        grant_takeover(draft, name, &format!("{team}/{role}"), agent)?;
        draft.run(&Workload { name, nodes, theft, ..Workload::default() })?;
    }
    Ok(())
}

fn grant_takeover(draft: &mut Draft, account: &str, role: &str, variant: usize) -> io::Result<()> {
    let (verbs, resource) = TAKEOVERS[variant % TAKEOVERS.len()];
    draft.role(role, &[rule(verbs, resource)])?;
    draft.bind(role, role, service_account(account))
}

fn chain(draft: &mut Draft, number: usize, teams: &[usize]) -> io::Result<Vec<String>> {
    let link = |(place, &team)| format!("{}/stage-{number:03}-{place:02}", team_name(team));
    let links: Vec<String> = teams.iter().enumerate().map(link).collect();
    for (place, name) in links.iter().enumerate() {
        draft.account(name, name, &[rule(READ, "configmaps")])?;
        let theft = if let Some(next) = links.get(place + 1) {
            grant_takeover(draft, name, &format!("{next}-promoter"), number + place)?;
            Theft::Neither
        } else {
            draft.bind(&format!("release-{number:03}"), "platform-operator", service_account(name))?;
            Theft::Both
        };
        let nodes = &draft.any_nodes(2);
        draft.run(&Workload { name, nodes, theft, ..Workload::default() })?;
    }
    Ok(links.iter().map(|link| format!("sa:{link}")).collect())
}

/// What the policies select namespaces by.
pub fn team_labels(draft: &mut Draft) -> Value {
    let mut labels = json!({"environment": draft.rng.choice(["production", "production", "staging", "development"])});
    if draft.one_in(8) {
        labels["compliance"] = json!("pci");
    }
    if draft.one_in(25) {
        labels["policy.example/exempt"] = json!("true");
    }
    labels
}

/// Exposes some apps, gives some a budget, and ties some to a pool. Gives the pod's further fields.
pub fn vary(draft: &mut Draft, name: &str, nodes: &mut [usize]) -> io::Result<Option<Value>> {
    let labels = json!({"app": name.rsplit('/').next()});
    if draft.one_in(20) {
        let spec = json!({"type": "LoadBalancer", "selector": labels, "ports": [{"port": 443, "targetPort": 8080}]});
        draft.add(object("v1", "Service", name, json!({"spec": spec})))?;
    }
    if draft.one_in(5) {
        let spare = draft.rng.u8(..3);
        let spec = json!({"maxUnavailable": spare, "selector": {"matchLabels": labels}});
        let body = json!({"spec": spec, "status": {"disruptionsAllowed": spare}});
        draft.add(object("policy/v1", "PodDisruptionBudget", name, body))?;
    }
    if !draft.one_in(4) {
        return Ok(None);
    }
    let pool = draft.rng.usize(..POOLS);
    nodes.fill_with(|| pool + POOLS * draft.rng.usize(..draft.nodes / POOLS));
    Ok(Some(json!({"nodeSelector": {"pool": format!("pool-{pool}")}})))
}
