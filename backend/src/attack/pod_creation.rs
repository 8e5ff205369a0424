//! The ways to have a pod of one's own design run in a namespace.

use serde_json::{Value, json};

use super::fact::{Fact, FactId, Launcher};
use super::offers::Offers;
use super::step_context::{PREFIX, StepContext};
use crate::admission::request::admission_request::{Operation, Target};
use crate::admission::request::controllers;
use crate::admission::{PatchType, Request};
use crate::authz::resource::PODS;
use crate::authz::{Access, Resource, Verb};
use crate::model::{Cluster, Kind, NamespaceId};
use crate::redact;

/// What the attacker's objects are called.
pub const NAME: &str = "kubereach";

impl Launcher {
    /// The access by which a step is judged before its launcher is known.
    pub fn typical(self) -> Access {
        match self {
            Self::Direct => PODS.create(),
            Self::Controller | Self::Rewrite => Resource::of(Kind::Deployment).create(),
        }
    }
}

pub fn steps(offers: &mut Offers<'_>) {
    let cluster = offers.cluster;
    let kinds: Vec<_> =
        [Kind::Pod].into_iter().chain(Kind::CONTROLLERS).map(|kind| (kind, is_told_apart(offers, kind))).collect();
    for namespace in cluster.namespaces.ids() {
        for &(kind, apart) in &kinds {
            let resource = Resource::of(kind);
            let fresh = if kind == Kind::Pod { Launcher::Direct } else { Launcher::Controller };
            let vacant = |name: &str| cluster.find(kind, &cluster.namespaces[namespace].name, name).is_none();
            for can in offers
                .can(resource.create(), Some(namespace))
                .into_iter()
                .chain(offers.can_apply(resource, namespace, vacant))
            {
                offers.imply(&[can], [Fact::Launches(namespace, fresh, apart.then_some(can))]);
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
                    offers.imply(&[can], [Fact::Launches(namespace, Launcher::Rewrite, apart.then_some(can))]);
                }
            }
        }
    }
}

/// Whether a policy could treat a launch by this kind otherwise than anyone's launch by a Deployment.
fn is_told_apart(offers: &Offers<'_>, kind: Kind) -> bool {
    let admission = offers.admission();
    let watchers = |operation, kind| admission.watchers(&Target::of(operation, kind)).collect::<Vec<_>>();
    let of_pods = watchers(Operation::Create, Kind::Pod);
    let classes = |kind| {
        let maker = controllers::lineage(kind).last().map(|(_, maker)| maker).unwrap_or_default();
        of_pods.iter().map(|&policy| admission.caller_class(offers.rbac, policy, &maker)).collect::<Vec<_>>()
    };
    let between = [kind, Kind::Deployment]
        .into_iter()
        .flat_map(|top| controllers::lineage(top).map(|(made, _)| made).chain([top]));
    let is_watched =
        |own| [Operation::Create, Operation::Update].iter().any(|&operation| !watchers(operation, own).is_empty());
    match kind {
        Kind::Pod => !of_pods.is_empty(),
        _ => between.filter(|&own| own != Kind::Pod).any(is_watched) || classes(kind) != classes(Kind::Deployment),
    }
}

/// The controller of that name, or else any of the kind, and how many replicas it has.
fn existing(cluster: &Cluster, kind: Kind, namespace: NamespaceId, name: Option<&str>) -> Option<(String, i64)> {
    let workloads = cluster.namespaces[namespace].workloads.iter().map(|&workload| &cluster.workloads[workload]);
    let controllers = workloads.filter_map(|workload| match workload.is(kind) {
        true => Some((workload.name.as_str(), workload.replicas)),
        false if kind == Kind::ReplicaSet => {
            Some((cluster.pods[*workload.pods.first()?].replica_set.as_deref()?, workload.replicas))
        }
        false => None,
    });
    // A Deployment's earlier ReplicaSets have no pods, and are no workloads of their own.
    let idle = cluster.names(kind, namespace).map(|name| (name, 0));
    controllers
        .chain(idle)
        .find(|(found, _)| name.is_none_or(|name| name == *found))
        .map(|(name, replicas)| (name.to_owned(), replicas))
}

