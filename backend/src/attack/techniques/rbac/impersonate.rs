use std::collections::BTreeSet;

use indexmap::IndexSet;

use crate::admission::UserAndGroups;
use crate::admission::request::admission_request::NODE_CLAIM;
use crate::attack::fact::{Permission, Scope};
use crate::attack::impersonation;
use crate::attack::techniques::prelude::*;
use crate::authz::allowed_verb;
use crate::authz::resource::{GROUPS, USERS};
use crate::model::{IdentityId, Principal, Rule, name};

pub static TECHNIQUE: Technique = Technique {
    id: "impersonate",
    title: "Impersonate",
    explanation: "The verb `impersonate` lets a caller send requests as a user or a service account. A group can be \
        added only by a caller that may also impersonate some user or account. An impersonated identity \
        cannot impersonate in turn.",
    remedy: "Confine `impersonate` by `resourceNames`, and never grant it for all users or groups. The built-in \
        roles `edit` and `admin` include it for the accounts of their namespace.",
    mappings: Mappings { mitre: &[Mitre::T1078], cis: &[Cis::BindImpersonateEscalate] },
    disruption: Disruption::Reads,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static ACCOUNT: Variant = Variant::new(&TECHNIQUE, "account", without_groups);
static USER: Variant = Variant::new(&TECHNIQUE, "user", without_groups);

static GROUP: Variant = Variant::new(&TECHNIQUE, "group", |context| {
    let UserAndGroups { user, groups } =
        impersonation::sent_as(context.cluster, context.targets.identity?, context.uses)?;
    plan(context, user, groups)
});

/// An account need not exist to be impersonated, and has its namespace's groups all the same.
static ABSENT_ACCOUNT: Variant = Variant::new(&TECHNIQUE, "absent-account", |context| {
    let account = Principal::account(context.namespace()?, context.uses.first()?.permission.name.as_deref()?);
    plan(context, account.user_name()?, Vec::new())
});

static KUBELET: Variant = Variant::new(&TECHNIQUE, "kubelet", |context| {
    plan(context, context.identity()?.principal.user_name()?, vec![name::NODES.to_owned()])
});

static WITH_NODE_CLAIM: Variant = Variant::new(&TECHNIQUE, "node-claim", |context| {
    let mut plan = without_groups(context)?;
    plan.summary += &format!(", with any node's name in the extra `{NODE_CLAIM}`");
    Some(plan)
});

fn without_groups(context: &StepContext<'_>) -> Option<RequestPlan> {
    plan(context, context.identity()?.principal.user_name()?, Vec::new())
}

fn plan(context: &StepContext<'_>, user: String, groups: Vec<String>) -> Option<RequestPlan> {
    let request = who_am_i(context, UserAndGroups { user, groups })?;
    Some(RequestPlan::new(format!("Impersonate {}", context.identity()?.principal), [request]))
}

/// A request that only shows that the impersonation works.
pub fn who_am_i(context: &StepContext<'_>, sent_as: UserAndGroups) -> Option<Request> {
    let actor = context.uses.first()?.actor.map(|actor| context.cluster.identity_name(actor));
    let review = Request::new(actor, Verb::Create, Resource::global("authentication.k8s.io", "selfsubjectreviews"))
        .body(json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}));
    Some(Request { impersonate: Some(sent_as), ..review })
}

pub const AS_USER: Access = USERS.to(&[Verb::Impersonate]);
pub const AS_GROUP: Access = GROUPS.to(&[Verb::Impersonate]);
pub const AS_ACCOUNT: Access = ACCOUNTS.to(&[Verb::Impersonate]);
const AS_NODE_CLAIM: Access =
    Resource::global("authentication.k8s.io", "userextras").sub(NODE_CLAIM).to(&[Verb::Impersonate]);

pub fn steps(offers: &mut Offers<'_>) {
    offer_node_claims(offers);
    for scope in offers.scopes(AS_ACCOUNT) {
        if let Some(can) = offers.can(AS_ACCOUNT, scope) {
            offers.offer(&ACCOUNT, &[can]).gives(Fact::AnyAccountName(scope));
        }
    }
    offer_named_accounts(offers);

    let as_users = user_impersonations(offers);
    for (id, identity) in offers.cluster.identities.iter() {
        match &identity.principal {
            user if user.is_kubelet() => offer_kubelet(offers, id),
            Principal::User(user) => {
                if let Some(can) = offers.can_on(AS_USER, None, user) {
                    offers.offer(&USER, &[can]).gives(Fact::Identity(id));
                }
            }
            Principal::Group(group) => offer_group(offers, id, group, &as_users),
            _ => {}
        }
    }
}

