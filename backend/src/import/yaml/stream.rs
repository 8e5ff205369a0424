//! Finds the objects in a stream of YAML documents, without holding a whole List.

use std::cell::RefCell;
use std::fmt;
use std::io::{self, Read};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, Spanned};

use super::ImportError;
use super::document::{Document, Head, skip};
use super::sink::Sink;
use super::yaml_value::{Json, Metered, Node, end_object, spend};
use crate::cluster::{Origin, Outline, compact, plain_cause};

/// A little less than serde_json reads, which the objects go through next.
const MAX_DEPTH: usize = 120;
/// For each document. The parser expands a merge key's value or a complex key before any visitor sees it, so only the
/// product of these two bounds the memory that that takes.
const MAX_ALIASES: usize = 1000;
const MAX_ANCHORED_BYTES: usize = 256 << 10;

thread_local! {
    /// serde-saphyr's stream of documents takes no seed, so this is how a document finds its sink.
    static READING: RefCell<Option<Reading>> = const { RefCell::new(None) };
}

struct Reading {
    sink: Sink,
    file: Arc<str>,
    /// Why the sink refused, which the parser's own error type cannot carry.
    failure: Option<ImportError>,
}

pub fn read(file: &str, text: &mut dyn Read, sink: &Sink) -> Result<(), ImportError> {
    // One List of a large cluster is one document, so only the limits on aliases and depth stay.
    let budget = serde_saphyr::budget! {
        max_reader_input_bytes: None,
        max_events: usize::MAX,
        max_nodes: usize::MAX,
        max_documents: usize::MAX,
        max_total_scalar_bytes: usize::MAX,
        max_depth: MAX_DEPTH,
        max_aliases: MAX_ALIASES,
        max_recorded_anchor_bytes: MAX_ANCHORED_BYTES,
        enforce_alias_anchor_ratio: false,
    };
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        with_snippet: false,
        // The last of two equal keys wins, as in kubectl.
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::PassThrough,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::Reject,
        budget: budget,
    };
    READING.set(Some(Reading { sink: sink.clone(), file: file.into(), failure: None }));
    let mut text = Metered::new(text);
    let mut documents = serde_saphyr::read_with_options::<_, Spanned<Sent>>(&mut text, options);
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
struct Sent(Option<Document>);

impl Sent {
    fn finish(self, sink: &Sink, origin: Origin) -> Result<(), ImportError> {
        match self.0 {
            Some(document) => document.finish(origin),
            None => skip(sink, &origin),
        }
    }
}

impl<'de> Deserialize<'de> for Sent {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let reading = READING.with_borrow(|reading| reading.as_ref().map(|r| (r.sink.clone(), r.file.clone())));
        let (sink, file) = reading.ok_or_else(|| de::Error::custom("no import is under way"))?;
        input.deserialize_any(Top { document: Document::new(sink), file })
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

struct Top {
    document: Document,
    file: Arc<str>,
}

impl<'de> Visitor<'de> for Top {
    type Value = Sent;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Sent, A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            spend(&key)?;
            let value = match key.as_str() {
                "items" => fields.next_value_seed(Items(&mut self))?,
                _ => Some(fields.next_value::<Json>()?.0),
            };
            self.document.fields.extend(value.map(|value| (key, value)));
        }
        Ok(Sent(Some(self.document)))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, items: A) -> Result<Sent, A::Error> {
        Items(&mut self).visit_seq(items)?;
        Ok(Sent(Some(self.document)))
    }

    scalars!(Sent, |_| Sent(None));
}

/// Sends the items of a sequence. Any other value is a custom resource's own field, and is given back.
struct Items<'a>(&'a mut Top);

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
        let Top { document, file } = self.0;
        document.begin_items();
        while let Some(Spanned { value: Json(item), referenced, .. }) = items.next_element()? {
            end_object();
            let origin = Origin { file: file.clone(), line: referenced.line() };
            if let Err(failure) = document.item(Head::of(&item), Outline::of(compact(&item)), origin) {
                READING.with_borrow_mut(|reading| reading.as_mut().map(|reading| reading.failure = Some(failure)));
                return Err(de::Error::custom("the item was refused"));
            }
        }
        Ok(None)
    }
}
