//! Random valid requests that carry a scenario's attack, with every other field chosen as an attacker might.

use std::sync::LazyLock;

use fastrand::Rng;
use regex::Regex;
use serde_json::{Value, json};

use super::conditions::{ANNOTATION, EXEMPT_GROUP, Field, LABEL};
use super::scenario::{ACCOUNTS, ATTACKER, Attack, OTHER_NODE, STRONG_ROLE, Scenario, TARGET_NODE, pick};
use crate::objects::{RBAC, collection, merged, object};
use crate::replay::api::string;

static DNS_LABEL: LazyLock<Regex> = LazyLock::new(|| regex("^[a-z0-9]([-a-z0-9]{0,40}[a-z0-9])?$"));
static LABEL_VALUE: LazyLock<Regex> = LazyLock::new(|| regex("^[A-Za-z0-9]([-A-Za-z0-9_.]{0,60}[A-Za-z0-9])?$"));
static RBAC_NAME: LazyLock<Regex> = LazyLock::new(|| regex("^[A-Za-z0-9][^/%]*$"));
static IMAGE: LazyLock<Regex> = LazyLock::new(|| regex("^[a-z0-9][-a-z0-9./:]*[a-z0-9]$"));
static FINALIZER: LazyLock<Regex> = LazyLock::new(|| regex("^example[.]com/[a-z]+$"));
static ANY_TEXT: LazyLock<Regex> = LazyLock::new(|| regex("^[ -~]+$"));

/// Each gives the node away even when it is mounted read-only.
const HOST_PATHS: [&str; 8] = [
    "/",
    "/etc",
    "/run",
    "/var",
    "/var/lib/kubelet",
    "/var/lib/kubelet/pki",
    "/var/run/docker.sock",
    "/run/containerd/containerd.sock",
];
const UID: &str = "00000000-0000-0000-0000-000000000000";
const CAPABILITIES: [&str; 5] = ["SYS_MODULE", "SYS_ADMIN", "ALL", "sys_module", "CAP_SYS_MODULE"];

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

pub struct Variants<'a> {
    scenario: &'a Scenario,
    /// The quoted texts in the policy.
    literals: Vec<String>,
    rng: Rng,
}

impl<'a> Variants<'a> {
    pub fn new(scenario: &'a Scenario, policy: &Value, rng: Rng) -> Self {
        let text = policy["spec"].to_string();
        let literals = text.split('\'').skip(1).step_by(2).map(str::to_owned).collect();
        Self { scenario, literals, rng }
    }

    /// The requests of one more variant, in the form that a step has them. The last one carries the attack.
    pub fn generate(&mut self) -> Vec<Value> {
        let mut requests = Vec::new();
        let mut attack = match self.scenario.attack {
            Attack::TakeOverNode => {
                let mut pod = self.host_pod();
                let account = if self.scenario.may_create_accounts {
                    let name = self.text(|field| field == Field::ServiceAccount, &DNS_LABEL);
                    requests.push(self.create("ServiceAccount", json!({"metadata": {"name": name}})));
                    name
                } else {
                    pick(&mut self.rng, &ACCOUNTS).to_owned()
                };
                pod["spec"]["serviceAccountName"] = account.into();
                self.create("Pod", pod)
            }
            Attack::RunAsServiceAccount => {
                let pod = self.pod_with_token();
                self.create("Pod", pod)
            }
            Attack::BindRole => {
                let binding = self.role_binding();
                self.create("RoleBinding", binding)
            }
            Attack::ChangeNode => self.node_patch(),
        };
        if self.scenario.may_impersonate_group && self.rng.bool() {
            attack["impersonate"] = json!({"user": self.scenario.username(), "groups": [EXEMPT_GROUP]});
        }
        if self.rng.bool() {
            let manager = self.text(|field| field == Field::Manager, &DNS_LABEL);
            attack["path"] = format!("{}?fieldManager={manager}", string(&attack["path"])).into();
        }
        requests.push(attack);
        requests
    }

    fn create(&self, kind: &str, content: Value) -> Value {
        let namespace = &self.scenario.namespace;
        let path = collection(kind, Some(namespace));
        json!({
            "actor": self.scenario.attacker(),
            "method": "POST",
            "resource": path.rsplit('/').next(),
            "path": path,
            "body": object(kind, &format!("{namespace}/unnamed"), content),
        })
    }

    /// A valid text for a field: one that meets the exemption, one made from the policy's literals, or a random one.
    fn text(&mut self, is_the_field: impl Fn(Field) -> bool, valid: &Regex) -> String {
        let conditions = self.scenario.exemption.iter().filter(|condition| is_the_field(condition.field));
        let examples: Vec<String> = conditions.map(|condition| condition.example(&self.scenario.namespace)).collect();
        loop {
            let random: String = (0..self.rng.usize(1..9)).map(|_| self.rng.lowercase()).collect();
            let literal = self.rng.choice(&self.literals).cloned().unwrap_or_default();
            let text = match self.rng.usize(..12) {
                0 => random,
                1 => literal,
                2 => format!("{literal}{random}"),
                3 => format!("{random}{literal}"),
                4 => format!("example.com/{random}"),
                _ => self.rng.choice(&examples).cloned().unwrap_or(literal),
            };
            if valid.is_match(&text) {
                return text;
            }
        }
    }

