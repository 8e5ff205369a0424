//! Pods, and the controllers that make them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::meta::{MetaWithLabels, MetaWithOwners, Owner, nullable};
use crate::model::pod_spec::PodSpec;
use crate::model::selector::Labels;

#[derive(Clone, Debug)]
pub struct Pod {
    pub labels: Arc<Labels>,
    pub owner: Option<Arc<Owner>>,
    pub spec: Arc<PodSpec>,
    pub node: Option<Arc<str>>,
    pub phase: Phase,
    pub ready: bool,
    pub mirror: bool,
    pub terminating: bool,
    /// It comes from an API server, so admission has already added any token volume.
    pub admitted: bool,
}

impl Pod {
    /// Whether the two differ only in their node and their state. A quick test, which may miss some that do.
    pub fn is_replica_of(&self, other: &Self) -> bool {
        self.owner.as_ref().zip(other.owner.as_ref()).is_some_and(|(own, others)| Arc::ptr_eq(own, others))
            && Arc::ptr_eq(&self.spec, &other.spec)
            && Arc::ptr_eq(&self.labels, &other.labels)
            && !(self.mirror || other.mirror)
            && self.admitted == other.admitted
    }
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

/// Any of the kinds that make pods from a template.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Controller {
    pub metadata: MetaWithOwners,
    pub spec: ControllerSpec,
    pub status: ControllerStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ControllerSpec {
    pub replicas: Option<i64>,
    pub template: Template,
    pub job_template: Option<Box<JobTemplate>>,
    pub suspend: bool,
    pub paused: bool,
    pub backoff_limit: Option<i64>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct JobTemplate {
    pub spec: ControllerSpec,
}

impl Controller {
    pub fn owner(&self) -> Option<&Owner> {
        Owner::controller(&self.metadata.owner_references)
    }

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

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Template {
    pub metadata: MetaWithLabels,
    /// Read apart, as a Deployment and its ReplicaSet have the same.
    #[serde(skip)]
    pub spec: Arc<PodSpec>,
}
