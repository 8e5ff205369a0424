//! CEL, with Kubernetes' libraries.

use serde_json::Value;

use super::review::Review;
use crate::rbac::Rbac;

/// The `matchConditions` of a webhook or a policy.
pub struct Conditions(usize);

impl Conditions {
    pub fn new(list: &Value) -> Self {
        Self(list.as_array().map_or(0, Vec::len))
    }

    /// The name of a condition that is false, if any. The error is why that is unknown.
    pub fn unmet(&self, _rbac: Rbac<'_>, _review: &Review) -> Result<Option<String>, String> {
        if self.0 == 0 { Ok(None) } else { Err("match conditions are not evaluated".to_owned()) }
    }
}
