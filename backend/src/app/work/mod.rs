//! Bounds the work that takes a processor for long: it waits its turn, is shared, says how far it is, and can be cancelled.

mod error;
mod queue;
mod shared;
mod stage;

pub use error::WorkError;
pub use queue::{Queue, Work};
pub use shared::SharedJobs;
pub use stage::Stage;
