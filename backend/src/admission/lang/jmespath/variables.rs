//! What an expression is evaluated in.

use serde_json::Value;

use super::budget::Budget;
use super::error::EvalResult;

/// The names that an expression may start with.
pub trait Variables {
    fn get(&self, name: &str) -> EvalResult<&Value>;
    fn budget(&self) -> &Budget;
    fn default_registry(&self) -> &str;
}
