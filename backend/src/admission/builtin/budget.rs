//! Disruption budgets, which the API server consults for evictions and for nothing else.

use crate::admission::{Guard, Request, Verdict};
use crate::authz::Resource;
use crate::authz::resource::PODS;
use crate::model::{Amount, Budget, BudgetId, Cluster, NamespaceId, Phase, Pod};

const EVICTION: Resource = PODS.sub("eviction");

/// The counts in a budget's status.
struct Counts {
    healthy: i64,
    desired: i64,
    disruptions_allowed: i64,
}

pub fn watches(cluster: &Cluster, resource: Resource, namespace: NamespaceId) -> bool {
    resource == EVICTION && !cluster.namespaces[namespace].budgets.is_empty()
}

pub fn evaluate(cluster: &Cluster, request: &Request, namespace: NamespaceId) -> Vec<Verdict> {
    if request.resource != EVICTION {
        return Vec::new();
    }
    let Some(pod) = request.name.as_deref().and_then(|name| cluster.pod(namespace, name)) else { return Vec::new() };
    let pod = &cluster.pods[pod];
    if pod.is_finished() || pod.terminating || pod.phase == Phase::Pending {
        return Vec::new();
    }
    let mut budgets = cluster.namespaces[namespace].budgets.iter().filter(|&&id| covers(&cluster.budgets[id], pod));
    let Some(&first) = budgets.next() else { return Vec::new() };
    let mut verdicts = vec![decide(cluster, first, pod)];
    for &further in budgets {
        let message = "the API server evicts no pod that has several budgets".to_owned();
        verdicts.push(Verdict::certain(Guard::Budget(further), false, message));
    }
    verdicts
}

fn covers(budget: &Budget, pod: &Pod) -> bool {
    budget.spec.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
}

fn decide(cluster: &Cluster, id: BudgetId, pod: &Pod) -> Verdict {
    let budget = &cluster.budgets[id];
    let status = &budget.status;
    let Counts { healthy, desired, disruptions_allowed } = match status.disruptions_allowed {
        Some(disruptions_allowed) => {
            Counts { healthy: status.current_healthy, desired: status.desired_healthy, disruptions_allowed }
        }
        None => computed_counts(cluster, budget),
    };
    let always_allows_unhealthy = budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow";
    if !pod.ready && (always_allows_unhealthy || (desired > 0 && healthy >= desired)) {
        let message = "the pod is not ready, so it does not count against the budget".to_owned();
        return Verdict::certain(Guard::Budget(id), true, message);
    }
    let message =
        format!("it allows {disruptions_allowed} disruptions: {healthy} pods are healthy, and it wants {desired}");
    Verdict::certain(Guard::Budget(id), disruptions_allowed > 0, message)
}

/// What the disruption controller would write into the status of a budget that comes from a manifest.
fn computed_counts(cluster: &Cluster, budget: &Budget) -> Counts {
    let mut expected = 0;
    let mut healthy = 0;
    for &workload in &cluster.namespaces[budget.namespace].workloads {
        let workload = &cluster.workloads[workload];
        let pods = workload.pods.iter().map(|&pod| &cluster.pods[pod]);
        for pod in pods.filter(|pod| covers(budget, pod) && !pod.is_finished()) {
            // A pod that is only inferred from a template stands for all the workload's replicas.
            let stands_for = if pod.object.is_none() && pod.node.is_none() { workload.replicas } else { 1 };
            expected += stands_for;
            healthy += if pod.ready { stands_for } else { 0 };
        }
    }
    let count = |amount: &Amount| match amount {
        Amount::Count(count) => *count,
        Amount::Percent(text) => {
            let percent = text.trim_end_matches('%').parse::<i64>().unwrap_or(0);
            // The controller rounds up.
            percent.saturating_mul(expected).saturating_add(99) / 100
        }
    };
    let desired = match (&budget.spec.max_unavailable, &budget.spec.min_available) {
        (Some(unavailable), _) => expected.saturating_sub(count(unavailable)).max(0),
        (None, available) => available.as_ref().map_or(0, count),
    };
    Counts { healthy, desired, disruptions_allowed: healthy.saturating_sub(desired).max(0) }
}
