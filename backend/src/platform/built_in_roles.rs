//! The roles that every cluster has, for inputs that only name them.

use crate::model::{BOOTSTRAPPING, Labels, NamespaceId, Role, Rule, Selector};

const ROLES: &str = include_str!("built_in_roles.txt");

/// Each role that is aggregated into another, with that other. A role comes before those that it aggregates.
pub const AGGREGATED: [(&str, &str); 5] = [
    ("edit", "admin"),
    ("view", "edit"),
    ("system:aggregate-to-admin", "admin"),
    ("system:aggregate-to-edit", "edit"),
    ("system:aggregate-to-view", "view"),
];

/// A role as the API server makes it, whatever a snapshot has under its name. `namespace` is empty for a ClusterRole,
/// and `id` is that namespace's row in the cluster that the role is for.
pub fn find(id: Option<NamespaceId>, namespace: &str, name: &str) -> Option<Role> {
    let mut lines = ROLES.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let is_rule = |line: &&str| line.starts_with(' ');
    lines.find(|line| !is_rule(line) && line.split_once('/').unwrap_or(("", line)) == (namespace, name))?;
    let label = |role: &str| (format!("rbac.authorization.k8s.io/aggregate-to-{role}"), "true".to_owned());
    let mut labels = Labels::from([(BOOTSTRAPPING.to_owned(), "rbac-defaults".to_owned())]);
    labels.extend(AGGREGATED.iter().filter(|(member, _)| *member == name).map(|(_, into)| label(into)));
    let aggregates = AGGREGATED.iter().any(|(_, into)| *into == name);
    Some(Role {
        name: name.to_owned(),
        namespace: id,
        object: None,
        presumed: true,
        labels,
        rules: lines.take_while(is_rule).map(parse_rule).collect(),
        aggregates: aggregates.then(|| vec![Selector::of(Labels::from([label(name)]))]),
    })
}

/// Reads a rule in the form of `built_in_roles.txt`.
pub(super) fn parse_rule(line: &str) -> Rule {
    let mut columns = line.split_whitespace();
    let [verbs, group, targets, names] = std::array::from_fn(|_| columns.next().unwrap_or_default());
    let list = |column: &str| column.split_terminator(',').map(str::to_owned).collect();
    let verbs =
        list(&verbs.replace("read", "get,list,watch").replace("write", "create,delete,deletecollection,patch,update"));
    match group {
        "url" => Rule { verbs, non_resource_urls: list(targets), ..Rule::default() },
        _ => Rule {
            verbs,
            api_groups: vec![if group == "core" { "" } else { group }.to_owned()],
            resources: list(targets),
            resource_names: list(names),
            ..Rule::default()
        },
    }
}
