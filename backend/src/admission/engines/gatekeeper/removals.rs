//! The requests that take a constraint out of the way.

use serde_json::json;

use super::installation::CONFIG_GROUP;
use super::{CONSTRAINTS, Constraint, template};
use crate::admission::policy::{Change, Removal};
use crate::authz::Resource;
use crate::model::{Cluster, Kind};

const TEMPLATES: Resource = Resource::global(template::GROUP, "constrainttemplates");
const CONFIGS: Resource = Resource::namespaced(CONFIG_GROUP, "configs");
const HARMLESS: &str = "package harmless\n\nviolation[{\"msg\": \"\"}] { false }\n";

pub fn of(constraint: &Constraint, cluster: &Cluster) -> Vec<Removal> {
    let (id, key) = (constraint.about.object, &cluster.objects[constraint.about.object].key);
    let own = Resource::custom(CONSTRAINTS, &key.kind.to_lowercase(), false);
    let dry_run = json!({"spec": {"enforcementAction": "dryrun", "scopedEnforcementActions": null}});
    let mut changes = vec![
        (own, Change::Delete(id), format!("Delete the constraint {key}")),
        (own, Change::Edit(id, dry_run), format!("Set the constraint {key} to dryrun")),
    ];
    if let Some(template) = &constraint.template {
        let (id, key) = (template.object, &cluster.objects[template.object].key);
        let emptied = json!({"spec": {"targets": [{"target": "admission.k8s.gatekeeper.sh", "rego": HARMLESS}]}});
        changes.push((TEMPLATES, Change::Delete(id), format!("Delete the {key}, and its constraints with it")));
        changes.push((TEMPLATES, Change::Edit(id, emptied), format!("Make the {key} find no violation")));
    }
    let removals =
        changes.into_iter().map(|(resource, change, summary)| Removal { resource, change, summary, doubt: None });
    removals.chain(exclusion(constraint)).collect()
}

/// The Config can exclude namespaces, but no cluster-scoped object.
fn exclusion(constraint: &Constraint) -> Option<Removal> {
    let (matcher, installation) = (&constraint.matcher, &constraint.installation);
    let kinds: Vec<&String> = matcher.kinds.iter().flat_map(|kinds| &kinds.kinds).collect();
    let is_global =
        |kind: &&String| Kind::of(None, kind).is_some_and(|kind| !kind.is_namespaced() && kind != Kind::Namespace);
    let may_be_global = kinds.is_empty() || kinds.iter().any(|kind| *kind == "*" || is_global(kind));
    if matcher.scope == "Cluster" || (!kinds.is_empty() && kinds.iter().all(is_global)) {
        return None;
    }
    let spec = json!({"match": [{"excludedNamespaces": ["*"], "processes": ["webhook"]}]});
    let change = match installation.config {
        Some(config) => Change::Edit(config, json!({"spec": spec})),
        None => Change::Create(json!({
            "apiVersion": format!("{CONFIG_GROUP}/v1alpha1"),
            "kind": "Config",
            "metadata": {"name": "config", "namespace": installation.namespace},
            "spec": spec,
        })),
    };
    let doubt = (may_be_global && matcher.scope != "Namespaced").then_some("this helps only a request in a namespace");
    Some(Removal {
        resource: CONFIGS,
        change,
        summary: "Exclude every namespace in Gatekeeper's Config".to_owned(),
        doubt,
    })
}
