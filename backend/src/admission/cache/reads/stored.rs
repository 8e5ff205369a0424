//! The fields that a policy reads of the cluster's stored objects, which redaction must therefore keep.

use std::sync::Arc;

use super::flow::Flow;
use super::sources::{Breadth, CREDENTIAL_FIELDS, Keys, Source, Stored};
use super::tree::{ROOT, Reads, TEMPLATES};
use crate::redact::{Fields, Keep, Lookup};

/// Fields that lie deeper than this are not kept.
const MAX_DEPTH: usize = 32;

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
        let node = self.add_node();
        self.stored.as_mut()?.push(Stored { node, sources, keys });
        Some(Flow::at(node))
    }

    /// For each source of stored objects, the fields that the policy reads of them.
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
        let Some((step, rest)) = path.split_first() else { return vec![Arc::new(self.fields(id, whole, MAX_DEPTH))] };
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
            if is_chosen || !CREDENTIAL_FIELDS.contains(&name.as_str()) {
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
