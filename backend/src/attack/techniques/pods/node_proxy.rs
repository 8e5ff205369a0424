use super::exec;
use crate::attack::pod_entry::not_running;
use crate::attack::techniques::prelude::*;
use crate::model::PodId;

pub static TECHNIQUE: Technique = Technique {
    id: "node-proxy",
    title: "Run a command through the kubelet",
    explanation: "`nodes/proxy` opens the kubelet's own API, which runs commands in any pod on the node, unseen by \
        admission. The verb `get` is enough, since a WebSocket opens with a GET.",
    remedy: "Grant monitoring `nodes/metrics` and `nodes/stats` instead of `nodes/proxy`.",
    disruption: Disruption::Reads,
    replay: ReplayCoverage::Partly("a kubelet, to run the command"),
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static PROXY: Variant = Variant::new(&TECHNIQUE, "kubelet-api", |context| {
    let pod = context.pod()?;
    let node = &context.cluster.nodes[pod.node.or(context.targets.node)?].name;
    let request = context.send(0)?.named(node).query("command", "id").query("output", "1");
    let suffix = ["exec", context.namespace()?, &pod.name, &exec::way_in(pod)?.name].map(str::to_owned).to_vec();
    Some(RequestPlan::new(
        format!("Run a command in the pod {} through the kubelet of {node}", context.pod_title()?),
        [Request { suffix, ..request }],
    ))
});

pub fn steps(offers: &mut Offers<'_>) {
    let (cluster, replicas, victims) = (offers.cluster, offers.replicas.clone(), offers.victims.clone());
    let access = NODES.sub("proxy").to(&[Verb::Create, Verb::Get]);
    let runs = |&pod: &PodId| cluster.pods[pod].runs();
    let any = offers.can(access, None);
    for (pod, can) in replicas.classes().filter(runs).filter_map(|pod| Some((pod, any?))) {
        // A stand-in is on some node or other, so one that it fits serves as the example.
        let fitting = || victims.sets[victims.candidates(cluster.pods[pod].workload)?].first().copied();
        let example = if cluster.pods[pod].node.is_some() {
            Some(StepTargets::default())
        } else {
            fitting().map(StepTargets::node)
        };
        if let Some(targets) = example {
            offers.offer(&PROXY, &[can]).targeting(targets).depends_on(not_running(cluster, pod)).gives(Fact::Pod(pod));
        }
    }
    for (name, can) in offers.can_on_each(access, None) {
        for pod in cluster.node(&name).iter().flat_map(|&node| &cluster.nodes[node].pods).copied().filter(runs) {
            let offer = offers.offer(&PROXY, &[can]).targeting(StepTargets::pod(cluster, pod));
            offer.depends_on(not_running(cluster, pod)).gives(replicas.fact(pod));
        }
    }
}
