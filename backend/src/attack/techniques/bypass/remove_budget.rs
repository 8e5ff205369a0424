use crate::admission::Guard;
use crate::attack::techniques::prelude::*;

pub static TECHNIQUE: Technique = Technique {
    id: "remove-budget",
    title: "Remove the disruption budget",
    explanation: "A disruption budget refuses evictions only while it exists, selects the pod and reports that none is \
        allowed.",
    remedy: "Do not let an identity that may evict pods also change or delete their budgets.",
    disruption: Disruption::Changes,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Bypass,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static DELETE: Variant = Variant::new(&TECHNIQUE, "delete", |context| {
    let name = context.object_name()?;
    Some(RequestPlan::new(format!("Delete the disruption budget {name}"), [context.send(0)?.named(name)]))
});

static DELETE_COLLECTION: Variant = Variant::new(&TECHNIQUE, "delete-collection", |context| {
    let name = context.object_name()?;
    let request = context.delete(0, name)?;
    Some(RequestPlan::new(format!("Delete the disruption budget {name} as a collection of one"), [request]))
});

static DESELECT: Variant = Variant::new(&TECHNIQUE, "deselect", |context| {
    let name = context.object_name()?;
    let request = context.send(0)?.named(name).body(json!({"spec": {"selector": null}}));
    Some(RequestPlan::new(format!("Make the disruption budget {name} select no pod"), [request]))
});

static FORGE: Variant = Variant::new(&TECHNIQUE, "forge-status", |context| {
    let name = context.object_name()?;
    let request = context.send(0)?.named(name).body(json!({"status": {"disruptionsAllowed": 1}}));
    Some(RequestPlan::new(format!("Report that the disruption budget {name} allows an eviction"), [request]))
});

pub fn steps(offers: &mut Offers<'_>) {
    let cluster = offers.cluster;
    let budgets = Resource::of(Kind::PodDisruptionBudget);
    let race = "the eviction must come before the controller corrects the status";
    let removals = [
        (&DELETE, budgets.delete(), None),
        (&DELETE_COLLECTION, budgets.to(&[Verb::DeleteCollection]), None),
        (&DESELECT, budgets.modify(), None),
        (&FORGE, budgets.sub("status").modify(), Some(race)),
    ];
    for (id, budget) in cluster.budgets.iter() {
        let guard_off = Fact::GuardOff(Guard::Budget(id));
        if offers.known(guard_off).is_none() {
            continue;
        }
        let name = &cluster.objects[budget.object].key.name;
        for (variant, access, precondition) in removals {
            if let Some(can) = offers.can_on(access, Some(budget.namespace), name) {
                offers.offer(variant, &[can]).depends_on(precondition).gives(guard_off);
            }
        }
    }
}
