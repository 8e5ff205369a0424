//! Sending a request as one user together with a group: one of the two has the permission, and a policy may exempt the
//! other. An attacker who may impersonate every group needs none of this, since `system:masters` is one.

use std::rc::Rc;

use crate::admission::UserAndGroups;
use crate::attack::offers::Offers;
use crate::attack::request_options::NAME;
use crate::attack::techniques::{AS_ACCOUNT, AS_GROUP, AS_USER};
use crate::attack::{FactId, Permission, Scope};
use crate::authz::{Access, allowed_verb, covers_name};
use crate::model::name::AUTHENTICATED;
use crate::model::{IdentityId, Principal};

#[derive(Clone)]
pub struct Impersonation {
    pub sent_as: UserAndGroups,
    /// The one of the two that has the permission.
    pub holder: IdentityId,
    /// The user's name is the attacker's choice.
    pub is_any_user: bool,
    user: (Access, Scope, Option<String>),
}

impl Impersonation {
    /// The fact of being allowed to impersonate both at once.
    pub fn permission(&self, offers: &mut Offers<'_>) -> Option<FactId> {
        let (access, scope, name) = &self.user;
        offers.can_both_at((AS_GROUP, None, Some(self.sent_as.groups.first()?)), (*access, *scope, name.as_deref()))
    }
}

/// A group that a rule names for impersonation, and the subjects that have that rule.
struct Group {
    name: String,
    impersonators: Vec<IdentityId>,
}

#[derive(Default)]
pub struct Impersonations {
    groups: Option<Rc<[Group]>>,
}

impl Impersonations {
    /// The ways to use the need's permissions while impersonating.
    pub fn for_need(&mut self, offers: &mut Offers<'_>, need: FactId) -> Vec<Impersonation> {
        let groups = self.groups.get_or_insert_with(|| named_groups(offers)).clone();
        let permissions = offers.permissions_of(need);
        let (false, Some(first)) = (groups.is_empty(), permissions.first()) else { return Vec::new() };
        let cluster = offers.cluster;
        let mut holders = offers.grantees(first);
        holders.sort_unstable();
        holders.dedup();
        holders.retain(|&holder| permissions.iter().all(|permission| is_bound_to(offers, holder, permission)));
        let mut found = Vec::new();
        for group in groups.iter() {
            let holding_group = holders.iter().copied().find(|&holder| {
                matches!(&cluster.identities[holder].principal, Principal::Group(name) if *name == group.name || name == AUTHENTICATED)
            });
            let mut users: Vec<(Principal, IdentityId)> = Vec::new();
            users.extend(holders.iter().map(|&holder| (cluster.identities[holder].principal.clone(), holder)));
            if let Some(holder) = holding_group {
                users.extend(named_users(offers).into_iter().map(|user| (user, holder)));
            }
            found.extend(users.into_iter().filter_map(|(user, holder)| as_user(offers, group, &user, holder)));
        }
        found
    }
}

fn named_groups(offers: &mut Offers<'_>) -> Rc<[Group]> {
    let names = offers.names(AS_GROUP, None);
    let group = |name: String| {
        let mut impersonators =
            offers.grantees(&Permission { access: AS_GROUP, scope: None, name: Some(name.clone()) });
        impersonators.retain(|&subject| offers.rbac.grant(subject, AS_GROUP, None, None).is_none());
        Group { name, impersonators }
    };
    names.into_iter().map(group).collect()
}

/// The users and ServiceAccounts that rules name for impersonation, and one user that stands for any.
fn named_users(offers: &mut Offers<'_>) -> Vec<Principal> {
    let mut users: Vec<Principal> =
        offers.names(AS_USER, None).into_iter().chain([NAME.to_owned()]).map(Principal::User).collect();
    for namespace in offers.scopes(AS_ACCOUNT).into_iter().flatten() {
        let names = offers.names(AS_ACCOUNT, Some(namespace)).into_iter();
        users.extend(names.map(|name| Principal::account(&offers.cluster.namespaces[namespace].name, &name)));
    }
    users
}

/// An impersonated ServiceAccount is not in its usual groups when others are named, so only its own bindings count.
fn is_bound_to(offers: &Offers<'_>, subject: IdentityId, permission: &Permission) -> bool {
    offers.rbac.own_rules_on(subject, &[permission.access.resource]).iter().any(|held| {
        (held.namespace.is_none() || held.namespace == permission.scope)
            && allowed_verb(held.rule, permission.access).is_some()
            && covers_name(held.rule, permission.name.as_deref())
    })
}

/// Absent unless someone who may impersonate the group may impersonate the user too.
fn as_user(offers: &Offers<'_>, group: &Group, user: &Principal, holder: IdentityId) -> Option<Impersonation> {
    let (access, scope) = match user {
        Principal::User(_) => (AS_USER, None),
        Principal::Account { namespace, .. } => (AS_ACCOUNT, Some(offers.cluster.namespace(namespace)?)),
        Principal::Group(_) | Principal::Cloud(_) => return None,
    };
    let name = user.short_name();
    let may = |&impersonator: &IdentityId| offers.rbac.grant(impersonator, access, scope, Some(name)).is_some();
    group.impersonators.iter().any(may).then_some(Impersonation {
        sent_as: UserAndGroups { user: user.user_name()?, groups: vec![group.name.clone()] },
        holder,
        is_any_user: access == AS_USER && name == NAME,
        user: (access, scope, Some(name.to_owned())),
    })
}
