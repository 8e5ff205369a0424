//! Finds the objects in a stream of JSON documents, through a window that is refilled as it is used up.
//!
//! This walks the outermost braces and brackets itself, and takes each field and each list item as a slice. What is
//! whole, valid and small is only indexed; serde_json reads the rest, and says what is wrong.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::document::{Document, Head};
use super::json_index::JsonIndex;
use super::limits::{FEW_VALUES, MAX_OBJECT, MAX_VALUES, too_large, too_many_values};
use super::sink::Sink;
use super::{ImportError, document, limits, yaml};
use crate::model::{Origin, plain_cause};

/// Small enough to stay in the processor's cache.
const WINDOW: usize = 256 << 10;
/// With this much ahead, the window seldom cuts an object short.
const AHEAD: usize = 32 << 10;
/// Only a large value makes the window grow so.
const LARGE: usize = 2 << 20;

/// Whether text that starts so is JSON. YAML can open with a brace or a bracket too.
pub fn opens(is_named_json: bool, start: &[u8]) -> bool {
    let end = start.iter().rposition(|byte| !is_within_number(byte)).map_or(0, |last| last + 1);
    let first = || serde_json::Deserializer::from_slice(&start[..end]).into_iter::<IgnoredAny>().next();
    matches!(start.trim_ascii_start().first(), Some(b'{' | b'['))
        && (is_named_json || first().is_some_and(|first| first.err().is_none_or(|error| error.is_eof())))
}

/// serde_json calls a number that stops at one of these bytes invalid, rather than cut short.
fn is_within_number(byte: &u8) -> bool {
    b"+-.eE".contains(byte)
}

pub fn read(file: &str, text: &mut dyn Read, sink: &Sink) -> Result<(), ImportError> {
    let mut window = Window { file: file.into(), text, bytes: Vec::new(), start: 0, line: 1, ended: false };
    while let Some(first) = window.peek()? {
        let origin = window.origin();
        if let Some(raw) = window.index_next()?.and_then(|json| document::plain_object(json, origin.clone())) {
            window.consume(raw.json.text().len());
            sink.object(raw)?;
            continue;
        }
        let mut document = Document::new(sink.clone());
        match first {
            // In a YAML stream, whose first document happens to be JSON.
            b'-' | b'#' => {
                return yaml::read(file, window.line, &mut window.bytes[window.start..].chain(window.text), sink);
            }
            b'[' => items(&mut window, &mut document)?,
            _ => fields(&mut window, &mut document)?,
        }
        document.finish(origin)?;
    }
    Ok(())
}

fn fields(window: &mut Window<'_>, document: &mut Document) -> Result<(), ImportError> {
    window.map(|window, key| match (key.as_str(), window.peek()?) {
        ("items", Some(b'[')) => items(window, document),
        ("resources", Some(b'{')) if document.is_dump() => window.map(|window, key| field(window, key, document)),
        _ => field(window, key, document),
    })
}

fn field(window: &mut Window<'_>, key: String, document: &mut Document) -> Result<(), ImportError> {
    if window.peek()? == Some(b'[') && document.is_dump() {
        return window.sequence(b'[', b']', |window| {
            let (_, json, origin) = window.item()?;
            document.dump_item(&key, json.into_text(), origin)
        });
    }
    let (value, span) = window.value::<Value>()?;
    let size = document.size.add_item(key.as_bytes()).and_then(|()| document.size.add(&window.bytes[span]));
    document.fields.insert(key, value);
    size.map_err(|cause| ImportError::at(&window.origin(), cause))
}

fn items(window: &mut Window<'_>, document: &mut Document) -> Result<(), ImportError> {
    document.begin_items();
    window.sequence(b'[', b']', |window| {
        let (head, json, origin) = window.item()?;
        document.item(head, json, origin)
    })
}

struct Window<'a> {
    file: Arc<str>,
    text: &'a mut dyn Read,
    bytes: Vec<u8>,
    /// The first byte that is not used yet, and its line.
    start: usize,
    line: u64,
    ended: bool,
}

