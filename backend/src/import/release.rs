//! Finds the namespace of a rendered chart.
//!
//! Many charts leave their objects' namespace to `helm install`, but a binding must spell out that of its account. With
//! the objects in `default`, the binding would grant nothing, and the chart would seem harmless.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::Value;

use super::RawObject;
use super::json_index::JsonIndex;
use super::limits::MAX_OBJECT;
use crate::model::{Kind, compact};

#[derive(Deserialize)]
struct BindingNames {
    metadata: NamespacedName,
    subjects: Option<Vec<NamespacedName>>,
}

#[derive(Deserialize)]
struct NamespacedName {
    name: Option<String>,
    namespace: Option<String>,
}

impl NamespacedName {
    fn split(self) -> (String, Option<String>) {
        (self.name.unwrap_or_default(), self.namespace.filter(|namespace| !namespace.is_empty()))
    }
}

/// The objects of one input.
#[derive(Default)]
pub struct Release {
    /// From the first object without a namespace onwards, so that the order stays; and whether each lacks one.
    held: Vec<(RawObject, bool)>,
    held_bytes: usize,
    /// The name and namespace of each account that is defined, and of each that a binding names.
    accounts: BTreeSet<(String, Option<String>)>,
    subjects: BTreeSet<(String, Option<String>)>,
}

impl Release {
    /// Gives the object back, unless it must wait for the end of the input.
    pub fn hold_or_return(&mut self, raw: RawObject) -> Option<RawObject> {
        let lacks_namespace = self.note(&raw).unwrap_or(false);
        if self.held.is_empty() && !lacks_namespace {
            return Some(raw);
        }
        self.held_bytes += raw.json.text().len();
        self.held.push((raw, lacks_namespace));
        None
    }

    /// No chart is this large.
    pub fn is_full(&self) -> bool {
        self.held_bytes > MAX_OBJECT
    }

    /// Whether the object lacks the namespace that its kind needs.
    fn note(&mut self, raw: &RawObject) -> Option<bool> {
        static UID: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("\"uid\""));
        // What comes from an API server has a uid, and is not parsed twice.
        let kind = Kind::of(raw.api_version.as_deref(), &raw.kind)?;
        if UID.find(raw.json.text().as_bytes()).is_some() {
            return None;
        }
        let BindingNames { metadata, subjects } = raw.json.root().parse().ok()?;
        self.subjects.extend(subjects.into_iter().flatten().map(NamespacedName::split));
        let place = metadata.split();
        let lacks_namespace = kind.is_namespaced() && place.1.is_none();
        self.accounts.extend((kind == Kind::ServiceAccount).then_some(place));
        Some(lacks_namespace)
    }

    /// The objects that waited, and what the user should know of their namespace.
    pub fn finish(self) -> (Vec<RawObject>, Option<String>) {
        let unmet = self.subjects.difference(&self.accounts);
        let meant = unmet.filter(|(name, _)| self.accounts.contains(&(name.clone(), None)));
        let expected = Vec::from_iter(meant.filter_map(|(_, namespace)| namespace.as_deref()).collect::<BTreeSet<_>>());
        let (namespace, outcome) = match expected[..] {
            [] | ["default"] => (None, None),
            [only] => (Some(only), Some(format!("taken to be in `{only}`, where the bindings expect their accounts"))),
            _ => {
                let all = expected.join("`, `");
                (
                    None,
                    Some(format!(
                        "in `default`, but the bindings expect their accounts in `{all}`; set the namespaces"
                    )),
                )
            }
        };
        let warning =
            self.held.first().zip(outcome).map(|((first, _), outcome)| {
                format!("{}: objects without a namespace are {outcome}", first.origin.file)
            });
        let place = |(mut raw, lacks_namespace): (RawObject, bool)| {
            if lacks_namespace
                && let Some(namespace) = namespace
                && let Ok(mut object) = raw.json.root().parse::<Value>()
                && let Some(Value::Object(metadata)) = object.get_mut("metadata")
            {
                metadata.insert("namespace".to_owned(), namespace.into());
                raw.json = JsonIndex::of(compact(&object));
            }
            raw
        };
        (self.held.into_iter().map(place).collect(), warning)
    }
}
