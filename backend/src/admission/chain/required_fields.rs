//! What a step needs of the object that it sends, which a mutation may undo.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::admission::request::admission_request::{AdmissionRequest, Operation};

/// The fields of a new pod by which techniques work.
const POD_ATTACK_FIELDS: [&str; 15] = [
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

pub struct RequiredFields<'a> {
    added: BTreeSet<Leaf<'a>>,
    removed: BTreeSet<Leaf<'a>>,
    creates_a_pod: bool,
}

impl<'a> RequiredFields<'a> {
    pub fn of(request: &'a AdmissionRequest) -> Self {
        let is_list = |field: &&str| field.len() >= 10 && field.to_lowercase().ends_with("containers");
        let mut runs_pods = false;
        visit(&request.object, &mut Vec::new(), &mut |path, _| runs_pods = runs_pods || path.iter().any(is_list));
        let rewrites = request.target.operation == Operation::Create || request.target.parent.kind != "Pod";
        let creates_a_pod = runs_pods && rewrites;
        let (new, old) = (needed(&request.object, creates_a_pod), needed(&request.old_object, creates_a_pod));
        let removed = old.difference(&new).filter(|_| !request.object.is_null() && !creates_a_pod);
        Self { added: new.difference(&old).cloned().collect(), removed: removed.cloned().collect(), creates_a_pod }
    }

    /// A field that the mutated object no longer has as the step needs it.
    pub fn undone(&self, mutated: &Value) -> Option<String> {
        let now = needed(mutated, self.creates_a_pod);
        let lost = self.added.iter().find(|&leaf| !now.contains(leaf));
        lost.or_else(|| self.removed.iter().find(|&leaf| now.contains(leaf))).map(|(path, _)| path.join("."))
    }

    /// Whether the pod reaches for its node, and the mutated one has a sandbox that it did not ask for.
    pub fn is_sandboxed_in(&self, mutated: &Value) -> bool {
        self.reaches_the_node() && !leaves(mutated, is_sandbox).is_empty()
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

/// Where a pod or a controller has something that a mutation's verdict goes by, whatever its value.
pub fn attack_field_paths(object: &Value) -> BTreeSet<Vec<&str>> {
    leaves(object, |path, value| is_sandbox(path, value) || is_pod_attack_field(path, value))
        .into_iter()
        .map(|(path, _)| path)
        .collect()
}

fn is_sandbox(path: &[&str], value: &Value) -> bool {
    *value != true && path.last().is_some_and(|last| SANDBOXES.contains(last))
}

fn is_pod_attack_field(path: &[&str], value: &Value) -> bool {
    path.iter().any(|field| POD_ATTACK_FIELDS.contains(field)) && *value != false && value != "default"
}

fn needed(object: &Value, creates_a_pod: bool) -> BTreeSet<Leaf<'_>> {
    leaves(
        object,
        if creates_a_pod {
            is_pod_attack_field
        } else {
            |path, _| !matches!(path.last(), Some(&("image" | "generateName")))
        },
    )
}

fn leaves(object: &Value, wanted: fn(&[&str], &Value) -> bool) -> BTreeSet<Leaf<'_>> {
    let mut leaves = BTreeSet::new();
    visit(object, &mut Vec::new(), &mut |path, value| {
        leaves.extend(wanted(path, value).then(|| (path.to_vec(), value.to_string())));
    });
    leaves
}

fn visit<'a>(value: &'a Value, path: &mut Vec<&'a str>, leaf: &mut impl FnMut(&[&'a str], &Value)) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                path.push(key);
                visit(field, path, leaf);
                path.pop();
            }
        }
        Value::Array(items) => items.iter().for_each(|item| visit(item, path, leaf)),
        Value::Null => {}
        _ => leaf(path, value),
    }
}
