//! A request, from what a client sends to what the API server gives to admission.

pub mod admission_request;
pub mod api_request;
pub mod builder;
pub mod controllers;
pub mod defaults;
pub mod discovery;
pub mod free_field;
pub mod generalize;
pub mod matching;
pub mod node_targeting;
pub mod skeleton;
pub mod update_skeleton;
