//! Rego's operators on terms: lookup, equality, order, arithmetic and the set operations.

use regorus::Value;
use regorus::unstable::BoolOp;

use super::term::{Alternative, Term, Type, any_passes, cause_of, only_if};
use super::text::Position;
use crate::admission::lang::rego::{builtins, meter};
use crate::admission::partial::{Atom, Formula};

/// `collection[key]`.
pub fn lookup(collection: &Term, key: &Term) -> Vec<Alternative> {
    match (collection, key, key.known_text()) {
        (Term::Known(collection), Term::Known(key), _) => match &collection[key] {
            Value::Undefined => Vec::new(),
            found => vec![Term::from_value(found).always()],
        },
        (Term::Field(field), _, Some(key)) if field.domain().is_none() => vec![Alternative::field(field.key(key))],
        (Term::Collection(object), _, Some(name)) if object.open.is_some() => {
            let listed = object.members.iter().filter(|member| member.key.known_text() == Some(name));
            let mut found: Vec<Alternative> = listed.map(|member| member.clone().into_value()).collect();
            if found.is_empty() {
                found.extend(object.open.as_ref().map(|field| Alternative::field(field.key(name))));
            }
            found
        }
        (Term::Segments(segments), Term::Known(index), _) => {
            let segment = index.as_u32().ok().and_then(|index| segments.get(index as usize));
            let segment = segment.map(|(exists, text)| Term::Text(text).when(exists));
            vec![segment.unwrap_or_else(|| Alternative::unknown(collection.cause()))]
        }
        _ => {
            let members = collection.members().into_iter();
            let found = members.map(|member| member.value.when(member.when.and(equals(&member.key, key))));
            found.filter(|alternative| alternative.when != Formula::FALSE).collect()
        }
    }
}

/// `alternatives[key]`.
pub fn lookup_in_each(alternatives: &[Alternative], key: &Term) -> Vec<Alternative> {
    alternatives.iter().flat_map(|outer| only_if(lookup(&outer.term, key), &outer.when)).collect()
}

/// `value in collection`.
pub fn contains(collection: &Term, value: &Term) -> Formula {
    any_passes(&collection.values(), |member| equals(member, value))
}

/// `key, value in collection`.
pub fn contains_entry(collection: &Term, key: &Term, value: &Term) -> Formula {
    any_passes(&lookup(collection, key), |found| equals(found, value))
}

/// A statement holds if its value is anything but `false`.
pub fn is_truthy(term: &Term) -> Formula {
    !equals(term, &Formula::FALSE.into())
}

pub fn equals(left: &Term, right: &Term) -> Formula {
    let unknown = || Formula::unknown(cause_of([left, right]));
    if meter::charge(1).is_err() {
        return unknown();
    }
    if left.kind().zip(right.kind()).is_some_and(|(left, right)| left != right) {
        return Formula::FALSE;
    }
    match (left, right) {
        (Term::Known(one), Term::Known(other)) => {
            if meter::has_placeholder(one) || meter::has_placeholder(other) {
                return Formula::unknown("a redacted value");
            }
            (one == other).into()
        }
        (Term::Known(_), _) => equals(right, left),
        (Term::Field(one), Term::Field(other)) if one == other => Formula::TRUE,
        (Term::Field(field), Term::Known(scalar @ (Value::Bool(_) | Value::Number(_)))) => {
            serde_json::to_value(scalar).map_or_else(|_| unknown(), |json| Atom::Equals(field.clone(), json).into())
        }
        (_, Term::Known(Value::String(literal))) => has_text(left, literal, Position::Whole),
        (Term::Bool(formula), Term::Known(Value::Bool(true))) => formula.clone(),
        (Term::Bool(formula), Term::Known(Value::Bool(false))) => !formula.clone(),
        (Term::Bool(one), Term::Bool(other)) => one.clone().if_else(other.clone(), !other.clone()),
        (Term::Count(_), Term::Known(_)) => is_at_least(left, right).and(is_at_least(right, left)),
        (Term::Collection(_), Term::Collection(_) | Term::Known(_)) => equal_collections(left, right),
        _ => unknown(),
    }
}

