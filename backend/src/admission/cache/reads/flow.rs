//! What an expression's value may be, as far as the read-set analysis follows it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::tree::{MAX_TESTS, ROOT};

const MAX_ORIGINS: usize = 256;

/// A new value that the policy has put others into.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wrap {
    List,
    /// Its keys and its values are not told apart.
    Map,
    /// Text. What went into it is read only if the text is, which a message is not.
    Text,
}

/// Where a value may come from.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Origin {
    /// The part of the request at this node of the read set.
    Request(usize),
    Constant(Arc<Value>),
    /// A map of which these fields are known.
    Record(Arc<[(&'static str, Flow)]>),
    /// An entry of a constant map: the map, the node of the request's text that is the key, and the fields that lead on
    /// from the entry.
    Entry(Arc<Value>, usize, Vec<String>),
    /// Anything that depends only on what has been noted as read.
    Computed,
}

/// An abstract value: each origin that it may have, with what that is wrapped in, outermost last. With no origin there
/// is no value.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Flow(pub(super) Vec<(Origin, Vec<Wrap>)>);

impl Flow {
    pub(super) fn of(origin: Origin) -> Self {
        Self(vec![(origin, Vec::new())])
    }

    pub fn request() -> Self {
        Self::of(Origin::Request(ROOT))
    }

    pub(super) fn at(node: usize) -> Self {
        Self::of(Origin::Request(node))
    }

    pub fn computed() -> Self {
        Self::of(Origin::Computed)
    }

    pub fn constant(value: impl Into<Value>) -> Self {
        Self::of(Origin::Constant(Arc::new(value.into())))
    }

    /// Any one of the values.
    pub fn constants(values: impl IntoIterator<Item = Value>) -> Self {
        let values: Vec<Value> = values.into_iter().take(MAX_TESTS + 1).collect();
        if values.len() > MAX_TESTS { Self::computed() } else { values.into_iter().map(Self::constant).collect() }
    }

    pub fn record(fields: impl Into<Arc<[(&'static str, Self)]>>) -> Self {
        Self::of(Origin::Record(fields.into()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it may be a list or a map that the policy has made.
    pub fn is_made(&self) -> bool {
        self.0.iter().any(|(_, wraps)| !wraps.is_empty())
    }

    /// Whether it can only be text that the policy spells out.
    pub fn is_text(&self) -> bool {
        self.0
            .iter()
            .all(|(origin, wraps)| wraps.is_empty() && matches!(origin, Origin::Constant(value) if value.is_string()))
    }

    /// Either value.
    pub fn or(self, other: Self) -> Self {
        [self, other].into_iter().collect()
    }

    /// A new list, map or text that holds the value. It may also be empty.
    pub fn wrapped(mut self, wrap: Wrap) -> Self {
        for (_, wraps) in &mut self.0 {
            wraps.push(wrap);
        }
        self.or(match wrap {
            Wrap::List => Self::constant(json!([])),
            Wrap::Map => Self::constant(json!({})),
            Wrap::Text => Self::computed(),
        })
    }
}

impl FromIterator<Flow> for Flow {
    fn from_iter<I: IntoIterator<Item = Self>>(flows: I) -> Self {
        let mut all = Vec::new();
        for origin in flows.into_iter().flat_map(|flow| flow.0) {
            if all.len() == MAX_ORIGINS {
                // Any use of this reads everything.
                all = vec![(Origin::Request(ROOT), vec![Wrap::Text])];
            }
            if !all.contains(&origin) {
                all.push(origin);
            }
        }
        Self(all)
    }
}
