//! Describes what a binding gives, cut down to the part that is relevant to a risk.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::prerequisite::{Prerequisite, RoleGrant};
use crate::authz::{Access, Rbac, allowed_verbs};
use crate::model::{BindingId, Cluster, IdentityId, RoleId, Rule, compact};

pub fn describe(cluster: &Cluster, binding_id: BindingId, subject: IdentityId, rules: Vec<Rule>) -> RoleGrant {
    let binding = &cluster.bindings[binding_id];
    RoleGrant {
        subject: cluster.identity_name(subject),
        binding: cluster.objects[binding.object].key.to_string(),
        role: cluster.role_title(binding.role),
        namespace: binding.namespace.map(|namespace| cluster.namespaces[namespace].name.clone()),
        rules,
        role_digest: None,
        needs_other_grants: false,
        ids: Some((binding_id, subject)),
    }
}

impl From<RoleGrant> for Arc<Prerequisite> {
    fn from(grant: RoleGrant) -> Self {
        Arc::new(Prerequisite::Grant(grant))
    }
}

/// What the resources of one rule have in common.
type GroupNamesAndVerbs<'a> = (&'a str, &'a [String], BTreeSet<&'a str>);

/// What each rule allows of its access, as a few rules that allow nothing else. An edit to another part of a rule then
/// changes nothing.
pub fn narrowed<'a>(allowing: impl IntoIterator<Item = (&'a Rule, Access)>) -> Vec<Rule> {
    let mut verbs_by_target: BTreeMap<(&str, &[String], String), BTreeSet<&str>> = BTreeMap::new();
    for (rule, access) in allowing {
        let mut verbs = allowed_verbs(rule, access).map(<&str>::from).peekable();
        if verbs.peek().is_none() {
            continue;
        }
        let resource = match access.resource.subresource {
            "" => access.resource.name.to_owned(),
            subresource => format!("{}/{subresource}", access.resource.name),
        };
        verbs_by_target.entry((access.resource.group, &rule.resource_names, resource)).or_default().extend(verbs);
    }

    let mut resources_by_rule: BTreeMap<GroupNamesAndVerbs<'_>, Vec<String>> = BTreeMap::new();
    for ((group, names, resource), verbs) in verbs_by_target {
        resources_by_rule.entry((group, names, verbs)).or_default().push(resource);
    }
    let rules = resources_by_rule.into_iter().map(|((group, names, verbs), resources)| Rule {
        api_groups: vec![group.to_owned()],
        resources,
        resource_names: names.to_vec(),
        non_resource_urls: Vec::new(),
        verbs: verbs.into_iter().map(str::to_owned).collect(),
    });
    rules.collect()
}

/// A hash of the role's rules, aggregated ones too, whatever their order.
pub fn role_digest(rbac: Rbac<'_>, role: RoleId) -> String {
    let rules: BTreeSet<String> = rbac.rules(role).map(|(_, rule)| compact(rule)).collect();
    let hash = Sha256::digest(rules.into_iter().collect::<String>());
    hash.iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}
