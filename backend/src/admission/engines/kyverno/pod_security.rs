//! `validate.podSecurity`: the Pod Security Standards, less the controls that a rule or an exception excludes.

use serde::Deserialize;
use serde_json::Value;

use super::images::pod_pointer;
use super::outcome::RuleOutcome;
use crate::admission::builtin::pod_standards::{Breach, Level, breaches, summary};
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::error::{EvalError, EvalResult, all, any};
use crate::admission::request::admission_request::metadata_map;
use crate::model::pod_spec::{Container, PodSpec};
use crate::model::{Labels, Version, drop_nulls};

/// The newest standard that Kyverno's own copy of them has.
const LATEST: Version = Version(34);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Exclusion {
    pub control_name: String,
    pub images: Vec<String>,
    pub restricted_field: String,
    pub values: Vec<String>,
}

struct Checker<'a> {
    pod: PodSpec,
    /// The whole pod, or the template.
    source: &'a Value,
    level: Level,
    version: Version,
    budget: &'a Budget,
}

/// Absent for `privileged`, which forbids nothing.
pub fn level(settings: &Value) -> Option<Level> {
    match settings["level"].as_str()? {
        "baseline" => Some(Level::Baseline),
        "restricted" => Some(Level::Restricted),
        _ => None,
    }
}

/// `excepted` are the exclusions of the exceptions that apply.
pub fn evaluate(settings: &Value, excepted: &[&Value], object: &Value, budget: &Budget) -> EvalResult<RuleOutcome> {
    let Some(level) = level(settings) else { return Ok(RuleOutcome::Pass) };
    let pointer = object["kind"].as_str().and_then(pod_pointer);
    let source =
        pointer.and_then(|pointer| object.pointer(pointer)).ok_or_else(|| EvalError::error("the object has no pod"))?;
    let mut spec = budget.copy(&source["spec"])?;
    drop_nulls(&mut spec);
    let pod =
        PodSpec::deserialize(spec).map_err(|error| EvalError::Error(format!("the pod cannot be read: {error}")))?;
    let version = settings["version"].as_str().and_then(Version::parse).map_or(LATEST, |pinned| pinned.min(LATEST));
    let checker = Checker { pod, source, level, version, budget };
    let mut found = breaches(&checker.pod, &metadata_map(source, "annotations"), level, version);
    settings["exclude"]
        .as_array()
        .into_iter()
        .flatten()
        .try_for_each(|exclusion| checker.exclude(exclusion, &mut found))?;
    if found.is_empty() {
        return Ok(RuleOutcome::Pass);
    }
    excepted.iter().try_for_each(|exclusion| checker.exclude(exclusion, &mut found))?;
    Ok(match summary(&found).as_slice() {
        [] => RuleOutcome::Skip("an exception lifts the controls that the pod breaks".to_owned()),
        broken => RuleOutcome::Fail(format!("the level `{level}` forbids {}", broken.join(", "))),
    })
}

impl Checker<'_> {
    /// Kyverno checks the part of the pod that the exclusion is about, and removes what it finds there from `found`.
    fn exclude(&self, exclusion: &Value, found: &mut Vec<Breach>) -> EvalResult<()> {
        let exclusion = Exclusion::deserialize(exclusion).map_err(EvalError::error)?;
        let listed = |patterns: &[String], text: &str| any(patterns, |pattern| self.budget.wildcard(pattern, text));
        self.budget.charge_for(self.source)?;
        let mut part = PodSpec::default();
        let mut annotations = Labels::new();
        if exclusion.images.is_empty() {
            annotations = metadata_map(self.source, "annotations");
            part = self.pod.clone();
            part.containers = vec![Container::default()];
            part.init_containers.clear();
            part.ephemeral_containers.clear();
        }
        let lists = [
            (&self.pod.containers, &mut part.containers),
            (&self.pod.init_containers, &mut part.init_containers),
            (&self.pod.ephemeral_containers, &mut part.ephemeral_containers),
        ];
        for (containers, kept) in lists {
            for container in containers {
                if listed(&exclusion.images, &container.image)? {
                    kept.push(container.clone());
                }
            }
        }
        for breach in breaches(&part, &annotations, self.level, self.version) {
            let covered = breach.check.control == exclusion.control_name
                && (exclusion.restricted_field.is_empty() || exclusion.restricted_field == breach.field)
                && (exclusion.values.is_empty() || all(&breach.values, |value| listed(&exclusion.values, value))?);
            let is_same = |other: &Breach| {
                (other.check, &other.field) == (breach.check, &breach.field)
                    && (exclusion.images.is_empty() || other.container == breach.container)
            };
            self.budget.spend(found.len())?;
            if covered && let Some(place) = found.iter().position(is_same) {
                found.remove(place);
            }
        }
        Ok(())
    }
}
