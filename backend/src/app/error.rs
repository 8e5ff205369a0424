//! Why a snapshot could not be imported or loaded.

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
    #[error("the analysis failed: {0}")]
    Fault(#[from] tokio::task::JoinError),
}
