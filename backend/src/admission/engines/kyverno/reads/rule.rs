//! What a rule reads of a request by its conditions, its patterns and its overlays.

use serde_json::Value;

use super::variables::{Binding, RuleInfo, VariableReader, images, is_constant};
use crate::admission::builtin::pod_standards;
use crate::admission::builtin::pod_standards::CONTAINER_LISTS;
use crate::admission::cache::reads::{Flow, Keys, Reads, TEMPLATES};
use crate::admission::engines::kyverno::anchor::Anchor;
use crate::admission::engines::kyverno::api::list;
use crate::admission::engines::kyverno::exception::Exception;
use crate::admission::engines::kyverno::images::pod_pointer;
use crate::admission::engines::kyverno::rule::Rule;
use crate::admission::engines::kyverno::selection::Block;
use crate::admission::engines::kyverno::{conditions, scalar};
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::error::EvalResult;
use crate::admission::lang::jmespath::wildcard;

/// Entries beyond this many are followed at once, which bounds how deep one can lead into others.
const MAX_LAZY_BINDINGS: usize = 64;

pub struct RuleReader<'a> {
    reads: &'a mut Reads,
    rule: &'a Rule,
    info: RuleInfo<'a>,
    /// The entries of the contexts and the elements of the loops that it is in, innermost last.
    bindings: Vec<Binding<'a>>,
    loop_depth: usize,
}

/// A different number for true, for false and for an error.
fn test_result(result: EvalResult<bool>) -> u64 {
    result.map_or(2, u64::from)
}

fn is_for_workloads(block: &Block) -> bool {
    let kinds = block.resources.kinds();
    !kinds.is_empty() && kinds.iter().all(|kind| pod_pointer(&kind.parent.kind).is_some())
}

