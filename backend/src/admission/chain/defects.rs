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
        let (registered, mut defects) = (&self.policies[id], self.policies[id].meta().defects.clone());
        // An engine registers no webhook for what it filters out, so that would be the same defect twice.
        let explained = defects.iter().any(|defect| defect.kind == DefectKind::FilteredOut);
        if explained || !registered.meta().enforced || registered.meta().engine == Engine::Webhook {
            return defects;
        }
        let watched: Vec<Target> = typical_targets().filter(|target| registered.policy.watches(target)).collect();
        let status = Target::new(Operation::Update, NODES.sub("status"), "v1", "Node");
        let message = if matches!(registered.validating, Route::Hooks(_)) && self.hooks(id).next().is_none() {
            Some(format!("no webhook configuration sends {} any request", registered.meta().engine))
        } else if let Some(target) = watched.first().filter(|_| !watched.iter().any(|target| self.reaches(id, target)))
        {
            let resource = [&*target.resource, &target.subresource].join("/");
            Some(format!("its webhook is not sent {} of `{}`", target.operation, resource.trim_end_matches('/')))
        } else {
            let bypassed = engines::server(registered.meta().engine).is_some_and(|server| server.guards_node_status)
                && registered.policy.watches(&status)
                && !self.reaches(id, &status);
            bypassed
                .then(|| "its webhook is not sent `nodes/status`, which changes labels and annotations too".to_owned())
        };
        defects.extend(message.map(|message| Defect { kind: DefectKind::NotRegistered, message }));
        defects
    }
}

/// The requests that steps send.
fn typical_targets() -> impl Iterator<Item = Target> {
    let operations = [Operation::Create, Operation::Update, Operation::Delete];
    let whole = <Kind as strum::VariantArray>::VARIANTS
        .iter()
        .flat_map(move |&kind| operations.map(|operation| Target::of(operation, kind)));
    let parts: [(Operation, Resource, &str); 7] = [
        (Operation::Connect, PODS.sub("exec"), "Pod"),
        (Operation::Connect, PODS.sub("attach"), "Pod"),
        (Operation::Create, PODS.sub("eviction"), "Pod"),
        (Operation::Create, PODS.sub("binding"), "Pod"),
        (Operation::Update, PODS.sub("ephemeralcontainers"), "Pod"),
        (Operation::Update, NODES.sub("status"), "Node"),
        (Operation::Create, ACCOUNTS.sub("token"), "ServiceAccount"),
    ];
    whole.chain(parts.map(|(operation, resource, kind)| Target::new(operation, resource, "v1", kind)))
}
