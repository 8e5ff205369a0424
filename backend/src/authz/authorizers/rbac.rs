//! The RBAC authorizer: a request is allowed if a binding gives the caller a role with a rule that matches it.

use crate::authz::authorizer::{AccessRequest, Authorizer, Context};
use crate::authz::{Grant, Question, Verb, allowed_verb, answers, covers_name};
use crate::model::{IdentityId, NamespaceId};

pub struct RbacAuthorizer;

impl Authorizer for RbacAuthorizer {
    fn authorize(&self, context: Context<'_>, request: &AccessRequest<'_>) -> Option<(Grant, Verb)> {
        let cluster = context.cluster;
        let rules = context.rule_index.on(cluster, request.access.resource);
        let bindings = context.subjects(request.identity).flat_map(|subject| {
            let own = cluster.identities[subject].bindings.iter();
            own.filter(|&&id| applies_in(cluster.bindings[id].namespace, request.namespace))
                .map(move |&id| (subject, id))
        });
        let grants = bindings
            .flat_map(|(subject, id)| {
                rules.of(cluster.bindings[id].role).map(move |rule| context.held(subject, id, rule))
            })
            .filter(|held| covers_name(held.rule, request.name))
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
        let held = context
            .own_rules(subject)
            .find(|held| applies_in(held.namespace, namespace) && answers(held.rule, question))?;
        Some(held.grant)
    }

    fn admin_grant(&self, context: Context<'_>, subject: IdentityId) -> Option<Grant> {
        context.cluster.identities[subject].bindings.iter().find_map(|&id| {
            let binding = &context.cluster.bindings[id];
            let rule = context.rule_index.unlimited(binding.role)?;
            binding.namespace.is_none().then_some(Grant::Rule { binding: id, subject, rule })
        })
    }
}

/// A ClusterRoleBinding applies everywhere, and a RoleBinding only in its own namespace.
fn applies_in(of_binding: Option<NamespaceId>, of_request: Option<NamespaceId>) -> bool {
    of_binding.is_none() || of_binding == of_request
}
