use std::collections::BTreeSet;

use super::bind;
use super::prelude::*;
use crate::graph::fact::Scope;
use crate::graph::launch::PREFIX;

pub static TECHNIQUE: Technique = Technique {
    id: "hand-over",
    title: "Hand a role to another held identity",
    explanation: "Anyone who may create bindings may grant a role that they hold themselves. That brings two \
        permissions which one request needs, such as `create` on bindings and `bind` on roles, into one \
        identity.",
    remedy: "Treat `create` on bindings as the sum of the identity's other permissions, given to anyone; keep \
        such an identity apart from those with `bind`, `escalate`, `approve` or `impersonate`.",
    disruption: Disruption::Adds,
    proof: Proof::Replayed,
    steps,
};

static OWN_ROLE: Variant = Variant::new(&TECHNIQUE, "own-role", |scene| {
    let (cluster, actor, scope) = (scene.cluster, scene.actor?, scene.cast.namespace);
    let (name, access) = (cluster.identity_name(actor), bind::bindings(scope).create());
    let mut body = bind::binding(scene)?;
    body["metadata"]["generateName"] = PREFIX.into();
    let request = Request {
        namespace: scene.namespace().map(str::to_owned),
        ..Request::new(Some(name.clone()), Verb::Create, access.resource)
    };
    let because =
        Evidence::of(cluster, scene.rbac.grant(actor, access, scope, None)?.0, &format!("{name} may {access}"));
    Some(Script::new(format!("Bind its own {}", bind::grant_phrase(scene)?), [request.body(body)]).because(because))
});

fn steps(graph: &mut Builder<'_>) {
    let (rbac, cluster) = (graph.rbac, graph.cluster);
    for (id, identity) in cluster.identities.iter().filter(|&(id, _)| rbac.admin_grant(id).is_none()) {
        let creates = |scope: Scope| rbac.grant(id, bind::bindings(scope).create(), scope, None).is_some();
        let in_every_namespace = rbac.grant(id, Resource::of(Kind::RoleBinding).create(), None, None).is_some();
        let held = || identity.bindings.iter().map(|&binding| &cluster.bindings[binding]);
        let mut scopes: BTreeSet<Scope> = held().map(|binding| binding.namespace).collect();
        scopes.extend(cluster.namespaces.ids().take_while(|_| in_every_namespace).map(Some));
        let gifts = scopes.into_iter().filter(|&scope| creates(scope)).flat_map(|scope| {
            let there = held().filter(move |binding| binding.namespace.is_none() || binding.namespace == scope);
            there.map(move |binding| Fact::Gift(binding.role, scope))
        });
        let holder = graph.fact(Fact::Identity(id));
        graph.offer(&OWN_ROLE, &[holder]).gives_all(gifts);
    }
}
