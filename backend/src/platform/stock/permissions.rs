//! Compares the rules that an identity holds with those that it comes with.

use crate::authz::{Question, Target, answers, is_built_in_group};
use crate::model::Rule;

/// No stock rule comes near this many combinations of a verb, a group, a resource and a name.
const MOST_COMBINATIONS: usize = 10_000;

/// The built-in API groups in which a check or a technique looks for a permission to write.
const GROUPS_THAT_MATTER: [&str; 9] = [
    "",
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "apps",
    "batch",
    "extensions",
    "policy",
    "rbac.authorization.k8s.io",
];

/// A `get` on one of these subresources opens a connection, which does more than read.
const CONNECTIONS: [&str; 4] = ["attach", "exec", "portforward", "proxy"];

/// The most that a stock identity is given.
#[derive(Clone, Default)]
pub struct Permissions {
    /// Each with the namespace that it is confined to.
    rules: Vec<(Option<String>, Rule)>,
}

impl Permissions {
    pub fn add(&mut self, namespace: Option<&str>, rules: impl IntoIterator<Item = Rule>) {
        self.rules.extend(rules.into_iter().map(|rule| (namespace.map(str::to_owned), rule)));
    }

    /// Whether these allow all that the rule does, where it is granted in the namespace or else everywhere.
    pub fn cover(&self, rule: &Rule, namespace: Option<&str>) -> bool {
        requests(rule).is_some_and(|requests| requests.iter().all(|request| self.allow(request, namespace)))
    }

    /// The same, apart from what cannot lead to a finding or a path. Each release adds rules of that sort.
    pub fn cover_what_matters(&self, rule: &Rule, namespace: Option<&str>) -> bool {
        let is_tolerated = |request: &Question<'_>| !matters(request) || self.allow(request, namespace);
        requests(rule).is_some_and(|requests| requests.iter().all(is_tolerated))
    }

    fn allow(&self, request: &Question<'_>, namespace: Option<&str>) -> bool {
        let mut in_scope = self.rules.iter().filter(|(scope, _)| scope.is_none() || scope.as_deref() == namespace);
        in_scope.any(|(_, rule)| answers(rule, request))
    }
}

/// Each request that the rule names, unless they are too many. A wildcard stays a `*`, which only a wildcard allows.
fn requests(rule: &Rule) -> Option<Vec<Question<'_>>> {
    let factors = [&rule.verbs, &rule.api_groups, &rule.resources, &rule.resource_names, &rule.non_resource_urls];
    let combinations = factors.iter().fold(1, |product: usize, list| product.saturating_mul(list.len().max(1)));
    if combinations > MOST_COMBINATIONS {
        return None;
    }

    let mut names: Vec<&str> = rule.resource_names.iter().map(String::as_str).collect();
    if names.is_empty() {
        names.push("");
    }
    let mut targets: Vec<Target<'_>> = rule.non_resource_urls.iter().map(|url| Target::Path(url)).collect();
    for group in &rule.api_groups {
        for resource in &rule.resources {
            let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
            targets.extend(names.iter().map(|name| Target::Resource {
                group,
                resource,
                subresource,
                namespace: "",
                name,
            }));
        }
    }
    Some(rule.verbs.iter().flat_map(|verb| targets.iter().map(move |&target| Question { verb, target })).collect())
}

fn matters(request: &Question<'_>) -> bool {
    let Target::Resource { group, resource, subresource, .. } = request.target else { return false };
    if ["get", "list", "watch"].contains(&request.verb) {
        let may_be_core = group.is_empty() || group == "*";
        let may_be_secrets = (resource == "secrets" || resource == "*") && subresource.is_empty();
        return may_be_core && (may_be_secrets || CONNECTIONS.contains(&subresource));
    }
    if resource == "events" || subresource == "finalizers" {
        return false;
    }
    match group {
        "*" => true,
        "authentication.k8s.io" => request.verb != "create",
        "certificates.k8s.io" => ["certificatesigningrequests", "signers", "*"].contains(&resource),
        // An operator acts on custom resources with its own permissions.
        _ => GROUPS_THAT_MATTER.contains(&group) || !is_built_in_group(group),
    }
}
