//! What a step needs of the object that it sends, which a mutation may undo.

use std::collections::BTreeSet;

use serde_json::Value;

use super::review::{Operation, Review};

/// The fields of a new pod by which techniques work.
const OF_A_POD: [&str; 15] = [
    "add",
    "automountServiceAccountToken",
    "claimName",
    "hostPID",
    "hostPath",
    "hostProcess",
    "nodeName",
    "podAntiAffinity",
    "priorityClassName",
    "privileged",
    "runAsGroup",
    "secretName",
    "secretRef",
    "serviceAccountName",
    "volumeName",
];

const SANDBOXES: [&str; 2] = ["hostUsers", "runtimeClassName"];

/// The names of the fields that lead to a value, and the value. A mutation may reorder lists.
type Leaf<'a> = (Vec<&'a str>, String);

pub struct Essence<'a> {
    added: BTreeSet<Leaf<'a>>,
    removed: BTreeSet<Leaf<'a>>,
}

impl<'a> Essence<'a> {
    pub fn of(review: &'a Review) -> Self {
        let (new, old) = (leaves(&review.object), leaves(&review.old_object));
        let runs_pods =
            new.iter().any(|(path, _)| path.iter().any(|field| field.to_lowercase().ends_with("containers")));
        let rewrites = review.target.operation == Operation::Create || review.target.parent.kind != "Pod";
        let launches = runs_pods && rewrites;
        let needed = |(path, value): &&Leaf<'_>| match launches {
            true => {
                path.iter().any(|field| OF_A_POD.contains(field)) && !["false", "\"default\""].contains(&value.as_str())
            }
            false => !matches!(path.last(), Some(&("image" | "generateName"))),
        };
        let removed = old.difference(&new).filter(needed).filter(|_| !review.object.is_null() && !launches);
        Self { added: new.difference(&old).filter(needed).cloned().collect(), removed: removed.cloned().collect() }
    }

    /// A field that the mutated object no longer has as the step needs it.
    pub fn undone(&self, mutated: &Value) -> Option<String> {
        let now = leaves(mutated);
        let lost = self.added.iter().find(|&leaf| !now.contains(leaf));
        lost.or_else(|| self.removed.iter().find(|&leaf| now.contains(leaf))).map(|(path, _)| path.join("."))
    }

    /// Whether the pod reaches for its node, and the mutated one has a sandbox that it did not ask for.
    pub fn is_contained_in(&self, mutated: &Value) -> bool {
        let sandboxes =
            |(path, value): &Leaf<'_>| value != "true" && path.last().is_some_and(|last| SANDBOXES.contains(last));
        self.reaches_the_node() && leaves(mutated).iter().any(sandboxes)
    }

    fn reaches_the_node(&self) -> bool {
        self.added
            .iter()
            .flat_map(|(path, _)| path)
            .any(|field| ["add", "hostPID", "hostPath", "privileged"].contains(field))
    }

    /// Whether writing fields of these names could undo it. None stands for any.
    pub fn is_touched_by(&self, fields: &[String]) -> bool {
        if self.reaches_the_node() && fields.iter().any(|field| SANDBOXES.contains(&field.as_str())) {
            return true;
        }
        let mut paths = self.added.iter().chain(&self.removed).map(|(path, _)| path);
        // A field further out, such as `name` or `spec`, is shared by all that lies in it.
        paths.any(|path| {
            fields.is_empty() || fields.iter().any(|field| field != "name" && path.contains(&field.as_str()))
        })
    }
}

fn leaves(object: &Value) -> BTreeSet<Leaf<'_>> {
    let (mut leaves, mut unread) = (BTreeSet::new(), vec![(Vec::new(), object)]);
    while let Some((path, value)) = unread.pop() {
        match value {
            Value::Object(fields) => {
                unread.extend(fields.iter().map(|(key, field)| ([&path[..], &[key.as_str()]].concat(), field)))
            }
            Value::Array(items) => unread.extend(items.iter().map(|item| (path.clone(), item))),
            Value::Null => {}
            leaf => drop(leaves.insert((path, leaf.to_string()))),
        }
    }
    leaves
}
