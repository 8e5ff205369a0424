//! Matches one rule against one question, as the RBAC authorizer does.

use super::resource::{Access, Verb};
use crate::cluster::Rule;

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
    // An empty `String` is slow to compare: see `cluster::EMPTY`.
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
    let resource = access.resource;
    if !covers_resource(rule, resource.group, resource.name, resource.subresource) {
        return None;
    }
    access.verbs.iter().copied().find(|verb| lists(&rule.verbs, verb.into()))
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
