//! Blast radii equal those of an exhaustive search, and are what the tree of a foothold's reach lists.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::manifests;
use super::statuses::foothold;
use super::without_policies::cluster;
use crate::analysis::query::Limits;
use crate::analysis::{Analysis, BlastRadius, Settings, Subject};
use crate::attack::{Fact, FactId, Status};
use crate::graph::{Graph, Search, StartSet};
use crate::model::{Id, Name, Principal};

/// Takes every step until no fact gets any nearer. Cluster admin leads nowhere.
fn exhaustive(graph: &Graph, start: FactId, weakest: Status, max_steps: u32) -> Vec<FactId> {
    let mut depths: Vec<Option<u32>> = vec![None; graph.facts().len()];
    depths[start.index()] = Some(0);
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (id, step) in graph.steps.iter().filter(|(_, step)| weakest > Status::Open || step.precondition.is_none()) {
            let depth_of = |need: FactId| depths[need.index()].filter(|_| graph.fact(need) != Fact::ClusterAdmin);
            let Some(deepest) = graph.needs(id).try_fold(0, |deepest, need| Some(depth_of(need)?.max(deepest))) else {
                continue;
            };
            let depth = deepest + step.variant().map_or(0, |variant| variant.weight);
            for given in graph.gives(id).filter(|_| depth <= max_steps || !step.escalates()) {
                if depths[given.index()].is_none_or(|known| depth < known) {
                    depths[given.index()] = Some(depth);
                    has_changed = true;
                }
            }
        }
    }
    graph.facts().map(|(id, _)| id).filter(|id| depths[id.index()].is_some()).collect()
}

fn expected_radius(analysis: &Analysis, subject: Subject) -> BlastRadius {
    let Analysis { cluster, graph, .. } = analysis;
    let start = foothold(graph, subject);
    let goal = graph.find(Fact::ClusterAdmin).unwrap();
    let facts = match Search::new(graph, Some(&graph.distances(&[goal]))).run(&[start], goal, &[]) {
        Some(admin) if admin.status == Status::Open => exhaustive(graph, start, Status::Open, admin.depth - 1),
        Some(admin) if admin.status == Status::Possible => {
            let shorter = exhaustive(graph, start, Status::Possible, admin.depth - 1);
            [exhaustive(graph, start, Status::Open, u32::MAX), shorter].concat()
        }
        _ => exhaustive(graph, start, Status::Possible, u32::MAX),
    };
    let (mut accounts, mut namespaces) = (BTreeSet::new(), BTreeSet::new());
    let (mut nodes, mut secrets) = (BTreeSet::new(), BTreeSet::new());
    for fact in facts.into_iter().map(|id| graph.fact(id)) {
        match fact {
            Fact::Credential(id) | Fact::Identity(id) if cluster.identities[id].namespace.is_some() => {
                accounts.insert(id)
            }
            Fact::Node(id) => nodes.insert(id),
            Fact::Secret(id) => secrets.insert(id),
            Fact::Pod(_) => true,
            _ => continue,
        };
        namespaces.extend(fact.targets(cluster).namespace);
    }
    BlastRadius { accounts: accounts.len(), namespaces: namespaces.len(), nodes: nodes.len(), secrets: secrets.len() }
}

/// The ServiceAccounts, nodes and Secrets in the tree, with its root.
fn listed(analysis: &Analysis, subject: Subject) -> [usize; 3] {
    let root = subject.name(&analysis.cluster);
    let tree = analysis.reach(std::slice::from_ref(&root), &[], &Limits::default()).unwrap();
    assert_eq!(tree.blast, Some(expected_radius(analysis, subject)), "{root}");
    let unblocked = tree.branches.iter().filter(|branch| branch.link.status < Status::Blocked);
    let names: Vec<&Name> = unblocked.flat_map(|branch| &branch.members).chain([&root]).collect();
    let count = |is_kind: fn(&Name) -> bool| names.iter().filter(|name| is_kind(name)).count();
    [
        count(|name| matches!(name, Name::Identity(Principal::Account { .. }))),
        count(|name| matches!(name, Name::Node(_))),
        count(|name| matches!(name, Name::Secret { .. })),
    ]
}

