//! Stealing a pod: from the node `held`, for the token of `vault/prize`, whose pod is on `home`.

mod fit;
mod kubelets;
mod routes;

use serde_json::{Value, json};

use crate::objects::victim;
use crate::sketch::Sketch;

const DRAIN: &[&str] = &["delete pods", "patch nodes"];
const LOCKED: &str = "node-restriction.kubernetes.io/pool";

fn with_victim(kind: &str, spec: Value) -> Sketch {
    Sketch::new().running(victim(kind, spec), "home")
}

fn plain() -> Sketch {
    with_victim("Deployment", json!({}))
}

fn steal(sketch: &Sketch) -> String {
    sketch.route("node:held", "sa:vault/prize")
}

fn by(sketch: Sketch, rules: &[&str]) -> String {
    steal(&sketch.agent("thief", "", rules))
}

fn labels(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

fn tainted() -> Value {
    json!({"spec": {"taints": [{"key": "dedicated", "effect": "NoSchedule"}]}})
}
