//! Parses any stream of YAML documents on one thread, without holding a whole List.

use std::cell::RefCell;
use std::fmt;
use std::io::{self, Read};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, Spanned};

use super::dialect;
use super::dialect::{MAX_ALIASES, MAX_ANCHORED_BYTES, MAX_DEPTH};
use super::value::{Json, Metered, Node, end_object, spend};
use crate::import::ImportError;
use crate::import::document::{Document, Head, skip};
use crate::import::json_index::JsonIndex;
use crate::import::sink::Sink;
use crate::model::{Origin, compact, plain_cause};

thread_local! {
    /// serde-saphyr's stream of documents takes no seed, so this is how a document finds its sink.
    static READING: RefCell<Option<Reading>> = const { RefCell::new(None) };
}

struct Reading {
    sink: Sink,
    file: Arc<str>,
    begun: Option<Document>,
    /// Why the sink refused, which the parser's own error type cannot carry.
    failure: Option<ImportError>,
}

/// What came before the text that is left.
#[derive(Default)]
pub struct Consumed {
    /// A List whose first items are sent, and its text up to them.
    pub list: Option<(Document, Vec<u8>)>,
    /// How many lines followed that.
    pub lines: u64,
}

pub fn read(file: &str, consumed: Consumed, text: &mut dyn Read, sink: &Sink) -> Result<(), ImportError> {
    let (begun, opening) = consumed.list.unzip();
    READING.set(Some(Reading { sink: sink.clone(), file: file.into(), begun, failure: None }));
    let before = io::Cursor::new(opening.unwrap_or_default()).chain(io::repeat(b'\n').take(consumed.lines));
    let mut text = before.chain(Metered::new(text));
    let mut documents =
        serde_saphyr::read_with_options::<_, Spanned<StreamedDocument>>(&mut text, dialect::of_streams());
    let outcome = documents.try_for_each(|document| {
        let document = document.map_err(|error| explain(file, &error))?;
        end_object();
        document.value.finish(sink, Origin { file: file.into(), line: document.referenced.line() })
    });
    READING.take().and_then(|reading| reading.failure).map_or(outcome, Err)
}

fn explain(file: &str, error: &Error) -> ImportError {
    let cause = match error.original_error() {
        Error::IOError { cause } if cause.to_string().to_lowercase().contains("utf-8") => {
            let cause = "the file is neither an archive nor text in UTF-8 or UTF-16".to_owned();
            return ImportError::Unreadable { file: file.to_owned(), cause };
        }
        Error::IOError { cause } => return ImportError::io(file, io::Error::new(cause.kind(), cause.to_string())),
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => format!("nested more than {MAX_DEPTH} deep"),
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => format!(
            "aliases repeat too much; a document may have {MAX_ALIASES} aliases, to {} KiB of text",
            MAX_ANCHORED_BYTES >> 10
        ),
        Error::Unexpected { expected: "string scalar", .. } | Error::NullIntoString { .. } => {
            "a key is not text; if this is a template, render it first".to_owned()
        }
        Error::NonFiniteFloat { .. } => "expected a Kubernetes object, found a number".to_owned(),
        other => plain_cause(other),
    };
    let (file, cause) = (file.to_owned(), format!("invalid YAML: {cause}"));
    match error.location().map(|place| place.line()) {
        Some(line @ 1..) => ImportError::Invalid { file, line, cause },
        _ => ImportError::Unreadable { file, cause },
    }
}

/// A document whose list items, if it has any, are already sent. A scalar has no `Document`.
struct StreamedDocument(Option<Document>);

impl StreamedDocument {
    fn finish(self, sink: &Sink, origin: Origin) -> Result<(), ImportError> {
        match self.0 {
            Some(document) => document.finish(origin),
            None => skip(sink, &origin),
        }
    }
}

impl<'de> Deserialize<'de> for StreamedDocument {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let top = READING.with_borrow_mut(|reading| {
            let Reading { sink, file, begun, .. } = reading.as_mut()?;
            Some(DocumentVisitor {
                document: begun.take().unwrap_or_else(|| Document::new(sink.clone())),
                file: file.clone(),
            })
        });
        input.deserialize_any(top.ok_or_else(|| de::Error::custom("no import is under way"))?)
    }
}

/// A visitor's methods for all scalars.
macro_rules! scalars {
    ($output:ty, $make:expr) => {
        scalars!($output, $make, visit_bool bool, visit_i64 i64, visit_u64 u64, visit_f64 f64, visit_str &str);
    };
    ($output:ty, $make:expr, $($method:ident $scalar:ty),+) => {
        $(fn $method<E: de::Error>(self, scalar: $scalar) -> Result<$output, E> {
            Node.$method(scalar).map($make)
        })+
    };
}

struct DocumentVisitor {
    document: Document,
    file: Arc<str>,
}

impl<'de> Visitor<'de> for DocumentVisitor {
    type Value = StreamedDocument;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<StreamedDocument, A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            spend(&key)?;
            let value = match key.as_str() {
                "items" => fields.next_value_seed(Items(&mut self))?,
                _ => Some(fields.next_value::<Json>()?.0),
            };
            self.document.fields.extend(value.map(|value| (key, value)));
        }
        Ok(StreamedDocument(Some(self.document)))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, items: A) -> Result<StreamedDocument, A::Error> {
        Items(&mut self).visit_seq(items)?;
        Ok(StreamedDocument(Some(self.document)))
    }

    scalars!(StreamedDocument, |_| StreamedDocument(None));
}

/// Sends the items of a sequence. Any other value is a custom resource's own field, and is given back.
struct Items<'a>(&'a mut DocumentVisitor);

impl<'de> DeserializeSeed<'de> for Items<'_> {
    type Value = Option<Value>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Items<'_> {
    type Value = Option<Value>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of Kubernetes objects")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Some(Value::Null))
    }

    scalars!(Option<Value>, Some);

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
        Node.visit_map(fields).map(Some)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let DocumentVisitor { document, file } = self.0;
        document.begin_items();
        while let Some(Spanned { value: Json(item), referenced, .. }) = items.next_element()? {
            end_object();
            let origin = Origin { file: file.clone(), line: referenced.line() };
            if let Err(failure) = document.item(Head::of(&item), JsonIndex::of(compact(&item)), origin) {
                READING.with_borrow_mut(|reading| reading.as_mut().map(|reading| reading.failure = Some(failure)));
                return Err(de::Error::custom("the item was refused"));
            }
        }
        Ok(None)
    }
}
