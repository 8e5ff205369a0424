use crate::admission::request::api_request::TOKEN_SECRET;
use crate::attack::techniques::prelude::*;
use crate::model::{Id, Principal, SecretCredential};

pub static TECHNIQUE: Technique = Technique {
    id: "bootstrap-token",
    title: "Use a bootstrap token",
    explanation: "A Secret of the type `bootstrap.kubernetes.io/token` in kube-system is a credential for groups under \
        `system:bootstrappers`, which may usually have any kubelet's certificate issued. Whoever may create \
        Secrets there can write one, and needs no right to read it.",
    remedy: "Delete bootstrap tokens once the nodes have joined, and let no workload create Secrets in \
        kube-system.",
    disruption: Disruption::Adds,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static EXISTING: Variant = Variant::new(&TECHNIQUE, "existing", |context| {
    let secret = context.cluster.secret_title(context.targets.secret?);
    Some(RequestPlan::new(format!("Authenticate as {} with the token in {secret}", context.identity()?.principal), []))
});

static WRITTEN: Variant = Variant::new(&TECHNIQUE, "written", |context| {
    let group = context.identity()?.principal.short_name();
    // Six letters or digits, and another for each group, since a path may write several tokens.
    let id = format!("k{:05x}", context.targets.identity?.index());
    let mut data = json!({"token-id": id, "token-secret": TOKEN_SECRET, "usage-bootstrap-authentication": "true"});
    if group != BOOTSTRAPPERS {
        data["auth-extra-groups"] = group.into();
    }
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": skeleton::text_like("^bootstrap-token-[a-z0-9]{6}$", &format!("bootstrap-token-{id}"))},
        "type": "bootstrap.kubernetes.io/token",
        "stringData": incidental(data),
    });
    Some(RequestPlan::new(format!("Write a bootstrap token for group:{group}"), [context.create(0, secret)?]))
});

const BOOTSTRAPPERS: &str = "system:bootstrappers";

pub fn steps(offers: &mut Offers<'_>) {
    let cluster = offers.cluster;
    let enabled = cluster.control_plane.flags.lists("enable-bootstrap-token-auth", "true").map(|(on, _)| on);
    let Some(system) = cluster.namespace("kube-system").filter(|_| enabled != Some(false)) else { return };
    let groups = cluster.identities.iter().filter(|(_, identity)| match &identity.principal {
        Principal::Group(name) => {
            name.strip_prefix(BOOTSTRAPPERS).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
        }
        _ => false,
    });
    let groups = groups.map(|(id, _)| Fact::Credential(id));

    for (id, _) in cluster.secrets.iter().filter(|(_, secret)| secret.credential == Some(SecretCredential::Bootstrap)) {
        let read = offers.fact(Fact::Secret(id));
        let offer =
            offers.offer(&EXISTING, &[read]).targeting(StepTargets { secret: Some(id), ..StepTargets::default() });
        offer
            .depends_on("the token's expiry and groups are Secret values, which the snapshot does not keep")
            .gives_all(groups.clone());
    }
    if let Some(can) = offers.can(SECRETS.create(), Some(system)) {
        let unknown = enabled.is_none().then_some("the API server must accept bootstrap tokens");
        offers.offer(&WRITTEN, &[can]).targeting(StepTargets::namespace(system)).depends_on(unknown).gives_all(groups);
    }
}
