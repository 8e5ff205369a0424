//! The changes to ConfigMaps after which OPA allows every request.

use serde_json::json;

use super::patch_override::{PATCH_RULE, may_fire};
use super::server::Server;
use crate::admission::policy::{Change, Removal};
use crate::authz::Resource;
use crate::model::{Cluster, Kind, ObjectId};

const CONFIG_MAPS: Resource = Resource::of(Kind::ConfigMap);
/// It has no body, and so is both Rego v0 and v1.
const ALLOWING: &str = r#"{"apiVersion": input.apiVersion, "kind": "AdmissionReview", "response": {"allowed": true, "uid": input.request.uid}}"#;

fn removal(change: Change, summary: String, precondition: Option<&'static str>) -> Removal {
    Removal { resource: CONFIG_MAPS, change, summary, precondition }
}

/// Replaces the rule that the webhook asks for, or deletes or empties another module.
pub fn module_edits(cluster: &Cluster, server: &Server, entry: &[String]) -> Vec<Removal> {
    let title = |id: ObjectId| &cluster.objects[id].key;
    let mains: Vec<_> = server.defining(entry).collect();
    let mut removals = Vec::new();
    for file in &mains {
        let (Ok(module), Some(rule)) = (&file.module, entry.last()) else { continue };
        let text = module.replacing(rule, &format!("{rule} := {ALLOWING}"));
        removals.push(removal(
            Change::Edit(file.object, json!({"data": {&file.key: text}})),
            format!("Make `{rule}` in the {} allow every request", title(file.object)),
            (mains.len() > 1).then_some("another module has a rule of the same name"),
        ));
    }
    let mut others: Vec<ObjectId> = server.files.iter().map(|file| file.object).collect();
    others.dedup();
    others.retain(|other| mains.iter().all(|main| main.object != *other));
    for &other in &others {
        // Other modules may have denials of their own, or may not compile without it.
        let mut rest =
            server.files.iter().filter(|file| file.object != other).filter_map(|file| file.module.as_ref().ok());
        let denies_elsewhere = rest.any(|module| module.rules("deny").any(|rule| may_fire(&rule)));
        let precondition =
            (others.len() > 1 || denies_elsewhere).then_some("the other modules may refuse the request too");
        let keys = server.files.iter().filter(|file| file.object == other).map(|file| (&file.key, file.package()));
        let emptied: serde_json::Value =
            keys.map(|(key, package)| (key, package.map(|name| format!("package {name}")))).collect();
        removals.push(removal(Change::Delete(other), format!("Delete the {}", title(other)), precondition));
        let summary = format!("Take the rules out of the {}", title(other));
        removals.push(removal(Change::Edit(other, json!({"data": emptied})), summary, precondition));
    }
    removals
}

/// Adds a module with a patch, for a server where a patch overrides the denials.
pub fn added_patches(server: &Server, entry: &[String], is_mutating: bool) -> Vec<Removal> {
    let mut removals = Vec::new();
    if let Some(package) = server.defining(entry).next().and_then(|main| main.package()) {
        let [(label, value), _] = server.labels();
        for namespace in server.namespaces() {
            let mut config_map = json!({
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": {"name": "kubereach", "labels": {&label: value}},
                "data": {"patch.rego": format!("package {package}\n\n{PATCH_RULE}\n")},
            });
            if namespace != "*" {
                config_map["metadata"]["namespace"] = namespace.into();
            }
            let summary = "Add a module with a `patch` rule, which overrides every denial".to_owned();
            let precondition = (!is_mutating).then_some("the API server takes no patch from a validating webhook");
            removals.push(removal(Change::Create(config_map), summary, precondition));
        }
    }
    removals
}