impl<'a> RuleReader<'a> {
    /// Notes what decides whether a rule that matches is applied. `namespace` is that of a namespaced policy.
    pub fn new<'e>(
        reads: &'a mut Reads,
        namespace: &'a str,
        rule: &'a Rule,
        exceptions: impl Iterator<Item = &'e Exception>,
    ) -> Self {
        let keys = if reads.tracks_stored() { Keys::of(&rule.body.to_string()) } else { Keys::default() };
        let info = RuleInfo { namespace, keys, has_dns_names: rule.selection.blocks().iter().all(is_for_workloads) };
        let mut reader = Self { reads, rule, info, bindings: Vec::new(), loop_depth: 0 };
        reader.enter(&rule.body);
        for exception in exceptions {
            reader.conditions(&exception.conditions);
            if !exception.pod_security.is_empty() {
                reader.exclusions();
            }
        }
        reader
    }

    pub fn validation(&mut self) {
        let rule = self.rule;
        let validate = &rule.body["validate"];
        let object = self.reads.at(&["object"]);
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
        if !validate["podSecurity"]["exclude"].is_null() {
            self.exclusions();
        }
        let verifies_images = validate.is_null();
        if verifies_images {
            images(self.reads);
        }
    }

    /// An exclusion from `podSecurity` goes by a container's image, and by the value of a field or an annotation.
    fn exclusions(&mut self) {
        images(self.reads);
        for template in TEMPLATES {
            self.reads.whole_at(&[template, &["metadata", "annotations"]].concat());
        }
    }

    pub fn mutation(&mut self) {
        let rule = self.rule;
        self.mutate(&rule.body["mutate"]);
    }

    /// `body` is the rule's `mutate`, or one entry of a `foreach`.
    fn mutate(&mut self, body: &'a Value) {
        if !body["patchStrategicMerge"].is_null() {
            let object = self.reads.at(&["object"]);
            self.overlay(&body["patchStrategicMerge"], &object, "");
        }
        if !body["patchesJson6902"].is_null() {
            self.read_variables(&body["patchesJson6902"]);
            if !self.reads.tracks_stored() {
                self.reads.whole_at(&["object"]);
            }
        }
        self.loops(body, |reader, foreach, _| reader.mutate(foreach));
    }

    /// `body` is the rule's `validate`, or one entry of a `foreach`.
    fn check(&mut self, body: &'a Value, subject: &Flow) {
        self.conditions(&body["deny"]["conditions"]);
        let patterns = match (&body["pattern"], &body["anyPattern"]) {
            (Value::Null, Value::Null) => &[],
            (Value::Null, Value::Array(alternatives)) => alternatives.as_slice(),
            (Value::Null, pattern) | (pattern, _) => std::slice::from_ref(pattern),
        };
        for pattern in patterns {
            self.pattern(pattern, subject);
        }
        self.loops(body, |reader, foreach, element| reader.check(foreach, &element.or(subject.clone())));
    }

    fn loops(&mut self, body: &'a Value, follow: impl Fn(&mut Self, &'a Value, Flow)) {
        for foreach in list(&body["foreach"]) {
            let outer_bindings = self.bindings.len();
            let variables = VariableReader { rule: &self.info, bindings: &self.bindings };
            let listed = variables.search(self.reads, foreach["list"].as_str().unwrap_or_default(), None);
            let element = self.reads.spread(&listed);
            for name in ["element".to_owned(), format!("element{}", self.loop_depth)] {
                self.bindings.push(Binding::element(name, element.clone()));
            }
            self.loop_depth += 1;
            self.enter(foreach);
            follow(self, foreach, element);
            self.loop_depth -= 1;
            self.bindings.truncate(outer_bindings);
        }
    }

    /// The `context` and the `preconditions` of a rule or a loop.
    fn enter(&mut self, body: &'a Value) {
        for entry in list(&body["context"]) {
            self.bindings.push(Binding::entry(entry));
            if self.reads.tracks_stored() || self.bindings.len() > MAX_LAZY_BINDINGS {
                let variables = VariableReader { rule: &self.info, bindings: &self.bindings };
                variables.variable(self.reads, entry["name"].as_str().unwrap_or_default());
            }
        }
        self.conditions(&body["preconditions"]);
    }

    fn conditions(&mut self, conditions: &Value) {
        for condition in [&conditions["any"], &conditions["all"], conditions].into_iter().flat_map(list) {
            let key = condition["key"].clone();
            let value = condition["value"].clone();
            let key_flow = self.substitute(&key);
            let value_flow = self.substitute(&value);
            let operator = condition["operator"].as_str().unwrap_or_default().to_owned();
            let compare = move |key: &Value, value: &Value| {
                test_result(conditions::compare(&operator, key, value, &Budget::default()))
            };
            if is_constant(&value) {
                self.reads.test(&key_flow, move |text| compare(&text.into(), &value));
            } else if is_constant(&key) {
                self.reads.test(&value_flow, move |text| compare(&key, &text.into()));
            } else {
                self.reads.whole(&key_flow.or(value_flow));
            }
        }
    }

    fn pattern(&mut self, pattern: &Value, subject: &Flow) {
        match pattern {
            Value::Object(fields) => {
                for (key, inner) in fields {
                    let (anchor, field) = Anchor::split(key);
                    if wildcard::has_wildcard(field) || !is_constant(&key.as_str().into()) {
                        return self.read_whole(pattern, subject);
                    }
                    let member = self.reads.field(subject, if anchor == Some(Anchor::Addition) { key } else { field });
                    if anchor == Some(Anchor::Negation) {
                        // The value is not compared, but a variable in it may still fail.
                        self.substitute(inner);
                    } else {
                        self.pattern(inner, &member);
                    }
                }
            }
            Value::Array(patterns) => {
                let items = self.reads.items(subject);
                for pattern in patterns {
                    self.pattern(pattern, &items);
                }
            }
            _ if pattern == "*" => {
                self.reads.items(subject);
            }
            _ if is_constant(pattern) => {
                let pattern = pattern.clone();
                self.reads
                    .test(subject, move |text| test_result(scalar::fits(&text.into(), &pattern, &Budget::default())));
            }
            _ => self.read_whole(pattern, subject),
        }
    }

    /// What decides where the overlay changes the object, and what it writes where that is read later. `name` is the key
    /// under which the target stands.
    fn overlay(&mut self, overlay: &Value, target: &Flow, name: &str) {
        let has_anchors = |item: &Value| Anchor::occurs(item, |_| true);
        match overlay {
            Value::Object(fields) if fields.keys().all(|key| is_constant(&key.as_str().into())) => {
                for (key, inner) in fields {
                    self.overlay_entry(key, inner, target, name);
                }
            }
            // These stay where they are. A patch that moves or drops items spells out the others.
            Value::Array(items) if CONTAINER_LISTS.contains(&name) && items.iter().all(has_anchors) => {
                let containers = self.reads.items(target);
                self.reads.field(&containers, "name");
                for item in items {
                    self.overlay(item, &containers, "");
                }
            }
            _ => self.read_whole(overlay, target),
        }
    }

    fn overlay_entry(&mut self, key: &str, overlay: &Value, map: &Flow, map_name: &str) {
        let (anchor, field) = Anchor::split(key);
        // Writing an annotation is no reason to keep it where it has been written.
        let writes = matches!(anchor, None | Some(Anchor::Addition));
        if writes && map_name == "annotations" && self.reads.tracks_stored() {
            return self.read_variables(overlay);
        }
        let member = self.reads.field(map, field);
        let has_additions = Anchor::occurs(overlay, |inner| inner == Anchor::Addition);
        if matches!(anchor, Some(Anchor::Condition | Anchor::Global)) && !has_additions {
            self.pattern(overlay, &member);
        } else if matches!(map_name, "labels" | "annotations") && overlay.is_string() {
            let written = self.substitute(overlay);
            if self.reads.looks_into(map_name, field) {
                self.reads.whole(&written);
            }
            if anchor.is_none() {
                self.reads.whole(&member);
            }
        } else {
            self.overlay(overlay, &member, field);
        }
    }

    /// For a pattern or an overlay that is not followed.
    fn read_whole(&mut self, document: &Value, subject: &Flow) {
        self.read_variables(document);
        self.reads.whole(subject);
    }

    fn read_variables(&mut self, document: &Value) {
        VariableReader { rule: &self.info, bindings: &self.bindings }.read_whole(self.reads, document);
    }

    fn substitute(&mut self, document: &Value) -> Flow {
        VariableReader { rule: &self.info, bindings: &self.bindings }.substitute(self.reads, document)
    }
}
