//! A running cluster's API.

#[derive(Debug, thiserror::Error)]
pub enum LiveError {}
