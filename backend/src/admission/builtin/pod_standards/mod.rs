//! The Pod Security Standards, as each Kubernetes release has defined them.

mod checks;
mod read_set;

pub use checks::{Breach, CONTAINER_LISTS, DEFAULT_CAPABILITIES, Level, breaches, summary, violations};
pub use read_set::reads;
