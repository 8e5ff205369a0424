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
    proof: Proof::Replayed,
    phase: Phase::Placement,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static CORDON: Variant = Variant::new(&TECHNIQUE, "unschedulable", |scene| {
    let (nodes, requests) = scene.to_other_nodes(Some(json!({"spec": {"unschedulable": true}})))?;
    Some(Script::new(format!("Cordon {nodes}"), requests))
});

static NO_ROOM: Variant = Variant::new(&TECHNIQUE, "no-room", |scene| {
    let (nodes, requests) = scene.to_other_nodes(Some(json!({"status": {"allocatable": {"pods": "0"}}})))?;
    Some(Script::new(format!("Report no room for pods on {nodes}"), requests))
});

static UNCORDON: Variant = Variant::new(&TECHNIQUE, "uncordon-own-node", |scene| {
    let script = Script::new(format!("Open {} to new pods again", scene.node()?.name), scene.recovery()?);
    Some(script.because(Evidence::note("a kubelet may uncordon its own node, and report it healthy".to_owned())))
});

pub fn steps(graph: &mut Builder<'_>) {
    let cordon = Taint::new(UNSCHEDULABLE, Effect::NoSchedule);
    graph.steer(&CORDON, NODES.modify(), |placement| cordon.repels(&placement.tolerations));
    graph.steer(&NO_ROOM, NODES.sub("status").modify(), |_| true);
    for (id, fit) in graph.victims.clone().fits.iter().filter(|(_, fit)| fit.recovered != fit.as_is) {
        if let Some(held) = graph.kubelet_in(fit.recovered) {
            graph.offer(&UNCORDON, &[held]).gives(Fact::Fits(id));
        }
    }
}
