//! The entries of a rule's `context`, as far as the snapshot can supply them.

use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::scope::Scope;
use super::substitution::{next_variable, substitute, substitute_text};
use crate::admission::cache::reads::{Breadth, Source};
use crate::admission::lang::jmespath;
use crate::admission::lang::jmespath::error::{EvalError, EvalResult};
use crate::admission::lang::jmespath::variables::Variables;
use crate::admission::request::discovery::plural_of;
use crate::model::{Kind, Object};
use crate::redact::Selection;

pub fn load(entry: &Value, scope: Scope<'_>) -> EvalResult<Value> {
    let source = |name: &str| entry.get(name).filter(|source| source.is_object());
    if let Some(variable) = source("variable") {
        compute(variable, scope)?.ok_or_else(|| EvalError::Error(format!("the variable {} is null", entry["name"])))
    } else if let Some(reference) = source("configMap") {
        config_map(reference, scope)
    } else if let Some(call) = source("apiCall") {
        api_call(call, scope)
    } else {
        Err(EvalError::Unknown(format!("the context {} comes from outside the snapshot", entry["name"])))
    }
}

fn compute(variable: &Value, scope: Scope<'_>) -> EvalResult<Option<Value>> {
    let expression = substitute_text(&variable["jmesPath"], scope)?;
    let default = Some(substitute(&variable["default"], scope)?).filter(|default| !default.is_null());
    let given = (!variable["value"].is_null()).then(|| substitute(&variable["value"], scope)).transpose()?;
    let found = match expression.as_str() {
        "" => Ok(given.clone().unwrap_or_default()),
        expression => jmespath::search(expression.trim(), given.as_ref(), &scope),
    };
    match found {
        Ok(Value::Null) if given.is_some() => Ok(None),
        Ok(Value::Null) => Ok(default),
        Err(error) if default.is_some() && !error.is_unknown() => Ok(default),
        found => found.map(Some),
    }
}

fn read(object: &Object, scope: Scope<'_>) -> EvalResult<Value> {
    scope.budget().spend((object.json.len() + object.shared_spec.as_ref().map_or(0, |spec| spec.len())) / 4)?;
    Ok(object.to_value())
}

fn config_map(reference: &Value, scope: Scope<'_>) -> EvalResult<Value> {
    let name = substitute_text(&reference["name"], scope)?;
    let named = substitute_text(&reference["namespace"], scope)?;
    let namespaces = [named.as_str(), scope.globals().policy_namespace];
    let namespace = namespaces.into_iter().find(|namespace| !namespace.is_empty()).unwrap_or("default");
    let cluster = scope.globals().request.cluster;
    let absent = || EvalError::Unknown(format!("the ConfigMap {namespace}/{name} is not in the snapshot"));
    let found = read(&cluster.objects[cluster.find(Kind::ConfigMap, namespace, &name).ok_or_else(absent)?], scope)?;
    Ok(json!({"data": found["data"], "metadata": found["metadata"]}))
}

fn api_call(call: &Value, scope: Scope<'_>) -> EvalResult<Value> {
    if !call["service"].is_null() || call["method"].as_str().is_some_and(|method| method != "GET") {
        return Err(EvalError::unknown("it calls a service, or sends data to the API server"));
    }
    let path = substitute_text(&call["urlPath"], scope)?;
    let response = match get(&path, scope)? {
        Some(response) => response,
        None if call["default"].is_null() => return Err(EvalError::Error(format!("`{path}` is not found"))),
        None => return scope.budget().copy(&call["default"]),
    };
    match substitute_text(&call["jmesPath"], scope)?.trim() {
        "" => Ok(response),
        expression => jmespath::search(expression, Some(&response), &scope),
    }
}

/// A path that only reads objects.
struct ApiPath<'a> {
    group: &'a str,
    namespace: Option<&'a str>,
    plural: &'a str,
    name: Option<&'a str>,
}

