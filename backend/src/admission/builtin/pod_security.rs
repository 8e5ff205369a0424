//! Pod Security admission: which level a namespace enforces, and which pod it checks for a request.

use serde::Deserialize;
use serde_json::Value;

use super::pod_standards::{Level, breaches, summary};
use crate::admission::cache::reads::Reads;
use crate::admission::{Guard, PatchType, Request, Verdict};
use crate::authz::resource::PODS;
use crate::authz::{Resource, Verb};
use crate::model::pod_spec::PodSpec;
use crate::model::{Cluster, Kind, Labels, NamespaceId, Version};

pub const ENFORCE: &str = "pod-security.kubernetes.io/enforce";
const ENFORCE_VERSION: &str = "pod-security.kubernetes.io/enforce-version";

fn level(cluster: &Cluster, namespace: NamespaceId) -> Option<Level> {
    match cluster.namespaces[namespace].labels.get(ENFORCE)?.as_str() {
        "privileged" => None,
        "baseline" => Some(Level::Baseline),
        // The API server treats a level that it does not know as the strictest.
        _ => Some(Level::Restricted),
    }
}

/// A level, and the version that it is pinned to.
pub type Standard = (Level, Option<Version>);

pub fn standard(cluster: &Cluster, namespace: NamespaceId) -> Option<Standard> {
    let pinned = cluster.namespaces[namespace].labels.get(ENFORCE_VERSION).and_then(|version| Version::parse(version));
    Some((level(cluster, namespace)?, pinned))
}

/// What it reads besides the pod.
pub fn reads(reads: &mut Reads) {
    for label in [ENFORCE, ENFORCE_VERSION] {
        reads.whole_at(&["namespaceObject", "metadata", "labels", label]);
    }
}

fn template_pointer(resource: Resource) -> Option<&'static str> {
    Kind::CONTROLLERS.into_iter().find(|&kind| Resource::of(kind) == resource)?.template_pointer()
}

pub fn watches(cluster: &Cluster, resource: Resource, namespace: NamespaceId) -> bool {
    (resource == PODS || resource == PODS.sub("ephemeralcontainers") || template_pointer(resource).is_some())
        && level(cluster, namespace).is_some()
}

pub fn evaluate(cluster: &Cluster, request: &Request, namespace: NamespaceId) -> Option<Verdict> {
    level(cluster, namespace)?;
    evaluate_pod(cluster, namespace, &resulting_pod(cluster, request, namespace)?)
}

pub fn evaluate_pod(cluster: &Cluster, namespace: NamespaceId, pod: &PodSpec) -> Option<Verdict> {
    evaluate_annotated(cluster, namespace, pod, &Labels::new())
}

/// An AppArmor profile may be set by an annotation.
pub fn evaluate_annotated(
    cluster: &Cluster,
    namespace: NamespaceId,
    pod: &PodSpec,
    annotations: &Labels,
) -> Option<Verdict> {
    let (level, pinned) = standard(cluster, namespace)?;
    // A server knows no standard newer than itself.
    let version = pinned.into_iter().chain(cluster.control_plane.version).min();
    let broken = summary(&breaches(pod, annotations, level, version.unwrap_or(Version(u32::MAX))));
    let standard = pinned.map_or(level.to_string(), |version| format!("{level}:v{version}"));
    let message = match broken.as_slice() {
        [] => format!("the pod meets the level `{standard}`"),
        broken => format!("the level `{standard}` forbids {}", broken.join(", ")),
    };
    Some(Verdict::certain(Guard::PodSecurity(namespace), broken.is_empty(), message))
}

/// The pod that is checked because of the request. A controller is admitted whatever its template, but its pods are
/// checked in turn. A new image or container has the whole of a running pod checked again.
fn resulting_pod(cluster: &Cluster, request: &Request, namespace: NamespaceId) -> Option<PodSpec> {
    let body = request.body.as_ref()?;
    let read = |spec: &Value| PodSpec::deserialize(spec).ok();
    if let Some(pointer) = template_pointer(request.resource) {
        let pointer = format!("{pointer}/spec");
        return match request.patch_type {
            PatchType::Json => read(&body.as_array()?.iter().find(|change| change["path"] == *pointer)?["value"]),
            _ => read(body.pointer(&pointer)?),
        };
    }
    if request.resource != PODS && request.resource != PODS.sub("ephemeralcontainers") {
        return None;
    }
    let sent = read(body.get("spec")?)?;
    if request.verb != Verb::Create
        && let Some(existing) = request.name.as_deref().and_then(|name| cluster.pod(namespace, name))
    {
        let mut pod = (*cluster.pods[existing].spec).clone();
        pod.ephemeral_containers.extend(sent.ephemeral_containers);
        return Some(pod);
    }
    Some(sent)
}
