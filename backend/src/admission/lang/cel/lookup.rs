//! Field selection and indexing.

use super::error::EvalError;
use super::value::{Evaluated, Key, Val};

/// A field or an element, if it is there. Null and the scalars have none.
pub fn lookup(of: &Val, key: &Val) -> Evaluated<Option<Val>> {
    match (of.require_known()?, key.to_key()) {
        (Val::Optional(Some(inner)), _) => lookup(inner, key),
        (Val::Map(entries), Some(key)) => Ok(entries.get(&key).cloned()),
        (Val::List(items), Some(Key::Int(index))) => {
            Ok(index.try_into().ok().and_then(|i: usize| items.get(i).cloned()))
        }
        (Val::List(_), _) => Err(EvalError::Runtime(format!("unsupported index type '{}' in list", key.type_name()))),
        _ => Ok(None),
    }
}

/// After one `?` in a chain, the rest of it is optional too.
pub fn member(of: &Val, key: &Val) -> Evaluated {
    match (lookup(of, key)?, of, key) {
        (found, Val::Optional(_), _) => Ok(Val::optional(found)),
        (Some(found), _, _) => Ok(found),
        (None, Val::List(_), Val::Int(index)) => Err(EvalError::Runtime(format!("index out of bounds: {index}"))),
        (None, _, Val::Text(key)) => Err(EvalError::Runtime(format!("no such key: {key:.100}"))),
        (None, _, _) => Err(EvalError::Runtime("no such key".to_owned())),
    }
}
