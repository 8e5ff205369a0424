//! Anchors: the parentheses around a pattern's key, which change what the pattern requires of that field.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    /// `(key)`: unless it matches, its siblings do not apply.
    Condition,
    /// `<(key)`: unless it matches, the whole pattern does not apply.
    Global,
    /// `=(key)`: it must match if it is there.
    Equality,
    /// `^(key)`: some item of the list must match.
    Existence,
    /// `X(key)`: it must not be there.
    Negation,
    /// `+(key)`: a mutation adds it unless it is there.
    Addition,
}

impl Anchor {
    /// The key's anchor, and the field that it names.
    pub fn split(key: &str) -> (Option<Self>, &str) {
        let parts = key.trim().strip_suffix(')').and_then(|open| open.split_once('('));
        let Some((mark, field)) = parts.filter(|(_, field)| !field.is_empty()) else { return (None, key) };
        let anchor = match mark {
            "" => Self::Condition,
            "<" => Self::Global,
            "=" => Self::Equality,
            "^" => Self::Existence,
            "X" => Self::Negation,
            "+" => Self::Addition,
            _ => return (None, key),
        };
        (Some(anchor), field)
    }

    /// Whether any key in the pattern, at any depth, has such an anchor.
    pub fn occurs(pattern: &serde_json::Value, wanted: fn(Self) -> bool) -> bool {
        let mut fields = pattern.as_object().into_iter().flatten();
        fields.any(|(key, field)| Self::split(key).0.is_some_and(wanted) || Self::occurs(field, wanted))
            || pattern.as_array().into_iter().flatten().any(|item| Self::occurs(item, wanted))
    }
}
