//! The tables behind the view `permissions`.

use std::collections::BTreeSet;

use sqlx::SqliteConnection;
use strum::VariantArray;

use super::json_column::to_json;
use super::rows::{insert, row};
use super::shared_sets::{SetDigest, SetTables};
use crate::authz::{Rbac, Resource, is_built_in_group, is_global};
use crate::model::name::MASTERS;
use crate::model::{Id, Kind, Name, RoleId, Rule};

/// A RoleBinding can allow requests about its own namespace, and `bind` on a ClusterRole there.
const GRANTABLE_IN_A_NAMESPACE: [&str; 2] = ["namespaces", "clusterroles"];
const ANYTHING: &str = r#"["*"]"#;

pub const TABLES: SetTables = SetTables { name: "permission", tables: &["membership", "bound_role", "role_rule"] };

pub async fn save(connection: &mut SqliteConnection, snapshot: i64, rbac: Rbac<'_>) -> sqlx::Result<()> {
    let cluster = rbac.cluster;
    let name = |identity| cluster.identity_name(identity).to_string();
    let memberships =
        cluster.identities.ids().flat_map(|id| rbac.subjects(id).map(move |holder| row![name(id), name(holder)]));
    let memberships: Vec<_> = memberships.collect();

    // The API server allows `system:masters` everything, which is recorded as a role without a name.
    let masters_role = cluster.roles.len();
    let none = None::<&str>;
    let bound = cluster.identities.iter().flat_map(|(id, identity)| {
        identity.bindings.iter().enumerate().map(move |(position, &binding)| {
            let binding = &cluster.bindings[binding];
            row![
                name(id),
                position + 1,
                binding.role.index(),
                Name::role(cluster, binding.role).to_string(),
                cluster.objects[binding.object].key.to_string(),
                binding.namespace.map(|namespace| cluster.namespaces[namespace].name.as_str())
            ]
        })
    });
    let masters = cluster.group(MASTERS).map(|group| row![name(group), 0_usize, masters_role, none, none, none]);
    let bound: Vec<_> = bound.chain(masters).collect();

    let roles: BTreeSet<RoleId> = cluster.bindings.rows().map(|binding| binding.role).collect();
    let rules = roles.into_iter().flat_map(|role| {
        rbac.rules(role).enumerate().map(move |(position, (id, rule))| {
            row![
                role.index(),
                position,
                to_json(&rule.verbs),
                to_json(&rule.api_groups),
                to_json(&rule.resources),
                (!rule.resource_names.is_empty()).then(|| to_json(&rule.resource_names)),
                to_json(&cluster_scoped(rule)),
                (id.role != role).then(|| Name::role(cluster, id.role).to_string())
            ]
        })
    });
    let everything = row![masters_role, 0_usize, ANYTHING, ANYTHING, ANYTHING, none, "[]", none];
    let rules: Vec<_> = rules.chain([everything]).collect();

    let digest = SetDigest::default().with(&memberships).with(&bound).with(&rules);
    let Some(set) = TABLES.assign(connection, snapshot, digest).await? else { return Ok(()) };
    insert(connection, "membership", set, memberships.into_iter()).await?;
    insert(connection, "bound_role", set, bound.into_iter()).await?;
    insert(connection, "role_rule", set, rules.into_iter()).await
}

/// The rule's built-in resources that have no namespace.
fn cluster_scoped(rule: &Rule) -> Vec<&String> {
    if !rule.api_groups.iter().all(|group| is_built_in_group(group)) {
        return Vec::new();
    }
    let has_no_namespace = |resource: &&String| {
        let plural = resource.split('/').next().unwrap_or_default();
        let is_typed = |&kind: &Kind| !kind.is_namespaced() && Resource::of(kind).name == plural;
        !GRANTABLE_IN_A_NAMESPACE.contains(&plural) && (is_global(plural) || Kind::VARIANTS.iter().any(is_typed))
    };
    rule.resources.iter().filter(has_no_namespace).collect()
}
