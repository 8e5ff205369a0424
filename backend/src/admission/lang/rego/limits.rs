//! Keeps regorus within its stack.

/// regorus's parser and interpreter recurse, and stop at a depth that fits in this many bytes.
const STACK: usize = 48 << 20;

pub fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK, STACK, work)
}
