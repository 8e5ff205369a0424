//! Candidates, taken from a policy's text, for the names, labels, annotations and images that it exempts.

use indexmap::IndexSet;
use serde_json::Value;

use super::anchor::Anchor;
use super::exception::Exception;
use super::request::KyvernoRequest;
use super::rule::Rule;
use super::selection::Resources;
use crate::admission::lang::jmespath::text::scalar_to_text;
use crate::admission::lang::jmespath::wildcard::example;
use crate::admission::policy::Exemption;
use crate::admission::request::matching::{Edits, escapes, satisfying};
use crate::model::Labels;

/// The chain evaluates the policy again for each.
const MAX_CANDIDATES: usize = 48;
/// A name or a value that no policy lists.
const OTHER: &str = "unlisted";

/// Adds the names that a resource filter leaves out, and drops repeats.
pub fn with_filter_names(guesses: impl Iterator<Item = Exemption>, request: &KyvernoRequest<'_>) -> Vec<Exemption> {
    let filters = request.installation.filters.for_kind_and_namespace(request.review);
    let names = filters.filter(|filter| !filter.name.is_empty()).map(|filter| Exemption::Name(example(&filter.name)));
    guesses.chain(names).collect::<IndexSet<_>>().into_iter().take(MAX_CANDIDATES).collect()
}

pub fn of_rule<'a>(rule: &'a Rule, exceptions: impl Iterator<Item = &'a Exception>) -> Vec<Exemption> {
    let mut found = Vec::new();
    for block in rule.selection.blocks() {
        outside(&block.resources, &mut found);
    }
    for block in rule.exclusion.blocks() {
        inside(&block.resources, &mut found);
    }
    for (action, selector) in rule.overrides.iter().filter_map(|each| Some((each, each.namespace_selector.as_ref()?))) {
        let edits = if action.enforces() { escapes(selector) } else { vec![satisfying(selector)] };
        found.extend(edits.into_iter().map(Exemption::NamespaceLabels));
    }
    let context = &rule.body["context"];
    for exception in exceptions {
        for block in exception.selection.blocks() {
            inside(&block.resources, &mut found);
        }
        for part in exception.pod_security.iter().chain([&exception.conditions]) {
            search(part, "", context, &mut found);
        }
    }
    for part in ["preconditions", "validate"] {
        search(&rule.body[part], "", context, &mut found);
    }
    found.extend(rule.cel.iter().flat_map(|(rules, _)| of_expressions(&rules.logic())));
    found
}

/// A label that is to be absent gets another value.
fn labels(edits: Edits) -> Labels {
    edits.into_iter().map(|(key, value)| (example(&key), example(value.as_deref().unwrap_or(OTHER)))).collect()
}

/// Adds the changes after which a request no longer matches.
fn outside(resources: &Resources, found: &mut Vec<Exemption>) {
    if !resources.name.is_empty() || resources.names.is_some() {
        found.push(Exemption::Name(OTHER.to_owned()));
    }
    found.extend(resources.selector.iter().flat_map(escapes).map(labels).map(Exemption::Labels));
    let annotations = resources.annotations.iter().flatten().map(|(key, _)| labels([(key.clone(), None)].into()));
    found.extend(annotations.map(Exemption::Annotations));
    found.extend(resources.namespace_selector.iter().flat_map(escapes).map(Exemption::NamespaceLabels));
}

/// Adds the changes after which a request matches.
fn inside(resources: &Resources, found: &mut Vec<Exemption>) {
    let names = resources.names.iter().flatten().chain([&resources.name]).filter(|name| !name.is_empty());
    found.extend(names.take(2).map(|name| Exemption::Name(example(name))));
    let wanted = resources.selector.iter().map(satisfying);
    let set = |edits: Edits| labels(edits.into_iter().filter(|(_, value)| value.is_some()).collect());
    found.extend(wanted.map(set).map(Exemption::Labels));
    let examples = |wanted: &Labels| wanted.iter().map(|(key, value)| (example(key), example(value))).collect();
    found.extend(resources.annotations.iter().map(examples).map(Exemption::Annotations));
    found.extend(resources.namespace_selector.iter().map(satisfying).map(Exemption::NamespaceLabels));
}