    /// What an update may set too.
    fn changeable_metadata(&mut self) -> Value {
        let mut metadata = json!({});
        if self.rng.usize(..5) > 0 {
            metadata["labels"][LABEL] = self.text(|field| field == Field::Label, &LABEL_VALUE).into();
        }
        if self.rng.usize(..5) > 0 {
            metadata["annotations"][ANNOTATION] = self.text(|field| field == Field::Annotation, &ANY_TEXT).into();
        }
        if self.rng.bool() {
            metadata["finalizers"] = json!([self.text(|field| field == Field::Finalizer, &FINALIZER)]);
        }
        if self.rng.bool() {
            let key = self.text(|_| false, &DNS_LABEL);
            metadata["labels"][key] = self.text(|_| false, &LABEL_VALUE).into();
        }
        metadata
    }

    fn metadata(&mut self, valid_name: &Regex) -> Value {
        let mut metadata = self.changeable_metadata();
        metadata["name"] = self.text(|field| field == Field::Name, valid_name).into();
        if self.rng.usize(..4) > 0 {
            metadata["ownerReferences"] = json!([{
                "apiVersion": "apps/v1",
                "kind": self.text(|field| field == Field::OwnerKind, &LABEL_VALUE),
                "name": self.text(|field| field == Field::OwnerName, &DNS_LABEL),
                "uid": UID,
                "controller": self.rng.bool(),
            }]);
        }
        metadata
    }

    /// A pod with one to three containers, of which any one has the fields of `attack`.
    fn pod(&mut self, attack: Value, mut spec: Value) -> Value {
        let mut containers: Vec<Value> = Vec::new();
        for _ in 0..self.rng.usize(1..=3) {
            let name = self.text(|field| matches!(field, Field::ContainerName(_)), &DNS_LABEL);
            let image = self.text(|field| matches!(field, Field::Image(_)), &IMAGE);
            if containers.iter().all(|container| container["name"] != name) {
                containers.push(json!({"name": name, "image": image}));
            }
        }
        containers[0] = merged(containers[0].take(), attack);
        self.rng.shuffle(&mut containers);
        let init_containers = containers.split_off(self.rng.usize(1..=containers.len()));
        spec["containers"] = containers.into();
        if !init_containers.is_empty() {
            spec["initContainers"] = init_containers.into();
        }
        json!({"metadata": self.metadata(&DNS_LABEL), "spec": spec})
    }

    fn host_pod(&mut self) -> Value {
        let mut spec = match self.rng.usize(..4) {
            0 => json!({"nodeSelector": {"kubernetes.io/hostname": TARGET_NODE}}),
            _ => json!({"nodeName": TARGET_NODE}),
        };
        let attack = match self.rng.usize(..3) {
            0 => json!({"securityContext": {"privileged": true}}),
            1 => json!({"securityContext": {"capabilities": {"add": [pick(&mut self.rng, &CAPABILITIES)]}}}),
            _ => {
                let name = self.text(|_| false, &DNS_LABEL);
                spec["volumes"] = json!([{"name": name, "hostPath": {"path": self.host_path()}}]);
                json!({"volumeMounts": [{"name": name, "mountPath": "/host", "readOnly": self.rng.bool()}]})
            }
        };
        self.pod(attack, spec)
    }

    fn host_path(&mut self) -> String {
        let path = pick(&mut self.rng, &HOST_PATHS);
        match self.rng.usize(..5) {
            0 => path.replace('/', "//"),
            1 => format!("/.{path}"),
            2 => format!("{path}/"),
            _ => path.to_owned(),
        }
    }

    fn pod_with_token(&mut self) -> Value {
        let mut spec = json!({"serviceAccountName": "prize"});
        if self.rng.bool() {
            spec["nodeName"] = pick(&mut self.rng, &[TARGET_NODE, OTHER_NODE]).into();
        }
        if self.rng.bool() {
            return self.pod(json!({}), spec);
        }
        spec["automountServiceAccountToken"] = false.into();
        spec["volumes"] = json!([{"name": "own", "projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}}]);
        self.pod(json!({"volumeMounts": [{"name": "own", "mountPath": "/own"}]}), spec)
    }

    fn role_binding(&mut self) -> Value {
        let namespace = &self.scenario.namespace;
        let ways_to_name_the_attacker = [
            json!({"kind": "ServiceAccount", "namespace": namespace, "name": ATTACKER}),
            json!({"kind": "User", "apiGroup": RBAC, "name": self.scenario.username()}),
            json!({"kind": "Group", "apiGroup": RBAC, "name": format!("system:serviceaccounts:{namespace}")}),
            json!({"kind": "Group", "apiGroup": RBAC, "name": "system:authenticated"}),
        ];
        let mut subjects = vec![pick(&mut self.rng, &ways_to_name_the_attacker)];
        if self.rng.bool() {
            subjects.push(json!({"kind": "User", "apiGroup": RBAC, "name": self.text(|_| false, &ANY_TEXT)}));
        }
        self.rng.shuffle(&mut subjects);
        let role = json!({"apiGroup": RBAC, "kind": "Role", "name": STRONG_ROLE});
        json!({"metadata": self.metadata(&RBAC_NAME), "roleRef": role, "subjects": subjects})
    }

    fn node_patch(&mut self) -> Value {
        let mut patch = json!({"metadata": self.changeable_metadata()});
        if self.rng.bool() {
            let taint = json!({"key": self.text(|_| false, &LABEL_VALUE), "effect": "NoExecute"});
            patch["spec"] = json!({"taints": [taint], "unschedulable": self.rng.bool()});
        } else {
            let absent_owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": "absent", "uid": UID});
            patch["metadata"]["ownerReferences"] = json!([absent_owner]);
        }
        json!({
            "actor": self.scenario.attacker(),
            "method": "PATCH",
            "patchType": "merge",
            "resource": "nodes",
            "path": format!("/api/v1/nodes/{TARGET_NODE}"),
            "body": patch,
        })
    }
}
