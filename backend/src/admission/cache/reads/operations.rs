//! What each operation on a value reads of the request, and what value it gives.

use std::hash::Hasher;
use std::sync::Arc;

use serde_json::{Value, json};

use super::digest::Digest;
use super::flow::{Flow, Origin, Wrap};
use super::tree::{MAX_TESTED_LENGTH, MAX_TESTS, ROOT, Reads, Test};
use crate::model::Selector;

impl Reads {
    /// Applies an operation to each origin, and joins the results. For a wrapped origin, `step` also gets the outermost
    /// wrap and what is inside it. Any operation on a text that the policy has made reads all that went into it.
    fn apply(&mut self, flow: &Flow, mut step: impl FnMut(&mut Self, &Origin, Option<(Wrap, Flow)>) -> Flow) -> Flow {
        let each = |(origin, wraps): &(Origin, Vec<Wrap>)| {
            self.spend(flow.0.len() + wraps.len())?;
            let unwrapped =
                wraps.split_last().map(|(&wrap, inner)| (wrap, Flow(vec![(origin.clone(), inner.to_vec())])));
            Some(match unwrapped {
                Some((Wrap::Text, inner)) => self.whole(&inner),
                unwrapped => step(self, origin, unwrapped),
            })
        };
        flow.0.iter().map_while(each).collect()
    }

    /// Reads all of it, for a result that is not followed.
    pub fn whole(&mut self, flow: &Flow) -> Flow {
        for (origin, _) in &flow.0 {
            match origin {
                Origin::Request(node) => self.mark_whole(*node),
                Origin::Record(fields) => {
                    for (_, field) in fields.iter() {
                        self.whole(field);
                    }
                }
                Origin::Entry(table, key, path) => self.look_up(table, *key, path, |found| Digest::of(found).finish()),
                Origin::Constant(_) | Origin::Computed => {}
            }
        }
        Flow::computed()
    }

    /// Notes that the text at the node `key` matters only by what `observe` makes of its entry in the table.
    fn look_up(&mut self, table: &Arc<Value>, key: usize, path: &[String], observe: fn(Option<&Value>) -> u64) {
        let table = table.clone();
        let path = path.to_vec();
        let find = move |text: &str| observe(path.iter().fold(table.get(text), |found, field| found?.get(field)));
        self.add_test(key, Arc::new(find));
    }

    /// The table's entry for the text at the node `key`. Reaching it shows its value, but of a map only whether it is
    /// empty.
    fn entry(&mut self, table: &Arc<Value>, key: usize, path: Vec<String>) -> Flow {
        self.look_up(table, key, &path, |found| {
            let shown = found.map(|found| match found {
                Value::Object(fields) => Err(fields.is_empty()),
                other => Ok(other),
            });
            Digest::of(shown).finish()
        });
        Flow::of(Origin::Entry(table.clone(), key, path))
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
        self.apply(of, |reads, origin, unwrapped| match (origin, unwrapped) {
            (_, Some((Wrap::Map, inner))) => inner,
            (_, Some(_)) => Flow::default(),
            (Origin::Request(ROOT), _) => reads.request_field(name),
            (Origin::Request(node), _) => Flow::of(Origin::Request(reads.child(*node, name))),
            (Origin::Constant(value), _) => Flow::constants(value.get(name).cloned()),
            (Origin::Record(fields), _) => {
                fields.iter().find(|(own, _)| *own == name).map_or_else(Flow::computed, |(_, field)| field.clone())
            }
            (Origin::Entry(table, key, path), _) => reads.entry(table, *key, [&path[..], &[name.to_owned()]].concat()),
            (Origin::Computed, _) => Flow::computed(),
        })
    }

