use rustc_hash::FxHashSet;

use super::impersonate::{self, AS_ACCOUNT, AS_GROUP, AS_USER};
use crate::attack::fact::{FactId, Permission};
use crate::attack::techniques::prelude::*;
use crate::attack::{impersonation, permissions};
use crate::authz::{allowed_verb, covers_name};
use crate::model::{IdentityId, Principal};

pub static TECHNIQUE: Technique = Technique {
    id: "impersonate-together",
    title: "Impersonate several subjects at once",
    explanation: "A request may impersonate a user together with any number of groups, and then has the permissions of \
        all of them. That joins two permissions which were kept apart, such as `patch` and `escalate` on roles.",
    remedy: "Judge the users and groups that one caller may impersonate by the sum of their permissions.",
    mappings: Mappings { mitre: &[Mitre::T1078], cis: &[Cis::BindImpersonateEscalate] },
    disruption: Disruption::Reads,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Combination,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static TOGETHER: Variant = Variant::new(&TECHNIQUE, "user-and-groups", |context| {
    let sent_as = impersonation::sent_as(context.cluster, context.targets.identity?, context.uses)?;
    let groups: Vec<String> = sent_as.groups.iter().map(|group| format!("group:{group}")).collect();
    let summary = format!("Impersonate {} together with {}", sent_as.user, groups.join(" and "));
    Some(RequestPlan::new(summary, [impersonate::who_am_i(context, sent_as)?]))
});

pub fn steps(offers: &mut Offers<'_>) {
    let cluster = offers.cluster;
    // Whoever may impersonate every group needs no second one, since `system:masters` is among them.
    let groups: FxHashSet<IdentityId> =
        offers.names(AS_GROUP, None).iter().filter_map(|name| cluster.group(name)).collect();
    if groups.is_empty() {
        return;
    }
    for need in offers.asked() {
        if let [first, second] = &offers.permissions_of(need)[..]
            && !permissions::is_impersonation(first.access)
        {
            offer_pairs(offers, need, [first, second], &groups);
        }
    }
}

/// Offers pairs of subjects that have one of the permissions each, if at least one is among the `groups`.
fn offer_pairs(offers: &mut Offers<'_>, need: FactId, permissions: [&Permission; 2], groups: &FxHashSet<IdentityId>) {
    let first_holders = representatives(offers, permissions[0], permissions[1]);
    let second_holders = representatives(offers, permissions[1], permissions[0]);
    for &first in &first_holders {
        let Some(verb) = own_verb(offers, first, permissions[0]) else { continue };
        for &second in &second_holders {
            let (other, group) = if groups.contains(&second) { (first, second) } else { (second, first) };
            if !groups.contains(&group) {
                continue;
            }
            let sends_as = Fact::SendsAs { need, holders: [first, second], verb };
            for can in ways_to_impersonate(offers, other, group) {
                let targets = StepTargets { identity: Some(other), ..StepTargets::default() };
                offers.offer(&TOGETHER, &[can]).targeting(targets).gives(sends_as);
                let sends_as = offers.fact(sends_as);
                offers.imply(&[sends_as], [offers.at(need)]);
            }
        }
    }
}

/// The subjects that have the one permission and lack the other. Of those that the same roles allow to be impersonated,
/// one stands for all.
fn representatives(offers: &mut Offers<'_>, held: &Permission, lacked: &Permission) -> Vec<IdentityId> {
    let cluster = offers.cluster;
    let mut holders = offers.grantees(held);
    holders.sort_unstable();
    holders.dedup();
    holders.retain(|&holder| own_verb(offers, holder, held).is_some() && own_verb(offers, holder, lacked).is_none());
    let mut classes = FxHashSet::default();
    holders.retain(|&holder| {
        let identity = &cluster.identities[holder];
        let access = match identity.principal {
            Principal::User(_) => AS_USER,
            Principal::Account { .. } => AS_ACCOUNT,
            Principal::Group(_) => AS_GROUP,
            Principal::Cloud(_) => return false,
        };
        let name = Some(identity.principal.short_name().to_owned());
        let impersonators = offers.granting_facts(&Permission { access, scope: identity.namespace, name });
        !impersonators.is_empty() && classes.insert((access, impersonators))
    });
    holders
}

/// The index of a verb by which the subject's own bindings give it the permission. An impersonated ServiceAccount is not
/// in its usual groups when others are named.
fn own_verb(offers: &Offers<'_>, subject: IdentityId, permission: &Permission) -> Option<u8> {
    let mut rules = offers.rbac.own_rules_on(subject, &[permission.access.resource]).into_iter().filter(|held| {
        (held.namespace.is_none() || held.namespace == permission.scope)
            && covers_name(held.rule, permission.name.as_deref())
    });
    let verb = rules.find_map(|held| allowed_verb(held.rule, permission.access))?;
    (0..).zip(permission.access.verbs).find(|(_, listed)| **listed == verb).map(|(index, _)| index)
}

fn ways_to_impersonate(offers: &mut Offers<'_>, other: IdentityId, group: IdentityId) -> Vec<FactId> {
    let cluster = offers.cluster;
    let as_group = (AS_GROUP, None, Some(cluster.identities[group].principal.short_name()));
    let other = &cluster.identities[other];
    let name = Some(other.principal.short_name());
    match other.principal {
        Principal::User(_) => Vec::from_iter(offers.can_both_at(as_group, (AS_USER, None, name))),
        Principal::Account { .. } => Vec::from_iter(offers.can_both_at(as_group, (AS_ACCOUNT, other.namespace, name))),
        Principal::Group(_) => {
            let as_users = impersonate::user_impersonations(offers).into_iter();
            let with_user = |user: Permission| {
                offers.can_all([(AS_GROUP, None, name), as_group, (user.access, user.scope, user.name.as_deref())])
            };
            as_users.filter_map(with_user).collect()
        }
        Principal::Cloud(_) => Vec::new(),
    }
}
