//! `validate.podSecurity`. Only the controls that keep a pod from its node are followed. Any other may fail too.

use serde::Deserialize;
use serde_json::{Value, json};

use super::scalar::matches_wildcard;
use super::scope::{PartialScope, pod_of};
use crate::admission::builtin::pod_standards::{CONTAINER_LISTS, DEFAULT_CAPABILITIES, Level};
use crate::admission::engines::kyverno::outcome::RuleOutcome;
use crate::admission::engines::kyverno::pod_security;
use crate::admission::engines::kyverno::pod_security::Exclusion;
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::partial::values::{items, simplify};
use crate::admission::partial::{Field, Formula, Partial, Pattern};

const HOST_PATH: &str = "spec.volumes[*].hostPath";

/// Whether the pod fails. `excepted` are the exclusions of exceptions, each with the condition under which it applies.
pub fn fails(settings: &Value, excepted: &[(Formula, &Value)], scope: &PartialScope<'_>) -> Formula {
    let Some(level) = pod_security::level(settings) else { return Formula::FALSE };
    let other_controls = Formula::unknown("the other controls of the Pod Security Standards");
    let Some(spec) = pod_of(scope.request).map(|pod| pod.get("spec")) else { return other_controls };
    if let Some(object) = scope.request.object.known()
        && pod_security::evaluate(settings, &[], object, scope.budget()) == Ok(RuleOutcome::Pass)
    {
        return Formula::FALSE;
    }
    let own = settings["exclude"].as_array().into_iter().flatten().map(|exclusion| (Formula::TRUE, exclusion));
    let exclusions = own
        .chain(excepted.iter().cloned())
        .map(|(applies, exclusion)| Some((applies, Exclusion::deserialize(exclusion).ok()?)));
    let Some(exclusions) = exclusions.collect::<Option<Vec<_>>>() else { return other_controls };
    let checker = Checker { exclusions, level, budget: scope.budget() };
    let fails_anyway = fails_with_known_spec(settings, excepted, &spec, scope.budget());
    Formula::any([fails_anyway.into(), checker.pod(&spec), other_controls])
}

/// An annotation can only add a violation, so a pod that fails without any fails with all.
fn fails_with_known_spec(settings: &Value, excepted: &[(Formula, &Value)], spec: &Partial, budget: &Budget) -> bool {
    let Some(spec) = spec.known() else { return false };
    let excepted: Vec<&Value> = excepted.iter().map(|(_, exclusion)| *exclusion).collect();
    let pod = json!({"kind": "Pod", "spec": spec});
    matches!(pod_security::evaluate(settings, &excepted, &pod, budget), Ok(RuleOutcome::Fail(_)))
}

/// A field that breaks a control, if it is there.
struct Violation<'a> {
    control: &'a str,
    field: &'a str,
    /// The image of the container that has the field. Absent for a field of the pod.
    image: Option<&'a Partial>,
    /// Absent if an exclusion's `values` do not matter.
    value: Option<&'a Partial>,
}

struct Checker<'a> {
    exclusions: Vec<(Formula, Exclusion)>,
    level: Level,
    budget: &'a Budget,
}

impl Checker<'_> {
    fn pod(&self, spec: &Partial) -> Formula {
        let mut found = Vec::new();
        for name in ["hostNetwork", "hostPID", "hostIPC"] {
            found.push(self.flag("Host Namespaces", spec, "spec", name, None));
        }
        found.push(self.flag("HostProcess", spec, "spec", "securityContext.windowsOptions.hostProcess", None));
        found.push(items(&spec.get("volumes")).any(|volume| self.volume(volume)));
        for list in CONTAINER_LISTS {
            found.push(items(&spec.get(list)).any(|container| self.container(container, &format!("spec.{list}[*]"))));
        }
        Formula::any(found)
    }

    fn container(&self, container: &Partial, place: &str) -> Formula {
        let image = container.get("image");
        let image = Some(&image);
        let field = format!("{place}.securityContext.capabilities.add");
        let added = items(&container.at(&["securityContext", "capabilities", "add"]));
        let adds_capability = added.any(|capability| {
            let is_default = capability.matches(&Pattern::regex(&format!("^(?:{})$", DEFAULT_CAPABILITIES.join("|"))));
            let violation = Violation { control: "Capabilities", field: &field, image, value: Some(capability) };
            simplify((!is_default).and(!self.is_excluded(&violation)), self.budget)
        });
        Formula::any([
            self.flag("Privileged Containers", container, place, "securityContext.privileged", image),
            self.flag("HostProcess", container, place, "securityContext.windowsOptions.hostProcess", image),
            adds_capability,
        ])
    }

    /// A field that may not be true.
    fn flag(&self, control: &str, parent: &Partial, place: &str, path: &str, image: Option<&Partial>) -> Formula {
        let is_set = parent.at(&path.split('.').collect::<Vec<_>>()).is_true();
        let field = format!("{place}.{path}");
        let value = Value::from("true").into();
        is_set.and(!self.is_excluded(&Violation { control, field: &field, image, value: Some(&value) }))
    }

    fn volume(&self, volume: &Partial) -> Formula {
        let path = volume.at(&["hostPath", "path"]);
        let by_path = Violation { control: "HostPath Volumes", field: HOST_PATH, image: None, value: Some(&path) };
        let mut is_allowed = self.is_excluded(&by_path).or(self.may_exclude_twice());
        if self.level == Level::Restricted {
            let by_type = Violation { control: "Volume Types", field: HOST_PATH, image: None, value: None };
            is_allowed = is_allowed.and(self.is_excluded(&by_type));
        }
        volume.get("hostPath").is_present().and(!is_allowed)
    }

    /// Each exclusion removes one violation for each host path that it covers. So a volume that two of them cover makes up for
    /// another that none does.
    fn may_exclude_twice(&self) -> Formula {
        let path = Partial::Free(Field::default());
        let violation = Violation { control: "HostPath Volumes", field: HOST_PATH, image: None, value: Some(&path) };
        let mut by_earlier = Formula::FALSE;
        for (_, exclusion) in &self.exclusions {
            let by_this = covers(exclusion, &violation);
            if by_earlier.clone().and(by_this.clone()).is_satisfiable() {
                return Formula::unknown("a host path that two exclusions cover");
            }
            by_earlier = by_earlier.or(by_this);
        }
        Formula::FALSE
    }

    fn is_excluded(&self, violation: &Violation<'_>) -> Formula {
        let each = self.exclusions.iter().map(|(applies, exclusion)| applies.clone().and(covers(exclusion, violation)));
        simplify(Formula::any(each), self.budget)
    }
}

fn covers(exclusion: &Exclusion, violation: &Violation<'_>) -> Formula {
    let is_listed = |patterns: &[String], text: &Partial| {
        Formula::any(patterns.iter().map(|pattern| matches_wildcard(text, pattern)))
    };
    let names_field = exclusion.restricted_field.is_empty() || exclusion.restricted_field == violation.field;
    if exclusion.control_name != violation.control || !names_field {
        return Formula::FALSE;
    }
    let by_image = match violation.image {
        Some(image) => is_listed(&exclusion.images, image),
        None => exclusion.images.is_empty().into(),
    };
    match violation.value {
        Some(value) if !exclusion.values.is_empty() => by_image.and(is_listed(&exclusion.values, value)),
        _ => by_image,
    }
}