    /// A field of the request itself, or one that Kyverno or Gatekeeper adds. The rest follow from the request's
    /// target.
    fn request_field(&mut self, name: &str) -> Flow {
        match name {
            "object" | "namespaceObject" | "namespace" | "name" | "userInfo" => {
                Flow::of(Origin::Request(self.child(ROOT, name)))
            }
            "oldObject" => self.request_field("object"),
            "_unstable" => self.request_field("namespaceObject").wrapped(Wrap::Map),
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
        self.apply(of, |reads, origin, unwrapped| match (origin, unwrapped) {
            (_, Some((wrap, inner))) if wrap == Wrap::List || of_maps => inner,
            (_, Some(_)) => Flow::default(),
            (&Origin::Request(node), _) if node != ROOT => {
                let each = reads.nodes[node].each.unwrap_or_else(|| reads.add_node());
                reads.nodes[node].each = Some(each);
                reads.nodes[node].keys |= of_maps;
                Flow::of(Origin::Request(each))
            }
            (Origin::Constant(value), _) => match &**value {
                Value::Array(items) => Flow::constants(items.iter().cloned()),
                Value::Object(fields) if of_maps => {
                    Flow::constants(fields.iter().flat_map(|(key, field)| [key.as_str().into(), field.clone()]))
                }
                _ => Flow::default(),
            },
            _ => reads.whole(&Flow::of(origin.clone())),
        })
    }

    /// A list's items, or else the value itself.
    pub fn spread(&mut self, of: &Flow) -> Flow {
        let is_list = |(origin, wraps): &(Origin, Vec<Wrap>)| match (origin, wraps.last()) {
            (Origin::Constant(value), None) => value.is_array(),
            (_, wrap) => wrap == Some(&Wrap::List),
        };
        self.items(of).or(Flow(of.0.iter().filter(|origin| !is_list(origin)).cloned().collect()))
    }

    /// A list's indexes, a map's keys, or a set's members.
    pub fn keys(&mut self, of: &Flow) -> Flow {
        let found = self.apply(of, |reads, origin, unwrapped| match (origin, unwrapped) {
            (_, Some((_, inner))) => inner,
            (Origin::Constant(value), _) if !value.is_object() => Flow::default(),
            (Origin::Constant(_), _) => reads.each(&Flow::of(origin.clone())),
            _ => {
                reads.each(&Flow::of(origin.clone()));
                Flow::computed()
            }
        });
        found.or(Flow::constant(0))
    }

    /// The size of a value, which reads a text in full, and a map's keys.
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

    /// Reads the value in full if it is text.
    pub fn text(&mut self, of: &Flow) {
        self.apply(of, |reads, origin, unwrapped| {
            // Only the request's own texts need noting: a table's entry shows its text already.
            if let (&Origin::Request(node), None) = (origin, unwrapped) {
                reads.nodes[node].text = true;
            }
            Flow::default()
        });
    }

    /// `of[key]`, which for a set asks whether the key is in it.
    pub fn index(&mut self, of: &Flow, key: &Flow) -> Flow {
        self.apply(of, |reads, origin, unwrapped| {
            if let Some((_, inner)) = unwrapped {
                reads.equal(key, &inner);
                return inner;
            }
            let one = Flow::of(origin.clone());
            let by_each = key.0.iter().map(|own| match (origin, own) {
                (_, (Origin::Constant(name), wraps)) if wraps.is_empty() => match name.as_str() {
                    Some(name) => reads.field(&one, name),
                    None => reads.items(&one),
                },
                (Origin::Constant(table), (Origin::Request(node), wraps)) if wraps.is_empty() && table.is_object() => {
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

    /// Notes that the text matters only by the result of the test.
    pub fn test(&mut self, of: &Flow, test: impl Fn(&str) -> u64 + Send + Sync + 'static) {
        let test: Test = Arc::new(test);
        for own in &of.0 {
            match own {
                (Origin::Request(node), wraps) if wraps.is_empty() => self.add_test(*node, test.clone()),
                _ => _ = self.whole(&Flow(vec![own.clone()])),
            }
        }
    }

    pub fn test_at(&mut self, path: &[&str], test: impl Fn(&str) -> bool + Send + Sync + 'static) {
        let found = self.at(path);
        self.test(&found, move |text| test(text).into());
    }

    /// An operation on text and an operand, such as a prefix. Only a constant operand leaves the rest of the text
    /// unread.
    pub fn relate(&mut self, text: &Flow, operand: &Flow, holds: fn(&str, &str) -> bool) -> Flow {
        self.test_against(text, operand, holds);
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
            self.test_against(value, &Flow(rest), |text, other| text == other);
        }
        Flow::computed()
    }

    /// Notes that the value is compared with another part of the request.
    fn compare(&mut self, value: &Flow) {
        for origin in &value.0 {
            match node_of(origin) {
                Some(node) => self.nodes[node].compared = true,
                None => _ = self.whole(&Flow(vec![origin.clone()])),
            }
        }
    }

    /// Notes the labels that the selector tests. `object` is `object` or `namespaceObject`.
    pub fn selector(&mut self, object: &str, selector: &Selector) {
        for (key, value) in selector.match_labels.clone() {
            self.test_at(&[object, "metadata", "labels", &key], move |text| text == value);
        }
        for wanted in selector.match_expressions.clone() {
            self.test_at(&[object, "metadata", "labels", &wanted.key.clone()], move |text| wanted.accepts(Some(text)));
        }
    }

    /// Notes that the text matters only by whether `holds` for each constant operand. Any other operand reads it in
    /// full.
    fn test_against(&mut self, text: &Flow, operand: &Flow, holds: fn(&str, &str) -> bool) {
        let mut operands = Vec::new();
        for (origin, wraps) in &operand.0 {
            match origin {
                Origin::Constant(value) if wraps.is_empty() && !value.is_array() && !value.is_object() => {
                    operands.extend(value.as_str().map(str::to_owned));
                }
                _ => {
                    self.whole(text);
                    return;
                }
            }
        }
        if operands.len() > MAX_TESTS || operands.iter().any(|operand| operand.len() > MAX_TESTED_LENGTH) {
            self.whole(text);
        } else if !operands.is_empty() {
            // One bit for each operand.
            let bits = move |text: &str| operands.iter().fold(0, |bits, own| bits << 1 | u64::from(holds(text, own)));
            self.test(text, bits);
        }
    }
}

fn is_empty_collection((origin, wraps): &(Origin, Vec<Wrap>)) -> bool {
    matches!(origin, Origin::Constant(value) if wraps.is_empty() && (**value == json!([]) || **value == json!({})))
}

/// The node of the read set, if the value is a part of the request: as it stands, or only put into lists, as in
/// `claims == [object.metadata.name]`.
fn node_of((origin, wraps): &(Origin, Vec<Wrap>)) -> Option<usize> {
    match *origin {
        Origin::Request(node) if node != ROOT && wraps.iter().all(|&wrap| wrap == Wrap::List) => Some(node),
        _ => None,
    }
}
