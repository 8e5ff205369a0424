//! The read set, as a tree with the shape of an AdmissionRequest.

use std::sync::Arc;

use super::sources::Stored;

/// Where a pod's template lies in a pod, in a controller and in a CronJob.
pub const TEMPLATES: [&[&str]; 3] =
    [&["object"], &["object", "spec", "template"], &["object", "spec", "jobTemplate", "spec", "template"]];

/// Tests run on every request, outside any step budget. A longer text, or one with more tests, counts as read in full.
pub(super) const LONGEST_TESTED: usize = 256;
pub(super) const MOST_TESTS: usize = 64;

/// A policy that takes more steps to follow counts as reading everything.
const MAX_STEPS: usize = 200_000;

pub(super) const ROOT: usize = 0;

/// It gives the same number for texts that the policy treats alike.
pub(super) type Test = Arc<dyn Fn(&str) -> u64 + Send + Sync>;

/// A value that the policy reaches. Reaching it shows its type, whether it is empty or redacted, a list's length, and
/// any number or truth value. The fields say what else is read.
#[derive(Clone, Default)]
pub(super) struct Node {
    pub fields: Vec<(String, usize)>,
    /// For a list's items, and with `keys` for a map's values.
    pub each: Option<usize>,
    pub keys: bool,
    /// A text is read in full.
    pub text: bool,
    /// A text is read by these tests. A list or a map with tests is read in full.
    pub tests: Vec<Test>,
    /// It is compared for equality with another value of the request.
    pub compared: bool,
    /// It is read in full, with all that is in it.
    pub whole: bool,
}

/// The root is the AdmissionRequest. Its `object` stands for the old object too, as engines put one in the other's place.
pub struct Reads {
    pub(super) nodes: Vec<Node>,
    /// A patch's own text is wanted, and not only what the readers so far would make of it.
    pub wants_patch: bool,
    /// Absent unless the reads of stored objects are tracked too.
    pub(super) stored: Option<Vec<Stored>>,
    pub(super) steps: usize,
}

impl Default for Reads {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], wants_patch: false, stored: None, steps: 0 }
    }
}

impl Reads {
    /// For a policy that cannot be followed.
    pub fn everything(&mut self) {
        for part in ["object", "name", "namespace", "namespaceObject", "userInfo"] {
            let node = self.child(ROOT, part);
            self.take_whole(node);
        }
    }

    /// Counts work. Once there has been too much, everything counts as read, and this gives `None`.
    pub fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps += steps;
        if self.steps > MAX_STEPS {
            self.take_whole(ROOT);
            return None;
        }
        Some(())
    }

    /// Whether anything is read of the value at this path in a request.
    pub fn includes(&self, path: &[&str]) -> bool {
        let mut found = false;
        self.along(ROOT, path, &mut |_, _| found = true);
        found
    }

    /// The keys that are read by name of the map at this path, and whether any other may be read too.
    pub fn keys_at(&self, path: &[&str]) -> (Vec<&str>, bool) {
        let mut keys = Vec::new();
        let mut reads_others = false;
        self.along(ROOT, path, &mut |id, arrived| {
            let node = &self.nodes[id];
            reads_others |= !arrived || node.keys || node.is_read_whole();
            if arrived {
                keys.extend(node.fields.iter().map(|(key, _)| key.as_str()));
            }
        });
        (keys, reads_others)
    }

    /// Whether the readers so far look into the value of one of a pod's or a controller's `labels` or `annotations`.
    pub fn looks_into(&self, map: &str, key: &str) -> bool {
        let mut found = self.wants_patch;
        for place in TEMPLATES {
            self.along(ROOT, &[place, &["metadata", map, key]].concat(), &mut |id, arrived| {
                let node = &self.nodes[id];
                found |= !arrived || node.text || node.is_read_whole();
            });
        }
        found
    }

    /// Visits the nodes at the path with `true`, and with `false` those on the way there that are read in full.
    pub(super) fn along(&self, id: usize, path: &[&str], visit: &mut impl FnMut(usize, bool)) {
        let node = &self.nodes[id];
        let Some((field, rest)) = path.split_first() else { return visit(id, true) };
        if node.is_read_whole() {
            visit(id, false);
        }
        let any_key = if node.keys { node.each } else { None };
        for child in node.field(field).into_iter().chain(any_key) {
            self.along(child, rest, visit);
        }
    }

    pub(super) fn child(&mut self, id: usize, name: &str) -> usize {
        self.nodes[id].field(name).unwrap_or_else(|| {
            let child = self.grow();
            self.nodes[id].fields.push((name.to_owned(), child));
            child
        })
    }

    pub(super) fn grow(&mut self) -> usize {
        self.nodes.push(Node::default());
        self.nodes.len() - 1
    }

    pub(super) fn take_whole(&mut self, id: usize) {
        if id != ROOT {
            self.nodes[id].whole = true;
            return;
        }
        self.everything();
        for stored in self.stored.iter().flatten() {
            self.nodes[stored.node].whole = true;
        }
    }

    pub(super) fn add_test(&mut self, id: usize, test: Test) {
        if id == ROOT || self.nodes[id].tests.len() == MOST_TESTS {
            self.take_whole(id);
        } else {
            self.nodes[id].tests.push(test);
        }
    }
}

impl Node {
    fn field(&self, name: &str) -> Option<usize> {
        self.fields.iter().find(|(own, _)| own == name).map(|&(_, child)| child)
    }

    /// Whether a list or a map in this place is read in full.
    pub fn is_read_whole(&self) -> bool {
        self.whole || self.compared || !self.tests.is_empty()
    }
}
