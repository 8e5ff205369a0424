use super::exec;
use crate::admission::request::api_request::IMAGE;
use crate::attack::techniques::prelude::*;

pub static TECHNIQUE: Technique = Technique {
    id: "swap-image",
    title: "Swap a pod's image",
    explanation: "A container's image is one of the few fields of a running pod that can be changed. The kubelet \
        restarts the container from the new image, with the same token, volumes and privileges.",
    remedy: "Confine `patch` and `update` on pods to namespaces without strong accounts or privileged pods, or \
        admit only trusted images.",
    disruption: Disruption::Changes,
    replay: ReplayCoverage::Partly("a kubelet, to restart the container"),
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static SWAP: Variant = Variant::new(&TECHNIQUE, "image", |context| {
    let container = exec::most_privileged_container(context.pod()?)?;
    let patch = json!({"spec": {"containers": [{"name": container.name, "image": IMAGE}]}});
    let request = context.send_to_pod()?.patch(PatchType::Strategic, patch);
    Some(RequestPlan::new(format!("Swap the image of the pod {}", context.pod_title()?), [request]))
});

pub fn steps(offers: &mut Offers<'_>) {
    for entry in pod_entry::entries(offers, PODS.modify()) {
        // A kubelet runs a static pod from its file, whatever the mirror says.
        let pod = &offers.cluster.pods[entry.pod];
        if !pod.is_mirror() && !pod.spec.containers.is_empty() {
            // A pod that waits for its image starts with the new one.
            let precondition = if pod.object.is_some() { None } else { entry.precondition };
            offers.offer(&SWAP, &[entry.can]).targeting(entry.targets).depends_on(precondition).gives(entry.class);
        }
    }
}
