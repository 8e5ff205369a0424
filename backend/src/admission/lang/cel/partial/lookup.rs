//! Field selection and indexing: `a.b`, `a[b]`, `a.?b`, `a[?b]` and `has(a.b)`.

use serde_json::Value;

use super::term::{Fallible, Term};
use super::types::{exists, is_list, is_list_field, is_map};
use crate::admission::lang::cel::budget::Budget;
use crate::admission::lang::cel::lookup::{lookup, member};
use crate::admission::lang::cel::value::{Evaluated, Val};
use crate::admission::partial::{Field, Formula, Partial, Segment};

/// What becomes of a missing field or item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// It is an error, unless an earlier `?` in the chain made the result optional.
    Required,
    Optional,
    /// `has()`.
    Presence,
}

pub fn select(container: &Term, key: &Term, access: Access, budget: &mut Budget) -> Evaluated<Fallible> {
    key.charge(budget)?;
    if let (Some(container), Some(key)) = (container.known(), key.known()) {
        return Ok(Fallible::ok(match access {
            Access::Required => member(container, key)?,
            Access::Optional => Val::optional(lookup(container, key)?),
            Access::Presence => Val::Bool(lookup(container, key)?.is_some()),
        }));
    }
    if !matches!(key, Term::Known(Val::Text(_))) {
        container.charge(budget)?;
    }
    let content = container.optional_content();
    let is_optional = content.is_some();
    let container = content.unwrap_or_else(|| container.to_partial());
    let key = key.to_partial();
    let found = find(&container, &key);
    let result = match access {
        Access::Presence => Fallible::ok(exists(&found)),
        Access::Required if !is_optional => Fallible { succeeds: exists(&found), value: found.into() },
        Access::Required | Access::Optional => Fallible::ok(Term::optional(found)),
    };
    result.value.charge(budget)?;
    Ok(result.requiring(accepts_key(&container, &key)))
}

/// The entry or item, which may be absent.
pub fn find(container: &Partial, key: &Partial) -> Partial {
    key.each(&mut |key| match key {
        Partial::Known(known) if known.is_string() || known.is_i64() => container.index(key),
        Partial::Free(field) => container.each(&mut |container| find_by_free_key(container, field)),
        _ => Partial::unknown_from([key, container]),
    })
}

fn find_by_free_key(container: &Partial, key_field: &Field) -> Partial {
    let key = Partial::Free(key_field.clone());
    match container {
        Partial::Absent => Partial::Absent,
        Partial::Known(known) if known.is_object() => {
            let entries = known.as_object().into_iter().flatten();
            entries.fold(Partial::Absent, |others, (name, entry)| {
                Partial::either(key.equals(&Value::from(name.as_str()).into()), entry.clone().into(), others)
            })
        }
        Partial::Map(map) => match &map.open {
            Some(field) if field.join(Segment::AddedKey) == *key_field => {
                Partial::Free(field.join(Segment::AddedValue))
            }
            _ => Partial::unknown_from([&key]),
        },
        _ => Partial::unknown_from([&key]),
    }
}

/// It is an error to index a list with anything but a number.
fn accepts_key(container: &Partial, key: &Partial) -> Formula {
    let is_a_list = container.test(&mut |container| match container {
        Partial::Free(field) if is_list_field(field) => container.is_present(),
        Partial::Free(_) => Formula::FALSE,
        _ if is_map(container) => Formula::FALSE,
        _ => is_list(container),
    });
    let is_number = key.test(&mut |key| match key.known() {
        Some(known) if !known.is_f64() => known.is_i64().into(),
        _ => Partial::unknown_from([key]).is_present(),
    });
    (!is_a_list).or(is_number)
}
