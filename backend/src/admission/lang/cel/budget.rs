//! The step limit of one evaluation.

use rustc_hash::FxHashSet;

use super::error::{EvalError, MAX_DEPTH};
use super::value::{Evaluated, Val};
use crate::admission::lang::step_budget;

/// A step is one node of an expression, one value that a function is given, or ten bytes of text.
const MAX_STEPS: usize = 500_000;
const BYTES_PER_STEP: usize = 10;
const STEPS_PER_PATTERN: usize = 5_000;

pub struct Budget {
    spent: usize,
    patterns: FxHashSet<String>,
}

impl Budget {
    pub fn new() -> Self {
        Self { spent: 0, patterns: FxHashSet::default() }
    }

    pub fn is_exhausted(&self) -> bool {
        self.spent > MAX_STEPS
    }

    pub fn charge(&mut self, steps: usize) -> Evaluated<()> {
        step_budget::record(steps.min(MAX_STEPS.saturating_sub(self.spent)) as u64);
        self.spent = self.spent.saturating_add(steps);
        if self.is_exhausted() {
            Err(EvalError::Unknown(format!("it takes more than {MAX_STEPS} steps")))
        } else {
            Ok(())
        }
    }

    pub fn charge_text(&mut self, bytes: usize) -> Evaluated<()> {
        self.charge(bytes / BYTES_PER_STEP)
    }

    /// Charges for compiling a regular expression, whether or not it is cached, and for one search with it.
    pub fn charge_search(&mut self, pattern: &str, text: &str) -> Evaluated<()> {
        if self.patterns.insert(pattern.to_owned()) {
            self.charge(STEPS_PER_PATTERN)?;
        }
        self.charge_text(text.len().saturating_mul(1 + pattern.len() / 4))
    }

    /// Charges for the whole of a value, and gives the number of steps. Parts are shared, so a value that took little to build
    /// can be huge.
    pub fn charge_value(&mut self, value: &Val) -> Evaluated<usize> {
        let before = self.spent;
        self.descend(value, 0)?;
        Ok(self.spent - before)
    }

    fn descend(&mut self, value: &Val, depth: usize) -> Evaluated<()> {
        if depth > MAX_DEPTH {
            return Err(EvalError::too_deep());
        }
        self.charge(1)?;
        match value {
            Val::Text(text) => self.charge_text(text.len()),
            Val::Url(url) => self.charge_text(url.text.len()),
            Val::Version(version) => self.charge_text(version.pre.len()),
            Val::Standard(cel::Value::Bytes(bytes)) => self.charge_text(bytes.len()),
            Val::List(items) => items.iter().try_for_each(|item| self.descend(item, depth + 1)),
            Val::Map(entries) => entries.iter().try_for_each(|(key, item)| {
                self.descend(&key.to_val(), depth)?;
                self.descend(item, depth + 1)
            }),
            Val::Optional(Some(inner)) => self.descend(inner, depth + 1),
            _ => Ok(()),
        }
    }
}
