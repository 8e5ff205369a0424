//! The admission controls that are built into the API server.

pub mod budget;
pub mod pod_security;
pub mod pod_standards;
