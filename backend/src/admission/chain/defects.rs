//! Guards that cannot work as their authors meant.

use super::policy_set::PolicySet;
use super::route::Route;
use crate::admission::engines;
use crate::admission::guard::PolicyId;
use crate::admission::policy::{Defect, DefectKind, Engine};
use crate::admission::request::admission_request::{Operation, Target};
use crate::authz::Resource;
use crate::authz::resource::{ACCOUNTS, NODES, PODS};
use crate::model::Kind;

impl PolicySet {
    pub fn defects(&self, id: PolicyId) -> Vec<Defect> {
        let meta = self.policies[id].meta();
        let mut defects = meta.defects.clone();
        // An engine registers no webhook for what it filters out, so that would be the same defect twice.
        let is_filtered_out = defects.iter().any(|defect| defect.kind == DefectKind::FilteredOut);
        if is_filtered_out || !meta.enforced || meta.engine == Engine::Webhook {
            return defects;
        }
        if let Some(message) = self.registration_defect(id) {
            defects.push(Defect { kind: DefectKind::NotRegistered, message });
        }
        defects
    }

    /// Says which of the requests that the policy is about never reach it.
    fn registration_defect(&self, id: PolicyId) -> Option<String> {
        let registered = &self.policies[id];
        let engine = registered.meta().engine;
        if matches!(registered.validating, Route::Hooks(_)) && self.hooks(id).next().is_none() {
            return Some(format!("no webhook configuration sends {engine} any request"));
        }
        let watched: Vec<Target> = typical_targets().filter(|target| registered.policy.watches(target)).collect();
        if let Some(target) = watched.first()
            && !watched.iter().any(|target| self.reaches(id, target))
        {
            let resource = [&*target.resource, &target.subresource].join("/");
            return Some(format!(
                "its webhook is not sent {} of `{}`",
                target.operation,
                resource.trim_end_matches('/')
            ));
        }
        let node_status = Target::new(Operation::Update, NODES.sub("status"), "v1", "Node");
        if engines::server(engine).is_some_and(|server| server.guards_node_status)
            && registered.policy.watches(&node_status)
            && !self.reaches(id, &node_status)
        {
            return Some("its webhook is not sent `nodes/status`, which changes labels and annotations too".to_owned());
        }
        None
    }
}

/// The requests that steps send.
fn typical_targets() -> impl Iterator<Item = Target> {
    let operations = [Operation::Create, Operation::Update, Operation::Delete];
    let resources = <Kind as strum::VariantArray>::VARIANTS
        .iter()
        .flat_map(move |&kind| operations.map(|operation| Target::of(operation, kind)));
    let subresources: [(Operation, Resource, &str); 7] = [
        (Operation::Connect, PODS.sub("exec"), "Pod"),
        (Operation::Connect, PODS.sub("attach"), "Pod"),
        (Operation::Create, PODS.sub("eviction"), "Pod"),
        (Operation::Create, PODS.sub("binding"), "Pod"),
        (Operation::Update, PODS.sub("ephemeralcontainers"), "Pod"),
        (Operation::Update, NODES.sub("status"), "Node"),
        (Operation::Create, ACCOUNTS.sub("token"), "ServiceAccount"),
    ];
    resources.chain(subresources.map(|(operation, resource, kind)| Target::new(operation, resource, "v1", kind)))
}
