//! What a rule's variables read of a request.

use std::cell::OnceCell;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::admission::builtin::pod_standards::CONTAINER_LISTS;
use crate::admission::cache::reads::{Flow, Keys, Reads, TEMPLATES, Wrap};
use crate::admission::engines::kyverno::api::list;
use crate::admission::engines::kyverno::context;
use crate::admission::engines::kyverno::substitution::next_variable;
use crate::admission::lang::jmespath;
use crate::admission::lang::jmespath::partial::search::PLACEHOLDER;

/// A longer pattern or condition is not worth trying on every request.
const MAX_TEST_BYTES: usize = 2_048;

/// One label, such as `labels."app.kubernetes.io/name" || 'none'`.
static LABEL: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r#"^labels\.([A-Za-z0-9_]+|"[-A-Za-z0-9_./]+")( *\|\| *'[-A-Za-z0-9_.]*')?$"#));

/// Whether it is short, and has no variables or references.
pub fn is_constant(value: &Value) -> bool {
    let text = value.to_string();
    text.len() <= MAX_TEST_BYTES && !text.contains("{{") && !text.contains("$(")
}

/// Notes what the variable `images` is made of.
pub fn images(reads: &mut Reads) -> Flow {
    for template in TEMPLATES {
        for list in CONTAINER_LISTS {
            let containers = reads.at(&[template, &["spec", list]].concat());
            let container = reads.items(&containers);
            let parts = reads.field(&container, "name").or(reads.field(&container, "image"));
            reads.whole(&parts);
        }
    }
    Flow::computed()
}

/// The element of a loop, or an entry of a `context`. An entry is followed when an expression first names it, so that one
/// which only a message uses adds nothing to the read set.
pub struct Binding<'a> {
    name: String,
    entry: &'a Value,
    flow: OnceCell<Flow>,
}

impl<'a> Binding<'a> {
    pub fn element(name: String, flow: Flow) -> Self {
        Self { name, entry: &Value::Null, flow: flow.into() }
    }

    pub fn entry(entry: &'a Value) -> Self {
        Self { name: entry["name"].as_str().unwrap_or_default().to_owned(), entry, flow: OnceCell::new() }
    }
}

/// What is the same for all the variables of a rule.
pub struct RuleInfo<'a> {
    /// That of a namespaced policy, in which its context finds ConfigMaps.
    pub namespace: &'a str,
    /// The keys that the rule spells out, if stored objects are tracked.
    pub keys: Keys,
    /// Whether it matches only kinds whose objects have DNS names.
    pub has_dns_names: bool,
}

#[derive(Clone, Copy)]
pub struct VariableReader<'a> {
    pub rule: &'a RuleInfo<'a>,
    /// A later one hides an earlier one.
    pub bindings: &'a [Binding<'a>],
}

