//! What one evaluation may spend, and the two ways in which it can fail.

use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::value::Val;
use crate::admission::lang::step_budget;

/// A step is one node of an expression, one value that a function is given, or ten bytes of text.
const STEPS: usize = 500_000;
const BYTES_PER_STEP: usize = 10;
/// How deep values may nest, and expressions with the variables that they use.
pub const DEPTH: usize = 200;
/// Only a backstop: the steps run out long before.
const TIME: Duration = Duration::from_secs(20);
const STEPS_PER_PATTERN: usize = 5_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The API server meets this error too.
    Error(String),
    /// The API server may have an answer, but there is none here.
    Gap(String),
}

pub type Evaluated<T = Val> = Result<T, Fault>;

impl Fault {
    pub fn no_overload(function: &str) -> Self {
        Self::Error(format!("no such overload: {function}"))
    }

    pub fn too_deep() -> Self {
        Self::Gap(format!("it nests more than {DEPTH} deep"))
    }

    /// Of two operands' faults a gap counts, since the missing value might have made the error harmless.
    pub fn or(self, other: Self) -> Self {
        if matches!((&self, &other), (Self::Error(_), Self::Gap(_))) { other } else { self }
    }
}

pub struct Meter {
    spent: usize,
    started: Instant,
    patterns: FxHashSet<String>,
}

impl Meter {
    pub fn new() -> Self {
        Self { spent: 0, started: Instant::now(), patterns: FxHashSet::default() }
    }

    pub fn is_exhausted(&self) -> bool {
        self.spent > STEPS
    }

    pub fn charge(&mut self, steps: usize) -> Evaluated<()> {
        step_budget::record(steps.min(STEPS.saturating_sub(self.spent)) as u64);
        let before = self.spent;
        self.spent = before.saturating_add(steps);
        if before / 1024 != self.spent / 1024 && self.started.elapsed() > TIME {
            self.spent = usize::MAX;
        }
        if self.is_exhausted() { Err(Fault::Gap(format!("it takes more than {STEPS} steps"))) } else { Ok(()) }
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

    /// Charges for the whole of a value, and gives that weight. Parts are shared, so a value that took little to build
    /// can be huge.
    pub fn weigh(&mut self, value: &Val) -> Evaluated<usize> {
        let before = self.spent;
        self.descend(value, 0)?;
        Ok(self.spent - before)
    }

    fn descend(&mut self, value: &Val, depth: usize) -> Evaluated<()> {
        if depth > DEPTH {
            return Err(Fault::too_deep());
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
