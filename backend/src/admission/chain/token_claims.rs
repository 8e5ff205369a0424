//! The claims of a pod's token that a snapshot does not show: which pod it was issued for, and on which node.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;

use super::policy_set::PolicySet;
use crate::admission::cache::reads::{Digest, Reads};
use crate::admission::guard::PolicyId;
use crate::admission::request::admission_request::{AdmissionRequest, NODE_CLAIM, SOME_NODE, UserInfo};
use crate::model::Cluster;
use crate::redact::MARKER;

/// What the API server puts in the caller's `extra` for a pod's token, besides the node's name.
const OTHER_CLAIMS: [&str; 4] = [
    "authentication.kubernetes.io/credential-id",
    "authentication.kubernetes.io/node-uid",
    "authentication.kubernetes.io/pod-name",
    "authentication.kubernetes.io/pod-uid",
];

/// The request, with an unknown value for each claim of its caller's token on which the policy's verdict may depend.
/// Every evaluator takes a redacted value for an unknown one.
pub fn with_unknown_claims<'r>(
    cluster: &Cluster,
    policies: &PolicySet,
    policy: PolicyId,
    request: &'r AdmissionRequest,
) -> Cow<'r, AdmissionRequest> {
    let mut seen = Cow::Borrowed(request);
    let Some(node) = request.caller.as_ref().and_then(|caller| caller.extra.get(NODE_CLAIM)) else { return seen };
    let by_policy = policies.unknown_claims.get_or_init(|| unknown_claims(cluster, policies, request));
    for &claim in by_policy.get(&policy).into_iter().flatten() {
        let is_known = match claim {
            NODE_CLAIM => *node != [SOME_NODE],
            _ => request.caller.as_ref().is_some_and(|caller| caller.extra.contains_key(claim)),
        };
        if !is_known && let Some(caller) = &mut seen.to_mut().caller {
            caller.extra.insert(claim.to_owned(), vec![MARKER.to_owned()]);
        }
    }
    seen
}

/// Any request will do as the `example`.
fn unknown_claims(
    cluster: &Cluster,
    policies: &PolicySet,
    example: &AdmissionRequest,
) -> BTreeMap<PolicyId, Vec<&'static str>> {
    let mut by_policy = BTreeMap::new();
    for policy in policies.policies.ids() {
        let reads = policies.full_read_set(policy);
        let is_read = |claim: &&str| reads.includes(&["userInfo", "extra", claim]);
        let mut claims: Vec<&str> = OTHER_CLAIMS.into_iter().filter(is_read).collect();
        if is_read(&NODE_CLAIM) && !treats_all_nodes_alike(cluster, reads, example) {
            claims.push(NODE_CLAIM);
        }
        by_policy.insert(policy, claims);
    }
    by_policy
}

/// Whether the read set sees `SOME_NODE` as it sees the name of every node. That is so for a policy that only compares
/// the claim with another field of the request.
fn treats_all_nodes_alike(cluster: &Cluster, reads: &Reads, example: &AdmissionRequest) -> bool {
    let mut request = AdmissionRequest {
        name: String::new(),
        namespace: String::new(),
        object: Value::Null.into(),
        old_object: Value::Null.into(),
        namespace_object: Value::Null.into(),
        ..example.clone()
    };
    let mut digest_with = |node: &str| {
        let extra = BTreeMap::from([(NODE_CLAIM.to_owned(), vec![node.to_owned()])]);
        request.caller = Some(UserInfo { extra, ..UserInfo::default() });
        let mut digest = Digest::of(());
        reads.digest_without_names(&request, &[node], &mut digest);
        digest.wide()
    };
    let of_some_node = digest_with(SOME_NODE);
    cluster.nodes.rows().all(|node| digest_with(&node.name) == of_some_node)
}
