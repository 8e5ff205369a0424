use crate::admission::request::api_request::EACH_NODE;
use crate::attack::techniques::prelude::*;
use crate::model::Principal;

pub static TECHNIQUE: Technique = Technique {
    id: "token-request",
    title: "Request a token",
    explanation: "Whoever may create `serviceaccounts/token` gets a token for the account, for as long as they ask.",
    remedy: "Confine the rule by `resourceNames` to accounts that have no more permissions than the caller.",
    disruption: Disruption::Reads,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static REQUEST: Variant = Variant { forms: 2, ..Variant::new(&TECHNIQUE, "request", request) };

/// In seconds.
const SHORTEST_LIFETIME: i64 = 600;

/// The second form asks for the shortest life that a token can have.
fn request(context: &StepContext<'_>) -> Option<RequestPlan> {
    let account = &context.identity()?.principal;
    let lifetime = if context.options.form == 0 { None } else { Some(SHORTEST_LIFETIME) };
    let spec = json!({"expirationSeconds": skeleton::at_least(SHORTEST_LIFETIME, lifetime)});
    Some(RequestPlan::new(
        format!("Request a token for {account}"),
        [context.send(0)?.named(account.short_name()).body(body(spec))],
    ))
}

static FOR_NODE: Variant = Variant::new(&TECHNIQUE, "node-bound", |context| {
    let account = &context.identity()?.principal;
    let spec = json!({"boundObjectRef": {"apiVersion": "v1", "kind": "Node", "name": EACH_NODE}});
    let request = context.send(0)?.named(account.short_name()).body(body(spec)).on_each_node();
    Some(RequestPlan::new(format!("Request a token of {account} for each node, bound to that node"), [request]))
});

pub fn body(spec: Value) -> Value {
    json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": spec})
}

pub fn steps(offers: &mut Offers<'_>) {
    let (cluster, access) = (offers.cluster, ACCOUNTS.sub("token").create());
    for scope in offers.scopes(access) {
        if let Some(can) = offers.can(access, scope) {
            offers.offer(&REQUEST, &[can]).gives(Fact::AnyAccount(scope));
        }
    }
    for (id, namespace) in cluster.namespaces.iter() {
        for (name, can) in offers.can_on_each(access, Some(id)) {
            let account = cluster.identity(&Principal::account(&namespace.name, &name));
            let absent = account.filter(|&account| !cluster.identities[account].exists);
            let needs: Vec<_> =
                [can].into_iter().chain(absent.map(|account| offers.fact(Fact::Created(account)))).collect();
            let unbound = account.and_then(|account| node_claims::token(offers, account, NodeClaim::Absent));
            offers.offer(&REQUEST, &needs).gives_all(account.map(Fact::Credential).into_iter().chain(unbound));
        }
    }
    let precondition = (!cluster.control_plane.is_at_least(31))
        .then_some("before Kubernetes 1.31 each token must be bound to one of the account's pods on that node");
    for account in offers.tracked_accounts.clone() {
        let identity = &cluster.identities[account];
        if let Some(can) = offers.can_on(access, identity.namespace, identity.principal.short_name()) {
            offers.offer(&FOR_NODE, &[can]).depends_on(precondition).gives(Fact::Token(account, NodeClaim::Any));
        }
    }
}
