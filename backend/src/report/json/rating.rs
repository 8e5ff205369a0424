//! How a path or a finding is rated: its status, its severity and its kind of foothold.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::analysis::{FootholdKind, checks};
use crate::attack;

#[derive(Clone, Copy, Serialize, Deserialize, strum::Display, ToSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    /// The attacker's own requests force it.
    Open,
    /// It also needs something that the snapshot cannot settle.
    Possible,
    /// Authorized, but a guard refuses every variant.
    Blocked,
    None,
}

impl From<attack::Status> for Status {
    fn from(value: attack::Status) -> Self {
        match value {
            attack::Status::Open => Self::Open,
            attack::Status::Possible => Self::Possible,
            attack::Status::Blocked => Self::Blocked,
            attack::Status::None => Self::None,
        }
    }
}

impl From<Status> for attack::Status {
    fn from(value: Status) -> Self {
        match value {
            Status::Open => Self::Open,
            Status::Possible => Self::Possible,
            Status::Blocked => Self::Blocked,
            Status::None => Self::None,
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Low,
    Medium,
    High,
    Critical,
}

impl From<checks::Severity> for Severity {
    fn from(value: checks::Severity) -> Self {
        match value {
            checks::Severity::Low => Self::Low,
            checks::Severity::Medium => Self::Medium,
            checks::Severity::High => Self::High,
            checks::Severity::Critical => Self::Critical,
        }
    }
}

impl From<Severity> for checks::Severity {
    fn from(value: Severity) -> Self {
        match value {
            Severity::Low => Self::Low,
            Severity::Medium => Self::Medium,
            Severity::High => Self::High,
            Severity::Critical => Self::Critical,
        }
    }
}

/// In the order in which they deserve attention.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    /// A workload behind a LoadBalancer, a NodePort or an Ingress, or a caller that needs no account of its own.
    Exposed,
    Tenant,
    Node,
    /// Software that extends the cluster, and holds its power on purpose.
    AddOn,
    /// The control plane, or a declared administrator.
    Expected,
}

impl From<FootholdKind> for Standing {
    fn from(value: FootholdKind) -> Self {
        match value {
            FootholdKind::Exposed => Self::Exposed,
            FootholdKind::Tenant => Self::Tenant,
            FootholdKind::Node => Self::Node,
            FootholdKind::AddOn => Self::AddOn,
            FootholdKind::Expected => Self::Expected,
        }
    }
}

impl From<Standing> for FootholdKind {
    fn from(value: Standing) -> Self {
        match value {
            Standing::Exposed => Self::Exposed,
            Standing::Tenant => Self::Tenant,
            Standing::Node => Self::Node,
            Standing::AddOn => Self::AddOn,
            Standing::Expected => Self::Expected,
        }
    }
}
