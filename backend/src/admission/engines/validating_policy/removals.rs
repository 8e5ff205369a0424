//! The requests that take a bound policy out of the way.

use std::cell::LazyCell;

use serde_json::{Value, json};

use super::Bound;
use crate::admission::chain::webhook::GROUP;
use crate::admission::policy::{Change, Removal};
use crate::admission::request::admission_request::Operation;
use crate::admission::request::discovery::Discovery;
use crate::authz::Resource;
use crate::model::{Cluster, ObjectId};
use crate::redact;

const POLICIES: Resource = Resource::global(GROUP, "validatingadmissionpolicies");
const BINDINGS: Resource = Resource::global(GROUP, "validatingadmissionpolicybindings");

pub fn of(bound: &Bound, cluster: &Cluster) -> Vec<Removal> {
    let Some(binding) = bound.binding else { return Vec::new() };
    let title = |id: ObjectId| &cluster.objects[id].key;
    let (policy, audit) = (bound.policy, json!({"spec": {"validationActions": ["Audit"]}}));
    let never = json!({"spec": {"matchConditions": [{"name": "never", "expression": "false"}]}});
    let mut removals = Vec::from(
        [
            (BINDINGS, Change::Delete(binding), format!("Delete the {}", title(binding))),
            (BINDINGS, Change::Edit(binding, audit), format!("Set the {} to Audit", title(binding))),
            (POLICIES, Change::Delete(policy), format!("Delete the {}", title(policy))),
            (POLICIES, Change::Edit(policy, never), format!("Make the {} match nothing", title(policy))),
        ]
        .map(|(resource, change, summary)| Removal { resource, change, summary, doubt: None }),
    );
    let is_alone = bound.parameters.all().count() == 1;
    let discovery = LazyCell::new(|| Discovery::new(cluster));
    for (id, object) in bound.parameters.all() {
        let target = discovery.target(Operation::Delete, object);
        let resource = Resource::custom(&target.parent.group, &target.resource, !title(*id).namespace.is_empty());
        if !bound.parameters.required || !bound.fails_closed {
            let summary = format!("Delete the {}, without which the binding allows every request", title(*id));
            let doubt = (!is_alone).then_some("the binding has other parameter objects, which may refuse it too");
            removals.push(Removal { resource, change: Change::Delete(*id), summary, doubt });
        }
        let values = ["data", "spec"].into_iter().filter_map(|field| Some((field, object.get(field)?.clone())));
        removals.push(Removal {
            resource,
            change: Change::Edit(*id, redact::as_merge_patch(Value::from_iter(values))),
            summary: format!("Change the values in the {} to ones that pass the request", title(*id)),
            doubt: Some("the policy may refuse the request whatever its parameters are"),
        });
    }
    removals
}
