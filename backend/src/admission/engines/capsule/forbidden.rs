//! The keys of labels or annotations that Capsule's users may not touch.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::Value;

use crate::admission::cache::reads::Reads;
use crate::admission::partial::{Formula, Partial, PartialRequest};
use crate::admission::request::admission_request::{AdmissionRequest, metadata_map};

pub struct ForbiddenKeys {
    /// `labels` or `annotations`.
    pub field: &'static str,
    exact: Vec<String>,
    /// Unanchored. An empty one matches nothing.
    pattern: Result<Option<Regex>, regex::Error>,
}

impl ForbiddenKeys {
    /// The lists in `forbiddenLabels` and `forbiddenAnnotations`, in the order in which Capsule checks them.
    pub fn labels_and_annotations(options: &Value) -> Vec<Self> {
        let lists = [("labels", "forbiddenLabels"), ("annotations", "forbiddenAnnotations")];
        lists.into_iter().map(|(field, key)| Self::new(field, &options[key])).filter(|list| !list.is_empty()).collect()
    }

    fn new(field: &'static str, list: &Value) -> Self {
        let exact = list["denied"].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned);
        let pattern = list["deniedRegex"].as_str().filter(|pattern| !pattern.is_empty());
        Self { field, exact: exact.collect(), pattern: pattern.map(Regex::new).transpose() }
    }

    fn is_empty(&self) -> bool {
        self.exact.is_empty() && matches!(self.pattern, Ok(None))
    }

    pub fn reads(&self, reads: &mut Reads) {
        if matches!(self.pattern, Ok(None)) {
            for key in &self.exact {
                reads.whole_at(&["object", "metadata", self.field, key]);
            }
        } else {
            reads.whole_at(&["object", "metadata", self.field]);
        }
    }

    fn forbids(&self, key: &str) -> bool {
        self.exact.iter().any(|listed| listed == key) || matches!(&self.pattern, Ok(Some(regex)) if regex.is_match(key))
    }

    /// The condition under which the request leaves the forbidden keys alone. A key that the attacker adds of their
    /// own accord is taken to be allowed.
    pub fn is_respected_if(&self, request: &PartialRequest<'_>) -> Formula {
        if self.pattern.is_err() {
            return Formula::unknown("a `deniedRegex` that cannot be read");
        }
        let old_keys = metadata_map(&request.example.old_object, self.field).into_keys();
        let new_keys = request.object.at(&["metadata", self.field]).entries(&mut |key, _| key).items;
        let new_keys = new_keys.iter().filter_map(|key| Some(key.value.known()?.as_str()?.to_owned()));
        let keys: BTreeSet<String> = old_keys.chain(new_keys).chain(self.exact.iter().cloned()).collect();
        Formula::all(keys.iter().filter(|key| self.forbids(key)).map(|key| is_unchanged_if(request, self.field, key)))
    }

    /// What the request does to a forbidden key, if anything. The error is why that is unknown.
    pub fn violation(&self, request: &AdmissionRequest) -> Result<Option<String>, String> {
        let unreadable =
            |_| format!("the `deniedRegex` for {} is not a regular expression that can be read", self.field);
        self.pattern.as_ref().map_err(unreadable)?;
        let [old, new] = [&request.old_object, &request.object].map(|object| metadata_map(object, self.field));
        let touched = old.keys().chain(new.keys()).find(|&key| old.get(key) != new.get(key) && self.forbids(key));
        Ok(touched.map(|key| {
            let change = match (old.contains_key(key), new.contains_key(key)) {
                (false, _) => "add",
                (_, false) => "remove",
                _ => "change",
            };
            format!("Capsule's users may not {change} `{key}` among the {}", self.field)
        }))
    }
}

/// The condition under which the request leaves one of the object's `labels` or `annotations` as it is.
pub fn is_unchanged_if(request: &PartialRequest<'_>, field: &str, key: &str) -> Formula {
    let old = Partial::from(request.example.old_object["metadata"][field][key].clone());
    request.object.at(&["metadata", field, key]).equals(&old)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::admission::lang::cel::fixtures::{creation, partial};

    fn may_be_admitted(labels: &Value) -> bool {
        let options = json!({"forbiddenLabels": {"denied": ["pool"], "deniedRegex": "^secure/"}});
        let old_object = json!({"metadata": {"labels": {"pool": "a", "secure/zone": "1"}}}).into();
        let example = AdmissionRequest { old_object, ..creation(json!({})) };
        let request = partial(&example, &json!({"metadata": {"labels": labels}}));
        ForbiddenKeys::labels_and_annotations(&options)[0].is_respected_if(&request).is_satisfiable()
    }

    #[test]
    fn a_forbidden_label_cannot_be_added_changed_or_removed() {
        for labels in [json!({"pool": "b"}), json!({"secure/new": "1"}), json!({"secure/zone": null})] {
            assert!(!may_be_admitted(&labels), "{labels}");
        }
    }

    #[test]
    fn other_labels_are_free() {
        for labels in [json!({}), json!({"pool": "a"}), json!({"team": "b"})] {
            assert!(may_be_admitted(&labels), "{labels}");
        }
    }
}
