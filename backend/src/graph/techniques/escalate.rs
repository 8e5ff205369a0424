use std::collections::BTreeSet;

use super::bind;
use super::prelude::*;
use crate::cluster::RoleId;
use crate::graph::fact::{FactId, Scope};

pub static TECHNIQUE: Technique = Technique {
    id: "escalate",
    title: "Widen a held role",
    explanation: "The API server lets no one write a role with permissions that they lack, unless they have the verb \
        `escalate`. One identity with `escalate` and the right to change a role that a held identity has can \
        make that role unlimited.",
    remedy: "Remove `escalate`. A controller that manages roles can hold the permissions that it grants instead.",
    disruption: Disruption::Changes,
    proof: Proof::Replayed,
    steps,
};

static WIDEN: Variant = Variant::new(&TECHNIQUE, "held-role", |scene| {
    let role = scene.role()?;
    let mut rules: Vec<Value> = role.rules.iter().map(|rule| json!(rule)).collect();
    rules.push(unlimited_rule());
    let mut change = json!({"rules": rules});
    if role.aggregates.is_some() {
        change["aggregationRule"] = Value::Null;
    }
    let summary = format!("Add a rule for everything to {}", scene.cluster.role_title(scene.cast.role?));
    Some(Script::new(summary, [scene.send(0)?.named(&role.name).body(change)]))
});

/// Anyone may bind a role that has no rules.
static OWN: Variant = Variant::new(&TECHNIQUE, "new-role", |scene| {
    let receiver = &scene.cluster.identities[scene.uses.first()?.actor?].principal;
    let requests = [
        scene.create(2, role(Kind::Role, NAME, json!([])))?,
        scene.create(3, bind::binding_of(scene.cast.namespace, Kind::Role, NAME, receiver))?,
        scene.send(0)?.named(NAME).body(json!({"rules": [unlimited_rule()]})),
    ];
    Some(Script::new(format!("Create an empty Role in {}, bind it, and then widen it", scene.namespace()?), requests))
});

pub fn unlimited_rule() -> Value {
    json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]})
}

pub fn role(kind: Kind, name: &str, rules: Value) -> Value {
    json!({"apiVersion": kind.api_version(), "kind": kind.to_string(), "metadata": {"name": name}, "rules": rules})
}

/// Offers the variant to whoever holds the role and has the permission, which makes the role unlimited.
pub fn widen(graph: &mut Builder<'_>, variant: &'static Variant, (role, scope): (RoleId, Scope), can: FactId) {
    let held = graph.fact(Fact::Role { role, scope, confined: false });
    let admin = graph.cluster.role(None, "cluster-admin").map(|role| Fact::Role { role, scope, confined: false });
    // The role comes first, since its holder is the one who gains.
    graph.offer(variant, &[held, can]).about(Cast { role: Some(role), ..Cast::default() }).gives_all(admin);
}

fn steps(graph: &mut Builder<'_>) {
    let (rbac, cluster) = (graph.rbac, graph.cluster);
    let mut held = graph.roles();
    held.retain(|&(role, _)| !cluster.roles[role].is_absent() && !rbac.is_unlimited(role));
    // Widening a built-in role would widen it for everyone, so a path prefers any other.
    held.sort_by_key(|&(role, _)| cluster.roles[role].labels.contains_key("kubernetes.io/bootstrapping"));
    let reachable: BTreeSet<Scope> =
        graph.roles().into_iter().filter(|&(role, _)| rbac.is_unlimited(role)).map(|(_, scope)| scope).collect();
    for (id, scope) in held.into_iter().filter(|(_, scope)| scope.is_none() || reachable.contains(scope)) {
        let role = &cluster.roles[id];
        let (resource, name) = (Resource::of(role.kind()), Some(role.name.as_str()));
        if let Some(can) =
            graph.can_both(role.namespace, (resource.modify(), name), (resource.to(&[Verb::Escalate]), name))
        {
            widen(graph, &WIDEN, (id, scope), can);
        }
    }

    let roles = Resource::of(Kind::Role);
    for scope in reachable {
        let needs = [
            graph.can_both(scope, (roles.modify(), None), (roles.to(&[Verb::Escalate]), None)),
            graph.can(roles.create(), scope),
            graph.can(bind::bindings(scope).create(), scope),
        ];
        if let (Some(needs), Some(role)) =
            (needs.into_iter().collect::<Option<Vec<_>>>(), cluster.role(None, "cluster-admin"))
        {
            graph.offer(&OWN, &needs).gives(Fact::Role { role, scope, confined: false });
        }
    }
}
