use crate::attack::techniques::prelude::*;

pub static TECHNIQUE: Technique = Technique {
    id: "scale",
    title: "Scale the workload",
    explanation: "Whoever may write a controller's `scale` subresource can have it make a new pod, without removing \
        one and whatever a disruption budget says. So can whoever may suspend and resume a Job.",
    remedy: "Confine the `scale` subresource, by `resourceNames`, to the workloads that are meant to be scaled.",
    disruption: Disruption::Scale,
    proof: Proof::Replayed,
    phase: Phase::Placement,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static UP: Variant = Variant::new(&TECHNIQUE, "one-more", |scene| {
    let workload = scene.workload()?;
    let replicas = workload.replicas.saturating_add(1);
    let request = scene.send(0)?.named(&workload.name).body(json!({"spec": {"replicas": replicas}}));
    Some(Script::new(format!("Scale {} to {replicas}", scene.workload_title()?), [request]))
});

static REPLICA_SET: Variant = Variant::new(&TECHNIQUE, "replica-set", |scene| {
    let replica_set = scene.pod()?.replica_set.as_deref()?;
    let request = scene.send(0)?.named(replica_set).body(json!({"spec": {"replicas": 0}}));
    Some(Script::new(
        format!("Scale the ReplicaSet {replica_set} to 0, and let {} restore it", scene.workload_title()?),
        [request],
    ))
});

/// Suspending a Job removes its pods without counting them as failures.
static RESUME: Variant = Variant::new(&TECHNIQUE, "suspend-job", |scene| {
    let suspend = |suspended: bool| {
        Some(scene.send(0)?.named(&scene.workload()?.name).body(json!({"spec": {"suspend": suspended}})))
    };
    Some(Script::new(
        format!("Suspend {} until its pods are gone, and resume it", scene.workload_title()?),
        [suspend(true)?, suspend(false)?],
    ))
});

pub fn steps(graph: &mut Builder<'_>) {
    let (cluster, victims) = (graph.cluster, graph.victims.clone());
    let scalable = [Kind::Deployment, Kind::ReplicaSet, Kind::StatefulSet, Kind::ReplicationController];
    for victim in &victims.all {
        let workload = &cluster.workloads[victim.id];
        let (variant, resource) = match workload.built_in() {
            Some(kind) if scalable.contains(&kind) => (&UP, Resource::of(kind).sub("scale")),
            Some(Kind::Job) => (&RESUME, Resource::of(Kind::Job)),
            _ => continue,
        };
        if let Some(can) = graph.can_on(resource.modify(), Some(workload.namespace), &workload.name) {
            graph.offer(variant, &[can]).gives(Fact::Displaced(victim.id));
        }
    }
    graph.displace_by_replica_set(&REPLICA_SET, Resource::of(Kind::ReplicaSet).sub("scale").modify(), |_| true);
}
