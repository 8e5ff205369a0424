//! Puts what a snapshot is missing beside an answer, since "none" from an incomplete snapshot is no all-clear.

use serde::Serialize;

use super::text::{one_line, partial};
use crate::model::Coverage;

/// An answer about one snapshot. Every report is given as one of these, unless it carries `lacks` itself.
#[derive(Serialize)]
pub struct Qualified<T> {
    #[serde(flatten)]
    pub answer: T,
    /// What the snapshot is known to lack, in words.
    lacks: Vec<String>,
}

impl<T> Qualified<T> {
    pub fn new(answer: T, coverage: &Coverage) -> Self {
        Self { answer, lacks: coverage.lacks() }
    }

    /// The answer's own text, and then the notice. The first line stays the answer's, for scripts that read it.
    pub fn text(&self, answer: &str) -> String {
        match partial(&self.lacks) {
            Some(notice) => format!("{}\n\n{}\n", answer.trim_end(), one_line(&notice)),
            None => answer.to_owned(),
        }
    }
}
