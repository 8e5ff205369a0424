//! Where a pod fits.

pub mod placement;

pub use placement::{PROTECTED_LABELS, Placement};
