//! The functions on named formats.

use crate::admission::lang::cel::value::{Evaluated, Val};

pub fn call(name: &str, values: &[Val]) -> Option<Evaluated> {
    Some(Ok(match (name, values) {
        ("format.named", [Val::Text(name)]) => Val::optional(name.parse().ok().map(Val::Format)),
        ("validate", [Val::Format(format), Val::Text(text)]) => {
            let violations = || Val::list([Val::text(&format!("not a valid {format}"))]);
            Val::optional((!format.accepts(text)).then(violations))
        }
        (_, []) => Val::Format(name.strip_prefix("format.")?.parse().ok()?),
        _ => return None,
    }))
}
