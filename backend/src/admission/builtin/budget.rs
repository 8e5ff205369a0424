//! Disruption budgets, which the API server consults for evictions and for nothing else.

use crate::admission::{Guard, Request, Verdict};
use crate::authz::Resource;
use crate::authz::resource::PODS;
use crate::model::{Amount, Budget, BudgetId, Cluster, NamespaceId, Phase, Pod};

const EVICTION: Resource = PODS.sub("eviction");

pub fn watches(cluster: &Cluster, resource: Resource, namespace: NamespaceId) -> bool {
    resource == EVICTION && !cluster.namespaces[namespace].budgets.is_empty()
}

pub fn evaluate(cluster: &Cluster, request: &Request, namespace: NamespaceId) -> Vec<Verdict> {
    let evicted = request.name.as_deref().filter(|_| request.resource == EVICTION);
    let Some(pod) = evicted.and_then(|name| cluster.pod(namespace, name)).map(|pod| &cluster.pods[pod]) else {
        return Vec::new();
    };
    if pod.is_finished() || pod.terminating || pod.phase == Phase::Pending {
        return Vec::new();
    }
    let budgets = cluster.namespaces[namespace].budgets.iter().filter(|&&id| covers(&cluster.budgets[id], pod));
    let verdict = |(index, &id)| match index {
        0 => decide(cluster, id, pod),
        _ => Verdict::certain(
            Guard::Budget(id),
            false,
            "the API server evicts no pod that has several budgets".to_owned(),
        ),
    };
    budgets.enumerate().map(verdict).collect()
}

fn covers(budget: &Budget, pod: &Pod) -> bool {
    budget.spec.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
}

fn decide(cluster: &Cluster, id: BudgetId, pod: &Pod) -> Verdict {
    let (guard, budget) = (Guard::Budget(id), &cluster.budgets[id]);
    let (healthy, desired, allowed) = match budget.status.disruptions_allowed {
        Some(allowed) => (budget.status.current_healthy, budget.status.desired_healthy, allowed),
        None => allowance(cluster, budget),
    };
    let lenient = budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow";
    if !pod.ready && (lenient || (desired > 0 && healthy >= desired)) {
        return Verdict::certain(
            guard,
            true,
            "the pod is not ready, so it does not count against the budget".to_owned(),
        );
    }
    Verdict::certain(
        guard,
        allowed > 0,
        format!("it allows {allowed} disruptions: {healthy} pods are healthy, and it wants {desired}"),
    )
}

/// What the disruption controller would write into the status of a budget that comes from a manifest.
fn allowance(cluster: &Cluster, budget: &Budget) -> (i64, i64, i64) {
    let (mut expected, mut healthy) = (0, 0);
    for &workload in &cluster.namespaces[budget.namespace].workloads {
        let workload = &cluster.workloads[workload];
        let pods = workload.pods.iter().map(|&pod| &cluster.pods[pod]);
        for pod in pods.filter(|pod| covers(budget, pod) && !pod.is_finished()) {
            let stands_for = if pod.object.is_none() && pod.node.is_none() { workload.replicas } else { 1 };
            expected += stands_for;
            healthy += if pod.ready { stands_for } else { 0 };
        }
    }
    let count = |amount: &Amount| match amount {
        Amount::Count(count) => *count,
        Amount::Percent(text) => {
            text.trim_end_matches('%').parse::<i64>().unwrap_or(0).saturating_mul(expected).saturating_add(99) / 100
        }
    };
    let desired = match (&budget.spec.max_unavailable, &budget.spec.min_available) {
        (Some(unavailable), _) => expected.saturating_sub(count(unavailable)).max(0),
        (None, available) => available.as_ref().map_or(0, count),
    };
    (healthy, desired, healthy.saturating_sub(desired).max(0))
}
