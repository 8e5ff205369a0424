use std::collections::BTreeSet;

use crate::admission::Guard;
use crate::admission::policy::{Change, Removal};
use crate::attack::fact::{Permission, Scope};
use crate::attack::request_options::GuardRemoval;
use crate::attack::techniques::prelude::*;
use crate::authz::resource::intern;
use crate::model::{Cluster, ObjectId};

pub static TECHNIQUE: Technique = Technique {
    id: "remove-policy",
    title: "Remove the admission policy",
    explanation: "A policy refuses requests only while it exists and enforces, while its binding or its webhook \
        configuration sends them to it, and while no setting or exception spares them. No webhook is asked about a \
        change to a webhook configuration, so none can protect its own.",
    remedy: "Leave writes to policies, their bindings, parameters, settings and exceptions, and to webhook \
        configurations, to the cluster's administrators.",
    disruption: Disruption::Changes,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Bypass,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static DELETE: Variant = Variant::new(&TECHNIQUE, "delete", remove);
static EDIT: Variant = Variant::new(&TECHNIQUE, "edit", remove);
static EXCEPTION: Variant = Variant::new(&TECHNIQUE, "exception", remove);

fn remove(context: &StepContext<'_>) -> Option<RequestPlan> {
    let GuardRemoval::Removal(removal) = context.removal? else { return None };
    let stored = |&object: &ObjectId| context.cluster.objects[object].to_value();
    let (request, object) = match &removal.change {
        Change::Delete(object) => (context.delete(0, context.object_name()?)?, stored(object)),
        Change::Edit(object, change) => {
            (context.send(0)?.named(context.object_name()?).body(change.clone()), stored(object))
        }
        Change::Create(object) => (context.create(0, object.clone())?, object.clone()),
    };
    let version = object["apiVersion"].as_str().and_then(|version| version.rsplit('/').next()).map_or("v1", intern);
    Some(RequestPlan::new(removal.summary.clone(), [Request { version, ..request }]))
}

/// The permissions that carry a removal out. One that creates an object in any namespace is given for all of them.
pub fn permissions(cluster: &Cluster, removal: &Removal) -> Vec<Permission> {
    let scope = required_namespace(cluster, removal).and_then(|name| cluster.namespace(name));
    let object_name = changed_object(removal).map(|object| &cluster.objects[object].key.name);
    let permission = |access: Access| {
        let name = if access.can_be_named() { object_name.cloned() } else { None };
        Permission { access, scope, name }
    };
    accesses(removal).into_iter().map(permission).collect()
}

/// Absent if the removal creates an object.
fn changed_object(removal: &Removal) -> Option<ObjectId> {
    match removal.change {
        Change::Delete(object) | Change::Edit(object, _) => Some(object),
        Change::Create(_) => None,
    }
}

/// The namespace that the request must go to. A new object that names none may be created in any.
fn required_namespace<'a>(cluster: &'a Cluster, removal: &'a Removal) -> Option<&'a str> {
    match &removal.change {
        Change::Delete(object) | Change::Edit(object, _) => Some(&cluster.objects[*object].key.namespace),
        Change::Create(new) => new["metadata"]["namespace"].as_str(),
    }
}

fn accesses(removal: &Removal) -> Vec<Access> {
    let resource = removal.resource;
    match removal.change {
        Change::Delete(_) => vec![resource.delete(), resource.to(&[Verb::DeleteCollection])],
        Change::Edit(..) => vec![resource.modify()],
        Change::Create(_) => vec![resource.create()],
    }
}

pub fn steps(offers: &mut Offers<'_>) {
    let mut policies = BTreeSet::new();
    for guard in offers.guards() {
        let Some(policy) = guard.policy() else { continue };
        // A policy that is removed is out of the way in each namespace.
        let off_everywhere = offers.fact(Fact::GuardOff(guard.whole()));
        if guard != guard.whole() {
            offers.imply(&[off_everywhere], [Fact::GuardOff(guard)]);
        }
        policies.insert(policy);
    }
    for policy in policies {
        for removal in offers.policies.removals(offers.rbac, policy) {
            offer_removal(offers, &removal, Guard::Policy(policy, None));
        }
    }
}

fn offer_removal(offers: &mut Offers<'_>, removal: &Removal, guard: Guard) {
    let cluster = offers.cluster;
    let variant = match removal.change {
        Change::Delete(_) => &DELETE,
        Change::Edit(..) => &EDIT,
        Change::Create(_) => &EXCEPTION,
    };
    let object = changed_object(removal);
    for access in accesses(removal) {
        for namespace in scopes_to_try(offers, removal, access) {
            let can = match object {
                Some(object) => offers.can_on(access, namespace, &cluster.objects[object].key.name),
                None => offers.can(access, namespace),
            };
            let Some(can) = can else { continue };
            offers
                .offer(variant, &[can])
                .targeting(StepTargets { namespace, object, ..StepTargets::default() })
                .by(GuardRemoval::Removal(removal.clone()))
                .depends_on(removal.precondition)
                .gives(Fact::GuardOff(guard));
        }
    }
}

fn scopes_to_try(offers: &mut Offers<'_>, removal: &Removal, access: Access) -> Vec<Scope> {
    let cluster = offers.cluster;
    if !removal.resource.namespaced {
        return vec![None];
    }
    if let Some(name) = required_namespace(cluster, removal) {
        let Some(namespace) = cluster.namespace(name) else { return Vec::new() };
        return vec![Some(namespace)];
    }
    // Even with a cluster-wide grant, the request must go to some namespace.
    let any_namespace = cluster.namespace("default").or(cluster.namespaces.ids().next());
    offers.scopes(access).into_iter().map(|scope| scope.or(any_namespace)).collect()
}
