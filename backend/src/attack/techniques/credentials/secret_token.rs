use crate::attack::techniques::prelude::*;
use crate::model::SecretCredential;

pub static TECHNIQUE: Technique = Technique {
    id: "secret-token",
    title: "Use the token in a Secret",
    explanation: "A Secret of the type `kubernetes.io/service-account-token` holds a token for its account that never \
        expires. Where the snapshot has no Secrets, the accounts' `secrets` lists show which ones probably \
        exist.",
    remedy: "Delete the Secret, and have its user request short-lived tokens.",
    disruption: Disruption::Nothing,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

/// Reading the Secret was the work, so this counts for nothing when paths are compared.
static LEGACY: Variant = Variant { weight: 0, ..Variant::new(&TECHNIQUE, "legacy-token", authenticate) };

fn authenticate(context: &StepContext<'_>) -> Option<RequestPlan> {
    let (cluster, id, identity) = (context.cluster, context.targets.secret?, context.identity()?);
    let (secret, account) = (cluster.secret_title(id), &identity.principal);
    let because = match cluster.find(Kind::Secret, context.namespace()?, &cluster.secrets[id].name) {
        Some(object) => Evidence::object(cluster, Some(object), format!("{secret} holds a token of {account}")),
        None => Evidence::object(cluster, identity.object, format!("{account} lists {secret} among its secrets")),
    };
    Some(RequestPlan::new(format!("Authenticate as {account} with the token in {secret}"), []).because(because))
}

static UNSEEN: Variant = Variant::new(&TECHNIQUE, "unseen-token", |context| {
    Some(RequestPlan::new(
        format!("Authenticate as {} with a token in one of its Secrets", context.identity()?.principal),
        [],
    ))
});

pub fn steps(offers: &mut Offers<'_>) {
    let hidden = offers.cluster.collection().gap("", "Secret").is_some();
    for namespace in offers.cluster.namespaces.ids().filter(|_| hidden) {
        let read = offers.fact(Fact::AnySecret(Some(namespace)));
        let offer = offers
            .offer(&UNSEEN, &[read])
            .depends_on("the Secrets could not be read, so the account may have no token Secret");
        offer.gives(Fact::AnyAccount(Some(namespace)));
    }
    for (id, secret) in offers.cluster.secrets.iter() {
        let (account, precondition) = match secret.credential {
            Some(SecretCredential::Token(account)) => (account, None),
            Some(SecretCredential::InvalidatedToken(account)) => {
                (account, Some("the token is marked as unused, and works again only once that label is removed"))
            }
            Some(SecretCredential::InferredToken(account)) => {
                (account, Some("the snapshot has no Secrets, so this one is inferred from the account's list"))
            }
            Some(SecretCredential::Bootstrap) | None => continue,
        };
        let read = offers.fact(Fact::Secret(id));
        let unbound = node_claims::token(offers, account, NodeClaim::Absent);
        let offer =
            offers.offer(&LEGACY, &[read]).targeting(StepTargets { secret: Some(id), ..StepTargets::default() });
        offer.depends_on(precondition).gives_all([Fact::Credential(account)].into_iter().chain(unbound));
    }
}
