//! How a command ends, which decides the exit code.

use crate::analysis::UnknownName;
use crate::app::AppError;
use crate::import::ImportError;
use crate::interrupt::Interrupt;
use crate::live::LiveError;
use crate::store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum CliError {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    App(#[from] AppError),
    #[error(transparent)]
    Import(#[from] ImportError),
    #[error(transparent)]
    Interrupt(#[from] Interrupt),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    UnknownName(#[from] UnknownName),
    #[error(transparent)]
    Live(#[from] LiveError),
    #[error("cannot write the result: {0}")]
    Output(#[from] std::io::Error),
    #[error("cannot format the result")]
    Format(#[from] std::fmt::Error),
}

/// How a command that ran to its end turned out.
pub enum Outcome {
    Done,
    /// `--fail-on` was met, or `can-i` said no.
    Negative,
}
