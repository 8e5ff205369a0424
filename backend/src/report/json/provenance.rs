//! What wrote a report, and from which snapshot.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::analysis::provenance;
use crate::model;

pub const SCHEMA_VERSION: u32 = 1;

/// What wrote a report.
#[derive(Serialize, ToSchema)]
pub struct Tool {
    pub name: &'static str,
    pub version: &'static str,
}

pub const TOOL: Tool = Tool { name: env!("CARGO_PKG_NAME"), version: env!("CARGO_PKG_VERSION") };

#[derive(Serialize, ToSchema)]
pub struct Provenance {
    /// SHA-256 of the redacted objects, the Kubernetes version and the settings.
    pub digest: String,
    /// The kinds that the collector could not read.
    pub gaps: Vec<Gap>,
    /// All that the snapshot is known to lack, in words. Paths through it are missing from the report.
    pub lacks: Vec<String>,
}

impl From<provenance::Provenance> for Provenance {
    fn from(provenance: provenance::Provenance) -> Self {
        Self {
            digest: provenance.digest,
            gaps: provenance.gaps.into_iter().map(Gap::from).collect(),
            lacks: provenance.lacks,
        }
    }
}

/// Objects that may exist, but that could not be read.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Gap {
    pub group: String,
    /// `*` for every kind of the group.
    pub kind: String,
    pub reason: String,
}

impl From<model::Gap> for Gap {
    fn from(gap: model::Gap) -> Self {
        Self { group: gap.group, kind: gap.kind, reason: gap.reason }
    }
}

impl From<Gap> for model::Gap {
    fn from(gap: Gap) -> Self {
        Self { group: gap.group, kind: gap.kind, reason: gap.reason }
    }
}
