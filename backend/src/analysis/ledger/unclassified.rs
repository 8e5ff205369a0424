//! The permissions within a foothold's reach of which the ledger says nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::operators::{CustomKinds, Unsettled};
use super::table::TABLE;
use crate::admission::engines::scc;
use crate::attack::{Fact, FactId, Scope, Status};
use crate::authz::{Access, Rbac, Verb, allowed_verb};
use crate::graph::{Graph, Search};
use crate::model::{RoleId, Rule};
use crate::operators::Operators;

/// Some verbs on one resource or path, as one role grants them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unclassified {
    pub verbs: BTreeSet<String>,
    /// `RESOURCE.GROUP`, or a path.
    pub target: String,
    /// Such as `ClusterRole tenant`.
    pub role: String,
    /// Absent for every namespace.
    pub namespace: Option<String>,
    /// The kinds that decide what an operator does with it, and that the snapshot does not show.
    pub missing_kinds: Vec<String>,
}

impl fmt::Display for Unclassified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verbs: Vec<&str> = self.verbs.iter().map(String::as_str).collect();
        let within = self.namespace.as_ref().map(|namespace| format!(" in {namespace}")).unwrap_or_default();
        write!(f, "{} on `{}`{within}, by {}", verbs.join(", "), self.target, self.role)?;
        if self.missing_kinds.is_empty() {
            return Ok(());
        }
        write!(f, ": it depends on kinds that the snapshot does not show ({})", self.missing_kinds.join(", "))
    }
}

impl Unclassified {
    /// Those of every role that the sorted footholds come to have, past no guard. Those that write come first.
    pub fn within_reach(rbac: Rbac<'_>, graph: &Graph, operators: &Operators, footholds: &[FactId]) -> Vec<Self> {
        let cluster = rbac.cluster;
        let mut search = Search::new(graph, None);
        search.run_to_end(footholds, Status::Possible, |fact| graph.fact(fact) != Fact::ClusterAdmin);
        let role_in =
            |(fact, _)| if let Fact::Role { role, scope, .. } = graph.fact(fact) { Some((role, scope)) } else { None };
        let roles: BTreeSet<(RoleId, Scope)> = search.reached_facts().filter_map(role_in).collect();

        let classifier = Classifier::new(rbac, graph, operators);
        let mut found = Vec::new();
        for (role, scope) in roles {
            let mut by_target = BTreeMap::<(String, Vec<String>), BTreeSet<String>>::new();
            for left in rbac.rules(role).flat_map(|(_, rule)| classifier.unclassified(rule, scope)) {
                by_target.entry((left.resource, left.missing_kinds)).or_default().insert(left.verb);
            }
            let namespace = scope.map(|namespace| cluster.namespaces[namespace].name.clone());
            let role = cluster.role_title(role);
            let of_target = |((target, missing_kinds), verbs)| Self {
                verbs,
                target,
                role: role.clone(),
                namespace: namespace.clone(),
                missing_kinds,
            };
            found.extend(by_target.into_iter().map(of_target));
        }
        found.sort_by_key(Self::only_reads);
        found
    }

    fn only_reads(&self) -> bool {
        self.verbs.iter().all(|verb| [Verb::Get, Verb::List, Verb::Watch].iter().any(|read| <&str>::from(read) == verb))
    }
}

struct Classifier<'a> {
    custom_kinds: CustomKinds<'a>,
    /// The accesses to custom resources that some step needs in this cluster.
    used: Vec<Access>,
    /// Whether the server may have built-in resources that the ledger lacks.
    is_newer: bool,
}

impl<'a> Classifier<'a> {
    fn new(rbac: Rbac<'a>, graph: &Graph, operators: &'a Operators) -> Self {
        let mut used = Vec::from_iter(rbac.cluster.control_plane.is_openshift().then_some(scc::USE));
        for (fact, _) in graph.facts().filter(|&(fact, _)| graph.needed_by(fact).len() > 0) {
            for access in graph.permissions_of(fact).into_iter().map(|id| graph.permission(id).access) {
                if !TABLE.has_group(access.resource.group) && !used.contains(&access) {
                    used.push(access);
                }
            }
        }
        let custom_kinds = CustomKinds::new(rbac.cluster, operators);
        Self { custom_kinds, used, is_newer: rbac.cluster.control_plane.is_at_least(TABLE.release + 1) }
    }

    /// Each target and verb of the rule that is not classified. A resource has its group.
    fn unclassified(&self, rule: &Rule, scope: Scope) -> Vec<Unsettled> {
        let mut found = Vec::new();
        for verb in &rule.verbs {
            let whole =
                |target: &str| Unsettled { resource: target.to_owned(), verb: verb.clone(), missing_kinds: Vec::new() };
            // A RoleBinding grants no path.
            let paths = rule.non_resource_urls.iter().filter(|path| scope.is_none() && !TABLE.has_path(path));
            found.extend(paths.map(|path| whole(path)));
            for group in &rule.api_groups {
                let suffix = if group.is_empty() { String::new() } else { format!(".{group}") };
                for resource in &rule.resources {
                    let mut left =
                        self.custom_kinds.unsettled(group, resource, verb).unwrap_or_else(|| vec![whole(resource)]);
                    left.retain(|own| !own.missing_kinds.is_empty() || !self.knows(group, &own.resource, &own.verb));
                    found.extend(left.into_iter().map(|own| Unsettled { resource: own.resource + &suffix, ..own }));
                }
            }
        }
        found
    }

    fn knows(&self, group: &str, resource: &str, verb: &str) -> bool {
        // No server has had the group `extensions` since 1.22.
        if group == "extensions" {
            return true;
        }
        if TABLE.has_group(group) {
            return !self.is_newer || (resource != "*" && TABLE.has_resource(resource));
        }
        if group == "*" {
            return !resource.starts_with('*') && TABLE.has_resource(resource);
        }
        let word = |word: &str| vec![word.to_owned()];
        let rule = Rule { api_groups: word(group), resources: word(resource), verbs: word(verb), ..Rule::default() };
        verb != "*"
            && !resource.starts_with('*')
            && self.used.iter().any(|&access| allowed_verb(&rule, access).is_some())
    }
}
