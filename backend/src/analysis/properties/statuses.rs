//! The status from every foothold to every target, by the real search or by a naive one.

use std::collections::BTreeMap;

use crate::analysis::Subject;
use crate::attack::{Fact, FactId, Status};
use crate::graph::{Graph, Search};
use crate::model::{Cluster, Id, Name};

/// The keys are names, so that the tables of two clusters can be compared.
pub type StatusTable = BTreeMap<Query, Status>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Query {
    pub from: String,
    pub to: String,
}

/// Every node, pod and identity.
pub fn subjects(cluster: &Cluster) -> Vec<Subject> {
    let nodes = cluster.nodes.ids().map(Subject::Node);
    let pods = cluster.pods.ids().map(Subject::Pod);
    let identities = cluster.identities.ids().map(Subject::Identity);
    nodes.chain(pods).chain(identities).collect()
}

pub fn foothold(graph: &Graph, subject: Subject) -> FactId {
    graph.find(subject.foothold(graph)).unwrap()
}

/// Cluster admin, every subject and every Secret, by name.
pub fn targets(cluster: &Cluster, graph: &Graph) -> Vec<(String, FactId)> {
    let mut targets = vec![(Name::ClusterAdmin.to_string(), Fact::ClusterAdmin)];
    for subject in subjects(cluster) {
        targets.push((subject.name(cluster).to_string(), subject.target(graph)));
    }
    for secret in cluster.secrets.ids() {
        targets.push((cluster.secret_title(secret), Fact::Secret(secret)));
    }
    targets.into_iter().map(|(name, fact)| (name, graph.find(fact).unwrap())).collect()
}

/// `statuses_from` gives the status of each fact from one foothold.
fn table(cluster: &Cluster, graph: &Graph, mut statuses_from: impl FnMut(FactId) -> Vec<Status>) -> StatusTable {
    let targets = targets(cluster, graph);
    let mut table = StatusTable::new();
    for subject in subjects(cluster) {
        let from = subject.name(cluster).to_string();
        let statuses = statuses_from(foothold(graph, subject));
        for (to, fact) in &targets {
            table.insert(Query { from: from.clone(), to: to.clone() }, statuses[fact.index()]);
        }
    }
    table
}

pub fn naive_table(cluster: &Cluster, graph: &Graph) -> StatusTable {
    table(cluster, graph, |foothold| naive_statuses(graph, &[foothold]))
}

pub fn search_table(cluster: &Cluster, graph: &Graph) -> StatusTable {
    search_table_without(cluster, Search::new(graph, None), |_| false)
}

/// No path leads through a fact that is `excluded`.
pub fn search_table_without(cluster: &Cluster, mut search: Search<'_>, excluded: impl Fn(Fact) -> bool) -> StatusTable {
    let graph = search.graph;
    table(cluster, graph, |foothold| {
        search.run_to_end(&[foothold], Status::Blocked, |fact| !excluded(graph.fact(fact)));
        graph.facts().map(|(fact, _)| search.reached(fact).map_or(Status::None, |reached| reached.status)).collect()
    })
}

/// The reference for [`Search`]: applies every step until nothing changes, with no costs and no pruning.
pub fn naive_statuses(graph: &Graph, footholds: &[FactId]) -> Vec<Status> {
    let mut statuses = vec![Status::None; graph.facts().len()];
    for round in [Status::Open, Status::Possible, Status::Blocked] {
        let mut new_facts = footholds.to_vec();
        if round == Status::Blocked {
            let guards = graph.facts().filter(|(_, fact)| matches!(fact, Fact::GuardOff(_)));
            new_facts.extend(guards.map(|(id, _)| id));
        }
        while !new_facts.is_empty() {
            for fact in new_facts.drain(..) {
                statuses[fact.index()] = statuses[fact.index()].min(round);
            }
            let is_held = |fact: &FactId| statuses[fact.index()] != Status::None;
            for (id, step) in graph.steps.iter() {
                let is_usable = step.precondition.is_none() || round != Status::Open;
                if is_usable && step.needs.iter().all(is_held) {
                    new_facts.extend(graph.gives(id).filter(|fact| !is_held(fact)));
                }
            }
        }
    }
    statuses
}

/// Checks each query of `expected`. `agree` is given the expected status and then the actual one.
pub fn compare(
    expected: &StatusTable,
    actual: &StatusTable,
    agree: impl Fn(Status, Status) -> bool,
) -> Result<(), String> {
    let mut differences = Vec::new();
    for (query, &expected) in expected {
        let Query { from, to } = query;
        match actual.get(query) {
            Some(&actual) if agree(expected, actual) => {}
            Some(actual) => differences.push(format!("{from} to {to} is {actual}, and not {expected}")),
            None => differences.push(format!("{from} to {to} is missing")),
        }
    }
    match differences.len() {
        0 => Ok(()),
        count => Err(format!("{count} statuses differ:\n  {}", differences[..count.min(8)].join("\n  "))),
    }
}
