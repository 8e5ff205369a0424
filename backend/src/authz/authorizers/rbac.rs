//! The RBAC authorizer: a request is allowed if a binding gives the caller a role with a rule that matches it.

use crate::authz::authorizer::{AccessRequest, Authorizer, Context};
use crate::authz::{Grant, Held, Question, Verb, allowed_verb, answers, covers_name, is_unlimited};
use crate::model::{IdentityId, NamespaceId};

pub struct RbacAuthorizer;

impl Authorizer for RbacAuthorizer {
    fn authorize(&self, context: Context<'_>, request: &AccessRequest<'_>) -> Option<(Grant, Verb)> {
        let grants = context
            .held_rules(request.identity)
            .filter(|held| applies_in(held, request.namespace) && covers_name(held.rule, request.name))
            .filter_map(|held| Some((held.grant, allowed_verb(held.rule, request.access)?)));
        request.simplest(grants)
    }

    fn review(
        &self,
        context: Context<'_>,
        subject: IdentityId,
        question: &Question<'_>,
        namespace: Option<NamespaceId>,
    ) -> Option<Grant> {
        let held =
            context.own_rules(subject).find(|held| applies_in(held, namespace) && answers(held.rule, question))?;
        Some(held.grant)
    }

    fn admin_grant(&self, context: Context<'_>, subject: IdentityId) -> Option<Grant> {
        let held = context.own_rules(subject).find(|held| held.namespace.is_none() && is_unlimited(held.rule))?;
        Some(held.grant)
    }
}

/// A ClusterRoleBinding applies everywhere, and a RoleBinding only in its own namespace.
fn applies_in(held: &Held<'_>, namespace: Option<NamespaceId>) -> bool {
    held.namespace.is_none() || held.namespace == namespace
}
