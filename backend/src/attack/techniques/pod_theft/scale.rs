use crate::attack::techniques::prelude::*;

pub static TECHNIQUE: Technique = Technique {
    id: "scale",
    title: "Scale the workload",
    explanation: "Whoever may write a controller's `scale` subresource can have it make a new pod, without removing \
        one and whatever a disruption budget says. So can whoever may suspend and resume a Job.",
    remedy: "Confine the `scale` subresource, by `resourceNames`, to the workloads that are meant to be scaled.",
    disruption: Disruption::Scale,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Placement,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static UP: Variant = Variant::new(&TECHNIQUE, "one-more", |context| {
    let workload = context.workload()?;
    let replicas = workload.replicas.saturating_add(1);
    let request = context.send(0)?.named(&workload.name).body(json!({"spec": {"replicas": replicas}}));
    Some(RequestPlan::new(format!("Scale {} to {replicas}", context.workload_title()?), [request]))
});

static REPLICA_SET: Variant = Variant::new(&TECHNIQUE, "replica-set", |context| {
    let replica_set = context.pod()?.replica_set.as_deref()?;
    let request = context.send(0)?.named(replica_set).body(json!({"spec": {"replicas": 0}}));
    let summary = format!("Scale the ReplicaSet {replica_set} to 0, and let {} restore it", context.workload_title()?);
    Some(RequestPlan::new(summary, [request]))
});

/// Suspending a Job removes its pods without counting them as failures.
static RESUME: Variant = Variant::new(&TECHNIQUE, "suspend-job", |context| {
    let suspend = |suspended: bool| {
        Some(context.send(0)?.named(&context.workload()?.name).body(json!({"spec": {"suspend": suspended}})))
    };
    let summary = format!("Suspend {} until its pods are gone, and resume it", context.workload_title()?);
    Some(RequestPlan::new(summary, [suspend(true)?, suspend(false)?]))
});

pub fn steps(offers: &mut Offers<'_>) {
    let cluster = offers.cluster;
    let victims = offers.victims.clone();
    let scalable = [Kind::Deployment, Kind::ReplicaSet, Kind::StatefulSet, Kind::ReplicationController];
    for victim in &victims.all {
        let workload = &cluster.workloads[victim.id];
        let (variant, resource) = match workload.built_in() {
            Some(kind) if scalable.contains(&kind) => (&UP, Resource::of(kind).sub("scale")),
            Some(Kind::Job) => (&RESUME, Resource::of(Kind::Job)),
            _ => continue,
        };
        if let Some(can) = offers.can_on(resource.modify(), Some(workload.namespace), &workload.name) {
            offers.offer(variant, &[can]).gives(Fact::PodRecreated(victim.id));
        }
    }
    let scale_replica_set = Resource::of(Kind::ReplicaSet).sub("scale").modify();
    theft::offer_removal_by_replica_set(offers, &REPLICA_SET, scale_replica_set, |_| true);
}
