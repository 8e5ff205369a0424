//! What the hard shape adds, so that little work can be shared: no two nodes alike, long paths, and guards on every step.

use std::collections::BTreeSet;
use std::io;

use serde_json::{Value, json};

use super::access::{READ, Theft, named_rule, rule, service_account};
use super::draft::{Draft, POOLS, Team, object, team_name};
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
const THROUGH_PODS: [(&str, &str); 5] = [
    ("create", "pods/exec"),
    ("create", "pods"),
    ("patch", "deployments.apps"),
    ("patch", "pods/ephemeralcontainers"),
    ("create", "jobs.batch"),
];
/// So do these, which can be confined to one account.
const DIRECT: [(&str, &str); 2] = [("create", "serviceaccounts/token"), ("impersonate", "serviceaccounts")];

pub fn add(draft: &mut Draft) -> io::Result<()> {
    let teams = (0..draft.teams.len().max(CHAIN_LENGTH)).map(|_| team(draft));
    draft.teams = teams.collect();
    engines(draft)?;
    agents(draft)?;
    let mut teams: Vec<usize> = (0..draft.teams.len()).collect();
    draft.rng.shuffle(&mut teams);
    // A namespace that two chains shared would be a short cut.
    let chains = teams.chunks_exact(CHAIN_LENGTH).take((teams.len() / 16).max(1));
    chains.enumerate().try_for_each(|(number, teams)| chain(draft, number, teams))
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
    POLICIES.into_iter().try_for_each(|file| draft.add_yaml(file))
}

/// One agent for every four nodes. Besides its power, each can take over one team, so no two are alike.
fn agents(draft: &mut Draft) -> io::Result<()> {
    let mut homes = vec![Vec::new(); (draft.node_count() / 4).max(POWERS.len())];
    let mut mixes = BTreeSet::new();
    while mixes.len() < draft.node_count() {
        let mix: BTreeSet<usize> = (0..AGENTS_ON_A_NODE).map(|_| draft.rng.usize(..homes.len())).collect();
        if mix.len() == AGENTS_ON_A_NODE && !mixes.contains(&mix) {
            mix.iter().for_each(|&agent| homes[agent].push(mixes.len()));
            mixes.insert(mix);
        }
    }
    let takeovers = DIRECT.into_iter().chain(THROUGH_PODS).map(|(verbs, resource)| rule(verbs, resource));
    for ((agent, nodes), takeover) in homes.iter().enumerate().zip(takeovers.cycle()) {
        let (verbs, resource, theft) = POWERS[agent % POWERS.len()];
        let role = format!("agent-{agent:04}");
        let name = &format!("ops/{role}");
        draft.account(name, &role, &[rule(verbs, resource), rule(READ, "nodes")])?;
        let team = team_name(draft.rng.usize(..draft.teams.len()));
        grant(draft, name, &format!("{team}/{role}"), takeover)?;
        draft.run(&Workload { name, nodes, theft, ..Workload::default() })?;
    }
    Ok(())
}

fn grant(draft: &mut Draft, account: &str, role: &str, rule: Value) -> io::Result<()> {
    draft.role(role, &[rule])?;
    draft.bind(role, role, service_account(account))
}

/// A rule that takes over the next account of a chain. The ways take turns, since whoever impersonates cannot do so again.
fn takeover(team: Team, account: &str, turn: usize) -> Value {
    // Elsewhere a pod would be a short cut to its node, or a policy would break the chain.
    if team.restricted && !team.card_data {
        let (verbs, resource) = THROUGH_PODS[turn % THROUGH_PODS.len()];
        return rule(verbs, resource);
    }
    let (verbs, resource) = DIRECT[turn % DIRECT.len()];
    named_rule(verbs, resource, &[account.rsplit('/').next().unwrap_or_default()])
}

fn chain(draft: &mut Draft, number: usize, teams: &[usize]) -> io::Result<()> {
    let link = |(place, &team)| format!("{}/stage-{number:03}-{place:02}", team_name(team));
    let links: Vec<String> = teams.iter().enumerate().map(link).collect();
    for (place, name) in links.iter().enumerate() {
        draft.account(name, name, &[rule(READ, "configmaps")])?;
        let theft = if let Some(next) = links.get(place + 1) {
            let rule = takeover(draft.teams[teams[place + 1]], next, number + place);
            grant(draft, name, &format!("{next}-promoter"), rule)?;
            Theft::Neither
        } else {
            draft.bind(&format!("release-{number:03}"), "platform-operator", service_account(name))?;
            Theft::Both
        };
        let nodes = &draft.any_nodes(2);
        draft.run(&Workload { name, nodes, theft, ..Workload::default() })?;
    }
    draft.expected.chains.push(links.iter().map(|link| format!("sa:{link}")).collect());
    Ok(())
}

fn team(draft: &mut Draft) -> Team {
    Team {
        restricted: draft.one_in(2),
        environment: draft.rng.choice(["production", "production", "staging", "development"]),
        card_data: draft.one_in(8),
        exempt: draft.one_in(25),
    }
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
    nodes.fill_with(|| pool + POOLS * draft.rng.usize(..draft.node_count() / POOLS));
    Ok(Some(json!({"nodeSelector": {"pool": format!("pool-{pool}")}})))
}
