//! Kyverno: its policies, as the installed release would apply them.

mod anchor;
mod autogen;
mod cel_policy;
mod cluster_policy;
mod conditions;
mod context;
mod defects;
mod duration;
mod exception;
mod exemptions;
mod filters;
#[cfg(test)]
mod fixtures;
mod images;
mod installation;
mod kinds;
mod merge;
mod meter;
mod mutation;
mod partial;
mod pattern;
mod pod_security;
mod query;
mod reads;
mod references;
mod removals;
mod rule;
mod scalar;
mod scope;
mod selection;
mod submission;
mod substitution;
mod users;
mod validation;
mod wildcard;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde_json::Value;

use crate::admission::cache::reads::Digest;
use crate::admission::policy::Policy;
use crate::model::Cluster;
use cel_policy::{CelPolicy, Purpose};
use cluster_policy::ClusterPolicy;
use exception::Exception;
use installation::Installation;

const GROUP: &str = "kyverno.io";
const CEL_GROUP: &str = "policies.kyverno.io";

/// The kinds with a purpose are written in CEL. The others have rules.
const KINDS: [(&str, Option<Purpose>); 8] = [
    ("ClusterPolicy", None),
    ("Policy", None),
    ("ValidatingPolicy", Some(Purpose::Validation)),
    ("NamespacedValidatingPolicy", Some(Purpose::Validation)),
    ("MutatingPolicy", Some(Purpose::Mutation)),
    ("NamespacedMutatingPolicy", Some(Purpose::Mutation)),
    ("ImageValidatingPolicy", Some(Purpose::Images)),
    ("NamespacedImageValidatingPolicy", Some(Purpose::Images)),
];

/// `version` overrides the one that Kyverno's image shows.
pub fn load(cluster: &Cluster, version: Option<&semver::Version>) -> Vec<Box<dyn Policy>> {
    let of_kind = |(kind, purpose): (&'static str, Option<Purpose>)| {
        cluster.all(if purpose.is_some() { CEL_GROUP } else { GROUP }, kind).map(move |(object, _)| (object, purpose))
    };
    let found: Vec<_> = KINDS.into_iter().flat_map(of_kind).collect();
    if found.is_empty() {
        return Vec::new();
    }
    let installation = Arc::new(Installation::find(cluster, version));
    let exceptions = Exception::all(cluster, &installation).into();
    let read = |(object, purpose)| -> Box<dyn Policy> {
        match purpose {
            Some(purpose) => Box::new(CelPolicy::read(cluster, object, purpose, &installation)),
            None => Box::new(ClusterPolicy::read(cluster, object, &installation, &exceptions)),
        }
    };
    found.into_iter().map(read).collect()
}

fn hash(value: impl Hash) -> u64 {
    Digest::of(value).finish()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
