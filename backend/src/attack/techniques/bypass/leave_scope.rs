use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::lift_pod_security::{offer_each, relabellings};
use crate::admission::cache::reads::Digest;
use crate::admission::exemption_hints::texts_like_literals;
use crate::admission::policy::Exemption;
use crate::admission::request::admission_request::AdmissionRequest;
use crate::admission::request::matching::Edits;
use crate::admission::{Chain, Guard, Outcome, PolicyId};
use crate::attack::request_options::{GuardRemoval, describe_edits};
use crate::attack::techniques::prelude::*;
use crate::redact::MARKER;

pub static TECHNIQUE: Technique = Technique {
    id: "leave-scope",
    title: "Take the namespace out of a policy's scope",
    explanation: "Policies and webhooks often pick their namespaces by label. A Role within the namespace can grant the \
        right to change its labels, also through `namespaces/status` and `namespaces/finalize`.",
    remedy: "Pick namespaces by `kubernetes.io/metadata.name`, which cannot be changed, or grant tenants no writes to \
        their Namespace or its subresources.",
    disruption: Disruption::Changes,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Bypass,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static VARIANTS: [Variant; 3] = relabellings(&TECHNIQUE, relabel, 1);

/// The API server keeps this label as it is.
const FIXED: &str = "kubernetes.io/metadata.name";

/// How many values are tried for one key that a policy reads.
const MAX_VALUES: usize = 8;

const PARTLY: &str = "the policy still takes some requests in the namespace";
const UNDECIDED: &str =
    "the policy must exempt some other value of the namespace's labels or annotations, which it reads";

fn relabel(context: &StepContext<'_>) -> Option<RequestPlan> {
    let namespace = context.namespace()?;
    let removal = context.removal?;
    let summary = match removal {
        GuardRemoval::Relabel(labels) => format!("Relabel the namespace {namespace} ({})", describe_edits(labels)),
        GuardRemoval::Annotate(notes) => format!("Annotate the namespace {namespace} ({})", describe_edits(notes)),
        GuardRemoval::Removal(_) => return None,
    };
    Some(RequestPlan::new(
        summary,
        [context.send(0)?.named(namespace).body(json!({"metadata": metadata_patch(removal)}))],
    ))
}

fn metadata_patch(change: &GuardRemoval) -> Value {
    match change {
        GuardRemoval::Relabel(labels) => json!({"labels": labels}),
        GuardRemoval::Annotate(annotations) => json!({"annotations": annotations}),
        GuardRemoval::Removal(_) => json!({}),
    }
}

pub fn steps(offers: &mut Offers<'_>) {
    let chain = Chain::deciding(offers.rbac, offers.policies);
    let mut by_policy: BTreeMap<PolicyId, Vec<MetadataRead>> = BTreeMap::new();
    for guard in offers.guards() {
        let Guard::Policy(policy, Some(namespace)) = guard else { continue };
        let denied = offers.denied_requests.get(&guard).cloned().unwrap_or_default();
        let search = Search { chain: &chain, policy, denied: &denied };
        let mut changes = search.that_help(search.hinted());
        if changes.iter().all(|(_, precondition)| precondition.is_some()) {
            let reads = by_policy.entry(policy).or_insert_with(|| metadata_reads(&chain, policy));
            changes.extend(search.by_read_set(reads));
        }
        for (change, precondition) in changes {
            offer_each(offers, &VARIANTS, namespace, |offer| {
                offer
                    .targeting(StepTargets::namespace(namespace))
                    .by(change.clone())
                    .depends_on(precondition)
                    .gives(Fact::GuardOff(guard));
            });
        }
    }
}

/// What a policy reads of a namespace's labels, or of its annotations.
struct MetadataRead {
    change: fn(Edits) -> GuardRemoval,
    /// Each key that it names, with values that it tells apart.
    keys: Vec<(String, Vec<String>)>,
    reads_other_keys: bool,
}

fn metadata_reads(chain: &Chain<'_>, policy: PolicyId) -> Vec<MetadataRead> {
    let reads = chain.policies.full_read_set(policy);
    let of_map = |map: &str, change| {
        let (mut keys, reads_other_keys) = reads.keys_at(&["namespaceObject", "metadata", map]);
        keys.retain(|key| *key != FIXED);
        let with_values = |key: &str| {
            let mut seen = BTreeSet::new();
            let is_new = |value: &String| {
                let mut digest = Digest::of(());
                reads.digest_at(&["namespaceObject", "metadata", map, key], &json!(value), &mut digest);
                seen.insert(digest.wide())
            };
            let values = texts_like_literals(&chain.policies.text(chain.rbac.cluster, policy), skeleton::LABEL_VALUE);
            (key.to_owned(), values.into_iter().filter(is_new).take(MAX_VALUES).collect())
        };
        MetadataRead { change, keys: keys.into_iter().map(with_values).collect(), reads_other_keys }
    };
    vec![of_map("labels", GuardRemoval::Relabel), of_map("annotations", GuardRemoval::Annotate)]
}

/// The search for a change to one namespace after which a policy admits what it denies there.
struct Search<'s, 'a> {
    chain: &'s Chain<'a>,
    policy: PolicyId,
    denied: &'s [Arc<AdmissionRequest>],
}

type Found = Vec<(GuardRemoval, Option<&'static str>)>;

impl Search<'_, '_> {
    /// The labels that the policy's selectors and text suggest.
    fn hinted(&self) -> Vec<GuardRemoval> {
        let mut hints: BTreeSet<Edits> = BTreeSet::new();
        for request in self.denied {
            for exemption in self.chain.exemptions(self.policy, request).iter() {
                if let Exemption::NamespaceLabels(labels) = exemption
                    && !labels.contains_key(FIXED)
                {
                    hints.insert(labels.clone());
                }
            }
        }
        hints.into_iter().map(GuardRemoval::Relabel).collect()
    }

    /// Tries each key that the policy reads. If none helps, it evaluates the policy with their values unknown.
    fn by_read_set(&self, reads: &[MetadataRead]) -> Found {
        let mut found = Vec::new();
        for MetadataRead { change, keys, reads_other_keys } in reads {
            let mut candidates = Vec::new();
            for (key, values) in keys {
                let values = values.iter().cloned().map(Some).chain([None]);
                candidates.extend(values.map(|value| change(Edits::from([(key.clone(), value)]))));
            }
            found.extend(self.that_help(candidates));
            let all_set_to = |value: &str| {
                let keys = keys.iter().map(|(key, _)| key.as_str()).chain(reads_other_keys.then_some(NAME));
                change(keys.map(|key| (key.to_owned(), Some(value.to_owned()))).collect())
            };
            // Every evaluator takes a redacted value for an unknown one.
            let becomes_unknown = |request: &Arc<AdmissionRequest>| {
                let outcome = |patch: &Value| self.chain.outcome_after(self.policy, request, patch);
                outcome(&json!({})) == Outcome::Denied
                    && outcome(&metadata_patch(&all_set_to(MARKER))) != Outcome::Denied
            };
            if found.is_empty() && (*reads_other_keys || !keys.is_empty()) && self.denied.iter().any(becomes_unknown) {
                found.push((all_set_to(NAME), Some(UNDECIDED)));
            }
        }
        found
    }

    /// The changes after which the policy admits any of the requests, with a doubt unless it admits them all.
    fn that_help(&self, changes: Vec<GuardRemoval>) -> Found {
        let mut helping = Vec::new();
        for change in changes {
            let patch = metadata_patch(&change);
            let is_admitted =
                |request: &&Arc<_>| self.chain.outcome_after(self.policy, request, &patch) > Outcome::Unknown;
            let admitted = self.denied.iter().filter(is_admitted).count();
            if admitted > 0 {
                helping.push((change, (admitted < self.denied.len()).then_some(PARTLY)));
            }
        }
        helping
    }
}
