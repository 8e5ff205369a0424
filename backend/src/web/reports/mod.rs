//! Diffs, accepted risks, and the documents that describe the API and the export.

pub mod accepted;
pub mod accepted_api;
pub mod diff;
mod mark;
pub mod openapi;

pub use mark::{Accepted, Mark};
