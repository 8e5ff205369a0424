//! The functions that a rewritten module calls: regorus's own under the meter, those of OPA's that it lacks, and
//! those that the rewriting adds.

use std::collections::BTreeSet;

use regorus::unstable::{ArithOp, BUILTINS, Expr, ExprRef, Span, numbers, sets};
use regorus::{Engine, Source, Value};

use super::cost::upfront_steps;
use super::error::message;
use super::glob;
use super::meter::{STEPS_PER_CALL, Stop, charge, items, require_known, stop, weigh};
use super::rewrite::PREFIX;
use super::syntax::arithmetic_symbol;
use crate::admission::lang::cel::go_regex;

/// The functions that the rewriting adds, with their arities.
const ADDED: [(&str, u8); 9] = [
    ("step", 1),
    ("pass", 1),
    ("read", 1),
    ("weigh", 1),
    ("each", 1),
    ("keys", 1),
    ("member", 2),
    ("entry", 3),
    ("operate", 3),
];
/// Rego v0's deprecated functions, and YAML.
const SUPPLIED: [(&str, u8); 8] = [
    ("all", 1),
    ("any", 1),
    ("cast_array", 1),
    ("cast_set", 1),
    ("net.cidr_overlap", 2),
    ("re_match", 2),
    ("set_diff", 2),
    ("yaml.unmarshal", 1),
];
/// These read the network, the clock or chance, or can take any time however small their arguments are.
const REFUSED: [(&str, u8); 7] = [
    ("graph.reachable_paths", 2),
    ("http.send", 1),
    ("net.cidr_expand", 1),
    ("net.lookup_ip_addr", 1),
    ("rand.intn", 2),
    ("time.now_ns", 0),
    ("uuid.rfc4122", 1),
];

/// regorus's functions want the source of their arguments, for their messages.
#[derive(Clone)]
struct DummySource {
    span: Span,
    expr: ExprRef,
}

impl DummySource {
    fn new() -> Result<Self, String> {
        let source = Source::from_contents(String::new(), "_".to_owned()).map_err(message)?;
        let span = Span { source, line: 1, col: 1, start: 0, end: 1 };
        let expr = ExprRef::new(Expr::Null { span: span.clone(), value: Value::Null, eidx: 0 });
        Ok(Self { span, expr })
    }
}

/// The number of arguments, if there is such a function.
pub fn arity(name: &str) -> Option<u8> {
    let listed = SUPPLIED.iter().chain(&REFUSED).find(|(listed, _)| *listed == name).map(|(_, arity)| *arity);
    listed.or(BUILTINS.get(name).map(|(_, arity)| *arity))
}

/// Calls a built-in function under the meter.
pub fn call(name: &str, arguments: &[Value]) -> Result<Value, Stop> {
    builtin(name, arguments, &DummySource::new().map_err(stop)?)
}

/// Applies an arithmetic operator, `|` or `&` under the meter.
pub fn apply_operator(symbol: &str, left: &Value, right: &Value) -> Result<Value, Stop> {
    operate(symbol, left, right, &DummySource::new().map_err(stop)?)
}

pub fn install(engine: &mut Engine, called: BTreeSet<&str>) -> Result<(), String> {
    let dummy = DummySource::new()?;
    // regorus plans its loops around `walk`, whose argument the rewriting has weighed.
    let known =
        called.into_iter().filter(|name| *name != "walk").filter_map(|name| Some((name.to_owned(), arity(name)?)));
    for (name, arity) in known.chain(ADDED.map(|(name, arity)| (format!("{PREFIX}{name}"), arity))) {
        let registered_name = name.clone();
        let dummy = dummy.clone();
        let function = move |arguments: Vec<Value>| {
            charge(STEPS_PER_CALL)?;
            Ok(match registered_name.strip_prefix(PREFIX) {
                Some(name) => added(name, &arguments, &dummy)?,
                None => builtin(&registered_name, &arguments, &dummy)?,
            })
        };
        engine.add_extension(name, arity, Box::new(function)).map_err(message)?;
    }
    Ok(())
}

fn added(name: &str, arguments: &[Value], dummy: &DummySource) -> Result<Value, Stop> {
    match (name, arguments) {
        ("pass", [value]) => Ok(value.clone()),
        ("read", [value]) => require_known(value).map(|()| value.clone()),
        ("weigh", [value]) => weigh(value).map(|_| value.clone()),
        ("each" | "keys", [collection]) => {
            charge(items(collection).count() * STEPS_PER_CALL)?;
            if name == "each" {
                items(collection).try_for_each(require_known)?;
            }
            Ok(collection.clone())
        }
        ("member", [value, collection]) => {
            charge(items(collection).count())?;
            let found = items(collection).any(|item| item == value);
            // A redacted member might have been the one.
            if !found {
                items(collection).try_for_each(require_known)?;
            }
            Ok(found.into())
        }
        ("entry", [key, value, collection]) => {
            require_known(&collection[key]).map(|()| (collection[key] == *value).into())
        }
        ("operate", [Value::String(symbol), left, right]) => operate(symbol, left, right, dummy),
        _ => Ok(true.into()),
    }
}

