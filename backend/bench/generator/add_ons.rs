//! The small cluster that most shapes start from: six nodes, the built-in roles, common add-ons and a few teams.

use std::io;

use serde::Deserialize;
use serde_json::{Value, json};

use super::access::{Theft, named_rule, outsider, rule, service_account};
use super::built_in_roles::{self, aggregation_label};
use super::draft::{Draft, enforcing, object};
use super::workload::{Controller, Workload};

const WORKLOADS: &str = include_str!("add_ons.yaml");

/// The node before these is the control plane's.
pub const GENERAL_NODES: [usize; 3] = [1, 2, 3];
/// These are tainted, and run only the agents of the namespace `edge`.
const EDGE_NODES: [usize; 2] = [4, 5];

/// With the level that Pod Security enforces there.
const NAMESPACES: [(&str, Option<&str>); 15] = [
    ("default", None),
    ("kube-node-lease", None),
    ("kube-public", None),
    ("kube-system", None),
    ("certificates", None),
    ("edge", None),
    ("gitops", None),
    ("ingress", None),
    ("kyverno", None),
    ("monitoring", None),
    ("analytics", None),
    ("ci", Some("privileged")),
    ("payments", Some("restricted")),
    ("sandbox", None),
    ("storefront", Some("baseline")),
];

/// A binding, its ClusterRole, and its subject's kind and name.
const PEOPLE: [(&str, &str, &str, &str); 13] = [
    ("platform-admins", "cluster-admin", "Group", "platform-admins"),
    ("auditors", "view", "Group", "auditors"),
    ("support", "support", "User", "support@example.com"),
    ("access-manager", "access-manager", "User", "access@example.com"),
    ("bootstrappers", "system:node-bootstrapper", "Group", "system:bootstrappers"),
    ("kube-system/on-call", "on-call", "Group", "on-call"),
    ("analytics/developers", "edit", "Group", "analytics-developers"),
    ("analytics/release-managers", "edit", "Group", "release-managers"),
    ("payments/developers", "edit", "Group", "payments-developers"),
    ("payments/lead", "admin", "User", "payments-lead@example.com"),
    ("sandbox/owner", "cluster-admin", "User", "intern@example.com"),
    ("storefront/developers", "edit", "Group", "storefront-developers"),
    ("storefront/lead", "admin", "User", "storefront-lead@example.com"),
];

/// An entry of `add_ons.yaml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct AddOn {
    name: String,
    image: Option<String>,
    placement: Placement,
    privileged: bool,
    exposed: bool,
    cluster: Vec<(String, String)>,
    local: Vec<(String, String)>,
    theft: Theft,
    open: bool,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Placement {
    #[default]
    OneReplica,
    EveryGeneralNode,
    EveryEdgeNode,
    FirstEdgeNode,
}

/// `edit_rules` are aggregated into `edit` and `admin`.
pub fn add(draft: &mut Draft, edit_rules: &[Value]) -> io::Result<()> {
    nodes(draft)?;
    for (name, level) in NAMESPACES {
        draft.namespace(name, level.map(enforcing).unwrap_or_default())?;
    }
    // Kyverno lets the admin of a namespace write its policies.
    let admin_rules = [rule("get list watch create update patch delete", "policies clusterpolicies.kyverno.io")];
    let labels = json!({aggregation_label("admin"): "true"});
    draft.role_with("kyverno:admin", json!({"metadata": {"labels": labels}, "rules": admin_rules}))?;
    built_in_roles::add(draft, edit_rules, &admin_rules)?;
    let add_ons: Vec<AddOn> = serde_saphyr::from_str(WORKLOADS).map_err(io::Error::other)?;
    for add_on in &add_ons {
        add_on.grant(draft)?;
        add_on.run(draft)?;
    }
    people(draft)?;
    deployer(draft)
}

