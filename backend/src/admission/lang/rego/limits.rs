//! Bounds what the meter cannot see: regorus's stack, and the work that it does between two calls of the meter.
//!
//! A loop whose expression is undefined calls no function, and a comparison costs as much as its operands weigh. So the
//! interpreter's own operations are limited too, and the more of them a policy needs, the smaller its values must be.

use std::num::NonZeroU32;
use std::time::Duration;

use regorus::utils::limits::ExecutionTimerConfig;
use regorus::{Engine, LimitError, Value};

use super::error::message;
use super::meter;
use crate::admission::lang::step_budget;

/// regorus's parser and interpreter recurse, and stop at a depth that fits in this many bytes.
const STACK: usize = 48 << 20;

pub const MAX_OPERATIONS: u32 = 1 << 22;
/// regorus tells only whether it reached a limit. Trying larger ones in turn shows roughly how much work it did.
const OPERATION_LIMITS: [u32; 3] = [1 << 14, 1 << 18, MAX_OPERATIONS];
/// The most that the operations, times the weight of the heaviest value, may come to.
const MAX_COMPARISON_WORK: u64 = 1 << 34;

pub fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK, STACK, work)
}

/// regorus has a timer but no counter. It looks at the timer once in so many operations, so a timer that has already
/// expired stops it after exactly that many, however fast the machine is.
pub fn limit_operations(engine: &mut Engine, operations: u32) {
    let check_interval = NonZeroU32::new(operations).unwrap_or(NonZeroU32::MIN);
    engine.set_execution_timer_config(ExecutionTimerConfig { limit: Duration::ZERO, check_interval });
}

/// The rule's value. The error is why that is unknown.
pub fn evaluate(engine: &Engine, rule: &str, input: &Value) -> Result<Value, String> {
    for (attempt, operations) in OPERATION_LIMITS.into_iter().enumerate() {
        let result = meter::metered(|| {
            meter::limit_weight(MAX_COMPARISON_WORK / u64::from(operations));
            if attempt > 0 {
                meter::weigh(input).map_err(message)?;
            }
            evaluate_within(engine, rule, input, operations)
        });
        match result? {
            Some(value) => return Ok(value),
            None => step_budget::record(operations.into()),
        }
    }
    Err(format!("it takes more than {MAX_OPERATIONS} steps of the interpreter"))
}

/// Absent if that many operations are not enough.
fn evaluate_within(engine: &Engine, rule: &str, input: &Value, operations: u32) -> Result<Option<Value>, String> {
    let mut engine = engine.clone();
    limit_operations(&mut engine, operations);
    engine.set_input(input.clone());
    match engine.eval_rule(rule.to_owned()) {
        Ok(value) => meter::weigh(&value).map(|_| Some(value)).map_err(message),
        Err(error) if matches!(error.downcast_ref(), Some(LimitError::TimeLimitExceeded { .. })) => Ok(None),
        Err(error) => Err(message(error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = r#"package test
default size := "none"
size := "small" if count(input.items) < 2 else := "large" if input.items[_] == 3
default double(_) := 0
double(n) := n * 2 if n > 1
evens contains n if { some n in input.items; not is_odd(n) }
is_odd(n) if n % 2 == 1
by_index[i] := double(n) if n := input.items[i]
all_positive if every n in input.items { n > 0 }
result := [size, evens, by_index, all_positive, nested, found, first] if {
    nested := {n: [m | some m in input.items; m < n] | some n in evens}
    found := {path | walk(input, [path, 2])}
    [first, _] = [size, 1] with input as {"items": [1]}
}
"#;

    /// The limit's error is raised only once, so a place in regorus that ignored it would give a wrong value.
    #[test]
    fn a_limit_stops_the_evaluation_wherever_it_is_reached() {
        let mut engine = Engine::new();
        engine.add_policy(String::new(), MODULE.to_owned()).unwrap();
        let input = serde_json::json!({"items": [1, 2, 3]}).into();
        let within = |operations| meter::metered(|| evaluate_within(&engine, "data.test.result", &input, operations));
        let expected = within(MAX_OPERATIONS).unwrap().unwrap();
        let first_result =
            (1..10_000).map(|operations| (operations, within(operations))).find(|(_, result)| *result != Ok(None));
        let (operations, result) = first_result.unwrap();
        assert_eq!(result, Ok(Some(expected)), "after {operations} operations");
        assert!(operations > 100);
        assert!((operations..operations + 50).all(|operations| within(operations) == result));
    }
}
