use super::prelude::*;
use crate::admission::{ENFORCE, Guard};

pub static TECHNIQUE: Technique = Technique {
    id: "lift-pod-security",
    title: "Lift Pod Security",
    explanation: "Pod Security is a label on the namespace. A Role within the namespace can grant the right to change \
        it, also through `namespaces/status` and `namespaces/finalize`.",
    remedy: "Grant tenants no writes to their Namespace or its subresources; a RoleBinding to `cluster-admin` \
        includes them.",
    disruption: Disruption::Changes,
    proof: Proof::Replayed,
    steps,
};

static LABEL: Variant = Variant::new(&TECHNIQUE, "relabel", relabel);
static BY_STATUS: Variant = Variant::new(&TECHNIQUE, "relabel-by-status", relabel);
static BY_FINALIZE: Variant = Variant::new(&TECHNIQUE, "relabel-by-finalize", relabel);

fn relabel(scene: &Scene<'_>) -> Option<Script> {
    let namespace = scene.namespace()?;
    let request = scene.send(0)?.named(namespace).body(json!({"metadata": {"labels": {ENFORCE: "privileged"}}}));
    Some(Script::new(format!("Set Pod Security in {namespace} to privileged"), [request]))
}

const NAMESPACES: Resource = Resource::of(Kind::Namespace);

/// The accesses that change a namespace's labels.
pub const RELABELLINGS: [Access; 3] =
    [NAMESPACES.modify(), NAMESPACES.sub("status").modify(), NAMESPACES.sub("finalize").to(&[Verb::Update])];

fn steps(graph: &mut Builder<'_>) {
    for (id, namespace) in graph.cluster.namespaces.iter() {
        let off = Fact::GuardOff(Guard::PodSecurity(id));
        for (variant, access) in [&LABEL, &BY_STATUS, &BY_FINALIZE].into_iter().zip(RELABELLINGS) {
            if let Some(can) = graph.known(off).and_then(|_| graph.can_on(access, Some(id), &namespace.name)) {
                graph.offer(variant, &[can]).gives(off);
            }
        }
    }
}
