//! The keys of labels or annotations that Capsule's users may not touch.

use regex::Regex;
use serde_json::Value;

use crate::admission::cache::policy_text::Mentions;
use crate::admission::cache::reads::Reads;
use crate::admission::request::admission_request::{AdmissionRequest, metadata_map};

pub struct Forbidden {
    /// `labels` or `annotations`.
    pub field: &'static str,
    exact: Vec<String>,
    /// Unanchored. An empty one matches nothing.
    pattern: Result<Option<Regex>, regex::Error>,
}

impl Forbidden {
    /// The lists in `forbiddenLabels` and `forbiddenAnnotations`, in the order in which Capsule checks them.
    pub fn both(options: &Value) -> Vec<Self> {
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
        reads.mentions = Mentions::ALL;
        reads.whole_at(&["object", "metadata", self.field]);
    }

    /// What the request does to a forbidden key, if anything. The error is why that is unknown.
    pub fn violation(&self, review: &AdmissionRequest) -> Result<Option<String>, String> {
        let unreadable =
            |_| format!("the `deniedRegex` for {} is not a regular expression that can be read", self.field);
        let pattern = self.pattern.as_ref().map_err(unreadable)?;
        let is_forbidden = |key: &String| self.exact.contains(key) || pattern.iter().any(|regex| regex.is_match(key));
        let [old, new] = [&review.old_object, &review.object].map(|object| metadata_map(object, self.field));
        let touched = old.keys().chain(new.keys()).find(|&key| old.get(key) != new.get(key) && is_forbidden(key));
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