fn radii(analysis: &Analysis) -> Vec<(Subject, BlastRadius)> {
    let exposure = analysis.exposure();
    let nodes = exposure.node_blast.iter().map(|(node, &blast)| (Subject::Node(node), blast));
    exposure.rows.iter().map(|row| (row.subject, row.blast)).chain(nodes).collect()
}

fn assert_is_exact(analysis: &Analysis, subject: Subject, blast: BlastRadius) {
    let name = subject.name(&analysis.cluster);
    assert_eq!(blast, expected_radius(analysis, subject), "{name}");
    assert_eq!([blast.accounts, blast.nodes, blast.secrets], listed(analysis, subject), "{name}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_blast_radius_is_that_of_an_exhaustive_search_and_of_the_tree(objects in cluster()) {
        let analysis = Analysis::new(manifests::import(&objects), Settings::default());
        for (subject, blast) in radii(&analysis) {
            assert_is_exact(&analysis, subject, blast);
        }
    }
}

const RBAC: &str = "rbac.authorization.k8s.io";

fn account(namespace: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": namespace, "name": name}})
}

/// A Role with one rule, bound to a ServiceAccount of `apps`.
fn grant(namespace: &str, to: &str, rule: Value) -> [Value; 2] {
    let metadata = json!({"namespace": namespace, "name": to});
    let subjects = json!([{"kind": "ServiceAccount", "namespace": "apps", "name": to}]);
    let role = json!({"apiGroup": RBAC, "kind": "Role", "name": to});
    let version = format!("{RBAC}/v1");
    [
        json!({"apiVersion": version, "kind": "Role", "metadata": metadata, "rules": [rule]}),
        json!({"apiVersion": version, "kind": "RoleBinding", "metadata": metadata, "roleRef": role, "subjects": subjects}),
    ]
}

/// Every `app-N` leads to all the others, and through `app-1` to cluster admin. Every seventh reads a Secret.
#[test]
fn blast_radii_are_exact_for_more_footholds_than_share_one_sweep() {
    let apps = StartSet::CAPACITY + 44;
    let tokens = json!({"apiGroups": [""], "resources": ["serviceaccounts/token"], "verbs": ["create"]});
    let mut objects = vec![account("kube-system", "admin"), account("vault", "default")];
    for app in (0..apps).map(|number| format!("app-{number}")) {
        objects.push(account("apps", &app));
        objects.extend(grant("apps", &app, tokens.clone()));
    }
    for number in (0..apps).step_by(7) {
        let name = format!("key-{number}");
        let reads = json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": [name], "verbs": ["get"]});
        objects.extend(grant("vault", &format!("app-{number}"), reads));
        objects.push(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "vault", "name": name}}));
    }
    objects.extend(grant("kube-system", "app-1", tokens));
    let version = format!("{RBAC}/v1");
    objects.push(json!({"apiVersion": version, "kind": "ClusterRole", "metadata": {"name": "root"},
        "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]}));
    objects.push(json!({"apiVersion": version, "kind": "ClusterRoleBinding", "metadata": {"name": "root"},
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "root"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "kube-system", "name": "admin"}]}));

    let analysis = Analysis::new(manifests::import(&objects), Settings::default());
    let radii = radii(&analysis);
    assert!(radii.len() > apps);
    let distinct: BTreeSet<usize> = radii.iter().map(|(_, blast)| blast.secrets).collect();
    assert_eq!(distinct, BTreeSet::from([0, apps.div_ceil(7)]));
    for &(subject, blast) in radii.iter().step_by(9) {
        assert_is_exact(&analysis, subject, blast);
    }
}
