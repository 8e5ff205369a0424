//! A small cluster for one question, written to the binary's standard input.

use assert_cmd::Command;
use serde_json::{Value, json};

use crate::objects::{account, binding, custom, list, merged, node, object, role, workload};
use crate::program::{self, items, kubereach};

/// Starts with the nodes `held`, `home` and `other`, and with the account `vault/prize`, which is cluster admin.
#[derive(Clone)]
pub struct ClusterFixture {
    objects: Vec<Value>,
    flags: Vec<&'static str>,
}

impl ClusterFixture {
    pub fn new() -> Self {
        Self::at_version("v1.34.3")
    }

    /// As `collect` would leave it, with an object of each kind that every cluster has.
    pub fn complete() -> Self {
        Self::new().completed()
    }

    pub fn completed(self) -> Self {
        self.with(custom("kubereach/v1", "Collection", "collection", json!({})))
            .with(object("Namespace", "idle", json!({})))
            .with(role("idle", &["get pods"]))
            .with(role("idle/idle", &["get pods"]))
            .with(binding("idle/idle", "idle/idle", "user:idle"))
            .running(workload("Pod", "idle/idle", json!({})), "other")
    }

    pub fn at_version(version: &str) -> Self {
        let nodes = ["held", "home", "other"].map(|name| node(name, &json!(version)));
        let fixture = Self { objects: nodes.to_vec(), flags: Vec::new() };
        fixture.with(account("vault/prize")).with(binding("prize", "cluster-admin", "sa:vault/prize"))
    }

    pub fn with(mut self, object: Value) -> Self {
        self.objects.push(object);
        self
    }

    pub fn flags(mut self, flags: &[&'static str]) -> Self {
        self.flags.extend(flags);
        self
    }

    pub fn node(self, name: &str, change: Value) -> Self {
        let current = self.objects.iter().rfind(|known| known["kind"] == "Node" && known["metadata"]["name"] == name);
        let changed = merged(current.cloned().unwrap(), change);
        self.with(changed)
    }

    /// Adds the workload with one ready pod on the node. A controller's pod is named after it, with `-0`.
    pub fn running(self, workload: Value, node: &str) -> Self {
        let placed = json!({"spec": {"nodeName": node}, "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
        self.with_pod(workload, placed)
    }

    pub fn with_pod(self, workload: Value, change: Value) -> Self {
        if workload["kind"] == "Pod" {
            return self.with(merged(workload, change));
        }
        let [namespace, name] = ["namespace", "name"].map(|field| workload["metadata"][field].as_str().unwrap());
        let owner =
            json!({"apiVersion": workload["apiVersion"], "kind": workload["kind"], "name": name, "controller": true});
        let pod = object("Pod", &format!("{namespace}/{name}-0"), workload["spec"]["template"].clone());
        let pod = merged(merged(pod, json!({"metadata": {"ownerReferences": [owner]}})), change);
        self.with(workload).with(pod)
    }

    /// Binds the rules to the subject: in the namespace, or everywhere if that is empty.
    pub fn grant(self, subject: &str, namespace: &str, rules: &[&str]) -> Self {
        let name = format!("grant-{}", self.objects.len());
        let scoped = if namespace.is_empty() { name.clone() } else { format!("{namespace}/{name}") };
        let fixture = self.with(role(&name, rules)).with(binding(&scoped, &name, subject));
        subject.strip_prefix("sa:").into_iter().map(account).fold(fixture, Self::with)
    }

    /// Runs an account with these rules on the node `held`.
    pub fn agent(self, name: &str, namespace: &str, rules: &[&str]) -> Self {
        let pod = workload("Pod", &format!("agents/{name}"), json!({"serviceAccountName": name}));
        self.grant(&format!("sa:agents/{name}"), namespace, rules).running(pod, "held")
    }

    pub fn command(&self, name: &str, arguments: &[&str]) -> Command {
        let mut command = kubereach(&[name, "-"]);
        command.args(arguments).args(&self.flags).write_stdin(self.text());
        command
    }

    pub fn text(&self) -> String {
        list(&self.objects).to_string()
    }

    pub fn scan(&self) -> Value {
        program::json(&mut self.command("scan", &[]))
    }

    pub fn paths(&self, from: &str, to: &str) -> Value {
        program::json(&mut self.command("paths", &["--from", from, "--to", to]))
    }

    pub fn route(&self, from: &str, to: &str) -> String {
        route(&self.paths(from, to))
    }
}

/// The status, and the best path's techniques apart from those that only pick up a token: `open: cordon evict`.
pub fn route(paths: &Value) -> String {
    let steps = items(&paths["paths"]).first().map_or(&[][..], |best| items(&best["steps"]));
    let techniques = steps.iter().map(|step| step["technique"].as_str().unwrap());
    let shown: Vec<&str> = techniques.filter(|id| !["node-token", "pod-token", "cluster-admin"].contains(id)).collect();
    format!("{}: {}", paths["status"].as_str().unwrap(), shown.join(" ")).trim_end_matches([':', ' ']).to_owned()
}
