//! The words in a policy's rules. What they never name cannot change its result, so requests and callers that differ
//! only in that are judged once.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};

use serde_json::Value;
use xxhash_rust::xxh3::Xxh3Default;

use super::review::{Caller, Review};

/// Fields in which the requests of one technique differ, each with a word that a rule needs in order to read it.
const VARYING: [(&str, &str); 6] = [
    ("namespace", "namespace"),
    ("nodeName", "nodename"),
    ("ownerReferences", "owner"),
    ("secretName", "secret"),
    ("serviceAccount", "serviceaccount"),
    ("serviceAccountName", "serviceaccount"),
];

/// Kyverno offers the caller under names of its own too.
const CALLER: [&str; 6] = [
    "userinfo",
    "authorizer",
    "request.roles",
    "request.clusterroles",
    "{{serviceaccountname",
    "{{ serviceaccountname",
];

/// What a policy can see of a request.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sight {
    fields: [bool; VARYING.len()],
    pub caller: bool,
}

pub struct Vocabulary {
    text: String,
    /// Whatever in the text could be part of a user's or a group's name.
    names: BTreeSet<String>,
    pub sight: Sight,
}

impl Vocabulary {
    pub fn new<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let text = texts.collect::<Vec<_>>().join(" ").to_lowercase();
        let caller = CALLER.iter().any(|word| text.contains(word));
        let words = text.split(|c: char| !c.is_alphanumeric() && !":-_@".contains(c));
        let names = words.filter(|word| caller && word.len() > 1).map(str::to_owned).collect();
        Self { sight: Sight { fields: VARYING.map(|(_, word)| text.contains(word)), caller }, names, text }
    }

    pub fn has(&self, word: &str) -> bool {
        self.text.contains(word)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let words = self.text.split(|c: char| !c.is_alphanumeric() && !"/.-_".contains(c));
        words.filter(|word| word.len() > 1 && word.starts_with('/'))
    }

    /// The same for callers whose names and groups contain the same words of the policy.
    pub fn tell_apart(&self, caller: &Caller, hasher: &mut impl Hasher) {
        if self.has("authorizer") || self.has("roles") && self.sight.caller {
            return caller.hash(hasher);
        }
        if self.sight.caller {
            let (user, groups) = (caller.username.to_lowercase(), caller.groups.join(" ").to_lowercase());
            let whole = |name: &str| {
                self.has(&format!("{name}\"")) || self.has(&format!("{name}'")) || self.has(&format!("{name}\\"))
            };
            whole(&user).then_some(&user).hash(hasher);
            self.names.iter().for_each(|name| (user.contains(name), groups.contains(name)).hash(hasher));
        }
    }
}

impl Sight {
    /// The same for requests that look the same.
    pub fn digest(self, review: &Review) -> u128 {
        let mut hasher = Xxh3Default::new();
        (&review.target, &review.name, review.caller.as_ref().filter(|_| self.caller)).hash(&mut hasher);
        if self.fields[0] {
            (&review.namespace, &review.namespace_object).hash(&mut hasher);
        }
        [&review.object, &review.old_object].into_iter().for_each(|object| self.feed(object, &mut hasher));
        hasher.digest128()
    }

    fn feed(self, value: &Value, hasher: &mut Xxh3Default) {
        let unseen = |key: &str| VARYING.iter().zip(self.fields).any(|((field, _), seen)| !seen && *field == key);
        match value {
            Value::Object(fields) => {
                for (key, field) in fields.iter().filter(|(key, _)| !unseen(key)) {
                    key.hash(hasher);
                    self.feed(field, hasher);
                }
                '}'.hash(hasher);
            }
            Value::Array(items) => {
                items.len().hash(hasher);
                items.iter().for_each(|item| self.feed(item, hasher));
            }
            leaf => leaf.hash(hasher),
        }
    }
}
