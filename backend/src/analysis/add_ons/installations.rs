//! Where add-ons are installed: the namespaces that are theirs alone, and the releases that they came in.

use rustc_hash::FxHashSet;
use serde::Deserialize;

use crate::model::{Binding, Cluster, Identity, Labels, NamespaceId, Workload, WorkloadId};

const INSTANCE: &str = "app.kubernetes.io/instance";
const PART_OF: &str = "app.kubernetes.io/part-of";

/// The words by which a namespace's name or one of its labels says that it belongs to a team.
const TEAM_WORDS: [&str; 2] = ["team", "tenant"];

/// A shorter word is found in other names by chance.
const SHORTEST_NAME: usize = 4;

pub struct Installations<'a> {
    cluster: &'a Cluster,
    team_namespaces: FxHashSet<NamespaceId>,
    namespaces: FxHashSet<NamespaceId>,
    /// The values of [`INSTANCE`] and [`PART_OF`] on add-ons, by namespace.
    releases: FxHashSet<(NamespaceId, &'a str)>,
    release_namespaces: FxHashSet<NamespaceId>,
    /// The values of [`PART_OF`] on add-ons. Istio's gateways, for one, have a namespace apart from its controller.
    products: FxHashSet<&'a str>,
}

impl<'a> Installations<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            team_namespaces: team_namespaces(cluster),
            namespaces: FxHashSet::default(),
            releases: FxHashSet::default(),
            release_namespaces: FxHashSet::default(),
            products: FxHashSet::default(),
        }
    }

    /// Whether it is `default` or a team's namespace, where being next to an add-on means nothing.
    pub fn hosts_applications(&self, namespace: NamespaceId) -> bool {
        self.belongs_to_team(namespace) || self.cluster.namespaces[namespace].name == "default"
    }

    pub fn belongs_to_team(&self, namespace: NamespaceId) -> bool {
        self.team_namespaces.contains(&namespace)
    }

    pub fn add_namespace(&mut self, namespace: NamespaceId) {
        if !self.hosts_applications(namespace) {
            self.namespaces.insert(namespace);
        }
    }

    /// Many clusters give every namespace a `team` label, or its owners `edit`. One that is named after the add-on, as
    /// `argocd` and `flux-system` are, is the add-on's all the same. `names` are its ServiceAccount's and its API group's.
    pub fn add_namespace_named_like(&mut self, namespace: NamespaceId, names: &[&str]) {
        if self.is_named_like(namespace, names) {
            self.namespaces.insert(namespace);
        } else {
            self.add_namespace(namespace);
        }
    }

    pub fn is_named_like(&self, namespace: NamespaceId, names: &[&str]) -> bool {
        let own = self.cluster.namespaces[namespace].name.as_str();
        let first_word = own.split('-').next().unwrap_or(own);
        let is_generic =
            first_word.len() < SHORTEST_NAME || first_word == "default" || TEAM_WORDS.contains(&first_word);
        !is_generic && (own.ends_with("-system") || names.iter().any(|name| name.contains(first_word)))
    }

    pub fn add_release_of(&mut self, workload: WorkloadId) {
        let workload = &self.cluster.workloads[workload];
        for release in release_names(&workload.labels) {
            self.releases.insert((workload.namespace, release));
            self.release_namespaces.insert(workload.namespace);
        }
        self.products.extend(workload.labels.get(PART_OF).map(String::as_str));
    }

    pub fn has_namespace(&self, namespace: NamespaceId) -> bool {
        self.namespaces.contains(&namespace)
    }

    pub fn has_release_of_workload(&self, workload: &Workload) -> bool {
        let same_product = workload.labels.get(PART_OF).is_some_and(|product| self.products.contains(product.as_str()));
        self.has_release(workload.namespace, &workload.labels)
            || (same_product && !self.hosts_applications(workload.namespace))
    }

    pub fn has_release_of_account(&self, account: &Identity) -> bool {
        let (Some(namespace), Some(object)) = (account.namespace, account.object) else { return false };
        // The model keeps no labels of accounts, so parse only those that can match.
        if !self.release_namespaces.contains(&namespace) {
            return false;
        }
        let labels = Labels::deserialize(&self.cluster.objects[object].to_value()["metadata"]["labels"]);
        labels.is_ok_and(|labels| self.has_release(namespace, &labels))
    }

    fn has_release(&self, namespace: NamespaceId, labels: &Labels) -> bool {
        release_names(labels).any(|release| self.releases.contains(&(namespace, release)))
    }
}

fn release_names(labels: &Labels) -> impl Iterator<Item = &str> {
    [INSTANCE, PART_OF].into_iter().filter_map(|key| labels.get(key)).map(String::as_str)
}

fn team_namespaces(cluster: &Cluster) -> FxHashSet<NamespaceId> {
    let mut namespaces = FxHashSet::default();
    namespaces.extend(cluster.tenants.iter().flat_map(|tenant| &tenant.namespaces).copied());
    for (id, namespace) in cluster.namespaces.iter() {
        let name_prefix = namespace.name.split('-').next();
        let label_names = namespace.labels.keys().filter_map(|key| key.rsplit('/').next());
        if label_names.chain(name_prefix).any(|word| TEAM_WORDS.contains(&word)) {
            namespaces.insert(id);
        }
    }
    let delegations = cluster.bindings.rows().filter(|binding| delegates_its_namespace(cluster, binding));
    namespaces.extend(delegations.filter_map(|binding| binding.namespace));
    namespaces
}

fn is_administrator(cluster: &Cluster, identity: &Identity) -> bool {
    let mut bindings = identity.bindings.iter().map(|&binding| &cluster.bindings[binding]);
    bindings.any(|binding| binding.namespace.is_none() && cluster.roles[binding.role].name == "cluster-admin")
}

/// Whether a RoleBinding hands its namespace to people, or to a pipeline that runs elsewhere.
fn delegates_its_namespace(cluster: &Cluster, binding: &Binding) -> bool {
    let role = &cluster.roles[binding.role];
    // An administrator gains nothing by it, so such a binding says nothing of whose the namespace is.
    let subjects = binding.subjects.iter().map(|&subject| &cluster.identities[subject]);
    let mut subjects = subjects.filter(|subject| subject.namespace.is_some() || !is_administrator(cluster, subject));
    if role.namespace.is_none() && ["admin", "edit", "cluster-admin"].contains(&role.name.as_str()) {
        return subjects.any(|subject| subject.namespace != binding.namespace);
    }
    let lists = |values: &[String], wanted: &str| values.iter().any(|value| value == wanted || value == "*");
    let deploys = role.rules.iter().any(|rule| lists(&rule.resources, "deployments") && lists(&rule.verbs, "create"));
    deploys && subjects.any(|subject| subject.namespace.is_none())
}
