//! Lets serde read a part of a [`JsonIndex`]. A field that the type does not have costs nothing.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::{Error, Number};

use super::JsonRef;

impl<'de> Deserializer<'de> for JsonRef<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.opening() {
            b'"' => match self.unescaped() {
                Some(text) => visitor.visit_borrowed_str(text),
                None => visitor.visit_string(serde_json::from_str(self.text())?),
            },
            b'{' => visitor.visit_map(MapDeserializer::new(self.fields())),
            b'[' => SeqDeserializer::new(self.children(b'[')).deserialize_any(visitor),
            b'n' => visitor.visit_unit(),
            flag @ (b't' | b'f') => visitor.visit_bool(flag == b't'),
            _ => self.text().parse::<Number>()?.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.opening() == b'n' { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        visitor.visit_enum(self.unescaped().ok_or_else(|| Error::custom("not a plain name"))?.into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct seq
        tuple tuple_struct map struct identifier
    }
}

impl<'de> IntoDeserializer<'de, Error> for JsonRef<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
