//! The functions that can be followed when an argument is not known.

use serde_json::Value;

use super::evaluated::Evaluated;
use super::types::{JsonType, has_type, is_free_text, type_of};
use super::values::{SOLVER_STEPS, items, null};
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::functions;
use crate::admission::lang::jmespath::variables::Variables;
use crate::admission::partial::{Example, Formula, List, Partial, Pattern, example};

/// The case of a free text is converted only if its domain has no more words than this.
const MAX_WORDS: usize = 2;

pub fn call(name: &str, arguments: &[Partial], variables: &dyn Variables) -> Evaluated {
    if let Err(error) = variables.budget().spend(8 * arguments.len()) {
        return error.into();
    }
    for (place, argument) in arguments.iter().enumerate() {
        let call_with = |replacement: Partial| {
            let mut arguments = arguments.to_vec();
            arguments[place] = replacement;
            variables.budget().nested(|| Ok(call(name, &arguments, variables))).unwrap_or_else(Evaluated::from)
        };
        match argument {
            Partial::Absent => return call_with(null()),
            Partial::Either(condition, then, otherwise) => {
                return Evaluated::either(condition, call_with((**then).clone()), call_with((**otherwise).clone()));
            }
            Partial::Bool(condition) => {
                let [then, otherwise] = [true, false].map(|truth| call_with(Value::Bool(truth).into()));
                return Evaluated::either(condition, then, otherwise);
            }
            _ => {}
        }
    }
    if let Some(known) = arguments.iter().map(Partial::known).collect::<Option<Vec<&Value>>>() {
        let copies: Result<Vec<Value>, _> = known.into_iter().map(|value| variables.budget().copy(value)).collect();
        return copies.and_then(|copies| functions::call(name, &copies, variables)).into();
    }
    let followed = on_text(name, arguments, variables).or_else(|| on_collection(name, arguments));
    followed.unwrap_or_else(|| Evaluated::unknown_from(arguments))
}

/// One argument is a free text, and any other is a known one.
fn on_text(name: &str, arguments: &[Partial], variables: &dyn Variables) -> Option<Evaluated> {
    let place = arguments.iter().position(is_free_text)?;
    let text = &arguments[place];
    let operand = match arguments {
        [_] => return of_one_text(name, text, variables.budget()),
        [_, _] => arguments[1 - place].known()?.as_str()?,
        _ => return None,
    };
    let pattern = match (name, place) {
        ("starts_with", 0) => Pattern::prefix(operand),
        ("ends_with", 0) => Pattern::suffix(operand),
        ("contains", 0) => Pattern::substring(operand),
        ("pattern_match", 1) => Pattern::wildcard(operand),
        ("regex_match", 1) => Pattern::regex(variables.budget().regex(operand, "").ok()?.as_str()),
        ("equal_fold", _) => Pattern::regex(&format!("(?i)^{}$", regex::escape(operand))),
        _ => return None,
    };
    Some(Evaluated::new(text.matches(&pattern).into(), !text.is_present()))
}

fn of_one_text(name: &str, text: &Partial, budget: &Budget) -> Option<Evaluated> {
    let value = match name {
        "to_string" => return Some(text.or_else(Value::from("null").into()).into()),
        "to_upper" => with_case(text, str::to_ascii_uppercase, budget),
        "to_lower" => with_case(text, str::to_ascii_lowercase, budget),
        "length" => None,
        _ => return None,
    };
    Some(Evaluated::new(value.unwrap_or_else(|| Partial::unknown_from([text])), !text.is_present()))
}

/// Converts a text that is one of a few ASCII words in any case, as a capability is. Absent for any other.
fn with_case(text: &Partial, convert: fn(&str) -> String, budget: &Budget) -> Option<Partial> {
    let Partial::Free(field) = text else { return None };
    let mut tests = vec![(field.domain()?.clone(), true)];
    let mut words: Vec<(Pattern, Partial)> = Vec::new();
    while words.len() <= MAX_WORDS {
        budget.spend(SOLVER_STEPS).ok()?;
        match example(&tests) {
            Example::Found(word) if word.is_ascii() => {
                let in_any_case = Pattern::regex(&format!("^(?i-u:{})$", regex::escape(&word)));
                tests.push((in_any_case.clone(), false));
                words.push((in_any_case, Value::from(convert(&word)).into()));
            }
            Example::Impossible => {
                let (_, last) = words.pop()?;
                let choose = |others, (spellings, word)| Partial::either(text.matches(&spellings), word, others);
                return Some(words.into_iter().fold(last, choose));
            }
            Example::Found(_) | Example::Undecided => return None,
        }
    }
    None
}

fn on_collection(name: &str, arguments: &[Partial]) -> Option<Evaluated> {
    let needing =
        |argument: &Partial, wanted: JsonType, value: Partial| Some(Evaluated::new(value, !has_type(argument, wanted)));
    let is_a = |argument: &Partial, wanted: JsonType| match argument {
        Partial::Free(field) => type_of(field) == Some(wanted),
        _ => has_type(argument, wanted) == Formula::TRUE,
    };
    let keys = |map: &Partial| map.entries(&mut |key, _| key);
    match (name, arguments) {
        ("length", [list]) if is_a(list, JsonType::List) => needing(list, JsonType::List, items(list).length()),
        ("length", [map]) if is_a(map, JsonType::Map) => needing(map, JsonType::Map, keys(map).length()),
        ("contains", [list, wanted]) if is_a(list, JsonType::List) => {
            needing(list, JsonType::List, items(list).contains(wanted).into())
        }
        ("keys", [map]) => needing(map, JsonType::Map, keys(map).into()),
        ("values", [map]) => needing(map, JsonType::Map, map.entries(&mut |_, value| value).into()),
        ("to_array", [value]) => {
            let alone = List::of([value.clone()]).into();
            Some(Partial::either(has_type(value, JsonType::List), value.clone(), alone).into())
        }
        ("not_null", _) => Some(arguments.iter().rfold(null(), |later, argument| argument.or_else(later)).into()),
        ("label_match", [wanted, labels]) => {
            let wanted = wanted.known()?.as_object()?;
            if !wanted.values().all(Value::is_string) {
                return None;
            }
            let has_all = Formula::all(wanted.iter().map(|(key, value)| labels.get(key).equals(&value.clone().into())));
            needing(labels, JsonType::Map, has_all.into())
        }
        _ => None,
    }
}
