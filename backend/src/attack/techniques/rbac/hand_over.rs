use std::collections::BTreeSet;

use super::bind;
use crate::attack::fact::Scope;
use crate::attack::request_options::PREFIX;
use crate::attack::techniques::prelude::*;

pub static TECHNIQUE: Technique = Technique {
    id: "hand-over",
    title: "Hand a role to another held identity",
    explanation: "Anyone who may write bindings may grant a role that they hold themselves. That brings two \
        permissions which one request needs, such as `create` on bindings and `bind` on roles, into one \
        identity.",
    remedy: "Treat `create` on bindings as the sum of the identity's other permissions, given to anyone; keep \
        such an identity apart from those with `bind`, `escalate`, `approve` or `impersonate`.",
    disruption: Disruption::Adds,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::BindingWrites,
};

static OWN_ROLE: Variant = Variant::new(&TECHNIQUE, "own-role", |context| {
    let (request, because) = request(context, bind::bindings(context.targets.namespace).create(), None)?;
    let mut body = bind::binding(context)?;
    body["metadata"]["generateName"] = PREFIX.into();
    Some(
        RequestPlan::new(format!("Bind its own {}", bind::grant_phrase(context)?), [request.body(body)])
            .because(because),
    )
});

static OWN_BINDING: Variant = Variant::new(&TECHNIQUE, "own-binding", |context| {
    let (request, because) =
        request(context, bind::bindings(context.targets.namespace).modify(), context.object_name())?;
    Some(bind::join(context, request)?.because(because))
});

/// The step needs one particular identity and not just a permission, so it finds its own grant.
fn request(context: &StepContext<'_>, access: Access, name: Option<&str>) -> Option<(Request, Evidence)> {
    let (grant, verb) = context.rbac.grant(context.actor?, access, context.targets.namespace, name)?;
    let actor = context.cluster.identity_name(context.actor?);
    let because = Evidence::of(context.cluster, grant, &format!("{actor} may {verb} {}", access.resource));
    Some((
        Request {
            namespace: context.namespace().map(str::to_owned),
            ..Request::new(Some(actor), verb, access.resource)
        },
        because,
    ))
}

pub fn steps(offers: &mut Offers<'_>) {
    let (rbac, cluster) = (offers.rbac, offers.cluster);
    let kinds = [Kind::RoleBinding, Kind::ClusterRoleBinding].map(Resource::of);
    let writing = rbac.roles_allowing(kinds.map(|kind| [kind.create(), kind.modify()]).as_flattened());
    let writes = |id| rbac.subjects(id).any(|subject| writing.is_bound_to(cluster, subject));
    for (id, identity) in cluster.identities.iter().filter(|&(id, _)| writes(id) && rbac.admin_grant(id).is_none()) {
        let creates = |scope: Scope| rbac.grant(id, bind::bindings(scope).create(), scope, None).is_some();
        let in_every_namespace = rbac.grant(id, Resource::of(Kind::RoleBinding).create(), None, None).is_some();
        let held = || identity.bindings.iter().map(|&binding| &cluster.bindings[binding]);
        let mut scopes: BTreeSet<Scope> = held().map(|binding| binding.namespace).collect();
        scopes.extend(cluster.namespaces.ids().take_while(|_| in_every_namespace).map(Some));
        let bindable_roles = scopes.into_iter().filter(|&scope| creates(scope)).flat_map(|scope| {
            let there = held().filter(move |binding| binding.namespace.is_none() || binding.namespace == scope);
            there.map(move |binding| Fact::BindableRole(binding.role, scope))
        });
        let holder = offers.fact(Fact::Identity(id));
        offers.offer(&OWN_ROLE, &[holder]).gives_all(bindable_roles);
        for binding in held().filter(|binding| cluster.objects[binding.object].key.typed_kind().is_some()) {
            let (scope, name) = (binding.namespace, &cluster.objects[binding.object].key.name);
            if rbac.grant(id, bind::bindings(scope).modify(), scope, Some(name)).is_some() {
                let targets = StepTargets { object: Some(binding.object), ..StepTargets::default() };
                offers.offer(&OWN_BINDING, &[holder]).targeting(targets).gives(Fact::BindableRole(binding.role, scope));
            }
        }
    }
}
