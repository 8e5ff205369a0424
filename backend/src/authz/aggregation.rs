//! Fills in aggregated ClusterRoles, as the controller manager would.

use rustc_hash::FxHashSet;

use crate::model::{Cluster, RoleId, Rule, Table};

/// A rule, by the role that spells it out and its place there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RuleId {
    pub role: RoleId,
    pub index: usize,
}

impl RuleId {
    pub fn rule(self, cluster: &Cluster) -> &Rule {
        &cluster.roles[self.role].rules[self.index]
    }
}

/// The rules of each role. An aggregated role has those of the roles that it selects, at any depth.
pub fn resolve(cluster: &Cluster) -> Table<RoleId, Vec<RuleId>> {
    let own = |role: RoleId| (0..cluster.roles[role].rules.len()).map(move |index| RuleId { role, index });
    let rules = |role: RoleId| {
        let members = members(cluster, role);
        let is_leaf = |member: &&RoleId| cluster.roles[**member].aggregates.is_none();
        let mut rules: Vec<RuleId> = members.iter().filter(is_leaf).flat_map(|&member| own(member)).collect();
        // A stored rule that no member explains comes from a role that the snapshot lacks. A manifest's own rules are
        // overwritten, unless there is nothing to write over them.
        let is_empty = rules.is_empty();
        let keeps_its_own = |member: &&RoleId| !is_leaf(member) && (is_empty || is_stored(cluster, **member));
        let mut filled = members.iter().filter(keeps_its_own).flat_map(|&member| own(member)).peekable();
        if filled.peek().is_some() {
            let mut known: FxHashSet<&Rule> = rules.iter().map(|id| id.rule(cluster)).collect();
            rules.extend(filled.filter(|id| known.insert(id.rule(cluster))));
        }
        rules
    };
    cluster.roles.ids().map(rules).collect()
}

/// Whether the role is as an API server has it, and so as the controller has left it.
fn is_stored(cluster: &Cluster, role: RoleId) -> bool {
    let role = &cluster.roles[role];
    let metadata = role.object.map(|object| cluster.objects[object].to_value()["metadata"].take()).unwrap_or_default();
    role.is_built_in() || ["uid", "resourceVersion"].iter().any(|field| metadata.get(field).is_some())
}

/// The role and every role that it aggregates, at any depth. Selections may form a cycle.
fn members(cluster: &Cluster, role: RoleId) -> Vec<RoleId> {
    let mut members = vec![role];
    let mut next = 0;
    while let Some(&member) = members.get(next) {
        for found in selected(cluster, member) {
            if !members.contains(&found) {
                members.push(found);
            }
        }
        next += 1;
    }
    members
}

fn selected(cluster: &Cluster, role: RoleId) -> impl Iterator<Item = RoleId> {
    cluster.roles[role].aggregates.iter().flat_map(move |selectors| {
        let cluster_roles = cluster.roles.iter().take_while(|(_, other)| other.namespace.is_none());
        cluster_roles
            .filter(move |(id, other)| {
                *id != role && !other.is_absent() && selectors.iter().any(|s| s.matches(&other.labels))
            })
            .map(|(id, _)| id)
    })
}
