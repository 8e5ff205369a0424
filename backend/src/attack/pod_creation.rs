//! The ways to have a pod of one's own design run in a namespace.

use serde_json::{Value, json};

use super::fact::{Fact, FactId, PodCreator};
use super::instruction_ref::InstructionRef;
use super::offers::Offers;
use super::pod_template;
use super::request_options::{NAME, PREFIX};
use super::step_context::StepContext;
use super::{instruction_plan, object_names, operator_pod};
use crate::admission::chain::guard_read_set::GuardReadSet;
use crate::admission::engines::scc;
use crate::admission::request::admission_request::{Operation, Target};
use crate::admission::request::api_request::Skeleton;
use crate::admission::request::controllers;
use crate::admission::{PatchType, Request};
use crate::authz::{Resource, Verb};
use crate::model::{Cluster, Kind, NamespaceId};
use crate::operators::OperatorPod;
use crate::operators::rule::Choice;
use crate::redact;

pub fn steps(offers: &mut Offers<'_>) {
    let kinds = [Kind::Pod].iter().chain(controller_kinds(offers.cluster)).copied();
    let kinds: Vec<(Kind, bool)> = kinds.map(|kind| (kind, policies_distinguish(offers, kind))).collect();
    for namespace in offers.cluster.namespaces.ids() {
        for &(kind, is_distinguished) in &kinds {
            // Kinds that no policy distinguishes share one fact, which leaves the permission out.
            let creates_pods = |creator, can| Fact::CreatesPods(namespace, creator, is_distinguished.then_some(can));
            let creator = if kind == Kind::Pod { PodCreator::Direct } else { PodCreator::Controller };
            steps_by_creating(offers, kind, namespace, |can| creates_pods(creator, can));
            // A pod's spec and a Job's template cannot be changed.
            if !matches!(kind, Kind::Pod | Kind::Job) {
                steps_by_rewriting(offers, kind, namespace, |can| creates_pods(PodCreator::Rewrite, can));
            }
        }
    }
}

/// The kinds of controller that the cluster serves.
fn controller_kinds(cluster: &Cluster) -> &'static [Kind] {
    if cluster.control_plane.is_openshift() || cluster.has(Kind::DeploymentConfig) {
        &Kind::WITH_TEMPLATE
    } else {
        &Kind::CONTROLLERS
    }
}

/// `gives` is the fact that follows from each permission to create an object of the kind.
fn steps_by_creating(offers: &mut Offers<'_>, kind: Kind, namespace: NamespaceId, gives: impl Fn(FactId) -> Fact) {
    let cluster = offers.cluster;
    let resource = Resource::of(kind);
    let is_unused = |name: &str| cluster.find(kind, &cluster.namespaces[namespace].name, name).is_none();
    let by_create = offers.can(resource.create(), Some(namespace));
    let by_apply = can_apply(offers, resource, namespace, is_unused);
    for can in by_create.into_iter().chain(by_apply) {
        offers.imply(&[can], [gives(can)]);
    }
}

