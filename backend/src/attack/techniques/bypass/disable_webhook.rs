use crate::attack::techniques::pod_theft::evict;
use std::collections::{BTreeMap, BTreeSet};

use crate::admission::Guard;
use crate::attack::techniques::pod_theft::repel;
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
    Some(RequestPlan::new(
        format!("Keep deleting the pods of {}", context.workload_title()?),
        [context.delete(0, &context.pod()?.name)?],
    ))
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

const IN_TIME: &str = "the request must come while no replica of the webhook's server answers";

pub fn steps(offers: &mut Offers<'_>) {
    let (cluster, admission) = (offers.cluster, offers.policies);
    let mut open = BTreeMap::<(Option<ObjectId>, &[WorkloadId]), Vec<Fact>>::new();
    for policy in offers.guards().into_iter().filter_map(Guard::policy).collect::<BTreeSet<_>>() {
        let off = Fact::GuardOff(Guard::Policy(policy, None));
        let servers: BTreeSet<_> = admission.hooks(policy).map(|hook| (hook.service, &hook.servers[..])).collect();
        for (service, servers) in servers {
            let pods = servers.iter().flat_map(|&server| &cluster.workloads[server].pods);
            for inside in pods.map(|&pod| offers.replicas.fact(pod)).collect::<Vec<_>>() {
                let (Fact::Pod(pod), inside) = (inside, offers.fact(inside)) else { continue };
                let offer = offers.offer(&ANSWER, &[inside]).targeting(StepTargets::pod(cluster, pod));
                offer.depends_on("the API server must ask this replica").gives(off);
            }
            open.entry((service, servers)).or_default().extend(admission.fails_open(policy).then_some(off));
        }
    }
    for ((service, servers), off) in open.into_iter().filter(|(_, off)| !off.is_empty()) {
        let mut ways = Vec::new();
        if let Some(key) = service.map(|service| &cluster.objects[service].key) {
            let (services, namespace) = (Resource::of(Kind::Service), cluster.namespace(&key.namespace));
            let targets = StepTargets { object: service, namespace, ..StepTargets::default() };
            for (variant, access) in [(&DELETE_OBJECT, services.delete()), (&DESELECT, services.modify())] {
                ways.push((variant, offers.can_on(access, namespace, &key.name), targets));
            }
        }
        for &id in servers.iter().filter(|&&server| cluster.weakest_pod(server).is_some()) {
            let server = &cluster.workloads[id];
            let (targets, scope) =
                (StepTargets { object: server.object, ..StepTargets::workload(cluster, id) }, Some(server.namespace));
            let removals = [
                (&DELETE, PODS.delete()),
                (&DELETE, PODS.to(&[Verb::DeleteCollection])),
                (&EVICT, PODS.sub("eviction").create()),
            ];
            ways.extend(removals.map(|(variant, access)| (variant, offers.can(access, scope), targets)));
            if let Some(kind) = server.built_in().filter(|&kind| server.object.is_some() && kind != Kind::Pod) {
                let (resource, scales) = (Resource::of(kind), matches!(kind, Kind::Deployment | Kind::StatefulSet));
                ways.push((&DELETE_OBJECT, offers.can_on(resource.delete(), scope, &server.name), targets));
                for scaled in [resource.sub("scale"), resource].into_iter().filter(|_| scales) {
                    ways.push((&SCALE, offers.can_on(scaled.modify(), scope, &server.name), targets));
                }
            }
            let ways_to_create_pods = pod_creation::ways_to_create_pods(offers)
                .into_iter()
                .filter(|_| server.spec.priority_class_name != repel::TOP_CLASS);
            let from = |namespace| StepTargets {
                workload: Some(id),
                node: cluster.nodes.ids().next(),
                ..StepTargets::namespace(namespace)
            };
            ways.extend(ways_to_create_pods.map(|(creates_pods, namespace, _)| {
                (&PREEMPT, from(namespace).node.map(|_| creates_pods), from(namespace))
            }));
        }
        for (variant, can, targets) in
            ways.into_iter().filter_map(|(variant, can, targets)| Some((variant, can?, targets)))
        {
            offers.offer(variant, &[can]).targeting(targets).depends_on(IN_TIME).gives_all(off.iter().copied());
        }
    }
}
