use crate::attack::escapes;
use crate::attack::escapes::Route;
use crate::attack::techniques::prelude::*;

pub static TECHNIQUE: Technique = Technique {
    id: "escape",
    title: "Break out of the pod",
    explanation: "A container that is privileged, has a dangerous capability, shares the node's processes or mounts \
        the wrong part of the node's disk is not a boundary. What a mount gives depends on the path, and on \
        whether it is writable.",
    remedy: "Remove the privilege or narrow the mount. If the pod needs it, treat the pod as root on its node, \
        and keep exposed code out of it.",
    disruption: Disruption::Reads,
    replay: ReplayCoverage::Needs("a container runtime"),
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::PodPrivileges,
};

static PRIVILEGED: Variant = Variant::new(&TECHNIQUE, "privileged", |context| plan(context, Route::Privileged));
static HOST_PROCESS: Variant = Variant::new(&TECHNIQUE, "host-process", |context| plan(context, Route::HostProcess));
static CAPABILITY: Variant = Variant::new(&TECHNIQUE, "capability", |context| plan(context, Route::Capability));
static HOST_PID: Variant = Variant::new(&TECHNIQUE, "host-pid", |context| plan(context, Route::HostPid));
static SOCKET: Variant = Variant::new(&TECHNIQUE, "runtime-socket", |context| plan(context, Route::RuntimeSocket));
static WRITE: Variant = Variant::new(&TECHNIQUE, "host-path-write", |context| plan(context, Route::WritePath));
static READ: Variant = Variant::new(&TECHNIQUE, "host-path-read", |context| plan(context, Route::ReadPath));
static LOG_LINK: Variant = Variant::new(&TECHNIQUE, "log-link", |context| plan(context, Route::LogLink));
static KEYS: Variant = Variant::new(&TECHNIQUE, "control-plane-keys", |context| plan(context, Route::ControlPlaneKeys));

fn plan(context: &StepContext<'_>, route: Route) -> Option<RequestPlan> {
    let (pod, title) = (context.pod()?, context.pod_title()?);
    let node = &context.cluster.nodes[pod.node.or(context.targets.node)?].name;
    let escapes = escapes::of(context.cluster, pod).into_iter().filter(|escape| escape.route == route);
    let cause = escapes.min_by_key(|escape| escape.precondition.is_some())?.cause;
    let (summary, read) = match route {
        Route::ReadPath => (format!("Read the credentials of the kubelet of {node} from the pod {title}"), None),
        Route::ControlPlaneKeys => (format!("Read the control plane's keys on {node} from the pod {title}"), None),
        Route::LogLink => {
            let request = context.send(0)?;
            let name = if request.resource.namespaced { &pod.name } else { node };
            (
                format!("Link a log file to the credentials of the kubelet of {node}, and fetch it"),
                Some(request.named(name)),
            )
        }
        _ => (format!("Break out of the pod {title} onto {node}"), None),
    };
    Some(RequestPlan::new(summary, read).because(Evidence::object(
        context.cluster,
        pod.object.or(context.workload()?.object),
        cause,
    )))
}

pub fn steps(offers: &mut Offers<'_>) {
    let (cluster, victims) = (offers.cluster, offers.victims.clone());
    for id in offers.replicas.clone().classes().filter(|&pod| cluster.pods[pod].runs()) {
        let (pod, inside) = (&cluster.pods[id], offers.fact(Fact::Pod(id)));
        let (nodes, unplaced) = match (&pod.node, victims.candidates(pod.workload)) {
            (Some(node), _) => (std::slice::from_ref(node), None),
            (None, Some(set)) => (&victims.sets[set][..], Some("the pod must be scheduled to this node")),
            (None, None) => continue,
        };
        for escape in escapes::of(cluster, pod) {
            let kubelets =
                || nodes.iter().map(|&node| Fact::Credential(cluster.nodes[node].kubelet)).collect::<Vec<_>>();
            let root = || nodes.iter().copied().map(Fact::Node).collect();
            let (variant, gives) = match escape.route {
                Route::Privileged => (&PRIVILEGED, root()),
                Route::HostProcess => (&HOST_PROCESS, root()),
                Route::Capability => (&CAPABILITY, root()),
                Route::HostPid => (&HOST_PID, root()),
                Route::RuntimeSocket => (&SOCKET, root()),
                Route::WritePath => (&WRITE, root()),
                Route::ReadPath => (&READ, kubelets()),
                Route::ControlPlaneKeys => {
                    let Some(&node) = nodes.iter().find(|&&node| cluster.nodes[node].control_plane) else { continue };
                    offers
                        .offer(&KEYS, &[inside])
                        .targeting(StepTargets::node(node))
                        .depends_on(escape.precondition)
                        .depends_on(unplaced)
                        .gives(Fact::ClusterAdmin);
                    continue;
                }
                Route::LogLink => {
                    for logs in [PODS.sub("log"), NODES.sub("log")] {
                        let Some(can) = offers.can(logs.get(), Some(pod.namespace)) else { continue };
                        let offer =
                            offers.offer(&LOG_LINK, &[can, inside]).depends_on("the kubelet must follow the link");
                        offer.gives_all(kubelets());
                    }
                    continue;
                }
            };
            offers.offer(variant, &[inside]).depends_on(escape.precondition).depends_on(unplaced).gives_all(gives);
        }
    }
}
