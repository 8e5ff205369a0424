use std::collections::BTreeSet;

use crate::attack::fact::Scope;
use crate::attack::techniques::prelude::*;
use crate::authz::{Rbac, allowed_verb, covers_name};
use crate::model::{Binding, Principal, RBAC_GROUP, RoleId};

pub static TECHNIQUE: Technique = Technique {
    id: "bind",
    title: "Bind a stronger role",
    explanation: "The API server lets no one grant permissions that they lack, unless they have the verb `bind` on the \
        role. One identity with `bind` on a role and the right to create or change a binding can give that \
        role to itself.",
    remedy: "Confine `bind` by `resourceNames` to the roles that the identity is meant to hand out.",
    disruption: Disruption::Adds,
    proof: ReplayCoverage::Replayed,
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
    let mut subjects = current["subjects"].as_array().cloned().unwrap_or_default();
    subjects.push(receiver(context)?.subject());
    let request = change.named(name).body(json!({"subjects": subjects}));
    Some(RequestPlan::new(format!("Change the binding {name} to give {}", grant_phrase(context)?), [request]))
}

/// In a RoleBinding, `bind` on a ClusterRole is checked in the binding's namespace.
pub const BIND_CLUSTER_ROLE: Access = Resource::namespaced(RBAC_GROUP, "clusterroles").to(&[Verb::Bind]);
pub const BIND_ROLE: Access = Resource::of(Kind::Role).to(&[Verb::Bind]);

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
                .about(StepTargets { object: Some(object), ..StepTargets::default() })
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
    Some(binding_of(context.targets.namespace, role.kind(), &role.name, receiver(context)?))
}

pub fn binding_of(scope: Scope, kind: Kind, role: &str, receiver: &Principal) -> Value {
    json!({
        "apiVersion": Kind::RoleBinding.api_version(),
        "kind": if scope.is_some() { Kind::RoleBinding } else { Kind::ClusterRoleBinding }.to_string(),
        "metadata": {},
        "roleRef": {"apiGroup": RBAC_GROUP, "kind": kind.to_string(), "name": role},
        "subjects": [receiver.subject()],
    })
}

pub fn grant_phrase(context: &StepContext<'_>) -> Option<String> {
    let within = context.namespace().map(|namespace| format!(" in {namespace}")).unwrap_or_default();
    Some(format!("{} to {}{within}", context.cluster.role_title(context.targets.role?), receiver(context)?))
}

/// Adds to the roles that are bound every role, with its scope, that `bind` or `escalate` could lead to. Permissions
/// become facts only for these, so it errs towards more. `prizes` are the roles to bind where any may be bound.
pub fn grantable_roles(
    rbac: Rbac<'_>,
    mut roles: BTreeSet<(RoleId, Scope)>,
    prizes: &[&str],
) -> BTreeSet<(RoleId, Scope)> {
    let cluster = rbac.cluster;
    let admin = cluster.role(None, "cluster-admin");
    let mut unread: Vec<_> = roles.iter().copied().collect();
    while let Some((role, scope)) = unread.pop() {
        let namespaces =
            || cluster.namespaces.ids().map(Some).filter(move |&namespace| scope.is_none() || scope == namespace);
        let mut found = Vec::new();
        for (_, rule) in rbac.rules(role).filter(|_| !rbac.is_unlimited(role)) {
            let allows = |access| allowed_verb(rule, access).is_some();
            let named = |role: RoleId| covers_name(rule, Some(&cluster.roles[role].name));
            if allows(BIND_CLUSTER_ROLE) {
                let listed = rule.resource_names.iter().filter_map(|name| cluster.role(None, name));
                for bound in listed
                    .chain(prizes.iter().filter_map(|name| cluster.role(None, name)).filter(|&prize| named(prize)))
                {
                    found.extend(namespaces().chain([scope]).map(|scope| (bound, scope)));
                }
            }
            if allows(BIND_ROLE) {
                let within = cluster
                    .roles
                    .iter()
                    .filter(|(_, r)| r.namespace.is_some() && (scope.is_none() || scope == r.namespace));
                found.extend(within.filter(|&(id, _)| named(id)).map(|(id, role)| (id, role.namespace)));
            }
            if allows(Resource::of(Kind::Role).to(&[Verb::Escalate])) {
                found.extend(admin.into_iter().flat_map(|admin| namespaces().map(move |scope| (admin, scope))));
            }
            if scope.is_none() && allows(Resource::of(Kind::ClusterRole).to(&[Verb::Escalate])) {
                // Whoever may change every ClusterRole has a shorter way, so that only these add anything.
                let creates = rbac
                    .rules(role)
                    .any(|(_, rule)| allowed_verb(rule, Resource::of(Kind::ClusterRole).create()).is_some());
                let changed = roles.iter().filter(|_| creates || !rule.resource_names.is_empty());
                found.extend(changed.filter_map(|&(_, scope)| Some((admin?, scope))));
            }
        }
        unread.extend(found.into_iter().filter(|&new| roles.insert(new)));
    }
    roles
}
