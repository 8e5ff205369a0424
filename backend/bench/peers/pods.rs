//! Pods as their authors submit them. Each has its own mix of good and bad habits, so the policies' results vary.

use fastrand::Rng;
use serde_json::{Value, json};

const NAMESPACES: [&str; 5] = ["analytics", "default", "payments", "search", "storefront"];
const REGISTRIES: [&str; 4] = ["registry.example", "registry.example", "mirror.example", "public.example"];

pub fn pods(count: usize, seed: u64) -> Vec<Value> {
    let mut rng = Rng::with_seed(seed);
    (0..count).map(|number| pod(&mut rng, &format!("app-{number:04}"))).collect()
}

/// Each of these fields is taken with a chance of so many in ten.
fn some_of<const N: usize>(rng: &mut Rng, fields: [(u8, &str, Value); N]) -> Value {
    let taken = fields.into_iter().filter(|(tenths, ..)| rng.u8(..10) < *tenths);
    taken.map(|(_, key, value)| (key, value)).collect()
}

fn pod(rng: &mut Rng, name: &str) -> Value {
    let labels = [
        (10, "app", json!(name)),
        (6, "version", json!(format!("1.{}.0", rng.u8(..30)))),
        (3, "cost-centre", json!("retail")),
        (2, "platform.example/api-client", json!("true")),
    ];
    let annotations = [
        (7, "platform.example/owner", json!("team@example.com")),
        (2, "platform.example/lifetime", json!(format!("{}h", rng.u8(1..24)))),
        (1, "platform.example/tier", json!("gold")),
        (1, "sidecar.istio.io/inject", json!("false")),
    ];
    let metadata = json!({
        "name": name,
        "namespace": rng.choice(NAMESPACES),
        "labels": some_of(rng, labels),
        "annotations": some_of(rng, annotations),
    });
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec(rng, name)})
}

fn spec(rng: &mut Rng, name: &str) -> Value {
    let security = [
        (8, "runAsNonRoot", json!(true)),
        (7, "runAsUser", json!(rng.choice([0, 1000, 10_001, 15_000]))),
        (6, "runAsGroup", json!(rng.choice([0, 20_000]))),
        (5, "fsGroup", json!(30_000)),
        (7, "seccompProfile", json!({"type": "RuntimeDefault"})),
    ];
    let volumes = [
        json!({"name": "data", "emptyDir": {}}),
        json!({"name": "data", "configMap": {"name": name}}),
        json!({"name": "data", "secret": {"secretName": rng.choice(["shared-tls", "database"])}}),
        json!({"name": "data", "hostPath": {"path": rng.choice(["/var/log", "/var/run/docker.sock"])}}),
    ];
    let containers: Vec<Value> = (0..rng.u8(1..4)).map(|number| container(rng, name, number)).collect();
    let fields = [
        (10, "containers", json!(containers)),
        (2, "initContainers", json!([container(rng, name, 9)])),
        (9, "securityContext", some_of(rng, security)),
        (6, "volumes", json!([rng.choice(volumes)])),
        (5, "automountServiceAccountToken", json!(false)),
        (5, "priorityClassName", json!("standard")),
        (1, "hostNetwork", json!(true)),
        (1, "runtimeClassName", json!(rng.choice(["gvisor", "runc"]))),
        (1, "tolerations", json!([{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}])),
    ];
    some_of(rng, fields)
}

fn container(rng: &mut Rng, app: &str, number: u8) -> Value {
    let registry = rng.choice(REGISTRIES).unwrap_or_default();
    let tag = match rng.u8(..4) {
        0 => "latest".to_owned(),
        1 => "2.7.1".to_owned(),
        _ => format!("2.7.1@sha256:{:064x}", rng.u128(..)),
    };
    let capabilities =
        [(9, "drop", json!(["ALL"])), (2, "add", json!([rng.choice(["NET_BIND_SERVICE", "NET_ADMIN"])]))];
    let security = [
        (8, "allowPrivilegeEscalation", json!(false)),
        (9, "capabilities", some_of(rng, capabilities)),
        (7, "readOnlyRootFilesystem", json!(true)),
        (1, "privileged", json!(true)),
    ];
    let limits = json!({"cpu": rng.choice(["500m", "2", "16"]), "memory": rng.choice(["256Mi", "1Gi"])});
    let variables = [
        json!({"name": "MODE", "value": "production"}),
        json!({"name": "LD_PRELOAD", "value": "/lib/profiler.so"}),
        json!({"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "database", "key": "password"}}}),
    ];
    let probes =
        [json!({"httpGet": {"path": "/live", "port": 8080}}), json!({"exec": {"command": ["curl", "localhost"]}})];
    let fields = [
        (10, "name", json!(format!("container-{number}"))),
        (10, "image", json!(format!("{registry}/{app}:{tag}"))),
        (9, "securityContext", some_of(rng, security)),
        (9, "resources", json!({"limits": limits, "requests": {"cpu": "500m", "memory": "256Mi"}})),
        (7, "ports", json!([{"name": format!("http-{number}"), "containerPort": 8080 + u16::from(number)}])),
        (5, "env", json!([rng.choice(variables)])),
        (7, "livenessProbe", json!(rng.choice(probes))),
    ];
    some_of(rng, fields)
}
