use super::run_pod::mounting;
use crate::attack::escapes::{KERNEL, NOT_ROOT, Route, SAME_USER, through_path};
use crate::attack::techniques::prelude::*;
use crate::model::{Namespace, Storage};

pub static TECHNIQUE: Technique = Technique {
    id: "host-pod",
    title: "Run a pod that owns the node",
    explanation: "A pod may name its node, tolerate every taint, and ask for privileges or for the node's disk. A \
        hostPath volume can also come through a PersistentVolume and a claim, which Pod Security does not \
        look into.",
    remedy: "Enforce the `baseline` or `restricted` level of Pod Security in the namespace, and leave the \
        creation of PersistentVolumes to the storage system.",
    disruption: Disruption::Adds,
    proof: ReplayCoverage::Partly("a kubelet, to start the container"),
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static PRIVILEGED: Variant = Variant {
    relies_on: Some(Reliance::BaselineViolation),
    forms: 2,
    ..Variant::new(&TECHNIQUE, "privileged", privileged)
};
static HOST_PATH: Variant = Variant {
    relies_on: Some(Reliance::BaselineViolation),
    forms: PATHS.len() + 2,
    ..Variant::new(&TECHNIQUE, "host-path", host_path)
};
static CAPABILITY: Variant = Variant {
    relies_on: Some(Reliance::BaselineViolation),
    forms: CAPABILITIES.len(),
    ..Variant::new(&TECHNIQUE, "capability", capability)
};

/// What is worth mounting where a policy forbids only some paths, and whether it is enough to read it.
const PATHS: [(&str, bool); 11] = [
    ("/", false),
    ("/", true),
    ("/run/containerd/containerd.sock", true),
    ("/run", true),
    ("/var", true),
    ("/var/lib/kubelet", true),
    ("/etc", false),
    ("/etc/kubernetes/manifests", false),
    ("/opt/cni/bin", false),
    ("/proc", false),
    ("/root", false),
];

/// A capability to add, whether the pod shares the node's processes, what that lets it do, and what is left open.
const CAPABILITIES: [(Option<&str>, bool, &str, Option<&str>); 5] = [
    (Some("SYS_MODULE"), false, "may load kernel modules", None),
    (Some("SYS_ADMIN"), false, "may mount file systems and cgroups", None),
    (Some("SYS_PTRACE"), true, "may trace the node's processes", None),
    (Some("DAC_READ_SEARCH"), false, "may open any file by its handle", Some(KERNEL)),
    (None, true, "sees the node's processes", Some(SAME_USER)),
];

/// A privileged container may run set-uid programs, so it need not start as root.
fn privileged(context: &StepContext<'_>) -> Option<RequestPlan> {
    let pod = with_context(json!({}), json!({"privileged": true, "allowPrivilegeEscalation": null}));
    on_node(context, if context.options.form == 0 { as_root(pod) } else { pod }, "is privileged", Vec::new())
}

/// The last two forms do without user 0, and then without group 0 too.
fn host_path(context: &StepContext<'_>) -> Option<RequestPlan> {
    let (path, read_only) = PATHS.get(context.options.form).copied().unwrap_or(("/", true));
    let path = context.options.host_path.as_deref().unwrap_or(path);
    let mut pod = mounting(json!({"hostPath": {"path": path}}), "/host");
    if read_only {
        pod["container"]["volumeMounts"][0]["readOnly"] = true.into();
    }
    let (pod, doubt) = match context.options.form.checked_sub(PATHS.len()) {
        None => (as_root(pod), None),
        Some(0) => (in_root_group(pod), None),
        Some(_) => (pod, Some(NOT_ROOT)),
    };
    let property = if path == "/" { "mounts the node's disk".to_owned() } else { format!("mounts the node's {path}") };
    Some(RequestPlan { doubt, ..on_node(context, pod, &property, Vec::new())? })
}

fn capability(context: &StepContext<'_>) -> Option<RequestPlan> {
    let &(capability, host_pid, property, doubt) = CAPABILITIES.get(context.options.form)?;
    let mut security = capability.map_or_else(|| json!({}), |added| json!({"capabilities": {"add": [added]}}));
    // The API server takes SYS_ADMIN only where privileges may be gained.
    if capability == Some("SYS_ADMIN") {
        security["allowPrivilegeEscalation"] = Value::Null;
    }
    let pod = with_context(json!({"hostPID": host_pid.then_some(true)}), security);
    Some(RequestPlan { doubt, ..on_node(context, as_root(pod), property, Vec::new())? })
}

static HOST_PROCESS: Variant =
    Variant { relies_on: Some(Reliance::BaselineViolation), ..Variant::new(&TECHNIQUE, "host-process", host_process) };

fn host_process(context: &StepContext<'_>) -> Option<RequestPlan> {
    let windows = json!({"hostProcess": true, "runAsUserName": r"NT AUTHORITY\SYSTEM"});
    let security = json!({"windowsOptions": windows, "runAsNonRoot": null, "runAsUser": null, "seccompProfile": null});
    on_node(context, json!({"hostNetwork": true, "securityContext": security}), "is a Windows host process", Vec::new())
}

static VOLUME: Variant = Variant::new(&TECHNIQUE, "persistent-volume", |context| {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/"}});
    let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": NAME}, "spec": spec});
    on_node(
        context,
        claiming(claim_for(&volume)),
        "mounts the node's disk through a new volume",
        vec![context.create(1, volume)?],
    )
});

static FREE_VOLUME: Variant = Variant::new(&TECHNIQUE, "free-volume", |context| {
    let pod = claiming(claim_for(&context.cluster.objects[context.targets.object?].to_value()));
    on_node(
        context,
        pod,
        &format!("mounts the node's disk through the unclaimed volume {}", context.object_name()?),
        Vec::new(),
    )
});

static CLAIM: Variant = Variant::new(&TECHNIQUE, "existing-claim", |context| {
    let claim = host_claim(&context.cluster.namespaces[context.targets.namespace?])?;
    on_node(
        context,
        claiming(json!({"persistentVolumeClaim": {"claimName": claim}})),
        &format!("mounts the node's disk through the claim {claim}"),
        Vec::new(),
    )
});

fn with_context(mut pod: Value, context: Value) -> Value {
    context
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(key, value)| pod["container"]["securityContext"][key] = value.clone());
    pod
}

