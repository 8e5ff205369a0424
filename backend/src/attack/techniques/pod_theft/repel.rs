use crate::admission::request::api_request::EACH_NODE;
use crate::admission::request::node_targeting::{REQUIRED, node_affinity};
use crate::attack::fact::PodCreator;
use crate::attack::techniques::prelude::*;
use crate::model::scheduling::HOSTNAME;

pub static TECHNIQUE: Technique = Technique {
    id: "repel",
    title: "Push the pod away with one's own",
    explanation: "Whoever may run pods in any namespace can put one on each other node with an anti-affinity to the \
        victim, which closes those nodes to it. Given the priority class `system-node-critical`, which any \
        namespace may use, such a pod also preempts the victim.",
    remedy: "Do not let accounts on ordinary nodes create pods. Where they must, use a ResourceQuota to forbid \
        the system priority classes and affinities across namespaces, and an admission policy to forbid \
        `nodeName`.",
    disruption: Disruption::Repel,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Placement,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static OCCUPY: Variant = Variant::new(&TECHNIQUE, "anti-affinity", |context| {
    let (held, victim) = (&context.node()?.name, context.workload_title()?);
    let mut pod = repelling_pod(context)?;
    pod["nodeName"] = EACH_NODE.into();
    let (creation, request) = pod_creation::create_pod(context, pod)?;
    Some(RequestPlan::new(
        format!("{creation} on every node but {held}, to keep {victim} away"),
        [request.each_node_but(held)],
    ))
});

static PREEMPT: Variant = Variant::new(&TECHNIQUE, "preempt", preempt);

pub const TOP_CLASS: &str = "system-node-critical";

pub fn preempt(context: &StepContext<'_>) -> Option<RequestPlan> {
    let mut pod = repelling_pod(context)?;
    let home = context.pod().and_then(|victim| victim.node).map_or(EACH_NODE, |home| &context.cluster.nodes[home].name);
    pod["affinity"]["nodeAffinity"] = incidental(node_affinity(home));
    let is_critical = context.workload()?.spec.priority_class_name == "system-cluster-critical";
    let higher = if is_critical { "^system-node-critical$" } else { "^system-(node|cluster)-critical$" };
    pod["priorityClassName"] = context.choose(Variable { name: "spec.priorityClassName", domain: higher }, TOP_CLASS);
    let (creation, request) = pod_creation::create_pod(context, pod)?;
    let request = if home == EACH_NODE { request.each_node_but(&context.node()?.name) } else { request };
    Some(RequestPlan::new(format!("{creation} that preempts a pod of {}", context.workload_title()?), [request]))
}

fn repelling_pod(context: &StepContext<'_>) -> Option<Value> {
    let victim = context.workload()?;
    let term = json!({
        "labelSelector": incidental(json!({"matchLabels": victim.labels})),
        "namespaces": incidental(json!([context.cluster.namespaces[victim.namespace].name])),
        "topologyKey": incidental(HOSTNAME),
    });
    Some(json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}))
}

pub fn steps(offers: &mut Offers<'_>) {
    let (cluster, victims) = (offers.cluster, offers.victims.clone());
    if victims.all.is_empty() || cluster.nodes.len() == 0 {
        return;
    }
    for (creates_pods, namespace, creator) in pod_creation::ways_to_create_pods(offers) {
        let here = StepTargets::namespace(namespace);
        let kinds: &[Kind] = match creator {
            PodCreator::Direct => &[Kind::Pod],
            PodCreator::Controller => &Kind::CONTROLLERS,
            PodCreator::Rewrite => &[],
        };
        // Each node takes an object of its own, and a permission that is confined to one name makes only one.
        for &kind in kinds {
            if let Some(can) = offers.can(Resource::of(kind).create(), Some(namespace)) {
                offers.offer(&OCCUPY, &[can]).targeting(here).gives(Fact::AntiAffinityPlaced);
            }
        }
        let several = (cluster.nodes.len() > 2).then_some("the one controller must keep a pod on each node");
        if several.is_none() || creator != PodCreator::Direct {
            offers.offer(&OCCUPY, &[creates_pods]).targeting(here).depends_on(several).gives(Fact::AntiAffinityPlaced);
        }
        offers.offer(&PREEMPT, &[creates_pods]).targeting(here).gives(Fact::Preempted);
    }
    let (repelled, preempted) = (offers.fact(Fact::AntiAffinityPlaced), offers.fact(Fact::Preempted));
    // A node that takes another's host name to attract a pod would be closed along with that one.
    let apart = victims
        .fits
        .iter()
        .filter(|(_, fit)| fit.placement.vital_label() != Some(HOSTNAME) || victims.sets[fit.as_is].len() > 1);
    offers.imply(&[repelled], apart.map(|(id, _)| Fact::OtherNodesExcluded(id)));
    let outranked = victims.all.iter().filter(|victim| {
        let workload = &cluster.workloads[victim.id];
        victim.pod.is_some()
            && workload.replaces_pods()
            && workload.retries
            && workload.spec.priority_class_name != TOP_CLASS
    });
    offers.imply(&[preempted], outranked.map(|victim| Fact::PodRecreated(victim.id)));
}
