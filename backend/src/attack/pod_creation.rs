//! The ways to have a pod of one's own design run in a namespace.

use serde_json::{Value, json};

use super::fact::{Fact, FactId, PodCreator};
use super::offers::Offers;
use super::pod_template;
use super::request_options::NAME;
use super::step_context::StepContext;
use crate::admission::chain::guard_read_set::GuardReadSet;
use crate::admission::request::admission_request::{Operation, Target};
use crate::admission::request::api_request::Skeleton;
use crate::admission::request::controllers;
use crate::admission::{PatchType, Request};
use crate::authz::{Resource, Verb};
use crate::model::{Cluster, Kind, NamespaceId};
use crate::redact;

pub fn steps(offers: &mut Offers<'_>) {
    let cluster = offers.cluster;
    let kinds: Vec<_> =
        [Kind::Pod].into_iter().chain(Kind::CONTROLLERS).map(|kind| (kind, is_told_apart(offers, kind))).collect();
    for namespace in cluster.namespaces.ids() {
        for &(kind, apart) in &kinds {
            let resource = Resource::of(kind);
            let fresh = if kind == Kind::Pod { PodCreator::Direct } else { PodCreator::Controller };
            let vacant = |name: &str| cluster.find(kind, &cluster.namespaces[namespace].name, name).is_none();
            let creates = offers.can(resource.create(), Some(namespace));
            for can in creates.into_iter().chain(can_apply(offers, resource, namespace, vacant)) {
                offers.imply(&[can], [Fact::CreatesPods(namespace, fresh, apart.then_some(can))]);
            }
            // A pod's spec and a Job's template cannot be changed.
            if matches!(kind, Kind::Pod | Kind::Job) {
                continue;
            }
            let any = offers.can(resource.modify(), Some(namespace)).map(|can| (None, can));
            let named =
                offers.can_on_each(resource.modify(), Some(namespace)).into_iter().map(|(name, can)| (Some(name), can));
            for (name, can) in any.into_iter().chain(named) {
                if existing(cluster, kind, namespace, name.as_deref()).is_some() {
                    offers.imply(&[can], [Fact::CreatesPods(namespace, PodCreator::Rewrite, apart.then_some(can))]);
                }
            }
        }
    }
}

/// The fields in which the pods of one kind of controller differ from those of another.
const SET_BY_CONTROLLERS: [&[&str]; 7] = [
    &["name"],
    &["object", "metadata", "name"],
    &["object", "metadata", "generateName"],
    &["object", "metadata", "ownerReferences"],
    &["object", "metadata", "labels"],
    &["object", "metadata", "annotations"],
    &["object", "spec", "restartPolicy"],
];

/// Whether a policy could treat a pod that comes from this kind otherwise than one that comes from anyone's Deployment.
fn is_told_apart(offers: &Offers<'_>, kind: Kind) -> bool {
    let policies = offers.policies;
    let watchers = |operation, kind| policies.watchers_of_any(&[Target::of(operation, kind)]);
    let pod_watchers = watchers(Operation::Create, Kind::Pod);
    if kind == Kind::Pod {
        return !pod_watchers.is_empty();
    }
    let is_watched = |controller: Kind| {
        controller != Kind::Pod
            && [Operation::Create, Operation::Update]
                .iter()
                .any(|&operation| !watchers(operation, controller).is_empty())
    };
    let lineage = |top: Kind| controllers::lineage(top).map(|(made, _)| made).chain([top]);
    let tells_pods_apart = |read_set: &GuardReadSet<'_>| {
        let creator = |kind| {
            let account = controllers::lineage(kind).last().map(|(_, account)| account).unwrap_or_default();
            read_set.caller_class(&account, || Value::Null)
        };
        SET_BY_CONTROLLERS.iter().any(|path| read_set.includes(path)) || creator(kind) != creator(Kind::Deployment)
    };
    (policies.is_reference && !pod_watchers.is_empty())
        || lineage(kind).chain(lineage(Kind::Deployment)).any(is_watched)
        || GuardReadSet::of_each(offers.rbac, policies, &pod_watchers).iter().any(tells_pods_apart)
}

/// The namespace's controllers of the kind, each with its number of replicas.
pub fn controllers_in(cluster: &Cluster, kind: Kind, namespace: NamespaceId) -> impl Iterator<Item = (&str, i64)> {
    let workloads = cluster.namespaces[namespace].workloads.iter().map(|&workload| &cluster.workloads[workload]);
    let with_pods = workloads.filter_map(move |workload| match kind {
        _ if workload.is(kind) => Some((workload.name.as_str(), workload.replicas)),
        Kind::ReplicaSet => Some((cluster.pods[*workload.pods.first()?].replica_set.as_deref()?, workload.replicas)),
        _ => None,
    });
    // A Deployment's earlier ReplicaSets have no pods, and are no workloads of their own.
    with_pods.chain(cluster.names(kind, namespace).map(|name| (name, 0)))
}

/// The controller of that name, or else any of the kind.
fn existing(cluster: &Cluster, kind: Kind, namespace: NamespaceId, name: Option<&str>) -> Option<(String, i64)> {
    let (name, replicas) =
        controllers_in(cluster, kind, namespace).find(|(own, _)| name.is_none_or(|name| name == *own))?;
    Some((name.to_owned(), replicas))
}

/// The kind of object by which the resource brings a pod about.
pub fn kind_of(resource: Resource) -> Kind {
    Kind::CONTROLLERS.into_iter().find(|&kind| Resource::of(kind) == resource).unwrap_or(Kind::Pod)
}

