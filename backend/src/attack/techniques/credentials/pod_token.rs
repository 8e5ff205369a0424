use crate::attack::techniques::prelude::*;
use crate::model::PodId;

pub static TECHNIQUE: Technique = Technique {
    id: "pod-token",
    title: "Read the pod's token",
    explanation: "Code that runs in a pod can read the service account token that is mounted into it.",
    remedy: "Set `automountServiceAccountToken: false` if the pod does not call the API, or give it an account \
        with fewer permissions.",
    disruption: Disruption::Reads,
    proof: Proof::Needs("a kubelet, to mount the token"),
    phase: Phase::Foothold,
    is_passive: true,
    relies_on: Reliance::Token(TokenSource::HeldPod),
};

static MOUNTED: Variant = Variant::new(&TECHNIQUE, "mounted", |scene| {
    let (pod, account) = (scene.pod_title()?, scene.cluster.identity_name(scene.cast.identity?));
    let source = scene.pod()?.object.or(scene.workload()?.object);
    let because = Evidence::object(scene.cluster, source, format!("the pod {pod} mounts a token of {account}"));
    Some(Script::new(format!("Read the token of {account} in the pod {pod}"), []).because(because))
});

pub fn steps(graph: &mut Builder<'_>) {
    for pod in graph.replicas.clone().classes() {
        let inside = graph.fact(Fact::Pod(pod));
        let token = mounted_token(graph, pod);
        graph.offer(&MOUNTED, &[inside]).gives_all(token);
    }
}

/// What reading the pod's token gives.
pub fn mounted_token(graph: &Builder<'_>, pod: PodId) -> Vec<Fact> {
    let pod = &graph.cluster.pods[pod];
    let Some(account) = pod.token() else { return Vec::new() };
    let for_its_node = pod.node.and_then(|node| graph.token(account, NodeClaim::Node(node)));
    [Fact::Credential(account)].into_iter().chain(for_its_node).collect()
}
