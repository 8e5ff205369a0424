//! The labels and annotations that a policy reads of an object, with the values worth trying for them.

use std::collections::BTreeSet;

use serde_json::json;

use super::dispatcher::Chain;
use crate::admission::cache::reads::Digest;
use crate::admission::exemption_hints::texts_like_literals;
use crate::admission::guard::PolicyId;
use crate::admission::request::admission_request::NAME_LABEL;
use crate::admission::request::skeleton::LABEL_VALUE;

/// How many values are tried for one key. No proof rests on these.
const MAX_VALUES: usize = 8;

pub struct MetadataRead {
    /// Each key that the policy names, with values that it tells apart.
    pub keys: Vec<(String, Vec<String>)>,
    pub reads_other_keys: bool,
}

impl MetadataRead {
    /// `object` is `object` or `namespaceObject`, and `map` is `labels` or `annotations`.
    pub fn of(chain: &Chain<'_>, policy: PolicyId, object: &str, map: &str) -> Self {
        let reads = chain.policies.full_read_set(policy);
        let (named_keys, reads_other_keys) = reads.keys_at(&[object, "metadata", map]);
        let mut keys = Vec::new();
        for key in named_keys.into_iter().filter(|&key| key != NAME_LABEL) {
            // Values with the same digest are the same to the policy, so one of them is enough.
            let mut seen = BTreeSet::new();
            let is_new = |value: &String| {
                let mut digest = Digest::of(());
                reads.digest_at(&[object, "metadata", map, key], &json!(value), &mut digest);
                seen.insert(digest.wide())
            };
            let values = texts_like_literals(&chain.policies.text(chain.rbac.cluster, policy), LABEL_VALUE);
            keys.push((key.to_owned(), values.into_iter().filter(is_new).take(MAX_VALUES).collect()));
        }
        Self { keys, reads_other_keys }
    }

    /// Each key with each of its values, and then with none.
    pub fn single_edits(&self) -> impl Iterator<Item = (String, Option<String>)> {
        self.keys.iter().flat_map(|(key, values)| {
            let values = values.iter().cloned().map(Some).chain([None]);
            values.map(|value| (key.clone(), value))
        })
    }
}
