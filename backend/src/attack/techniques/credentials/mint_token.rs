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
    proof: Proof::Replayed,
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static CREATE: Variant = Variant::new(&TECHNIQUE, "new-secret", |scene| {
    let (account, reader) = (&scene.identity()?.principal, scene.uses.len() - 1);
    let name =
        &scene.uses.iter().find_map(|used| used.permission.name.clone()).or_else(|| scene.name_for_identity())?;
    let metadata = json!({"name": name, "annotations": {ACCOUNT_NAME: account.short_name()}});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "kubernetes.io/service-account-token"});
    Some(Script::new(
        format!("Create a token Secret for {account}, and read it"),
        [scene.create(0, secret)?, scene.read(reader, name)?],
    ))
});

static REPOINT: Variant = Variant::new(&TECHNIQUE, "repoint-secret", |scene| {
    let (account, secret) = (&scene.identity()?.principal, scene.cast.secret?);
    let name = &scene.cluster.secrets[secret].name;
    let annotations = json!({ACCOUNT_NAME: account.short_name(), "kubernetes.io/service-account.uid": null});
    let change =
        scene.send(0)?.named(name).body(json!({"metadata": {"annotations": annotations}, "data": {"token": null}}));
    Some(Script::new(
        format!("Point {} at {account}, and read it", scene.cluster.secret_title(secret)),
        [change, scene.read(1, name)?],
    ))
});

const ACCOUNT_NAME: &str = "kubernetes.io/service-account.name";

pub fn steps(graph: &mut Builder<'_>) {
    let cluster = graph.cluster;
    for namespace in cluster.namespaces.ids() {
        let (scope, accounts) = (Some(namespace), Fact::AnyAccount(Some(namespace)));
        let vacant = |name: &str| cluster.secret(namespace, name).is_none();

        for access in read_secret::READS {
            let Some(create) = graph.can(SECRETS.create(), scope) else { break };
            if let Some(read) = graph.can(access, scope) {
                graph.offer(&CREATE, &[create, read]).gives(accounts);
            }
            for (_, read) in graph.can_on_each(access, scope).into_iter().filter(|(name, _)| vacant(name)) {
                graph.offer(&CREATE, &[create, read]).gives(accounts);
            }
        }
        // The `patch` that an apply needs reads the Secret too.
        for apply in graph.can_apply(SECRETS, namespace, vacant) {
            graph.offer(&CREATE, &[apply]).gives(accounts);
        }
    }
    for (id, secret) in cluster.secrets.iter() {
        let doubt = match secret.credential {
            Some(SecretCredential::Token(_) | SecretCredential::InvalidatedToken(_)) => None,
            Some(SecretCredential::InferredToken(_)) => Some("the Secret is only inferred from its account's list"),
            _ => continue,
        };
        let scope = Some(secret.namespace);
        let Some(change) = graph.can_on(SECRETS.modify(), scope, &secret.name) else { continue };
        for read in read_secret::READS.map(|access| graph.can_on(access, scope, &secret.name)).into_iter().flatten() {
            let offer = graph.offer(&REPOINT, &[change, read]).about(Cast { secret: Some(id), ..Cast::default() });
            offer.unless(doubt).gives(Fact::AnyAccount(scope));
        }
    }
}
