//! Answers authorization questions about one cluster, by asking the union of its authorizers.

use fixedbitset::FixedBitSet;

use super::aggregation::{self, RuleId};
use super::authorizer::{AccessRequest, Context};
use super::authorizers;
use super::grant::{Grant, Held};
use super::node_policy::NodePolicy;
use super::resource::{self, Access, Resource, Verb};
use super::rule::{Question, Target, allowed_verb, covers_name};
use super::rule_index::{RuleIndex, RulesOn};
use crate::model::{Cluster, Id, IdentityId, NamespaceId, RoleId, Rule};

pub struct RoleSet(FixedBitSet);

impl RoleSet {
    pub fn has(&self, role: RoleId) -> bool {
        self.0.contains(role.index())
    }

    /// Whether a binding that names the subject itself gives it one of the roles.
    pub fn is_bound_to(&self, cluster: &Cluster, subject: IdentityId) -> bool {
        cluster.identities[subject].bindings.iter().any(|&binding| self.has(cluster.bindings[binding].role))
    }
}

/// The part of a cluster's RBAC that takes work to derive. [`Rbac`] answers questions with it.
#[derive(Debug)]
pub struct Index {
    rules: RuleIndex,
    nodes: NodePolicy,
}

impl Index {
    pub fn new(cluster: &Cluster, nodes: NodePolicy) -> Self {
        let rules = if cluster.control_plane.settings.ignores_rbac() {
            cluster.roles.ids().map(|_| Vec::new()).collect()
        } else {
            aggregation::resolve(cluster)
        };
        Self { rules: RuleIndex::new(cluster, rules), nodes }
    }

    pub fn on<'a>(&'a self, cluster: &'a Cluster) -> Rbac<'a> {
        Rbac { cluster, index: self, nodes: self.nodes }
    }
}

/// A cluster with its [`Index`]. Its methods about roles and rules are RBAC's alone; `review`, `grant` and
/// `admin_grant` ask every authorizer.
#[derive(Clone, Copy)]
pub struct Rbac<'a> {
    pub cluster: &'a Cluster,
    index: &'a Index,
    pub nodes: NodePolicy,
}

impl<'a> Rbac<'a> {
    pub fn rules(self, role: RoleId) -> impl Iterator<Item = (RuleId, &'a Rule)> {
        self.context().rules(role)
    }

    /// The roles that allow one of the accesses, on at least some objects.
    pub fn roles_allowing(self, accesses: &[Access]) -> RoleSet {
        let mut roles = FixedBitSet::with_capacity(self.cluster.roles.len());
        for &access in accesses {
            let rules = self.index.rules.on(self.cluster, access.resource);
            let allows = |role| rules.of(role).any(|rule| allowed_verb(rule.rule(self.cluster), access).is_some());
            roles.extend(rules.roles().filter(|&role| allows(role)).map(Id::index));
        }
        RoleSet(roles)
    }

    /// Those of the role's rules that allow any verb on the resource.
    pub fn rules_on(self, role: RoleId, resource: Resource) -> Vec<(RuleId, &'a Rule)> {
        self.index.rules.on(self.cluster, resource).of(role).map(|id| (id, id.rule(self.cluster))).collect()
    }

    /// Those of [`Self::own_rules`] that allow any verb on one of the resources.
    pub fn own_rules_on(self, subject: IdentityId, resources: &[Resource]) -> Vec<Held<'a>> {
        self.bound_rules_on([subject], resources)
    }

    /// Those of [`Self::held_rules`] that allow any verb on one of the resources.
    pub fn held_rules_on(self, identity: IdentityId, resources: &[Resource]) -> Vec<Held<'a>> {
        self.bound_rules_on(self.subjects(identity), resources)
    }

    fn bound_rules_on(self, subjects: impl IntoIterator<Item = IdentityId>, resources: &[Resource]) -> Vec<Held<'a>> {
        let cluster = self.cluster;
        let on_resources: Vec<RulesOn<'_>> = resources.iter().map(|&own| self.index.rules.on(cluster, own)).collect();
        let mut held = Vec::new();
        for subject in subjects {
            for &binding in &cluster.identities[subject].bindings {
                let rules = RulesOn::of_any(&on_resources, cluster.bindings[binding].role);
                held.extend(rules.into_iter().map(|rule| self.context().held(subject, binding, rule)));
            }
        }
        held
    }

    /// The rules of the bindings that name the subject itself.
    pub fn own_rules(self, subject: IdentityId) -> impl Iterator<Item = Held<'a>> {
        self.context().own_rules(subject)
    }

    /// The identity, then its implicit groups.
    pub fn subjects(self, identity: IdentityId) -> impl Iterator<Item = IdentityId> {
        self.context().subjects(identity)
    }

    /// The rules of the identity and of its implicit groups.
    pub fn held_rules(self, identity: IdentityId) -> impl Iterator<Item = Held<'a>> {
        self.context().held_rules(identity)
    }

    /// The answer to a SubjectAccessReview for a caller that is exactly these subjects.
    pub fn review(self, subjects: impl IntoIterator<Item = IdentityId>, question: &Question<'_>) -> Option<Grant> {
        let namespace = match question.target {
            Target::Resource { namespace, .. } => self.cluster.namespace(namespace),
            Target::Path(_) => None,
        };
        subjects.into_iter().find_map(|subject| {
            authorizers::in_evidence_order()
                .find_map(|authorizer| authorizer.review(self.context(), subject, question, namespace))
        })
    }

    /// How the identity gets a request past authorization and NodeRestriction: for the named object or else for
    /// every object, in the namespace or else in every namespace.
    pub fn grant(
        self,
        identity: IdentityId,
        access: Access,
        namespace: Option<NamespaceId>,
        name: Option<&str>,
    ) -> Option<(Grant, Verb)> {
        if self.cluster.identities[identity].principal.is_kubelet() && self.nodes.confines(access) {
            return None;
        }
        let namespace = if access.resource.namespaced { namespace } else { None };
        let request = AccessRequest { identity, access, namespace, name };
        let grants =
            authorizers::in_evidence_order().filter_map(|authorizer| authorizer.authorize(self.context(), &request));
        request.simplest(grants)
    }

    /// Whether the kubelet may fetch its pods' tokens, and so do its work at all.
    pub fn authorizes_kubelet(self, kubelet: IdentityId) -> bool {
        self.nodes.authorizer
            || self.grant(kubelet, resource::ACCOUNTS.sub("token").create().for_own_node(), None, None).is_some()
    }

    /// The grant of the subject's own that allows every verb on every resource.
    pub fn admin_grant(self, subject: IdentityId) -> Option<Grant> {
        authorizers::in_evidence_order().find_map(|authorizer| authorizer.admin_grant(self.context(), subject))
    }

    /// Whether the role allows one of the access's verbs on the name, or else on every name.
    pub fn role_allows(self, role: RoleId, access: Access, name: Option<&str>) -> bool {
        let allows = |rule: &Rule| allowed_verb(rule, access).is_some() && covers_name(rule, name);
        self.index.rules.on(self.cluster, access.resource).of(role).any(|id| allows(id.rule(self.cluster)))
    }

    /// The role's first rule that allows every verb on every resource.
    pub fn unlimited_rule(self, role: RoleId) -> Option<&'a Rule> {
        Some(self.index.rules.unlimited(role)?.rule(self.cluster))
    }

    pub fn is_unlimited(self, role: RoleId) -> bool {
        self.index.rules.unlimited(role).is_some()
    }

    fn context(self) -> Context<'a> {
        Context { cluster: self.cluster, rule_index: &self.index.rules, nodes: self.nodes }
    }
}
