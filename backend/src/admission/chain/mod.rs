//! Sends a request through the admission controls, in the order of the API server.

pub mod admission_review;
pub mod admit;
pub mod defects;
pub mod dispatcher;
pub mod evaluator;
pub mod pod_read_set;
pub mod policy_set;
pub mod required_fields;
pub mod result;
pub mod route;
pub mod webhook;
