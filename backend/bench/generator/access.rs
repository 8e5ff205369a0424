//! Accounts, roles and bindings.

use std::io;

use serde::Deserialize;
use serde_json::{Value, json};

use super::draft::{Draft, object};

const GROUP: &str = "rbac.authorization.k8s.io";
const API: &str = "rbac.authorization.k8s.io/v1";
pub const READ: &str = "get list watch";

/// Which halves of the check `steal_pods` an account meets.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Theft {
    #[default]
    Neither,
    Removes,
    Cordons,
    Both,
}

/// `resources` is `RESOURCE[ RESOURCE]...[.GROUP]`, and `verbs` are parted by spaces too.
pub fn rule(verbs: &str, resources: &str) -> Value {
    let (resources, group) = resources.split_once('.').unwrap_or((resources, ""));
    let [verbs, resources] = [verbs, resources].map(|words| words.split(' ').collect::<Vec<_>>());
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

/// A [`rule`] that is confined to the objects with these names.
pub fn named_rule(verbs: &str, resources: &str, names: &[&str]) -> Value {
    let mut rule = rule(verbs, resources);
    rule["resourceNames"] = json!(names);
    rule
}

/// `account` is `NAMESPACE/NAME`.
pub fn service_account(account: &str) -> Value {
    let (namespace, name) = account.split_once('/').unwrap_or_default();
    json!({"kind": "ServiceAccount", "name": name, "namespace": namespace})
}

/// A `User` or a `Group`.
pub fn outsider(kind: &str, name: &str) -> Value {
    json!({"apiGroup": GROUP, "kind": kind, "name": name})
}

/// A role or a binding is namespaced if its name is `NAMESPACE/NAME`.
fn scoped(kind: &str, name: &str) -> String {
    if name.contains('/') { kind.to_owned() } else { format!("Cluster{kind}") }
}

impl Draft {
    pub fn role(&mut self, name: &str, rules: &[Value]) -> io::Result<()> {
        self.role_with(name, json!({"rules": rules}))
    }

    /// A role with the fields of `body`.
    pub fn role_with(&mut self, name: &str, body: Value) -> io::Result<()> {
        self.add(object(API, &scoped("Role", name), name, body)).map(drop)
    }

    /// A ServiceAccount without permissions.
    pub fn bare_account(&mut self, account: &str) -> io::Result<()> {
        self.add(object("v1", "ServiceAccount", account, json!({}))).map(drop)
    }

    /// A Secret with a long-lived token of the account.
    pub fn token_secret(&mut self, account: &str) -> io::Result<()> {
        let annotations = json!({"kubernetes.io/service-account.name": account.rsplit('/').next()});
        let body = json!({"metadata": {"annotations": annotations}, "type": "kubernetes.io/service-account-token"});
        self.add(object("v1", "Secret", &format!("{account}-token"), body)).map(drop)
    }

    pub fn bind(&mut self, name: &str, role: &str, subject: Value) -> io::Result<()> {
        let role = json!({"apiGroup": GROUP, "kind": scoped("Role", role), "name": role.rsplit('/').next()});
        self.add(object(API, &scoped("RoleBinding", name), name, json!({"roleRef": role, "subjects": [subject]})))?;
        Ok(())
    }

    /// An account, with a role and a binding that are both called `role`.
    pub fn account(&mut self, account: &str, role: &str, rules: &[Value]) -> io::Result<()> {
        self.bare_account(account)?;
        self.role(role, rules)?;
        self.bind(role, role, service_account(account))
    }
}
