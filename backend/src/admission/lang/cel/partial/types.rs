//! The conditions under which a partial value has a type. In CEL an operand of the wrong type is an error.

use serde_json::Value;

use crate::admission::partial::{Field, Formula, Partial, Pattern, Segment};

/// Fields that Kubernetes' schemas make lists. The type of any other free field is not known.
const LIST_FIELDS: [&str; 17] = [
    "add",
    "args",
    "command",
    "containers",
    "drop",
    "env",
    "envFrom",
    "ephemeralContainers",
    "finalizers",
    "imagePullSecrets",
    "initContainers",
    "ownerReferences",
    "ports",
    "sysctls",
    "tolerations",
    "volumeMounts",
    "volumes",
];

pub fn is_list_field(field: &Field) -> bool {
    matches!(field.path().last(), Some(Segment::Key(key)) if LIST_FIELDS.contains(&&**key))
}

/// As `has()` sees it, for which a null is there.
pub fn exists(value: &Partial) -> Formula {
    value.test(&mut |value| if value.known().is_some() { Formula::TRUE } else { value.is_present() })
}

/// For a value that exists.
pub fn is_list(value: &Partial) -> Formula {
    value.test(&mut |value| match value {
        Partial::Known(known) => known.is_array().into(),
        Partial::List(_) => Formula::TRUE,
        Partial::Free(field) if field.domain().is_none() && is_list_field(field) => Formula::TRUE,
        _ => unknown_if_untyped(value),
    })
}

/// For a value that exists.
pub fn is_list_or_map(value: &Partial) -> Formula {
    value.test(&mut |value| if is_map(value) { Formula::TRUE } else { is_list(value) })
}

pub fn is_map(value: &Partial) -> bool {
    matches!(value, Partial::Map(_)) || value.known().is_some_and(Value::is_object)
}

pub fn is_text(value: &Partial) -> Formula {
    value.test(&mut |value| match value {
        Partial::Known(known) => known.is_string().into(),
        Partial::Free(field) if field.domain().is_some() => Formula::TRUE,
        _ => value.matches(&Pattern::regex("")),
    })
}

/// A value whose type is not known may have the one that is asked for.
fn unknown_if_untyped(value: &Partial) -> Formula {
    match value {
        Partial::Free(field) if field.domain().is_some() => Formula::FALSE,
        Partial::Free(_) | Partial::Unknown(_) => Partial::unknown_from([value]).is_present(),
        _ => Formula::FALSE,
    }
}
