//! Going through the cloud provider's identities.

pub mod aws_auth;
pub mod cloud_identity;
