//! What one validating rule makes of a request.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RuleOutcome {
    Pass,
    Fail(String),
    /// A pattern does not fit, and Kyverno calls that an error, so that the policy's `failurePolicy` decides.
    FailWithError(String),
    Skip(String),
    /// There was nothing to check, and Kyverno reports nothing.
    NothingToCheck,
}
