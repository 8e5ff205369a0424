//! The words in a policy's rules. They stand in where it is not known what the rules read.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};

use crate::admission::request::admission_request::UserInfo;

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

/// Which of the varying fields a policy names, and whether it names the caller.
#[derive(Clone, Copy, Default)]
pub struct Mentions {
    fields: [bool; VARYING.len()],
    pub caller: bool,
}

impl Mentions {
    pub const ALL: Self = Self { fields: [true; VARYING.len()], caller: true };

    pub fn or(self, other: Self) -> Self {
        let fields = std::array::from_fn(|index| self.fields[index] || other.fields[index]);
        Self { fields, caller: self.caller || other.caller }
    }

    pub fn hides(self, key: &str) -> bool {
        VARYING.iter().zip(self.fields).any(|((field, _), named)| !named && *field == key)
    }
}

pub struct PolicyText {
    text: String,
    /// Whatever in the text could be part of a user's or a group's name.
    names: BTreeSet<String>,
    /// It may ask what the caller is allowed.
    reads_grants: bool,
    pub mentions: Mentions,
}

impl PolicyText {
    pub fn new<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let text = texts.collect::<Vec<_>>().join(" ").to_lowercase();
        let caller = CALLER.iter().any(|word| text.contains(word));
        let words = text.split(|c: char| !c.is_alphanumeric() && !":-_@".contains(c));
        Self {
            names: words.filter(|word| caller && word.len() > 1).map(str::to_owned).collect(),
            reads_grants: text.contains("authorizer") || (caller && text.contains("roles")),
            mentions: Mentions { fields: VARYING.map(|(_, word)| text.contains(word)), caller },
            text,
        }
    }

    pub fn has(&self, word: &str) -> bool {
        self.text.contains(word)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let words = self.text.split(|c: char| !c.is_alphanumeric() && !"/.-_".contains(c));
        words.filter(|word| word.len() > 1 && word.starts_with('/'))
    }

    /// The same for callers whose names and groups contain the same words of the policy.
    pub fn tell_apart(&self, caller: &UserInfo, hasher: &mut impl Hasher) {
        if self.reads_grants {
            return caller.hash(hasher);
        }
        if self.mentions.caller {
            let (user, groups) = (caller.username.to_lowercase(), caller.groups.join(" ").to_lowercase());
            let is_spelt = ['"', '\'', '\\'].iter().any(|end| self.has(&format!("{user}{end}")));
            is_spelt.then_some(&user).hash(hasher);
            self.names.iter().for_each(|name| (user.contains(name), groups.contains(name)).hash(hasher));
        }
    }
}
