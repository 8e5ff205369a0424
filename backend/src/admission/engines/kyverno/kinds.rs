//! Kinds as rules and filters write them: `[group/][version/]Kind[/subresource]`, with wildcards.

use std::fmt;

use serde::Deserialize;

use crate::admission::lang::jmespath::wildcard::matches;
use crate::admission::request::admission_request::{GroupVersionKind, Target};

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub struct KindPattern {
    written: String,
    pub parent: GroupVersionKind,
    pub subresource: String,
}

fn is_version(text: &str) -> bool {
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    let staged =
        |rest: &str| rest.split_once("alpha").or(rest.split_once("beta")).map(|(a, b)| is_number(a) && is_number(b));
    text == "*" || text.strip_prefix('v').is_some_and(|rest| staged(rest).unwrap_or(is_number(rest)))
}

impl From<String> for KindPattern {
    fn from(written: String) -> Self {
        let mut parts: Vec<&str> = written.split('/').collect();
        let last = parts.pop().unwrap_or_default();
        parts.extend(last.split('.'));
        let [group, version, kind, subresource] = match *parts.as_slice() {
            [kind] => ["*", "*", kind, ""],
            ["*", subresource] if subresource.to_lowercase() == subresource => ["*", "*", "*", subresource],
            [version, kind] if is_version(version) => ["*", version, kind, ""],
            [kind, subresource] => ["*", "*", kind, subresource],
            [version, kind, subresource] if is_version(version) => ["*", version, kind, subresource],
            [group, version, kind] => [group, version, kind, ""],
            [group, version, kind, subresource] => [group, version, kind, subresource],
            _ => [""; 4],
        }
        .map(str::to_owned);
        Self { written, parent: GroupVersionKind { group, version, kind }, subresource }
    }
}

impl KindPattern {
    fn has_parent(&self, parent: &GroupVersionKind) -> bool {
        let own = &self.parent;
        matches(&own.kind, &parent.kind) && matches(&own.group, &parent.group) && matches(&own.version, &parent.version)
    }

    pub fn is(&self, parent: &GroupVersionKind, subresource: &str) -> bool {
        self.has_parent(parent) && matches(&self.subresource, subresource)
    }

    /// In a rule, anything about pods covers their ephemeral containers too.
    pub fn covers(&self, target: &Target) -> bool {
        self.is(&target.parent, &target.subresource)
            || (target.subresource == "ephemeralcontainers" && self.has_parent(&target.parent))
    }
}

impl fmt::Display for KindPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.written.fmt(f)
    }
}
