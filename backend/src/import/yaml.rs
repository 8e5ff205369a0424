//! Finds the objects in a stream of YAML documents, without holding a whole List.

use std::cell::RefCell;
use std::fmt;
use std::io::Read;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::ImportError;
use super::document::{Document, Head, plain_cause, skip};
use super::sink::Sink;
use crate::cluster::Origin;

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

pub fn read(file: &str, mut text: &mut dyn Read, sink: &Sink) -> Result<(), ImportError> {
    // One List of a large cluster is one document, so only the limits on aliases and depth stay.
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        with_snippet: false,
        // As kubectl does.
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        budget: serde_saphyr::budget! {
            max_reader_input_bytes: None,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_documents: usize::MAX,
            max_total_scalar_bytes: usize::MAX,
            max_depth: 120,
        },
    };
    READING.set(Some(Reading { sink: sink.clone(), file: file.into(), failure: None }));
    let mut documents = serde_saphyr::read_with_options::<_, Spanned<Sent>>(&mut text, options);
    let outcome = documents.try_for_each(|document| {
        let document = document.map_err(|error| match error.location() {
            Some(place) if place.line() > 0 => ImportError::Invalid {
                file: file.to_owned(),
                line: place.line(),
                cause: format!("invalid YAML: {}", plain_cause(&error.to_string())),
            },
            _ => ImportError::Unreadable { file: file.to_owned(), cause: plain_cause(&error.to_string()) },
        })?;
        document.value.finish(sink, Origin { file: file.into(), line: document.referenced.line() })
    });
    READING.take().and_then(|reading| reading.failure).map_or(outcome, Err)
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
            if key == "items" {
                fields.next_value_seed(Items(&mut self))?;
            } else {
                self.document.fields.insert(key, fields.next_value()?);
            }
        }
        Ok(Sent(Some(self.document)))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, items: A) -> Result<Sent, A::Error> {
        Items(&mut self).visit_seq(items)?;
        Ok(Sent(Some(self.document)))
    }

    fn visit_str<E>(self, _: &str) -> Result<Sent, E> {
        Ok(Sent(None))
    }
}

struct Items<'a>(&'a mut Top);

impl<'de> DeserializeSeed<'de> for Items<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Items<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of Kubernetes objects")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Top { document, file } = self.0;
        document.begin_items();
        while let Some(item) = items.next_element::<Spanned<Value>>()? {
            let origin = Origin { file: file.clone(), line: item.referenced.line() };
            let sent = match &item.value {
                Value::Null => Ok(()),
                value => document.item(value.as_object().map(Head::of).unwrap_or_default(), value.to_string(), origin),
            };
            if let Err(failure) = sent {
                READING.with_borrow_mut(|reading| reading.as_mut().map(|reading| reading.failure = Some(failure)));
                return Err(de::Error::custom("the item was refused"));
            }
        }
        Ok(())
    }
}
