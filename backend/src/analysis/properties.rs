//! Seeded properties of the whole analysis, on small random clusters.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{Analysis, Settings, Subject};
use crate::attack::{Fact, FactId, Status};
use crate::graph::{Graph, Search, Seed};
use crate::import::{Overlay, RawObject};
use crate::model::{Id, Name, Origin};
use crate::path::RawPath;

const NAMESPACES: [&str; 3] = ["kube-system", "a", "b"];
const ACCOUNTS: [&str; 2] = ["x", "y"];
const NODES: [&str; 3] = ["n0", "n1", "n2"];
const LABELS: [&str; 3] = ["pool", "node-restriction.kubernetes.io/pool", "node-role.kubernetes.io/control-plane"];
const NAMES: [&str; 9] = ["x", "n0", "n1", "w0", "w0-0", "w1-0", "r0", "token", "cluster-admin"];
const KINDS: [(&str, &str); 5] = [
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("batch/v1", "Job"),
    ("v1", "ReplicationController"),
];

/// Each is `VERB RESOURCE`, in any API group.
const POWERS: [&str; 46] = [
    "create pods",
    "patch pods",
    "delete pods",
    "deletecollection pods",
    "create pods/eviction",
    "update pods/status",
    "create pods/binding",
    "create bindings",
    "get pods/exec",
    "patch pods/ephemeralcontainers",
    "patch nodes",
    "update nodes/status",
    "delete nodes",
    "deletecollection nodes",
    "get nodes/proxy",
    "patch */scale",
    "create jobs",
    "update deployments",
    "patch daemonsets",
    "create secrets",
    "list secrets",
    "patch secrets",
    "create serviceaccounts/token",
    "create serviceaccounts",
    "impersonate serviceaccounts",
    "impersonate users",
    "impersonate groups",
    "bind clusterroles",
    "escalate clusterroles",
    "patch clusterroles",
    "create clusterroles",
    "create rolebindings",
    "create clusterrolebindings",
    "patch clusterrolebindings",
    "* roles",
    "delete clusterroles",
    "patch jobs",
    "patch namespaces",
    "delete poddisruptionbudgets",
    "create certificatesigningrequests",
    "update */approval",
    "approve signers",
    "create persistentvolumes",
    "create persistentvolumeclaims",
    "create mutatingwebhookconfigurations",
    "patch configmaps",
];

fn object(api_version: &str, kind: &str, namespace: &str, name: &str, content: Value) -> Value {
    let mut object =
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}});
    json_patch::merge(&mut object, &content);
    object
}

#[derive(Clone, Debug)]
struct Grant {
    subject: Value,
    namespace: Option<&'static str>,
    rules: Vec<(&'static str, Option<&'static str>)>,
}

impl Grant {
    fn objects(&self, name: &str) -> [Value; 2] {
        let rule = |(power, name): &(&str, Option<&str>)| {
            let (verb, resource) = power.split_once(' ').unwrap();
            json!({"apiGroups": ["*"], "resources": [resource], "verbs": [verb], "resourceNames": name.as_slice()})
        };
        let (rbac, kind) = (
            "rbac.authorization.k8s.io/v1",
            if self.namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" },
        );
        let binding = json!({"roleRef": {"kind": "ClusterRole", "name": name}, "subjects": [self.subject]});
        [
            object(rbac, "ClusterRole", "", name, json!({"rules": self.rules.iter().map(rule).collect::<Vec<_>>()})),
            object(rbac, kind, self.namespace.unwrap_or_default(), name, binding),
        ]
    }
}

fn grant() -> impl Strategy<Value = Grant> {
    let subject = prop_oneof![
        6 => (select(&NAMESPACES), select(&ACCOUNTS)).prop_map(|(ns, name)| json!({"kind": "ServiceAccount", "namespace": ns, "name": name})),
        1 => Just(json!({"kind": "User", "name": "x"})),
        1 => select(&["system:nodes", "system:authenticated", "system:serviceaccounts:a"]).prop_map(|name| json!({"kind": "Group", "name": name})),
    ];
    let rule = (select(&POWERS), proptest::option::weighted(0.2, select(&NAMES)));
    (subject, proptest::option::weighted(0.3, select(&NAMESPACES)), proptest::collection::vec(rule, 1..4))
        .prop_map(|(subject, namespace, rules)| Grant { subject, namespace, rules })
}

