//! The API server allows the group `system:masters` everything, before it asks any other authorizer.

use crate::authz::authorizer::{AccessRequest, Authorizer, Context};
use crate::authz::{Grant, Question, Verb};
use crate::model::name::MASTERS;
use crate::model::{IdentityId, NamespaceId, Principal};

pub struct SystemMasters;

impl Authorizer for SystemMasters {
    fn authorize(&self, context: Context<'_>, request: &AccessRequest<'_>) -> Option<(Grant, Verb)> {
        let grant = self.admin_grant(context, request.identity)?;
        Some((grant, *request.access.verbs.first()?))
    }

    fn review(
        &self,
        context: Context<'_>,
        subject: IdentityId,
        _: &Question<'_>,
        _: Option<NamespaceId>,
    ) -> Option<Grant> {
        self.admin_grant(context, subject)
    }

    fn admin_grant(&self, context: Context<'_>, subject: IdentityId) -> Option<Grant> {
        match &context.cluster.identities[subject].principal {
            Principal::Group(name) if name == MASTERS => Some(Grant::Masters),
            _ => None,
        }
    }
}
