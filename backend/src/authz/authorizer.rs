//! The interface that each of the API server's authorizers implements, and what it may look at.

use super::aggregation::RuleId;
use super::grant::{Grant, Held};
use super::node_policy::NodePolicy;
use super::resource::{Access, Verb};
use super::rule::Question;
use super::rule_index::RuleIndex;
use crate::model::{BindingId, Cluster, IdentityId, NamespaceId, RoleId, Rule};

/// An authorizer allows a request and says why, or has no opinion. None of them denies.
pub trait Authorizer {
    /// Allows one of the request's verbs. Where it allows several, it returns the earliest.
    fn authorize(&self, context: Context<'_>, request: &AccessRequest<'_>) -> Option<(Grant, Verb)>;

    /// Answers a SubjectAccessReview for one subject of the caller: its user, or one of its groups. `namespace` is
    /// the question's own, if it has one that the cluster has.
    fn review(
        &self,
        context: Context<'_>,
        subject: IdentityId,
        question: &Question<'_>,
        namespace: Option<NamespaceId>,
    ) -> Option<Grant>;

    /// Allows the subject itself, without its groups, every verb on every resource.
    fn admin_grant(&self, context: Context<'_>, subject: IdentityId) -> Option<Grant>;
}

/// What an attack technique needs to be authorized for.
pub struct AccessRequest<'a> {
    /// The caller, which also has its implicit groups.
    pub identity: IdentityId,
    pub access: Access,
    /// Absent for every namespace, and for a cluster-scoped resource.
    pub namespace: Option<NamespaceId>,
    /// Absent for every object.
    pub name: Option<&'a str>,
}

impl AccessRequest<'_> {
    /// The first of the grants that have the earliest verb. The earlier verbs of an access make for simpler requests.
    pub fn simplest(&self, grants: impl Iterator<Item = (Grant, Verb)>) -> Option<(Grant, Verb)> {
        grants.min_by_key(|(_, verb)| self.access.verbs.iter().position(|listed| listed == verb))
    }
}

/// The cluster, with its aggregated roles resolved and its API server's settings.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub cluster: &'a Cluster,
    pub rule_index: &'a RuleIndex,
    pub nodes: NodePolicy,
}

impl<'a> Context<'a> {
    pub fn rules(self, role: RoleId) -> impl Iterator<Item = (RuleId, &'a Rule)> {
        self.rule_index.of(role).iter().map(move |&id| (id, id.rule(self.cluster)))
    }

    pub fn own_rules(self, subject: IdentityId) -> impl Iterator<Item = Held<'a>> {
        self.cluster.identities[subject].bindings.iter().flat_map(move |&binding| {
            let rules = self.rule_index.of(self.cluster.bindings[binding].role).iter();
            rules.map(move |&rule| self.held(subject, binding, rule))
        })
    }

    pub fn held(self, subject: IdentityId, binding: BindingId, rule: RuleId) -> Held<'a> {
        let namespace = self.cluster.bindings[binding].namespace;
        Held { grant: Grant::Rule { binding, subject, rule }, rule: rule.rule(self.cluster), namespace }
    }

    pub fn subjects(self, identity: IdentityId) -> impl Iterator<Item = IdentityId> {
        std::iter::once(identity).chain(self.cluster.identities[identity].groups.iter().copied())
    }

    pub fn held_rules(self, identity: IdentityId) -> impl Iterator<Item = Held<'a>> {
        self.subjects(identity).flat_map(move |subject| self.own_rules(subject))
    }
}
