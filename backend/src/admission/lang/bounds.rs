//! Keeps a policy's fault from becoming the program's. Each language bounds its own steps and memory.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// The parsers and interpreters recurse, and each stops at a depth that fits in this much.
const STACK: usize = 64 << 20;

/// Runs work that calls on policies again and again, so that one large stack serves them all.
pub fn with_large_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK, 2 * STACK, work)
}

/// Runs one call on a policy. The error is the cause of a verdict's being unknown.
pub fn catch_panic<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    with_large_stack(|| catch_unwind(AssertUnwindSafe(call))).map_err(|caught| {
        crate::interrupt::pass_on(&*caught);
        "its interpreter failed".to_owned()
    })
}
