use crate::attack::techniques::pod_theft::label_hijack;
use std::collections::BTreeSet;

use super::lift_pod_security::{offer_each, relabellings};
use crate::admission::Guard;
use crate::admission::policy::Disguise;
use crate::admission::request::matching::Edits;
use crate::attack::request_options::Way;
use crate::attack::techniques::prelude::*;

pub static TECHNIQUE: Technique = Technique {
    id: "leave-scope",
    title: "Take the namespace out of a policy's scope",
    explanation: "Policies and webhooks often pick their namespaces by label. A Role within the namespace can grant the \
        right to change its labels, also through `namespaces/status` and `namespaces/finalize`.",
    remedy: "Pick namespaces by `kubernetes.io/metadata.name`, which cannot be changed, or grant tenants no writes to \
        their Namespace or its subresources.",
    disruption: Disruption::Changes,
    proof: Proof::Replayed,
    phase: Phase::Bypass,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static VARIANTS: [Variant; 3] = relabellings(&TECHNIQUE, relabel);

/// The API server keeps this label as it is.
const FIXED: &str = "kubernetes.io/metadata.name";

fn relabel(scene: &Scene<'_>) -> Option<Script> {
    let (namespace, Way::Relabel(labels)) = (scene.namespace()?, scene.way?) else { return None };
    let request = scene.send(0)?.named(namespace).body(json!({"metadata": {"labels": labels}}));
    Some(Script::new(format!("Relabel the namespace {namespace} ({})", label_hijack::spell(labels)), [request]))
}

pub fn steps(graph: &mut Builder<'_>) {
    for guard in graph.guards() {
        let Guard::Policy(policy, Some(namespace)) = guard else { continue };
        let (chain, hindered) = (graph.chain(), graph.hindered(guard));
        let suggested = hindered.iter().flat_map(|review| chain.disguises(policy, review));
        let labels = suggested.filter_map(|disguise| match disguise {
            Disguise::NamespaceLabels(labels) if !labels.contains_key(FIXED) => Some(labels),
            _ => None,
        });
        let spared = |labels: Edits| {
            (hindered.iter().filter(|review| chain.admits_after(policy, review, &labels)).count(), labels)
        };
        let mut ways: Vec<(usize, Edits)> = labels.collect::<BTreeSet<_>>().into_iter().map(spared).collect();
        ways.retain(|(spared, _)| *spared > 0);
        let all = hindered.len();
        for (spared, labels) in ways {
            let doubt = (spared < all).then_some("the policy still takes some requests in the namespace");
            offer_each(graph, &VARIANTS, namespace, |offer| {
                let offer = offer.about(Cast::namespace(namespace)).by(Way::Relabel(labels.clone()));
                offer.unless(doubt).gives(Fact::GuardOff(guard));
            });
        }
    }
}
