//! A controller and its pods, which differ from one another as running pods do.

use std::io;

use serde_json::{Value, json};

use super::access::Theft;
use super::draft::{Draft, STAMP, node_name, object};

#[derive(Clone, Copy, Default, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Controller {
    #[default]
    Deployment,
    DaemonSet,
}

#[derive(Default)]
pub struct Workload<'a> {
    /// `NAMESPACE/NAME`.
    pub name: &'a str,
    /// The name of its ServiceAccount, if that is not its own.
    pub account: Option<&'a str>,
    pub controller: Controller,
    pub nodes: &'a [usize],
    pub theft: Theft,
    pub image: Option<&'a str>,
    /// Further fields of the pod's spec.
    pub spec: Option<Value>,
    /// Its container is privileged, and mounts the node's files.
    pub privileged: bool,
}

impl Workload<'_> {
    /// The pods' template.
    pub fn template(&self) -> Value {
        let app = self.name.rsplit('/').next().unwrap_or_default();
        json!({"metadata": {"labels": {"app": app}}, "spec": self.spec(app)})
    }

    fn spec(&self, app: &str) -> Value {
        let probe = json!({"httpGet": {"path": "/ready", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10});
        let settings = (0..7).map(|n| json!({"name": format!("OPTION_{n}"), "value": format!("{app}-{n}")}));
        let mut spec = self.spec.clone().unwrap_or_default();
        spec["serviceAccountName"] = json!(self.account.unwrap_or(app));
        spec["restartPolicy"] = json!("Always");
        spec["schedulerName"] = json!("default-scheduler");
        spec["securityContext"] = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
        spec["containers"] = json!([{
            "name": "main",
            "image": self.image.map_or_else(|| format!("registry.example/{app}:2.7.1"), str::to_owned),
            "env": settings.collect::<Vec<_>>(),
            "ports": [{"containerPort": 8080, "name": "http", "protocol": "TCP"}],
            "livenessProbe": probe,
            "readinessProbe": probe,
            "resources": {"limits": {"memory": "512Mi"}, "requests": {"cpu": "100m", "memory": "128Mi"}},
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        }]);
        if self.privileged {
            spec["securityContext"] = json!({});
            spec["volumes"] = json!([{"name": "host", "hostPath": {"path": "/"}}]);
            spec["containers"][0]["securityContext"] = json!({"privileged": true});
            spec["containers"][0]["volumeMounts"] = json!([{"name": "host", "mountPath": "/host"}]);
        }
        spec
    }
}

/// The fields of a pod's spec that give it a Secret.
pub fn with_secret(secret: &str) -> Option<Value> {
    Some(json!({"volumes": [{"name": "credentials", "secret": {"secretName": secret}}]}))
}

/// Adds an item to a list that may be missing.
fn append(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}

impl Draft {
    pub fn run(&mut self, workload: &Workload<'_>) -> io::Result<()> {
        let app = workload.name.rsplit('/').next().unwrap_or_default();
        let template = workload.template();
        let mut body = json!({"spec": {"selector": {"matchLabels": {"app": app}}, "template": template}});
        let replicated = workload.controller == Controller::Deployment;
        if replicated {
            body["spec"]["replicas"] = json!(workload.nodes.len());
        }
        let mut name = workload.name.to_owned();
        let mut owner = self.add(object("apps/v1", workload.controller.into(), &name, body.clone()))?;
        if replicated {
            let hash = self.suffix(10);
            name = format!("{name}-{hash}");
            body["metadata"]["ownerReferences"] = json!([owner]);
            body["spec"]["selector"]["matchLabels"]["pod-template-hash"] = json!(hash);
            body["spec"]["template"]["metadata"]["labels"]["pod-template-hash"] = json!(hash);
            owner = self.add(object("apps/v1", "ReplicaSet", &name, body.clone()))?;
        }
        let mut template = body["spec"]["template"].take();
        template["metadata"]["ownerReferences"] = json!([owner]);
        for (replica, &node) in workload.nodes.iter().enumerate() {
            let mut pod = self.start(template.clone(), node);
            if !replicated {
                let here = json!({"key": "metadata.name", "operator": "In", "values": [node_name(node)]});
                pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
                    json!({"nodeSelectorTerms": [{"matchFields": [here]}]});
            }
            let name = format!("{name}-{}{replica:03x}", self.suffix(2));
            self.add(object("v1", "Pod", &name, pod))?;
            self.place(node, workload.theft);
        }
        Ok(())
    }

    /// Adds what admission, the scheduler and the kubelet write into a pod.
    pub fn start(&mut self, mut pod: Value, node: usize) -> Value {
        let volume = format!("kube-api-access-{}", self.suffix(5));
        let spec = &mut pod["spec"];
        spec["nodeName"] = json!(node_name(node));
        let token = json!({"name": volume, "projected": {"defaultMode": 420, "sources": [
            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        ]}});
        append(&mut spec["volumes"], token);
        let mount =
            json!({"name": volume, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true});
        append(&mut spec["containers"][0]["volumeMounts"], mount);
        let usual = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"]
            .map(|key| json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}));
        spec["tolerations"] = spec["tolerations"].as_array().into_iter().flatten().cloned().chain(usual).collect();
        let started =
            format!("2026-03-02T{:02}:{:02}:{:02}Z", self.rng.u8(9..24), self.rng.u8(..60), self.rng.u8(..60));
        let conditions = ["Initialized", "Ready", "ContainersReady", "PodScheduled"]
            .map(|kind| json!({"type": kind, "status": "True", "lastProbeTime": null, "lastTransitionTime": started}));
        let image = spec["containers"][0]["image"].clone();
        pod["status"] = json!({
            "phase": "Running",
            "qosClass": "Burstable",
            "startTime": STAMP,
            "hostIP": format!("172.20.{}.{}", node / 250, node % 250 + 2),
            "podIP": format!("10.{}.{}.{}", node / 250, node % 250, self.rng.u8(2..255)),
            "conditions": conditions,
            "containerStatuses": [{
                "name": "main",
                "image": image,
                "imageID": format!("sha256:{}", self.hex(64)),
                "containerID": format!("containerd://{}", self.hex(64)),
                "ready": true,
                "restartCount": self.rng.u8(..3),
                "state": {"running": {"startedAt": started}},
            }],
        });
        pod
    }
}
