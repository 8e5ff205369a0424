//! What a check declares, and how an identity's rules are tested against it.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::analysis::{Settings, Subject};
use crate::authz::{Access, Evidence, Grant, Held, Rbac, Verb, allowed_verb};
use crate::model::{BindingId, Cluster, IdentityId, NamespaceId, Principal, Rule, SecretCredential, Table};
use crate::path::Renderer;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Severity {
    Low,
    Medium,
    High,
    Critical,
}

pub struct Check {
    pub id: &'static str,
    pub severity: Severity,
    pub title: &'static str,
    pub explanation: &'static str,
    pub test: Test,
}

/// Which parts of a check an identity has, one bit each.
pub type Parts = u8;

/// A subject that a check finds in the attack graph, with its evidence.
pub type Found = (Subject, Vec<Evidence>);

pub enum Test {
    /// The subject has every one of these parts.
    Permissions(&'static [Part]),
    /// The identity has this property, and the function gives each reason why.
    Identity(fn(&Context<'_>, IdentityId) -> Vec<Evidence>),
    /// A binding that names the identity has this fault, which the function describes.
    Binding(fn(&Cluster, BindingId, IdentityId) -> Option<String>),
    /// The function finds its subjects in the graph, each with its evidence.
    Graph(fn(Renderer<'_>) -> Vec<Found>),
}

/// One requirement of a check, which any one of these permissions meets.
pub struct Part {
    pub name: &'static str,
    pub any_of: &'static [RiskyPermission],
}

#[derive(Clone, Copy)]
pub struct RiskyPermission {
    access: Access,
    binding_scope: BindingScope,
    names: ResourceNames,
    condition: fn(&Context<'_>, Option<NamespaceId>) -> bool,
}

/// Where the rule must apply. A resource without namespaces counts only through a ClusterRoleBinding.
#[derive(Clone, Copy)]
pub enum BindingScope {
    Anywhere,
    ClusterWide,
    /// Cluster-wide, or in a privileged namespace.
    Privileged,
    /// In a namespace that is not privileged.
    Unprivileged,
    /// Cluster-wide, or in this namespace.
    In(&'static str),
}

/// How `resourceNames` on a rule affect the check.
#[derive(Clone, Copy)]
pub enum ResourceNames {
    /// The rule counts anyway, since access to any one object is enough.
    Ignored,
    /// The rule does not count.
    Mitigate,
    /// The rule counts only if the function finds one of the named objects risky.
    RiskyIf(fn(&Context<'_>, Option<NamespaceId>, &str) -> bool),
}

impl RiskyPermission {
    pub const fn new(access: Access, binding_scope: BindingScope) -> Self {
        Self { access, binding_scope, names: ResourceNames::Ignored, condition: |_, _| true }
    }

    pub const fn names(self, names: ResourceNames) -> Self {
        Self { names, ..self }
    }

    /// Counts the rule only where the condition holds for its scope.
    pub const fn when(self, condition: fn(&Context<'_>, Option<NamespaceId>) -> bool) -> Self {
        Self { condition, ..self }
    }

    fn verb(&self, context: &Context<'_>, rule: &Rule, scope: Option<NamespaceId>) -> Option<Verb> {
        let verb = allowed_verb(rule, self.access)?;
        let in_scope = match (self.binding_scope, scope) {
            (BindingScope::Unprivileged, None) => false,
            (_, None) => true,
            (BindingScope::ClusterWide, _) => false,
            _ if !self.access.resource.namespaced => false,
            (BindingScope::Anywhere, _) => true,
            (BindingScope::Privileged, Some(namespace)) => context.privileged.contains(&namespace),
            (BindingScope::Unprivileged, Some(namespace)) => !context.privileged.contains(&namespace),
            (BindingScope::In(name), Some(namespace)) => context.cluster.namespaces[namespace].name == name,
        };
        let named = match self.names {
            _ if rule.resource_names.is_empty() => true,
            _ if !self.access.can_be_named() => false,
            ResourceNames::Ignored => true,
            ResourceNames::Mitigate => false,
            ResourceNames::RiskyIf(is_risky) => rule.resource_names.iter().any(|name| is_risky(context, scope, name)),
        };
        (in_scope && named && (self.condition)(context, scope)).then_some(verb)
    }
}

pub struct Context<'a> {
    pub rbac: Rbac<'a>,
    pub cluster: &'a Cluster,
    privileged: Vec<NamespaceId>,
    /// The namespaces that have a Secret with a token in it.
    with_tokens: Vec<NamespaceId>,
}

impl<'a> Context<'a> {
    pub fn new(rbac: Rbac<'a>, settings: &Settings) -> Self {
        let cluster = rbac.cluster;
        let mut with_tokens: Vec<_> =
            cluster.secrets.rows().filter(|s| s.credential.is_some()).map(|s| s.namespace).collect();
        with_tokens.dedup();
        Self { rbac, cluster, privileged: settings.privileged_ids(cluster), with_tokens }
    }

    /// Whether any Secret in the scope holds a token. Before 1.24 every account had one.
    pub fn has_tokens(&self, scope: Option<NamespaceId>) -> bool {
        let old = self.cluster.control_plane.version.is_some() && !self.cluster.control_plane.is_at_least(24);
        old || scope
            .map_or(!self.with_tokens.is_empty(), |namespace| self.with_tokens.binary_search(&namespace).is_ok())
    }

    pub fn is_token_secret(&self, scope: Option<NamespaceId>, name: &str) -> bool {
        let secrets = self.namespaces(scope).filter_map(|namespace| self.cluster.secret(namespace, name));
        secrets
            .filter_map(|secret| self.cluster.secrets[secret].credential)
            .any(|held| held != SecretCredential::Bootstrap)
    }

    pub fn is_admin(&self, principal: &Principal) -> bool {
        let subjects = self.cluster.identity(principal).into_iter().flat_map(|identity| self.rbac.subjects(identity));
        subjects.into_iter().any(|subject| self.rbac.admin_grant(subject).is_some())
    }

    pub fn is_admin_account(&self, scope: Option<NamespaceId>, name: &str) -> bool {
        self.namespaces(scope)
            .any(|namespace| self.is_admin(&Principal::account(&self.cluster.namespaces[namespace].name, name)))
    }

    /// The one namespace of the scope, or all of them for a cluster-wide scope.
    fn namespaces(&self, scope: Option<NamespaceId>) -> impl Iterator<Item = NamespaceId> {
        let all = scope.is_none().then(|| self.cluster.namespaces.ids());
        all.into_iter().flatten().chain(scope)
    }
}

impl Part {
    /// The first grant, among these rules, that gives the part.
    fn find<'a>(
        &self,
        context: &Context<'_>,
        mut rules: impl Iterator<Item = Held<'a>>,
        is_kubelet: bool,
    ) -> Option<(Grant, Verb, Access)> {
        let nodes = context.rbac.nodes;
        let usable = || self.any_of.iter().filter(|permission| !(is_kubelet && nodes.confines(permission.access)));
        let by_rule = rules.find_map(|held| {
            usable().find_map(|permission| {
                Some((held.grant, permission.verb(context, held.rule, held.namespace)?, permission.access))
            })
        });
        if by_rule.is_some() || !is_kubelet {
            return by_rule;
        }
        // What the Node authorizer grants is cluster-wide.
        let mut cluster_wide =
            usable().filter(|permission| !matches!(permission.binding_scope, BindingScope::Unprivileged));
        cluster_wide
            .find_map(|permission| Some((Grant::NodeAuthorizer, nodes.grants(permission.access)?, permission.access)))
    }
}

impl Check {
    pub fn parts(&self) -> &'static [Part] {
        match self.test {
            Test::Permissions(parts) => parts,
            Test::Identity(_) | Test::Binding(_) | Test::Graph(_) => &[],
        }
    }

    pub fn all_parts(&self) -> Parts {
        (1 << self.parts().len().max(1)) - 1
    }

    /// The parts that each identity has.
    pub fn parts_of_all(&self, context: &Context<'_>) -> Table<IdentityId, Parts> {
        let rbac = context.rbac;
        let identities = &context.cluster.identities;
        let Test::Permissions(parts) = self.test else {
            return identities.ids().map(|id| Parts::from(!self.evidence(context, id).is_empty())).collect();
        };
        let accesses: Vec<Access> =
            parts.iter().flat_map(|part| part.any_of).map(|permission| permission.access).collect();
        let allowing = rbac.roles_allowing(&accesses);
        let rules = |subject| allowing.is_bound_to(context.cluster, subject).then(|| rbac.own_rules(subject));
        let of_subject = |subject, is_kubelet| {
            let mut held: Parts = 0;
            for (index, part) in parts.iter().enumerate() {
                if part.find(context, rules(subject).into_iter().flatten(), is_kubelet).is_some() {
                    held |= 1 << index;
                }
            }
            held
        };
        // What a group has is worked out once, and not for each of its members.
        let own: Table<IdentityId, Parts> = identities.ids().map(|id| of_subject(id, false)).collect();
        let as_kubelet: BTreeMap<_, _> =
            context.cluster.kubelet_groups().map(|id| (id, of_subject(id, true))).collect();
        let of_identity = |id: IdentityId| {
            let is_kubelet = identities[id].principal.is_kubelet();
            let of = |subject| {
                if is_kubelet {
                    as_kubelet.get(&subject).copied().unwrap_or_else(|| of_subject(subject, true))
                } else {
                    own[subject]
                }
            };
            rbac.subjects(id).map(of).fold(0, |all, more| all | more)
        };
        identities.ids().map(of_identity).collect()
    }

    /// The accesses that the check asks for, and that the rule gives where it applies.
    pub fn accesses_met_by(&self, context: &Context<'_>, held: Held<'_>, is_kubelet: bool) -> Vec<Access> {
        let permissions = self.parts().iter().flat_map(|part| part.any_of);
        let usable = permissions.filter(|permission| !(is_kubelet && context.rbac.nodes.confines(permission.access)));
        let met = usable.filter(|permission| permission.verb(context, held.rule, held.namespace).is_some());
        met.map(|permission| permission.access).collect()
    }

    /// Why the identity has the `index`th part, if it has.
    pub fn part_evidence(&self, context: &Context<'_>, identity: IdentityId, index: usize) -> Option<Evidence> {
        let cluster = context.cluster;
        let part = self.parts().get(index)?;
        let principal = &cluster.identities[identity].principal;
        let (grant, verb, access) = part.find(context, context.rbac.held_rules(identity), principal.is_kubelet())?;
        Some(Evidence::of(cluster, grant, &format!("{principal} may {verb} {}", access.resource)))
    }

    pub fn evidence(&self, context: &Context<'_>, identity: IdentityId) -> Vec<Evidence> {
        let cluster = context.cluster;
        match self.test {
            Test::Permissions(parts) => {
                (0..parts.len()).filter_map(|part| self.part_evidence(context, identity, part)).collect()
            }
            Test::Graph(_) => Vec::new(),
            Test::Identity(describe) => describe(context, identity).into_iter().take(1).collect(),
            Test::Binding(describe) => (cluster.identities[identity].bindings.iter())
                .filter_map(|&id| {
                    Some(Evidence::object(cluster, Some(cluster.bindings[id].object), describe(cluster, id, identity)?))
                })
                .collect(),
        }
    }
}
