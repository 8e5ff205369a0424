//! The objects that controllers go on to create, each under its own ServiceAccount.

use serde_json::{Value, json};

use super::admission_request::{AdmissionRequest, Operation, Target, UserInfo};
use crate::model::{Kind, Principal};

/// The kind that a controller makes, and the ServiceAccount in `kube-system` that makes it.
fn child_kind(kind: Kind) -> Option<(Kind, &'static str)> {
    Some(match kind {
        Kind::Deployment => (Kind::ReplicaSet, "deployment-controller"),
        Kind::CronJob => (Kind::Job, "cronjob-controller"),
        Kind::ReplicaSet => (Kind::Pod, "replicaset-controller"),
        Kind::ReplicationController => (Kind::Pod, "replication-controller"),
        Kind::StatefulSet => (Kind::Pod, "statefulset-controller"),
        Kind::DaemonSet => (Kind::Pod, "daemon-set-controller"),
        Kind::Job => (Kind::Pod, "job-controller"),
        _ => return None,
    })
}

/// The kinds that controllers make from an object of this kind, down to its pods, and who creates each.
pub fn lineage(kind: Kind) -> impl Iterator<Item = (Kind, UserInfo)> {
    let generations = std::iter::successors(child_kind(kind), |&(made, _)| child_kind(made));
    generations.map(|(made, account)| (made, UserInfo::of(&Principal::account("kube-system", account))))
}

/// The kind of controller that such a request is about.
pub fn controller(target: &Target) -> Option<Kind> {
    let kind = Kind::of(Some(&target.parent.api_version()), &target.parent.kind)?;
    let writes = matches!(target.operation, Operation::Create | Operation::Update) && target.subresource.is_empty();
    (writes && Kind::CONTROLLERS.contains(&kind)).then_some(kind)
}

/// The creation that follows from an admitted request, if that gave a controller a new template.
pub fn next(request: &AdmissionRequest) -> Option<AdmissionRequest> {
    let kind = controller(&request.target)?;
    let parent = &*request.object;
    let pointer = kind.template_pointer()?;
    let template = parent.pointer(pointer)?;
    if request.old_object.pointer(pointer) == Some(template) {
        return None;
    }
    let (made, caller) = lineage(kind).next()?;
    let named = ["name", "generateName"].into_iter().find_map(|field| parent["metadata"][field].as_str());
    let name = named.unwrap_or_default().trim_end_matches('-');
    let spec = match made {
        Kind::Pod => template["spec"].clone(),
        Kind::Job => parent["spec"]["jobTemplate"]["spec"].clone(),
        _ => Value::from_iter([("selector", parent["spec"]["selector"].clone()), ("template", template.clone())]),
    };
    let owner = json!({"apiVersion": kind.api_version(), "kind": kind.to_string(), "name": name, "controller": true});
    let mut metadata: Value = template.get("metadata").filter(|own| own.is_object()).cloned().unwrap_or_default();
    let set_by_controller =
        json!({"generateName": format!("{name}-"), "namespace": request.namespace, "ownerReferences": [owner]});
    json_patch::merge(&mut metadata, &set_by_controller);
    let mut object = json!({"apiVersion": made.api_version(), "kind": made.to_string()});
    // `json!` would copy these.
    object["metadata"] = metadata;
    object["spec"] = spec;
    Some(AdmissionRequest {
        target: Target::of(Operation::Create, made),
        name: String::new(),
        object: object.into(),
        old_object: Value::Null.into(),
        caller: Some(caller),
        ..request.clone()
    })
}
