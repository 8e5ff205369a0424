//! kubereach: how far does a compromised pod, node or identity get in a Kubernetes cluster?
//!
//! This library exists for the binary and for the engine's own tests. It promises no Rust API.
//! `docs/architecture.md` has the map of its modules.

mod admission;
mod analysis;
mod app;
mod attack;
mod authz;
mod cli;
mod graph;
mod import;
mod interrupt;
mod live;
mod model;
mod operators;
mod path;
mod platform;
mod probe;
mod redact;
mod report;
mod scheduling;
mod store;
mod usage;
mod web;

pub use cli::run;
