//! Puts the offered steps to admission control. A guard that denies a step becomes one more of its needs.
//!
//! One offered step stands for many requests. `target_classes` and `caller_matrix` say which of them to try, `bypass`
//! searches each for options that are admitted, and `admitted` makes steps of the outcomes.

mod admitted;
mod bypass;
mod caller_classes;
mod caller_matrix;
mod caller_views;
mod dry_run;
mod evasion;
mod examples;
mod impersonation;
mod job;
mod node_tokens;
mod outcome;
mod prober;
mod request_shape;
mod screen;
mod senders;
mod target_classes;
mod unproved;
mod workers;

pub use dry_run::{DryRun, DryRunResult};
pub use evasion::{Evasion, EvasionTest};
pub use prober::build_graph;
