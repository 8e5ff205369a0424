use crate::attack::techniques::prelude::*;
use crate::model::scheduling::{Effect, Taint};

pub static TECHNIQUE: Technique = Technique {
    id: "taint",
    title: "Change taints",
    explanation: "A NoExecute taint removes the pods that do not tolerate it, whatever a disruption budget says, and a \
        NoSchedule taint keeps new ones away. The same permission lifts the taints that keep a pod off the \
        held node.",
    remedy: "Take `patch` and `update` on `nodes` away from accounts that run on ordinary nodes, or hold each \
        agent to its own node with an admission policy.",
    disruption: Disruption::Taint,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Placement,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static EVICT: Variant = Variant::new(&TECHNIQUE, "no-execute", |context| {
    // The list is replaced, so it repeats the taint that may be steering.
    let (node, requests) = context.to_home(Some(tainted(context, &[Effect::NoSchedule, Effect::NoExecute])))?;
    Some(RequestPlan::new(format!("Taint {node} so that the pod {} is removed", context.pod_title()?), requests))
});

static NOT_READY: Variant = Variant::new(&TECHNIQUE, "not-ready", |context| {
    let lost = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    let (node, requests) = context.to_home(Some(lost))?;
    Some(RequestPlan::new(
        format!("Report {node} as not ready until the pod {} is removed", context.pod_title()?),
        requests,
    ))
});

static CLOSE_OTHERS: Variant = Variant::new(&TECHNIQUE, "no-schedule-others", |context| {
    let (nodes, requests) = context.to_other_nodes(Some(tainted(context, &[Effect::NoSchedule])))?;
    Some(RequestPlan::new(format!("Taint {nodes} against new pods"), requests))
});

static CLEAR_OTHERS: Variant =
    Variant { removes_the_victim: true, ..Variant::new(&TECHNIQUE, "no-execute-others", no_execute_others) };

fn no_execute_others(context: &StepContext<'_>) -> Option<RequestPlan> {
    let (nodes, requests) = context.to_other_nodes(Some(tainted(context, &[Effect::NoExecute])))?;
    Some(RequestPlan::new(format!("Taint {nodes} so that their pods are removed and none comes back"), requests))
}

static LIFT: Variant = Variant::new(&TECHNIQUE, "untaint-held-node", |context| {
    let node = &context.node()?.name;
    let lift = context.send(0)?.named(node).body(json!({"spec": {"taints": null}}));
    Some(RequestPlan::new(format!("Remove the taints of {node}"), context.recovery()?.into_iter().chain([lift])))
});

fn taint(effect: Effect) -> Taint {
    Taint::new(NAME, effect)
}

const KEY: Variable<'_> =
    Variable { name: "spec.taints[].key", domain: "^([-a-z0-9.]+/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$" };

fn tainted(context: &StepContext<'_>, effects: &[Effect]) -> Value {
    let with_effect = |&effect: &Effect| {
        let mut taint = json!(taint(effect));
        taint["key"] = context.choose(KEY, NAME);
        taint
    };
    json!({"spec": {"taints": effects.iter().map(with_effect).collect::<Value>()}})
}

pub fn steps(offers: &mut Offers<'_>) {
    let (modify, cluster) = (NODES.modify(), offers.cluster);
    theft::displace_by_node(offers, &EVICT, modify, None, |workload| {
        taint(Effect::NoExecute).evicts(&workload.spec.tolerations)
    });
    let not_ready = Taint::new("node.kubernetes.io/not-ready", Effect::NoExecute);
    let outlast =
        "the forged condition must outlast the pod's toleration, while the node's kubelet keeps correcting it";
    theft::displace_by_node(offers, &NOT_READY, NODES.sub("status").modify(), Some(outlast), |w| {
        not_ready.evicts(&w.spec.tolerations)
    });
    theft::steer(offers, &CLOSE_OTHERS, modify, |placement| taint(Effect::NoSchedule).repels(&placement.tolerations));
    theft::steer(offers, &CLEAR_OTHERS, modify, |placement| taint(Effect::NoExecute).repels(&placement.tolerations));

    let named =
        offers.can_on_each(modify, None).into_iter().filter_map(|(name, can)| Some((Some(cluster.node(&name)?), can)));
    for (node, can) in named.chain(offers.can(modify, None).map(|can| (None, can))).collect::<Vec<_>>() {
        offers.offer(&LIFT, &[can]).gives(Fact::Untainted(node));
    }
    for (id, fit) in offers.victims.clone().fits.iter().filter(|(_, fit)| fit.untainted != fit.recovered) {
        for (node, [_, held]) in theft::own_node(offers, modify, fit.untainted) {
            let untainted = offers.fact(Fact::Untainted(node));
            offers.imply(&[held, untainted], [Fact::Fits(id)]);
        }
    }
    // Labels may be changed by name, and taints everywhere.
    let everywhere = offers.fact(Fact::Untainted(None));
    let by_name =
        cluster.nodes.ids().map(|node| Fact::Untainted(Some(node))).filter(|&fact| offers.known(fact).is_some());
    offers.imply(&[everywhere], by_name.collect::<Vec<_>>());
}
