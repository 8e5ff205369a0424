//! The objects that a dry run sends, where a step has only a change or a template.

use serde_json::{Value, json};
use strum::VariantArray;

use crate::admission::Request;
use crate::admission::request::controllers::lineage;
use crate::authz::resource::PODS;
use crate::authz::{Resource, Verb};
use crate::live::call::DryRun;
use crate::model::Kind;

/// The kind of controller whose pod template the request writes.
pub fn controller_written(request: &Request) -> Option<Kind> {
    let kind = *Kind::VARIANTS.iter().find(|&&kind| Resource::of(kind) == request.resource)?;
    let template = kind.template_pointer()?;
    let body = request.body.as_ref()?;
    let mut patched = body.as_array().into_iter().flatten().filter_map(|operation| operation["path"].as_str());
    (body.pointer(template).is_some() || patched.any(|path| path.starts_with(template))).then_some(kind)
}

/// The creation of a pod, by the account that makes the pods of such a controller.
pub fn pod_creation(kind: Kind, namespace: &str, pod: Value) -> Option<DryRun> {
    let (_, caller) = lineage(kind).last()?;
    DryRun::new(Request::new(None, Verb::Create, PODS).within(namespace).body(pod), caller).ok()
}

pub fn pod_of(kind: Kind, controller: &Value) -> Option<DryRun> {
    let template = controller.pointer(kind.template_pointer()?)?;
    let own = &controller["metadata"];
    let metadata = json!({
        "generateName": format!("{}-", own["name"].as_str()?),
        "labels": template["metadata"]["labels"],
        "annotations": template["metadata"]["annotations"],
    });
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]});
    pod_creation(kind, own["namespace"].as_str()?, pod)
}
