//! Why an evaluation has no result.

use serde_json::Value;

use crate::redact::MARKER;

/// The bound on one policy's evaluation of one request.
pub const MAX_STEPS: usize = 1_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EvalError {
    /// A map lacks the key. Kyverno's JMESPath takes that for an error, but most of its operators treat it as null.
    Missing(String),
    /// Kyverno would report an error too.
    Error(String),
    /// Kyverno would know, but the snapshot does not tell.
    Unknown(String),
    /// The steps are spent, so nothing more can be found out.
    Exhausted,
}

pub type EvalResult<T> = Result<T, EvalError>;

impl EvalError {
    pub fn error(cause: impl ToString) -> Self {
        Self::Error(cause.to_string())
    }

    pub fn unknown(cause: impl ToString) -> Self {
        Self::Unknown(cause.to_string())
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown(_) | Self::Exhausted)
    }

    /// For a place where a missing key is not treated as null.
    pub fn missing_as_error(self) -> Self {
        if self.is_unknown() { self } else { Self::Error(self.cause()) }
    }

    pub fn cause(self) -> String {
        match self {
            Self::Missing(key) => format!("there is no key `{key}`"),
            Self::Error(cause) | Self::Unknown(cause) => cause,
            Self::Exhausted => format!("it takes more than {MAX_STEPS} steps"),
        }
    }
}

/// A verdict must not depend on a redacted value.
pub fn require_unredacted(value: &Value) -> EvalResult<()> {
    match value {
        Value::String(text) if text.contains(MARKER) => Err(EvalError::unknown("it reads a value that was redacted")),
        Value::Array(items) => items.iter().try_for_each(require_unredacted),
        Value::Object(fields) => fields.values().try_for_each(require_unredacted),
        _ => Ok(()),
    }
}

/// Whether any test holds. One that does decides the result, even after one that is unknown.
pub fn any<T>(items: impl IntoIterator<Item = T>, mut test: impl FnMut(T) -> EvalResult<bool>) -> EvalResult<bool> {
    let mut unknown = None;
    for item in items {
        match test(item) {
            Ok(true) => return Ok(true),
            Ok(false) => {}
            Err(error @ EvalError::Unknown(_)) => unknown = unknown.or(Some(error)),
            Err(error) => return Err(unknown.unwrap_or(error)),
        }
    }
    unknown.map_or(Ok(false), Err)
}

pub fn all<T>(items: impl IntoIterator<Item = T>, mut test: impl FnMut(T) -> EvalResult<bool>) -> EvalResult<bool> {
    any(items, |item| test(item).map(|holds| !holds)).map(|broken| !broken)
}

pub fn invalid_arguments(function: &str) -> EvalError {
    EvalError::Error(format!("`{function}` is given arguments that it does not take"))
}
