//! OPA, with the modules and data that kube-mgmt loads into it.

mod entrypoint;
mod patch_override;
mod removals;
mod server;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::descriptor::{self, Descriptor, Snapshot, WithoutPolicies};
use crate::admission::policy::{Engine, Policy};
use crate::admission::webhook::Hook;
use crate::model::{Cluster, Kind, Labels, Selector};
use crate::redact;
use crate::redact::{Lookup, Selection};
use entrypoint::Entrypoint;
use server::Server;

pub static DESCRIPTOR: Descriptor = Descriptor {
    engine: Engine::Opa,
    load,
    server: Some(descriptor::Server {
        reads_config_maps: true,
        without_policies: WithoutPolicies::VerdictsAreUnknown,
        answers_once: true,
        policy_sources: config_maps,
        respond,
        ..descriptor::Server::new("openpolicyagent.org", &["openpolicyagent.org"], &["opa", "kube-mgmt"])
    }),
};

fn load(snapshot: Snapshot<'_>) -> Vec<Box<dyn Policy>> {
    entrypoints(snapshot).into_iter().map(|entrypoint| Box::new(entrypoint) as Box<dyn Policy>).collect()
}

/// The ConfigMaps that each kube-mgmt loads, whose labels its flags may change.
fn config_maps(cluster: &Cluster) -> Vec<Lookup> {
    let lookup = |label| {
        let config_maps = Selection::new(|key| key.typed_kind() == Some(Kind::ConfigMap));
        let objects = config_maps.labelled(Selector::of(Labels::from([label])));
        Lookup { objects, fields: Arc::new(redact::opa_fields()) }
    };
    server::all(cluster, false).iter().flat_map(Server::labels).map(lookup).collect()
}

/// What the snapshot's OPA answers to a whole AdmissionReview, if it has just one answer. The error is why that is
/// unknown.
fn respond(snapshot: Snapshot<'_>, review: &Value) -> Option<Result<Value, String>> {
    let [entrypoint] = entrypoints(snapshot).try_into().ok()?;
    Some(Entrypoint::answer(&entrypoint, review.clone()))
}

fn entrypoints(Snapshot { cluster, hooks, .. }: Snapshot<'_>) -> Vec<Entrypoint> {
    let hooks = hooks.iter().filter(|hook| hook.engine == Engine::Opa);
    let hooks: Vec<Arc<Hook>> = hooks.cloned().collect();
    let is_running = hooks.iter().any(|hook| !hook.servers.is_empty());
    let mut entrypoints = Vec::new();
    for server in server::all(cluster, is_running).into_iter().map(Arc::new) {
        let mut entries: BTreeMap<Vec<String>, Vec<Arc<Hook>>> = BTreeMap::new();
        for hook in hooks.iter().filter(|hook| server.answers(hook)) {
            entries.entry(server.entry(&hook.path)).or_default().push(hook.clone());
        }
        // Where other servers have hooks and this one has none, it serves something other than admission.
        if hooks.is_empty() {
            entries.insert(server.entry("/"), Vec::new());
        }
        entrypoints
            .extend(entries.into_iter().filter_map(|(entry, hooks)| Entrypoint::new(cluster, &server, entry, hooks)));
    }
    entrypoints
}
