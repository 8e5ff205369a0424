//! Counts the work of all the policy languages on this thread, so that an analysis can bound a policy's total.
//!
//! Each language also bounds a single evaluation. A step is about as much work as evaluating one node of a CEL
//! expression.

use std::cell::Cell;

thread_local! {
    static STEPS: Cell<u64> = const { Cell::new(0) };
}

/// A language calls this as it works, or once when an evaluation ends.
pub fn record(steps: u64) {
    STEPS.set(STEPS.get().wrapping_add(steps));
}

/// The work's result, and how many steps it took.
pub fn count<T>(work: impl FnOnce() -> T) -> (T, u64) {
    let before = STEPS.get();
    let result = work();
    (result, STEPS.get().wrapping_sub(before))
}
