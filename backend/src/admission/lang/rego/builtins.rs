//! The functions that a rewritten module calls: regorus's own under the meter, those of OPA's that it lacks, and
//! those that the rewriting adds.

use std::collections::BTreeSet;

use regorus::unstable::{ArithOp, BUILTINS, Expr, ExprRef, Span, numbers, sets};
use regorus::{Engine, Source, Value};

use super::meter::{BYTES_PER_STEP, STEPS_PER_CALL, Stop, charge, items, read, stop, weigh};
use super::rewrite::PREFIX;
use super::terms::arithmetic;
use super::{cause, glob};
use crate::admission::lang::cel::go_regex;

const ADDED: [(&str, u8); 9] = [
    ("step", 1),
    ("pass", 1),
    ("read", 1),
    ("made", 1),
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
struct Nowhere(Span, ExprRef);

impl Nowhere {
    fn new() -> Result<Self, String> {
        let source = Source::from_contents(String::new(), "_".to_owned()).map_err(cause)?;
        let span = Span { source, line: 1, col: 1, start: 0, end: 1 };
        Ok(Self(span.clone(), ExprRef::new(Expr::Null { span, value: Value::Null, eidx: 0 })))
    }
}

/// The number of arguments, if there is such a function.
pub fn arity(name: &str) -> Option<u8> {
    let listed = SUPPLIED.iter().chain(&REFUSED).find(|(listed, _)| *listed == name).map(|(_, arity)| *arity);
    listed.or(BUILTINS.get(name).map(|(_, arity)| *arity))
}

/// Calls a built-in function under the meter.
pub fn call(name: &str, arguments: &[Value]) -> Result<Value, Stop> {
    builtin(name, arguments, &Nowhere::new().map_err(stop)?)
}

/// Applies an arithmetic operator, `|` or `&` under the meter.
pub fn apply_operator(symbol: &str, left: &Value, right: &Value) -> Result<Value, Stop> {
    added("operate", &[symbol.into(), left.clone(), right.clone()], &Nowhere::new().map_err(stop)?)
}

pub fn install(engine: &mut Engine, called: BTreeSet<&str>) -> Result<(), String> {
    let nowhere = Nowhere::new()?;
    // regorus plans its loops around `walk`, whose argument the rewriting has weighed.
    let known =
        called.into_iter().filter(|name| *name != "walk").filter_map(|name| Some((name.to_owned(), arity(name)?)));
    for (name, arity) in known.chain(ADDED.map(|(name, arity)| (format!("{PREFIX}{name}"), arity))) {
        let (own, nowhere) = (name.clone(), nowhere.clone());
        let function = move |arguments: Vec<Value>| {
            charge(STEPS_PER_CALL)?;
            Ok(match own.strip_prefix(PREFIX) {
                Some(name) => added(name, &arguments, &nowhere)?,
                None => builtin(&own, &arguments, &nowhere)?,
            })
        };
        engine.add_extension(name, arity, Box::new(function)).map_err(cause)?;
    }
    Ok(())
}

fn added(name: &str, arguments: &[Value], nowhere: &Nowhere) -> Result<Value, Stop> {
    match (name, arguments) {
        ("pass", [value]) => Ok(value.clone()),
        ("read", [value]) => read(value).map(|()| value.clone()),
        ("made", [value]) => weigh(value).map(|_| value.clone()),
        ("each" | "keys", [collection]) => {
            charge(items(collection).count() * STEPS_PER_CALL)?;
            items(collection).filter(|_| name == "each").try_for_each(read).map(|()| collection.clone())
        }
        ("member", [value, collection]) => {
            charge(items(collection).count())?;
            let found = items(collection).any(|item| item == value);
            items(collection).filter(|_| !found).try_for_each(read).map(|()| found.into())
        }
        ("entry", [key, value, collection]) => read(&collection[key]).map(|()| (collection[key] == *value).into()),
        ("operate", [Value::String(symbol), a, b]) => {
            let (Nowhere(span, expr), a, b) = (nowhere, a.clone(), b.clone());
            charge(items(&a).count() + items(&b).count())?;
            let operators = [ArithOp::Add, ArithOp::Sub, ArithOp::Mul, ArithOp::Div, ArithOp::Mod];
            let result = match (&**symbol, &a, operators.iter().find(|operator| arithmetic(operator) == &**symbol)) {
                ("-", Value::Set(_), _) => sets::difference(expr, expr, a, b),
                (_, _, Some(operator)) => numbers::arithmetic_operation(span, operator, expr, expr, a, b, false),
                ("|", _, _) => sets::union(expr, expr, a, b),
                _ => sets::intersection(expr, expr, a, b),
            };
            let result = result.unwrap_or(Value::Undefined);
            weigh(&result).map(|_| result)
        }
        _ => Ok(true.into()),
    }
}

fn builtin(name: &str, arguments: &[Value], nowhere: &Nowhere) -> Result<Value, Stop> {
    if REFUSED.iter().any(|(refused, _)| *refused == name) {
        return Err(stop(format!("it calls `{name}`, which is not evaluated here")));
    }
    // These only look at a value, or pick a part of it.
    let glances = name.starts_with("is_") || ["count", "object.get", "type_name"].contains(&name);
    if !glances {
        let weight = arguments.iter().map(weigh).sum::<Result<usize, Stop>>()?;
        let lists = arguments.iter().filter(|argument| !matches!(argument, Value::Object(_)));
        lists.flat_map(items).try_for_each(read)?;
        charge(growth(name, arguments, weight))?;
    }
    let result = match supplied(name, arguments) {
        Some(result) => result?,
        None => regorus_call(name, arguments, nowhere)?,
    };
    if !glances {
        weigh(&result)?;
    }
    read(&result).map(|()| result)
}

/// In OPA a built-in function that fails is undefined. But regorus also fails at some things that OPA can do.
fn regorus_call(name: &str, arguments: &[Value], Nowhere(span, expr): &Nowhere) -> Result<Value, Stop> {
    let name = if name == "net.cidr_overlap" { "net.cidr_contains" } else { name };
    let Some((function, _)) = BUILTINS.get(name) else { return Ok(Value::Undefined) };
    function(span, &vec![expr.clone(); arguments.len()], arguments, true).or_else(|error| match arguments {
        // Go's `sprintf` always gives some text, with its complaint in it.
        [Value::String(format), values @ Value::Array(_)] if name == "sprintf" => {
            Ok(format!("{format} {values}").into())
        }
        _ if ["glob.", "regex.", "time."].iter().any(|family| name.starts_with(family)) => {
            let message = cause(error);
            if message.contains("expects") { Ok(Value::Undefined) } else { Err(stop(format!("`{name}`: {message}"))) }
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

/// Whether regorus would build a number of thousands of digits from the text.
pub fn is_huge_number(text: &str) -> bool {
    let exponent = text.split_once(['e', 'E']).and_then(|(_, after)| {
        after.replace(['_', '+', '-'], "").trim_end_matches(|last: char| !last.is_ascii_digit()).parse::<u32>().ok()
    });
    text.bytes().filter(u8::is_ascii_digit).count() > 400 || exponent.is_some_and(|exponent| exponent > 400)
}

/// The steps that a function pays beforehand, if it can give far more than it is given or take far longer.
fn growth(name: &str, arguments: &[Value], weight: usize) -> usize {
    let bytes = |value: &Value| value.as_string().map_or(0, |text| text.len());
    let number = |value: &Value| value.as_f64().unwrap_or(if value.as_number().is_ok() { f64::MAX } else { 0.0 });
    let product = |a: usize, b: usize| a.saturating_mul(b) / BYTES_PER_STEP;
    match (name, arguments) {
        ("numbers.range" | "numbers.range_step", [from, to, step @ ..]) => {
            ((number(to) - number(from)).abs() / step.first().map_or(1.0, number).max(1.0)) as usize
        }
        ("bits.lsh", [_, shift]) => number(shift) as usize,
        ("to_number" | "units.parse" | "units.parse_bytes", [Value::String(text)]) if is_huge_number(text) => {
            usize::MAX
        }
        ("concat", [separator, list]) => product(bytes(separator), items(list).count()),
        ("replace", [text, _, new]) => product(bytes(text) + 1, bytes(new)),
        ("strings.replace_n", [pairs, text]) => {
            // Each replacement may be replaced in its turn.
            let factors = pairs.as_object().into_iter().flat_map(|pairs| pairs.iter());
            let factors =
                factors.map(|(old, new)| bytes(new).div_ceil(bytes(old).max(1)) + usize::from(bytes(old) == 0));
            factors.fold(bytes(text) + 1, |size, factor| size.saturating_mul(factor.max(1))) / BYTES_PER_STEP
        }
        ("split" | "indexof_n", [text, part]) => bytes(text) / bytes(part).max(1),
        ("sprintf", [Value::String(format), _]) => {
            let widths = format.split('%').skip(1).map(|verb| {
                let flags = verb.split(|next: char| next.is_ascii_alphabetic()).next().unwrap_or_default();
                let numbers = flags.split(|next: char| !next.is_ascii_digit()).filter_map(|run| run.parse().ok());
                let width = if flags.contains('*') { 1_000_000 } else { numbers.max().unwrap_or(0) };
                width / BYTES_PER_STEP + if flags.contains('[') { weight } else { 0 }
            });
            widths.fold(0, usize::saturating_add)
        }
        ("json.patch", [_, operations]) => {
            let copies = items(operations).filter(|operation| operation["op"] == "copy".into()).count();
            weight.saturating_mul(items(operations).count().saturating_add(1 << copies.min(40)))
        }
        ("json.marshal_with_options", [_, options]) => weight.saturating_mul(items(options).map(bytes).sum()),
        ("re_match" | "regex.match", [pattern, text]) => product(bytes(text) + 100, bytes(pattern)) / 4,
        ("regex.replace", [text, pattern, new]) => 500 + product(bytes(text) + 1, bytes(pattern) + bytes(new)),
        ("strings.any_prefix_match" | "strings.any_suffix_match", [texts, _]) => product(items(texts).count(), weight),
        _ if name.starts_with("regex.") || name.starts_with("glob.") => 500 + weight.saturating_mul(weight),
        _ => 0,
    }
}
