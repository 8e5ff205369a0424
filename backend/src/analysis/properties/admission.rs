//! Classes, caches and limits are only there for speed, so no status may depend on them.

use serde_json::{Value, json};

use super::manifests::{self, object};
use super::runner::{Analysed, Case, check};
use super::statuses::{Query, StatusTable, compare, naive_table, search_table, search_table_without};
use super::with_policies::rename;
use crate::attack::{Fact, StepTargets};
use crate::graph::Search;
use crate::model::Cluster;

fn statuses(analysed: &Analysed) -> StatusTable {
    search_table(&analysed.cluster, &analysed.graph)
}

fn fast_mode_equals_reference(case: &Case) -> Result<(), String> {
    let fast = case.analysed();
    let reference = naive_table(&fast.cluster, &fast.reference_graph());
    compare(&with_any_replica_as_target(fast, &reference), &statuses(fast), |reference, fast| reference == fast)
        .map_err(|error| format!("in the fast mode, {error}"))
}

/// As a target, a pod means that pod or any replica that gives away the same: see `Fact::Pod`. The reference mode
/// keeps replicas apart, so its answer to that question is the strongest of their statuses.
fn with_any_replica_as_target(fast: &Analysed, reference: &StatusTable) -> StatusTable {
    let Analysed { cluster, graph, .. } = fast;
    let mut table = reference.clone();
    for pod in cluster.pods.ids() {
        let pod_name = cluster.pod_name(pod).to_string();
        for replica in cluster.pods.ids().filter(|&other| graph.pod(other) == graph.pod(pod)) {
            let replica_name = cluster.pod_name(replica).to_string();
            for (query, status) in table.iter_mut().filter(|(query, _)| query.to == pod_name) {
                let to_replica = Query { from: query.from.clone(), to: replica_name.clone() };
                *status = reference[&to_replica].min(*status);
            }
        }
    }
    table
}

fn renaming_changes_nothing(case: &Case) -> Result<(), String> {
    let mut expected = StatusTable::new();
    for (Query { from, to }, status) in statuses(case.analysed()) {
        expected.insert(Query { from: rename(&from), to: rename(&to) }, status);
    }
    let rename_object = |object: &Value| serde_json::from_str(&rename(&object.to_string())).unwrap();
    let renamed = Case::new(case.seed, case.objects.iter().map(rename_object).collect());
    compare(&expected, &statuses(renamed.analysed()), |before, after| before == after)
        .map_err(|error| format!("after the renaming, {error}"))
}

/// A node, a namespace and a ServiceAccount of this name, to which no policy, binding or workload refers.
fn unrelated_objects(name: &str, cluster: &Cluster) -> Vec<Value> {
    // No workload tolerates the taint. Otherwise the node would be one more place for a victim's pod to go to.
    let taint = json!({"key": "reserved", "effect": "NoSchedule"});
    let node = object("v1", "Node", "", name, json!({"spec": {"taints": [taint]}}));
    let mut objects = vec![node, manifests::namespace(name, "privileged")];
    if let Some(namespace) = cluster.namespaces.rows().max_by_key(|namespace| namespace.accounts.len()) {
        objects.push(manifests::service_account(&namespace.name, name));
    }
    objects
}

/// Even an unrelated object can be of use: an attacker may take the node, run a pod in the namespace, or act as the
/// ServiceAccount. So the property has two halves: no path is lost, and each new path makes use of a new object.
fn unrelated_objects_change_nothing(case: &Case) -> Result<(), String> {
    let before = case.analysed();
    // The first member of a class tends to represent it, so the new name sorts either first or last.
    let name = if case.seed % 4 == 3 { "zz-unrelated" } else { "aa-unrelated" };
    let larger = Case::new(case.seed, [case.objects.clone(), unrelated_objects(name, &before.cluster)].concat());
    let after = larger.analysed();
    let expected = statuses(before);
    compare(&expected, &statuses(after), |before, after| after <= before)
        .map_err(|error| format!("the objects named `{name}` take a path away: {error}"))?;
    compare(&expected, &statuses_without_using(after, name), |before, after| after >= before)
        .map_err(|error| format!("the objects named `{name}` add a path that does not use them: {error}"))
}

/// The statuses by the paths that use no node, namespace or ServiceAccount of this name.
fn statuses_without_using(analysed: &Analysed, name: &str) -> StatusTable {
    let cluster = &analysed.cluster;
    let is_about_it = |targets: StepTargets| {
        targets.node.is_some_and(|node| cluster.nodes[node].name == name)
            || targets.namespace.is_some_and(|namespace| cluster.namespaces[namespace].name == name)
            || targets.identity.is_some_and(|identity| cluster.identity_name(identity).to_string().contains(name))
    };
    let mut search = Search::new(&analysed.graph, None);
    search.avoid(|step| is_about_it(step.targets));
    search_table_without(cluster, search, |fact| match fact {
        Fact::CreatesPods(namespace, ..) => is_about_it(StepTargets::namespace(namespace)),
        _ => is_about_it(fact.targets(cluster)),
    })
}

#[test]
fn the_fast_mode_equals_the_reference_mode() {
    check(fast_mode_equals_reference);
}

#[test]
fn a_consistent_renaming_changes_no_status() {
    check(renaming_changes_nothing);
}

#[test]
fn an_unrelated_object_changes_no_other_status() {
    check(unrelated_objects_change_nothing);
}
