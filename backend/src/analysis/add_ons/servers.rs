//! Finds the workloads that the API server calls: admission webhooks and aggregated APIs.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::AddOnReason;
use crate::model::{Cluster, Kind, Labels, NamespaceId, Selector, WorkloadId};

pub struct Server {
    pub namespace: NamespaceId,
    /// Empty when the snapshot lacks the Service or what it selects.
    pub workloads: Vec<WorkloadId>,
    pub reason: AddOnReason,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct ServiceReference {
    namespace: String,
    name: String,
}

pub fn find(cluster: &Cluster) -> Vec<Server> {
    let mut services = BTreeMap::new();
    let mut add = |reference: &Value, reason: AddOnReason| {
        if let Ok(reference) = ServiceReference::deserialize(reference) {
            services.entry(reference).or_insert(reason);
        }
    };
    for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
        for (_, configuration) in cluster.all("admissionregistration.k8s.io", kind) {
            for webhook in configuration.to_value()["webhooks"].as_array().into_iter().flatten() {
                add(&webhook["clientConfig"]["service"], AddOnReason::ServesWebhook);
            }
        }
    }
    for (_, api) in cluster.all("apiregistration.k8s.io", "APIService") {
        add(&api.to_value()["spec"]["service"], AddOnReason::ServesApi);
    }

    let server = |(service, reason): (ServiceReference, AddOnReason)| {
        let namespace = cluster.namespace(&service.namespace)?;
        let workloads = selected_workloads(cluster, namespace, &service).unwrap_or_default();
        Some(Server { namespace, workloads, reason })
    };
    services.into_iter().filter_map(server).collect()
}

fn selected_workloads(
    cluster: &Cluster,
    namespace: NamespaceId,
    service: &ServiceReference,
) -> Option<Vec<WorkloadId>> {
    let service = cluster.find(Kind::Service, &service.namespace, &service.name)?;
    let labels = Labels::deserialize(&cluster.objects[service].to_value()["spec"]["selector"]).ok()?;
    // Unlike other selectors, a Service's selects nothing when it is empty.
    if labels.is_empty() {
        return None;
    }
    let selector = Selector::of(labels);
    let workloads = cluster.namespaces[namespace].workloads.iter().copied();
    Some(workloads.filter(|&workload| selector.matches(&cluster.workloads[workload].labels)).collect())
}
