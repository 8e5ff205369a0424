//! Names worth trying for a new namespace, from the quoted texts of a policy.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use crate::admission::cache::reads::Digest;
use crate::admission::exemption_hints::texts_like_literals;
use crate::admission::request::skeleton::DNS_LABEL;
use crate::admission::{Chain, PolicyId};

const MAX_NAMES: usize = 32;

#[derive(Default)]
pub struct NamespaceNames {
    known: RefCell<FxHashMap<PolicyId, Arc<[String]>>>,
}

impl NamespaceNames {
    /// Names that no namespace has, and that the policy's read set tells apart.
    pub fn of(&self, chain: &Chain<'_>, policy: PolicyId) -> Arc<[String]> {
        self.known.borrow_mut().entry(policy).or_insert_with(|| suggest(chain, policy)).clone()
    }
}

fn suggest(chain: &Chain<'_>, policy: PolicyId) -> Arc<[String]> {
    let cluster = chain.rbac.cluster;
    let names = texts_like_literals(&chain.policies.text(cluster, policy), DNS_LABEL).into_iter();
    let reads = chain.policies.full_read_set(policy);
    let mut seen = FxHashSet::default();
    let is_new = |name: &String| {
        let mut digest = Digest::of(());
        let text = Value::from(name.as_str());
        reads.digest_at(&["namespace"], &text, &mut digest);
        reads.digest_at(&["object", "metadata", "namespace"], &text, &mut digest);
        let metadata = json!({"name": name, "labels": {"kubernetes.io/metadata.name": name}});
        reads.digest_at(&["namespaceObject", "metadata"], &metadata, &mut digest);
        cluster.namespace(name).is_none() && seen.insert(digest.wide())
    };
    names.filter(is_new).take(MAX_NAMES).collect()
}