/// Goes through conditions, patterns and exclusions for the values that they compare free fields with.
fn search(value: &Value, path: &str, context: &Value, found: &mut Vec<Exemption>) {
    match value {
        Value::Object(fields) if fields.contains_key("operator") => {
            let key = value["key"].as_str().unwrap_or_default();
            let entry = context.as_array().into_iter().flatten().find(|entry| {
                entry["name"].as_str().is_some_and(|name| key.trim_matches(['{', '}', ' ']).starts_with(name))
            });
            let source = entry.map_or(String::new(), |entry| {
                let of_namespace =
                    entry["apiCall"]["urlPath"].as_str().is_some_and(|path| path.contains("/v1/namespaces/"));
                let expression = entry["variable"]["jmesPath"].as_str().or(entry["apiCall"]["jmesPath"].as_str());
                format!("{}{} ", if of_namespace { "namespaceObject." } else { "" }, expression.unwrap_or_default())
            });
            let values = value["value"].as_array().map_or(std::slice::from_ref(&value["value"]), Vec::as_slice);
            let texts = values.iter().filter_map(scalar_to_text).take(2).chain([OTHER.to_owned()]);
            found.extend(texts.filter_map(|text| guess(&format!("{source}{key}"), &text)));
        }
        Value::Object(fields) => {
            for (key, field) in fields.iter().filter(|(key, _)| !matches!(key.as_str(), "context" | "cel")) {
                let name = Anchor::split(key).1;
                let is_map = path.ends_with("labels") || path.ends_with("annotations");
                search(
                    field,
                    &if is_map { format!("{path}.\"{name}\"") } else { format!("{path}.{name}") },
                    context,
                    found,
                );
            }
        }
        Value::Array(items) => items.iter().for_each(|item| search(item, path, context, found)),
        Value::String(pattern) => {
            let terms = pattern.split(['|', '&']).take(3);
            found.extend(terms.filter_map(|term| guess(path, term.trim().trim_start_matches('!'))));
        }
        _ => {}
    }
}

/// The key that follows `labels` or `annotations` in a path of JMESPath or CEL.
fn key_after<'a>(path: &'a str, map: &str) -> Option<&'a str> {
    let rest = path.rsplit_once(map)?.1.strip_prefix(['.', '['])?.trim_start_matches(['?', '[']);
    let key = match rest.strip_prefix(['"', '\'']) {
        Some(quoted) => quoted.split(['"', '\'']).next(),
        None => rest.split(|character: char| !character.is_alphanumeric() && character != '_').next(),
    };
    key.filter(|key| !key.is_empty() && *key != "orValue")
}

/// The exemption that gives the field at the path this value.
fn guess(path: &str, value: &str) -> Option<Exemption> {
    if value.contains("{{") {
        return None;
    }
    let value = example(value);
    let entry = |key| Labels::from([(example(key), value.clone())]);
    let has = |marks: &[&str]| !value.is_empty() && marks.iter().any(|mark| path.contains(mark));
    Some(match (key_after(path, "labels"), key_after(path, "annotations")) {
        (Some(key), _) if path.contains("namespaceObject") => {
            Exemption::NamespaceLabels([(example(key), Some(value))].into())
        }
        (Some(key), _) => Exemption::Labels(entry(key)),
        (_, Some(key)) => Exemption::Annotations(entry(key)),
        _ if has(&["metadata.namespace", "request.namespace", "imagePull"]) => return None,
        _ if has(&["metadata.name", "request.name"]) => Exemption::Name(value),
        _ if has(&["registry"]) => Exemption::Image(format!("{value}/{OTHER}")),
        _ if has(&["image"]) => Exemption::Image(value),
        _ if has(&["element.name", "ontainers.name", "ontainers[].name", "ontainer.name", "c.name"]) => {
            Exemption::ContainerName(value)
        }
        _ => return None,
    })
}

/// In CEL, each piece of quoted text is taken for a value of the field that its comparison names.
pub fn of_expressions(text: &str) -> Vec<Exemption> {
    let comparisons = text.split("&&").flat_map(|part| part.split("||"));
    let each = comparisons.flat_map(|comparison| {
        let quoted = comparison.split(['\'', '"']).skip(1).step_by(2).take(4);
        quoted.chain(["true"]).filter_map(move |value| match comparison.split_once(" in ") {
            Some((key, map)) if map.contains("labels") || map.contains("annotations") => {
                let map = map.replace(".orValue([])", "").replace(".orValue({})", "");
                guess(&format!("{}['{}']", map.trim().trim_end_matches(')'), key.split(['\'', '"']).nth(1)?), value)
            }
            _ => guess(comparison, value),
        })
    });
    each.take(MAX_CANDIDATES * 4).collect()
}
