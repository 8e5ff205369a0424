//! Kyverno: its policies, as the installed release would apply them.

mod anchor;
mod api;
mod autogen;
mod caller_class;
mod cel_policy;
mod cluster_policy;
mod conditions;
mod context;
mod defects;
mod exception;
mod exemptions;
mod filters;
#[cfg(test)]
mod fixtures;
mod hooks;
mod images;
mod installation;
mod kinds;
mod merge;
mod mutation;
mod outcome;
mod partial;
mod pattern;
mod pod_security;
mod reads;
mod references;
mod removals;
mod request;
mod roles;
mod rule;
mod scalar;
mod scope;
mod selection;
mod substitution;
mod users;
mod validation;

use std::sync::Arc;

use super::descriptor::{Descriptor, Server, WithoutPolicies};
use crate::admission::policy::Engine;
use crate::admission::policy::Policy;
use crate::model::Cluster;
use api::{CEL_GROUP, GROUP};
use cel_policy::{CelPolicy, Purpose};
use cluster_policy::ClusterPolicy;
use exception::Exception;
use installation::Installation;

pub static DESCRIPTOR: Descriptor = Descriptor {
    engine: Engine::Kyverno,
    load: |snapshot| load(snapshot.cluster, snapshot.kyverno_version),
    server: Some(Server {
        reads_config_maps: true,
        without_policies: WithoutPolicies::AssumedToDenyNothing,
        restores_its_hooks: Some("Kyverno writes its webhook configuration again at once, so this is a race"),
        narrow_hooks: hooks::narrow,
        ..Server::new("kyverno.io", &["kyverno.svc"], &["kyverno"])
    }),
};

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