/// Both are of the same type.
fn equal_collections(left: &Term, right: &Term) -> Formula {
    if left.kind() == Some(Type::Array) && !(left.is_exact() && right.is_exact()) {
        let includes = |one: &Term, other: &Term| !any_passes(&other.values(), |value| !contains(one, value));
        let same_order = (!left.has_members()).or(Formula::unknown(cause_of([left, right])));
        return Formula::all([includes(left, right), includes(right, left), same_order]);
    }
    let includes = |one: &Term, other: &Term| {
        let members = other.members().into_iter();
        Formula::all(members.map(|member| (!member.when).or(contains_entry(one, &member.key, &member.value))))
    };
    includes(left, right).and(includes(right, left))
}

/// Whether the term is a string that has the literal at that position.
pub fn has_text(term: &Term, literal: &str, position: Position) -> Formula {
    let followed = match term {
        Term::Known(Value::String(text)) => Some(Formula::from(match position {
            Position::Whole => **text == *literal,
            Position::Start => text.starts_with(literal),
            Position::End => text.ends_with(literal),
            Position::Anywhere => text.contains(literal),
        })),
        Term::OpaqueText { is_empty, .. } if literal.is_empty() && position == Position::Whole => {
            Some(is_empty.clone())
        }
        _ if term.kind().is_some_and(|kind| kind != Type::String) => Some(Formula::FALSE),
        _ => term.derived_text().and_then(|text| text.has(literal, position)),
    };
    followed.unwrap_or_else(|| Formula::unknown(term.cause()))
}

pub fn compare(operator: &BoolOp, left: &Term, right: &Term) -> Formula {
    match operator {
        BoolOp::Eq => equals(left, right),
        BoolOp::Ne => !equals(left, right),
        BoolOp::Ge => is_at_least(left, right),
        BoolOp::Lt => !is_at_least(left, right),
        BoolOp::Le => is_at_least(right, left),
        BoolOp::Gt => !is_at_least(right, left),
    }
}

fn is_at_least(left: &Term, right: &Term) -> Formula {
    let integer = |term: &Term| term.known()?.as_u32().ok().map(|number| number as usize);
    match (left, integer(left), right, integer(right)) {
        (Term::Known(one), _, Term::Known(other), _)
            if !meter::has_placeholder(one) && !meter::has_placeholder(other) =>
        {
            (one >= other).into()
        }
        (Term::Count(collection), _, _, Some(bound)) => has_at_least(collection, bound),
        (_, Some(bound), Term::Count(collection), _) => !has_at_least(collection, bound + 1),
        _ => Formula::unknown(cause_of([left, right])),
    }
}

fn has_at_least(collection: &Term, count: usize) -> Formula {
    let unknown = || Formula::unknown(collection.cause());
    match (collection, count) {
        (_, 0) => Formula::TRUE,
        (Term::Segments(segments), _) => segments.get(count - 1).map_or_else(unknown, |(exists, _)| exists),
        (_, 1) => collection.has_members(),
        _ => collection.has_members().and(unknown()),
    }
}

/// The number of members of what is taken to be a collection.
pub fn count(collection: &Term) -> Term {
    if collection.is_exact() { collection.members().len().into() } else { Term::Count(collection.clone().into()) }
}

/// An arithmetic operator, `|` or `&`.
pub fn apply(symbol: &str, left: &Term, right: &Term) -> Vec<Alternative> {
    let cause = cause_of([left, right]);
    if let (Term::Known(left), Term::Known(right)) = (left, right) {
        return match builtins::apply_operator(symbol, left, right) {
            Ok(Value::Undefined) | Err(_) => Vec::new(),
            Ok(result) => vec![Term::from_value(&result).always()],
        };
    }
    let left_members_if = |test: &dyn Fn(&Term) -> Formula| {
        let members = left.values().into_iter();
        Term::set(members.map(|Alternative { when, term }| term.clone().when(when.and(test(&term)))).collect())
    };
    let result = match (symbol, left.kind(), right.kind()) {
        ("|", Some(Type::Set), Some(Type::Set)) => Term::set([left.values(), right.values()].concat()),
        ("&", Some(Type::Set), Some(Type::Set)) => left_members_if(&|member| contains(right, member)),
        ("-", Some(Type::Set), Some(Type::Set)) => left_members_if(&|member| !contains(right, member)),
        ("+" | "-" | "*", Some(Type::Number), Some(Type::Number)) => Term::Unknown(cause),
        _ => return vec![Alternative::unknown(cause)],
    };
    vec![result.always()]
}
