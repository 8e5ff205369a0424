use crate::attack::techniques::pod_theft::label_hijack;
use std::collections::BTreeSet;

use super::lift_pod_security::{offer_each, relabellings};
use crate::admission::Guard;
use crate::admission::policy::Exemption;
use crate::admission::request::matching::Edits;
use crate::attack::request_options::GuardRemoval;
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

static VARIANTS: [Variant; 3] = relabellings(&TECHNIQUE, relabel);

/// The API server keeps this label as it is.
const FIXED: &str = "kubernetes.io/metadata.name";

fn relabel(context: &StepContext<'_>) -> Option<RequestPlan> {
    let (namespace, GuardRemoval::Relabel(labels)) = (context.namespace()?, context.removal?) else { return None };
    let request = context.send(0)?.named(namespace).body(json!({"metadata": {"labels": labels}}));
    Some(RequestPlan::new(format!("Relabel the namespace {namespace} ({})", label_hijack::spell(labels)), [request]))
}

pub fn steps(offers: &mut Offers<'_>) {
    for guard in offers.guards() {
        let Guard::Policy(policy, Some(namespace)) = guard else { continue };
        let (chain, denials) = (offers.chain(), offers.denials(guard));
        let suggested = denials.iter().flat_map(|review| chain.exemptions(policy, review));
        let labels = suggested.filter_map(|exemption| match exemption {
            Exemption::NamespaceLabels(labels) if !labels.contains_key(FIXED) => Some(labels),
            _ => None,
        });
        let spared = |labels: Edits| {
            (denials.iter().filter(|review| chain.admits_after(policy, review, &labels)).count(), labels)
        };
        let mut ways: Vec<(usize, Edits)> = labels.collect::<BTreeSet<_>>().into_iter().map(spared).collect();
        ways.retain(|(spared, _)| *spared > 0);
        let all = denials.len();
        for (spared, labels) in ways {
            let doubt = (spared < all).then_some("the policy still takes some requests in the namespace");
            offer_each(offers, &VARIANTS, namespace, |offer| {
                let offer = offer.about(StepTargets::namespace(namespace)).by(GuardRemoval::Relabel(labels.clone()));
                offer.depends_on(doubt).gives(Fact::GuardOff(guard));
            });
        }
    }
}
