use crate::attack::techniques::prelude::*;

pub static TECHNIQUE: Technique = Technique {
    id: "create-account",
    title: "Create the account that a binding awaits",
    explanation: "A binding may name a service account that does not exist. Whoever creates one of that name, and can \
        get tokens in its namespace, has the role.",
    remedy: "Remove subjects that no longer exist from their bindings.",
    disruption: Disruption::Adds,
    proof: Proof::Replayed,
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static CREATE: Variant = Variant::new(&TECHNIQUE, "create", |scene| {
    let account = &scene.identity()?.principal;
    let body = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account.short_name()}});
    Some(Script::new(format!("Create the absent account {account}"), [scene.create(0, body)?]))
});

pub fn steps(graph: &mut Builder<'_>) {
    for (id, identity) in graph.cluster.identities.iter().filter(|(_, identity)| !identity.exists) {
        if let Some(can) = graph.can(ACCOUNTS.create(), identity.namespace) {
            graph.offer(&CREATE, &[can]).gives(Fact::Created(id));
            let needs = [Fact::Created(id), Fact::AnyAccount(identity.namespace)].map(|fact| graph.fact(fact));
            graph.imply(&needs, [Fact::Credential(id)]);
        }
    }
}
