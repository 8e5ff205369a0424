//! Decides what a JSON or YAML document is: a list, an object, a version, or none of these.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::ImportError;
use super::sink::{Found, Sink};
use crate::cluster::{Kind, Origin};

/// What an item of a list says of its own type.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a Kubernetes object")]
pub struct Head {
    pub kind: Option<String>,
    pub api_version: Option<String>,
}

impl Head {
    pub fn of(fields: &Map<String, Value>) -> Self {
        let text = |field| fields.get(field).and_then(Value::as_str).map(str::to_owned);
        Self { kind: text("kind"), api_version: text("apiVersion") }
    }
}

/// A document that is being read. The items of a list are passed on one by one, and never held.
pub struct Document {
    sink: Sink,
    /// All its fields so far, but for `items`.
    pub fields: Map<String, Value>,
    is_list: bool,
    /// Items without a kind, in a typed list whose own kind comes after them.
    waiting: Vec<(String, Origin)>,
}

impl Document {
    pub fn new(sink: Sink) -> Self {
        Self { sink, fields: Map::new(), is_list: false, waiting: Vec::new() }
    }

    pub fn begin_items(&mut self) {
        self.is_list = true;
    }

    pub fn item(&mut self, head: Head, text: String, origin: Origin) -> Result<(), ImportError> {
        match head.kind.filter(|kind| !kind.is_empty()) {
            Some(kind) if kind.ends_with("List") => {
                whole(&self.sink, serde_json::from_str(&text).map_err(|cause| ImportError::at(&origin, cause))?, origin)
            }
            Some(kind) => self.sink.object(Found { text, kind, api_version: head.api_version, origin }),
            None if self.fields.contains_key("kind") => self.item_of_typed_list(text, origin),
            None => {
                self.waiting.push((text, origin));
                Ok(())
            }
        }
    }

    /// The API's own lists, such as `PodList`, do not repeat the kind in their items.
    fn item_of_typed_list(&self, text: String, origin: Origin) -> Result<(), ImportError> {
        let Head { kind, api_version } = Head::of(&self.fields);
        match kind.as_deref().and_then(|kind| kind.strip_suffix("List")).filter(|kind| !kind.is_empty()) {
            Some(kind) => self.sink.object(Found { text, kind: kind.to_owned(), api_version, origin }),
            None => Err(ImportError::at(&origin, "the object has no `kind`")),
        }
    }

    pub fn finish(mut self, origin: Origin) -> Result<(), ImportError> {
        for (text, origin) in std::mem::take(&mut self.waiting) {
            self.item_of_typed_list(text, origin)?;
        }
        let Head { kind, api_version } = Head::of(&self.fields);
        let Self { sink, fields, .. } = self;
        let document = Value::Object(fields);
        let named = ["/metadata/name", "/metadata/generateName"].iter().any(|name| document.pointer(name).is_some());
        let version = document.pointer("/serverVersion/gitVersion").or(document.get("gitVersion"));
        match (kind, version.and_then(Value::as_str)) {
            (kind, _) if self.is_list || (!named && kind.as_ref().is_some_and(|kind| kind.ends_with("List"))) => {
                sink.recognized();
                Ok(())
            }
            (Some(kind), _) if named || Kind::of(api_version.as_deref(), &kind).is_some() => {
                sink.object(Found { text: document.to_string(), kind, api_version, origin })
            }
            (None, _) if named => Err(ImportError::at(&origin, "the object has no `kind`")),
            (_, Some(version)) => sink.version(version),
            _ => skip(&sink, &origin),
        }
    }
}

/// Takes a document that is already in memory.
fn whole(sink: &Sink, mut fields: Map<String, Value>, origin: Origin) -> Result<(), ImportError> {
    let items = fields.remove("items");
    let mut document = Document { fields, ..Document::new(sink.clone()) };
    for item in items.iter().filter_map(Value::as_array).flatten() {
        document.begin_items();
        let head = item.as_object().map(Head::of).unwrap_or_default();
        document.item(head, item.to_string(), origin.clone())?;
    }
    document.finish(origin)
}

pub fn skip(sink: &Sink, origin: &Origin) -> Result<(), ImportError> {
    sink.warn(format!("{}, line {}: skipped, as it is not a Kubernetes object", origin.file, origin.line))
}

/// A parser's message without its position, and without the text that it quotes, which may be a Secret's value.
pub fn plain_cause(message: &str) -> String {
    let cause = message.rsplit_once(" at line ").map_or(message, |(cause, _)| cause);
    match (cause.find('"'), cause.rfind('"')) {
        (Some(open), Some(close)) if open < close => format!("{}{}", cause[..open].trim_end(), &cause[close + 1..]),
        _ => cause.to_owned(),
    }
}
