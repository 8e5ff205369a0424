use super::token_request;
use crate::admission::request::api_request::{NEW_POD, NEW_POD_UID};
use crate::attack::techniques::prelude::*;
use crate::attack::victims::credentials_of;
use crate::model::Workload;
use crate::scheduling::placement::PROTECTED_LABELS;

pub static TECHNIQUE: Technique = Technique {
    id: "node-token",
    title: "Take a token from the node",
    explanation: "A kubelet fetches a token for every pod that is bound to its node and that mounts one, finished pods \
        included. Whoever is root on the node, or has the kubelet's credential, gets the same tokens.",
    remedy: "Keep strong accounts off nodes that run exposed or untrusted workloads, and set \
        `automountServiceAccountToken: false` on pods that do not call the API.",
    disruption: Disruption::Nothing,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Foothold,
    is_passive: true,
    relies_on: Reliance::Token(TokenSource::PodOnNode),
};

static BOUND: Variant = Variant::new(&TECHNIQUE, "bound-pod", |context| {
    let (cluster, node) = (context.cluster, context.node()?);
    let account = context.targets.identity?;
    let carriers = node.pods.iter().map(|&pod| &cluster.pods[pod]).filter(|pod| pod.account == Some(account));
    let pod = carriers.min_by_key(|pod| (!pod.mounts_token, !pod.is_live()))?;
    let uid =
        pod.object.and_then(|object| cluster.objects[object].to_value()["metadata"]["uid"].as_str().map(str::to_owned));
    let (workload, account) = (cluster.workload_title(pod.workload), cluster.identity_name(account));
    let (runs, request) = match pod.object {
        Some(_) => ("has", fetch_token(context, &pod.name, uid.as_deref().unwrap_or(NEW_POD_UID))?),
        None => ("would have", fetch_token(context, NEW_POD, NEW_POD_UID)?),
    };
    let because = format!("{workload} {runs} the pod {} on {}, running as {account}", pod.name, node.name);
    let plan = RequestPlan::new(format!("Take the token of {account} from {workload} on {}", node.name), [request]);
    Some(plan.because(Evidence::object(cluster, pod.object.or(cluster.workloads[pod.workload].object), because)))
});

static UNPLACED: Variant = Variant {
    relies_on: Some(Reliance::Token(TokenSource::NewPod)),
    ..Variant::new(&TECHNIQUE, "unplaced-pod", unplaced_pod)
};

fn unplaced_pod(context: &StepContext<'_>) -> Option<RequestPlan> {
    let (node, workload) = (&context.node()?.name, context.workload_title()?);
    let because = format!("{workload} has no current pod in the snapshot, and its next one fits {node}");
    let plan = RequestPlan::new(format!("Wait for a pod of {workload} on {node}"), [fetch(context)?]);
    Some(plan.because(Evidence::object(context.cluster, context.workload()?.object, because)))
}

pub fn steps(offers: &mut Offers<'_>) {
    let (cluster, victims) = (offers.cluster, offers.victims.clone());
    for (id, node) in cluster.nodes.iter() {
        let Some(kubelet) = theft::kubelet(offers, id) else { continue };
        // NodeRestriction issues a token only for an audience that the pod asks for, unless RBAC allows others.
        let any_audience = Resource::global("", "*").to(&[Verb::RequestAudience]);
        let any_pod =
            !offers.rbac.nodes.restriction || offers.rbac.grant(node.kubelet, any_audience, None, None).is_some();
        let pods = node.pods.iter().map(|&pod| &cluster.pods[pod]);
        let accounts = pods.filter_map(|pod| if any_pod { pod.account } else { pod.token() });
        offers.offer(&BOUND, &[kubelet]).gives_all(accounts.map(Fact::Credential));
    }
    for victim in &victims.all {
        let unplaced = victim.pod.is_some_and(|pod| cluster.pods[pod].node.is_none() && cluster.pods[pod].runs());
        if let Some(held) = unplaced.then(|| theft::kubelet_in(offers, victims.fits[victim.placement].as_is)).flatten()
        {
            let workload = &cluster.workloads[victim.id];
            let fitting_nodes = victims.sets[victims.fits[victim.placement].as_is].len();
            let precondition =
                (!fills_its_nodes(workload, fitting_nodes)).then_some("the scheduler must choose this node");
            let offer = offers.offer(&UNPLACED, &[held]).targeting(StepTargets::workload(cluster, victim.id));
            let offer = offer.depends_on(victims.fits[victim.placement].placement.precondition());
            offer.depends_on(precondition).gives_all(credentials_of(cluster, workload));
        }
    }
}

/// Whether the workload is tied to dedicated nodes, and has a replica for each. The scheduler spreads replicas by default.
fn fills_its_nodes(workload: &Workload, fitting_nodes: usize) -> bool {
    let is_dedicated = workload.spec.node_selector.keys().any(|key| key.starts_with(PROTECTED_LABELS));
    is_dedicated && workload.replaces_pods() && usize::try_from(workload.replicas).is_ok_and(|n| n >= fitting_nodes)
}

/// The kubelet's request for the scene's Secret, or for its account's token, once a new pod is on the node.
pub fn fetch(context: &StepContext<'_>) -> Option<Request> {
    match context.targets.secret {
        Some(secret) => Some(
            context
                .as_kubelet(Verb::Get, SECRETS)?
                .within(context.namespace()?)
                .named(&context.cluster.secrets[secret].name),
        ),
        None => fetch_token(context, NEW_POD, NEW_POD_UID),
    }
}

/// NodeRestriction issues a kubelet no token that is not bound to one of its pods.
fn fetch_token(context: &StepContext<'_>, pod: &str, uid: &str) -> Option<Request> {
    let request = context.as_kubelet(Verb::Create, ACCOUNTS.sub("token"))?.within(context.namespace()?);
    let bound = json!({"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": pod, "uid": uid}});
    Some(request.named(context.identity()?.principal.short_name()).body(token_request::body(bound)))
}
