use crate::attack::techniques::prelude::*;
use crate::model::Pod;

pub static TECHNIQUE: Technique = Technique {
    id: "config-map",
    title: "Change a ConfigMap that a pod reads",
    explanation: "A ConfigMap often holds scripts, plug-in lists or addresses. Whoever may change one that a stronger \
        pod reads may be able to run code there.",
    remedy: "Confine writes to ConfigMaps by `resourceNames`, or mark the ConfigMap `immutable`.",
    disruption: Disruption::Changes,
    replay: ReplayCoverage::Needs("the pod's own program, to act on the change"),
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static CHANGE: Variant = Variant { forms: usize::MAX, ..Variant::new(&TECHNIQUE, "change", change) };

/// Each ConfigMap that the pod reads, and that the permission covers, is a form.
fn change(context: &StepContext<'_>) -> Option<RequestPlan> {
    let pod = context.pod()?;
    let permitted = context.uses.first()?.permission.name.as_deref();
    let mut names = writable_config_maps(pod).filter(|&name| permitted.is_none_or(|only| only == name));
    let name = names.nth(context.options.form)?;
    let patch = json!({"data": {NAME: skeleton::text_like("", "content that the pod acts on")}});
    let request = context.send(0)?.named(name).body(patch);
    let reason = format!("the pod {} reads the ConfigMap {name}", context.pod_title()?);
    let plan =
        RequestPlan::new(format!("Change the ConfigMap {name}, which {} reads", context.workload_title()?), [request]);
    Some(plan.with_evidence(Evidence::object(context.cluster, pod.object, reason)))
}

/// Every pod mounts the cluster's certificate authority, and a controller reverts any change to it.
fn writable_config_maps(pod: &Pod) -> impl Iterator<Item = &str> {
    pod.spec.config_maps().filter(|name| !matches!(*name, "kube-root-ca.crt" | "openshift-service-ca.crt"))
}

pub fn steps(offers: &mut Offers<'_>) {
    let cluster = offers.cluster;
    for id in offers.replicas.clone().classes().filter(|&pod| cluster.pods[pod].runs()) {
        let pod = &cluster.pods[id];
        for name in writable_config_maps(pod) {
            if let Some(can) = offers.can_on(Resource::of(Kind::ConfigMap).modify(), Some(pod.namespace), name) {
                offers
                    .offer(&CHANGE, &[can])
                    .depends_on("the pod must read the change, and run code because of it")
                    .gives(Fact::Pod(id));
            }
        }
    }
}
