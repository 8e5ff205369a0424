use crate::attack::techniques::prelude::*;
use crate::model::scheduling::{Effect, Taint, UNSCHEDULABLE};

pub static TECHNIQUE: Technique = Technique {
    id: "cordon",
    title: "Cordon the other nodes",
    explanation: "With every other node cordoned, the scheduler has only the held node left. Through `nodes/status` a \
        node can instead be reported to have room for no pods, which no toleration overcomes; its kubelet \
        corrects that within seconds, but the request can be sent again and again.",
    remedy: "Take writes to `nodes` and `nodes/status` away from accounts that run on ordinary nodes, or hold \
        each agent to its own node with an admission policy.",
    disruption: Disruption::Cordon,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Placement,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static CORDON: Variant = Variant::new(&TECHNIQUE, "unschedulable", |context| {
    let (nodes, requests) = context.to_other_nodes(Some(json!({"spec": {"unschedulable": true}})))?;
    Some(RequestPlan::new(format!("Cordon {nodes}"), requests))
});

static NO_ROOM: Variant = Variant::new(&TECHNIQUE, "no-room", |context| {
    let (nodes, requests) = context.to_other_nodes(Some(json!({"status": {"allocatable": {"pods": "0"}}})))?;
    Some(RequestPlan::new(format!("Report no room for pods on {nodes}"), requests))
});

static UNCORDON: Variant = Variant::new(&TECHNIQUE, "uncordon-own-node", |context| {
    let plan = RequestPlan::new(format!("Open {} to new pods again", context.node()?.name), context.recovery()?);
    Some(plan.with_evidence(Evidence::note("a kubelet may uncordon its own node, and report it healthy".to_owned())))
});

pub fn steps(offers: &mut Offers<'_>) {
    let cordon = Taint::new(UNSCHEDULABLE, Effect::NoSchedule);
    theft::offer_node_exclusion(offers, &CORDON, NODES.modify(), |placement| cordon.repels(&placement.tolerations));
    theft::offer_node_exclusion(offers, &NO_ROOM, NODES.sub("status").modify(), |_| true);
    for (id, fit) in offers.victims.clone().fits.iter() {
        if fit.recovered != fit.as_is
            && let Some(kubelet) = theft::kubelet_in(offers, fit.recovered)
        {
            offers.offer(&UNCORDON, &[kubelet]).gives(Fact::Fits(id));
        }
    }
}
