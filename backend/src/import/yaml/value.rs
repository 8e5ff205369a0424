//! Turns YAML nodes into JSON as kubectl does, in no more memory than the text that they came from warrants.
//!
//! serde-saphyr's own size limits are fixed for each document, and one document can be a whole cluster.

use std::cell::Cell;
use std::fmt;
use std::io::{self, Read};

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::import::limits::{MAX_OBJECT, MAX_VALUES, too_large, too_many_values};

/// Aliases may make a file this many times as large, plus a fixed number of bytes.
const GROWTH: usize = 8;
const FREE_BYTES: usize = 1 << 20;
/// What a value counts as, beside its text.
const NODE_BYTES: usize = 8;

thread_local! {
    /// How many more bytes of values may be built. serde-saphyr's `Spanned` takes no seed that could carry this.
    static ALLOWANCE: Cell<usize> = const { Cell::new(0) };
    /// How many bytes were read since the last object ended.
    static OBJECT_BYTES: Cell<usize> = const { Cell::new(0) };
    /// How many values were built since then.
    static OBJECT_VALUES: Cell<usize> = const { Cell::new(0) };
}

/// Text that adds to the allowance as it is read.
pub struct Metered<'a>(&'a mut dyn Read);

impl<'a> Metered<'a> {
    pub fn new(text: &'a mut dyn Read) -> Self {
        allow(0);
        Self(text)
    }
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        ALLOWANCE.set(ALLOWANCE.get().saturating_add(count * GROWTH));
        OBJECT_BYTES.set(OBJECT_BYTES.get() + count);
        if OBJECT_BYTES.get() > MAX_OBJECT { Err(io::Error::other(too_large())) } else { Ok(count) }
    }
}

/// Begins on another text, of which so many bytes are read already.
pub fn allow(bytes: usize) {
    ALLOWANCE.set(FREE_BYTES + bytes * GROWTH);
    end_object();
}

pub fn end_object() {
    OBJECT_BYTES.set(0);
    OBJECT_VALUES.set(0);
}

pub fn spend<E: de::Error>(text: &str) -> Result<(), E> {
    let left = ALLOWANCE.get().checked_sub(text.len() + NODE_BYTES);
    let refusal = || E::custom(format!("aliases make the file more than {GROWTH} times as large"));
    left.map(|left| ALLOWANCE.set(left)).ok_or_else(refusal)
}

pub struct Json(pub Value);

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = input.deserialize_any(Node).or_else(|error| overflowing(&error).ok_or(error))?;
        spend(value.as_str().unwrap_or_default())?;
        OBJECT_VALUES.set(OBJECT_VALUES.get() + 1);
        if OBJECT_VALUES.get() > MAX_VALUES { Err(de::Error::custom(too_many_values())) } else { Ok(Self(value)) }
    }
}

/// kubectl leaves a commit hash such as 123e4567 unquoted, as it is too large for a float. serde-saphyr gives such text
/// only in the error with which it refuses it, having moved past it.
fn overflowing(error: &impl fmt::Display) -> Option<Value> {
    let message = error.to_string();
    Some(message.strip_prefix("non-finite float `")?.split_once('`')?.0.into())
}

/// Builds any value.
pub struct Node;

impl<'de> Visitor<'de> for Node {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_i128<E>(self, number: i128) -> Result<Value, E> {
        Ok((number as f64).into())
    }

    fn visit_u128<E>(self, number: u128) -> Result<Value, E> {
        Ok((number as f64).into())
    }

    /// Go writes a whole float without a point, so kubectl sends `1e3` and `3.0` as integers. Helm writes them so.
    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        let whole = number.fract() == 0.0 && number.abs() < i64::MAX as f64;
        Ok(if whole { (number as i64).into() } else { number.into() })
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_string<E>(self, text: String) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| input.next_element().transpose()).map(|item| item.map(|Json(item)| item)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some((key, Json(value))) = input.next_entry::<String, _>()? {
            spend(&key)?;
            fields.insert(key, value);
        }
        Ok(fields.into())
    }
}
