//! What a rule reads of a request: by its variables, its conditions, its patterns and its overlays.

use serde_json::Value;

use super::anchor::Anchor;
use super::exception::Exception;
use super::meter::{Attempt, Meter};
use super::rule::Rule;
use super::substitution::next_variable;
use super::{conditions, context, list, query, scalar, wildcard};
use crate::admission::builtin::pod_standards;
use crate::admission::builtin::pod_standards::CONTAINER_LISTS;
use crate::admission::cache::reads::{Flow, Keys, Reads, TEMPLATES, Wrap};

/// A longer pattern or condition is not worth trying on every request.
const LONGEST_TEST: usize = 2_048;

pub struct Reader<'a> {
    reads: &'a mut Reads,
    /// The entries of the contexts and the elements of the loops that it is in, innermost last.
    names: Vec<(String, Flow)>,
    loops: usize,
    /// That of a namespaced policy, in which its context finds ConfigMaps.
    namespace: &'a str,
    /// Those of the rule, if stored objects are tracked.
    keys: Keys,
}

fn number(result: Attempt<bool>) -> u64 {
    result.map_or(2, u64::from)
}

fn is_plain(value: &Value) -> bool {
    let text = value.to_string();
    text.len() <= LONGEST_TEST && !text.contains("{{") && !text.contains("$(")
}

fn images(reads: &mut Reads) -> Flow {
    for path in TEMPLATES.into_iter().flat_map(|place| CONTAINER_LISTS.map(|own| [place, &["spec", own]].concat())) {
        let containers = reads.at(&path);
        let container = reads.items(&containers);
        let parts = reads.field(&container, "name").or(reads.field(&container, "image"));
        reads.whole(&parts);
    }
    Flow::computed()
}

