//! What the attacker gains from the parts of a pod that the operator sets.

use super::effects::Gains;
use crate::attack::escapes::{self, Escape};
use crate::attack::operator_pod;
use crate::attack::techniques::prelude::*;
use crate::model::pod_spec::PodSpec;
use crate::model::{Cluster, Principal};
use crate::operators::OperatorPod;
use crate::operators::rule::Choice;

#[derive(Default)]
pub struct FixedGains {
    pub token: Gains,
    pub secrets: Gains,
    pub nodes: Gains,
}

/// What the attacker may choose is left to the techniques for any pod.
pub fn gains(offers: &mut Offers<'_>, pod: &OperatorPod) -> FixedGains {
    let mut gains = FixedGains::default();
    if pod.lets_choose(Choice::Everything) {
        return gains;
    }
    let cluster = offers.cluster;
    let spec = operator_pod::shared_plain_spec(offers, pod);
    if !pod.lets_choose(Choice::ServiceAccount) {
        gains.token = token(cluster, pod, &spec).unwrap_or_default();
    }
    gains.secrets = Gains::of(cluster.mounted_secrets(pod.namespace, &spec).into_iter().map(Fact::Secret));
    if let Some(escape) = best_escape(cluster, pod, &spec) {
        let (facts, scheduling) = operator_pod::nodes(offers, pod, escape.route.needs_control_plane_node());
        gains.nodes =
            Gains { facts, need: None, precondition: escapes::precondition_of_taking(&escape).or(scheduling) };
    }
    gains
}

fn token(cluster: &Cluster, pod: &OperatorPod, spec: &PodSpec) -> Option<Gains> {
    let id = cluster.identity(&Principal::account(&cluster.namespaces[pod.namespace].name, spec.account()))?;
    let account = &cluster.identities[id];
    let automounts = spec.automount_service_account_token.or(account.automount) != Some(false);
    if !automounts && spec.token_volume().is_none() {
        return None;
    }
    let precondition =
        (!account.exists).then_some("the pod's ServiceAccount must exist, or the operator must create it");
    Some(Gains { precondition, ..Gains::of([Fact::Credential(id)]) })
}

/// The one that works on the most nodes, and that depends on the least.
pub fn best_escape(cluster: &Cluster, pod: &OperatorPod, spec: &PodSpec) -> Option<Escape> {
    let all = escapes::of_spec(cluster, pod.namespace, spec).into_iter();
    all.min_by_key(|escape| {
        (escape.route.needs_control_plane_node(), escapes::precondition_of_taking(escape).is_some())
    })
}
