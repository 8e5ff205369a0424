//! Accounts, roles and bindings.

use std::io;

use serde_json::{Value, json};

use super::draft::{Draft, object};

const GROUP: &str = "rbac.authorization.k8s.io";
const API: &str = "rbac.authorization.k8s.io/v1";
pub const READ: &str = "get list watch";

/// Which halves of the check `steal_pods` an account meets.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Theft {
    #[default]
    Neither,
    Removes,
    Cordons,
    Both,
}

/// `resource` is `RESOURCE[.GROUP]`, and `verbs` are parted by spaces.
pub fn rule(verbs: &str, resource: &str) -> Value {
    let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
    json!({"apiGroups": [group], "resources": [resource], "verbs": verbs.split(' ').collect::<Vec<_>>()})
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
        self.add(object(API, &scoped("Role", name), name, json!({"rules": rules}))).map(drop)
    }

    pub fn bind(&mut self, name: &str, role: &str, subject: Value) -> io::Result<()> {
        let role = json!({"apiGroup": GROUP, "kind": scoped("Role", role), "name": role.rsplit('/').next()});
        self.add(object(API, &scoped("RoleBinding", name), name, json!({"roleRef": role, "subjects": [subject]})))?;
        Ok(())
    }

    /// An account, with a role and a binding that are both called `role`.
    pub fn account(&mut self, account: &str, role: &str, rules: &[Value]) -> io::Result<()> {
        self.add(object("v1", "ServiceAccount", account, json!({})))?;
        self.role(role, rules)?;
        self.bind(role, role, service_account(account))
    }
}
