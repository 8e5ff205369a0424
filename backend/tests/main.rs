//! Drives the built binary: its command line, its HTTP server, a browser, and a real control plane.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod access;
mod browser;
mod checks;
mod commands;
mod corpus;
mod escalation;
mod import;
mod objects;
mod program;
mod replay;
mod server;
mod sketch;
mod store;
mod theft;
mod web;
