//! A path, with its evidence and kubectl lines.

pub mod kubectl;
mod raw_path;
mod render;
mod trace;

pub use raw_path::{RawPath, RawStep};
pub use render::{Alternative, ForEach, GuardVerdict, Path, PathStep, Renderer, SentRequest};