/// The ways to create an object by name. A POST has no name for a rule to match, but a server-side apply has: it creates
/// a `vacant` name for a caller that may both create and patch it.
pub fn can_apply(
    offers: &mut Offers<'_>,
    resource: Resource,
    namespace: NamespaceId,
    vacant: impl Fn(&str) -> bool,
) -> Vec<FactId> {
    let (apply, scope) = (resource.to(&[Verb::Patch]), Some(namespace));
    let mut ways = Vec::new();
    for name in offers.names(resource.create_by_apply(), scope).iter().filter(|name| vacant(name)) {
        ways.extend(offers.can_both(scope, (resource.create_by_apply(), Some(name)), (apply, Some(name))));
    }
    ways
}

/// Each way that some attacker has to run pods, with its namespace.
pub fn ways_to_create_pods(offers: &Offers<'_>) -> Vec<(FactId, NamespaceId, PodCreator)> {
    let creates_pods = |(id, fact)| match fact {
        Fact::CreatesPods(namespace, creator, _) => Some((id, namespace, creator)),
        _ => None,
    };
    offers.facts().filter_map(creates_pods).collect()
}

/// The request, under the step's first permission, that has a pod with the attack run, and a phrase for that request.
/// `pod_template` says what an attack is.
pub fn create_pod(context: &StepContext<'_>, attack: Value) -> Option<(String, Request)> {
    let mut template = pod_template::template(context.cluster, context.options, &attack);
    let used = context.uses.first()?;
    let kind = kind_of(used.permission.access.resource);
    let namespace = context.namespace()?;
    if matches!(kind, Kind::Job | Kind::CronJob) {
        template["spec"]["restartPolicy"] = "Never".into();
    }
    let (phrase, request) = if used.verb == Verb::Create {
        let metadata = template["metadata"].clone();
        let object = json!({"apiVersion": kind.api_version(), "kind": kind.to_string(), "metadata": metadata, "spec": new_spec(kind, template)});
        let noun = if kind == Kind::Pod { "pod".to_owned() } else { kind.to_string() };
        (format!("Create a {noun} in {namespace}"), context.create(0, object)?)
    } else {
        rewrite_controller(context, kind, template)?
    };
    let skeleton = Skeleton::PodSpec(pod_template::spec_skeleton(context.options, attack));
    Some((phrase, Request { skeleton: Some(skeleton), ..request }))
}

fn rewrite_controller(context: &StepContext<'_>, kind: Kind, mut template: Value) -> Option<(String, Request)> {
    let cluster = context.cluster;
    let namespace = context.namespace()?;
    let chosen = context.uses.first()?.permission.name.as_deref().or(context.options.controller.as_deref());
    let (name, replicas) = existing(cluster, kind, context.targets.namespace?, chosen)?;
    // Its selector must still match the template, so that keeps the labels that it has.
    let current = cluster.find(kind, namespace, &name).map(|object| cluster.objects[object].to_value());
    match current.as_ref().and_then(|current| current.pointer(kind.template_pointer()?)?.get("metadata")) {
        Some(metadata) if template["metadata"] != json!({}) => {
            json_patch::merge(&mut template["metadata"], &redact::as_merge_patch(metadata.clone()));
        }
        _ => template["metadata"] = Value::Null,
    }
    let request = context.send(0)?.named(&name).patch(PatchType::Json, template_patch(kind, template, replicas)?);
    Some((format!("Rewrite the {kind} {namespace}/{name} to make a pod"), request))
}

fn new_spec(kind: Kind, mut template: Value) -> Value {
    let labels = json!({NAME: "launched"});
    json_patch::merge(&mut template, &json!({"metadata": {"labels": labels}}));
    match kind {
        Kind::Pod => template["spec"].clone(),
        Kind::Job | Kind::ReplicationController => json!({"template": template}),
        Kind::CronJob => json!({"schedule": "* * * * *", "jobTemplate": {"spec": {"template": template}}}),
        _ => json!({"selector": {"matchLabels": labels}, "template": template}),
    }
}

/// Replaces the template, and whatever would keep the controller from using it at once.
fn template_patch(kind: Kind, mut template: Value, replicas: i64) -> Option<Value> {
    let rolling = ("/spec/updateStrategy", json!({"type": "RollingUpdate"}));
    let one_more = ("/spec/replicas", json!(replicas.saturating_add(1)));
    let others = match kind {
        Kind::Deployment => vec![("/spec/paused", json!(false)), ("/spec/replicas", json!(replicas.max(1)))],
        // Without its labels and owner, its Deployment lets it go instead of scaling it down.
        Kind::ReplicaSet => vec![one_more, ("/metadata/labels", json!({})), ("/metadata/ownerReferences", json!([]))],
        Kind::StatefulSet => vec![one_more, rolling],
        Kind::DaemonSet => vec![rolling],
        Kind::CronJob => vec![("/spec/schedule", json!("* * * * *")), ("/spec/suspend", json!(false))],
        _ => vec![one_more],
    };
    let pointer = kind.template_pointer()?;
    let own = ["spec", "metadata"].map(|part| (format!("{pointer}/{part}"), template[part].take()));
    let changes = own
        .into_iter()
        .filter(|(_, part)| !part.is_null())
        .chain(others.into_iter().map(|(path, value)| (path.to_owned(), value)));
    Some(changes.map(|(path, value)| json!({"op": "add", "path": path, "value": value})).collect())
}
