//! Reads `VERB TYPE[/NAME]` as `kubectl auth can-i` does, but with the snapshot's roles in place of discovery.

use std::path::PathBuf;

use clap::Args;
use serde::Deserialize;
use strum::VariantArray;

use super::CliError;
use crate::cluster::{Cluster, Kind};
use crate::rbac::{Question, Resource, Target};

const SUBRESOURCES: [&str; 14] = [
    "approval",
    "attach",
    "binding",
    "ephemeralcontainers",
    "eviction",
    "exec",
    "finalize",
    "log",
    "metrics",
    "portforward",
    "proxy",
    "scale",
    "status",
    "token",
];

/// Built-in resources without namespaces, besides the typed kinds. A request for one has none, whatever `-n` says.
const GLOBAL: [&str; 17] = [
    "apiservices",
    "certificatesigningrequests",
    "csidrivers",
    "csinodes",
    "customresourcedefinitions",
    "groups",
    "ingressclasses",
    "mutatingwebhookconfigurations",
    "priorityclasses",
    "runtimeclasses",
    "signers",
    "storageclasses",
    "users",
    "validatingadmissionpolicies",
    "validatingadmissionpolicybindings",
    "validatingwebhookconfigurations",
    "volumeattachments",
];

const SHORT_NAMES: [(&str, Kind); 14] = [
    ("cj", Kind::CronJob),
    ("cm", Kind::ConfigMap),
    ("deploy", Kind::Deployment),
    ("ds", Kind::DaemonSet),
    ("no", Kind::Node),
    ("ns", Kind::Namespace),
    ("pdb", Kind::PodDisruptionBudget),
    ("po", Kind::Pod),
    ("pv", Kind::PersistentVolume),
    ("pvc", Kind::PersistentVolumeClaim),
    ("rs", Kind::ReplicaSet),
    ("sa", Kind::ServiceAccount),
    ("sts", Kind::StatefulSet),
    ("svc", Kind::Service),
];

/// The attributes of an access review. Empty ones are unset.
#[derive(Default, Deserialize)]
pub struct Attributes {
    verb: String,
    #[serde(default)]
    group: String,
    #[serde(default)]
    resource: String,
    #[serde(default)]
    subresource: String,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    name: String,
    #[serde(default)]
    path: String,
}

impl Attributes {
    pub fn question(&self) -> Question<'_> {
        let Self { verb, group, resource, subresource, namespace, name, path } = self;
        let target = match path.as_str() {
            "" => Target::Resource { group, resource, subresource, namespace, name },
            path => Target::Path(path),
        };
        Question { verb, target }
    }
}

#[derive(Args)]
pub struct QuestionArgs {
    /// The inputs, then the verb, then TYPE[.GROUP][/SUBRESOURCE][/NAME] or a /path
    #[arg(value_name = "INPUT... VERB TYPE")]
    words: Vec<String>,
    /// The namespace of the request
    #[arg(short, long, default_value = "default")]
    namespace: String,
    /// Ask about every namespace at once
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// A subresource, such as exec or status
    #[arg(long, default_value = "", hide_default_value = true)]
    subresource: String,
}

impl QuestionArgs {
    /// Takes the inputs off the front, leaving the last two words if a question is asked.
    pub fn take_inputs(&mut self, asked: bool) -> Result<Vec<PathBuf>, CliError> {
        let usage = || CliError::Usage("give a verb and a resource after the inputs, such as `get pods`".to_owned());
        let inputs = self.words.len().checked_sub(if asked { 2 } else { 0 }).ok_or_else(usage)?;
        Ok(self.words.drain(..inputs).map(PathBuf::from).collect())
    }

    pub fn attributes(self, cluster: &Cluster) -> Attributes {
        let [verb, target] = <[String; 2]>::try_from(self.words).unwrap_or_default();
        if target.starts_with('/') {
            return Attributes { verb, path: target, ..Attributes::default() };
        }
        let (plural, rest) = target.split_once('/').unwrap_or((&target, ""));
        let (subresource, name) = match rest.split_once('/').unwrap_or((rest, "")) {
            (first, name) if self.subresource.is_empty() && SUBRESOURCES.contains(&first) => (first, name),
            _ => (self.subresource.as_str(), rest),
        };
        let (group, resource, namespaced) = resolve(cluster, plural);
        let namespace = match resource.as_str() {
            "namespaces" => name.to_owned(),
            _ if namespaced && !self.all_namespaces => self.namespace,
            _ => String::new(),
        };
        Attributes {
            verb,
            group,
            resource,
            subresource: subresource.to_owned(),
            namespace,
            name: name.to_owned(),
            path: String::new(),
        }
    }
}

/// The API group, the plural name, and whether the resource has namespaces.
fn resolve(cluster: &Cluster, given: &str) -> (String, String, bool) {
    let given = given.to_lowercase();
    let (name, group) = given.split_once('.').map_or((given.as_str(), None), |(name, group)| (name, Some(group)));
    let spelt = |&kind: &Kind| {
        name == Resource::of(kind).name || name.eq_ignore_ascii_case(kind.into()) || SHORT_NAMES.contains(&(name, kind))
    };
    let typed = Kind::VARIANTS.iter().copied().find(spelt).map(Resource::of);
    if let Some(typed) = typed.filter(|typed| group.is_none_or(|group| group == typed.group)) {
        return (typed.group.to_owned(), typed.name.to_owned(), typed.namespaced);
    }
    let rules = cluster
        .roles
        .rows()
        .flat_map(|role| &role.rules)
        .filter(|rule| rule.resources.iter().any(|listed| listed == name));
    let listed = rules.filter_map(|rule| {
        Some(rule.api_groups.first()?.as_str()).filter(|group| *group != "*" && rule.api_groups.len() == 1)
    });
    let group = group.or(if name == "*" { Some("*") } else { listed.min() });
    (group.unwrap_or_default().to_owned(), name.to_owned(), !GLOBAL.contains(&name))
}
