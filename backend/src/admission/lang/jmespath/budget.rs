//! The bounds on one policy's evaluation of one request.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use regex::Regex;
use rustc_hash::FxHashSet;
use serde_json::Value;

use super::error::{EvalError, EvalResult, MAX_STEPS};
use super::wildcard;
use crate::admission::lang::cel::go_regex;
use crate::admission::lang::step_budget;

const MAX_DEPTH: usize = 200;
/// Reading or copying this much text is one step.
const BYTES_PER_STEP: usize = 16;
const REGEX_STEPS: usize = 10_000;

/// Whatever is built is paid for first, so the steps bound memory too.
#[derive(Default)]
pub struct Budget {
    steps: Cell<usize>,
    depth: Cell<usize>,
    regexes: RefCell<FxHashSet<String>>,
}

impl Drop for Budget {
    fn drop(&mut self) {
        step_budget::record(self.steps.get().min(MAX_STEPS) as u64);
    }
}

impl Budget {
    pub fn spend(&self, steps: usize) -> EvalResult<()> {
        self.steps.set(self.steps.get().saturating_add(steps));
        if self.steps.get() > MAX_STEPS { Err(EvalError::Exhausted) } else { Ok(()) }
    }

    pub fn spend_bytes(&self, bytes: usize) -> EvalResult<()> {
        self.spend(1 + bytes / BYTES_PER_STEP)
    }

    /// Pays for reading or copying the whole value.
    pub fn charge_for(&self, value: &Value) -> EvalResult<()> {
        match value {
            Value::String(text) => self.spend_bytes(text.len()),
            Value::Array(items) => self.nested(|| items.iter().try_for_each(|item| self.charge_for(item))),
            Value::Object(fields) => self.nested(|| {
                self.spend(8)?;
                fields
                    .iter()
                    .try_for_each(|(key, field)| self.spend_bytes(key.len()).and_then(|()| self.charge_for(field)))
            }),
            _ => self.spend(1),
        }
    }

    pub fn copy(&self, value: &Value) -> EvalResult<Value> {
        self.charge_for(value).map(|()| value.clone())
    }

    pub fn nested<T>(&self, work: impl FnOnce() -> EvalResult<T>) -> EvalResult<T> {
        self.spend(1)?;
        if self.depth.get() >= MAX_DEPTH {
            return Err(EvalError::Unknown(format!("it nests more than {MAX_DEPTH} deep")));
        }
        self.depth.update(|depth| depth + 1);
        let result = work();
        self.depth.update(|depth| depth - 1);
        result
    }

    pub fn wildcard(&self, pattern: &str, text: &str) -> EvalResult<bool> {
        let passes = if wildcard::has_wildcard(pattern) { text.len().max(1) } else { 1 };
        self.spend_bytes(pattern.len().saturating_mul(passes))?;
        Ok(wildcard::matches(pattern, text))
    }

    /// Compiles the pattern, and pays for searching the text with it.
    pub fn regex(&self, pattern: &str, text: &str) -> EvalResult<Arc<Regex>> {
        self.spend_bytes(pattern.len().saturating_mul(text.len().max(BYTES_PER_STEP)))?;
        if self.regexes.borrow_mut().insert(pattern.to_owned()) {
            self.spend(REGEX_STEPS)?;
        }
        go_regex(pattern).map_err(EvalError::Unknown)
    }
}