fn operate(symbol: &str, left: &Value, right: &Value, DummySource { span, expr }: &DummySource) -> Result<Value, Stop> {
    charge(items(left).count() + items(right).count())?;
    let operators = [ArithOp::Add, ArithOp::Sub, ArithOp::Mul, ArithOp::Div, ArithOp::Mod];
    let operator = operators.iter().find(|operator| arithmetic_symbol(operator) == symbol);
    let result = match (symbol, left, operator) {
        ("-", Value::Set(_), _) => sets::difference(expr, expr, left.clone(), right.clone()),
        (_, _, Some(operator)) => {
            numbers::arithmetic_operation(span, operator, expr, expr, left.clone(), right.clone(), false)
        }
        ("|", _, _) => sets::union(expr, expr, left.clone(), right.clone()),
        _ => sets::intersection(expr, expr, left.clone(), right.clone()),
    };
    let result = result.unwrap_or(Value::Undefined);
    weigh(&result).map(|_| result)
}

fn builtin(name: &str, arguments: &[Value], dummy: &DummySource) -> Result<Value, Stop> {
    if REFUSED.iter().any(|(refused, _)| *refused == name) {
        return Err(stop(format!("it calls `{name}`, which is not evaluated here")));
    }
    // These only look at a value, or pick a part of it.
    let is_constant_time = name.starts_with("is_") || ["count", "object.get", "type_name"].contains(&name);
    if !is_constant_time {
        let weight = arguments.iter().map(weigh).sum::<Result<usize, Stop>>()?;
        let lists = arguments.iter().filter(|argument| !matches!(argument, Value::Object(_)));
        lists.flat_map(items).try_for_each(require_known)?;
        charge(upfront_steps(name, arguments, weight))?;
    }
    let result = match supplied(name, arguments) {
        Some(result) => result?,
        None => regorus_call(name, arguments, dummy)?,
    };
    if !is_constant_time {
        weigh(&result)?;
    }
    require_known(&result).map(|()| result)
}

/// In OPA a built-in function that fails is undefined. But regorus also fails at some things that OPA can do.
fn regorus_call(name: &str, arguments: &[Value], DummySource { span, expr }: &DummySource) -> Result<Value, Stop> {
    let name = if name == "net.cidr_overlap" { "net.cidr_contains" } else { name };
    let Some((function, _)) = BUILTINS.get(name) else { return Ok(Value::Undefined) };
    function(span, &vec![expr.clone(); arguments.len()], arguments, true).or_else(|error| match arguments {
        // Go's `sprintf` always gives some text, with its complaint in it.
        [Value::String(format), values @ Value::Array(_)] if name == "sprintf" => {
            Ok(format!("{format} {values}").into())
        }
        _ if ["glob.", "regex.", "time."].iter().any(|family| name.starts_with(family)) => {
            let reason = message(error);
            if reason.contains("expects") { Ok(Value::Undefined) } else { Err(stop(format!("`{name}`: {reason}"))) }
        }
        _ => Ok(Value::Undefined),
    })
}

fn supplied(name: &str, arguments: &[Value]) -> Option<Result<Value, Stop>> {
    let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).ok();
    let is_true = |item: &Value| *item == Value::Bool(true);
    Some(Ok(match (name, arguments) {
        ("all", [list @ (Value::Array(_) | Value::Set(_))]) => items(list).all(is_true).into(),
        ("any", [list @ (Value::Array(_) | Value::Set(_))]) => items(list).any(is_true).into(),
        ("cast_array", [list @ (Value::Array(_) | Value::Set(_))]) => items(list).cloned().collect::<Vec<_>>().into(),
        ("cast_set", [list @ (Value::Array(_) | Value::Set(_))]) => {
            items(list).cloned().collect::<BTreeSet<_>>().into()
        }
        ("set_diff", [Value::Set(a), Value::Set(b)]) => a.difference(b).into_value(),
        // regorus compiles a pattern anew for each call, and does not read it as Go does.
        ("re_match" | "regex.match", [Value::String(pattern), Value::String(text)]) => {
            return Some(go_regex(pattern).map(|regex| regex.is_match(text).into()).map_err(stop));
        }
        // regorus takes `**` for `*` unless it is a whole segment, and ignores the delimiter `:`.
        ("glob.match", [Value::String(pattern), delimiters, Value::String(text)]) => {
            go_regex(&glob::to_regex(pattern, delimiters)?).ok()?.is_match(text).into()
        }
        ("json.is_valid", [Value::String(text)]) => json(text).is_some().into(),
        ("json.unmarshal", [Value::String(text)]) => json(text).map_or(Value::Undefined, Value::from),
        ("yaml.unmarshal", [Value::String(text)]) => {
            serde_saphyr::from_str::<serde_json::Value>(text).map_or(Value::Undefined, Value::from)
        }
        _ => return None,
    }))
}
