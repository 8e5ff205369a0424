//! Cuts YAML between the items of a List, or between documents, and parses each piece alone.
//!
//! A piece counts only if it parses. A cut within a quoted or bracketed value leaves that open, so it does not.

use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::Regex;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use super::dialect;
use super::value::{Json, allow};
use crate::import::document::Head;
use crate::import::json_index::JsonIndex;
use crate::import::sink::PARSER_STACK;
use crate::model::compact;

/// A piece ends at the first cut after this many bytes.
pub const PIECE: usize = 32 << 10;

pub enum Layout {
    /// With what opens each item: a line break, the indentation and a hyphen.
    List(Vec<u8>),
    Documents,
}

pub struct Item {
    pub head: Head,
    pub json: JsonIndex<'static>,
    /// Within its piece.
    pub line: u64,
}

/// If the text opens with a List: its fields before its items, where those start, and its layout.
pub fn list(text: &[u8]) -> Option<(Map<String, Value>, usize, Layout)> {
    static ITEMS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(?m)^items:\r?(\n *- )").ok());
    let mark = ITEMS.as_ref()?.captures(&text[..text.len().min(PIECE)])?.get(1)?;
    let [Json(Value::Object(mut fields))] = <[_; 1]>::try_from(parse(&text[..mark.start()])?).ok()? else {
        return None;
    };
    fields.remove("items")?;
    Some((fields, mark.start() + 1, Layout::List(mark.as_bytes().to_vec())))
}

impl Layout {
    /// The last item or document is never in a piece, as nothing shows where it ends.
    pub fn cut<'a>(&self, mut text: &'a [u8], piece_size: usize) -> Vec<&'a [u8]> {
        let mark: &[u8] = match self {
            Self::List(mark) => mark,
            Self::Documents if memchr::memchr(b'\r', text).is_some() => b"\n---\r\n",
            Self::Documents => b"\n---\n",
        };
        let next = || {
            let length = piece_size + memmem::find(text.get(piece_size..)?, mark)? + 1;
            text.split_off(..length)
        };
        std::iter::from_fn(next).collect()
    }

    pub fn parse(&self, piece: &[u8]) -> Option<Vec<Item>> {
        let values = match self {
            // After either of these, a hyphen would open an item of another document.
            Self::List(_) if [b"\n---", b"\n..."].iter().any(|end| memmem::find(piece, *end).is_some()) => return None,
            Self::List(_) => parse::<Vec<Spanned<Json>>>(piece)?.pop()?,
            Self::Documents => parse(piece)?,
        };
        let item = |Spanned { value: Json(value), referenced, .. }| Item {
            head: Head::of(&value),
            json: JsonIndex::of(compact(&value)),
            line: referenced.line(),
        };
        Some(values.into_iter().map(item).collect())
    }
}

fn parse<T: DeserializeOwned>(text: &[u8]) -> Option<Vec<T>> {
    // A carriage return alone ends a line too, which the cuts and the count of lines do not see.
    if memchr::memchr_iter(b'\r', text).any(|at| text.get(at + 1).is_some_and(|&next| next != b'\n')) {
        return None;
    }
    let text = str::from_utf8(text).ok()?;
    allow(text.len());
    stacker::grow(PARSER_STACK, || serde_saphyr::from_multiple_with_options(text, dialect::of_pieces()).ok())
}
