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

static UP: Variant = Variant { forms: 3, ..Variant::new(&TECHNIQUE, "one-more", scale) };

fn scale(context: &StepContext<'_>) -> Option<RequestPlan> {
    let workload = context.workload()?;
    let title = context.workload_title()?;
    let scale_to = |replicas: Value| Some(context.send(0)?.named(&workload.name).body(with_replicas(replicas)));
    let current = workload.replicas;
    let fewer = match context.options.form {
        0 => {
            let more = current.saturating_add(1);
            let request = scale_to(skeleton::at_least(more, Some(more)))?;
            return Some(RequestPlan::new(format!("Scale {title} to {more}"), [request]));
        }
        1 if current > 0 => current - 1,
        2 if current > 1 => 0,
        _ => return None,
    };
    // Admission gets a Scale of zero without the field.
    let down = scale_to(if fewer == 0 { Value::Null } else { fewer.into() })?;
    Some(RequestPlan::new(
        format!("Scale {title} to {fewer}, and back to {current}"),
        [down, scale_to(current.into())?],
    ))
}

fn with_replicas(replicas: Value) -> Value {
    json!({"spec": {"replicas": replicas}})
}

static REPLICA_SET: Variant = Variant { forms: 3, ..Variant::new(&TECHNIQUE, "replica-set", scale_replica_set) };

fn scale_replica_set(context: &StepContext<'_>) -> Option<RequestPlan> {
    let replica_set = context.pod()?.replica_set.as_deref()?;
    let current = context.workload()?.replicas;
    let (replicas, precondition) = match context.options.form {
        0 => (0, None),
        1 => (current.saturating_add(1), Some("the new pod must be scheduled before the Deployment removes it")),
        2 if current > 1 => (current - 1, None),
        _ => return None,
    };
    let request = context.send(0)?.named(replica_set).body(with_replicas(replicas.into()));
    let summary =
        format!("Scale the ReplicaSet {replica_set} to {replicas}, and let {} restore it", context.workload_title()?);
    Some(RequestPlan { precondition, ..RequestPlan::new(summary, [request]) })
}

static RESUME: Variant = Variant { forms: 2, ..Variant::new(&TECHNIQUE, "suspend-job", pause_job) };

/// Suspending a Job removes its pods without counting them as failures, and so does a parallelism of zero.
fn pause_job(context: &StepContext<'_>) -> Option<RequestPlan> {
    let title = context.workload_title()?;
    let change = |spec: Value| Some(context.send(0)?.named(&context.workload()?.name).body(json!({"spec": spec})));
    let suspends = context.options.form == 0;
    Some(if suspends {
        let requests = [change(json!({"suspend": true}))?, change(json!({"suspend": false}))?];
        RequestPlan::new(format!("Suspend {title} until its pods are gone, and resume it"), requests)
    } else {
        let raised = json!({"parallelism": skeleton::at_least(1, Some(1))});
        let requests = [change(json!({"parallelism": 0}))?, change(raised)?];
        RequestPlan::new(format!("Set the parallelism of {title} to 0 until its pods are gone, and raise it"), requests)
    })
}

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
    let access = Resource::of(Kind::ReplicaSet).sub("scale").modify();
    theft::offer_removal_by_replica_set(offers, &REPLICA_SET, access, |_| true);
}
