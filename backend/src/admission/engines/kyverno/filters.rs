//! What Kyverno's ConfigMap keeps from every policy: resource filters, and excluded users.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::{Value, json};

use super::kinds::KindPattern;
use super::roles::Roles;
use crate::admission::cache::reads::Reads;
use crate::admission::lang::jmespath::wildcard;
use crate::admission::lang::jmespath::wildcard::{lists, matches};
use crate::admission::request::admission_request::{AdmissionRequest, UserInfo};
use crate::model::name::NODES;

/// Those of the Helm chart, without its own objects. Kyverno's namespace is added.
const CHART_FILTERS: &str = "[Event,*,*] [*/*,kube-system,*] [*/*,kube-public,*] [*/*,kube-node-lease,*] [Node,*,*] \
    [Node/?*,*,*] [APIService,*,*] [APIService/?*,*,*] [TokenReview,*,*] [SubjectAccessReview,*,*] \
    [SelfSubjectAccessReview,*,*] [Binding,*,*] [Pod/binding,*,*] [ReplicaSet,*,*] [ReplicaSet/?*,*,*]";

/// Before 1.10 these met the user conditions of every `exclude`, unless `excludeGroupRole` listed others.
const TRUSTED: &str = "system:serviceaccounts:kube-system,system:nodes,system:kube-scheduler";

/// `[kind,namespace,name]`
pub struct Filter {
    pub kind: KindPattern,
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`[{},{},{}]`", self.kind, self.namespace, self.name)
    }
}

/// An entry that starts with `!` keeps a caller in, whatever any list says.
#[derive(Default)]
struct Names {
    excluded: Vec<String>,
    kept: Vec<String>,
}

impl Names {
    fn read(list: &str) -> Self {
        let entries = || list.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        Self {
            excluded: entries().filter(|entry| !entry.starts_with('!')).map(str::to_owned).collect(),
            kept: entries().filter_map(|entry| Some(entry.strip_prefix('!')?.trim().to_owned())).collect(),
        }
    }

    fn lists(&self, name: &str) -> bool {
        lists(&self.excluded, name) || lists(&self.kept, name)
    }
}

#[derive(Default)]
pub struct Filters {
    /// The ConfigMap's `resourceFilters`, as written.
    pub written: String,
    pub resources: Vec<Filter>,
    /// Before 1.10 a filter named the kind of the submitted object, and no subresource.
    by_submitted_kind: bool,
    users: Names,
    groups: Names,
    roles: Names,
    cluster_roles: Names,
    trusted: Option<Names>,
}

/// The settings that the Helm chart gives a Kyverno in that namespace.
pub fn chart_defaults(namespace: &str) -> Value {
    json!({"resourceFilters": format!("[*/*,{namespace},*] {CHART_FILTERS}"), "excludeGroups": NODES})
}

impl Filters {
    /// `data` is that of the ConfigMap. `current` is true from 1.10 on, when callers can be excluded.
    pub fn read(data: &Value, current: bool) -> Self {
        let written = data["resourceFilters"].as_str().unwrap_or_default();
        let filter = |text: &str| {
            let mut parts = text.split_once(']')?.0.split(',').map(str::to_owned);
            let kind = parts.next()?.into();
            Some(Filter { kind, namespace: parts.next().unwrap_or_default(), name: parts.next().unwrap_or_default() })
        };
        let names = |key: &str| {
            if current { Names::read(data[key].as_str().unwrap_or_default()) } else { Names::default() }
        };
        Self {
            written: written.to_owned(),
            resources: written.split('[').skip(1).filter_map(filter).collect(),
            by_submitted_kind: !current,
            users: names("excludeUsernames"),
            groups: names("excludeGroups"),
            roles: names("excludeRoles"),
            cluster_roles: names("excludeClusterRoles"),
            trusted: data["excludeGroupRole"].as_str().map(Names::read),
        }
    }

    /// Those for the request's kind and namespace, whatever its name.
    pub fn for_kind_and_namespace<'a>(&'a self, review: &'a AdmissionRequest) -> impl Iterator<Item = &'a Filter> {
        let target = &review.target;
        self.resources.iter().filter(|filter| {
            let kind = if self.by_submitted_kind {
                matches(&filter.kind.parent.kind, &target.submitted.kind)
            } else {
                filter.kind.is(&target.parent, &target.subresource)
            };
            kind && matches(&filter.namespace, &review.namespace)
        })
    }

    /// The first resource filter that keeps the request from every policy.
    pub fn matching<'a>(&'a self, review: &'a AdmissionRequest) -> Option<&'a Filter> {
        self.for_kind_and_namespace(review)
            .find(|filter| review.target.is_namespace() || matches(&filter.name, &review.name))
    }

    /// Why no policy sees any request of this caller.
    pub fn excluded_caller(&self, caller: &UserInfo, roles: &Roles) -> Option<String> {
        let settings = [
            ("user", &self.users, std::slice::from_ref(&caller.username)),
            ("group", &self.groups, &caller.groups),
            ("role", &self.roles, &roles.roles),
            ("cluster role", &self.cluster_roles, &roles.cluster_roles),
        ];
        if settings.iter().any(|(_, setting, names)| names.iter().any(|name| lists(&setting.kept, name))) {
            return None;
        }
        settings.iter().find_map(|(what, setting, names)| {
            let name = names.iter().find(|name| lists(&setting.excluded, name))?;
            Some(format!("Kyverno's configuration excludes the {what} `{name}`"))
        })
    }

    /// `policy_namespace` is empty for a cluster-wide policy.
    pub fn reads(&self, policy_namespace: &str, reads: &mut Reads) {
        let namespaces = self.resources.iter().map(|filter| ("namespace", filter.namespace.as_str()));
        let names = self.resources.iter().map(|filter| ("name", filter.name.as_str()));
        let own = (!policy_namespace.is_empty()).then_some(("namespace", policy_namespace));
        for (field, pattern) in namespaces.chain(names).chain(own).collect::<BTreeSet<_>>() {
            wildcard::reads(&[pattern.to_owned()], &[field], reads);
        }
    }

    pub fn lists_roles(&self) -> bool {
        [&self.roles, &self.cluster_roles].iter().any(|names| names.excluded.len() + names.kept.len() > 0)
    }

    /// The caller's own name and groups, as far as the lists mention them.
    pub fn listed_names<'a>(&self, caller: &'a UserInfo) -> (Option<&'a String>, Vec<&'a String>) {
        let groups = caller.groups.iter().filter(|group| self.groups.lists(group));
        (Some(&caller.username).filter(|user| self.users.lists(user)), groups.collect())
    }

    pub fn lists_role(&self, name: &str) -> bool {
        self.roles.lists(name) || self.cluster_roles.lists(name)
    }

    pub fn trusts(&self, caller: &UserInfo) -> bool {
        caller.groups.iter().chain([&caller.username]).any(|name| match &self.trusted {
            Some(names) => names.excluded.contains(name),
            None => TRUSTED.split(',').any(|trusted| trusted == name),
        })
    }
}
