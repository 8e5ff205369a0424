use crate::admission::request::api_request::NEW_POD;
use crate::attack::techniques::prelude::*;

pub static TECHNIQUE: Technique = Technique {
    id: "bind-pod",
    title: "Bind the pod to the held node",
    explanation: "A Binding assigns a pod that has no node yet, whatever its selectors and the node's taints say. It \
        races the scheduler, unless the pod fits no other node. The kubelet may fetch the pod's token even \
        if it would refuse to run it.",
    remedy: "Leave `pods/binding` and `bindings` to the scheduler alone.",
    disruption: Disruption::BindPod,
    proof: Proof::Replayed,
    phase: Phase::Placement,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static SUBRESOURCE: Variant = Variant::new(&TECHNIQUE, "pod-binding", bind);
static LEGACY: Variant = Variant::new(&TECHNIQUE, "bindings", bind);

fn bind(scene: &Scene<'_>) -> Option<Script> {
    let (node, used) = (&scene.node()?.name, &scene.uses.first()?.permission);
    let waiting = scene.pod().filter(|pod| pod.awaits_a_node()).map(|pod| pod.name.as_str());
    let pod = used.name.as_deref().or(waiting).unwrap_or(NEW_POD);
    let target = json!({"apiVersion": "v1", "kind": "Node", "name": node});
    let request = scene
        .send(0)?
        .body(json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": pod}, "target": target}));
    let request = if request.resource.subresource.is_empty() { request } else { request.named(pod) };
    Some(Script::new(format!("Bind the unscheduled pod of {} to {node}", scene.workload_title()?), [request]))
}

pub fn steps(graph: &mut Builder<'_>) {
    let (cluster, victims) = (graph.cluster, graph.victims.clone());
    let binding = PODS.sub("binding").create();
    for victim in &victims.all {
        let workload = &cluster.workloads[victim.id];
        // A pod whose template names a node is never without one.
        if !workload.spec.node_name.is_empty() {
            continue;
        }
        let scope = Some(workload.namespace);
        // A name is of use only if the pod that waits, or its replacement, has it.
        let lasting = workload
            .pods
            .iter()
            .map(|&pod| &cluster.pods[pod])
            .filter(|pod| pod.awaits_a_node() || workload.is(Kind::StatefulSet));
        let mut ways = vec![(&SUBRESOURCE, graph.can(binding, scope))];
        ways.extend(lasting.map(|pod| (&SUBRESOURCE, graph.can_on(binding, scope, &pod.name))));
        ways.push((&LEGACY, graph.can(Resource::namespaced("", "bindings").create(), scope)));
        for (variant, can) in ways {
            can.into_iter().for_each(|can| graph.offer(variant, &[can]).gives(Fact::Bound(victim.id)));
        }
    }
}
