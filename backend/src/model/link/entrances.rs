//! Marks the workloads behind a LoadBalancer, a NodePort, an external address or an Ingress.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::model::Cluster;
use crate::model::kind::Kind;
use crate::model::manifest::{Manifest, ServiceSpec};
use crate::model::model::{Manifests, NamespaceId, ObjectId, Pod, WorkloadId};
use crate::model::selector::Labels;

pub(super) fn link(cluster: &mut Cluster, manifests: &Manifests) {
    for (namespace, entrances) in entrances(cluster, manifests) {
        for (workload, entrance) in behind(cluster, namespace, &entrances) {
            cluster.workloads[workload].exposed_by.get_or_insert(entrance);
        }
    }
}

/// Each namespace's ways in, with the selector of each Service that they lead to.
fn entrances<'a>(cluster: &Cluster, manifests: &'a Manifests) -> BTreeMap<NamespaceId, Vec<(ObjectId, &'a Labels)>> {
    let service = |id: ObjectId| match &manifests[id] {
        Manifest::Service(service) => Some(&service.spec),
        _ => None,
    };
    let is_external = |spec: &ServiceSpec| {
        matches!(spec.r#type.as_str(), "LoadBalancer" | "NodePort") || !spec.external_ips.is_empty()
    };
    let mut entrances: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (id, manifest) in manifests.iter() {
        let scope = &cluster.objects[id].key.namespace;
        let services = match manifest {
            Manifest::Service(service) if is_external(&service.spec) => vec![&service.spec],
            Manifest::Ingress(backends) => {
                backends.iter().filter_map(|name| service(cluster.find(Kind::Service, scope, name)?)).collect()
            }
            _ => continue,
        };
        let Some(namespace) = cluster.namespace(scope) else { continue };
        entrances.entry(namespace).or_default().extend(services.into_iter().map(|service| (id, &service.selector)));
    }
    entrances
}

/// A Service with an empty selector has no pods.
fn behind(cluster: &Cluster, namespace: NamespaceId, entrances: &[(ObjectId, &Labels)]) -> Vec<(WorkloadId, ObjectId)> {
    let mut labelled: FxHashMap<(&String, &String), Vec<&Pod>> = FxHashMap::default();
    for &workload in &cluster.namespaces[namespace].workloads {
        let pods = &cluster.workloads[workload].pods;
        for alike in pods.chunk_by(|&one, &next| cluster.pods[one].labels == cluster.pods[next].labels) {
            let pod = &cluster.pods[alike[0]];
            pod.labels.iter().for_each(|label| labelled.entry(label).or_default().push(pod));
        }
    }
    let mut behind = Vec::new();
    for &(entrance, selector) in entrances {
        let candidates = selector.iter().map(|label| labelled.get(&label).map_or(&[][..], Vec::as_slice));
        let fewest = candidates.min_by_key(|pods| pods.len()).unwrap_or_default().iter();
        let selected = fewest.filter(|pod| selector.iter().all(|(key, value)| pod.labels.get(key) == Some(value)));
        behind.extend(selected.map(|pod| (pod.workload, entrance)));
    }
    behind
}
