//! Drives the built binary: its command line, its HTTP server, a browser, and a real control plane.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod import;
mod program;
mod replay;
