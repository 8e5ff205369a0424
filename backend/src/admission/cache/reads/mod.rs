//! A policy's read set: the parts of a request that it may read. Requests that agree on those get the same result.
//!
//! Each language follows its expressions without evaluating them, and notes here what they may touch. Whatever it
//! cannot follow counts as reading all of the value, or all of the request.

mod digest;
mod flow;
mod hashing;
mod operations;
mod sources;
mod stored;
mod tree;

pub use digest::Digest;
pub use flow::{Flow, Wrap};
pub use sources::{Breadth, Keys, Source};
pub use tree::{Reads, TEMPLATES};
