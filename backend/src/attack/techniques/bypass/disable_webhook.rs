use std::collections::{BTreeMap, BTreeSet};

use crate::admission::Guard;
use crate::attack::fact::FactId;
use crate::attack::techniques::pod_theft::{evict, repel};
use crate::attack::techniques::prelude::*;
use crate::model::{ObjectId, WorkloadId};

pub static TECHNIQUE: Technique = Technique {
    id: "disable-webhook",
    title: "Put the webhook's server out of action",
    explanation: "A webhook with `failurePolicy: Ignore` lets every request through while its server does not answer. \
        Whoever may remove the server's pods or its Service can bring that about, and so can whoever may create a pod \
        that preempts them. Code in the server's own pod can answer for it, however the webhook fails.",
    remedy: "Set `failurePolicy: Fail`, and run the server at the priority `system-node-critical` in a namespace that \
        only administrators may change.",
    disruption: Disruption::Evict,
    replay: ReplayCoverage::Needs("the webhook's server"),
    phase: Phase::Bypass,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static DELETE: Variant = Variant::new(&TECHNIQUE, "delete-pods", |context| {
    let request = context.delete(0, &context.pod()?.name)?;
    Some(RequestPlan::new(format!("Keep deleting the pods of {}", context.workload_title()?), [request]))
});

static EVICT: Variant = Variant::new(&TECHNIQUE, "evict-pods", |context| {
    let requests = (evict::EVICTION.plan)(context)?.requests;
    Some(RequestPlan::new(format!("Keep evicting the pods of {}", context.workload_title()?), requests))
});

static SCALE: Variant = Variant::new(&TECHNIQUE, "scale-down", |context| {
    let request = context.send(0)?.named(&context.workload()?.name).body(json!({"spec": {"replicas": 0}}));
    Some(RequestPlan::new(format!("Scale {} to 0", context.workload_title()?), [request]))
});

static DELETE_OBJECT: Variant = Variant::new(&TECHNIQUE, "delete-server", |context| {
    let key = &context.cluster.objects[context.targets.object?].key;
    Some(RequestPlan::new(format!("Delete the {key}"), [context.delete(0, &key.name)?]))
});

static DESELECT: Variant = Variant::new(&TECHNIQUE, "deselect-pods", |context| {
    let request = context.send(0)?.named(context.object_name()?).body(json!({"spec": {"selector": {NAME: "nothing"}}}));
    Some(RequestPlan::new(format!("Make the Service {} select no pod", context.object_name()?), [request]))
});

static PREEMPT: Variant =
    Variant { disruption: Some(Disruption::Repel), ..Variant::new(&TECHNIQUE, "preempt", repel::preempt) };

static ANSWER: Variant = Variant::new(&TECHNIQUE, "answer-for-it", |context| {
    Some(RequestPlan::new(format!("Admit every request from within the pod {}", context.pod_title()?), []))
});

/// A step that stops a webhook's server from answering.
struct Outage {
    variant: &'static Variant,
    need: FactId,
    targets: StepTargets,
}

pub fn steps(offers: &mut Offers<'_>) {
    let policies = offers.policies;
    // One outage removes every policy that fails open behind the same Service and workloads.
    let mut failing_open = BTreeMap::<(Option<ObjectId>, &[WorkloadId]), Vec<Fact>>::new();
    let denying: BTreeSet<_> = offers.guards().into_iter().filter_map(Guard::policy).collect();
    for policy in denying {
        let guard_off = Fact::GuardOff(Guard::Policy(policy, None));
        let backends: BTreeSet<_> = policies.hooks(policy).map(|hook| (hook.service, &hook.servers[..])).collect();
        for (service, servers) in backends {
            offer_answering(offers, servers, guard_off);
            if policies.fails_open(policy) {
                failing_open.entry((service, servers)).or_default().push(guard_off);
            }
        }
    }

    for ((service, servers), guards_off) in failing_open {
        let mut outages = Vec::new();
        if let Some(service) = service {
            outages.extend(by_service(offers, service));
        }
        for &server in servers {
            if offers.cluster.weakest_pod(server).is_some() {
                outages.extend(by_removing_pods(offers, server));
                outages.extend(by_preemption(offers, server));
            }
        }
        for Outage { variant, need, targets } in outages {
            offers
                .offer(variant, &[need])
                .targeting(targets)
                .depends_on("the request must come while no replica of the webhook's server answers")
                .gives_all(guards_off.iter().copied());
        }
    }
}

/// Code in one of the server's pods can admit any request, whatever the `failurePolicy`.
fn offer_answering(offers: &mut Offers<'_>, servers: &[WorkloadId], guard_off: Fact) {
    let cluster = offers.cluster;
    for &replica in servers.iter().flat_map(|&server| &cluster.workloads[server].pods) {
        let class = offers.replicas.fact(replica);
        let in_pod = offers.fact(class);
        let Fact::Pod(pod) = class else { continue };
        offers
            .offer(&ANSWER, &[in_pod])
            .targeting(StepTargets::pod(cluster, pod))
            .depends_on("the API server must ask this replica")
            .gives(guard_off);
    }
}

fn by_service(offers: &mut Offers<'_>, service: ObjectId) -> Vec<Outage> {
    let key = &offers.cluster.objects[service].key;
    let namespace = offers.cluster.namespace(&key.namespace);
    let targets = StepTargets { object: Some(service), namespace, ..StepTargets::default() };
    let services = Resource::of(Kind::Service);
    let mut outages = Vec::new();
    for (variant, access) in [(&DELETE_OBJECT, services.delete()), (&DESELECT, services.modify())] {
        if let Some(need) = offers.can_on(access, namespace, &key.name) {
            outages.push(Outage { variant, need, targets });
        }
    }
    outages
}

/// The pods are deleted or evicted, or their controller is deleted or scaled to 0.
fn by_removing_pods(offers: &mut Offers<'_>, id: WorkloadId) -> Vec<Outage> {
    let server = &offers.cluster.workloads[id];
    let scope = Some(server.namespace);
    let targets = StepTargets { object: server.object, ..StepTargets::workload(offers.cluster, id) };
    let mut outages = Vec::new();
    let mut add = |variant: &'static Variant, can: Option<FactId>| {
        if let Some(need) = can {
            outages.push(Outage { variant, need, targets });
        }
    };
    add(&DELETE, offers.can(PODS.delete(), scope));
    add(&DELETE, offers.can(PODS.to(&[Verb::DeleteCollection]), scope));
    add(&EVICT, offers.can(PODS.sub("eviction").create(), scope));
    if let Some(kind) = server.built_in()
        && kind != Kind::Pod
        && server.object.is_some()
    {
        let controllers = Resource::of(kind);
        add(&DELETE_OBJECT, offers.can_on(controllers.delete(), scope, &server.name));
        if matches!(kind, Kind::Deployment | Kind::StatefulSet) {
            add(&SCALE, offers.can_on(controllers.sub("scale").modify(), scope, &server.name));
            add(&SCALE, offers.can_on(controllers.modify(), scope, &server.name));
        }
    }
    outages
}

/// A pod in any namespace can preempt the server's, unless those have the highest priority.
fn by_preemption(offers: &Offers<'_>, server: WorkloadId) -> Vec<Outage> {
    let node = offers.cluster.nodes.ids().next();
    let has_highest_priority =
        offers.cluster.workloads[server].spec.priority_class_name == repel::HIGHEST_PRIORITY_CLASS;
    if node.is_none() || has_highest_priority {
        return Vec::new();
    }
    let mut outages = Vec::new();
    for (creates_pods, namespace, _) in pod_creation::ways_to_create_pods(offers) {
        let targets = StepTargets { workload: Some(server), node, ..StepTargets::namespace(namespace) };
        outages.push(Outage { variant: &PREEMPT, need: creates_pods, targets });
    }
    outages
}
