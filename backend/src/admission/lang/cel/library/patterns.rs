//! `matches`, `find` and `findAll`.

use crate::admission::lang::cel::budget::Budget;
use crate::admission::lang::cel::error::EvalError;
use crate::admission::lang::cel::re2::go_regex;
use crate::admission::lang::cel::value::{Evaluated, Val};

pub fn call(name: &str, values: &[Val], budget: &mut Budget) -> Option<Evaluated> {
    let (text, pattern, limit) = match (name, values) {
        ("matches" | "find" | "findAll", [Val::Text(text), Val::Text(pattern)]) => (text, pattern, -1),
        ("findAll", [Val::Text(text), Val::Text(pattern), Val::Int(limit)]) => (text, pattern, *limit),
        _ => return None,
    };
    let mut search = || {
        budget.charge_search(pattern, text)?;
        // Go may accept a pattern that is refused here.
        let regex = go_regex(pattern).map_err(EvalError::Unknown)?;
        match name {
            "matches" => Ok(Val::Bool(regex.is_match(text))),
            "find" => Ok(Val::text(regex.find(text).map_or("", |found| found.as_str()))),
            _ => {
                let all = regex.find_iter(text).take(limit.try_into().unwrap_or(usize::MAX));
                // Each search may read all of the text that is left.
                let all = all.map(|found| budget.charge(1 + text.len() / 100).map(|()| Val::text(found.as_str())));
                all.collect::<Evaluated<_>>().map(Val::List)
            }
        }
    };
    Some(search())
}
