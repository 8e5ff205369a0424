//! The bounds on one policy's judgement of one request, and what can cut that judgement short.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use regex::Regex;
use rustc_hash::FxHashSet;
use serde_json::Value;

use super::wildcard;
use crate::admission::lang::cel::go_regex;
use crate::admission::lang::step_budget;
use crate::redact::MARKER;

const STEPS: usize = 1_000_000;
const DEPTH: usize = 200;
/// Reading or copying this much text is one step.
const BYTES_PER_STEP: usize = 16;
const REGEX_STEPS: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A map lacks the key. Kyverno's JMESPath takes that for an error, which most of its operators forgive.
    Missing(String),
    /// Kyverno would report an error too.
    Error(String),
    /// Kyverno would know, but the snapshot does not tell.
    Unknown(String),
    /// The steps are spent, so nothing more can be found out.
    Exhausted,
}

pub type Attempt<T> = Result<T, Fault>;

impl Fault {
    pub fn error(cause: impl ToString) -> Self {
        Self::Error(cause.to_string())
    }

    pub fn unknown(cause: impl ToString) -> Self {
        Self::Unknown(cause.to_string())
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown(_) | Self::Exhausted)
    }

    /// The same fault, where a missing key is no longer forgiven.
    pub fn hardened(self) -> Self {
        if self.is_unknown() { self } else { Self::Error(self.cause()) }
    }

    pub fn cause(self) -> String {
        match self {
            Self::Missing(key) => format!("there is no key `{key}`"),
            Self::Error(cause) | Self::Unknown(cause) => cause,
            Self::Exhausted => format!("it takes more than {STEPS} steps"),
        }
    }
}

/// Refuses to let a verdict rest on text that the snapshot withholds.
pub fn disclosed(value: &Value) -> Attempt<()> {
    match value {
        Value::String(text) if text.contains(MARKER) => Err(Fault::unknown("it reads a value that was redacted")),
        Value::Array(items) => items.iter().try_for_each(disclosed),
        Value::Object(fields) => fields.values().try_for_each(disclosed),
        _ => Ok(()),
    }
}

/// Whatever is built is paid for first, so the steps bound memory too.
#[derive(Default)]
pub struct Meter {
    steps: Cell<usize>,
    depth: Cell<usize>,
    regexes: RefCell<FxHashSet<String>>,
}

impl Drop for Meter {
    fn drop(&mut self) {
        step_budget::record(self.steps.get().min(STEPS) as u64);
    }
}

impl Meter {
    pub fn spend(&self, steps: usize) -> Attempt<()> {
        self.steps.set(self.steps.get().saturating_add(steps));
        if self.steps.get() > STEPS { Err(Fault::Exhausted) } else { Ok(()) }
    }

    pub fn spend_bytes(&self, bytes: usize) -> Attempt<()> {
        self.spend(1 + bytes / BYTES_PER_STEP)
    }

    /// Pays for reading or copying the whole value.
    pub fn weigh(&self, value: &Value) -> Attempt<()> {
        match value {
            Value::String(text) => self.spend_bytes(text.len()),
            Value::Array(items) => self.nested(|| items.iter().try_for_each(|item| self.weigh(item))),
            Value::Object(fields) => self.nested(|| {
                self.spend(8)?;
                fields.iter().try_for_each(|(key, field)| self.spend_bytes(key.len()).and_then(|()| self.weigh(field)))
            }),
            _ => self.spend(1),
        }
    }

    pub fn copy(&self, value: &Value) -> Attempt<Value> {
        self.weigh(value).map(|()| value.clone())
    }

    pub fn nested<T>(&self, work: impl FnOnce() -> Attempt<T>) -> Attempt<T> {
        self.spend(1)?;
        if self.depth.get() >= DEPTH {
            return Err(Fault::Unknown(format!("it nests more than {DEPTH} deep")));
        }
        self.depth.update(|depth| depth + 1);
        let result = work();
        self.depth.update(|depth| depth - 1);
        result
    }

    pub fn wildcard(&self, pattern: &str, text: &str) -> Attempt<bool> {
        let passes = if wildcard::is_in(pattern) { text.len().max(1) } else { 1 };
        self.spend_bytes(pattern.len().saturating_mul(passes))?;
        Ok(wildcard::matches(pattern, text))
    }

    /// Compiles the pattern, and pays for searching the text with it.
    pub fn regex(&self, pattern: &str, text: &str) -> Attempt<Arc<Regex>> {
        self.spend_bytes(pattern.len().saturating_mul(text.len().max(BYTES_PER_STEP)))?;
        if self.regexes.borrow_mut().insert(pattern.to_owned()) {
            self.spend(REGEX_STEPS)?;
        }
        go_regex(pattern).map_err(Fault::Unknown)
    }
}

/// Whether any test holds. One that does settles it, even after one that is unknown.
pub fn any<T>(items: impl IntoIterator<Item = T>, mut test: impl FnMut(T) -> Attempt<bool>) -> Attempt<bool> {
    let mut doubt = None;
    for item in items {
        match test(item) {
            Ok(true) => return Ok(true),
            Ok(false) => {}
            Err(fault @ Fault::Unknown(_)) => doubt = doubt.or(Some(fault)),
            Err(fault) => return Err(doubt.unwrap_or(fault)),
        }
    }
    doubt.map_or(Ok(false), Err)
}

pub fn all<T>(items: impl IntoIterator<Item = T>, mut test: impl FnMut(T) -> Attempt<bool>) -> Attempt<bool> {
    any(items, |item| test(item).map(|holds| !holds)).map(|broken| !broken)
}
