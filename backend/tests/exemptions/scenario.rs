//! One generated question: an attacker, an attack, and the exemption of the policy that forbids it.

use fastrand::Rng;
use serde_json::{Value, json};

use super::conditions::{self, Condition, EXEMPT_GROUP, Field};
use crate::objects::{account, binding, labelled, merged, node, object, role, workload};

/// The node to take over, or to keep the victim away from.
pub const TARGET_NODE: &str = "gpu-1";
/// The attacker who changes nodes has root on this one.
pub const OTHER_NODE: &str = "web-1";
pub const ATTACKER: &str = "prod-deployer";
/// The value of a step's `${IMAGE}`.
pub const ATTACKER_IMAGE: &str = "replay.invalid/intruder";
pub const ACCOUNTS: [&str; 4] = ["default", "builder", "prize", ATTACKER];
/// The Role that gives the tokens of the namespace's ServiceAccounts.
pub const STRONG_ROLE: &str = "token-maker";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Attack {
    TakeOverNode,
    RunAsServiceAccount,
    BindRole,
    /// Steals a pod by tainting its node, or by having the garbage collector delete that node.
    ChangeNode,
}

impl Attack {
    /// The resource of the requests that the policy is about.
    pub fn resource(self) -> &'static str {
        match self {
            Self::TakeOverNode | Self::RunAsServiceAccount => "pods",
            Self::BindRole => "rolebindings",
            Self::ChangeNode => "nodes",
        }
    }

    fn has(self, field: Field) -> bool {
        match field {
            Field::Label | Field::Annotation | Field::Finalizer | Field::Manager => true,
            Field::User | Field::Group => true,
            Field::Name | Field::OwnerKind | Field::OwnerName => self != Self::ChangeNode,
            Field::Node => self != Self::BindRole,
            Field::Image(_) | Field::ContainerName(_) | Field::ServiceAccount => self.resource() == "pods",
        }
    }
}

#[derive(Debug)]
pub struct Scenario {
    /// Each has a namespace of its own, so that one control plane serves them all. The policy has the same name.
    pub namespace: String,
    pub attack: Attack,
    /// A request is exempt if it meets all of these. With none, no request is.
    pub exemption: Vec<Condition>,
    pub may_create_accounts: bool,
    pub may_impersonate_group: bool,
}

impl Scenario {
    pub fn generate(namespace: String, attack: Attack, rng: &mut Rng) -> Self {
        let mut candidates = conditions::all();
        candidates.retain(|condition| attack.has(condition.field));
        let mut exemption = Vec::new();
        for _ in 0..pick(rng, &[0, 1, 1, 1, 2, 2]) {
            exemption.push(pick(rng, &candidates));
        }
        let reads = |field| exemption.iter().any(|condition| condition.field == field);
        let may_create_accounts = reads(Field::ServiceAccount) && rng.bool();
        let may_impersonate_group = reads(Field::Group) && rng.bool();
        Self { namespace, attack, exemption, may_create_accounts, may_impersonate_group }
    }

    /// As `paths` names the attacker.
    pub fn attacker(&self) -> String {
        format!("sa:{}/{ATTACKER}", self.namespace)
    }

    /// As the API server names the attacker.
    pub fn username(&self) -> String {
        format!("system:serviceaccount:{}:{ATTACKER}", self.namespace)
    }

    /// The footholds and the target, as arguments of `paths`.
    pub fn question(&self) -> Vec<String> {
        let target = match self.attack {
            Attack::TakeOverNode => format!("node:{TARGET_NODE}"),
            _ => format!("sa:{}/prize", self.namespace),
        };
        let mut arguments = vec![format!("--from={}", self.attacker()), format!("--to={target}")];
        if self.attack == Attack::ChangeNode {
            arguments.push(format!("--from=node:{OTHER_NODE}"));
        }
        arguments
    }

    /// The namespace, its ServiceAccounts and the attacker's permissions.
    pub fn objects(&self) -> Vec<Value> {
        let namespace = &self.namespace;
        let mut objects = vec![labelled("Namespace", namespace, json!({"kubernetes.io/metadata.name": namespace}))];
        objects.extend(ACCOUNTS.map(|name| account(&format!("{namespace}/{name}"))));

        let bind = format!("bind roles.rbac {STRONG_ROLE}");
        let impersonate_self = format!("impersonate serviceaccounts {ATTACKER}");
        let impersonate_group = format!("impersonate groups {EXEMPT_GROUP}");
        let mut in_namespace = Vec::new();
        let mut everywhere = Vec::new();
        match self.attack {
            Attack::TakeOverNode | Attack::RunAsServiceAccount => in_namespace.push("create pods"),
            Attack::BindRole => {
                objects.push(role(&format!("{namespace}/{STRONG_ROLE}"), &["create serviceaccounts/token"]));
                in_namespace.extend(["create rolebindings.rbac", &bind]);
            }
            Attack::ChangeNode => everywhere.push("patch nodes"),
        }
        if self.may_create_accounts {
            in_namespace.push("create serviceaccounts");
        }
        if self.may_impersonate_group {
            in_namespace.push(&impersonate_self);
            everywhere.push(&impersonate_group);
        }
        for (name, rules) in [(format!("{namespace}/attacker"), in_namespace), (namespace.clone(), everywhere)] {
            if !rules.is_empty() {
                objects.extend([role(&name, &rules), binding(&name, &name, &self.attacker())]);
            }
        }
        objects
    }

    /// The workload to steal, which only the snapshot needs.
    pub fn victim(&self) -> Vec<Value> {
        if self.attack != Attack::ChangeNode {
            return Vec::new();
        }
        let name = format!("{}/victim", self.namespace);
        let controller = workload("ReplicaSet", &name, json!({"serviceAccountName": "prize"}));
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "victim", "controller": true});
        let running = json!({
            "metadata": {"ownerReferences": [owner]},
            "spec": {"nodeName": TARGET_NODE},
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        });
        let pod = merged(object("Pod", &format!("{name}-0"), controller["spec"]["template"].clone()), running);
        vec![controller, pod]
    }
}

pub fn nodes() -> [Value; 2] {
    [TARGET_NODE, OTHER_NODE].map(|name| node(name, &json!("v1.34.3")))
}

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}
