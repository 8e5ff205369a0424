//! Stealing a pod: from the node `held`, for the token of `vault/prize`, whose pod is on `home`.

mod fit;
mod kubelets;
mod routes;

use serde_json::{Value, json};

use crate::fixture::ClusterFixture;
use crate::objects::victim;

const DRAIN: &[&str] = &["delete pods", "patch nodes"];
const LOCKED: &str = "node-restriction.kubernetes.io/pool";

fn with_victim(kind: &str, spec: Value) -> ClusterFixture {
    ClusterFixture::new().running(victim(kind, spec), "home")
}

fn plain() -> ClusterFixture {
    with_victim("Deployment", json!({}))
}

fn steal(fixture: &ClusterFixture) -> String {
    fixture.route("node:held", "sa:vault/prize")
}

fn by(fixture: ClusterFixture, rules: &[&str]) -> String {
    steal(&fixture.agent("thief", "", rules))
}

fn labels(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

fn tainted() -> Value {
    json!({"spec": {"taints": [{"key": "dedicated", "effect": "NoSchedule"}]}})
}
