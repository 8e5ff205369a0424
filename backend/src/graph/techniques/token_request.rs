use super::prelude::*;
use crate::cluster::Principal;

pub static TECHNIQUE: Technique = Technique {
    id: "token-request",
    title: "Request a token",
    explanation: "Whoever may create `serviceaccounts/token` gets a token for the account, for as long as they ask.",
    remedy: "Confine the rule by `resourceNames` to accounts that have no more permissions than the caller.",
    disruption: Disruption::Reads,
    proof: Proof::Replayed,
    steps,
};

static REQUEST: Variant = Variant { forms: 2, ..Variant::new(&TECHNIQUE, "request", request) };

/// The second form asks for the shortest life that a token can have.
fn request(scene: &Scene<'_>) -> Option<Script> {
    let account = &scene.identity()?.principal;
    let spec = if scene.dress.form == 0 { json!({}) } else { json!({"expirationSeconds": 600}) };
    Some(Script::new(
        format!("Request a token for {account}"),
        [scene.send(0)?.named(account.short_name()).body(body(spec))],
    ))
}

pub fn body(spec: Value) -> Value {
    json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": spec})
}

fn steps(graph: &mut Builder<'_>) {
    let (cluster, access) = (graph.cluster, ACCOUNTS.sub("token").create());
    for scope in graph.scopes(access) {
        if let Some(can) = graph.can(access, scope) {
            graph.offer(&REQUEST, &[can]).gives(Fact::AnyAccount(scope));
        }
    }
    for (id, namespace) in cluster.namespaces.iter() {
        for (name, can) in graph.can_on_each(access, Some(id)) {
            let account = cluster.identity(&Principal::account(&namespace.name, &name));
            let absent = account.filter(|&account| !cluster.identities[account].exists);
            let needs: Vec<_> =
                [can].into_iter().chain(absent.map(|account| graph.fact(Fact::Created(account)))).collect();
            graph.offer(&REQUEST, &needs).gives_all(account.map(Fact::Credential));
        }
    }
}
