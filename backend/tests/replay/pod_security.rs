//! Compares kubereach's Pod Security verdicts with those of the API server's dry runs.

use serde_json::{Value, json};

use super::case::INTRUDER;
use super::cluster::Cluster;
use crate::objects::{account, binding, container, enforcing, labelled, list, merged, node, role, workload};
use crate::program::{self, kubereach};

/// The releases on both sides of each change to the standards.
const VERSIONS: [&str; 15] = [
    "v1.7", "v1.8", "v1.18", "v1.19", "v1.22", "v1.23", "v1.25", "v1.26", "v1.27", "v1.29", "v1.30", "v1.31", "v1.32",
    "v1.33", "latest",
];

/// Changes to a pod that meets `restricted`.
fn changes() -> Vec<Value> {
    let with = |change: Value| json!({"containers": [container(change)]});
    let own = |context: Value| with(json!({"securityContext": context}));
    let shared = |context: Value| json!({"securityContext": context});
    let sysctl = |name: &str| shared(json!({"sysctls": [{"name": name, "value": "1"}]}));
    let volume = |source: Value| json!({"volumes": [merged(json!({"name": "data"}), source)]});
    let windows = json!({"os": {"name": "windows"}, "securityContext": {"seccompProfile": null}});
    let in_user_namespace = |change: Value| merged(change, json!({"hostUsers": false}));
    vec![
        json!({}),
        json!({"hostNetwork": true}),
        json!({"hostPID": true}),
        json!({"hostIPC": true}),
        json!({"initContainers": [{"name": "first", "image": "replay.invalid/first"}]}),
        merged(windows, with(json!({"securityContext": null}))),
        with(json!({"ports": [{"containerPort": 80, "hostPort": 80}]})),
        with(json!({"livenessProbe": {"tcpSocket": {"host": "replay.invalid", "port": 80}}})),
        own(json!({"privileged": true, "allowPrivilegeEscalation": true})),
        own(json!({"allowPrivilegeEscalation": null})),
        own(json!({"capabilities": null})),
        own(json!({"capabilities": {"add": ["NET_BIND_SERVICE"]}})),
        own(json!({"capabilities": {"add": ["CHOWN"]}})),
        own(json!({"capabilities": {"add": ["NET_RAW"]}})),
        own(json!({"runAsUser": 0})),
        own(json!({"runAsNonRoot": false})),
        own(json!({"seccompProfile": {"type": "Unconfined"}})),
        own(json!({"appArmorProfile": {"type": "Unconfined"}})),
        own(json!({"seLinuxOptions": {"type": "container_engine_t"}})),
        own(json!({"seLinuxOptions": {"user": "root"}})),
        in_user_namespace(own(json!({"procMount": "Unmasked"}))),
        in_user_namespace(own(json!({"runAsUser": 0}))),
        shared(json!({"runAsNonRoot": null})),
        shared(json!({"seccompProfile": null})),
        sysctl("net.ipv4.ip_local_reserved_ports"),
        sysctl("net.ipv4.tcp_keepalive_time"),
        sysctl("net.ipv4.tcp_rmem"),
        sysctl("kernel.msgmax"),
        volume(json!({"hostPath": {"path": "/srv"}})),
        volume(json!({"nfs": {"server": "replay.invalid", "path": "/"}})),
        volume(json!({"emptyDir": {}})),
        volume(json!({"csi": {"driver": "replay.invalid"}})),
    ]
}

/// kubereach's verdict, from the step that would swap the pod's image.
fn predicted(surroundings: &[Value], pod: &Value) -> bool {
    let snapshot = list(&[surroundings, std::slice::from_ref(pod)].concat());
    let mut command = kubereach(&["paths", "-", "--from", INTRUDER, "--to", "pod:vault/sample"]);
    let prediction = program::json(command.write_stdin(snapshot.to_string()));
    prediction["paths"][0]["steps"][0]["guards"][0]["verdict"] == "allowed"
}

#[test]
#[ignore = "needs a control plane"]
fn verdicts_match_the_api_servers_at_each_level_and_version() {
    let cluster = Cluster::start(true);
    let (admin, dry_run) = (cluster.admin(), "/api/v1/namespaces/vault/pods?dryRun=All");
    let release = admin.get("/version").result().unwrap()["gitVersion"].take();
    let pods: Vec<Value> = changes().into_iter().map(|change| workload("Pod", "vault/sample", change)).collect();
    let mut disagreements = Vec::new();
    for (level, version) in ["baseline", "restricted"].into_iter().flat_map(|level| VERSIONS.map(|v| (level, v))) {
        let pinned = labelled("Namespace", "vault", json!({"pod-security.kubernetes.io/enforce-version": version}));
        let namespace = merged(enforcing("vault", level), pinned);
        cluster.put(&namespace);
        cluster.wait("admission to see the labels", || {
            let answer = admin.post(dry_run, &workload("Pod", "vault/sample", json!({"hostPID": true})));
            if answer.says(&format!("\"{level}:{version}\"")) { Ok(()) } else { Err(answer.to_string()) }
        });
        let surroundings = [
            namespace,
            node("home", &release),
            account("team/intruder"),
            role("swapper", &["patch pods"]),
            binding("swapper", "swapper", INTRUDER),
        ];
        for pod in &pods {
            let answer = admin.post(dry_run, pod);
            assert!(answer.is_success() || answer.says("violates PodSecurity"), "{answer}");
            if predicted(&surroundings, pod) != answer.is_success() {
                disagreements.push(format!("{level}:{version} answers {} to {}", answer.code, pod["spec"]));
            }
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}