/// `gives` is the fact that follows from each permission to change a controller that exists.
fn steps_by_rewriting(offers: &mut Offers<'_>, kind: Kind, namespace: NamespaceId, gives: impl Fn(FactId) -> Fact) {
    let cluster = offers.cluster;
    let modify = Resource::of(kind).modify();
    let on_any = offers.can(modify, Some(namespace));
    let on_named = offers.can_on_each(modify, Some(namespace));
    if let Some(can) = on_any
        && existing(cluster, kind, namespace, None).is_some()
    {
        offers.imply(&[can], [gives(can)]);
    }
    for (name, can) in on_named {
        if existing(cluster, kind, namespace, Some(&name)).is_some() {
            offers.imply(&[can], [gives(can)]);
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
fn policies_distinguish(offers: &Offers<'_>, kind: Kind) -> bool {
    let policies = offers.policies;
    let watchers = |operation, kind| policies.watchers_of_any(&[Target::of(operation, kind)]);
    let pod_watchers = watchers(Operation::Create, Kind::Pod);
    if kind == Kind::Pod {
        return !pod_watchers.is_empty();
    }
    if policies.is_reference && !pod_watchers.is_empty() {
        return true;
    }
    let is_watched = |controller: Kind| {
        let has_watchers = |operation| !watchers(operation, controller).is_empty();
        controller != Kind::Pod && (has_watchers(Operation::Create) || has_watchers(Operation::Update))
    };
    let lineage = |top: Kind| controllers::lineage(top).map(|(made, _)| made).chain([top]);
    let distinguishes_pods = |read_set: &GuardReadSet<'_>| {
        let creator = |kind| {
            let account = controllers::lineage(kind).last().map(|(_, account)| account).unwrap_or_default();
            read_set.caller_class(&account)
        };
        SET_BY_CONTROLLERS.iter().any(|path| read_set.includes(path)) || creator(kind) != creator(Kind::Deployment)
    };
    lineage(kind).chain(lineage(Kind::Deployment)).any(is_watched)
        || GuardReadSet::of_each(offers.rbac, policies, &pod_watchers).iter().any(distinguishes_pods)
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

/// The kind of controller that the resource is, or else `Pod`.
pub fn kind_of(resource: Resource) -> Kind {
    Kind::WITH_TEMPLATE.into_iter().find(|&kind| Resource::of(kind) == resource).unwrap_or(Kind::Pod)
}

/// The ways to create an object by name. A POST has no name for a rule to match, but a server-side apply has: it
/// creates an unused name for a caller that may both create and patch it.
pub fn can_apply(
    offers: &mut Offers<'_>,
    resource: Resource,
    namespace: NamespaceId,
    is_unused: impl Fn(&str) -> bool,
) -> Vec<FactId> {
    let create = resource.create_by_apply();
    let patch = resource.to(&[Verb::Patch]);
    let mut ways = Vec::new();
    for name in offers.names(create, Some(namespace)).iter().filter(|name| is_unused(name)) {
        ways.extend(offers.can_both(Some(namespace), (create, Some(name)), (patch, Some(name))));
    }
    ways
}

/// Each way that some attacker has to run pods, with its namespace.
pub fn ways_to_create_pods(offers: &Offers<'_>) -> Vec<(FactId, NamespaceId, PodCreator)> {
    let creates_pods = |(id, fact)| match fact {
        Fact::CreatesPods(namespace, creator, _) => Some((id, namespace, creator)),
        _ => None,
    };
    let by_operator = offers.instruction_ways.iter().filter_map(|way| {
        let pod = way.instruction.pod().filter(|pod| pod.lets_choose(Choice::Everything))?;
        Some((way.fact, pod.namespace, PodCreator::Operator))
    });
    offers.facts().filter_map(creates_pods).chain(by_operator).collect()
}

/// Each further way to have an operator make a pod, of which the attacker chooses only some parts, this among them.
pub fn ways_to_choose(offers: &Offers<'_>, choice: Choice) -> Vec<(FactId, OperatorPod)> {
    let pods = offers.instruction_ways.iter().filter_map(|way| Some((way.fact, way.instruction.pod()?)));
    let limited = pods.filter(|(_, pod)| pod.lets_choose(choice) && !pod.lets_choose(Choice::Everything));
    limited.map(|(fact, pod)| (fact, pod.clone())).collect()
}

/// What a later form of an attack depends on, if the attacker chooses what an operator's pod gets, but not how.
pub fn precondition_of_form(context: &StepContext<'_>) -> Option<&'static str> {
    let pod = context.instruction?.pod()?;
    (context.options.form > 0 && !pod.lets_choose(Choice::Everything))
        .then_some("the operator must be able to give its pod this form")
}

/// The request, under the step's first permission, that has a pod with the `attack` in its spec run, and a phrase for
/// that request. `pod_template` describes the form of `attack`.
pub fn create_pod(context: &StepContext<'_>, attack: Value) -> Option<(String, Request)> {
    if let Some(instruction) = context.instruction {
        return create_through_operator(context, instruction, attack);
    }
    let mut template = pod_template::template(context.cluster, context.options, &attack);
    let used = context.uses.first()?;
    let kind = kind_of(used.permission.access.resource);
    let namespace = context.namespace()?;
    if context.options.name().is_some_and(|name| object_names::is_unusable(kind, name)) {
        return None;
    }
    if matches!(kind, Kind::Job | Kind::CronJob) {
        template["spec"]["restartPolicy"] = "Never".into();
    }
    let (phrase, request) = if used.verb == Verb::Create {
        (format!("Create a {} in {namespace}", noun(kind)), context.create(0, new_object(kind, template))?)
    } else {
        rewrite_controller(context, kind, template)?
    };
    let skeleton = Skeleton::PodSpec(pod_template::spec_skeleton(context.options, attack));
    Some((phrase, Request { skeleton: Some(skeleton), ..request }))
}

/// The attacker's request is the custom resource, and the operator's own follows from it.
fn create_through_operator(
    context: &StepContext<'_>,
    instruction: &InstructionRef,
    attack: Value,
) -> Option<(String, Request)> {
    let cluster = context.cluster;
    let pod = instruction.pod()?;
    let kind = pod.created_as;
    let namespace = &cluster.namespaces[pod.namespace].name;
    let (mut template, skeleton) = operator_pod::design(cluster, pod, context.options, attack)?;
    let mut for_example = template.clone();
    if for_example["spec"].get("serviceAccountName").is_none() {
        for_example["spec"]["serviceAccountName"] = "default".into();
    }
    let (phrase, request) = instruction_plan::write(context, for_example)?;

    if matches!(kind, Kind::Job | Kind::CronJob) {
        template["spec"]["restartPolicy"] = "Never".into();
    }
    let mut object = new_object(kind, template);
    object["metadata"]["generateName"] = PREFIX.into();
    let controller = instruction.case.controller.account(cluster).map(|account| cluster.identity_name(account));
    let made = Request::new(controller, Verb::Create, Resource::of(kind)).within(namespace).body(object);
    let made = Request { skeleton: Some(Skeleton::PodSpec(skeleton)), ..made };
    let elsewhere =
        if instruction.namespace == Some(pod.namespace) { String::new() } else { format!(" in {namespace}") };
    let phrase = format!("{phrase}, for which {} makes a {}{elsewhere}", instruction.case.rule.name, noun(kind));
    Some((phrase, Request { by_operator: Some(Box::new(made)), ..request }))
}

fn noun(kind: Kind) -> String {
    if kind == Kind::Pod { "pod".to_owned() } else { kind.to_string() }
}

fn new_object(kind: Kind, template: Value) -> Value {
    let metadata = template["metadata"].clone();
    let spec = new_spec(kind, template);
    json!({"apiVersion": kind.api_version(), "kind": kind.to_string(), "metadata": metadata, "spec": spec})
}

fn rewrite_controller(context: &StepContext<'_>, kind: Kind, mut template: Value) -> Option<(String, Request)> {
    let cluster = context.cluster;
    let namespace = context.namespace()?;
    let chosen = context.uses.first()?.permission.name.as_deref().or(context.options.controller.as_deref());
    let (name, replicas) = existing(cluster, kind, context.targets.namespace?, chosen)?;
    // The controller's selector must still match the template, so the template keeps the labels that it has.
    let current = cluster.find(kind, namespace, &name).map(|object| cluster.objects[object].to_value());
    let pointer = kind.template_pointer()?;
    let current_metadata = current.as_ref().and_then(|current| current.pointer(pointer)?.get("metadata"));
    match current_metadata {
        Some(metadata) if template["metadata"] != json!({}) => {
            json_patch::merge(&mut template["metadata"], &redact::as_merge_patch(metadata.clone()));
        }
        _ => template["metadata"] = Value::Null,
    }
    let mut operations = template_patch(kind, template, replicas)?;
    if current_metadata.is_some_and(|metadata| metadata["annotations"][scc::REQUIRED_CONSTRAINT].is_string()) {
        // An empty value requires no constraint.
        let path = format!("{pointer}/metadata/annotations/{}", scc::REQUIRED_CONSTRAINT.replace('/', "~1"));
        operations.push(json!({"op": "add", "path": path, "value": ""}));
    }
    let request = context.send(0)?.named(&name).patch(PatchType::Json, operations.into());
    Some((format!("Rewrite the {kind} {namespace}/{name} to make a pod"), request))
}

fn new_spec(kind: Kind, mut template: Value) -> Value {
    let labels = json!({NAME: "launched"});
    json_patch::merge(&mut template, &json!({"metadata": {"labels": labels}}));
    match kind {
        Kind::Pod => template["spec"].clone(),
        Kind::Job | Kind::ReplicationController => json!({"template": template}),
        Kind::DeploymentConfig => json!({"replicas": 1, "selector": labels, "template": template}),
        Kind::CronJob => json!({"schedule": "* * * * *", "jobTemplate": {"spec": {"template": template}}}),
        _ => json!({"selector": {"matchLabels": labels}, "template": template}),
    }
}

/// Replaces the template, and whatever would keep the controller from using it at once.
fn template_patch(kind: Kind, mut template: Value, replicas: i64) -> Option<Vec<Value>> {
    let rolling = ("/spec/updateStrategy", json!({"type": "RollingUpdate"}));
    let one_more = ("/spec/replicas", json!(replicas.saturating_add(1)));
    let others = match kind {
        Kind::Deployment => vec![("/spec/paused", json!(false)), ("/spec/replicas", json!(replicas.max(1)))],
        Kind::DeploymentConfig => vec![
            ("/spec/paused", json!(false)),
            ("/spec/replicas", json!(replicas.max(1))),
            ("/spec/triggers", json!([{"type": "ConfigChange"}])),
        ],
        // Without its labels and owner, its Deployment lets it go instead of scaling it down.
        Kind::ReplicaSet => vec![one_more, ("/metadata/labels", json!({})), ("/metadata/ownerReferences", json!([]))],
        Kind::StatefulSet => vec![one_more, rolling],
        Kind::DaemonSet => vec![rolling],
        Kind::CronJob => vec![("/spec/schedule", json!("* * * * *")), ("/spec/suspend", json!(false))],
        _ => vec![one_more],
    };
    let pointer = kind.template_pointer()?;
    let add = |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
    let mut operations = Vec::new();
    for part in ["spec", "metadata"] {
        let value = template[part].take();
        if !value.is_null() {
            operations.push(add(&format!("{pointer}/{part}"), value));
        }
    }
    operations.extend(others.into_iter().map(|(path, value)| add(path, value)));
    Some(operations)
}
