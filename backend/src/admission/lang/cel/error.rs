//! The two ways in which an evaluation can end without a value.

/// How deep values may nest, and expressions with the variables that they use.
pub const MAX_DEPTH: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EvalError {
    /// The API server meets this error too.
    Runtime(String),
    /// The API server may have an answer, but there is none here.
    Unknown(String),
}

impl EvalError {
    pub fn no_overload(function: &str) -> Self {
        Self::Runtime(format!("no such overload: {function}"))
    }

    pub fn too_deep() -> Self {
        Self::Unknown(format!("it nests more than {MAX_DEPTH} deep"))
    }

    /// The error of `&&` or `||` when two operands fail. An unknown wins, since its value might have decided the result.
    pub fn or(self, other: Self) -> Self {
        if matches!((&self, &other), (Self::Runtime(_), Self::Unknown(_))) { other } else { self }
    }
}