fn node(name: &'static str) -> impl Strategy<Value = Value> {
    (proptest::option::weighted(0.4, select(&LABELS)), proptest::bool::weighted(0.3), proptest::bool::weighted(0.1)).prop_map(move |(label, tainted, cordoned)| {
        let taints = tainted.then(|| json!({"key": "t", "effect": "NoSchedule"}));
        let labels: serde_json::Map<_, _> = label.map(|key| (key.to_owned(), json!("v"))).into_iter().collect();
        object("v1", "Node", "", name, json!({"metadata": {"labels": labels}, "spec": {"taints": taints.as_slice(), "unschedulable": cordoned}}))
    })
}

/// A controller, and perhaps its pod and a budget.
fn workload(name: &'static str) -> impl Strategy<Value = Vec<Value>> {
    let spec = select(vec![
        json!({}),
        json!({"nodeSelector": {LABELS[0]: "v"}}),
        json!({"nodeSelector": {LABELS[1]: "v"}}),
        json!({"tolerations": [{"operator": "Exists"}]}),
        json!({"automountServiceAccountToken": false}),
        json!({"containers": [{"name": "c", "securityContext": {"privileged": true}}]}),
        json!({"volumes": [{"name": "s", "secret": {"secretName": "token"}}, {"name": "c", "configMap": {"name": "c"}}]}),
    ]);
    let placed = proptest::option::weighted(0.85, proptest::option::weighted(0.9, select(&NODES)));
    (select(&KINDS), select(&NAMESPACES), select(&ACCOUNTS), spec, placed, any::<bool>()).prop_map(move |((version, kind), ns, account, change, placed, guarded)| {
        let mut template = json!({"metadata": {"labels": {"app": name}}, "spec": {"serviceAccountName": account, "containers": [{"name": "c"}]}});
        json_patch::merge(&mut template["spec"], &change);
        let pod = placed.map(|node| {
            let mut pod = object("v1", "Pod", ns, &format!("{name}-0"), template.clone());
            pod["metadata"]["ownerReferences"] = json!([{"apiVersion": version, "kind": kind, "name": name, "controller": true}]);
            pod["spec"]["nodeName"] = json!(node);
            pod["status"] = json!({"phase": node.map_or("Pending", |_| "Running"), "conditions": [{"type": "Ready", "status": "True"}]});
            pod
        });
        let budget = json!({"spec": {"maxUnavailable": 0, "selector": {"matchLabels": {"app": name}}}});
        let budget = guarded.then(|| object("policy/v1", "PodDisruptionBudget", ns, name, budget));
        [object(version, kind, ns, name, json!({"spec": {"template": template}}))].into_iter().chain(pod).chain(budget).collect()
    })
}

fn cluster() -> impl Strategy<Value = Vec<Value>> {
    let namespace = |name| {
        select(&["privileged", "baseline", "restricted"]).prop_map(move |level| {
            object(
                "v1",
                "Namespace",
                "",
                name,
                json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}}),
            )
        })
    };
    let parts = (
        NODES.map(node),
        NAMESPACES.map(namespace),
        ["w0", "w1", "w2", "w3"].map(workload),
        proptest::collection::vec(grant(), 1..6),
    );
    parts.prop_map(|(nodes, namespaces, workloads, grants)| {
        let token = json!({"metadata": {"annotations": {"kubernetes.io/service-account.name": "y"}}, "type": "kubernetes.io/service-account-token"});
        let admin = json!({"roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}, "subjects": [{"kind": "ServiceAccount", "namespace": "b", "name": "y"}]});
        let fixed = [object("v1", "Secret", "a", "token", token), object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "", "admin", admin)];
        let accounts = NAMESPACES.into_iter().flat_map(|ns| ACCOUNTS.map(|name| object("v1", "ServiceAccount", ns, name, json!({}))));
        let grants = grants.iter().enumerate().flat_map(|(number, grant)| grant.objects(&format!("r{number}")));
        nodes.into_iter().chain(namespaces).chain(workloads.concat()).chain(fixed).chain(accounts).chain(grants).collect()
    })
}

fn analyse(objects: &[Value], restriction: bool) -> Analysis {
    let mut overlay = Overlay::default();
    for object in objects {
        overlay.add(RawObject::of(object, Origin { file: "random".into(), line: 1 })).unwrap();
    }
    Analysis::new(overlay.into(), Settings { node_restriction: Some(restriction), ..Settings::default() })
}

