//! Rego's built-in functions on terms. As in OPA, a call with an argument of the wrong type is undefined.

use regorus::Value;

use super::operators::{self, count, equals, has_text, lookup_in_each};
use super::term::{Alternative, Term, Type, any_passes, cause_of, is_defined};
use super::text::{Case, Position};
use crate::admission::lang::cel::go_regex;
use crate::admission::lang::rego::{builtins, glob, meter};
use crate::admission::partial::{Atom, Cause, Formula, Pattern};

/// These give a string whenever all their arguments are strings.
const STRING_FUNCTIONS: [&str; 10] = [
    "base64.encode",
    "lower",
    "replace",
    "trim",
    "trim_left",
    "trim_prefix",
    "trim_right",
    "trim_space",
    "trim_suffix",
    "upper",
];

pub fn call(name: &str, arguments: &[Term]) -> Vec<Alternative> {
    if let ("walk", [root]) = (name, arguments) {
        let mut nodes = Vec::new();
        walk(root.clone().always(), &[], &mut nodes);
        return nodes;
    }
    let mut cause = cause_of(arguments);
    if let Some(values) = arguments.iter().map(|argument| argument.known().cloned()).collect::<Option<Vec<_>>>() {
        match meter::recovering(|| builtins::call(name, &values)) {
            Ok(Value::Undefined) => return Vec::new(),
            Ok(result) => return vec![Term::from_value(&result).always()],
            Err(_) => cause = format!("the result of `{name}`").as_str().into(),
        }
    }
    let followed = string_test(name, arguments)
        .or_else(|| string_function(name, arguments, &cause).map(|result| vec![result]))
        .or_else(|| collection_function(name, arguments));
    followed.unwrap_or_else(|| vec![Alternative::unknown(cause)])
}

fn string_test(name: &str, arguments: &[Term]) -> Option<Vec<Alternative>> {
    let matches = |text: &Term, regex: &str| match text {
        Term::Field(field) => Some(Atom::Matches(field.clone(), Pattern::regex(go_regex(regex).ok()?.as_str())).into()),
        _ => None,
    };
    let (text, passes): (&Term, Formula) = match (name, arguments) {
        ("startswith", [text, part]) => (text, has_text(text, part.known_text()?, Position::Start)),
        ("endswith", [text, part]) => (text, has_text(text, part.known_text()?, Position::End)),
        ("contains", [text, part]) => (text, has_text(text, part.known_text()?, Position::Anywhere)),
        ("regex.match" | "re_match", [regex, text]) => (text, matches(text, regex.known_text()?)?),
        ("glob.match", [pattern, delimiters, text]) => {
            (text, matches(text, &glob::to_regex(pattern.known_text()?, delimiters.known()?)?)?)
        }
        ("strings.any_prefix_match", [texts, parts]) => return any_affix(texts, parts, Position::Start),
        ("strings.any_suffix_match", [texts, parts]) => return any_affix(texts, parts, Position::End),
        _ => return None,
    };
    Some(boolean(text.is(Type::String), passes))
}

/// The result of a test that is defined under a condition, and passes only if it is defined.
fn boolean(is_defined: Formula, passes: Formula) -> Vec<Alternative> {
    if is_defined == Formula::TRUE {
        return vec![Term::from(passes).always()];
    }
    // A statement drops the second alternative, which keeps the test of the type out of most formulas.
    vec![Term::from(Formula::TRUE).when(passes.clone()), Term::from(Formula::FALSE).when(is_defined.and(!passes))]
}

fn any_affix(texts: &Term, parts: &Term, position: Position) -> Option<Vec<Alternative>> {
    let is_list = |term: &Term| matches!(term.kind(), Some(Type::Array | Type::Set));
    let spread = |term: &Term| if is_list(term) { term.values() } else { vec![term.clone().always()] };
    parts.known()?;
    let parts = spread(parts);
    let parts: Vec<&str> = parts.iter().map(|part| part.term.known_text()).collect::<Option<_>>()?;
    meter::charge(parts.len().saturating_mul(spread(texts).len())).ok()?;
    let passes =
        any_passes(&spread(texts), |text| Formula::any(parts.iter().map(|part| has_text(text, part, position))));
    if is_list(texts) {
        return Some(vec![Term::from(passes).when(are_all_strings(texts))]);
    }
    let mut alternatives = boolean(texts.is(Type::String), passes);
    if texts.kind().is_none() {
        // It may be a list of strings instead.
        let if_not_text = (!texts.is(Type::String)).and(Formula::unknown(texts.cause()));
        alternatives.push(Term::Unknown(texts.cause()).when(if_not_text));
    }
    Some(alternatives)
}

fn are_all_strings(collection: &Term) -> Formula {
    !any_passes(&collection.values(), |value| !value.is(Type::String))
}