/// A policy reads a token's node from a user extra, which can be impersonated too.
fn offer_node_claims(offers: &mut Offers<'_>) {
    let cluster = offers.cluster;
    for account in offers.tracked_accounts.clone() {
        let identity = &cluster.identities[account];
        let as_account = (AS_ACCOUNT, identity.namespace, Some(identity.principal.short_name()));
        if let Some(can) = offers.can_both_at(as_account, (AS_NODE_CLAIM, None, None)) {
            offers.offer(&WITH_NODE_CLAIM, &[can]).gives(Fact::Token(account, NodeClaim::Any));
        }
    }
}

fn offer_named_accounts(offers: &mut Offers<'_>) {
    let cluster = offers.cluster;
    for (id, namespace) in cluster.namespaces.iter() {
        for (name, can) in offers.can_on_each(AS_ACCOUNT, Some(id)) {
            if let Some(account) = cluster.identity(&Principal::account(&namespace.name, &name)) {
                let without_claim = node_claims::token(offers, account, NodeClaim::Absent);
                offers.offer(&ACCOUNT, &[can]).gives_all([Fact::Identity(account)].into_iter().chain(without_claim));
            } else if let Some(group) = cluster.group(&format!("{}:{}", name::SERVICE_ACCOUNTS, namespace.name)) {
                let targets = StepTargets::namespace(id);
                offers.offer(&ABSENT_ACCOUNT, &[can]).targeting(targets).gives(Fact::Identity(group));
            }
        }
    }
}

/// Without its group, a kubelet's user name means nothing to the Node authorizer, and has only its own bindings.
fn offer_kubelet(offers: &mut Offers<'_>, id: IdentityId) {
    let kubelet = &offers.cluster.identities[id];
    let user = kubelet.principal.short_name();
    if let Some(can) = offers.can_on(AS_USER, None, user)
        && !kubelet.bindings.is_empty()
    {
        offers.offer(&USER, &[can]).gives(Fact::KubeletName(id));
    }
    if let Some(can) = offers.can_both(None, (AS_GROUP, Some(name::NODES)), (AS_USER, Some(user))) {
        offers.offer(&KUBELET, &[can]).gives(Fact::Identity(id));
    }
}

/// The API server rejects `Impersonate-Group` without `Impersonate-User`, so the caller needs one of `as_users` too.
fn offer_group(offers: &mut Offers<'_>, id: IdentityId, group: &str, as_users: &IndexSet<Permission>) {
    if offers.can_on(AS_GROUP, None, group).is_none() {
        return;
    }
    let as_group = Permission { access: AS_GROUP, scope: None, name: Some(group.to_owned()) };
    let mut positions = BTreeSet::new();
    for holder in offers.granting_facts(&as_group) {
        let own = user_impersonations_of(offers, holder);
        if own.is_empty() {
            positions.extend(0..as_users.len());
            break;
        }
        positions.extend(own.iter().filter_map(|permission| as_users.get_index_of(permission)));
    }
    let mut permissions = Vec::new();
    for Permission { access, scope, name } in positions.into_iter().map(|position| &as_users[position]) {
        permissions.extend(offers.can_both_at((AS_GROUP, None, Some(group)), (*access, *scope, name.as_deref())));
    }
    for can in permissions {
        offers.offer(&GROUP, &[can]).gives(Fact::Identity(id));
    }
}

/// The permissions to impersonate a user that come with a credential, or with a role that can be bound. Its holder gains
/// nothing by being given another, so a group need not be paired with every user that some rule names.
fn user_impersonations_of(offers: &Offers<'_>, holder: Fact) -> Vec<Permission> {
    let mut permissions = Vec::new();
    for access in [AS_USER, AS_ACCOUNT] {
        let rules: Vec<(Scope, &Rule)> = match holder {
            Fact::Credential(identity) => {
                let held = offers.rbac.held_rules_on(identity, &[access.resource]).into_iter();
                held.map(|held| (held.namespace, held.rule)).collect()
            }
            Fact::BindableRole(role, scope) => {
                offers.rbac.rules_on(role, access.resource).into_iter().map(|(_, rule)| (scope, rule)).collect()
            }
            _ => Vec::new(),
        };
        for (scope, rule) in rules {
            if allowed_verb(rule, access).is_none() || (scope.is_some() && !access.resource.namespaced) {
                continue;
            }
            if rule.resource_names.is_empty() {
                permissions.push(Permission { access, scope, name: None });
            }
            permissions.extend(rule.resource_names.iter().map(|name| Permission {
                access,
                scope,
                name: Some(name.clone()),
            }));
        }
    }
    permissions
}

/// Every permission to impersonate a user or a ServiceAccount.
pub fn user_impersonations(offers: &mut Offers<'_>) -> IndexSet<Permission> {
    let mut permissions = IndexSet::new();
    for access in [AS_USER, AS_ACCOUNT] {
        for scope in offers.scopes(access) {
            permissions.insert(Permission { access, scope, name: None });
            for name in offers.names(access, scope) {
                permissions.insert(Permission { access, scope, name: Some(name) });
            }
        }
    }
    permissions
}