/// The reference for [`Search`]: applies every step until nothing changes, with no costs and no counters.
fn naive_statuses(graph: &Graph, footholds: &[FactId]) -> Vec<Status> {
    let mut statuses = vec![Status::None; graph.facts().len()];
    for round in [Status::Open, Status::Possible, Status::Blocked] {
        let waived = graph.facts().filter(|(_, fact)| round == Status::Blocked && matches!(fact, Fact::GuardOff(_)));
        let mut new: Vec<FactId> = footholds.iter().copied().chain(waived.map(|(id, _)| id)).collect();
        while !new.is_empty() {
            new.iter().for_each(|fact| statuses[fact.index()] = statuses[fact.index()].min(round));
            let held = |fact: &FactId| statuses[fact.index()] != Status::None;
            let usable = graph.steps.iter().filter(|(_, step)| step.doubt.is_none() || round != Status::Open);
            let taken = usable.filter(|(_, step)| step.needs.iter().all(held));
            new = taken.flat_map(|(id, _)| graph.gives(id)).filter(|fact| !held(fact)).collect();
        }
    }
    statuses
}

fn subjects(analysis: &Analysis) -> Vec<Subject> {
    let cluster = &analysis.cluster;
    let holders = cluster.nodes.ids().map(Subject::Node).chain(cluster.pods.ids().map(Subject::Pod));
    holders.chain(cluster.identities.ids().map(Subject::Identity)).collect()
}

