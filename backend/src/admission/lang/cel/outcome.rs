//! What a set of validations says of one request.

use super::error::EvalError;
use crate::admission::policy::RuleStatus;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Pass,
    /// A match condition is false, or there are no parameters.
    Skip(String),
    Fail(String),
    /// The real engine meets this error too, and its failure policy decides.
    Error(String),
    Unknown(String),
}

impl Outcome {
    pub fn status(self, fails_closed: bool) -> (RuleStatus, String) {
        match self {
            Self::Pass => (RuleStatus::Pass, String::new()),
            Self::Skip(message) => (RuleStatus::Skip, message),
            Self::Fail(message) => (RuleStatus::Fail, message),
            Self::Error(message) if fails_closed => (RuleStatus::Fail, message),
            Self::Error(message) => (RuleStatus::Skip, format!("its failure policy ignores this: {message}")),
            Self::Unknown(message) => (RuleStatus::Unknown, message),
        }
    }

    /// The result of several checks that must all pass: the first of the most severe.
    pub(super) fn most_severe(outcomes: impl Iterator<Item = Self>) -> Option<Self> {
        outcomes.min_by_key(|outcome| match outcome {
            Self::Fail(_) => 0,
            Self::Unknown(_) => 1,
            Self::Error(_) => 2,
            Self::Pass => 3,
            Self::Skip(_) => 4,
        })
    }
}

impl From<EvalError> for Outcome {
    fn from(error: EvalError) -> Self {
        match error {
            EvalError::Runtime(message) => Self::Error(message),
            EvalError::Unknown(cause) => Self::Unknown(cause),
        }
    }
}
