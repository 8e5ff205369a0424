//! The rules and selectors by which the API server picks the requests for a webhook or a policy.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::admission_request::{AdmissionRequest, Target, metadata_map};
use crate::admission::cache::reads::Reads;
use crate::admission::partial::{Formula, Partial, PartialRequest, Pattern};
use crate::admission::policy::Exemption;
use crate::model::{Labels, Operator, Selector};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceRule {
    pub operations: Vec<String>,
    pub api_groups: Vec<String>,
    pub api_versions: Vec<String>,
    pub resources: Vec<String>,
    pub resource_names: Vec<String>,
    pub scope: Option<String>,
}

/// A webhook's own fields, a policy's `matchConstraints`, or a binding's `matchResources`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Matching {
    #[serde(alias = "rules")]
    pub resource_rules: Vec<ResourceRule>,
    pub exclude_resource_rules: Vec<ResourceRule>,
    pub namespace_selector: Option<Selector>,
    pub object_selector: Option<Selector>,
    pub match_policy: Option<String>,
}

impl ResourceRule {
    /// `*` leaves out subresources, `pods/*` matches pods and their subresources, and `*/*` matches everything.
    fn covers(&self, target: &Target, exact: bool) -> bool {
        let lists = |list: &[String], item: &str| list.iter().any(|listed| listed == "*" || listed == item);
        let resource = |listed: &String| {
            let (resource, subresource) = listed.split_once('/').unwrap_or((listed, ""));
            (resource == "*" || resource == target.resource)
                && (subresource == "*" || subresource == target.subresource)
        };
        // Under `Equivalent` another served version matches too. The built-in resources that steps use have only one.
        let is_built_in = !target.parent.group.contains('.') || target.parent.group.ends_with(".k8s.io");
        let any_version_matches = !exact && !is_built_in;
        let other_scope = if target.namespaced { "Cluster" } else { "Namespaced" };
        lists(&self.operations, target.operation.into())
            && lists(&self.api_groups, &target.parent.group)
            && (any_version_matches || lists(&self.api_versions, &target.parent.version))
            && self.resources.iter().any(resource)
            && self.scope.as_deref() != Some(other_scope)
    }

    fn matches_name_if(&self, name: &Partial) -> Formula {
        let is_listed = Formula::any(self.resource_names.iter().map(|listed| name.matches(&Pattern::exactly(listed))));
        Formula::from(self.resource_names.is_empty()).or(is_listed)
    }

    fn matches_name(&self, name: &str) -> bool {
        self.resource_names.is_empty() || self.resource_names.iter().any(|listed| listed == name)
    }
}

impl Matching {
    /// Whether one of its rules covers such requests.
    pub fn covers(&self, target: &Target) -> bool {
        self.resource_rules.iter().any(|rule| rule.covers(target, self.is_exact()))
    }

