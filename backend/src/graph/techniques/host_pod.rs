use super::prelude::*;
use crate::admission::request::IMAGE;
use crate::cluster::{Namespace, Storage};
use crate::graph::escapes::{Route, through_path};
use crate::graph::launch::harmless_pod;

pub static TECHNIQUE: Technique = Technique {
    id: "host-pod",
    title: "Run a pod that owns the node",
    explanation: "A pod may name its node, tolerate every taint, and ask for privileges or for the node's disk. A \
        hostPath volume can also come through a PersistentVolume and a claim, which Pod Security does not \
        look into.",
    remedy: "Enforce the `baseline` or `restricted` level of Pod Security in the namespace, and leave the \
        creation of PersistentVolumes to the storage system.",
    disruption: Disruption::Adds,
    proof: Proof::Partly("a kubelet, to start the container"),
    steps,
};

static PRIVILEGED: Variant = Variant::new(&TECHNIQUE, "privileged", |scene| {
    let mut pod = root_pod(json!({"privileged": true}));
    pod["hostPID"] = true.into();
    on_node(scene, pod, "is privileged", Vec::new())
});

static HOST_PATH: Variant = Variant::new(&TECHNIQUE, "host-path", |scene| {
    on_node(
        scene,
        mounting(root_pod(json!({})), json!({"hostPath": {"path": "/"}})),
        "mounts the node's disk",
        Vec::new(),
    )
});

static CAPABILITY: Variant = Variant::new(&TECHNIQUE, "capability", |scene| {
    on_node(scene, root_pod(json!({"capabilities": {"add": ["SYS_MODULE"]}})), "may load kernel modules", Vec::new())
});

static HOST_PROCESS: Variant = Variant::new(&TECHNIQUE, "host-process", |scene| {
    let pod = json!({
        "containers": [{"name": NAME, "image": IMAGE}],
        "hostNetwork": true,
        "securityContext": {"windowsOptions": {"hostProcess": true, "runAsUserName": r"NT AUTHORITY\SYSTEM"}},
    });
    on_node(scene, pod, "is a Windows host process", Vec::new())
});

static VOLUME: Variant = Variant::new(&TECHNIQUE, "persistent-volume", |scene| {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/"}});
    let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": NAME}, "spec": spec});
    on_node(
        scene,
        claiming(claim_for(&volume)),
        "mounts the node's disk through a new volume",
        vec![scene.create(1, volume)?],
    )
});

static FREE_VOLUME: Variant = Variant::new(&TECHNIQUE, "free-volume", |scene| {
    let pod = claiming(claim_for(&scene.cluster.objects[scene.cast.object?].to_value()));
    on_node(
        scene,
        pod,
        &format!("mounts the node's disk through the unclaimed volume {}", scene.object_name()?),
        Vec::new(),
    )
});

static CLAIM: Variant = Variant::new(&TECHNIQUE, "existing-claim", |scene| {
    let claim = host_claim(&scene.cluster.namespaces[scene.cast.namespace?])?;
    on_node(
        scene,
        claiming(json!({"persistentVolumeClaim": {"claimName": claim}})),
        &format!("mounts the node's disk through the claim {claim}"),
        Vec::new(),
    )
});

fn root_pod(security_context: Value) -> Value {
    json!({"containers": [{"name": NAME, "image": IMAGE, "securityContext": security_context}]})
}

fn mounting(mut pod: Value, mut volume: Value) -> Value {
    volume["name"] = NAME.into();
    pod["volumes"] = json!([volume]);
    pod["containers"][0]["volumeMounts"] = json!([{"name": NAME, "mountPath": "/host"}]);
    pod
}

/// The `restricted` level forbids user 0 but not group 0, which may use the container runtime's socket.
fn claiming(volume: Value) -> Value {
    let mut pod = mounting(harmless_pod(), volume);
    pod["securityContext"]["runAsGroup"] = 0.into();
    pod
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

fn on_node(scene: &Scene<'_>, mut pod: Value, property: &str, mut requests: Vec<Request>) -> Option<Script> {
    let node = &scene.node()?.name;
    pod["nodeName"] = node.as_str().into();
    pod["tolerations"] = json!([{"operator": "Exists"}]);
    let (launch, request) = scene.launch(pod)?;
    requests.push(request);
    Some(Script::new(format!("{launch} that runs on {node} and {property}"), requests))
}

fn steps(graph: &mut Builder<'_>) {
    let cluster = graph.cluster;
    let any = |windows: bool| {
        cluster.nodes.rows().any(|node| node.is_windows() == windows).then_some(Fact::AnyNode { windows })
    };
    let (linux, windows) = (any(false), any(true));
    let free = cluster.free_volumes.iter().find(|(_, storage)| has_runtime_socket(storage)).map(|(object, _)| *object);
    for (launches, namespace, _) in graph.launchers() {
        let here = Cast::namespace(namespace);
        let claim = linux.filter(|_| host_claim(&cluster.namespaces[namespace]).is_some());
        for (variant, nodes) in
            [(&PRIVILEGED, linux), (&HOST_PATH, linux), (&CAPABILITY, linux), (&HOST_PROCESS, windows), (&CLAIM, claim)]
        {
            graph.offer(variant, &[launches]).about(here).gives_all(nodes);
        }
        graph.offer(&FREE_VOLUME, &[launches]).about(Cast { object: free, ..here }).gives_all(free.and(linux));
        if let Some(volume) = graph.can(Resource::of(Kind::PersistentVolume).create(), None) {
            graph.offer(&VOLUME, &[launches, volume]).about(here).gives_all(linux);
        }
    }
}
