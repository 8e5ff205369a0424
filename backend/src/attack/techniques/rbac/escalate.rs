use std::collections::{BTreeMap, BTreeSet};

use super::bind;
use crate::attack::fact::{FactId, Scope};
use crate::attack::permission_index::{BIND_CLUSTER_ROLE, BIND_ROLE};
use crate::attack::techniques::prelude::*;
use crate::model::RoleId;

pub static TECHNIQUE: Technique = Technique {
    id: "escalate",
    title: "Widen a held role",
    explanation: "The API server lets no one write a role with permissions that they lack, unless they have the verb \
        `escalate`. One identity with `escalate` and the right to change a role that a held identity has can \
        make that role unlimited.",
    remedy: "Remove `escalate`. A controller that manages roles can hold the permissions that it grants instead.",
    disruption: Disruption::Changes,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static WIDEN: Variant = writing(Variant::new(&TECHNIQUE, "held-role", |context| {
    let role = context.role()?;
    let mut rules: Vec<Value> = role.rules.iter().map(|rule| incidental(json!(rule))).collect();
    rules.push(unlimited_rule(context));
    let mut change = json!({"rules": rules});
    if role.aggregates.is_some() {
        change["aggregationRule"] = Value::Null;
    }
    let summary = format!("Add a rule for everything to {}", context.cluster.role_title(context.targets.role?));
    Some(RequestPlan::widening(context, summary, [context.send(0)?.named(&role.name).body(change)]))
}));

/// Anyone may bind a role that has no rules.
static OWN: Variant = writing(Variant::new(&TECHNIQUE, "new-role", |context| {
    let receiver = &context.cluster.identities[context.uses.first()?.actor?].principal;
    let requests = [
        context.create(2, role(Kind::Role, new_role_name(context), json!([])))?,
        context.create(3, bind::binding_of(context, Kind::Role, new_role_name(context), receiver)?)?,
        context.send(0)?.named(context.new_name()).body(json!({"rules": [unlimited_rule(context)]})),
    ];
    Some(RequestPlan::widening(
        context,
        format!("Create an empty Role in {}, bind it, and then widen it", context.namespace()?),
        requests,
    ))
}));

/// Likewise a role that exists, once it is emptied. That takes it from its other holders, so it counts for more.
static EMPTIED: Variant = writing(Variant { weight: 2, ..Variant::new(&TECHNIQUE, "emptied-role", empty_and_bind) });

fn empty_and_bind(context: &StepContext<'_>) -> Option<RequestPlan> {
    let (role, title) = (context.role()?, context.cluster.role_title(context.targets.role?));
    let write = |rules: Value| Some(context.send(1)?.named(&role.name).body(json!({"rules": rules})));
    let requests =
        [write(json!([]))?, context.create(0, bind::binding(context)?)?, write(json!([unlimited_rule(context)]))?];
    Some(RequestPlan::widening(context, format!("Empty {title}, bind it, and then widen it"), requests))
}

static WRITTEN: Variant = writing(Variant::new(&TECHNIQUE, "write-and-bind", |context| {
    let (binder, kind) = (
        context.uses.get(1)?,
        if context.uses.get(2)?.permission.access.resource.namespaced { Kind::Role } else { Kind::ClusterRole },
    );
    let (name, receiver) = (
        binder.permission.name.as_deref().map_or_else(|| new_role_name(context), Value::from),
        &context.cluster.identities[context.actor?].principal,
    );
    let requests = [
        context.create(2, role(kind, name.clone(), json!([unlimited_rule(context)])))?,
        context.create(0, bind::binding_of(context, kind, name, receiver)?)?,
    ];
    Some(RequestPlan::widening(
        context,
        format!(
            "Create the {kind} {} with a rule for everything, and bind it",
            binder.permission.name.as_deref().unwrap_or(context.new_name())
        ),
        requests,
    ))
}));

/// A variant that writes a role. Its second form spells the rule out, for a policy that forbids wildcards.
pub const fn writing(variant: Variant) -> Variant {
    Variant { forms: 2, ..variant }
}

pub fn unlimited_rule(context: &StepContext<'_>) -> Value {
    match context.options.form {
        0 => json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}),
        _ => {
            incidental(json!({"apiGroups": [""], "resources": ["pods", "serviceaccounts/token"], "verbs": ["create"]}))
        }
    }
}

impl RequestPlan {
    /// For a step that writes [`unlimited_rule`].
    pub fn widening(context: &StepContext<'_>, summary: String, requests: impl IntoIterator<Item = Request>) -> Self {
        let precondition = (context.options.form > 0).then_some("rules without wildcards must give as much");
        Self { precondition, ..Self::new(summary, requests) }
    }
}

/// The name of a role that the step creates, for a skeleton.
pub fn new_role_name(context: &StepContext<'_>) -> Value {
    skeleton::RBAC_NAME.with_example(context.new_name())
}

pub fn role(kind: Kind, name: Value, rules: Value) -> Value {
    json!({"apiVersion": kind.api_version(), "kind": kind.to_string(), "metadata": {"name": name}, "rules": rules})
}

