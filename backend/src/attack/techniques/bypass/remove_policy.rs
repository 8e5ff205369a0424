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
    let (object, home) = place(cluster, removal);
    let (scope, name) =
        (home.and_then(|home| cluster.namespace(home)), object.map(|object| &cluster.objects[object].key.name));
    let permission =
        |access: Access| Permission { access, scope, name: name.filter(|_| access.can_be_named()).cloned() };
    accesses(removal).into_iter().map(permission).collect()
}

/// The object that a removal changes, and the namespace that it must be made in.
fn place<'a>(cluster: &'a Cluster, removal: &'a Removal) -> (Option<ObjectId>, Option<&'a str>) {
    match &removal.change {
        Change::Delete(object) | Change::Edit(object, _) => {
            (Some(*object), Some(&cluster.objects[*object].key.namespace))
        }
        Change::Create(new) => (None, new["metadata"]["namespace"].as_str()),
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
    let (cluster, mut policies) = (offers.cluster, BTreeSet::new());
    for guard in offers.guards() {
        let Some(policy) = guard.policy() else { continue };
        let whole = offers.fact(Fact::GuardOff(guard.whole()));
        offers.imply(&[whole], Some(Fact::GuardOff(guard)).filter(|_| guard != guard.whole()));
        policies.insert(policy);
    }
    for policy in policies {
        for removal in offers.policies.removals(offers.rbac, policy) {
            let variant = match removal.change {
                Change::Delete(_) => &DELETE,
                Change::Edit(..) => &EDIT,
                Change::Create(_) => &EXCEPTION,
            };
            let (object, home) = place(cluster, &removal);
            for access in accesses(&removal) {
                let scopes: Vec<Scope> = match home.filter(|_| removal.resource.namespaced) {
                    Some(home) => cluster.namespace(home).map(Some).into_iter().collect(),
                    None if removal.resource.namespaced => {
                        let anywhere = cluster.namespace("default").or(cluster.namespaces.ids().next());
                        offers.scopes(access).into_iter().map(|scope| scope.or(anywhere)).collect()
                    }
                    None => vec![None],
                };
                for namespace in scopes {
                    let can = match object {
                        Some(object) => offers.can_on(access, namespace, &cluster.objects[object].key.name),
                        None => offers.can(access, namespace),
                    };
                    if let Some(can) = can {
                        let offer = offers.offer(variant, &[can]).targeting(StepTargets {
                            namespace,
                            object,
                            ..StepTargets::default()
                        });
                        let offer = offer.by(GuardRemoval::Removal(removal.clone())).depends_on(removal.precondition);
                        offer.gives(Fact::GuardOff(Guard::Policy(policy, None)));
                    }
                }
            }
        }
    }
}
