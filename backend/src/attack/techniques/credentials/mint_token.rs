use super::read_secret;
use crate::attack::techniques::prelude::*;
use crate::model::SecretCredential;

pub static TECHNIQUE: Technique = Technique {
    id: "mint-token",
    title: "Have a token written into a Secret",
    explanation: "The controller manager fills any Secret of the token type with a token for the account that its \
        annotation names. One identity may create such a Secret, or point an existing one at another \
        account, and another may read it.",
    remedy: "Do not let one attacker both write and read Secrets in a namespace that has strong accounts. Rules \
        that are confined by `resourceNames` do not prevent it.",
    disruption: Disruption::Adds,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static CREATE: Variant = Variant::new(&TECHNIQUE, "new-secret", |context| {
    let (account, reader) = (&context.identity()?.principal, context.uses.len() - 1);
    let name =
        &context.uses.iter().find_map(|used| used.permission.name.clone()).or_else(|| context.name_for_identity())?;
    let is_named = context.uses.iter().any(|used| used.permission.name.is_some());
    let metadata = json!({"name": if is_named { name.as_str().into() } else { skeleton::OBJECT_NAME.with_example(name) }, "annotations": {ACCOUNT_NAME: account.short_name()}});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "kubernetes.io/service-account-token"});
    Some(RequestPlan::new(
        format!("Create a token Secret for {account}, and read it"),
        [context.create(0, secret)?, context.read(reader, name)?],
    ))
});

static REPOINT: Variant = Variant::new(&TECHNIQUE, "repoint-secret", |context| {
    let (account, secret) = (&context.identity()?.principal, context.targets.secret?);
    let name = &context.cluster.secrets[secret].name;
    let annotations = json!({ACCOUNT_NAME: account.short_name(), "kubernetes.io/service-account.uid": null});
    let change =
        context.send(0)?.named(name).body(json!({"metadata": {"annotations": annotations}, "data": {"token": null}}));
    Some(RequestPlan::new(
        format!("Point {} at {account}, and read it", context.cluster.secret_title(secret)),
        [change, context.read(1, name)?],
    ))
});

const ACCOUNT_NAME: &str = "kubernetes.io/service-account.name";

pub fn steps(offers: &mut Offers<'_>) {
    let cluster = offers.cluster;
    for namespace in cluster.namespaces.ids() {
        let (scope, accounts) = (Some(namespace), Fact::AnyAccount(Some(namespace)));
        let vacant = |name: &str| cluster.secret(namespace, name).is_none();

        for access in read_secret::READS {
            let Some(create) = offers.can(SECRETS.create(), scope) else { break };
            if let Some(read) = offers.can(access, scope) {
                offers.offer(&CREATE, &[create, read]).gives(accounts);
            }
            for (_, read) in offers.can_on_each(access, scope).into_iter().filter(|(name, _)| vacant(name)) {
                offers.offer(&CREATE, &[create, read]).gives(accounts);
            }
        }
        // The `patch` that an apply needs reads the Secret too.
        for apply in pod_creation::can_apply(offers, SECRETS, namespace, vacant) {
            offers.offer(&CREATE, &[apply]).gives(accounts);
        }
    }
    for (id, secret) in cluster.secrets.iter() {
        let precondition = match secret.credential {
            Some(SecretCredential::Token(_) | SecretCredential::InvalidatedToken(_)) => None,
            Some(SecretCredential::InferredToken(_)) => Some("the Secret is only inferred from its account's list"),
            _ => continue,
        };
        let scope = Some(secret.namespace);
        let Some(change) = offers.can_on(SECRETS.modify(), scope, &secret.name) else { continue };
        for read in read_secret::READS.map(|access| offers.can_on(access, scope, &secret.name)).into_iter().flatten() {
            let offer = offers
                .offer(&REPOINT, &[change, read])
                .targeting(StepTargets { secret: Some(id), ..StepTargets::default() });
            offer.depends_on(precondition).gives(Fact::AnyAccount(scope));
        }
    }
}
