//! The parts of a request that a policy reads, as a tree. Requests with the same digest get the same result.
//!
//! Each language follows its expressions without evaluating them, and notes here what they may touch. Whatever it
//! cannot follow counts as reading all of the value, or all of the request.

mod flow;
mod stored;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde_json::{Value, json};

use super::policy_text::Mentions;
use crate::admission::request::admission_request::AdmissionRequest;
use crate::model::Selector;
use crate::redact::MARKER;
pub use flow::{Flow, Wrap};
pub use stored::{Breadth, Keys, Source};

/// Where a pod's template lies in a pod, in a controller and in a CronJob.
pub const TEMPLATES: [&[&str]; 3] =
    [&["object"], &["object", "spec", "template"], &["object", "spec", "jobTemplate", "spec", "template"]];

/// Tests run on every request, outside any meter. Text that is longer, or has more tests, is taken as it is.
const LONGEST_TESTED: usize = 256;
const MOST_TESTS: usize = 64;
const STEPS: usize = 200_000;

const ROOT: usize = 0;

/// The same for texts that the policy treats alike.
type Test = Arc<dyn Fn(&str) -> u64 + Send + Sync>;

/// A value that the policy reaches. That alone shows its type, whether it is empty or redacted, a list's length, and
/// any number or truth value.
#[derive(Clone, Default)]
struct Node {
    fields: Vec<(String, usize)>,
    /// For a list's items, and with `keys` for a map's values.
    each: Option<usize>,
    keys: bool,
    /// Text is read as it is.
    text: bool,
    /// Text is read only by these. A list or a map is read whole.
    tests: Vec<Test>,
    /// All of it is read, but for the varying fields that the policy never mentions.
    whole: Option<Mentions>,
}

/// The root is the AdmissionRequest. Its `object` stands for the old object too, as engines put one in the other's place.
pub struct Reads {
    nodes: Vec<Node>,
    /// Those of the policy that is being followed.
    pub mentions: Mentions,
    /// A patch's own text is wanted, and not only what the readers so far would make of it.
    pub wants_patch: bool,
    /// Absent unless the reads of stored objects are tracked too.
    stored: Option<Vec<stored::Stored>>,
    spent: usize,
}

/// Gathers bytes, to hash them all at once.
pub struct Digest(Vec<u8>);

impl Digest {
    pub fn of(value: impl Hash) -> Self {
        let mut digest = Self(Vec::with_capacity(512));
        value.hash(&mut digest);
        digest
    }

    pub fn wide(&self) -> u128 {
        xxhash_rust::xxh3::xxh3_128(&self.0)
    }
}

impl Hasher for Digest {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&self.0)
    }
}

impl Default for Reads {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], mentions: Mentions::default(), wants_patch: false, stored: None, spent: 0 }
    }
}

impl Reads {
    /// For a policy that cannot be followed.
    pub fn everything(&mut self) {
        let (namespace, caller) = (!self.mentions.hides("namespace"), self.mentions.caller);
        let parts = [
            ("object", true),
            ("name", true),
            ("namespace", namespace),
            ("namespaceObject", namespace),
            ("userInfo", caller),
        ];
        for (part, _) in parts.into_iter().filter(|&(_, seen)| seen) {
            let node = self.child(ROOT, part);
            self.take_whole(node);
        }
    }

