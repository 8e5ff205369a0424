//! JSON text with the place of each of its values, so that a part can be read, hashed or passed over without parsing
//! the rest again.
//!
//! Most of a snapshot is white space, fields that are dropped, and specs that an earlier replica had. serde_json would
//! go through those once for each question. It still words every error, and reads whatever is unusual.

#[cfg(any(test, fuzzing))]
pub mod agreement;
mod deserializer;
mod scan;

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashSet;
use scan::{Scan, Token};
use serde::Deserialize;
use serde_json::Value;

/// Deeper text is left to serde_json, which has a limit on nesting.
const SHALLOW: usize = 64;
/// serde_json takes a map that starts with this key for JSON text in a string. An object that was stored with it would
/// fail to parse again, and so be left out of the analysis. It is therefore kept without its `$`.
const RESERVED_KEY: &str = "$serde_json::private::RawValue";

pub struct JsonIndex<'a> {
    text: Cow<'a, str>,
    tokens: Vec<Token>,
    is_shallow: bool,
}

impl<'a> JsonIndex<'a> {
    /// Text that is not JSON has no parts, and gives its error when it is parsed.
    pub fn of(text: impl Into<Cow<'a, str>>) -> Self {
        let text = text.into();
        let is_whole = |scan: &Scan| text[scan.end..].trim_start_matches([' ', '\t', '\r', '\n']).is_empty();
        match scan::first_value(text.as_bytes()).filter(is_whole) {
            Some(scan) => Self::new(text, scan),
            None => Self { tokens: vec![Token::new(0, 0..text.len())], text, is_shallow: false },
        }
    }

    /// Copies the value that the bytes start with, if it is whole and valid.
    pub fn first(bytes: &[u8]) -> Option<Self> {
        let scan = scan::first_value(bytes)?;
        Some(Self::new(str::from_utf8(&bytes[..scan.end]).ok()?.to_owned().into(), scan))
    }

    fn new(text: Cow<'a, str>, Scan { tokens, depth, .. }: Scan) -> Self {
        Self { text, tokens, is_shallow: depth <= SHALLOW }
    }

    pub fn root(&self) -> JsonRef<'_> {
        JsonRef { json: self, index: 0 }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn into_text(self) -> String {
        self.text.into_owned()
    }

    pub fn has_null(&self) -> bool {
        self.tokens.iter().any(|token| token.opening == b'n')
    }

    /// Whether it is sure to parse, and has no key twice in one map.
    pub fn is_regular(&self) -> bool {
        let is_regular = |part: JsonRef<'_>| match part.opening() {
            b'{' => {
                let keys = || part.fields().map(|(key, _)| key.as_str());
                let mut seen = FxHashSet::default();
                keys().is_sorted_by(|one, next| one < next) || keys().all(|key| seen.insert(key))
            }
            b'[' => true,
            _ => part.unescaped().is_some() || part.parse_indexed::<Value>().is_some(),
        };
        self.is_shallow && (0..self.tokens.len()).all(|index| is_regular(JsonRef { json: self, index }))
    }
}

/// One value within a [`JsonIndex`].
#[derive(Clone, Copy)]
pub struct JsonRef<'a> {
    json: &'a JsonIndex<'a>,
    index: usize,
}