fn as_root(pod: Value) -> Value {
    with_context(pod, json!({"runAsUser": 0, "runAsNonRoot": false}))
}

/// The `restricted` level forbids user 0 but not group 0, which may use the container runtime's socket.
fn in_root_group(pod: Value) -> Value {
    with_context(pod, json!({"runAsGroup": 0}))
}

fn claiming(volume: Value) -> Value {
    in_root_group(mounting(volume, "/host"))
}

/// A controller makes the claim of an ephemeral volume, so the attacker needs no right to claims.
fn claim_for(volume: &Value) -> Value {
    let spec = &volume["spec"];
    let claim = json!({
        "accessModes": spec["accessModes"],
        "resources": {"requests": spec["capacity"]},
        "storageClassName": spec["storageClassName"].as_str().unwrap_or_default(),
        "volumeName": volume["metadata"]["name"],
    });
    json!({"ephemeral": {"volumeClaimTemplate": {"spec": claim}}})
}

fn has_runtime_socket(storage: &Storage) -> bool {
    let mut escapes = storage.host_path.iter().flat_map(|path| through_path(path, true));
    escapes.any(|escape| escape.route == Route::RuntimeSocket)
}

fn host_claim(namespace: &Namespace) -> Option<&str> {
    namespace.claims.iter().find(|(_, storage)| has_runtime_socket(storage)).map(|(name, _)| name.as_str())
}

fn on_node(
    context: &StepContext<'_>,
    mut pod: Value,
    property: &str,
    mut requests: Vec<Request>,
) -> Option<RequestPlan> {
    let node = &context.node()?.name;
    pod["nodeName"] = node.as_str().into();
    let (launch, request) = context.launch(pod)?;
    requests.push(request);
    Some(RequestPlan::new(format!("{launch} that runs on {node} and {property}"), requests))
}

pub fn steps(offers: &mut Offers<'_>) {
    let cluster = offers.cluster;
    let any = |windows: bool| {
        cluster.nodes.rows().any(|node| node.is_windows() == windows).then_some(Fact::AnyNode { windows })
    };
    let (linux, windows) = (any(false), any(true));
    let free = cluster.free_volumes.iter().find(|(_, storage)| has_runtime_socket(storage)).map(|(object, _)| *object);
    for (launches, namespace, _) in offers.launchers() {
        let here = StepTargets::namespace(namespace);
        let claim = linux.filter(|_| host_claim(&cluster.namespaces[namespace]).is_some());
        for (variant, nodes) in
            [(&PRIVILEGED, linux), (&HOST_PATH, linux), (&CAPABILITY, linux), (&HOST_PROCESS, windows), (&CLAIM, claim)]
        {
            offers.offer(variant, &[launches]).about(here).gives_all(nodes);
        }
        offers.offer(&FREE_VOLUME, &[launches]).about(StepTargets { object: free, ..here }).gives_all(free.and(linux));
        if let Some(volume) = offers.can(Resource::of(Kind::PersistentVolume).create(), None) {
            offers.offer(&VOLUME, &[launches, volume]).about(here).gives_all(linux);
        }
    }
}
