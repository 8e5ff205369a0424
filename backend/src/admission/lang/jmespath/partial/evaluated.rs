//! The value of an expression, with the conditions under which it has none.

use serde_json::Value;

use super::values::null;
use crate::admission::lang::jmespath::error::{EvalError, EvalResult};
use crate::admission::partial::{Cause, Formula, Partial};

#[derive(Clone, Debug)]
pub struct Evaluated {
    /// It is null where `missing` holds, and means nothing where `error` does.
    pub value: Partial,
    /// A map lacks a key. That is an error too, but most operators take it for null.
    pub missing: Formula,
    pub error: Formula,
}

impl Evaluated {
    pub fn new(value: Partial, error: Formula) -> Self {
        Self { value, missing: Formula::FALSE, error }
    }

    /// It may have any value, or fail.
    pub fn unknown(cause: impl Into<Cause>) -> Self {
        let cause = cause.into();
        Self::new(Partial::Unknown(cause.clone()), Formula::unknown(cause))
    }

    /// The result of an operation on these values that is not followed.
    pub fn unknown_from<'a>(operands: impl IntoIterator<Item = &'a Partial>) -> Self {
        let value = Partial::unknown_from(operands);
        let error = value.is_present();
        Self::new(value, error)
    }

    pub fn either(condition: &Formula, then: Self, otherwise: Self) -> Self {
        Self {
            value: Partial::either(condition.clone(), then.value, otherwise.value),
            missing: condition.clone().if_else(then.missing, otherwise.missing),
            error: condition.clone().if_else(then.error, otherwise.error),
        }
    }

    /// It also fails if what was evaluated before it does.
    pub fn after(self, earlier_error: Formula) -> Self {
        Self { error: earlier_error.or(self.error), ..self }
    }

    pub fn missing_as_null(self) -> Self {
        Self::new(self.value, self.error)
    }

    pub fn missing_as_error(self) -> Self {
        Self::new(self.value, self.error.or(self.missing))
    }

    pub fn error_as_null(self) -> Self {
        Partial::either(self.error, null(), self.value).into()
    }
}

impl From<Partial> for Evaluated {
    fn from(value: Partial) -> Self {
        Self::new(value, Formula::FALSE)
    }
}

impl From<EvalError> for Evaluated {
    fn from(error: EvalError) -> Self {
        match error {
            EvalError::Missing(_) => Self { value: null(), missing: Formula::TRUE, error: Formula::FALSE },
            EvalError::Error(_) => Self::new(null(), Formula::TRUE),
            EvalError::Unknown(_) | EvalError::Exhausted => {
                let cause = cause_of(error);
                Self { missing: Formula::unknown(cause.clone()), ..Self::unknown(cause) }
            }
        }
    }
}

impl From<EvalResult<Value>> for Evaluated {
    fn from(result: EvalResult<Value>) -> Self {
        result.map_or_else(Self::from, |value| Partial::from(value).into())
    }
}

pub fn cause_of(error: EvalError) -> Cause {
    format!("a rule that cannot be evaluated here ({})", error.cause()).as_str().into()
}

/// The result of a test on known values.
pub fn formula_of(result: EvalResult<bool>) -> Formula {
    result.map_or_else(|error| Formula::unknown(cause_of(error)), Formula::from)
}
