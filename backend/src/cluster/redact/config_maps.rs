//! Which ConfigMaps decide who is admitted or authenticated, and so keep their values.
//!
//! Other objects say which, and may come before or after them.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use super::{hide, hide_values};
use crate::cluster::control_plane::flag_values;
use crate::cluster::kind::{Kind, group_of};
use crate::cluster::nulls::drop_nulls;
use crate::cluster::selector::{Labels, Selector};

const KYVERNO_SETTINGS: [&str; 14] = [
    "defaultRegistry",
    "enableDefaultRegistryMutation",
    "excludeClusterRoles",
    "excludeGroupRole",
    "excludeGroups",
    "excludeRoles",
    "excludeUsername",
    "excludeUsernames",
    "generateSuccessEvents",
    "matchConditions",
    "resourceFilters",
    "webhookAnnotations",
    "webhookLabels",
    "webhooks",
];

/// kube-mgmt's flags for the label of modules and of data and for its value, each with its default.
pub const OPA_LABELS: [[(&str, &str); 2]; 2] = [
    [("policy-label", "openpolicyagent.org/policy"), ("policy-value", "rego")],
    [("data-label", "openpolicyagent.org/data"), ("data-value", "opa")],
];

/// kube-mgmt leaves one of these on each ConfigMap that it has loaded.
pub const OPA_STATUSES: [&str; 3] =
    ["openpolicyagent.org/kube-mgmt-status", "openpolicyagent.org/policy-status", "openpolicyagent.org/data-status"];

struct Reference {
    namespace: WildMatch,
    name: WildMatch,
    selector: Selector,
}

impl Reference {
    /// Without a namespace, the parameters are those in the namespace of each request.
    fn to_parameters(reference: &Value) -> Option<Self> {
        let name = text(&reference["name"]);
        let selector = if name.is_some() { Selector::default() } else { selector(&reference["selector"])? };
        let [namespace, name] = [text(&reference["namespace"]), name].map(|own| WildMatch::new(own.unwrap_or("*")));
        Some(Self { namespace, name, selector })
    }

    /// A name that is nothing but a variable could be any ConfigMap's, and keeps none.
    fn to_context(entry: &Value, policy_namespace: Option<&str>) -> Option<Self> {
        let name = Some(pattern(text(&entry["name"])?)).filter(|name| name.contains(|c| c != '*'))?;
        let namespace = pattern(text(&entry["namespace"]).or(policy_namespace).unwrap_or("default"));
        Some(Self { namespace: WildMatch::new(&namespace), name: WildMatch::new(&name), selector: Selector::default() })
    }

    fn to_label(key: &str, value: &str) -> Self {
        let selector = Selector::of(Labels::from([(key.to_owned(), value.to_owned())]));
        Self { namespace: WildMatch::new("*"), name: WildMatch::new("*"), selector }
    }
}

