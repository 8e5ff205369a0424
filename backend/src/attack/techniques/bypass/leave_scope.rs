use std::collections::BTreeSet;

use super::lift_pod_security::{offer_each, relabellings};
use crate::admission::policy::Exemption;
use crate::admission::request::matching::Edits;
use crate::admission::{Chain, Guard};
use crate::attack::request_options::{GuardRemoval, describe_edits};
use crate::attack::techniques::prelude::*;

pub static TECHNIQUE: Technique = Technique {
    id: "leave-scope",
    title: "Take the namespace out of a policy's scope",
    explanation: "Policies and webhooks often pick their namespaces by label. A Role within the namespace can grant the \
        right to change its labels, also through `namespaces/status` and `namespaces/finalize`.",
    remedy: "Pick namespaces by `kubernetes.io/metadata.name`, which cannot be changed, or grant tenants no writes to \
        their Namespace or its subresources.",
    disruption: Disruption::Changes,
    proof: ReplayCoverage::Replayed,
    phase: Phase::Bypass,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static VARIANTS: [Variant; 3] = relabellings(&TECHNIQUE, relabel, 1);

/// The API server keeps this label as it is.
const FIXED: &str = "kubernetes.io/metadata.name";

fn relabel(context: &StepContext<'_>) -> Option<RequestPlan> {
    let (namespace, GuardRemoval::Relabel(labels)) = (context.namespace()?, context.removal?) else { return None };
    let request = context.send(0)?.named(namespace).body(json!({"metadata": {"labels": labels}}));
    Some(RequestPlan::new(format!("Relabel the namespace {namespace} ({})", describe_edits(labels)), [request]))
}

pub fn steps(offers: &mut Offers<'_>) {
    let chain = Chain::deciding(offers.rbac, offers.policies);
    for guard in offers.guards() {
        let Guard::Policy(policy, Some(namespace)) = guard else { continue };
        let denied = offers.denied_requests.get(&guard).cloned().unwrap_or_default();
        let mut candidates: BTreeSet<Edits> = BTreeSet::new();
        for request in &denied {
            for exemption in chain.exemptions(policy, request).iter() {
                if let Exemption::NamespaceLabels(labels) = exemption
                    && !labels.contains_key(FIXED)
                {
                    candidates.insert(labels.clone());
                }
            }
        }
        for labels in candidates {
            let admitted = denied.iter().filter(|request| chain.admits_after(policy, request, &labels)).count();
            if admitted == 0 {
                continue;
            }
            let doubt = (admitted < denied.len()).then_some("the policy still takes some requests in the namespace");
            offer_each(offers, &VARIANTS, namespace, |offer| {
                let offer = offer.about(StepTargets::namespace(namespace)).by(GuardRemoval::Relabel(labels.clone()));
                offer.depends_on(doubt).gives(Fact::GuardOff(guard));
            });
        }
    }
}