    /// Why the request does not match. An empty list of rules matches everything, as in a binding. Where it should
    /// match nothing, as in a webhook, ask [`Self::covers`] too.
    pub fn mismatch(&self, request: &AdmissionRequest) -> Option<&'static str> {
        let matches =
            |rule: &ResourceRule| rule.covers(&request.target, self.is_exact()) && rule.matches_name(&request.name);
        if self.exclude_resource_rules.iter().any(matches) {
            Some("its rules exclude the request")
        } else if !self.resource_rules.is_empty() && !self.resource_rules.iter().any(matches) {
            Some("its rules do not cover the request")
        } else if !self.selects_namespace(request) {
            Some("its namespace selector leaves the namespace out")
        } else if !self.selects_object(request) {
            Some("its object selector leaves the object out")
        } else {
            None
        }
    }

    /// The condition under which [`Self::mismatch`] finds none.
    pub fn matches_if(&self, request: &PartialRequest<'_>) -> Formula {
        let any_rule_matches = |rules: &[ResourceRule]| {
            let covering = rules.iter().filter(|rule| rule.covers(&request.example.target, self.is_exact()));
            Formula::any(covering.map(|rule| rule.matches_name_if(&request.name)))
        };
        Formula::all([
            !any_rule_matches(&self.exclude_resource_rules),
            Formula::from(self.resource_rules.is_empty()).or(any_rule_matches(&self.resource_rules)),
            self.selects_namespace_if(request),
            self.selects_object_if(request),
        ])
    }

    fn selects_namespace_if(&self, request: &PartialRequest<'_>) -> Formula {
        match &self.namespace_selector {
            Some(selector) if request.example.target.is_namespace() => {
                request.subject().at(&["metadata", "labels"]).is_selected_by(selector)
            }
            _ => self.selects_namespace(request.example).into(),
        }
    }

    fn selects_object_if(&self, request: &PartialRequest<'_>) -> Formula {
        let Some(selector) = self.object_selector.as_ref().filter(|&selector| *selector != Selector::default()) else {
            return Formula::TRUE;
        };
        let old_metadata = request.old_object().get("metadata");
        let selects = |metadata: Partial| metadata.is_present().and(metadata.get("labels").is_selected_by(selector));
        selects(old_metadata).or(selects(request.object.get("metadata")))
    }

    pub fn reads(&self, reads: &mut Reads) {
        for rule in self.resource_rules.iter().chain(&self.exclude_resource_rules).cloned() {
            if !rule.resource_names.is_empty() {
                reads.test_at(&["name"], move |name| rule.matches_name(name));
            }
        }
        if let Some(selector) = &self.namespace_selector {
            reads.selector("namespaceObject", selector);
            // A Namespace is matched by its own labels.
            reads.selector("object", selector);
        }
        if let Some(selector) = &self.object_selector {
            reads.selector("object", selector);
        }
    }

    /// The labels and names under which a request falls outside it.
    pub fn exemptions(&self) -> Vec<Exemption> {
        let namespaces = self.namespace_selector.iter().flat_map(escapes).map(Exemption::NamespaceLabels);
        // `Exemption::Labels` can only set labels, so edits that remove one are left out.
        let as_labels =
            |edits: Edits| edits.into_iter().map(|(key, value)| Some((key, value?))).collect::<Option<Labels>>();
        let objects = self.object_selector.iter().flat_map(escapes).filter_map(as_labels).map(Exemption::Labels);
        let names = self.exclude_resource_rules.iter().filter_map(|rule| rule.resource_names.first().cloned());
        namespaces.chain(objects).chain(names.map(Exemption::Name)).collect()
    }

    fn is_exact(&self) -> bool {
        self.match_policy.as_deref() == Some("Exact")
    }

    /// A Namespace is matched by its own labels, and any other cluster-scoped object always matches.
    fn selects_namespace(&self, request: &AdmissionRequest) -> bool {
        let namespace = if request.target.is_namespace() { request.subject() } else { &request.namespace_object };
        let selects = |selector: &Selector| selector.matches(&metadata_map(namespace, "labels"));
        namespace.is_null() || self.namespace_selector.as_ref().is_none_or(selects)
    }

    /// Either the object or the old one must match. One that cannot have labels, such as an exec's options, never does.
    fn selects_object(&self, request: &AdmissionRequest) -> bool {
        let Some(selector) = self.object_selector.as_ref().filter(|&selector| *selector != Selector::default()) else {
            return true;
        };
        let selects =
            |object: &Value| object["metadata"].is_object() && selector.matches(&metadata_map(object, "labels"));
        selects(&request.object) || selects(&request.old_object)
    }
}

/// Labels to set, or to remove.
pub type Edits = BTreeMap<String, Option<String>>;

/// Each single change of labels after which the selector does not match.
pub fn escapes(selector: &Selector) -> Vec<Edits> {
    let removed = selector.match_labels.keys().map(|key| (key.clone(), None));
    let changed = selector.match_expressions.iter().map(|requirement| {
        let value = match requirement.operator {
            Operator::NotIn => requirement.values.first().cloned(),
            Operator::DoesNotExist => Some("true".to_owned()),
            Operator::In | Operator::Exists | Operator::Gt | Operator::Lt => None,
        };
        (requirement.key.clone(), value)
    });
    removed.chain(changed).map(|edit| Edits::from([edit])).collect()
}

/// Labels under which the selector matches, as an exclusion or an exception may ask for.
pub fn satisfying(selector: &Selector) -> Edits {
    let set = selector.match_labels.iter().map(|(key, value)| (key.clone(), Some(value.clone())));
    let asked = selector.match_expressions.iter().map(|requirement| {
        let value = match requirement.operator {
            Operator::In => requirement.values.first().cloned(),
            Operator::Exists => Some("true".to_owned()),
            Operator::NotIn | Operator::DoesNotExist | Operator::Gt | Operator::Lt => None,
        };
        (requirement.key.clone(), value)
    });
    set.chain(asked).collect()
}
