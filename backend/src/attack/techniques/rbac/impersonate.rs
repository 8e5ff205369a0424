use crate::admission::UserAndGroups;
use crate::admission::request::admission_request::NODE_CLAIM;
use crate::attack::fact::Scope;
use crate::attack::techniques::prelude::*;
use crate::authz::resource::{GROUPS, USERS};
use crate::model::{Principal, name};

pub static TECHNIQUE: Technique = Technique {
    id: "impersonate",
    title: "Impersonate",
    explanation: "The verb `impersonate` lets a caller send requests as a user or a service account. A group can be \
        added only by a caller that may also impersonate some user or account. An impersonated identity \
        cannot impersonate in turn.",
    remedy: "Confine `impersonate` by `resourceNames`, and never grant it for all users or groups. The built-in \
        roles `edit` and `admin` include it for the accounts of their namespace.",
    disruption: Disruption::Reads,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static ACCOUNT: Variant = Variant::new(&TECHNIQUE, "account", alone);
static USER: Variant = Variant::new(&TECHNIQUE, "user", alone);

static GROUP: Variant = Variant::new(&TECHNIQUE, "group", |context| {
    let companion = &context.uses.get(1)?.permission;
    let user = match companion.access.resource {
        USERS => companion.name.clone().unwrap_or_else(|| NAME.to_owned()),
        _ => {
            let namespace = companion.scope.map_or("default", |namespace| &context.cluster.namespaces[namespace].name);
            Principal::account(namespace, companion.name.as_deref().unwrap_or("default")).user_name()?
        }
    };
    plan(context, user, vec![context.identity()?.principal.short_name().to_owned()])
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
    let mut plan = alone(context)?;
    plan.summary += &format!(", with any node's name in the extra `{NODE_CLAIM}`");
    Some(plan)
});

fn alone(context: &StepContext<'_>) -> Option<RequestPlan> {
    plan(context, context.identity()?.principal.user_name()?, Vec::new())
}

fn plan(context: &StepContext<'_>, user: String, groups: Vec<String>) -> Option<RequestPlan> {
    let actor = context.uses.first()?.actor.map(|actor| context.cluster.identity_name(actor));
    let who_am_i = Request::new(actor, Verb::Create, Resource::global("authentication.k8s.io", "selfsubjectreviews"))
        .body(json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}));
    let request = Request { impersonate: Some(UserAndGroups { user, groups }), ..who_am_i };
    Some(RequestPlan::new(format!("Impersonate {}", context.identity()?.principal), [request]))
}

pub const AS_USER: Access = USERS.to(&[Verb::Impersonate]);
pub const AS_GROUP: Access = GROUPS.to(&[Verb::Impersonate]);
pub const AS_ACCOUNT: Access = ACCOUNTS.to(&[Verb::Impersonate]);
const AS_NODE_CLAIM: Access =
    Resource::global("authentication.k8s.io", "userextras").sub(NODE_CLAIM).to(&[Verb::Impersonate]);

pub fn steps(offers: &mut Offers<'_>) {
    let cluster = offers.cluster;
    for account in offers.tracked_accounts.clone() {
        let identity = &cluster.identities[account];
        let as_account = (AS_ACCOUNT, identity.namespace, Some(identity.principal.short_name()));
        if let Some(can) = offers.can_both_at(as_account, (AS_NODE_CLAIM, None, None)) {
            offers.offer(&WITH_NODE_CLAIM, &[can]).gives(Fact::Token(account, NodeClaim::Any));
        }
    }
    for scope in offers.scopes(AS_ACCOUNT) {
        if let Some(can) = offers.can(AS_ACCOUNT, scope) {
            offers.offer(&ACCOUNT, &[can]).gives(Fact::AnyAccountName(scope));
        }
    }
    for namespace in cluster.namespaces.ids() {
        for (name, can) in offers.can_on_each(AS_ACCOUNT, Some(namespace)) {
            let account = cluster.identity(&Principal::account(&cluster.namespaces[namespace].name, &name));
            let without_claim = account.and_then(|account| node_claims::token(offers, account, NodeClaim::Absent));
            offers.offer(&ACCOUNT, &[can]).gives_all(account.map(Fact::Identity).into_iter().chain(without_claim));
            let groups = cluster.group(&format!("{}:{}", name::SERVICE_ACCOUNTS, cluster.namespaces[namespace].name));
            let offer = offers.offer(&ABSENT_ACCOUNT, &[can]).targeting(StepTargets::namespace(namespace));
            offer.gives_all(groups.filter(|_| account.is_none()).map(Fact::Identity));
        }
    }

    let companions = companions(offers);
    for (id, identity) in cluster.identities.iter() {
        let name = Some(identity.principal.short_name());
        let (variant, ways) = match &identity.principal {
            // Without its group, a kubelet's user name means nothing to the Node authorizer.
            user if user.is_kubelet() => {
                if let Some(can) =
                    offers.can_on(AS_USER, None, user.short_name()).filter(|_| !identity.bindings.is_empty())
                {
                    offers.offer(&USER, &[can]).gives(Fact::KubeletName(id));
                }
                (&KUBELET, vec![offers.can_both(None, (AS_GROUP, Some(name::NODES)), (AS_USER, name))])
            }
            Principal::User(user) => (&USER, vec![offers.can_on(AS_USER, None, user)]),
            Principal::Group(group) if offers.can_on(AS_GROUP, None, group).is_some() => {
                let with = |(access, scope, companion): &Companion| {
                    offers.can_both_at((AS_GROUP, None, name), (*access, *scope, companion.as_deref()))
                };
                (&GROUP, companions.iter().map(with).collect())
            }
            _ => continue,
        };
        ways.into_iter().flatten().for_each(|can| offers.offer(variant, &[can]).gives(Fact::Identity(id)));
    }
}

type Companion = (Access, Scope, Option<String>);

/// Every permission to impersonate someone, any of which lets a caller add a group.
fn companions(offers: &mut Offers<'_>) -> Vec<Companion> {
    let mut companions = Vec::new();
    for access in [AS_USER, AS_ACCOUNT] {
        for scope in offers.scopes(access) {
            let names = offers.names(access, scope).into_iter().map(Some);
            companions.extend([None].into_iter().chain(names).map(|name| (access, scope, name)));
        }
    }
    companions
}
