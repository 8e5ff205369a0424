use super::escalate;
use crate::attack::techniques::prelude::*;

pub static TECHNIQUE: Technique = Technique {
    id: "absent-role",
    title: "Create the role that a binding awaits",
    explanation: "A binding may name a role that does not exist, and takes effect as soon as one of that name is \
        created. With `create` and `escalate` on roles, an identity decides what such a binding grants. With \
        `delete` too, it can make a role absent first.",
    remedy: "Delete bindings whose roles are gone, and remove `escalate`.",
    disruption: Disruption::Adds,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static CREATE: Variant = escalate::writing_a_role(Variant::new(&TECHNIQUE, "create", |context| {
    let role = context.role()?;
    let body = escalate::role(role.kind(), role.name.as_str().into(), json!([escalate::unlimited_rule(context)]));
    let summary =
        format!("Create the absent {} with a rule for everything", context.cluster.role_title(context.targets.role?));
    Some(RequestPlan::widening(context, summary, [context.create(0, body)?]))
}));

static REPLACE: Variant = escalate::writing_a_role(Variant::new(&TECHNIQUE, "delete-and-create", |context| {
    let mut requests = vec![context.delete(2, &context.role()?.name)?];
    requests.extend((CREATE.plan)(context)?.requests);
    let title = context.cluster.role_title(context.targets.role?);
    let summary = format!("Delete {title}, and create it again with a rule for everything");
    Some(RequestPlan::widening(context, summary, requests))
}));

pub fn steps(offers: &mut Offers<'_>) {
    let cluster = offers.cluster;
    for (id, scope) in escalate::held_roles(offers) {
        let role = &cluster.roles[id];
        let resource = Resource::of(role.kind());
        let Some(can_create) = escalate::can_create_and_escalate(offers, role.kind(), role.namespace) else { continue };
        if role.is_absent() {
            escalate::widen(offers, &CREATE, id, scope, &[can_create]);
            continue;
        }
        // Deleting the role that grants the write would leave no way to create it again.
        let grants_the_write = offers.rbac.role_allows(id, resource.to(&[Verb::Create, Verb::Escalate]), None);
        if let Some(can_delete) = offers.can_on(resource.delete(), role.namespace, &role.name)
            && !grants_the_write
        {
            escalate::widen(offers, &REPLACE, id, scope, &[can_create, can_delete]);
        }
    }
}
