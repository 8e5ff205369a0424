//! The stored objects that a policy reads besides the request, and the keys that its text spells out.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use crate::redact::Selection;

/// Where workloads, and the custom resources that embed them, most often hold credentials. These are never kept for a
/// policy that reads every object of a kind.
pub(super) const CREDENTIAL_FIELDS: [&str; 3] = ["args", "command", "env"];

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

/// How a policy picks its stored objects, which decides how much of them redaction keeps.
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
    pub(super) fields: Arc<BTreeSet<String>>,
    pub(super) annotations: Arc<BTreeSet<String>>,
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
        fields.retain(|key| !CREDENTIAL_FIELDS.contains(key));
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
    pub sources: Vec<Source>,
    pub keys: Keys,
}