impl<'a> ApiPath<'a> {
    fn parse(path: &'a str) -> Option<Self> {
        let parts: Vec<&str> = path.trim_matches('/').split('/').collect();
        let (group, rest) = match parts.as_slice() {
            _ if path.contains('?') => return None,
            ["api", "v1", rest @ ..] => ("", rest),
            ["apis", group, _, rest @ ..] => (*group, rest),
            _ => return None,
        };
        let (namespace, plural, name) = match *rest {
            ["namespaces", namespace, plural] => (Some(namespace), plural, None),
            ["namespaces", namespace, plural, name] => (Some(namespace), plural, Some(name)),
            [plural] => (None, plural, None),
            [plural, name] => (None, plural, Some(name)),
            _ => return None,
        };
        Some(Self { group, namespace, plural, name })
    }
}

/// Whether the entry may get a Namespace by its name.
pub fn may_fetch_namespace(entry: &Value) -> bool {
    let Some(path) = entry["apiCall"]["urlPath"].as_str() else { return false };
    let is_computed = path.contains("{{") || path.contains("$(");
    is_computed || ApiPath::parse(path).is_some_and(|path| path.plural == "namespaces" && path.name.is_some())
}

/// The stored objects that a `configMap` or an `apiCall` entry may fetch, whatever its variables turn out to be.
pub fn source(entry: &Value, policy_namespace: &str) -> Option<Source> {
    let reference = &entry["configMap"];
    if reference.is_object() {
        let name = with_wildcards(reference["name"].as_str()?);
        let given = with_wildcards(reference["namespace"].as_str().unwrap_or_default());
        let namespace = [&given, policy_namespace].into_iter().find(|namespace| !namespace.is_empty());
        let namespace = Some(namespace.unwrap_or("default"));
        return Some(ApiPath { group: "", namespace, plural: "configmaps", name: Some(&name) }.source());
    }
    Some(ApiPath::parse(&with_wildcards(entry["apiCall"]["urlPath"].as_str()?))?.source())
}

impl ApiPath<'_> {
    /// Each part of the path may have wildcards.
    fn source(&self) -> Source {
        let name = self.name.unwrap_or("*");
        let breadth = if name.contains(char::is_alphanumeric) { Breadth::Chosen } else { Breadth::Sweeping };
        let [group, namespace, plural, name] =
            [self.group, self.namespace.unwrap_or("*"), self.plural, name].map(WildMatch::new);
        let objects = Selection::new(move |key| {
            name.matches(&key.name)
                && group.matches(&key.group)
                && namespace.matches(&key.namespace)
                && plural.matches(&plural_of(&key.kind))
        });
        Source::new(objects, breadth)
    }
}

/// The text with `*` for each `{{ variable }}`, also where one lies within another.
fn with_wildcards(text: &str) -> String {
    /// Each variable costs one pass over the text.
    const MAX_VARIABLES: usize = 32;
    let mut text = text.to_owned();
    for _ in 0..MAX_VARIABLES {
        let Some(variable) = next_variable(&text, 0) else { break };
        text.replace_range(variable, "*");
    }
    text
}

/// What the API server would answer, if the path is a plain read of a kind that the snapshot has.
fn get(path: &str, scope: Scope<'_>) -> EvalResult<Option<Value>> {
    let unknown = || EvalError::Unknown(format!("the snapshot cannot answer a request for `{path}`"));
    let ApiPath { group, namespace, plural, name } = ApiPath::parse(path).ok_or_else(unknown)?;
    let request = scope.globals().request;
    let cluster = request.cluster;
    let review = request.review;
    let kind = request.installation.kind_of(cluster, group, plural).ok_or_else(unknown)?;
    let Some(name) = name else {
        let objects = cluster.objects.rows().as_slice();
        let first = objects.partition_point(|object| object.key.place() < (kind, group, namespace.unwrap_or_default()));
        let listed = objects[first..]
            .iter()
            .take_while(|object| object.key.place() == (kind, group, namespace.unwrap_or(&object.key.namespace)));
        let items = listed.map(|object| read(object, scope)).collect::<EvalResult<Value>>()?;
        return Ok(Some(json!({"kind": format!("{kind}List"), "metadata": {}, "items": items})));
    };
    match cluster.object(group, kind, namespace.unwrap_or_default(), name) {
        Some(_) if (group, kind) == ("", "Namespace") && review.namespace_object["metadata"]["name"] == name => {
            scope.budget().copy(&review.namespace_object).map(Some)
        }
        found => found.map(|object| read(&cluster.objects[object], scope)).transpose(),
    }
}
