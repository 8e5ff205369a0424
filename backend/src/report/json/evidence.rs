//! The RBAC rules and the objects that a result is based on.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::authz;
use crate::model::{self, Name};

/// Why someone may do something, or another fact that a result rests on.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Evidence {
    /// The whole of it, in one sentence.
    pub text: String,
    /// The subject that the binding names, which may be one of the actor's groups.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binding: Option<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Reference>,
    /// The role that spells the rule out, when `role` has it by aggregation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aggregated_from: Option<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<Rule>,
    /// The pod, Secret or other object that the fact is read from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<Reference>,
}

impl From<authz::Evidence> for Evidence {
    fn from(evidence: authz::Evidence) -> Self {
        Self {
            text: evidence.text,
            subject: evidence.subject,
            binding: evidence.binding.map(Reference::from),
            role: evidence.role.map(Reference::from),
            aggregated_from: evidence.aggregated_from.map(Reference::from),
            rule: evidence.rule.map(Rule::from),
            object: evidence.object.map(Reference::from),
        }
    }
}

// The file and line are left out, so that the same cluster gives the same export in any form.
#[derive(Serialize, ToSchema)]
pub struct Reference {
    pub kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
}

impl From<authz::Reference> for Reference {
    fn from(reference: authz::Reference) -> Self {
        Self { kind: reference.kind, namespace: reference.namespace, name: reference.name }
    }
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Rule {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub api_groups: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    #[serde(rename = "nonResourceURLs", skip_serializing_if = "Vec::is_empty")]
    pub non_resource_urls: Vec<String>,
    pub verbs: Vec<String>,
}

impl From<model::Rule> for Rule {
    fn from(rule: model::Rule) -> Self {
        Self {
            api_groups: rule.api_groups,
            resources: rule.resources,
            resource_names: rule.resource_names,
            non_resource_urls: rule.non_resource_urls,
            verbs: rule.verbs,
        }
    }
}

impl From<Rule> for model::Rule {
    fn from(rule: Rule) -> Self {
        Self {
            api_groups: rule.api_groups,
            resources: rule.resources,
            resource_names: rule.resource_names,
            non_resource_urls: rule.non_resource_urls,
            verbs: rule.verbs,
        }
    }
}
