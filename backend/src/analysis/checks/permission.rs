//! The permissions that a check looks for, and whether an RBAC rule gives one.

use super::context::Context;
use crate::authz::{Access, Grant, Held, Resource, Verb, allowed_verb};
use crate::model::{NamespaceId, Rule};

/// One requirement of a check, which any one of these permissions meets.
pub struct Part {
    pub name: &'static str,
    pub any_of: &'static [RiskyPermission],
}

#[derive(Clone, Copy)]
pub struct RiskyPermission {
    pub(super) access: Access,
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
    /// The rule counts only if it names one of these.
    OneOf(&'static [String]),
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

    /// The verb by which the rule gives this permission, when it is bound in `scope`.
    pub(super) fn verb(&self, context: &Context<'_>, rule: &Rule, scope: Option<NamespaceId>) -> Option<Verb> {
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
            ResourceNames::OneOf(wanted) => rule.resource_names.iter().any(|name| wanted.contains(name)),
            ResourceNames::RiskyIf(is_risky) => rule.resource_names.iter().any(|name| is_risky(context, scope, name)),
        };
        (in_scope && named && (self.condition)(context, scope)).then_some(verb)
    }
}

impl Part {
    pub(super) fn resources(&self) -> impl Iterator<Item = Resource> {
        self.any_of.iter().map(|permission| permission.access.resource)
    }

    /// The first grant, among these rules, that gives the part.
    pub(super) fn find<'a>(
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