impl VariableReader<'_> {
    /// Notes all of the value of each variable in the document.
    pub fn read_whole(self, reads: &mut Reads, document: &Value) -> Flow {
        let values = self.substitute(reads, document);
        reads.whole(&values)
    }

    pub fn substitute(self, reads: &mut Reads, document: &Value) -> Flow {
        let parts: Flow = match document {
            _ if is_constant(document) => return Flow::constant(document.clone()),
            Value::String(text) => return self.text(reads, text),
            Value::Object(fields) => {
                fields.iter().map(|(key, field)| self.text(reads, key).or(self.substitute(reads, field))).collect()
            }
            _ => list(document).iter().map(|item| self.substitute(reads, item)).collect(),
        };
        reads.whole(&parts)
    }

    /// Follows the expression on the data, or else on the variables.
    pub fn search(self, reads: &mut Reads, expression: &str, data: Option<&Flow>) -> Flow {
        jmespath::follow(reads, expression.trim(), data, &|reads, name| self.variable(reads, name))
    }

    pub fn variable(self, reads: &mut Reads, name: &str) -> Flow {
        if let Some(place) = self.bindings.iter().rposition(|binding| binding.name == name) {
            let binding = &self.bindings[place];
            let earlier = Self { bindings: &self.bindings[..place], ..self };
            return binding.flow.get_or_init(|| earlier.entry(reads, binding.entry)).clone();
        }
        match name {
            "request" => Flow::request(),
            "images" => images(reads),
            "serviceAccountName" | "serviceAccountNamespace" => reads.whole_at(&["userInfo", "username"]),
            _ => Flow::computed(),
        }
    }

    fn text(self, reads: &mut Reads, text: &str) -> Flow {
        let has_inner_variable = next_variable(text, 0).is_some_and(|first| text[..first.start].contains("{{"));
        let text = if has_inner_variable { self.with_placeholders(reads, text) } else { text.to_owned() };
        let mut parts = Flow::default();
        let mut from = 0;
        while let Some(place) = next_variable(&text, from) {
            let expression = text[place.start + 2..place.end - 2].trim().trim_start_matches('-');
            // One variable within another spells out an expression, which may read anything.
            if expression == "@" || expression.contains("$(") || text[from..place.start].contains("{{") {
                return reads.whole(&Flow::request());
            }
            let value = self.search(reads, expression, None);
            if place.len() == text.len() {
                return value;
            }
            parts = parts.or(value);
            from = place.end;
        }
        parts.wrapped(Wrap::Text)
    }

    /// Reads each variable whose value cannot change the syntax of an expression, and puts a placeholder in its place.
    fn with_placeholders(self, reads: &mut Reads, text: &str) -> String {
        let mut result = String::new();
        let mut from = 0;
        while let Some(place) = next_variable(text, from) {
            let expression = text[place.start + 2..place.end - 2].trim();
            result.push_str(&text[from..place.start]);
            // Redaction must keep each stored value that the finished expression may name.
            if self.is_identifier(expression) && !reads.tracks_stored() {
                let value = self.search(reads, expression, None);
                reads.whole(&value);
                result.push(PLACEHOLDER);
            } else {
                result.push_str(&text[place.clone()]);
            }
            from = place.end;
        }
        result + &text[from..]
    }

    /// Whether the expression's value is a name or a label's value, which has no quote, brace or backslash.
    fn is_identifier(self, expression: &str) -> bool {
        // A generated rule reads the template's metadata.
        let of_metadata =
            ["request.object", "request.object.spec.template", "request.object.spec.jobTemplate.spec.template"]
                .into_iter()
                .find_map(|object| expression.strip_prefix(object)?.strip_prefix(".metadata."));
        match of_metadata.or(expression.strip_prefix("request.")) {
            Some("namespace" | "operation") => true,
            Some("name") => self.rule.has_dns_names,
            // The API server validates the labels in a built-in kind's template, but not those in a custom resource's.
            Some(field) if of_metadata.is_some() && LABEL.as_ref().is_ok_and(|label| label.is_match(field)) => {
                self.rule.has_dns_names || expression.starts_with("request.object.metadata.")
            }
            _ => false,
        }
    }

    /// The value of an entry of a `context`.
    fn entry(self, reads: &mut Reads, entry: &Value) -> Flow {
        let variable = &entry["variable"];
        if !variable.is_object() {
            // An earlier step may have relabelled the request's namespace.
            if context::may_fetch_namespace(entry) {
                reads.whole_at(&["namespaceObject"]);
            }
            self.read_whole(reads, entry);
            return self.fetched(reads, entry);
        }
        let expression = self.with_placeholders(reads, variable["jmesPath"].as_str().unwrap_or_default());
        if !is_constant(&expression.as_str().into()) {
            return reads.whole(&Flow::request());
        }
        let given = (!variable["value"].is_null()).then(|| self.substitute(reads, &variable["value"]));
        let found = if expression.is_empty() {
            given.unwrap_or_default()
        } else {
            self.search(reads, &expression, given.as_ref())
        };
        found.or(self.substitute(reads, &variable["default"]))
    }

    /// The value of an entry that fetches stored objects.
    fn fetched(self, reads: &mut Reads, entry: &Value) -> Flow {
        let describe = || (context::source(entry, self.rule.namespace).into_iter().collect(), self.rule.keys.clone());
        let Some(object) = reads.stored(describe) else { return Flow::computed() };
        let call = &entry["apiCall"];
        if !call.is_object() {
            return object;
        }
        let response = Flow::record([("items", object.clone().wrapped(Wrap::List))]).or(object);
        match call["jmesPath"].as_str().unwrap_or_default() {
            "" => response,
            expression if expression.contains("{{") => reads.whole(&response),
            expression => self.search(reads, expression, Some(&response)),
        }
    }
}
