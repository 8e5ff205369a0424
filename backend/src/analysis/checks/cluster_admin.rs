use super::prelude::*;
use crate::cluster::IdentityId;
use crate::rbac::{Evidence, Held};

pub static CHECK: Check = Check {
    id: "cluster_admin",
    severity: Severity::Critical,
    title: "Is cluster admin",
    explanation: "Every verb on every resource of the core group, in every namespace, is control of the cluster.",
    test: Test::Identity(has_everything),
};

fn has_everything(context: &Context<'_>, identity: IdentityId) -> Option<Evidence> {
    let lists = |values: &[String], wanted: &[&str]| values.iter().any(|value| wanted.contains(&value.as_str()));
    let mut cluster_wide = context.rbac.held_rules(identity).filter(|held| held.namespace.is_none());
    let held = cluster_wide.find(|Held { rule, .. }| {
        lists(&rule.verbs, &["*"])
            && lists(&rule.resources, &["*"])
            && lists(&rule.api_groups, &["", "*"])
            && rule.resource_names.is_empty()
    })?;
    Some(Evidence::of(
        context.cluster,
        held.grant,
        &format!("{} may do anything", context.cluster.identity_name(identity)),
    ))
}