impl Offers<'_> {
    /// The ways to create an object by name. A POST has no name for a rule to match, but a server-side apply has: it creates
    /// a `vacant` name for a caller that may both create and patch it.
    pub fn can_apply(
        &mut self,
        resource: Resource,
        namespace: NamespaceId,
        vacant: impl Fn(&str) -> bool,
    ) -> Vec<FactId> {
        let (apply, scope) = (resource.to(&[Verb::Patch]), Some(namespace));
        let mut ways = Vec::new();
        for name in self.names(resource.create_by_apply(), scope).iter().filter(|name| vacant(name)) {
            ways.extend(self.can_both(scope, (resource.create_by_apply(), Some(name)), (apply, Some(name))));
        }
        ways
    }

    /// Each way that some attacker has to run pods, with its namespace.
    pub fn launchers(&self) -> Vec<(FactId, NamespaceId, Launcher)> {
        let launches = |(id, fact)| match fact {
            Fact::Launches(namespace, launcher, _) => Some((id, namespace, launcher)),
            _ => None,
        };
        self.facts().filter_map(launches).collect()
    }
}

impl StepContext<'_> {
    /// The request, under the `index`th permission, that creates the object. Its name is the server's choice,
    /// unless it has one or the permission is for one name only.
    pub fn create(&self, index: usize, mut object: Value) -> Option<Request> {
        let request = self.send(index)?;
        let Some(name) = &self.uses.get(index)?.permission.name else {
            if object["metadata"].get("name").is_none() {
                object["metadata"]["generateName"] = PREFIX.into();
            }
            return Some(request.body(object));
        };
        object["metadata"]["name"] = name.as_str().into();
        let apply = Request { verb: Verb::Patch, ..request.named(name) };
        Some(apply.patch(PatchType::Apply, object).query("fieldManager", NAME))
    }

    /// The request, under the step's first permission, that has a pod run, and a phrase for it. See `RequestOptions::template`.
    pub fn launch(&self, attack: Value) -> Option<(String, Request)> {
        let mut template = self.options.template(self.cluster, attack);
        let used = self.uses.first()?;
        let resource = used.permission.access.resource;
        let kind = Kind::CONTROLLERS.into_iter().find(|&kind| Resource::of(kind) == resource).unwrap_or(Kind::Pod);
        let namespace = self.namespace()?;
        if matches!(kind, Kind::Job | Kind::CronJob) {
            template["spec"]["restartPolicy"] = "Never".into();
        }
        if used.verb == Verb::Create {
            let metadata = template["metadata"].clone();
            let object = json!({"apiVersion": kind.api_version(), "kind": kind.to_string(), "metadata": metadata, "spec": fresh(kind, template)});
            let phrase = if kind == Kind::Pod { "Create a pod".to_owned() } else { format!("Create a {kind}") };
            return Some((format!("{phrase} in {namespace}"), self.create(0, object)?));
        }
        let (name, replicas) = existing(
            self.cluster,
            kind,
            self.targets.namespace?,
            used.permission.name.as_deref().or(self.options.name()),
        )?;
        // Its selector must still match the template, so that keeps the labels that it has.
        let current = self.cluster.find(kind, namespace, &name).map(|object| self.cluster.objects[object].to_value());
        let own = current.as_ref().and_then(|current| current.pointer(kind.template_pointer()?)?.get("metadata"));
        match own.filter(|_| template["metadata"] != json!({})) {
            Some(own) => json_patch::merge(&mut template["metadata"], &redact::as_merge_patch(own.clone())),
            None => template["metadata"] = Value::Null,
        }
        let request = self.send(0)?.named(&name).patch(PatchType::Json, rewrite(kind, template, replicas)?);
        Some((format!("Rewrite the {kind} {namespace}/{name} to make a pod"), request))
    }
}

fn fresh(kind: Kind, mut template: Value) -> Value {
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
fn rewrite(kind: Kind, mut template: Value, replicas: i64) -> Option<Value> {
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
