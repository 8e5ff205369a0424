//! Why work gave no result.

use crate::interrupt::Interrupt;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum WorkError {
    #[error("the server is busy, and its queue of {0} is full; try again shortly")]
    QueueFull(&'static str),
    #[error(transparent)]
    Interrupted(#[from] Interrupt),
    #[error("cannot start a thread: {0}")]
    NoThread(String),
    #[error("the analysis failed; standard error has the cause")]
    Panicked,
}
