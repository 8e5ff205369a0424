//! The fields that a policy reads of the cluster's stored objects, which redaction must therefore keep.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::{Flow, ROOT, Reads, TEMPLATES};
use crate::redact::{Fields, Keep, Lookup, Selection};

/// Fields that lie deeper than this are not kept.
const DEPTH: usize = 32;

/// Where workloads, and the custom resources that embed them, most often hold credentials.
const NEVER_SWEPT: [&str; 3] = ["args", "command", "env"];

/// Stored objects that a policy reads besides the request: parameters, a context entry, or replicated data.
#[derive(Clone)]
pub struct Source {
    pub objects: Selection,
    pub breadth: Breadth,
    /// Where each object lies within the value that the policy gets. `None` stands for any key.
    pub path: Vec<Option<String>>,
    /// The field of the object that lies there, if it is not the whole object.
    pub field: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Breadth {
    /// The policy picks the objects by name or by label. It gets all that it may read of them.
    Chosen,
    /// It may read any object of a kind. Where it reads a whole map, it gets only the keys that its text spells out, so
    /// that one policy cannot have every credential in the cluster kept.
    Sweeping,
}

impl Source {
    pub fn new(objects: Selection, breadth: Breadth) -> Self {
        Self { objects, breadth, path: Vec::new(), field: None }
    }
}

/// The keys that a policy's text spells out. They bound what is kept where it reads a whole map, or is not followed.
#[derive(Clone, Default)]
pub struct Keys {
    fields: Arc<BTreeSet<String>>,
    annotations: Arc<BTreeSet<String>>,
}

static NAME: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new("[A-Za-z0-9_./-]+").ok());

impl Keys {
    pub fn of(text: &str) -> Self {
        const QUOTES: [char; 3] = ['"', '\'', '`'];
        let mut fields = BTreeSet::new();
        let mut annotations = BTreeSet::new();
        for name in NAME.iter().flat_map(|name| name.find_iter(text)) {
            let after = text[name.end()..].trim_start_matches('\\').strip_prefix(QUOTES);
            let is_literal = text[..name.start()].ends_with(QUOTES) && after.is_some_and(|rest| !rest.starts_with(':'));
            // Only a key has a prefix such as `example.com/`. Other bare names may be variables, or words of a message.
            if is_literal || name.as_str().contains('/') {
                fields.insert(name.as_str());
                annotations.insert(name.as_str());
            }
            let parts: Vec<&str> = name.as_str().split('.').collect();
            fields.extend(&parts[1..]);
            annotations.extend(parts.windows(2).filter(|pair| pair[0] == "annotations").map(|pair| pair[1]));
        }
        fields.retain(|key| !NEVER_SWEPT.contains(key));
        // A policy that is not followed counts as reading everything, but it cannot read annotations without the word.
        if !text.contains("annotations") {
            annotations.clear();
        }
        let owned = |keys: BTreeSet<&str>| Arc::new(keys.into_iter().map(str::to_owned).collect());
        Self { fields: owned(fields), annotations: owned(annotations) }
    }
}

/// The sources that lie in one node of the tree, and the keys that the policy spells out.
pub(super) struct Stored {
    pub node: usize,
    sources: Vec<Source>,
    keys: Keys,
}

impl Reads {
    /// Also follows what is read of stored objects. Such a read set is not for digests.
    pub fn tracking_stored() -> Self {
        Self { stored: Some(Vec::new()), ..Self::default() }
    }

    pub fn tracks_stored(&self) -> bool {
        self.stored.is_some()
    }

    /// The value in which the sources lie, if stored objects are tracked. `describe` also gives the policy's keys.
    pub fn stored(&mut self, describe: impl FnOnce() -> (Vec<Source>, Keys)) -> Option<Flow> {
        if !self.tracks_stored() {
            return None;
        }
        let (sources, keys) = describe();
        let node = self.grow();
        self.stored.as_mut()?.push(Stored { node, sources, keys });
        Some(Flow::at(node))
    }

    pub fn lookups(&self) -> Vec<(Breadth, Lookup)> {
        let mut lookups = Vec::new();
        for stored in self.stored.iter().flatten() {
            for source in &stored.sources {
                let whole = match source.breadth {
                    Breadth::Chosen => Keep::Everything,
                    Breadth::Sweeping => Keep::Keys(stored.keys.fields.clone()),
                };
                let path: Vec<Option<&str>> = source.path.iter().map(Option::as_deref).collect();
                let found = self.fields_at(stored.node, &path, &whole);
                if !found.is_empty() {
                    let fields = Arc::new(Fields::union(found).under(source.field.as_slice()));
                    lookups.push((source.breadth, Lookup { objects: source.objects.clone(), fields }));
                }
            }
        }
        lookups
    }

    /// The annotations that are read of a request's object, or of its pod template.
    pub fn object_annotations(&self, keys: &Keys) -> Vec<Arc<Fields>> {
        TEMPLATES.iter().flat_map(|place| self.annotations(place, keys)).collect()
    }

    pub fn namespace_annotations(&self, keys: &Keys) -> Vec<Arc<Fields>> {
        self.annotations(&["namespaceObject"], keys)
    }

    fn annotations(&self, object: &[&str], keys: &Keys) -> Vec<Arc<Fields>> {
        let path: Vec<Option<&str>> = object.iter().copied().chain(["metadata", "annotations"]).map(Some).collect();
        let whole = if keys.annotations.is_empty() { Keep::Nothing } else { Keep::Keys(keys.annotations.clone()) };
        self.fields_at(ROOT, &path, &whole)
    }

    /// What is read at the path below the node. `whole` is what to keep of a value that is read whole.
    fn fields_at(&self, id: usize, path: &[Option<&str>], whole: &Keep) -> Vec<Arc<Fields>> {
        let Some((step, rest)) = path.split_first() else { return vec![Arc::new(self.fields(id, whole, DEPTH))] };
        let node = &self.nodes[id];
        let named = node.fields.iter().filter(|(name, _)| step.is_none_or(|step| step == name));
        let children = named.map(|&(_, child)| child).chain(node.each);
        let mut found: Vec<Arc<Fields>> = children.flat_map(|child| self.fields_at(child, rest, whole)).collect();
        if node.is_read_whole() && !matches!(whole, Keep::Nothing) {
            found.push(Arc::new(Fields::keeping(whole.clone())));
        }
        found
    }

    fn fields(&self, id: usize, whole: &Keep, depth: usize) -> Fields {
        let node = &self.nodes[id];
        let is_chosen = matches!(whole, Keep::Everything);
        let mut fields = Fields::keeping(Keep::Value);
        if node.is_read_whole() || (node.keys && !is_chosen) {
            fields.also.push(Arc::new(Fields::keeping(whole.clone())));
        }
        let Some(depth) = depth.checked_sub(1) else { return fields };
        for (name, child) in &node.fields {
            if is_chosen || !NEVER_SWEPT.contains(&name.as_str()) {
                fields.insert(name, self.fields(*child, whole, depth));
            }
        }
        if let Some(each) = node.each {
            let each = Arc::new(self.fields(each, whole, depth));
            if node.keys && is_chosen {
                fields.prefixed.push((String::new(), each.clone()));
            }
            fields.items.push(each);
        }
        fields
    }
}
