//! Refuses a graph as soon as it grows past the limit, before it has taken the machine's memory.

use std::sync::OnceLock;

use crate::interrupt::{self, Interrupt};

const DEFAULT_MAX_EDGES: usize = 20_000_000;

static MAX_EDGES: OnceLock<usize> = OnceLock::new();

/// For the whole process. Only the first call counts.
pub fn set_max_edges(limit: usize) {
    _ = MAX_EDGES.set(limit);
}

/// Interrupts the building of a graph that has too many edges so far, or that has been cancelled.
pub(super) fn check(edges: usize) {
    interrupt::check();
    let limit = MAX_EDGES.get().copied().unwrap_or(DEFAULT_MAX_EDGES);
    if edges > limit {
        Interrupt::GraphTooLarge { limit }.raise();
    }
}
