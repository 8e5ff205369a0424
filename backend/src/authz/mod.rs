//! Who may do what, and by which binding and rule.

mod aggregation;
mod attributes;
mod evidence;
mod kubelet;
pub mod resource;
mod rule;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::model::name::MASTERS;
use crate::model::{BindingId, Cluster, Id, IdentityId, NamespaceId, Principal, RoleId, Rule, Table};
pub use crate::platform::Detected;
pub use aggregation::{RuleId, resolve as rules_of_roles};
pub use attributes::{Attributes, is_global};
pub use evidence::{Evidence, Reference};
pub use kubelet::NodePolicy;
pub use resource::{Access, Resource, Verb, is_built_in_group};
pub use rule::{Question, Target, allowed_verb, allowed_verbs, answers, covers_name, is_unlimited, rules_cover};

/// Why a request is authorized.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Grant {
    Rule { binding: BindingId, subject: IdentityId, rule: RuleId },
    Masters,
    NodeAuthorizer,
}

/// A rule that an identity holds.
#[derive(Clone, Copy)]
pub struct Held<'a> {
    pub grant: Grant,
    pub rule: &'a Rule,
    /// Where it applies; absent for everywhere.
    pub namespace: Option<NamespaceId>,
}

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
    rules: Table<RoleId, Vec<RuleId>>,
    /// Thousands of roles repeat a few hundred rules. This has one of each, with the roles that have it.
    distinct: Vec<(RuleId, Vec<RoleId>)>,
    nodes: NodePolicy,
}

impl Index {
    pub fn new(cluster: &Cluster, nodes: NodePolicy) -> Self {
        let rules = aggregation::resolve(cluster);
        let mut distinct: FxHashMap<&Rule, (RuleId, Vec<RoleId>)> = FxHashMap::default();
        for (role, id) in rules.iter().flat_map(|(role, own)| own.iter().map(move |&id| (role, id))) {
            distinct.entry(id.rule(cluster)).or_insert((id, Vec::new())).1.push(role);
        }
        Self { distinct: distinct.into_values().collect(), rules, nodes }
    }

    pub fn on<'a>(&'a self, cluster: &'a Cluster) -> Rbac<'a> {
        Rbac { cluster, index: self, nodes: self.nodes }
    }
}

#[derive(Clone, Copy)]
pub struct Rbac<'a> {
    pub cluster: &'a Cluster,
    index: &'a Index,
    pub nodes: NodePolicy,
}

impl<'a> Rbac<'a> {
    pub fn rules(self, role: RoleId) -> impl Iterator<Item = (RuleId, &'a Rule)> {
        self.index.rules[role].iter().map(move |&id| (id, id.rule(self.cluster)))
    }

    /// The roles that allow one of the accesses, on at least some objects.
    pub fn roles_allowing(self, accesses: &[Access]) -> RoleSet {
        let allows = |rule: &Rule| accesses.iter().any(|&access| allowed_verb(rule, access).is_some());
        let rules = self.index.distinct.iter().filter(|(rule, _)| allows(rule.rule(self.cluster)));
        RoleSet(rules.flat_map(|(_, roles)| roles).map(|role| role.index()).collect())
    }

    /// The rules of the bindings that name the subject itself.
    pub fn own_rules(self, subject: IdentityId) -> impl Iterator<Item = Held<'a>> {
        self.cluster.identities[subject].bindings.iter().flat_map(move |&binding| {
            let (role, namespace) = (self.cluster.bindings[binding].role, self.cluster.bindings[binding].namespace);
            self.rules(role).map(move |(id, rule)| Held {
                grant: Grant::Rule { binding, subject, rule: id },
                rule,
                namespace,
            })
        })
    }

    /// The identity, then its implicit groups.
    pub fn subjects(self, identity: IdentityId) -> impl Iterator<Item = IdentityId> {
        std::iter::once(identity).chain(self.cluster.identities[identity].groups.iter().copied())
    }

    /// The rules of the identity and of its implicit groups.
    pub fn held_rules(self, identity: IdentityId) -> impl Iterator<Item = Held<'a>> {
        self.subjects(identity).flat_map(move |subject| self.own_rules(subject))
    }

    /// The answer of the RBAC authorizer for a caller that is exactly these subjects.
    pub fn review(self, subjects: impl IntoIterator<Item = IdentityId>, question: &Question<'_>) -> Option<Grant> {
        let namespace = match question.target {
            Target::Resource { namespace, .. } => self.cluster.namespace(namespace),
            Target::Path(_) => None,
        };
        subjects.into_iter().find_map(|subject| {
            let mut in_scope =
                self.own_rules(subject).filter(|held| held.namespace.is_none() || held.namespace == namespace);
            let granted = in_scope.find(|held| rule::answers(held.rule, question)).map(|held| held.grant);
            granted.or(self.is_masters(subject).then_some(Grant::Masters))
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
        let kubelet = self.cluster.identities[identity].principal.is_kubelet();
        if kubelet && self.nodes.confines(access) {
            return None;
        }
        let namespace = namespace.filter(|_| access.resource.namespaced);
        let granted = self
            .held_rules(identity)
            .filter(|held| (held.namespace.is_none() || held.namespace == namespace) && covers_name(held.rule, name))
            .filter_map(|held| Some((held.grant, allowed_verb(held.rule, access)?)));
        let by_node = self.nodes.grants(access).filter(|_| kubelet).map(|verb| (Grant::NodeAuthorizer, verb));
        let by_masters = access.verbs.first().filter(|_| self.is_masters(identity)).map(|&verb| (Grant::Masters, verb));
        // The earlier verbs of an access make for the simpler requests.
        granted.chain(by_node).chain(by_masters).min_by_key(|(_, verb)| access.verbs.iter().position(|v| v == verb))
    }

    /// Whether the kubelet may fetch its pods' tokens, and so do its work at all.
    pub fn authorizes_kubelet(self, kubelet: IdentityId) -> bool {
        self.nodes.authorizer
            || self.grant(kubelet, resource::ACCOUNTS.sub("token").create().for_own_node(), None, None).is_some()
    }

    /// The grant of the subject's own that allows every verb on every resource.
    pub fn admin_grant(self, subject: IdentityId) -> Option<Grant> {
        let granted = self.own_rules(subject).find(|held| held.namespace.is_none() && is_unlimited(held.rule));
        granted.map(|held| held.grant).or(self.is_masters(subject).then_some(Grant::Masters))
    }

    /// Whether the role allows one of the access's verbs on the name, or else on every name.
    pub fn role_allows(self, role: RoleId, access: Access, name: Option<&str>) -> bool {
        self.rules(role).any(|(_, rule)| allowed_verb(rule, access).is_some() && covers_name(rule, name))
    }

    pub fn is_unlimited(self, role: RoleId) -> bool {
        self.rules(role).any(|(_, rule)| is_unlimited(rule))
    }

    fn is_masters(self, subject: IdentityId) -> bool {
        matches!(&self.cluster.identities[subject].principal, Principal::Group(name) if name == MASTERS)
    }
}