impl Window<'_> {
    fn origin(&self) -> Origin {
        Origin { file: self.file.clone(), line: self.line }
    }

    /// Drops what is used, and at least doubles what is not.
    fn refill(&mut self) -> Result<(), ImportError> {
        let mut end = self.bytes.len() - self.start;
        if end >= MAX_OBJECT {
            return Err(ImportError::at(&self.origin(), too_large()));
        }
        // `read_to_end` would clear the whole window each time.
        self.bytes.copy_within(std::mem::take(&mut self.start).., 0);
        self.bytes.resize((2 * end).clamp(WINDOW, MAX_OBJECT), 0);
        while end < self.bytes.len() && !self.ended {
            match self.text.read(&mut self.bytes[end..]) {
                Ok(count) => (end, self.ended) = (end + count, count == 0),
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(ImportError::io(&self.file, cause)),
            }
        }
        self.bytes.truncate(end);
        Ok(())
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Result<Option<u8>, ImportError> {
        loop {
            match self.bytes.get(self.start) {
                Some(&byte) if byte.is_ascii_whitespace() => {
                    self.line += u64::from(byte == b'\n');
                    self.start += 1;
                }
                None if !self.ended => self.refill()?,
                next => return Ok(next.copied()),
            }
        }
    }

    fn accept(&mut self, byte: u8) -> Result<bool, ImportError> {
        let found = self.peek()? == Some(byte);
        self.start += usize::from(found);
        Ok(found)
    }

    fn expect(&mut self, byte: u8) -> Result<(), ImportError> {
        if self.accept(byte)? {
            return Ok(());
        }
        let ended = if self.peek()?.is_none() { ", but the file ends" } else { "" };
        Err(ImportError::at(&self.origin(), format!("invalid JSON: expected `{}`{ended}", char::from(byte))))
    }

    /// Reads comma-separated elements between two delimiters.
    fn sequence(
        &mut self,
        open: u8,
        close: u8,
        mut element: impl FnMut(&mut Self) -> Result<(), ImportError>,
    ) -> Result<(), ImportError> {
        self.expect(open)?;
        if self.accept(close)? {
            return Ok(());
        }
        element(self)?;
        while self.accept(b',')? {
            element(self)?;
        }
        self.expect(close)
    }

    fn map(&mut self, mut field: impl FnMut(&mut Self, String) -> Result<(), ImportError>) -> Result<(), ImportError> {
        self.sequence(b'{', b'}', |window| {
            let (key, _) = window.value::<String>()?;
            window.expect(b':')?;
            field(window, key)
        })
    }

    /// Indexes the next value without using it up, if that is a map, and whole, valid and small.
    fn index_next(&mut self) -> Result<Option<JsonIndex<'static>>, ImportError> {
        if self.peek()? != Some(b'{') {
            return Ok(None);
        }
        if self.bytes.len() - self.start < AHEAD && !self.ended {
            self.refill()?;
        }
        Ok(JsonIndex::first(&self.bytes[self.start..self.bytes.len().min(self.start + FEW_VALUES)]))
    }

    /// Uses up so many bytes, and says where they are.
    fn consume(&mut self, length: usize) -> Range<usize> {
        let span = self.start..self.start + length;
        self.line += memchr::memchr_iter(b'\n', &self.bytes[span.clone()]).count() as u64;
        self.start = span.end;
        span
    }

    fn item(&mut self) -> Result<(Head, JsonIndex<'static>, Origin), ImportError> {
        let indexed = self.index_next()?;
        let origin = self.origin();
        if let Some(json) = indexed
            && let Some(head) = json.root().parse_indexed()
        {
            self.consume(json.text().len());
            return Ok((head, json, origin));
        }
        let is_object = self.peek()? == Some(b'{');
        let (head, span) = if is_object { self.value()? } else { (Head::default(), self.value::<IgnoredAny>()?.1) };
        let text = str::from_utf8(&self.bytes[span]).map_err(|_| ImportError::at(&origin, "the text is not UTF-8"))?;
        Ok((head, JsonIndex::of(text.to_owned()), origin))
    }

    /// Parses the next value, and says where in `self.bytes` its text is.
    fn value<T: DeserializeOwned>(&mut self) -> Result<(T, Range<usize>), ImportError> {
        loop {
            let rest = &self.bytes[self.start..];
            if rest.len() > LARGE && limits::values(rest) > MAX_VALUES {
                return Err(ImportError::at(&self.origin(), too_many_values()));
            }
            let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<T>();
            let (parsed, length) = (values.next(), values.byte_offset());
            // A number that the window cuts short would still parse, or fail for the wrong reason.
            let cut_short = |error: &serde_json::Error| error.is_eof() || rest.last().is_some_and(is_within_number);
            match parsed {
                Some(Ok(value)) if self.ended || length < rest.len() => return Ok((value, self.consume(length))),
                Some(Err(error)) if self.ended || !cut_short(&error) => {
                    let origin = Origin { line: self.line + (error.line() as u64).saturating_sub(1), ..self.origin() };
                    return Err(ImportError::at(&origin, format!("invalid JSON: {}", plain_cause(&error))));
                }
                None if self.ended => return Err(ImportError::at(&self.origin(), "invalid JSON: the file ends early")),
                _ => self.refill()?,
            }
        }
    }
}
