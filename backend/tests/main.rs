//! Drives the built binary: its command line, its HTTP server, a browser, and a real control plane.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod access;
mod access_review;
mod admission;
mod browser;
mod canaries;
mod checks;
mod commands;
mod config;
mod corpus;
mod corpus_cases;
mod erasure;
mod escalation;
mod exemptions;
mod explore;
mod fix;
mod fixture;
mod foothold_kinds;
mod generated;
mod history;
mod import;
mod install;
mod kyverno;
mod ledger;
mod live;
mod objects;
mod openshift;
mod operators;
mod platforms;
mod pod_theft;
mod policies;
mod program;
mod replay;
mod reports;
mod routes;
mod server;
mod server_settings;
mod serving;
mod store;
mod structure;
mod upgrade;
mod usage;
mod web;
