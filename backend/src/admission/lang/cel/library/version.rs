//! Semantic versions.

use std::rc::Rc;

use semver::Version;

use super::quantity::comparison;
use crate::admission::lang::cel::error::EvalError;
use crate::admission::lang::cel::value::{Evaluated, Val};

pub fn call(name: &str, values: &[Val]) -> Option<Evaluated> {
    let number = |number: u64| Ok(Val::Int(number.try_into().unwrap_or(i64::MAX)));
    let parsed = match (name, values) {
        ("semver" | "isSemver", [Val::Text(text)] | [Val::Text(text), Val::Bool(false)]) => Version::parse(text),
        ("semver" | "isSemver", [Val::Text(text), Val::Bool(true)]) => Version::parse(&normalized(text)),
        ("major", [Val::Version(version)]) => return Some(number(version.major)),
        ("minor", [Val::Version(version)]) => return Some(number(version.minor)),
        ("patch", [Val::Version(version)]) => return Some(number(version.patch)),
        (_, [Val::Version(a), Val::Version(b)]) => return comparison(name, a.cmp_precedence(b)),
        _ => return None,
    };
    Some(match parsed {
        _ if name == "isSemver" => Ok(Val::Bool(parsed.is_ok())),
        Ok(version) => Ok(Val::Version(Rc::new(version))),
        Err(error) => Err(EvalError::Runtime(format!("not a semantic version: {error}"))),
    })
}

/// Drops a leading `v` and leading zeros, and fills in a missing minor or patch number.
fn normalized(text: &str) -> String {
    let parts = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').chain(["0"; 2]).take(3).map(|part| {
        let bare = part.trim_start_matches('0');
        let lost_its_number = bare != part && !bare.starts_with(|first: char| first.is_ascii_digit());
        format!("{}{bare}", if lost_its_number { "0" } else { "" })
    });
    parts.collect::<Vec<_>>().join(".")
}