    /// Counts work. Once there has been too much, everything is taken to be read, and this gives `None`.
    pub fn spend(&mut self, steps: usize) -> Option<()> {
        self.spent += steps;
        (self.spent <= STEPS).then_some(()).or_else(|| {
            self.take_whole(ROOT);
            None
        })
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

    /// Whether the readers so far look into the value of one of a pod's or a controller's `labels` or `annotations`.
    pub fn looks_into(&self, marks: &str, key: &str) -> bool {
        let mut found = self.wants_patch;
        for place in TEMPLATES {
            self.along(ROOT, &[place, &["metadata", marks, key]].concat(), &mut |id, arrived| {
                let node = &self.nodes[id];
                found |= !arrived || node.text || node.whole.is_some() || !node.tests.is_empty();
            });
        }
        found
    }

    pub fn digest(&self, review: &AdmissionRequest, digest: &mut Digest) {
        for (part, node) in &self.nodes[ROOT].fields {
            match part.as_str() {
                "object" => [&review.object, &review.old_object].iter().for_each(|own| self.feed(*node, own, digest)),
                "namespaceObject" => self.feed(*node, &review.namespace_object, digest),
                "namespace" => self.nodes[*node].feed_text(&review.namespace, digest),
                "name" => self.nodes[*node].feed_text(&review.name, digest),
                _ => self.feed(*node, &json!(review.caller), digest),
            }
        }
    }

    /// The digest of a value that is to lie at the path in a request.
    pub fn digest_at(&self, path: &[&str], value: &Value, digest: &mut Digest) {
        self.along(ROOT, path, &mut |id, arrived| match self.nodes[id].whole {
            _ if arrived => self.feed(id, value, digest),
            whole => feed_whole(value, whole.unwrap_or(Mentions::ALL), digest),
        });
    }

    /// Visits the nodes at the path, and those on the way there that read all that is in them.
    fn along(&self, id: usize, path: &[&str], visit: &mut impl FnMut(usize, bool)) {
        let node = &self.nodes[id];
        let Some((field, rest)) = path.split_first() else { return visit(id, true) };
        if node.is_read_whole() {
            visit(id, false);
        }
        for child in node.field(field).into_iter().chain(node.each.filter(|_| node.keys)) {
            self.along(child, rest, visit);
        }
    }

    fn feed(&self, id: usize, value: &Value, digest: &mut Digest) {
        let node = &self.nodes[id];
        match value {
            Value::String(text) => return node.feed_text(text, digest),
            _ if !node.tests.is_empty() => feed_whole(value, Mentions::ALL, digest),
            _ => node.whole.into_iter().for_each(|mentions| feed_whole(value, mentions, digest)),
        }
        match value {
            Value::Array(items) => {
                (b'[', items.len()).hash(digest);
                node.each.into_iter().for_each(|each| items.iter().for_each(|item| self.feed(each, item, digest)));
            }
            Value::Object(fields) => {
                (b'{', fields.is_empty()).hash(digest);
                for (name, child) in &node.fields {
                    match fields.get(name) {
                        Some(field) => self.feed(*child, field, digest),
                        None => b'-'.hash(digest),
                    }
                }
                if let Some(each) = node.each.filter(|_| node.keys) {
                    fields.len().hash(digest);
                    for (key, field) in fields {
                        key.hash(digest);
                        self.feed(each, field, digest);
                    }
                }
            }
            scalar => (b'=', scalar).hash(digest),
        }
    }

    fn child(&mut self, id: usize, name: &str) -> usize {
        self.nodes[id].field(name).unwrap_or_else(|| {
            let child = self.grow();
            self.nodes[id].fields.push((name.to_owned(), child));
            child
        })
    }

    fn grow(&mut self) -> usize {
        self.nodes.push(Node::default());
        self.nodes.len() - 1
    }

    fn take_whole(&mut self, id: usize) {
        match id {
            ROOT => {
                self.everything();
                for stored in self.stored.iter().flatten() {
                    self.nodes[stored.node].whole = Some(Mentions::ALL);
                }
            }
            _ => self.nodes[id].whole = Some(self.mentions.or(self.nodes[id].whole.unwrap_or_default())),
        }
    }

    fn add_test(&mut self, id: usize, test: Test) {
        match id == ROOT || self.nodes[id].tests.len() == MOST_TESTS {
            true => self.take_whole(id),
            false => self.nodes[id].tests.push(test),
        }
    }
}

impl Node {
    fn field(&self, name: &str) -> Option<usize> {
        self.fields.iter().find(|(own, _)| own == name).map(|&(_, child)| child)
    }

    fn is_read_whole(&self) -> bool {
        self.whole.is_some() || !self.tests.is_empty()
    }

    fn feed_text(&self, text: &str, digest: &mut Digest) {
        if self.text || self.whole.is_some() || (text.len() > LONGEST_TESTED && !self.tests.is_empty()) {
            return (b'"', text).hash(digest);
        }
        (b'?', text.is_empty(), text.contains(MARKER)).hash(digest);
        self.tests.iter().for_each(|test| test(text).hash(digest));
    }
}

fn feed_whole(value: &Value, mentions: Mentions, digest: &mut Digest) {
    match value {
        Value::Object(fields) => {
            b'{'.hash(digest);
            for (key, field) in fields.iter().filter(|(key, _)| !mentions.hides(key)) {
                key.hash(digest);
                feed_whole(field, mentions, digest);
            }
            b'}'.hash(digest);
        }
        Value::Array(items) => {
            (b'[', items.len()).hash(digest);
            items.iter().for_each(|item| feed_whole(item, mentions, digest));
        }
        scalar => (b'=', scalar).hash(digest),
    }
}