fn nodes(draft: &mut Draft) -> io::Result<()> {
    let tainted = |key| json!({"taints": [{"key": key, "effect": "NoSchedule"}]});
    let control_plane = "node-role.kubernetes.io/control-plane";
    draft.node(json!({control_plane: ""}), tainted(control_plane))?;
    draft.worker_nodes(GENERAL_NODES.len())?;
    for _ in EDGE_NODES {
        draft.node(json!({"pool": "edge"}), tainted("edge"))?;
    }
    draft.add(object(
        "v1",
        "Secret",
        "kube-system/bootstrap-token-7f3kq2",
        json!({"type": "bootstrap.kubernetes.io/token"}),
    ))?;
    Ok(())
}

impl AddOn {
    fn grant(&self, draft: &mut Draft) -> io::Result<()> {
        draft.bare_account(&self.name)?;
        for (role, rules) in [(self.name.replace('/', ":"), &self.cluster), (self.name.clone(), &self.local)] {
            if !rules.is_empty() {
                let rules: Vec<Value> = rules.iter().map(|(verbs, resources)| rule(verbs, resources)).collect();
                draft.role(&role, &rules)?;
                draft.bind(&role, &role, service_account(&self.name))?;
            }
        }
        if self.open {
            draft.expected.path_from(format!("sa:{}", self.name), true);
        }
        Ok(())
    }

    fn run(&self, draft: &mut Draft) -> io::Result<()> {
        let anywhere = json!({"tolerations": [{"operator": "Exists"}]});
        let edge = json!({"nodeSelector": {"pool": "edge"}, "tolerations": [{"key": "edge", "operator": "Exists"}]});
        let (controller, nodes, spec) = match self.placement {
            Placement::OneReplica => (Controller::Deployment, draft.any_of(&GENERAL_NODES, 1), None),
            Placement::EveryGeneralNode => (Controller::DaemonSet, GENERAL_NODES.to_vec(), Some(anywhere)),
            Placement::EveryEdgeNode => (Controller::DaemonSet, EDGE_NODES.to_vec(), Some(edge)),
            Placement::FirstEdgeNode => (Controller::DaemonSet, EDGE_NODES[..1].to_vec(), Some(edge)),
        };
        draft.run(&Workload {
            name: &self.name,
            account: None,
            controller,
            nodes: &nodes,
            theft: self.theft,
            image: self.image.as_deref(),
            spec,
            privileged: self.privileged,
        })?;
        if self.exposed {
            let selector = json!({"app": self.name.rsplit('/').next()});
            let spec = json!({"type": "LoadBalancer", "selector": selector, "ports": [{"port": 443}]});
            draft.add(object("v1", "Service", &self.name, json!({"spec": spec})))?;
        }
        Ok(())
    }
}

fn people(draft: &mut Draft) -> io::Result<()> {
    draft.role("on-call", &[rule("get list", "pods"), rule("create", "pods/exec")])?;
    let users = named_rule("impersonate", "users", &["payments-lead@example.com"]);
    draft.role("support", &[users, named_rule("impersonate", "groups", &["storefront-developers"])])?;
    let bindable = named_rule("bind", "clusterroles.rbac.authorization.k8s.io", &["edit", "view"]);
    draft.role("access-manager", &[rule("get list create", "rolebindings.rbac.authorization.k8s.io"), bindable])?;
    for (binding, role, kind, subject) in PEOPLE {
        draft.bind(binding, role, outsider(kind, subject))?;
    }
    draft.expected.path_from("group:auditors".to_owned(), false);
    Ok(())
}

/// A ServiceAccount that deploys to two teams from outside the cluster, with a token that does not expire.
fn deployer(draft: &mut Draft) -> io::Result<()> {
    let account = "ci/deployer";
    draft.bare_account(account)?;
    draft.token_secret(account)?;
    ["analytics/ci", "storefront/ci"].iter().try_for_each(|name| draft.bind(name, "edit", service_account(account)))
}
