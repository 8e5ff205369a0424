//! What is left of a cluster's RBAC after some remediations, without building the changed cluster.

use rustc_hash::FxHashMap;

use super::lookup;
use super::remediation::Remediation;
use crate::attack::{Permission, Scope};
use crate::authz::{Access, Grant, Held, Rbac, RuleId, allowed_verb, covers_name};
use crate::model::{BindingId, IdentityId, RoleId, Rule};

/// What `*` is expanded to, when a verb must be taken from it.
const VERBS: [&str; 8] = ["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"];

/// The rule, cut in two: its other resources, and what it still allows on those that the access is for.
pub fn split(rule: &Rule, access: Access) -> [Rule; 2] {
    let alone = |listed: &String| Rule { resources: vec![listed.clone()], ..rule.clone() };
    let (hit, rest) = rule.resources.iter().cloned().partition(|listed| allowed_verb(&alone(listed), access).is_some());
    let every_verb = rule.verbs.iter().any(|verb| verb == "*");
    let mut verbs = if every_verb { VERBS.map(str::to_owned).to_vec() } else { rule.verbs.clone() };
    verbs.retain(|verb| !access.verbs.iter().any(|taken| <&str>::from(taken) == verb));
    [Rule { resources: rest, ..rule.clone() }, Rule { resources: hit, verbs, ..rule.clone() }]
}

/// The rules that allow all that this one does, but for the accesses.
pub fn without(rule: &Rule, accesses: impl IntoIterator<Item = Access>) -> Vec<Rule> {
    accesses.into_iter().fold(vec![rule.clone()], |rules, access| {
        let parts = |rule: Rule| match allowed_verb(&rule, access) {
            Some(_) => {
                split(&rule, access).into_iter().filter(|r| !r.resources.is_empty() && !r.verbs.is_empty()).collect()
            }
            None => vec![rule],
        };
        rules.into_iter().flat_map(parts).collect()
    })
}

pub struct Grants<'a> {
    rbac: Rbac<'a>,
    /// With the number of remediations that remove each.
    removed: FxHashMap<(BindingId, IdentityId), usize>,
    revoked: FxHashMap<RuleId, Vec<Access>>,
}

impl<'a> Grants<'a> {
    pub fn new(rbac: Rbac<'a>) -> Self {
        Self { rbac, removed: FxHashMap::default(), revoked: FxHashMap::default() }
    }

    /// Applies the remediation, or withdraws it.
    pub fn set(&mut self, remediation: &Remediation, applied: bool) {
        let cluster = self.rbac.cluster;
        match remediation {
            Remediation::RemoveSubject { binding, subject, .. } => {
                if let Some(pair) = lookup::binding(cluster, binding).zip(cluster.identity(subject)) {
                    self.set_removed(pair, applied);
                }
            }
            // The graph has no edges for the new roles, so this takes too much, and the next round finds what is left.
            // In that round the subject has the bindings of a looser replacement.
            Remediation::Narrow(replacement) => {
                let Some(subject) = cluster.identity(&replacement.subject) else { return };
                for &binding in &cluster.identities[subject].bindings {
                    let key = &cluster.objects[cluster.bindings[binding].object].key;
                    if *key == replacement.binding || key.name == replacement.name {
                        self.set_removed((binding, subject), applied);
                    }
                }
            }
            Remediation::Revoke { role, access, names } => {
                let rules = lookup::role(cluster, role).into_iter().flat_map(|role| self.rbac.rules(role));
                for (id, _) in rules.filter(|(_, rule)| rule.resource_names == *names) {
                    let revoked = self.revoked.entry(id).or_default();
                    revoked.retain(|other| other != access);
                    if applied {
                        revoked.push(*access);
                    }
                }
            }
            _ => {}
        }
    }

    fn set_removed(&mut self, pair: (BindingId, IdentityId), applied: bool) {
        let count = self.removed.remove(&pair).unwrap_or_default();
        let count = if applied { count + 1 } else { count.saturating_sub(1) };
        if count > 0 {
            self.removed.insert(pair, count);
        }
    }

    fn rule_allows(&self, id: RuleId, permission: &Permission) -> bool {
        let rule = id.rule(self.rbac.cluster);
        let allows = |rule: &Rule| allowed_verb(rule, permission.access).is_some();
        covers_name(rule, permission.name.as_deref())
            && allows(rule)
            && self.revoked.get(&id).is_none_or(|revoked| without(rule, revoked.iter().copied()).iter().any(allows))
    }

    pub fn role_allows(&self, role: RoleId, permission: &Permission) -> bool {
        self.rbac.rules_on(role, permission.access.resource).into_iter().any(|(id, _)| self.rule_allows(id, permission))
    }

    /// The rules that the identity still holds, itself or through its groups.
    pub fn held(&self, identity: IdentityId) -> impl Iterator<Item = Held<'a>> {
        self.rbac.held_rules(identity).filter(|held| self.is_left(held))
    }

    fn is_left(&self, held: &Held<'_>) -> bool {
        !matches!(held.grant, Grant::Rule { binding, subject, .. } if self.removed.contains_key(&(binding, subject)))
    }

    /// Each grant that still gives the identity the permission.
    pub fn of(&self, identity: IdentityId, permission: &Permission) -> impl Iterator<Item = Grant> {
        let on_resource = self.rbac.held_rules_on(identity, &[permission.access.resource]).into_iter();
        let in_scope = on_resource
            .filter(|held| self.is_left(held) && (held.namespace.is_none() || held.namespace == permission.scope));
        let allows = |grant: &Grant| matches!(grant, Grant::Rule { rule, .. } if self.rule_allows(*rule, permission));
        let is_kubelet = self.rbac.cluster.identities[identity].principal.is_kubelet();
        let by_node =
            (is_kubelet && self.rbac.nodes.grants(permission.access).is_some()).then_some(Grant::NodeAuthorizer);
        let by_masters = self.rbac.admin_grant(identity).filter(|grant| *grant == Grant::Masters);
        by_node.into_iter().chain(by_masters).chain(in_scope.map(|held| held.grant).filter(allows))
    }

    pub fn has(&self, identity: IdentityId, permission: &Permission) -> bool {
        self.of(identity, permission).next().is_some()
    }

    /// Whether a binding still gives the subject itself the role, with just this scope.
    pub fn is_bound(&self, subject: IdentityId, role: RoleId, scope: Scope) -> bool {
        let cluster = self.rbac.cluster;
        cluster.identities[subject].bindings.iter().any(|&id| {
            let binding = &cluster.bindings[id];
            binding.role == role && binding.namespace == scope && !self.removed.contains_key(&(id, subject))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::authz::resource::{PODS, SECRETS};

    fn rule(verbs: &str, resources: &str) -> Rule {
        let words = |text: &str| text.split(' ').map(str::to_owned).collect();
        Rule { api_groups: vec![String::new()], resources: words(resources), verbs: words(verbs), ..Rule::default() }
    }

    #[test]
    fn a_rule_loses_only_the_access() {
        assert_eq!(without(&rule("get", "secrets"), [SECRETS.get()]), []);
        assert_eq!(without(&rule("list", "secrets"), [SECRETS.get()]), [rule("list", "secrets")]);
        assert_eq!(
            without(&rule("get list", "pods secrets"), [SECRETS.get()]),
            [rule("get list", "pods"), rule("list", "secrets")]
        );
        assert_eq!(
            without(&rule("*", "pods"), [PODS.modify(), PODS.create()]),
            [rule("get list watch delete deletecollection", "pods")]
        );
    }
}
