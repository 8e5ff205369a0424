//! Counts the work of the evaluation that runs on this thread, and stops it at a bound or at a value that is not known.

use std::cell::RefCell;

use regorus::Value;

use crate::admission::lang::step_budget;
use crate::redact::MARKER;

/// A step is one value that is made or passed to a function, or ten bytes of text. So they bound memory too.
const MAX_STEPS: usize = 2_000_000;
pub const STEPS_PER_CALL: usize = 25;
pub const BYTES_PER_STEP: usize = 10;
const MAX_DEPTH: usize = 60;
const MAX_DIGITS: usize = 400;
/// Stands for the name and groups of a caller who is not known.
pub const UNKNOWN_CALLER: &str = "<someone>";

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Stop(String);

struct Meter {
    spent: usize,
    max_steps: usize,
    max_weight: Option<u64>,
    stopped: Option<Stop>,
}

impl Default for Meter {
    fn default() -> Self {
        Self { spent: 0, max_steps: MAX_STEPS, max_weight: None, stopped: None }
    }
}

thread_local! {
    /// regorus takes functions that borrow nothing, so they find the meter here.
    static METER: RefCell<Meter> = RefCell::default();
}

/// regorus goes on after some errors, so a stop decides the result whatever the work returns.
pub fn metered<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    METER.take();
    let result = work();
    let meter = METER.take();
    step_budget::record(meter.spent.min(meter.max_steps) as u64);
    meter.stopped.map_or(result, |stop| Err(stop.0))
}

/// Gives this evaluation fewer steps than usual.
pub fn limit_steps(max_steps: usize) {
    METER.with_borrow_mut(|meter| meter.max_steps = max_steps);
}

/// For the rest of this evaluation, [`weigh`] stops at a heavier value.
pub fn limit_weight(max_weight: u64) {
    METER.with_borrow_mut(|meter| meter.max_weight = Some(max_weight));
}

/// Runs a call whose failure does not end the evaluation, unless the steps have run out.
pub fn recovering<T>(call: impl FnOnce() -> Result<T, Stop>) -> Result<T, Stop> {
    charge(STEPS_PER_CALL)?;
    let result = call();
    METER.with_borrow_mut(|meter| {
        if meter.spent <= meter.max_steps {
            meter.stopped = None;
        }
    });
    result
}

pub fn stop(cause: impl Into<String>) -> Stop {
    METER.with_borrow_mut(|meter| meter.stopped.get_or_insert_with(|| Stop(cause.into())).clone())
}

pub fn charge(steps: usize) -> Result<(), Stop> {
    let over = METER.with_borrow_mut(|meter| {
        meter.spent = meter.spent.saturating_add(steps);
        meter.spent > meter.max_steps || meter.stopped.is_some()
    });
    if over { Err(stop(format!("it takes more than {MAX_STEPS} steps"))) } else { Ok(()) }
}

/// Charges for the whole of a value, and gives that weight. Parts are shared, so a value that took little to build can
/// be huge.
pub fn weigh(value: &Value) -> Result<usize, Stop> {
    let weight = weigh_at_depth(value, 0)?;
    if METER.with_borrow(|meter| meter.max_weight).is_some_and(|max_weight| weight as u64 > max_weight) {
        return Err(stop("it takes too many steps for values of this size"));
    }
    Ok(weight)
}

fn own_weight(value: &Value) -> usize {
    match value {
        Value::String(text) => 1 + text.len() / BYTES_PER_STEP,
        _ => 1,
    }
}

fn weigh_at_depth(value: &Value, depth: usize) -> Result<usize, Stop> {
    let own = own_weight(value);
    charge(own)?;
    let add = |weight: usize, inner: &Value| Ok(weight + weigh_at_depth(inner, depth + 1)?);
    match value {
        _ if depth > MAX_DEPTH => Err(stop(format!("a value nests more than {MAX_DEPTH} deep"))),
        Value::Number(number) if number.as_i64().is_none() && number.format_decimal().len() > MAX_DIGITS => {
            Err(stop("a number is too large"))
        }
        Value::Object(fields) => fields.iter().flat_map(|(key, field)| [key, field]).try_fold(own, add),
        _ => items(value).try_fold(own, add),
    }
}

/// The elements of an array or a set, or the values of an object.
pub fn items(value: &Value) -> Box<dyn Iterator<Item = &Value> + '_> {
    match value {
        Value::Array(items) => Box::new(items.iter()),
        Value::Set(items) => Box::new(items.iter()),
        Value::Object(fields) => Box::new(fields.values()),
        _ => Box::new(std::iter::empty()),
    }
}

/// Stops at a placeholder: a redacted value, or the name of a caller who is not known.
pub fn require_known(value: &Value) -> Result<(), Stop> {
    match value {
        Value::String(text) if &**text == UNKNOWN_CALLER => Err(stop("it depends on who sends the request")),
        Value::String(text) if text.contains(MARKER) => Err(stop("it reads a value that was redacted")),
        _ => Ok(()),
    }
}

/// Whether it is a string that [`require_known`] stops at.
pub fn is_placeholder(value: &Value) -> bool {
    matches!(value, Value::String(text) if &**text == UNKNOWN_CALLER || text.contains(MARKER))
}

/// Whether such a string is anywhere in it. That is assumed once the steps have run out.
pub fn has_placeholder(value: &Value) -> bool {
    charge(own_weight(value)).is_err() || is_placeholder(value) || items(value).any(has_placeholder)
}
