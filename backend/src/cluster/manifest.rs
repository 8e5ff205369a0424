//! Objects as their manifests spell them, before they are linked to one another.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use super::collection::Gap;
use super::pod_spec::{HostPath, Named, PodSpec};
use super::scheduling::{NodeSelector, Taint};
use super::selector::{Labels, Selector};
use super::tenants::TenantManifest;

/// The typed part of one object.
#[derive(Debug)]
pub enum Manifest {
    Namespace(Labels),
    Node(Box<(Labels, Node)>),
    Pod(Box<Pod>),
    Account(Box<(Meta, Account)>),
    Secret(Box<(Meta, Secret)>),
    Role(Box<(Labels, Role)>),
    Binding(Box<Binding>),
    Controller(Box<(Meta, Controller)>),
    Budget(Box<Budget>),
    Service(Box<Service>),
    /// The names of the Services that it routes to.
    Ingress(Vec<String>),
    Volume(Box<Volume>),
    /// The name of the volume that it is bound to.
    Claim(String),
    /// The mappings, and the lists of them that could not be parsed.
    AwsAuth(Vec<AwsMapping>, Box<[Gap]>),
    Tenant(Box<TenantManifest>),
    Untyped,
}

impl Manifest {
    pub fn gaps(&self) -> &[Gap] {
        match self {
            Self::AwsAuth(_, gaps) => gaps,
            _ => &[],
        }
    }
}

/// Reads `null` as the type's default, as the API server does.
pub fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

fn texts<'de, D: Deserializer<'de>>(input: D) -> Result<Labels, D::Error> {
    let entries: BTreeMap<String, Option<String>> = nullable(input)?;
    Ok(entries.into_iter().map(|(key, text)| (key, text.unwrap_or_default())).collect())
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    #[serde(deserialize_with = "texts", skip_serializing_if = "Labels::is_empty")]
    pub annotations: Labels,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub creation_timestamp: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_timestamp: Option<String>,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generate_name: Option<String>,
    #[serde(deserialize_with = "texts", skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    #[serde(deserialize_with = "nullable")]
    pub name: String,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    pub owner_references: Vec<Owner>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
}

impl Meta {
    pub fn controller(&self) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.controller == Some(true))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_owner_deletion: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<bool>,
    pub kind: String,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Node {
    pub spec: NodeSpec,
    pub status: NodeStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    pub taints: Vec<Taint>,
    pub unschedulable: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeStatus {
    pub node_info: NodeInfo,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeInfo {
    pub kubelet_version: String,
}

#[derive(Debug)]
pub struct Pod {
    pub labels: Arc<Labels>,
    pub owner: Option<Arc<Owner>>,
    pub spec: Arc<PodSpec>,
    pub node: Option<String>,
    pub phase: Phase,
    pub ready: bool,
    pub mirror: bool,
    pub terminating: bool,
    /// It comes from an API server, so admission has already added any token volume.
    pub admitted: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Pending,
    Running,
    Succeeded,
    Failed,
    #[default]
    #[serde(other)]
    Unknown,
}

impl Phase {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

/// All of a pod's status that is kept.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PodStatus {
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
}

impl PodStatus {
    pub fn essentials(mut self) -> Self {
        self.conditions.retain(|condition| condition.r#type == "Ready");
        self
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Condition {
    pub status: String,
    pub r#type: String,
}

impl Condition {
    pub fn holds(&self, name: &str) -> bool {
        self.r#type == name && self.status == "True"
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Account {
    pub automount_service_account_token: Option<bool>,
    pub secrets: Vec<Named>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Secret {
    pub r#type: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, utoipa::ToSchema)]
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

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Role {
    pub rules: Vec<Rule>,
    pub aggregation_rule: Option<Aggregation>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Aggregation {
    pub cluster_role_selectors: Vec<Selector>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Binding {
    pub metadata: Labelled,
    pub role_ref: RoleRef,
    #[serde(default)]
    pub subjects: Vec<Subject>,
}

#[derive(Debug, Deserialize)]
pub struct RoleRef {
    pub kind: RoleKind,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum RoleKind {
    Role,
    ClusterRole,
}

#[derive(Debug, Deserialize)]
pub struct Subject {
    pub kind: SubjectKind,
    pub name: String,
    #[serde(default)]
    pub namespace: String,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub enum SubjectKind {
    ServiceAccount,
    User,
    Group,
}

/// Any of the kinds that make pods from a template.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Controller {
    pub spec: ControllerSpec,
    pub status: ControllerStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ControllerSpec {
    pub replicas: Option<i64>,
    pub template: Template,
    pub job_template: Option<Box<Controller>>,
    pub suspend: bool,
    pub paused: bool,
    pub backoff_limit: Option<i64>,
}

impl Controller {
    pub fn template(&self) -> &Template {
        self.spec.job_template.as_ref().map_or(&self.spec.template, |job| &job.spec.template)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ControllerStatus {
    pub conditions: Vec<Condition>,
    pub failed: i64,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Template {
    pub metadata: Labelled,
    pub spec: Arc<PodSpec>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Labelled {
    pub labels: Arc<Labels>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Budget {
    pub spec: BudgetSpec,
    pub status: BudgetStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BudgetSpec {
    /// An absent selector matches no pod, an empty one every pod.
    pub selector: Option<Selector>,
    pub min_available: Option<Amount>,
    pub max_unavailable: Option<Amount>,
    pub unhealthy_pod_eviction_policy: String,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "a number or a percentage")]
pub enum Amount {
    Count(i64),
    Percent(String),
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BudgetStatus {
    pub disruptions_allowed: Option<i64>,
    pub current_healthy: i64,
    pub desired_healthy: i64,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Service {
    pub spec: ServiceSpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ServiceSpec {
    pub r#type: String,
    pub selector: Labels,
    #[serde(rename = "externalIPs")]
    pub external_ips: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Volume {
    pub spec: VolumeSpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeSpec {
    pub host_path: Option<HostPath>,
    pub node_affinity: VolumeAffinity,
    pub claim_ref: Option<Named>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct VolumeAffinity {
    pub required: Option<NodeSelector>,
}

/// One entry of `mapRoles` or `mapUsers` in EKS's `aws-auth` ConfigMap.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct AwsMapping {
    #[serde(rename = "rolearn", alias = "userarn")]
    pub arn: String,
    #[serde(deserialize_with = "nullable")]
    pub username: String,
    #[serde(deserialize_with = "nullable")]
    pub groups: Vec<String>,
}
