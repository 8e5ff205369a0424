use crate::admission::UserAndGroups;
use crate::admission::request::api_request::CSR;
use crate::attack::techniques::prelude::*;
use crate::authz::resource::{CERTIFICATE_REQUESTS, Purpose, SIGNERS};
use crate::model::{Platform, Principal, name};

pub static TECHNIQUE: Technique = Technique {
    id: "certificate",
    title: "Have a client certificate issued",
    explanation: "The controller manager signs any approved request for a client certificate, for any user and for any \
        group but `system:masters`. One identity may ask and another approve. A request for a kubelet's \
        certificate is approved automatically if the caller may create \
        `certificatesigningrequests/nodeclient`. A certificate cannot be revoked.",
    remedy: "Confine `approve` on signers, by `resourceNames`, to signers other than the API server's own, and \
        delete bootstrap tokens once the nodes have joined.",
    disruption: Disruption::Adds,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static CLIENT: Variant = Variant::new(&TECHNIQUE, "approve-client", |context| approve(context, CLIENT_SIGNER));
static KUBELET: Variant = Variant::new(&TECHNIQUE, "approve-kubelet", |context| approve(context, KUBELET_SIGNER));

static AUTOMATIC: Variant = Variant::new(&TECHNIQUE, "automatic-kubelet", |context| {
    let summary =
        format!("Ask for the certificate of {}, which is approved automatically", context.identity()?.principal);
    let name = &context.name_for_identity()?;
    Some(RequestPlan::new(summary, [ask(context, name, KUBELET_SIGNER)?, context.read(2, name)?]))
});

const CLIENT_SIGNER: &str = "kubernetes.io/kube-apiserver-client";
const KUBELET_SIGNER: &str = "kubernetes.io/kube-apiserver-client-kubelet";

fn ask(context: &StepContext<'_>, name: &str, signer: &str) -> Option<Request> {
    let principal = &context.identity()?.principal;
    let subject = match principal.user_name() {
        Some(user) => UserAndGroups {
            user,
            groups: principal.implicit_groups().into_iter().filter(|g| g != name::AUTHENTICATED).collect(),
        },
        None => UserAndGroups { user: NAME.to_owned(), groups: vec![principal.short_name().to_owned()] },
    };
    let request = context.send(0)?.body(json!({
        "apiVersion": "certificates.k8s.io/v1",
        "kind": "CertificateSigningRequest",
        "metadata": {"name": skeleton::RBAC_NAME.with_example(name)},
        "spec": {"request": CSR, "signerName": signer, "usages": [incidental("digital signature"), "client auth"]},
    }));
    Some(Request { certificate_for: Some(subject), ..request })
}

fn approve(context: &StepContext<'_>, signer: &str) -> Option<RequestPlan> {
    let name = &context.uses.get(1)?.permission.name.clone().or_else(|| context.name_for_identity())?;
    let approval =
        context.send(1)?.named(name).body(json!({"status": {"conditions": [{"type": "Approved", "status": "True"}]}}));
    // The answer to a repeated approval holds the certificate, so no right to read is needed.
    let requests = [ask(context, name, signer)?, approval.clone(), approval];
    Some(RequestPlan::new(
        format!("Ask for a certificate of {}, and approve it", context.identity()?.principal),
        requests,
    ))
}

pub fn steps(offers: &mut Offers<'_>) {
    let cluster = offers.cluster;
    let (ask, approval) = (CERTIFICATE_REQUESTS.create(), CERTIFICATE_REQUESTS.sub("approval").modify());
    let ask_for_a_node = Access { purpose: Purpose::NodeCertificate, ..ask };
    let managed = (cluster.control_plane.platform == Some(Platform::Eks)).then_some("EKS may decline to sign it");
    let certifiable = cluster.identities.iter().filter(|(_, identity)| match &identity.principal {
        Principal::Group(group) => group != name::MASTERS,
        principal => !matches!(principal, Principal::Cloud(_)),
    });
    let anyone: Vec<Fact> = certifiable.map(|(id, _)| Fact::Credential(id)).collect();

    let names: Vec<_> = [None].into_iter().chain(offers.names(approval, None).into_iter().map(Some)).collect();
    let signers =
        [(&CLIENT, ask, CLIENT_SIGNER, &anyone[..]), (&KUBELET, ask_for_a_node, KUBELET_SIGNER, &[Fact::AnyKubelet])];
    for (variant, ask, signer, gives) in signers {
        // The API server asks for the signer by name, and then for its whole domain.
        for (name, signer) in names.iter().flat_map(|name| [(name, signer), (name, "kubernetes.io/*")]) {
            let approves =
                offers.can_both(None, (approval, name.as_deref()), (SIGNERS.to(&[Verb::Approve]), Some(signer)));
            if let (Some(asks), Some(approves)) = (offers.can(ask, None), approves) {
                offers.offer(variant, &[asks, approves]).depends_on(managed).gives_all(gives.iter().copied());
            }
        }
    }

    let automatic =
        offers.can_both(None, (ask_for_a_node, None), (CERTIFICATE_REQUESTS.sub("nodeclient").create(), None));
    if let (Some(asks), Some(reads)) =
        (automatic, offers.can(CERTIFICATE_REQUESTS.to(&[Verb::Get, Verb::List, Verb::Watch]), None))
    {
        offers.offer(&AUTOMATIC, &[asks, reads]).depends_on(managed).gives(Fact::AnyKubelet);
    }
}
