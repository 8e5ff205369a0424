use crate::attack::techniques::credentials::pod_token;
use std::collections::BTreeSet;

use crate::admission::request::api_request::IMAGE;
use crate::attack::escapes;
use crate::attack::fact::PodCreator;
use crate::attack::pod_template::restricted_container;
use crate::attack::techniques::prelude::*;
use crate::model::Pod;
use crate::model::pod_spec::{TOKEN_VOLUME, Volume};

pub static TECHNIQUE: Technique = Technique {
    id: "ephemeral-container",
    title: "Add a container to a pod",
    explanation: "An ephemeral container joins a running pod, with any image, and may mount the pod's volumes, its \
        token among them. It may be privileged, unless Pod Security forbids that.",
    remedy: "Confine `pods/ephemeralcontainers` to namespaces without strong accounts, and enforce Pod Security \
        in them.",
    disruption: Disruption::Adds,
    replay: ReplayCoverage::Partly("a kubelet, to start the container"),
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static JOIN: Variant = Variant::new(&TECHNIQUE, "mount-token", |context| {
    let (pod, mut container) = (context.pod()?, restricted_container());
    container["securityContext"]["runAsNonRoot"] = true.into();
    container["securityContext"]["seccompProfile"] = json!({"type": "RuntimeDefault"});
    let suffixed = pod.object.and_then(|object| context.cluster.objects[object].token_volume.as_deref());
    // Only Secret, ConfigMap and projected volumes hold credentials, and a claim may not be mountable at all.
    let from_the_api = |volume: &&Volume| {
        volume.host_path.is_none() && volume.persistent_volume_claim.is_none() && volume.other.is_empty()
    };
    let mounts = pod.spec.volumes.iter().filter(from_the_api).map(|volume| {
        let name = suffixed.filter(|_| volume.name == TOKEN_VOLUME).unwrap_or(&volume.name);
        json!({"name": name, "mountPath": format!("/volumes/{name}"), "readOnly": true})
    });
    container["securityContext"] = incidental(container["securityContext"].take());
    container["name"] = skeleton::CONTAINER_NAME.with_example(NAME);
    container["volumeMounts"] = incidental(mounts.collect::<Value>());
    let secrets: BTreeSet<&str> = pod.spec.secrets().collect();
    if !secrets.is_empty() {
        let source = |name| json!({"prefix": format!("{name}."), "secretRef": {"name": name, "optional": true}});
        container["envFrom"] = incidental(secrets.into_iter().map(source).collect::<Value>());
    }
    Some(RequestPlan::new(
        format!("Add a container to the pod {}", context.pod_title()?),
        [add(context, pod, container)?],
    ))
});

static PRIVILEGED: Variant =
    Variant { relies_on: Some(Reliance::BaselineViolation), ..Variant::new(&TECHNIQUE, "privileged", privileged) };

fn privileged(context: &StepContext<'_>) -> Option<RequestPlan> {
    let (node, namespace) = (context.node()?, context.targets.namespace?);
    let mut on_node = node.pods.iter().map(|&pod| &context.cluster.pods[pod]);
    let pod = context
        .pod()
        .filter(|_| context.targets.pod.is_some())
        .or_else(|| on_node.find(|pod| pod.namespace == namespace && takes_one(pod)))?;
    let summary =
        format!("Add a privileged container to the pod {}/{} on {}", context.namespace()?, pod.name, node.name);
    Some(RequestPlan::new(summary, [add(context, pod, privileged_container())?]))
}

/// For a policy that looks only at new pods.
static OWN_POD: Variant = Variant::new(&TECHNIQUE, "own-pod", |context| {
    let (node, name) =
        (&context.node()?.name, context.uses.first()?.permission.name.as_deref().unwrap_or(context.new_name()));
    let (creation, mut request) = pod_creation::create_pod(context, json!({"nodeName": node}))?;
    json_patch::merge(request.body.as_mut()?, &json!({"metadata": {"name": name, "generateName": null}}));
    let debug = add_to(context.send(context.uses.len() - 1)?.named(name), privileged_container());
    let requests = [request, debug];
    Some(RequestPlan::new(format!("{creation} that runs on {node}, and add a privileged container to it"), requests))
});

fn privileged_container() -> Value {
    let security = json!({"privileged": true, "runAsUser": incidental(0), "runAsNonRoot": incidental(false)});
    json!({"name": skeleton::CONTAINER_NAME.with_example(&format!("{NAME}-root")), "image": IMAGE, "securityContext": security})
}

fn add(context: &StepContext<'_>, pod: &Pod, container: Value) -> Option<Request> {
    Some(add_to(context.send(0)?.named(&pod.name), container))
}

fn add_to(pod: Request, container: Value) -> Request {
    pod.patch(PatchType::Strategic, json!({"spec": {"ephemeralContainers": [container]}}))
}

fn takes_one(pod: &Pod) -> bool {
    pod.runs() && !pod.is_mirror()
}

pub fn steps(offers: &mut Offers<'_>) {
    let (cluster, access) = (offers.cluster, PODS.sub("ephemeralcontainers").modify());
    let linux_node =
        |pod: &Pod| pod.node.filter(|&node| takes_one(pod) && !cluster.nodes[node].is_windows()).map(Fact::Node);
    for entry in pod_entry::entries(offers, access).into_iter().filter(|entry| takes_one(&cluster.pods[entry.pod])) {
        let pod = &cluster.pods[entry.pod];
        // The new container has the pod's volumes, but not the privileges of its other containers.
        if escapes::of(cluster, pod).is_empty() {
            offers
                .offer(&JOIN, &[entry.can])
                .targeting(entry.targets)
                .depends_on(entry.precondition)
                .gives(entry.class);
        } else {
            let token = pod_token::mounted_token(offers, entry.pod);
            offers
                .offer(&JOIN, &[entry.can])
                .targeting(StepTargets::pod(cluster, entry.pod))
                .depends_on(entry.precondition)
                .gives_all(token);
        }
        if entry.targets.pod.is_some() {
            offers
                .offer(&PRIVILEGED, &[entry.can])
                .targeting(entry.targets)
                .depends_on(entry.precondition)
                .gives_all(linux_node(pod));
        }
    }
    let linux = cluster.nodes.rows().any(|node| !node.is_windows()).then_some(Fact::AnyNode { windows: false });
    for (creates_pods, namespace, creator) in pod_creation::ways_to_create_pods(offers) {
        if let Some(can) =
            offers.can(access, Some(namespace)).filter(|_| creator == PodCreator::Direct && offers.has_policies)
        {
            offers.offer(&OWN_POD, &[creates_pods, can]).targeting(StepTargets::namespace(namespace)).gives_all(linux);
        }
    }
    for (id, namespace) in cluster.namespaces.iter() {
        let Some(can) = offers.can(access, Some(id)) else { continue };
        let pods = namespace.workloads.iter().flat_map(|&workload| &cluster.workloads[workload].pods);
        let nodes = pods.filter_map(|&pod| linux_node(&cluster.pods[pod]));
        offers.offer(&PRIVILEGED, &[can]).targeting(StepTargets::namespace(id)).gives_all(nodes);
    }
}
