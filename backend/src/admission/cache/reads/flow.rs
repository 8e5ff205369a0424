//! What an expression's value may be, and what each operation on it reads of the request.

use std::hash::Hasher;
use std::sync::Arc;

use serde_json::{Value, json};

use super::digest::Digest;
use super::tree::{LONGEST_TESTED, MOST_TESTS, ROOT, Reads, Test};
use crate::model::Selector;

const MOST_SOURCES: usize = 256;

/// A new value that the policy has put others into.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wrap {
    List,
    /// Its keys and its values are not told apart.
    Map,
    /// Text. What went into it is read only if the text is, which a message is not.
    Text,
}

#[derive(Clone, PartialEq, Eq)]
enum Source {
    Request(usize),
    Constant(Arc<Value>),
    /// A map of which these fields are known.
    Record(Arc<[(&'static str, Flow)]>),
    /// A constant map, the text of the request that is looked up in it, and the fields that lead on from there.
    Entry(Arc<Value>, usize, Vec<String>),
    /// Anything that depends only on what has been noted as read.
    Computed,
}

/// Each source, with what it is wrapped in, outermost last. With no source there is no value.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Flow(Vec<(Source, Vec<Wrap>)>);

impl Flow {
    fn of(source: Source) -> Self {
        Self(vec![(source, Vec::new())])
    }

    pub fn request() -> Self {
        Self::of(Source::Request(ROOT))
    }

    pub(super) fn at(node: usize) -> Self {
        Self::of(Source::Request(node))
    }

    pub fn computed() -> Self {
        Self::of(Source::Computed)
    }

    pub fn constant(value: impl Into<Value>) -> Self {
        Self::of(Source::Constant(Arc::new(value.into())))
    }

    /// Any one of the values.
    pub fn constants(values: impl IntoIterator<Item = Value>) -> Self {
        let values: Vec<Value> = values.into_iter().take(MOST_TESTS + 1).collect();
        if values.len() > MOST_TESTS { Self::computed() } else { values.into_iter().map(Self::constant).collect() }
    }

    pub fn record(fields: impl Into<Arc<[(&'static str, Self)]>>) -> Self {
        Self::of(Source::Record(fields.into()))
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
            .all(|own| matches!(own, (Source::Constant(value), wraps) if value.is_string() && wraps.is_empty()))
    }

    pub fn or(self, other: Self) -> Self {
        [self, other].into_iter().collect()
    }

    pub fn wrapped(mut self, wrap: Wrap) -> Self {
        self.0.iter_mut().for_each(|(_, wraps)| wraps.push(wrap));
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
        for source in flows.into_iter().flat_map(|flow| flow.0) {
            if all.len() == MOST_SOURCES {
                // Any use of this reads everything.
                all = vec![(Source::Request(ROOT), vec![Wrap::Text])];
            }
            if !all.contains(&source) {
                all.push(source);
            }
        }
        Self(all)
    }
}

impl Reads {
    /// Gives `step` each source with its outermost wrap, and what is within that.
    fn apply(&mut self, flow: &Flow, mut step: impl FnMut(&mut Self, &Source, Option<(Wrap, Flow)>) -> Flow) -> Flow {
        let each = |(source, wraps): &(Source, Vec<Wrap>)| {
            self.spend(flow.0.len() + wraps.len())?;
            let within = wraps.split_last().map(|(&wrap, inner)| (wrap, Flow(vec![(source.clone(), inner.to_vec())])));
            Some(match within {
                Some((Wrap::Text, inner)) => self.whole(&inner),
                within => step(self, source, within),
            })
        };
        flow.0.iter().map_while(each).collect()
    }

    /// Reads all of it, for a result that is not followed.
    pub fn whole(&mut self, flow: &Flow) -> Flow {
        for (source, _) in &flow.0 {
            match source {
                Source::Request(node) => self.take_whole(*node),
                Source::Record(fields) => fields.iter().for_each(|(_, field)| _ = self.whole(field)),
                Source::Entry(table, key, path) => self.look_up(table, *key, path, |found| Digest::of(found).finish()),
                Source::Constant(_) | Source::Computed => {}
            }
        }
        Flow::computed()
    }

    fn look_up(&mut self, table: &Arc<Value>, key: usize, path: &[String], see: fn(Option<&Value>) -> u64) {
        let (table, path) = (table.clone(), path.to_vec());
        let find = move |text: &str| see(path.iter().fold(table.get(text), |found, field| found?.get(field)));
        self.add_test(key, Arc::new(find));
    }

    fn entry(&mut self, table: &Arc<Value>, key: usize, path: Vec<String>) -> Flow {
        self.look_up(table, key, &path, |found| {
            let shown = found.map(|found| match found {
                Value::Object(fields) => Err(fields.is_empty()),
                other => Ok(other),
            });
            Digest::of(shown).finish()
        });
        Flow::of(Source::Entry(table.clone(), key, path))
    }

    pub fn at(&mut self, path: &[&str]) -> Flow {
        self.path(&Flow::request(), path)
    }

    pub fn path(&mut self, of: &Flow, path: &[&str]) -> Flow {
        path.iter().fold(of.clone(), |outer, name| self.field(&outer, name))
    }

    pub fn whole_at(&mut self, path: &[&str]) -> Flow {
        let found = self.at(path);
        self.whole(&found)
    }

    pub fn field(&mut self, of: &Flow, name: &str) -> Flow {
        self.apply(of, |reads, source, within| match (source, within) {
            (_, Some((wrap, inner))) => Flow::from_iter((wrap == Wrap::Map).then_some(inner)),
            (Source::Request(ROOT), _) => reads.of_request(name),
            (Source::Request(node), _) => Flow::of(Source::Request(reads.child(*node, name))),
            (Source::Constant(value), _) => Flow::constants(value.get(name).cloned()),
            (Source::Record(fields), _) => {
                fields.iter().find(|(own, _)| *own == name).map_or_else(Flow::computed, |(_, field)| field.clone())
            }
            (Source::Entry(table, key, path), _) => reads.entry(table, *key, [&path[..], &[name.to_owned()]].concat()),
            (Source::Computed, _) => Flow::computed(),
        })
    }

    /// With the fields that Kyverno and Gatekeeper add. The others follow from the request's target.
    fn of_request(&mut self, name: &str) -> Flow {
        match name {
            "object" | "namespaceObject" | "namespace" | "name" | "userInfo" => {
                Flow::of(Source::Request(self.child(ROOT, name)))
            }
            "oldObject" => self.of_request("object"),
            "_unstable" => self.of_request("namespaceObject").wrapped(Wrap::Map),
            "roles" | "clusterRoles" => self.whole_at(&["userInfo"]).or(self.whole_at(&["namespace"])),
            _ => Flow::computed(),
        }
    }

    /// A list's items.
    pub fn items(&mut self, of: &Flow) -> Flow {
        self.members(of, false)
    }

    /// A list's items, or a map's keys and values.
    pub fn each(&mut self, of: &Flow) -> Flow {
        self.members(of, true)
    }

    fn members(&mut self, of: &Flow, of_maps: bool) -> Flow {
        self.apply(of, |reads, source, within| match (source, within) {
            (_, Some((wrap, inner))) => Flow::from_iter((wrap == Wrap::List || of_maps).then_some(inner)),
            (&Source::Request(node), _) if node != ROOT => {
                let each = reads.nodes[node].each.unwrap_or_else(|| reads.grow());
                reads.nodes[node].each = Some(each);
                reads.nodes[node].keys |= of_maps;
                Flow::of(Source::Request(each))
            }
            (Source::Constant(value), _) => {
                let entries = value.as_object().filter(|_| of_maps).into_iter().flatten();
                let entries = entries.flat_map(|(key, field)| [key.as_str().into(), field.clone()]);
                Flow::constants(value.as_array().into_iter().flatten().cloned().chain(entries))
            }
            _ => reads.whole(&Flow::of(source.clone())),
        })
    }

    /// A list's items, or else the value itself.
    pub fn spread(&mut self, of: &Flow) -> Flow {
        let is_list = |(source, wraps): &(Source, Vec<Wrap>)| match (source, wraps.last()) {
            (Source::Constant(value), None) => value.is_array(),
            (_, wrap) => wrap == Some(&Wrap::List),
        };
        self.items(of).or(Flow(of.0.iter().filter(|source| !is_list(source)).cloned().collect()))
    }

    /// A list's places, a map's keys, or a set's members.
    pub fn keys(&mut self, of: &Flow) -> Flow {
        let found = self.apply(of, |reads, source, within| match (source, within) {
            (_, Some((_, inner))) => inner,
            (Source::Constant(value), _) if !value.is_object() => Flow::default(),
            (Source::Constant(_), _) => reads.each(&Flow::of(source.clone())),
            _ => {
                reads.each(&Flow::of(source.clone()));
                Flow::computed()
            }
        });
        found.or(Flow::constant(0))
    }

    /// Text is read as it is, and a map's keys are.
    pub fn size(&mut self, of: &Flow) -> Flow {
        self.text(of);
        // Redaction keeps every key, so this needs none of a stored map's values.
        if !self.tracks_stored() {
            self.each(of);
        }
        Flow::computed()
    }

    /// Whether the item is in a list, or is a key of a map.
    pub fn contains(&mut self, of: &Flow, item: &Flow) -> Flow {
        let members = if item.is_text() {
            // Of a map, that concerns only the one entry.
            self.index(of, item);
            self.items(of)
        } else {
            self.each(of)
        };
        self.equal(item, &members)
    }

    /// It is read as it is if it is text.
    pub fn text(&mut self, of: &Flow) {
        self.apply(of, |reads, source, within| match (source, within) {
            (&Source::Request(node), None) => {
                reads.nodes[node].text = true;
                Flow::default()
            }
            // An entry shows its text already.
            _ => Flow::default(),
        });
    }

    /// `of[key]`, which for a set asks whether the key is in it.
    pub fn index(&mut self, of: &Flow, key: &Flow) -> Flow {
        self.apply(of, |reads, source, within| {
            if let Some((_, inner)) = within {
                reads.equal(key, &inner);
                return inner;
            }
            let one = Flow::of(source.clone());
            let by_each = key.0.iter().map(|own| match (source, own) {
                (_, (Source::Constant(name), wraps)) if wraps.is_empty() => match name.as_str() {
                    Some(name) => reads.field(&one, name),
                    None => reads.items(&one),
                },
                (Source::Constant(table), (Source::Request(node), wraps)) if wraps.is_empty() && table.is_object() => {
                    reads.entry(table, *node, Vec::new())
                }
                _ => {
                    reads.whole(&Flow(vec![own.clone()]));
                    reads.each(&one)
                }
            });
            by_each.collect()
        })
    }

    /// Text is read only by the test.
    pub fn test(&mut self, of: &Flow, test: impl Fn(&str) -> u64 + Send + Sync + 'static) {
        let test: Test = Arc::new(test);
        for own in &of.0 {
            match own {
                (Source::Request(node), wraps) if wraps.is_empty() => self.add_test(*node, test.clone()),
                _ => _ = self.whole(&Flow(vec![own.clone()])),
            }
        }
    }

    pub fn test_at(&mut self, path: &[&str], test: impl Fn(&str) -> bool + Send + Sync + 'static) {
        let found = self.at(path);
        self.test(&found, move |text| test(text).into());
    }

    /// An operation on text and an operand, such as a prefix. Only a constant operand leaves the rest of the text unread.
    pub fn relate(&mut self, text: &Flow, operand: &Flow, holds: fn(&str, &str) -> bool) -> Flow {
        self.against(text, operand, holds);
        self.whole(operand)
    }

    /// Strict equality: no wildcards, and no conversion of texts to numbers.
    pub fn equal(&mut self, left: &Flow, right: &Flow) -> Flow {
        for (value, other) in [(left, right), (right, left)] {
            let (of_the_request, mut rest): (Vec<_>, Vec<_>) =
                other.0.iter().cloned().partition(|own| node_of(own).is_some());
            // Reaching a list or a map of the request shows already whether it is empty.
            if value.0.iter().all(|own| node_of(own).is_some() || is_empty_collection(own)) {
                rest.retain(|own| !is_empty_collection(own));
            }
            if !of_the_request.is_empty() {
                self.compare(value);
            }
            self.against(value, &Flow(rest), |text, other| text == other);
        }
        Flow::computed()
    }

    fn compare(&mut self, value: &Flow) {
        for source in &value.0 {
            match node_of(source) {
                Some(node) => self.nodes[node].compared = true,
                None => _ = self.whole(&Flow(vec![source.clone()])),
            }
        }
    }

    /// `object` is `object` or `namespaceObject`.
    pub fn selector(&mut self, object: &str, selector: &Selector) {
        for (key, value) in selector.match_labels.clone() {
            self.test_at(&[object, "metadata", "labels", &key], move |text| text == value);
        }
        for wanted in selector.match_expressions.clone() {
            self.test_at(&[object, "metadata", "labels", &wanted.key.clone()], move |text| wanted.accepts(Some(text)));
        }
    }

    fn against(&mut self, text: &Flow, operand: &Flow, holds: fn(&str, &str) -> bool) {
        let mut operands = Vec::new();
        for (source, wraps) in &operand.0 {
            match source {
                Source::Constant(value) if wraps.is_empty() && !value.is_array() && !value.is_object() => {
                    operands.extend(value.as_str().map(str::to_owned));
                }
                _ => return drop(self.whole(text)),
            }
        }
        if operands.len() > MOST_TESTS || operands.iter().any(|operand| operand.len() > LONGEST_TESTED) {
            self.whole(text);
        } else if !operands.is_empty() {
            let bits = move |text: &str| operands.iter().fold(0, |bits, own| bits << 1 | u64::from(holds(text, own)));
            self.test(text, bits);
        }
    }
}

fn is_empty_collection((source, wraps): &(Source, Vec<Wrap>)) -> bool {
    matches!(source, Source::Constant(value) if wraps.is_empty() && (**value == json!([]) || **value == json!({})))
}

/// The node of the read set, if the value is a part of the request as it stands.
fn node_of((source, wraps): &(Source, Vec<Wrap>)) -> Option<usize> {
    match *source {
        Source::Request(node) if node != ROOT && wraps.is_empty() => Some(node),
        _ => None,
    }
}
