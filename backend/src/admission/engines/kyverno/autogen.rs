//! The rules that Kyverno makes for pod controllers out of those for pods.

use serde_json::{Value, json};

use super::kinds::KindPattern;
use super::rule::Rule;
use crate::model::{Cluster, Kind};

const ANNOTATION: &str = "pod-policies.kyverno.io/autogen-controllers";

/// The controllers that keep their template in one place.
pub struct ControllerGroup {
    pub kinds: Vec<Kind>,
    prefix: &'static str,
    pointer: &'static str,
}

impl ControllerGroup {
    pub fn all(wanted: impl Fn(Kind) -> bool) -> impl Iterator<Item = Self> {
        let (jobs, others) =
            Kind::CONTROLLERS.into_iter().filter(|&kind| wanted(kind)).partition(|&kind| kind == Kind::CronJob);
        [("autogen", others), ("autogen-cronjob", jobs)].into_iter().filter_map(|(prefix, kinds): (_, Vec<Kind>)| {
            Some(Self { pointer: kinds.first()?.template_pointer()?, kinds, prefix })
        })
    }

    /// Points each mention of the pod's spec or metadata at the template's. Kyverno does that to the text, so
    /// `object.?spec` is left as it is. `start` is what comes before `object`.
    pub fn redirect(&self, value: &Value, start: &str) -> String {
        let mut text = value.to_string();
        let path = self.pointer.replace('/', ".");
        for part in ["spec", "metadata"] {
            for object in ["object", "oldObject"] {
                text = text.replace(&format!("{start}{object}.{part}"), &format!("{start}{object}{path}.{part}"));
            }
        }
        text
    }

    /// As [`Self::redirect`], but a template has no namespace of its own.
    pub fn redirect_all_but_namespace(&self, value: &Value) -> String {
        let moved = format!("bject{}.metadata.namespace", self.pointer.replace('/', "."));
        self.redirect(value, "").replace(&moved, "bject.metadata.namespace")
    }

    fn wrap(&self, pattern: Option<&mut Value>) {
        if let Some(pattern) = pattern.filter(|pattern| !pattern.is_null()) {
            *pattern = self
                .pointer
                .rsplit('/')
                .filter(|key| !key.is_empty())
                .fold(pattern.take(), |inner, key| json!({key: inner}));
        }
    }

    fn rewrite(&self, rule: &Rule, spec: &Value, cluster: &Cluster) -> Option<Rule> {
        let start = if rule.cel.is_some() { "" } else { "request." };
        let mut body: Value = serde_json::from_str(&self.redirect(&rule.body, start)).ok()?;
        body["name"] = format!("{}-{}", self.prefix, rule.name).into();
        let kinds: Value = self.kinds.iter().map(|kind| format!("{}/*/{kind}", kind.group())).collect();
        for (part, selection) in [("match", &rule.selection), ("exclude", &rule.exclusion)] {
            let for_pods =
                selection.blocks().iter().enumerate().filter(|(_, block)| names_pods(block.resources.kinds()));
            for (index, _) in for_pods {
                let places = [format!("/{part}/any/{index}"), format!("/{part}/all/{index}"), format!("/{part}")];
                let place = places.into_iter().find(|place| body.pointer(place).is_some())?;
                body.pointer_mut(&format!("{place}/resources/kinds"))?.clone_from(&kinds);
            }
        }
        for place in ["/validate/pattern", "/mutate/patchStrategicMerge"] {
            self.wrap(body.pointer_mut(place));
        }
        for (place, inner) in [("/validate/anyPattern", ""), ("/mutate/foreach", "/patchStrategicMerge")] {
            let items = body.pointer_mut(place).and_then(Value::as_array_mut).into_iter().flatten();
            items.for_each(|item| self.wrap(item.pointer_mut(inner)));
        }
        Some(Rule { controllers: Some(self.kinds.clone()), ..Rule::read(body, spec, cluster).ok()? })
    }
}

fn names_pods<'a>(kinds: impl IntoIterator<Item = &'a KindPattern>) -> bool {
    kinds.into_iter().any(|kind| kind.parent.kind == "Pod")
}

/// One rule that cannot be moved to a template turns it off for the whole policy. The oldest releases wrote the
/// generated rules into the policy itself.
fn prevents_autogen(rule: &Rule) -> bool {
    let mutate = &rule.body["mutate"];
    let mut patches = mutate["foreach"].as_array().into_iter().flatten().chain([mutate]);
    rule.name.starts_with("autogen-")
        || rule.body["generate"].is_object()
        || patches.any(|patch| patch["patchesJson6902"].is_string())
        || rule.blocks().any(|block| {
            let kinds = block.resources.kinds();
            block.resources.tests_metadata() || (kinds.len() > 1 && names_pods(kinds))
        })
}

pub fn generate(policy: &Value, rules: &[Rule], cluster: &Cluster) -> Vec<Rule> {
    let is_workload =
        |kind: String| kind.parse().is_ok_and(|kind| kind == Kind::Pod || Kind::CONTROLLERS.contains(&kind));
    let mut kinds = rules.iter().flat_map(Rule::blocks).flat_map(|block| block.resources.kinds());
    if rules.iter().any(prevents_autogen) || !kinds.any(|kind| is_workload(kind.to_string())) {
        return Vec::new();
    }
    let listed = policy["metadata"]["annotations"][ANNOTATION].as_str();
    let wanted = |kind: Kind| listed.is_none_or(|listed| listed.split(',').any(|name| name == <&str>::from(kind)));
    let groups: Vec<_> = ControllerGroup::all(wanted).collect();
    let for_pods = rules.iter().filter(|rule| {
        names_pods(rule.selection.kinds())
            && (rule.exclusion.kinds().next().is_none() || names_pods(rule.exclusion.kinds()))
    });
    for_pods.flat_map(|rule| groups.iter().filter_map(|group| group.rewrite(rule, &policy["spec"], cluster))).collect()
}
