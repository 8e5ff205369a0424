use crate::attack::techniques::prelude::*;

pub static TECHNIQUE: Technique = Technique {
    id: "control-plane",
    title: "Take the control plane's keys",
    explanation: "A control-plane node holds the cluster's certificate authority, the key that signs tokens, or etcd's \
        data. Root there is cluster admin.",
    remedy: "Run nothing on control-plane nodes that is not part of the control plane, and let no one below \
        cluster admin run privileged pods.",
    disruption: Disruption::Nothing,
    proof: Proof::Needs("a control-plane node's disk"),
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static KEYS: Variant = Variant::new(&TECHNIQUE, "keys", |scene| {
    let node = scene.node()?;
    let because = Evidence::object(
        scene.cluster,
        node.object,
        format!("{} has the control plane's role or runs its pods", node.name),
    );
    Some(Script::new(format!("Read the control plane's keys on {}", node.name), []).because(because))
});

pub fn steps(graph: &mut Builder<'_>) {
    for (id, _) in graph.cluster.nodes.iter().filter(|(_, node)| node.control_plane) {
        let root = graph.fact(Fact::Node(id));
        graph.offer(&KEYS, &[root]).about(Cast::node(id)).gives(Fact::ClusterAdmin);
    }
}
