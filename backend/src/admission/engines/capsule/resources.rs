//! Capsule's custom resources.

use crate::authz::Resource;

pub const GROUP: &str = "capsule.clastix.io";
pub const CONFIGURATIONS: Resource = Resource::global(GROUP, "capsuleconfigurations");
pub const TENANTS: Resource = Resource::global(GROUP, "tenants");