fn string_function(name: &str, arguments: &[Term], cause: &Cause) -> Option<Alternative> {
    let opaque = |is_empty: Formula| Term::OpaqueText { cause: cause.clone(), is_empty };
    let unknown = || Formula::unknown(cause.clone());
    match (name, arguments) {
        ("sprintf", [format, values]) => {
            let is_empty = if format.known_text().is_some_and(has_literal_text) { Formula::FALSE } else { unknown() };
            Some(opaque(is_empty).when(format.is(Type::String).and(values.is(Type::Array))))
        }
        ("concat", [separator, list]) if matches!(list.kind(), Some(Type::Array | Type::Set)) => {
            let all_empty = !any_passes(&list.values(), |value| !has_text(value, "", Position::Whole));
            // Empty items are still joined by separators.
            let is_empty = all_empty.and((!list.has_members()).or(unknown()));
            Some(opaque(is_empty).when(separator.is(Type::String).and(are_all_strings(list))))
        }
        ("json.marshal" | "type_name", [_]) => Some(opaque(Formula::FALSE).always()),
        _ => {
            let result = derived_text(name, arguments)
                .or_else(|| STRING_FUNCTIONS.contains(&name).then(|| opaque(unknown())))?;
            Some(result.when(Formula::all(arguments.iter().map(|argument| argument.is(Type::String)))))
        }
    }
}

fn derived_text(name: &str, arguments: &[Term]) -> Option<Term> {
    let (text, rest) = arguments.split_first()?;
    let text = text.derived_text()?;
    match (name, rest) {
        ("lower", []) => text.in_case(Case::Lower).map(Term::Text),
        ("upper", []) => text.in_case(Case::Upper).map(Term::Text),
        ("trim", [cutset]) => text.trim(cutset.known_text()?).map(Term::Text),
        ("split", [separator]) => text.split(separator.known_text()?).map(Term::Segments),
        _ => None,
    }
}

/// Whether a format has anything besides its verbs, each of which ends at a letter.
fn has_literal_text(format: &str) -> bool {
    let mut pieces = format.split('%');
    let follows_verb = |piece: &str| piece.split_once(char::is_alphabetic).is_some_and(|(_, rest)| !rest.is_empty());
    pieces.next().is_some_and(|first| !first.is_empty()) || pieces.any(follows_verb)
}

fn collection_function(name: &str, arguments: &[Term]) -> Option<Vec<Alternative>> {
    let is_true = |value: &Term| equals(value, &Formula::TRUE.into());
    let kinds: Vec<Option<Type>> = arguments.iter().map(Term::kind).collect();
    let result = match (name, arguments, &kinds[..]) {
        ("count", [text], [Some(Type::String)]) => Term::Unknown(text.cause()),
        ("count", [collection], _) => return Some(vec![count(collection).when(collection.is_collection())]),
        ("object.get", [object, key, default], _) => return object_get(object, key, default),
        ("object.keys", [object], [Some(Type::Object)]) => {
            Term::set(object.members().into_iter().map(|member| member.key.when(member.when)).collect())
        }
        ("array.concat", [first, second], [Some(Type::Array) | None, Some(Type::Array) | None]) => {
            let items = Term::array([first.values(), second.values()].concat(), first.is_exact() && second.is_exact());
            return Some(vec![items.when(first.is(Type::Array).and(second.is(Type::Array)))]);
        }
        ("set_diff", [left, right], [Some(Type::Set), Some(Type::Set)]) => {
            return Some(operators::apply("-", left, right));
        }
        ("cast_array" | "sort", [list], [Some(Type::Array | Type::Set)]) => Term::array(list.values(), false),
        ("cast_set", [list], [Some(Type::Array | Type::Set)]) => Term::set(list.values()),
        ("any", [list], [Some(Type::Array | Type::Set)]) => any_passes(&list.values(), is_true).into(),
        ("all", [list], [Some(Type::Array | Type::Set)]) => {
            (!any_passes(&list.values(), |value| !is_true(value))).into()
        }
        (_, [value], _) => value.is(name.strip_prefix("is_")?.parse().ok()?).into(),
        _ => return None,
    };
    Some(vec![result.always()])
}

/// An array as the key is a path.
fn object_get(object: &Term, key: &Term, default: &Term) -> Option<Vec<Alternative>> {
    let path: Vec<Term> = match key.kind()? {
        Type::String => vec![key.clone()],
        Type::Array if key.is_exact() => key.values().into_iter().map(|key| key.term).collect(),
        _ => return None,
    };
    let starts_with_name = path.first()?.kind() == Some(Type::String);
    if !starts_with_name || object.kind().is_some_and(|kind| kind != Type::Object) {
        return None;
    }
    let mut found = vec![object.clone().always()];
    for key in &path {
        found = lookup_in_each(&found, key);
    }
    let is_missing = object.is(Type::Object).and(!is_defined(&found));
    found.push(default.clone().when(is_missing));
    Some(found)
}

/// Adds `[path, value]` for the node and for all that is in it.
fn walk(node: Alternative, path: &[Alternative], nodes: &mut Vec<Alternative>) {
    if node.when == Formula::FALSE || meter::charge(meter::STEPS_PER_CALL + path.len()).is_err() {
        return;
    }
    let pair = vec![Term::array(path.to_vec(), true).always(), node.term.clone().always()];
    nodes.push(Term::array(pair, true).when(node.when.clone()));
    if node.term.kind().is_none() {
        // There is no end to what a free field may hold, so one unknown stands for all of it.
        let cause = node.term.cause();
        nodes.push(Term::Unknown(cause.clone()).when(node.when.and(Atom::AnotherItem(cause).into())));
        return;
    }
    for member in node.term.members() {
        let path = [path, &[member.key.always()]].concat();
        walk(member.value.when(node.when.clone().and(member.when)), &path, nodes);
    }
}
