use crate::admission::Guard;
use crate::attack::techniques::prelude::*;

pub static TECHNIQUE: Technique = Technique {
    id: "remove-budget",
    title: "Remove the disruption budget",
    explanation: "A disruption budget refuses evictions only while it exists, selects the pod and reports that none is \
        allowed.",
    remedy: "Do not let an identity that may evict pods also change or delete their budgets.",
    disruption: Disruption::Changes,
    proof: Proof::Replayed,
    phase: Phase::Bypass,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static DELETE: Variant = Variant::new(&TECHNIQUE, "delete", |scene| {
    let name = scene.object_name()?;
    Some(Script::new(format!("Delete the disruption budget {name}"), [scene.send(0)?.named(name)]))
});

static DELETE_COLLECTION: Variant = Variant::new(&TECHNIQUE, "delete-collection", |scene| {
    let name = scene.object_name()?;
    let request = scene.delete(0, name)?;
    Some(Script::new(format!("Delete the disruption budget {name} as a collection of one"), [request]))
});

static DESELECT: Variant = Variant::new(&TECHNIQUE, "deselect", |scene| {
    let name = scene.object_name()?;
    let request = scene.send(0)?.named(name).body(json!({"spec": {"selector": null}}));
    Some(Script::new(format!("Make the disruption budget {name} select no pod"), [request]))
});

static FORGE: Variant = Variant::new(&TECHNIQUE, "forge-status", |scene| {
    let name = scene.object_name()?;
    let request = scene.send(0)?.named(name).body(json!({"status": {"disruptionsAllowed": 1}}));
    Some(Script::new(format!("Report that the disruption budget {name} allows an eviction"), [request]))
});

pub fn steps(graph: &mut Builder<'_>) {
    let (cluster, budgets) = (graph.cluster, Resource::of(Kind::PodDisruptionBudget));
    let ways = [
        (&DELETE, budgets.delete(), None),
        (&DELETE_COLLECTION, budgets.to(&[Verb::DeleteCollection]), None),
        (&DESELECT, budgets.modify(), None),
        (
            &FORGE,
            budgets.sub("status").modify(),
            Some("the eviction must come before the controller corrects the status"),
        ),
    ];
    for (id, budget) in cluster.budgets.iter() {
        let off = Fact::GuardOff(Guard::Budget(id));
        for (variant, access, doubt) in ways {
            let name = &cluster.objects[budget.object].key.name;
            if let Some(can) = graph.known(off).and_then(|_| graph.can_on(access, Some(budget.namespace), name)) {
                graph.offer(variant, &[can]).unless(doubt).gives(off);
            }
        }
    }
}