impl<'a> Reader<'a> {
    /// Follows what decides whether the rule is applied.
    pub fn new<'e>(
        reads: &'a mut Reads,
        namespace: &'a str,
        rule: &Rule,
        exceptions: impl Iterator<Item = &'e Exception>,
    ) -> Self {
        let keys = if reads.tracks_stored() { Keys::of(&rule.body.to_string()) } else { Keys::default() };
        let mut reader = Self { reads, names: Vec::new(), loops: 0, namespace, keys };
        reader.enter(&rule.body);
        for exception in exceptions {
            reader.conditions(&exception.conditions);
            if !exception.pod_security.is_empty() {
                images(reader.reads);
            }
        }
        reader
    }

    pub fn validation(&mut self, rule: &Rule) {
        let (validate, object) = (&rule.body["validate"], self.reads.at(&["object"]));
        if let Some((rules, parameters)) = &rule.cel {
            parameters.reads(rules, self.reads);
        } else if validate["podSecurity"].is_object() {
            pod_standards::reads(self.reads, true);
        } else {
            self.check(validate, &object);
        }
        // A message decides nothing, but the stored values that it quotes must be there.
        if self.reads.tracks_stored() {
            self.substitute(&validate["message"]);
        }
        if validate.is_null() || !validate["podSecurity"]["exclude"].is_null() {
            images(self.reads);
        }
    }

    /// `body` is the rule's `mutate`, or one entry of a `foreach`.
    pub fn mutation(&mut self, body: &Value) {
        if !body["patchStrategicMerge"].is_null() {
            let object = self.reads.at(&["object"]);
            self.overlay(&body["patchStrategicMerge"], &object, "");
        }
        if !body["patchesJson6902"].is_null() {
            if self.reads.tracks_stored() {
                self.read_variables(&body["patchesJson6902"]);
            } else {
                self.reads.everything();
            }
        }
        self.each(body, |reader, each, _| reader.mutation(each));
    }

    fn check(&mut self, body: &Value, subject: &Flow) {
        self.conditions(&body["deny"]["conditions"]);
        for pattern in body.get("pattern").into_iter().chain(body.get("anyPattern")) {
            let is_any = pattern.is_array() && body["pattern"].is_null();
            let each = pattern.as_array().filter(|_| is_any).map_or(std::slice::from_ref(pattern), Vec::as_slice);
            each.iter().for_each(|pattern| self.pattern(pattern, subject));
        }
        self.each(body, |reader, each, element| reader.check(each, &element.or(subject.clone())));
    }

    fn each(&mut self, body: &Value, follow: impl Fn(&mut Self, &Value, Flow)) {
        for each in list(&body["foreach"]) {
            let (outer, listed) = (self.names.len(), self.search(each["list"].as_str().unwrap_or_default(), None));
            let element = self.reads.spread(&listed);
            let names = ["element".to_owned(), format!("element{}", self.loops)];
            self.names.extend(names.map(|name| (name, element.clone())));
            self.loops += 1;
            self.enter(each);
            follow(self, each, element);
            self.loops -= 1;
            self.names.truncate(outer);
        }
    }

    /// The `context` and the `preconditions` of a rule or a loop.
    fn enter(&mut self, body: &Value) {
        for entry in list(&body["context"]) {
            let variable = &entry["variable"];
            let expression = variable["jmesPath"].as_str().unwrap_or_default();
            let flow = if !variable.is_object() {
                // A call may fetch the request's namespace, which an earlier step may have relabelled.
                if entry["apiCall"].is_object() {
                    self.reads.whole_at(&["namespaceObject"]);
                }
                self.read_variables(entry);
                self.fetched(entry)
            } else if !is_plain(&variable["jmesPath"]) {
                self.reads.whole(&Flow::request())
            } else {
                let given = (!variable["value"].is_null()).then(|| self.substitute(&variable["value"]));
                let found = match expression {
                    "" => given.unwrap_or_default(),
                    _ => self.search(expression, given.as_ref()),
                };
                found.or(self.substitute(&variable["default"]))
            };
            self.names.push((entry["name"].as_str().unwrap_or_default().to_owned(), flow));
        }
        self.conditions(&body["preconditions"]);
    }

    /// The value of a context entry that fetches stored objects.
    fn fetched(&mut self, entry: &Value) -> Flow {
        let describe = || (context::source(entry, self.namespace).into_iter().collect(), self.keys.clone());
        let Some(object) = self.reads.stored(describe) else { return Flow::computed() };
        let call = &entry["apiCall"];
        if !call.is_object() {
            return object;
        }
        let response = Flow::record([("items", object.clone().wrapped(Wrap::List))]).or(object);
        match call["jmesPath"].as_str().unwrap_or_default() {
            "" => response,
            expression if expression.contains("{{") => self.reads.whole(&response),
            expression => self.search(expression, Some(&response)),
        }
    }

    fn conditions(&mut self, conditions: &Value) {
        for condition in [&conditions["any"], &conditions["all"], conditions].into_iter().flat_map(list) {
            let [key, value] = ["key", "value"].map(|side| condition[side].clone());
            let (keys, values) = (self.substitute(&key), self.substitute(&value));
            let operator = condition["operator"].as_str().unwrap_or_default().to_owned();
            let holds = move |key: &Value, value: &Value| conditions::compare(&operator, key, value, &Meter::default());
            match (is_plain(&key), is_plain(&value)) {
                (_, true) => self.reads.test(&keys, move |text| number(holds(&text.into(), &value))),
                (true, _) => self.reads.test(&values, move |text| number(holds(&key, &text.into()))),
                _ => _ = self.reads.whole(&keys.or(values)),
            }
        }
    }

    fn pattern(&mut self, pattern: &Value, subject: &Flow) {
        match pattern {
            Value::Object(fields) => {
                for (key, inner) in fields {
                    let (anchor, field) = Anchor::split(key);
                    if wildcard::is_in(field) || !is_plain(&field.into()) {
                        self.unfollowed(pattern, subject);
                        return;
                    }
                    let member = self.reads.field(subject, if anchor == Some(Anchor::Addition) { key } else { field });
                    match anchor {
                        Some(Anchor::Negation) => _ = self.substitute(inner),
                        _ => self.pattern(inner, &member),
                    }
                }
            }
            Value::Array(patterns) => {
                let items = self.reads.items(subject);
                patterns.iter().for_each(|pattern| self.pattern(pattern, &items));
            }
            _ if pattern == "*" => _ = self.reads.items(subject),
            _ if is_plain(pattern) => {
                let pattern = pattern.clone();
                self.reads.test(subject, move |text| number(scalar::fits(&text.into(), &pattern, &Meter::default())));
            }
            _ => self.unfollowed(pattern, subject),
        }
    }

    /// What decides where the overlay changes the object, and what it writes where that is read later.
    fn overlay(&mut self, overlay: &Value, target: &Flow, name: &str) {
        let is_anchored = |item: &Value| Anchor::occurs(item, |_| true);
        match overlay {
            Value::Object(fields) if fields.keys().all(|key| is_plain(&key.as_str().into())) => {
                for (key, inner) in fields {
                    let (anchor, field) = Anchor::split(key);
                    // Writing an annotation is no reason to keep it where it has been written.
                    let writes = matches!(anchor, None | Some(Anchor::Addition));
                    if writes && name == "annotations" && self.reads.tracks_stored() {
                        self.read_variables(inner);
                        continue;
                    }
                    let member = self.reads.field(target, field);
                    let adds = Anchor::occurs(inner, |inner| inner == Anchor::Addition);
                    match anchor {
                        Some(Anchor::Condition | Anchor::Global) if !adds => self.pattern(inner, &member),
                        _ if matches!(name, "labels" | "annotations") && inner.is_string() => {
                            let written = self.substitute(inner);
                            if self.reads.looks_into(name, field) {
                                self.reads.whole(&written);
                            }
                            anchor.is_none().then(|| self.reads.whole(&member));
                        }
                        _ => self.overlay(inner, &member, field),
                    }
                }
            }
            // These stay where they are. A patch that moves or drops items spells out the others.
            Value::Array(items) if CONTAINER_LISTS.contains(&name) && items.iter().all(is_anchored) => {
                let containers = self.reads.items(target);
                self.reads.field(&containers, "name");
                items.iter().for_each(|item| self.overlay(item, &containers, ""));
            }
            _ => self.unfollowed(overlay, target),
        }
    }

    fn unfollowed(&mut self, document: &Value, subject: &Flow) {
        self.read_variables(document);
        self.reads.whole(subject);
    }

    fn read_variables(&mut self, document: &Value) -> Flow {
        let values = self.substitute(document);
        self.reads.whole(&values)
    }

    fn substitute(&mut self, document: &Value) -> Flow {
        let inner: Flow = match document {
            _ if is_plain(document) => return Flow::constant(document.clone()),
            Value::String(text) => return self.text(text),
            Value::Object(fields) => fields.iter().map(|(key, own)| self.text(key).or(self.substitute(own))).collect(),
            _ => list(document).iter().map(|item| self.substitute(item)).collect(),
        };
        self.reads.whole(&inner)
    }

    fn text(&mut self, text: &str) -> Flow {
        let (mut parts, mut from) = (Flow::default(), 0);
        while let Some(place) = next_variable(text, from) {
            let expression = text[place.start + 2..place.end - 2].trim().trim_start_matches('-');
            // One variable within another spells out an expression.
            if expression == "@" || expression.contains("$(") || text[from..place.start].contains("{{") {
                return self.reads.whole(&Flow::request());
            }
            let value = self.search(expression, None);
            if place.len() == text.len() {
                return value;
            }
            (parts, from) = (parts.or(value), place.end);
        }
        parts.wrapped(Wrap::Text)
    }

    fn search(&mut self, expression: &str, data: Option<&Flow>) -> Flow {
        let names = |reads: &mut Reads, name: &str| match (self.names.iter().rfind(|(own, _)| own == name), name) {
            (Some((_, flow)), _) => flow.clone(),
            (_, "request") => Flow::request(),
            (_, "images") => images(reads),
            (_, "serviceAccountName" | "serviceAccountNamespace") => reads.whole_at(&["userInfo", "username"]),
            _ => Flow::computed(),
        };
        query::follow(self.reads, expression.trim(), data, &names)
    }
}