fn selector(value: &Value) -> Option<Selector> {
    let mut value = value.clone();
    drop_nulls(&mut value);
    Selector::deserialize(value).ok()
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Kyverno's text, with a wildcard for its `{{ variables }}`.
fn pattern(template: &str) -> String {
    let around = template.split_once("{{").and_then(|(before, rest)| Some((before, rest.rsplit_once("}}")?.1)));
    around.map_or_else(|| template.to_owned(), |(before, after)| format!("{before}*{after}"))
}

fn takes_config_maps(policy: &Value) -> bool {
    policy["paramKind"]["kind"] == "ConfigMap" && text(&policy["paramKind"]["apiVersion"]).is_none_or(|v| v == "v1")
}

/// What the objects so far say of the ConfigMaps that admission reads.
#[derive(Default)]
pub struct Readers {
    references: Vec<Reference>,
    /// The ValidatingAdmissionPolicies whose parameters are ConfigMaps.
    policies: BTreeSet<String>,
    /// Each binding's policy and parameters.
    bindings: Vec<(String, Reference)>,
}

impl Readers {
    /// Whether a container's argument gives kube-mgmt other labels than its usual ones.
    pub fn changes_labels(argument: &str) -> bool {
        OPA_LABELS.as_flattened().iter().any(|(flag, _)| argument.contains(flag))
    }

    pub fn note(&mut self, object: &Value) {
        let (kind, spec) = (object["kind"].as_str().unwrap_or_default(), &object["spec"]);
        match (group_of(object["apiVersion"].as_str().unwrap_or_default()), kind) {
            ("admissionregistration.k8s.io", "ValidatingAdmissionPolicy") if takes_config_maps(spec) => {
                self.policies.extend(text(&object["metadata"]["name"]).map(str::to_owned));
            }
            ("admissionregistration.k8s.io", "ValidatingAdmissionPolicyBinding") => {
                let policy = text(&spec["policyName"]).map(str::to_owned);
                self.bindings.extend(policy.zip(Reference::to_parameters(&spec["paramRef"])));
            }
            ("kyverno.io", "ClusterPolicy") => self.note_rules(spec, None),
            ("kyverno.io", "Policy") => {
                // Versions differ in where they look for a ConfigMap without a namespace.
                self.note_rules(spec, None);
                self.note_rules(spec, text(&object["metadata"]["namespace"]));
            }
            _ => {
                let template = kind.parse().ok().and_then(Kind::template_pointer).and_then(|at| object.pointer(at));
                list(&template.unwrap_or(object)["spec"]["containers"]).iter().for_each(|c| self.note_container(c));
            }
        }
    }

    /// A context may stand in a rule, or in a `foreach` at any depth.
    fn note_rules(&mut self, part: &Value, namespace: Option<&str>) {
        let context = list(&part["context"]).iter();
        self.references.extend(context.filter_map(|entry| Reference::to_context(&entry["configMap"], namespace)));
        if takes_config_maps(&part["cel"]) {
            self.references.extend(Reference::to_parameters(&part["cel"]["paramRef"]));
        }
        let inner = list(&part["rules"]).iter().chain(list(&part["foreach"]));
        inner.chain(part.get("validate")).chain(part.get("mutate")).for_each(|inner| self.note_rules(inner, namespace));
    }

    fn note_container(&mut self, container: &Value) {
        let arguments = || list(&container["command"]).iter().chain(list(&container["args"])).filter_map(Value::as_str);
        if arguments().any(Self::changes_labels) {
            let words: Vec<String> = arguments().flat_map(str::split_whitespace).map(str::to_owned).collect();
            for flags in OPA_LABELS {
                let [key, value] = flags.map(|(flag, usual)| flag_values(&words, flag).last().unwrap_or(usual));
                self.references.push(Reference::to_label(key, value));
            }
        }
    }

    /// Hides the values that nothing reads.
    pub fn redact(&self, config_map: &mut Value) {
        let meta = &config_map["metadata"];
        let (namespace, name) = (text(&meta["namespace"]).unwrap_or("default"), text(&meta["name"]).unwrap_or(""));
        let labels = Labels::deserialize(&meta["labels"]).unwrap_or_default();
        let bound = self.bindings.iter().filter(|(policy, _)| self.policies.contains(policy));
        let mut references = self.references.iter().chain(bound.map(|(_, reference)| reference));
        if (namespace, name) == ("kube-system", "aws-auth")
            || OPA_LABELS.iter().any(|[(_, key), (_, value)]| labels.get(*key).is_some_and(|own| own == value))
            || OPA_STATUSES.iter().any(|status| meta["annotations"].get(status).is_some())
            || references.any(|r| r.namespace.matches(namespace) && r.name.matches(name) && r.selector.matches(&labels))
        {
            return;
        }
        let is_kyvernos = [namespace, name].iter().any(|word| word.contains("kyverno"))
            || labels.values().any(|value| value.contains("kyverno"));
        match config_map.get_mut("data") {
            Some(Value::Object(data)) if is_kyvernos || data.contains_key("resourceFilters") => {
                let others = data.iter_mut().filter(|(key, _)| !KYVERNO_SETTINGS.contains(&key.as_str()));
                others.for_each(|(_, value)| hide(value));
            }
            Some(data) => hide_values(data),
            None => {}
        }
    }
}
