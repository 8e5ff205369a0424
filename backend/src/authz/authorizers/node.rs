//! The Node authorizer, as far as it allows the same to every kubelet.

use crate::authz::authorizer::{AccessRequest, Authorizer, Context};
use crate::authz::{Grant, Question, Verb};
use crate::model::{IdentityId, NamespaceId};

pub struct NodeAuthorizer;

impl Authorizer for NodeAuthorizer {
    fn authorize(&self, context: Context<'_>, request: &AccessRequest<'_>) -> Option<(Grant, Verb)> {
        if !context.cluster.identities[request.identity].principal.is_kubelet() {
            return None;
        }
        Some((Grant::NodeAuthorizer, context.nodes.grants(request.access)?))
    }

    /// Reviews leave this authorizer out: most of its answers depend on which pods are on the kubelet's node.
    fn review(&self, _: Context<'_>, _: IdentityId, _: &Question<'_>, _: Option<NamespaceId>) -> Option<Grant> {
        None
    }

    fn admin_grant(&self, _: Context<'_>, _: IdentityId) -> Option<Grant> {
        None
    }
}