/// The status from the foothold to each named thing.
fn statuses(analysis: &Analysis, from: &Name) -> Vec<(Name, Status)> {
    let (cluster, graph) = (&analysis.cluster, &analysis.graph);
    let foothold = graph.find(Subject::find(cluster, from).unwrap().foothold(graph));
    let statuses = naive_statuses(graph, foothold.as_slice());
    let targets = subjects(analysis).into_iter().map(|subject| (subject.name(cluster), subject.target(graph)));
    let targets = targets.chain([(Name::ClusterAdmin, Fact::ClusterAdmin)]);
    targets.map(|(name, fact)| (name, statuses[graph.find(fact).unwrap().index()])).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn adding_a_grant_never_removes_a_path(objects in cluster(), added in grant(), restriction in proptest::bool::weighted(0.8)) {
        let before = analyse(&objects, restriction);
        let after = analyse(&[objects, added.objects("added").to_vec()].concat(), restriction);
        for from in subjects(&before).into_iter().map(|subject| subject.name(&before.cluster)) {
            let now = statuses(&after, &from);
            for (to, was) in statuses(&before, &from) {
                let is = now.iter().find(|(name, _)| *name == to).unwrap().1;
                prop_assert!(is <= was, "{from} to {to} was {was} and is {is}");
            }
        }
    }

    #[test]
    fn the_order_of_objects_never_matters((objects, shuffled) in cluster().prop_flat_map(|objects| (Just(objects.clone()), Just(objects).prop_shuffle()))) {
        let results = |objects: &[Value]| {
            let analysis = analyse(objects, true);
            let findings: Vec<_> = analysis.findings.iter().map(|found| (found.check.id, found.subject.name(&analysis.cluster))).collect();
            let rows: Vec<_> = analysis.exposure().rows.iter().map(|row| (row.subject.name(&analysis.cluster), row.class, row.blast)).collect();
            json!([findings, rows, analysis.class_paths().collect::<Vec<_>>()])
        };
        prop_assert_eq!(results(&objects), results(&shuffled));
    }

    /// One search serves every goal in turn, which also tries its resetting.
    #[test]
    fn the_search_agrees_with_a_naive_fixed_point(objects in cluster(), picks in any::<[Index; 2]>(), restriction in proptest::bool::weighted(0.8)) {
        let analysis = analyse(&objects, restriction);
        let (graph, subjects) = (&analysis.graph, subjects(&analysis));
        let footholds = picks.map(|pick| graph.find(pick.get(&subjects).foothold(graph)).unwrap());
        let (expected, mut search) = (naive_statuses(graph, &footholds), Search::new(graph, None));
        for (goal, fact) in graph.facts() {
            let distances = graph.distances(&[goal]);
            let (plain, guided) = (search.run(&footholds, goal, &[]), Search::new(graph, Some(&distances)).run(&footholds, goal, &[]));
            prop_assert_eq!(plain.map_or(Status::None, |reached| reached.status), expected[goal.index()], "{:?}", fact);
            prop_assert_eq!(guided.map(|reached| reached.status), plain.map(|reached| reached.status), "{:?}", fact);
        }
    }

    /// A ban, even of what has no bearing on the goal, makes the search take up every node at once.
    #[test]
    fn sparing_nodes_changes_no_path(objects in cluster(), restriction in proptest::bool::weighted(0.8)) {
        let analysis = analyse(&objects, restriction);
        let (graph, subjects) = (&analysis.graph, subjects(&analysis));
        for target in subjects.iter().map(|subject| subject.target(graph)).chain([Fact::ClusterAdmin]) {
            let goal = graph.find(target).unwrap();
            let distances = graph.distances(&[goal]);
            let Some((aside, _)) = graph.facts().find(|&(fact, _)| !distances.bear_on_goal(fact)) else { continue };
            let mut search = Search::new(graph, Some(&distances));
            for foothold in subjects.iter().map(|from| graph.find(from.foothold(graph)).unwrap()).filter(|&fact| fact != aside) {
                let [spared, whole] = [&[][..], &[aside]].map(|banned| {
                    search.run(&[foothold], goal, banned);
                    RawPath::new(analysis.rbac(), &search, goal, &[]).map(|outline| outline.moves)
                });
                prop_assert_eq!(spared, whole);
            }
        }
    }

    #[test]
    fn a_blast_radius_is_what_a_sweep_that_spares_nothing_takes(objects in cluster()) {
        let analysis = analyse(&objects, true);
        let (cluster, graph) = (&analysis.cluster, &analysis.graph);
        let goal = graph.find(Fact::ClusterAdmin).unwrap();
        let distances = graph.distances(&[goal]);
        let (mut guided, mut plain) = (Search::new(graph, Some(&distances)), Search::new(graph, None));
        for row in &analysis.exposure().rows {
            let foothold = graph.find(row.subject.foothold(graph)).unwrap();
            let admin = guided.run_until(&[foothold], goal, Status::Possible);
            let (last, steps) = (admin.map_or(Status::Possible, |admin| admin.status), admin.map(|admin| admin.steps().saturating_sub(1)));
            plain.sweep(&[Seed::foothold(foothold)], last, steps, |fact, _| fact != goal);
            let taken = || plain.holdings().map(|(fact, _)| graph.fact(fact));
            let accounts: BTreeSet<_> = taken().filter_map(|fact| match fact {
                Fact::Credential(id) | Fact::Identity(id) => cluster.identities[id].namespace.map(|_| id),
                _ => None,
            }).collect();
            let nodes = taken().filter(|fact| matches!(fact, Fact::Node(_))).count();
            let secrets = taken().filter(|fact| matches!(fact, Fact::Secret(_))).count();
            prop_assert_eq!((row.blast.accounts, row.blast.nodes, row.blast.secrets), (accounts.len(), nodes, secrets), "{}", row.subject.name(cluster));
        }
    }

    #[test]
    fn a_late_seed_takes_nothing_from_a_sweep(objects in cluster(), pick in any::<Index>()) {
        let analysis = analyse(&objects, true);
        let graph = &analysis.graph;
        let near = Seed::foothold(graph.find(pick.get(&subjects(&analysis)).foothold(graph)).unwrap());
        let mut search = Search::new(graph, None);
        let mut sweep = |seeds: &[Seed]| {
            search.sweep(seeds, Status::Open, Some(3), |_, _| true);
            BTreeSet::from_iter(search.holdings().filter(|(_, reached)| reached.steps() < 3).map(|(fact, _)| fact))
        };
        let alone = sweep(&[near]);
        for &fact in &alone {
            prop_assert_eq!(&sweep(&[near, Seed { steps: 3, fact, ..near }]), &alone);
        }
    }

    #[test]
    fn every_path_can_be_told_in_order(objects in cluster(), restriction in proptest::bool::weighted(0.8)) {
        let analysis = analyse(&objects, restriction);
        let (graph, subjects) = (&analysis.graph, subjects(&analysis));
        let mut search = Search::new(graph, None);
        for (from, to) in subjects.iter().flat_map(|from| subjects.iter().map(move |to| (from, to))) {
            let [foothold, goal] = [from.foothold(graph), to.target(graph)].map(|fact| graph.find(fact).unwrap());
            search.run(&[foothold], goal, &[]);
            let Some(outline) = RawPath::new(analysis.rbac(), &search, goal, from.pod().as_slice()) else { continue };
            let path = outline.render(analysis.renderer(), Vec::new(), Name::ClusterAdmin);
            prop_assert_eq!(path.steps.iter().map(|step| step.status).max().unwrap_or(Status::Open), path.status);
            for (index, step) in path.steps.iter().enumerate() {
                prop_assert!(step.needs.iter().all(|&need| need < index));
                prop_assert!(!step.evidence.is_empty() || !step.needs.is_empty(), "{step:?} is unexplained");
                prop_assert_eq!(step.status == Status::Blocked, step.guards.iter().any(|guard| guard.verdict.to_string() == "denied"), "{:?}", step);
            }
        }
    }
}
