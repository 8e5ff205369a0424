//! What the user can bound.

use std::num::NonZeroU32;
use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Limits {
    /// For the analyses that stay in memory.
    pub cache_mib: u32,
    /// How many requests of each kind may wait for their turn.
    pub max_queue: u32,
    /// How many of a cluster's snapshots an import leaves. Without it, nothing is deleted.
    pub keep: Option<NonZeroU32>,
    /// How long work goes on without a client, so that it survives a reload.
    pub grace: Duration,
}

impl Limits {
    pub const DEFAULT: Self = Self { cache_mib: 1024, max_queue: 128, keep: None, grace: Duration::from_secs(5) };
}
