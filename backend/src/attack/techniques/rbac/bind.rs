use crate::attack::fact::Scope;
use crate::attack::permission_index::{BIND_CLUSTER_ROLE, BIND_ROLE};
use crate::attack::techniques::prelude::*;
use crate::model::{Binding, Principal, RBAC_GROUP, RoleId};

pub static TECHNIQUE: Technique = Technique {
    id: "bind",
    title: "Bind a stronger role",
    explanation: "The API server lets no one grant permissions that they lack, unless they have the verb `bind` on the \
        role. One identity with `bind` on a role and the right to create or change a binding can give that \
        role to itself.",
    remedy: "Confine `bind` by `resourceNames` to the roles that the identity is meant to hand out.",
    disruption: Disruption::Adds,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static CREATE: Variant = Variant::new(&TECHNIQUE, "new-binding", |context| {
    Some(RequestPlan::new(format!("Bind {}", grant_phrase(context)?), [context.create(0, binding(context)?)?]))
});

static JOIN: Variant = Variant::new(&TECHNIQUE, "existing-binding", |context| join(context, context.send(0)?));

/// Adds the scene's identity, or else its actor, to the subjects of its binding.
pub fn join(context: &StepContext<'_>, change: Request) -> Option<RequestPlan> {
    let name = context.object_name()?;
    let current = context.cluster.objects[context.targets.object?].to_value();
    let mut subjects: Vec<Value> =
        current["subjects"].as_array().into_iter().flatten().cloned().map(incidental).collect();
    subjects.push(context.subject(receiver(context)?)?);
    let request = change.named(name).body(json!({"subjects": subjects}));
    Some(RequestPlan::new(format!("Change the binding {name} to give {}", grant_phrase(context)?), [request]))
}

pub fn bindings(scope: Scope) -> Resource {
    Resource::of(if scope.is_some() { Kind::RoleBinding } else { Kind::ClusterRoleBinding })
}

pub fn steps(offers: &mut Offers<'_>) {
    let (rbac, cluster) = (offers.rbac, offers.cluster);
    let unlimited =
        cluster.roles.ids().filter(|&role| cluster.roles[role].namespace.is_none() && rbac.is_unlimited(role));
    let bind = |role: RoleId| {
        let role = &cluster.roles[role];
        (if role.namespace.is_some() { BIND_ROLE } else { BIND_CLUSTER_ROLE }, Some(role.name.as_str()))
    };
    let won = |role, scope| [Fact::Role { role, scope, confined: false }, Fact::BindableRole(role, scope)];
    for (role, scope) in unlimited.map(|role| (role, None)).chain(offers.roles()) {
        if let Some(can) = offers.can_both(scope, (bindings(scope).create(), None), bind(role)) {
            offers.offer(&CREATE, &[can]).gives_all(won(role, scope));
        }
    }
    // A binding that Capsule has yet to make has only its Tenant as an object.
    let existing = cluster.bindings.rows().filter(|binding| cluster.objects[binding.object].key.typed_kind().is_some());
    for &Binding { object, namespace: scope, role, .. } in existing {
        let change = (bindings(scope).modify(), Some(cluster.objects[object].key.name.as_str()));
        if let Some(can) = offers.can_both(scope, change, bind(role)) {
            offers
                .offer(&JOIN, &[can])
                .targeting(StepTargets { object: Some(object), ..StepTargets::default() })
                .gives_all(won(role, scope));
        }
    }
}

fn receiver<'a>(context: &StepContext<'a>) -> Option<&'a Principal> {
    Some(&context.cluster.identities[context.targets.identity.or(context.actor)?].principal)
}

/// A binding of the scene's role to its identity, or else to its actor.
pub fn binding(context: &StepContext<'_>) -> Option<Value> {
    let role = context.role()?;
    binding_of(context, role.kind(), role.name.as_str().into(), receiver(context)?)
}

/// A binding in the context's namespace, or else a ClusterRoleBinding.
pub fn binding_of(context: &StepContext<'_>, kind: Kind, role: Value, receiver: &Principal) -> Option<Value> {
    Some(json!({
        "apiVersion": Kind::RoleBinding.api_version(),
        "kind": if context.targets.namespace.is_some() { Kind::RoleBinding } else { Kind::ClusterRoleBinding }.to_string(),
        "metadata": {},
        "roleRef": {"apiGroup": RBAC_GROUP, "kind": kind.to_string(), "name": role},
        "subjects": [context.subject(receiver)?],
    }))
}

pub fn grant_phrase(context: &StepContext<'_>) -> Option<String> {
    let within = context.namespace().map(|namespace| format!(" in {namespace}")).unwrap_or_default();
    Some(format!("{} to {}{within}", context.cluster.role_title(context.targets.role?), receiver(context)?))
}
