//! Compares the index with serde_json, for the tests and the fuzzer.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{JsonIndex, JsonRef, RESERVED_KEY};

/// Panics unless both accept the same text, and read the same value from it.
pub fn check(bytes: &[u8]) {
    if let Ok(json) = str::from_utf8(bytes).map(JsonIndex::of)
        && !has_reserved_key(&json)
    {
        assert_eq!(json.root().parse::<Value>().ok(), serde_json::from_str(json.text()).ok());
    }
    // Only a map is looked for at the start of a longer text.
    if bytes.first() != Some(&b'{') {
        return;
    }
    let json = JsonIndex::first(bytes);
    assert_eq!(json.as_ref().map(JsonIndex::text), first_value(bytes));
    let Some(json) = json else { return };
    if has_reserved_key(&json) {
        if let (true, Ok(value)) = (json.is_shallow, json.root().to_value(None)) {
            assert!(serde_json::from_str::<Value>(&value.to_string()).is_ok(), "a value must parse again");
        }
        return;
    }
    let expected = serde_json::from_str::<Value>(json.text()).ok();
    assert_eq!(json.root().to_value(None).ok(), expected);
    if json.is_shallow {
        assert_eq!(json.root().parse_indexed::<Value>(), expected);
    }
    match expected {
        Some(value) => check_lookups(json.root(), &value),
        None => assert!(!json.is_regular(), "a regular text must parse"),
    }
}

fn has_reserved_key(json: &JsonIndex<'_>) -> bool {
    (0..json.tokens.len()).any(|index| JsonRef { json, index }.is(RESERVED_KEY))
}

fn first_value(bytes: &[u8]) -> Option<&str> {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    str::from_utf8(&bytes[..values.byte_offset()]).ok()
}

fn check_lookups(part: JsonRef<'_>, value: &Value) {
    assert_eq!(part.as_str().as_deref(), value.as_str());
    assert_eq!(part.is_map(), value.is_object());
    assert_eq!(part.is_null(), value.is_null());
    for (key, field) in value.as_object().into_iter().flatten() {
        let found = part.get(key);
        assert!(found.is_some(), "the key `{key}` is not found");
        found.into_iter().for_each(|found| check_lookups(found, field));
    }
}
