//! A change's requests as `kubectl` lines.

use serde_json::json;

use crate::import::change::{ChangeTarget, PatchOp};
use crate::model::group_of;
use crate::path::kubectl::literal;

pub fn kubectl(operation: &PatchOp) -> String {
    match operation {
        PatchOp::Patch { target, patch } => {
            format!("kubectl patch {} --type json -p {}", arguments(target), literal(&json!(patch).to_string()))
        }
        PatchOp::Delete { target } => format!("kubectl delete {} --ignore-not-found", arguments(target)),
        PatchOp::Create { object } => format!("printf %s {} | kubectl create -f -", literal(&object.to_string())),
    }
}

/// The arguments that name the object, quoted for a shell.
pub fn arguments(ChangeTarget { api_version, kind, namespace, name }: &ChangeTarget) -> String {
    let resource = format!("{}.{}", kind.to_lowercase(), group_of(api_version));
    let within = if namespace.is_empty() { String::new() } else { format!(" -n {}", literal(namespace)) };
    format!("{}{within}", literal(&format!("{}/{name}", resource.trim_end_matches('.'))))
}