impl<'a> JsonRef<'a> {
    /// As it is written.
    pub fn text(self) -> &'a str {
        &self.json.text[self.token().span()]
    }

    pub fn is_map(self) -> bool {
        self.opening() == b'{'
    }

    pub fn is_null(self) -> bool {
        self.opening() == b'n'
    }

    pub fn as_str(self) -> Option<Cow<'a, str>> {
        self.unescaped().map(Cow::Borrowed).or_else(|| serde_json::from_str(self.text()).ok().map(Cow::Owned))
    }

    /// Whether it is this string.
    pub fn is(self, text: &str) -> bool {
        let token = self.token();
        (!token.is_plain || token.span().len() == text.len() + 2) && self.as_str().is_some_and(|own| own == text)
    }

    /// A map's keys and values.
    pub fn fields(self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = self.children(b'{');
        std::iter::from_fn(move || Some((children.next()?, children.next()?)))
    }

    /// The last of two equal keys wins.
    pub fn get(self, field: &str) -> Option<Self> {
        self.fields().filter(|(key, _)| key.is(field)).last().map(|(_, value)| value)
    }

    /// Follows a JSON pointer through maps.
    pub fn pointer(self, pointer: &str) -> Option<Self> {
        pointer.split('/').skip(1).try_fold(self, Self::get)
    }

    /// Gives what `serde_json::from_str` would.
    pub fn parse<T: Deserialize<'a>>(self) -> serde_json::Result<T> {
        self.parse_indexed().map_or_else(|| serde_json::from_str(self.text()), Ok)
    }

    /// Parses it, unless that fails or needs serde_json.
    pub fn parse_indexed<T: Deserialize<'a>>(self) -> Option<T> {
        if self.json.is_shallow { T::deserialize(self).ok() } else { None }
    }

    /// As [`Self::parse`], but quicker, and without the field that has `omitted` as its value.
    pub fn to_value(self, omitted: Option<Self>) -> serde_json::Result<Value> {
        match self.opening() {
            b'{' if self.json.is_shallow => {
                let mut fields = Vec::with_capacity(self.children(b'{').count() / 2);
                for (key, value) in
                    self.fields().filter(|(_, value)| omitted.is_none_or(|own| own.index != value.index))
                {
                    let mut key: String = key.parse()?;
                    if key == RESERVED_KEY {
                        key.remove(0);
                    }
                    fields.push((key, value.to_value(omitted)?));
                }
                Ok(Value::from_iter(fields))
            }
            b'[' if self.json.is_shallow => self.children(b'[').map(|item| item.to_value(omitted)).collect(),
            _ => self.unescaped().map_or_else(|| self.parse(), |text| Ok(text.into())),
        }
    }

    fn token(self) -> Token {
        self.json.tokens[self.index]
    }

    fn opening(self) -> u8 {
        self.token().opening
    }

    /// A string's text, if it has no escapes.
    fn unescaped(self) -> Option<&'a str> {
        let Range { start, end } = self.token().span();
        self.token().is_plain.then(|| &self.json.text[start + 1..end - 1])
    }

    /// What lies directly within it, if it opens with this bracket.
    fn children(self, bracket: u8) -> Children<'a> {
        let count = if self.opening() == bracket { self.token().inner as usize } else { 0 };
        Children { next: Self { index: self.index + 1, ..self }, end: self.index + 1 + count }
    }
}

#[derive(Clone)]
struct Children<'a> {
    next: JsonRef<'a>,
    end: usize,
}

impl<'a> Iterator for Children<'a> {
    type Item = JsonRef<'a>;

    fn next(&mut self) -> Option<JsonRef<'a>> {
        let part = self.next;
        if part.index >= self.end {
            return None;
        }
        self.next.index += 1 + part.token().inner as usize;
        Some(part)
    }

    /// Exact, so that the model's lists take no more memory than they need.
    fn size_hint(&self) -> (usize, Option<usize>) {
        let count = self.clone().count();
        (count, Some(count))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const SAMPLE: &str = "{\n                    \"a\": [1, -0.5e+3, true, null, {}, [ ], 18446744073709551616],\r\n\t\
        \"a long key with \\\"escapes\\\" and é\" : {\"b\":\"\\u00e9\\ud83d\\ude00\\n\\/\",\"c\":[[false,\"\"]]}}";
    const INSERTS: [&str; 20] = [
        "", "{", "}", "[", "]", "\"", ":", ",", "\\", "\\u", "0", "-", ".", "e999", " ", "\n", "\u{c}", "\0", "é",
        "null",
    ];

    proptest! {
        #![proptest_config(Config { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn agrees_with_serde_json(edits in prop::collection::vec((any::<Index>(), 0..3usize, select(&INSERTS)), 0..3)) {
            let mut bytes = SAMPLE.as_bytes().to_vec();
            for (place, removed, inserted) in edits {
                let start = 1 + place.index(bytes.len() - 1);
                bytes.splice(start..bytes.len().min(start + removed), inserted.bytes());
            }
            agreement::check(&bytes);
        }
    }

    #[test]
    fn a_value_with_the_key_that_serde_json_reserves_parses_again() {
        let text = format!(r#"{{"a": {{"b": 1, "{RESERVED_KEY}": false}}}}"#);
        let value = JsonIndex::of(&text).root().to_value(None).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&value.to_string()).unwrap(), value);
        agreement::check(text.as_bytes());
    }

    #[test]
    fn a_form_feed_is_no_white_space() {
        agreement::check(b"true\x0c ");
    }

    #[test]
    fn a_repeated_key_is_irregular_and_its_last_value_wins() {
        let json = JsonIndex::of(r#"{"a": {"c": "\n", "b": 1, "\u0062": 2}}"#);
        assert!(!json.is_regular() && JsonIndex::of(SAMPLE).is_regular());
        assert_eq!(json.root().pointer("/a/b").map(JsonRef::text), Some("2"));
    }
}
