//! Matches one rule against one question, as the RBAC authorizer does.

use super::resource::{Access, Resource, Verb};
use crate::model::Rule;

/// What a request is for. Empty strings are unset, and a `*` is only a character.
#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    Resource { group: &'a str, resource: &'a str, subresource: &'a str, namespace: &'a str, name: &'a str },
    Path(&'a str),
}

#[derive(Clone, Copy, Debug)]
pub struct Question<'a> {
    pub verb: &'a str,
    pub target: Target<'a>,
}

fn lists(values: &[String], wanted: &str) -> bool {
    // An empty `String` is slow to compare: see `model::EMPTY`.
    values.iter().any(|value| if value.is_empty() { wanted.is_empty() } else { value == "*" || value == wanted })
}

/// `*` covers subresources too and `*/status` that subresource of anything, but `pods/*` covers nothing.
fn covers_resource(rule: &Rule, group: &str, resource: &str, subresource: &str) -> bool {
    let joined =
        |listed: &str, parent| listed.strip_prefix(parent).and_then(|s| s.strip_prefix('/')) == Some(subresource);
    let covers = |listed: &String| match subresource {
        _ if listed == "*" => true,
        "" => listed == resource,
        _ => joined(listed, resource) || joined(listed, "*"),
    };
    rule.resources.iter().any(covers) && lists(&rule.api_groups, group)
}

/// Whether the rule allows any verb on the resource.
pub fn concerns(rule: &Rule, resource: Resource) -> bool {
    covers_resource(rule, resource.group, resource.name, resource.subresource)
}

pub fn answers(rule: &Rule, question: &Question<'_>) -> bool {
    lists(&rule.verbs, question.verb)
        && match question.target {
            Target::Resource { group, resource, subresource, name, .. } => {
                covers_resource(rule, group, resource, subresource) && covers_name(rule, Some(name))
            }
            Target::Path(path) => rule
                .non_resource_urls
                .iter()
                .any(|url| url == path || (url.ends_with('*') && path.starts_with(url.trim_end_matches('*')))),
        }
}

/// Whether the rule applies to the named object or, without a name, to every object. Names have no wildcard.
pub fn covers_name(rule: &Rule, name: Option<&str>) -> bool {
    rule.resource_names.is_empty() || rule.resource_names.iter().any(|listed| Some(listed.as_str()) == name)
}

/// The first of the access's verbs that the rule allows, on at least the objects that it names.
pub fn allowed_verb(rule: &Rule, access: Access) -> Option<Verb> {
    allowed_verbs(rule, access).next()
}

pub fn allowed_verbs(rule: &Rule, access: Access) -> impl Iterator<Item = Verb> {
    let verbs = if concerns(rule, access.resource) { access.verbs } else { &[] };
    verbs.iter().copied().filter(|verb| lists(&rule.verbs, verb.into()))
}

/// Whether the `held` rules together allow all that `wanted` does. As in RBAC's own check against escalation, only a
/// wildcard covers a wildcard.
pub fn rules_cover(held: &[&Rule], wanted: &Rule) -> bool {
    if held.contains(&wanted) {
        return true;
    }
    wanted.verbs.iter().all(|verb| {
        let held: Vec<&Rule> = held.iter().copied().filter(|rule| lists(&rule.verbs, verb)).collect();
        let has_url =
            |url: &String| held.iter().any(|rule| answers(rule, &Question { verb, target: Target::Path(url) }));
        let has_group = |group: &String| wanted.resources.iter().all(|path| cover_names(&held, group, path, wanted));
        wanted.non_resource_urls.iter().all(has_url) && wanted.api_groups.iter().all(has_group)
    })
}

/// Whether the rules apply to the resource, for all the objects that `wanted` names.
fn cover_names(held: &[&Rule], group: &str, path: &str, wanted: &Rule) -> bool {
    let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
    let held: Vec<&Rule> =
        held.iter().copied().filter(|rule| covers_resource(rule, group, resource, subresource)).collect();
    let has = |name: Option<&str>| held.iter().any(|rule| covers_name(rule, name));
    has(None) || (!wanted.resource_names.is_empty() && wanted.resource_names.iter().all(|name| has(Some(name))))
}

/// Every verb on every resource.
pub fn is_unlimited(rule: &Rule) -> bool {
    lists(&rule.verbs, "*") && covers_resource(rule, "*", "*", "") && rule.resource_names.is_empty()
}

impl std::fmt::Display for Question<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (group, resource, subresource, namespace, name) = match self.target {
            Target::Path(path) => return write!(f, "{} {path}", self.verb),
            Target::Resource { group, resource, subresource, namespace, name } => {
                (group, resource, subresource, namespace, name)
            }
        };
        write!(f, "{} {resource}", self.verb)?;
        let parts = [(".", group, ""), ("/", subresource, ""), (" `", name, "`"), (" in ", namespace, "")];
        parts
            .iter()
            .filter(|(_, part, _)| !part.is_empty())
            .try_for_each(|(before, part, after)| write!(f, "{before}{part}{after}"))
    }
}
