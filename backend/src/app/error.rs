//! Why a snapshot could not be imported or loaded.

use std::sync::Arc;

use super::work::WorkError;
use crate::import::ImportError;
use crate::store::StoreError;

/// For the name of a snapshot or of a cluster.
pub const MAX_NAME_LENGTH: usize = 200;

#[derive(Debug, thiserror::Error)]
pub enum AppError {
    #[error(transparent)]
    Import(#[from] ImportError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("a {0}'s name needs 1 to {MAX_NAME_LENGTH} characters")]
    BadName(&'static str),
    #[error(
        "an audit log is added to a cluster that has a snapshot: name that cluster, or give a snapshot with the log"
    )]
    LogWithoutCluster,
    #[error("`{0}` names no stored snapshot, and not just one cluster, to add the audit log to")]
    UnknownCluster(String),
    #[error("the upload token cannot add audit logs, since they change other snapshots' results; use the main token")]
    LogFromCollector,
    #[error("expected audit logs alone, but the input has Kubernetes objects")]
    NotALog,
    #[error(transparent)]
    Work(#[from] WorkError),
    /// That of a job which several callers waited for.
    #[error(transparent)]
    Shared(#[from] Arc<AppError>),
}

impl AppError {
    pub(super) fn is_queue_full(&self) -> bool {
        match self {
            Self::Shared(error) => error.is_queue_full(),
            other => matches!(other, Self::Work(WorkError::QueueFull(_))),
        }
    }
}