/// Offers the variant to whoever holds the role and has the permission, which makes the role unlimited.
pub fn widen(offers: &mut Offers<'_>, variant: &'static Variant, (role, scope): (RoleId, Scope), can: &[FactId]) {
    let held = offers.fact(Fact::Role { role, scope, confined: false });
    let admin = offers.cluster.role(None, "cluster-admin").map(|role| Fact::Role { role, scope, confined: false });
    // The role comes first, since its holder is the one who gains.
    offers
        .offer(variant, &[&[held], can].concat())
        .targeting(StepTargets { role: Some(role), ..StepTargets::default() })
        .gives_all(admin);
}

/// The roles worth widening. A built-in one would be widened for everyone, so a path prefers any other.
pub fn held_roles(offers: &Offers<'_>) -> Vec<(RoleId, Scope)> {
    let mut held = offers.roles();
    held.retain(|&(role, _)| !offers.rbac.is_unlimited(role));
    held.sort_by_key(|&(role, _)| offers.cluster.roles[role].labels.contains_key("kubernetes.io/bootstrapping"));
    held
}

pub fn steps(offers: &mut Offers<'_>) {
    let (rbac, cluster) = (offers.rbac, offers.cluster);
    let mut held = held_roles(offers);
    held.retain(|&(role, _)| !cluster.roles[role].is_absent());
    let reachable: BTreeSet<Scope> =
        offers.roles().into_iter().filter(|&(role, _)| rbac.is_unlimited(role)).map(|(_, scope)| scope).collect();
    for (id, scope) in held.into_iter().filter(|(_, scope)| scope.is_none() || reachable.contains(scope)) {
        let role = &cluster.roles[id];
        let (resource, name) = (Resource::of(role.kind()), Some(role.name.as_str()));
        if let Some(can) =
            offers.can_both(role.namespace, (resource.modify(), name), (resource.to(&[Verb::Escalate]), name))
        {
            widen(offers, &WIDEN, (id, scope), &[can]);
        }
    }

    let Some(admin) = cluster.role(None, "cluster-admin") else { return };
    let mut by_scope: BTreeMap<Scope, Vec<RoleId>> = BTreeMap::new();
    for (id, role) in cluster.roles.iter().filter(|(_, role)| role.keeps_its_rules()) {
        by_scope.entry(role.namespace).or_default().push(id);
    }
    for scope in reachable.into_iter().chain([None]) {
        let won = Fact::Role { role: admin, scope, confined: false };
        let own = by_scope.get(&scope).into_iter().flatten();
        let shared = by_scope.get(&None).into_iter().flatten().filter(|_| scope.is_some());
        own.chain(shared).for_each(|&role| through_an_unheld_role(offers, role, scope, won));
        through_a_new_role(offers, scope, won);
    }
}

fn through_an_unheld_role(offers: &mut Offers<'_>, id: RoleId, scope: Scope, won: Fact) {
    let role = &offers.cluster.roles[id];
    let (resource, name) = (Resource::of(role.kind()), Some(role.name.as_str()));
    let Some(binds) = offers.can(bind::bindings(scope).create(), scope) else { return };
    if let Some(writes) =
        offers.can_both(role.namespace, (resource.modify(), name), (resource.to(&[Verb::Escalate]), name))
    {
        offers
            .offer(&EMPTIED, &[binds, writes])
            .targeting(StepTargets { role: Some(id), ..StepTargets::default() })
            .gives(won);
    }
}

fn through_a_new_role(offers: &mut Offers<'_>, scope: Scope, won: Fact) {
    let (cluster, roles, bindings) = (offers.cluster, Resource::of(Kind::Role), bind::bindings(scope).create());
    let widens =
        scope.and_then(|_| offers.can_both(scope, (roles.modify(), None), (roles.to(&[Verb::Escalate]), None)));
    if let [Some(widens), Some(creates), Some(binds)] =
        [widens, offers.can(roles.create(), scope), offers.can(bindings, scope)]
    {
        offers.offer(&OWN, &[widens, creates, binds]).gives(won);
    }
    let kinds =
        [(Kind::ClusterRole, BIND_CLUSTER_ROLE, None)].into_iter().chain(scope.map(|_| (Kind::Role, BIND_ROLE, scope)));
    for (kind, bind, home) in kinds {
        let resource = Resource::of(kind);
        let Some(writes) = offers.can_both(home, (resource.create(), None), (resource.to(&[Verb::Escalate]), None))
        else {
            continue;
        };
        let vacant = |name: &String| cluster.role(home, name).is_none_or(|role| cluster.roles[role].is_absent());
        for name in offers.names(bind, scope).into_iter().filter(vacant).map(Some).chain([None]) {
            if let Some(binds) = offers.can_both(scope, (bindings, None), (bind, name.as_deref())) {
                offers.offer(&WRITTEN, &[binds, writes]).gives(won);
            }
        }
    }
}
