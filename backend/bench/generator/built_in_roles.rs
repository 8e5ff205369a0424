//! The roles and bindings that the API server creates, from kubereach's own list of those roles.

use std::io;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::access::{outsider, service_account};
use super::draft::Draft;

const ROLES: &str = include_str!("../../src/platform/built_in_roles.txt");

/// Each role that is aggregated into another, with that other. A role is complete before it is aggregated.
const AGGREGATED: [(&str, &str); 5] = [
    ("system:aggregate-to-view", "view"),
    ("system:aggregate-to-edit", "edit"),
    ("view", "edit"),
    ("system:aggregate-to-admin", "admin"),
    ("edit", "admin"),
];

/// A ClusterRole, and the kind and name of its subject, as in a cluster that kubeadm has set up. Each controller has its
/// own role besides.
const BINDINGS: [(&str, &str, &str); 11] = [
    ("cluster-admin", "Group", "system:masters"),
    ("system:basic-user", "Group", "system:authenticated"),
    ("system:discovery", "Group", "system:authenticated"),
    ("system:public-info-viewer", "Group", "system:unauthenticated"),
    ("system:monitoring", "Group", "system:monitoring"),
    ("system:service-account-issuer-discovery", "Group", "system:serviceaccounts"),
    ("system:kube-controller-manager", "User", "system:kube-controller-manager"),
    ("system:kube-scheduler", "User", "system:kube-scheduler"),
    ("system:volume-scheduler", "User", "system:kube-scheduler"),
    ("system:certificates.k8s.io:certificatesigningrequests:nodeclient", "Group", "system:bootstrappers"),
    ("system:node-proxier", "User", "system:kube-proxy"),
];

/// The label that aggregates a ClusterRole into this one.
pub fn aggregation_label(role: &str) -> String {
    format!("rbac.authorization.k8s.io/aggregate-to-{role}")
}

/// The rules are those of other ClusterRoles that are aggregated into `edit`, and so into `admin`, or into `admin` alone.
pub fn add(draft: &mut Draft, edit_rules: &[Value], admin_rules: &[Value]) -> io::Result<()> {
    let mut roles = parse();
    roles["edit"].extend_from_slice(edit_rules);
    roles["admin"].extend_from_slice(admin_rules);
    for (member, aggregate) in AGGREGATED {
        let rules = roles[member].clone();
        roles[aggregate].extend(rules);
    }
    for (name, rules) in roles {
        draft.role_with(name, body(name, &rules))?;
        if let Some((_, controller)) = name.split_once("system:controller:") {
            let account = format!("kube-system/{controller}");
            if !name.starts_with("kube-public/") {
                draft.bare_account(&account)?;
            }
            draft.bind(name, name, service_account(&account))?;
        }
    }
    draft.bind(
        "kube-system/system::extension-apiserver-authentication-reader",
        "kube-system/extension-apiserver-authentication-reader",
        outsider("User", "system:kube-scheduler"),
    )?;
    BINDINGS.into_iter().try_for_each(|(role, kind, subject)| draft.bind(role, role, outsider(kind, subject)))
}

fn body(name: &str, rules: &[Value]) -> Value {
    let mut body = json!({"metadata": {"labels": {"kubernetes.io/bootstrapping": "rbac-defaults"}}, "rules": rules});
    for (member, aggregate) in AGGREGATED {
        if member == name {
            body["metadata"]["labels"][aggregation_label(aggregate)] = json!("true");
        }
        if aggregate == name {
            let selector = json!({"matchLabels": {aggregation_label(name): "true"}});
            body["aggregationRule"] = json!({"clusterRoleSelectors": [selector]});
        }
    }
    body
}

/// Each role's own rules. The list's first lines describe its form.
fn parse() -> IndexMap<&'static str, Vec<Value>> {
    let mut roles = IndexMap::<_, Vec<_>>::new();
    for line in ROLES.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match roles.last_mut() {
            Some((_, rules)) if line.starts_with(' ') => rules.push(parse_rule(line)),
            _ => _ = roles.insert(line, Vec::new()),
        }
    }
    roles
}

fn parse_rule(line: &str) -> Value {
    let mut columns = line.split_whitespace();
    let [verbs, group, targets, names] = std::array::from_fn(|_| columns.next().unwrap_or_default());
    let list = |column: &str| json!(column.split(',').collect::<Vec<_>>());
    let verbs = verbs.replace("read", "get,list,watch").replace("write", "create,delete,deletecollection,patch,update");
    let mut rule = match group {
        "url" => json!({"nonResourceURLs": list(targets)}),
        "core" => json!({"apiGroups": [""], "resources": list(targets)}),
        _ => json!({"apiGroups": [group], "resources": list(targets)}),
    };
    rule["verbs"] = list(&verbs);
    if !names.is_empty() {
        rule["resourceNames"] = list(names);
    }
    rule
}
