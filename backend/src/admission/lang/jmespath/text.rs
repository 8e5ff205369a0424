//! The functions that Kyverno adds for text, versions and times.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::budget::Budget;
use super::duration;
use super::error::{EvalError, EvalResult, invalid_arguments};
use super::image::Image;
use super::path::clean_path;
use super::variables::Variables;

pub fn scalar_to_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub fn call(name: &str, arguments: &[Value], variables: &dyn Variables) -> EvalResult<Value> {
    let budget = variables.budget();
    let takes_numbers = name.starts_with("regex_") || matches!(name, "pattern_match" | "replace" | "truncate");
    let read = |argument: &Value| {
        let is_accepted = argument.is_string() || (takes_numbers && argument.is_number());
        if is_accepted { scalar_to_text(argument) } else { None }
    };
    let texts = arguments.iter().map(read).collect::<Option<Vec<_>>>().ok_or_else(|| invalid_arguments(name))?;
    let count = |text: &str| text.parse::<f64>().map_err(|_| invalid_arguments(name));
    Ok(match (name, texts.iter().map(String::as_str).collect::<Vec<_>>().as_slice()) {
        ("compare", [left, right]) => (left.cmp(right) as i8).into(),
        ("equal_fold", [left, right]) => (left.to_lowercase() == right.to_lowercase()).into(),
        ("to_upper", [text]) => text.to_uppercase().into(),
        ("to_lower", [text]) => text.to_lowercase().into(),
        ("trim", [text, cut]) => {
            budget.spend_bytes(text.len().saturating_mul(cut.len()))?;
            text.trim_matches(|character| cut.contains(character)).into()
        }
        ("trim_prefix", [text, prefix]) => text.strip_prefix(prefix).unwrap_or(text).into(),
        ("truncate", [text, length]) => text.chars().take(count(length)? as usize).collect::<String>().into(),
        ("split", [text, separator]) => {
            budget.spend(text.matches(separator).count())?;
            text.split(separator).filter(|part| !separator.is_empty() || !part.is_empty()).collect()
        }
        ("replace_all", [text, old, new]) => replace(budget, text, old, new, -1.0)?,
        ("replace", [text, old, new, times]) => replace(budget, text, old, new, count(times)?)?,
        ("regex_match", [pattern, text]) => budget.regex(pattern, text)?.is_match(text).into(),
        ("regex_replace_all" | "regex_replace_all_literal", [pattern, text, new]) => {
            let regex = budget.regex(pattern, text)?;
            // Finding each match may read the rest of the text, and each `$` may copy the whole match.
            regex
                .find_iter(text)
                .try_for_each(|found| budget.spend_bytes(text.len() + new.len().saturating_mul(found.len() + 1)))?;
            match name {
                "regex_replace_all" => regex.replace_all(text, *new).into(),
                _ => regex.replace_all(text, regex::NoExpand(new)).into(),
            }
        }
        ("pattern_match", [pattern, text]) => budget.wildcard(pattern, text)?.into(),
        ("to_boolean", [text]) => text.to_lowercase().parse::<bool>().map_err(|_| invalid_arguments(name))?.into(),
        ("base64_encode", [text]) => BASE64_STANDARD.encode(text).into(),
        ("base64_decode", [text]) => {
            let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).map_err(|_| invalid_arguments(name))?;
            String::from_utf8_lossy(&bytes).into()
        }
        ("sha256", [text]) => Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(),
        ("path_canonicalize", [path]) => clean_path(path).into(),
        ("parse_json", [text]) => {
            budget.spend(text.len()).and_then(|()| serde_json::from_str(text).map_err(EvalError::error))?
        }
        ("parse_yaml", [text]) => parse_yaml(budget, text)?,
        ("image_normalize", [image]) => Image::parse(image, variables.default_registry()).reference().into(),
        ("semver_compare", [version, range]) => in_range(version, range)?.into(),
        ("time_since", ["", start, end]) | ("time_diff", [start, end]) if !end.is_empty() => {
            duration::print(time(end)?.duration_since(time(start)?).as_nanos()).into()
        }
        ("time_before", [left, right]) => (time(left)? < time(right)?).into(),
        ("time_after", [left, right]) => (time(left)? > time(right)?).into(),
        ("time_between", [moment, start, end]) => (time(start)? < time(moment)? && time(moment)? < time(end)?).into(),
        ("time_utc", [moment]) => format!("{:.0}", time(moment)?).into(),
        ("time_add", [moment, length]) if moment.ends_with('Z') => {
            let nanos = duration::parse(length).and_then(|nanos| i64::try_from(nanos).ok());
            let length = SignedDuration::from_nanos(nanos.ok_or_else(|| invalid_arguments(name))?);
            format!("{:.0}", time(moment)?.checked_add(length).map_err(EvalError::error)?).into()
        }
        ("time_now" | "time_now_utc", _) | ("time_since", [_, _, ""]) => {
            return Err(EvalError::Unknown(format!("`{name}` reads the clock")));
        }
        _ => return Err(EvalError::Unknown(format!("this call of `{name}` is not evaluated"))),
    })
}

/// A negative number of times is no limit.
fn replace(budget: &Budget, text: &str, old: &str, new: &str, times: f64) -> EvalResult<Value> {
    budget.spend_bytes(text.matches(old).count().saturating_mul(new.len()))?;
    Ok(text.replacen(old, new, if times < 0.0 { usize::MAX } else { times as usize }).into())
}

/// The parser's own budget refuses aliases that multiply.
pub fn parse_yaml(budget: &Budget, text: &str) -> EvalResult<Value> {
    budget.spend(text.len().saturating_mul(4))?;
    let value = serde_saphyr::from_str(text).map_err(|_| EvalError::unknown("it reads text that is not plain YAML"))?;
    budget.charge_for(&value).map(|()| value)
}

fn time(text: &str) -> EvalResult<Timestamp> {
    text.parse().map_err(EvalError::error)
}

/// A range is comparisons that must all hold, with `||` between alternatives. An unreadable version counts as 0.0.0.
fn in_range(version: &str, range: &str) -> EvalResult<bool> {
    let version = semver::Version::parse(version).unwrap_or(semver::Version::new(0, 0, 0));
    let unread = || EvalError::Unknown(format!("the version range `{range}` is not evaluated"));
    let holds = |comparison: &str| {
        let (operator, bound) = comparison.split_at(comparison.find(|c: char| c.is_ascii_digit()).ok_or_else(unread)?);
        // A bound such as `1.2.x` stands for all the versions that begin so.
        let mut compared = version.clone();
        let open = bound.matches(".x").count();
        if open > 0 {
            compared = semver::Version::new(version.major, if open > 1 { 0 } else { version.minor }, 0);
        }
        let order = compared.cmp_precedence(&semver::Version::parse(&bound.replace(".x", ".0")).map_err(|_| unread())?);
        match operator {
            "" | "=" | "==" => Ok(order.is_eq()),
            "!" | "!=" => Ok(order.is_ne()),
            "<" => Ok(order.is_lt()),
            "<=" => Ok(order.is_le()),
            ">" => Ok(order.is_gt()),
            ">=" => Ok(order.is_ge()),
            _ => Err(unread()),
        }
    };
    let joined = range.replace("> ", ">").replace("< ", "<").replace("= ", "=");
    let all_hold = |part: &str| part.split_whitespace().try_fold(true, |all, one| holds(one).map(|holds| all && holds));
    joined.split("||").try_fold(false, |any, part| Ok(all_hold(part)? || any))
}
