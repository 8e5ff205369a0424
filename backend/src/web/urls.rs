//! The routes that the middleware has to tell apart.

pub const HEALTH: &str = "/healthz";
pub const SIGN_IN: &str = "/sign-in";
pub const SNAPSHOTS: &str = "/api/v1/snapshots";
