//! Tells a controller's ServiceAccount by its RBAC rules, which every snapshot has, with or without CRDs and pods.
//!
//! Those who use a custom resource write its spec. Only its controller also watches it and writes its status.

use std::collections::BTreeSet;

use super::AddOnReason;
use super::installations::Installations;
use crate::admission::webhook::image_name;
use crate::authz::{is_built_in_group, is_unlimited, rules_of_roles};
use crate::model::{Cluster, Identity, IdentityId, Role, RoleId, Rule, Table};

/// Add-ons extend these roles through aggregation, but they are meant for people and pipelines.
const USER_FACING_ROLES: [&str; 4] = ["cluster-admin", "admin", "edit", "view"];

/// An aggregated API server needs this Role of `kube-system` to authenticate the requests that are proxied to it.
const AUTHENTICATION_READER: &str = "extension-apiserver-authentication-reader";

pub struct Controller {
    pub account: IdentityId,
    pub reason: AddOnReason,
    /// False for an operator that RoleBindings confine to some namespaces.
    pub cluster_wide: bool,
}

pub fn find(cluster: &Cluster, installations: &Installations<'_>) -> Vec<Controller> {
    let detector = Detector::new(cluster, installations);
    let accounts = cluster.identities.iter().filter(|(_, identity)| identity.namespace.is_some());
    accounts.filter_map(|(id, _)| detector.controller(id)).collect()
}

/// The typical behaviours of a controller that some rules allow. A rule for all API groups shows none of them.
#[derive(Clone, Copy, Default)]
struct Signals<'a> {
    /// A custom API group in which the rules name a status or finalizers to write.
    reports_status_in: Option<&'a str>,
    /// A custom API group in which the rules allow to watch and write some resources.
    manages: Option<&'a str>,
    watches: bool,
    /// It writes something other than the leases and events that any application may.
    writes: bool,
    watches_custom_resources: bool,
    watches_nodes: bool,
    scrapes_nodes: bool,
    /// It writes the status of Ingresses, Services or volumes, and so implements them.
    implements_built_in_kind: bool,
    elects_leader: bool,
    records_events: bool,
    is_unlimited: bool,
}

impl<'a> Signals<'a> {
    fn of_rule(rule: &'a Rule) -> Self {
        if rule.api_groups.iter().any(|group| group == "*") {
            return Self { is_unlimited: is_unlimited(rule), ..Self::default() };
        }
        let allows = |verb: &str| rule.verbs.iter().any(|listed| listed == verb || listed == "*");
        let names = |resource: &str| rule.resources.iter().any(|listed| listed == resource);
        let watches = allows("watch") && !rule.resources.is_empty();
        let writes = allows("update") || allows("patch");
        let names_status = rule.resources.iter().any(|name| name.ends_with("/status") || name.ends_with("/finalizers"));
        let built_in_statuses = ["ingresses/status", "services/status", "volumeattachments/status"];
        let custom_group = rule.api_groups.iter().map(String::as_str).find(|group| !is_built_in_group(group));
        Self {
            reports_status_in: if writes && names_status { custom_group } else { None },
            manages: if writes && watches { custom_group } else { None },
            watches,
            writes: writes && rule.resources.iter().any(|name| name != "leases" && name != "events"),
            watches_custom_resources: watches && custom_group.is_some(),
            watches_nodes: watches && names("nodes"),
            scrapes_nodes: names("nodes/metrics"),
            implements_built_in_kind: writes && built_in_statuses.into_iter().any(names),
            elects_leader: writes && names("leases"),
            records_events: allows("create") && names("events"),
            is_unlimited: false,
        }
    }

    fn union(self, other: Self) -> Self {
        Self {
            reports_status_in: self.reports_status_in.or(other.reports_status_in),
            manages: self.manages.or(other.manages),
            watches: self.watches || other.watches,
            writes: self.writes || other.writes,
            watches_custom_resources: self.watches_custom_resources || other.watches_custom_resources,
            watches_nodes: self.watches_nodes || other.watches_nodes,
            scrapes_nodes: self.scrapes_nodes || other.scrapes_nodes,
            implements_built_in_kind: self.implements_built_in_kind || other.implements_built_in_kind,
            elects_leader: self.elects_leader || other.elects_leader,
            records_events: self.records_events || other.records_events,
            is_unlimited: self.is_unlimited || other.is_unlimited,
        }
    }

    fn reconciled_group(self) -> Option<&'a str> {
        if self.watches_custom_resources { self.reports_status_in } else { None }
    }
}

struct Detector<'a> {
    cluster: &'a Cluster,
    installations: &'a Installations<'a>,
    signals: Table<RoleId, Signals<'a>>,
    custom_groups: BTreeSet<&'a str>,
}

impl<'a> Detector<'a> {
    fn new(cluster: &'a Cluster, installations: &'a Installations<'a>) -> Self {
        let rules = rules_of_roles(cluster);
        let signals_of_role = |(id, role): (RoleId, &Role)| {
            let of_rules = rules[id].iter().map(|rule| Signals::of_rule(rule.rule(cluster)));
            let signals = of_rules.fold(Signals::default(), Signals::union);
            if role.namespace.is_none() && USER_FACING_ROLES.contains(&role.name.as_str()) {
                Signals { is_unlimited: signals.is_unlimited, ..Signals::default() }
            } else {
                signals
            }
        };
        let signals = cluster.roles.iter().map(signals_of_role).collect();
        Self { cluster, installations, signals, custom_groups: custom_groups(cluster) }
    }

    fn controller(&self, id: IdentityId) -> Option<Controller> {
        let account = &self.cluster.identities[id];
        let mut cluster_wide = Signals::default();
        let mut anywhere = Signals::default();
        for binding in account.bindings.iter().map(|&binding| &self.cluster.bindings[binding]) {
            anywhere = anywhere.union(self.signals[binding.role]);
            if binding.namespace.is_none() {
                cluster_wide = cluster_wide.union(self.signals[binding.role]);
            }
        }

        if let Some(reason) = self.cluster_wide_reason(account, cluster_wide, anywhere) {
            return Some(Controller { account: id, reason, cluster_wide: true });
        }
        // A workflow's own pods may write a status too, but they neither elect a leader nor record events.
        if account.workloads.is_empty() || !(anywhere.elects_leader || anywhere.records_events) {
            return None;
        }
        let reason = AddOnReason::OwnsCustomResources(anywhere.reconciled_group()?.to_owned());
        Some(Controller { account: id, reason, cluster_wide: false })
    }

    /// Leases and events are usually granted in the controller's own namespace, so they count from `anywhere`.
    fn cluster_wide_reason(
        &self,
        account: &Identity,
        cluster_wide: Signals<'_>,
        anywhere: Signals<'_>,
    ) -> Option<AddOnReason> {
        let owns = |group: &str| Some(AddOnReason::OwnsCustomResources(group.to_owned()));
        let belongs_to_team = account.namespace.is_some_and(|home| self.installations.belongs_to_team(home));
        if belongs_to_team && account.workloads.is_empty() {
            return None;
        }
        if let Some(group) = cluster_wide.reconciled_group() {
            return owns(group);
        }
        // A pipeline may watch and write custom resources too, but has no use for a lease or for events.
        let may_run = !account.workloads.is_empty() || self.cluster.workloads.len() == 0;
        // Argo CD's controller may do anything in the cluster, and names its own resources only in a Role.
        let managed =
            if cluster_wide.is_unlimited { cluster_wide.manages.or(anywhere.manages) } else { cluster_wide.manages };
        if may_run
            && (anywhere.elects_leader || anywhere.records_events)
            && let Some(group) = managed
        {
            return owns(group);
        }
        if cluster_wide.is_unlimited
            && let Some(group) = self.group_named_after_image(account)
        {
            return owns(group);
        }
        if self.reads_authentication_settings(account) {
            return Some(AddOnReason::ServesApi);
        }

        let packaged = account.workloads.iter().any(|&workload| self.cluster.workloads[workload].packaged);
        // Without its CRDs, this is all that shows an operator that is bound to `cluster-admin`, as Velero is.
        if cluster_wide.is_unlimited && packaged && !belongs_to_team && self.is_named_like_its_namespace(account) {
            return Some(AddOnReason::ClusterController);
        }
        if !cluster_wide.watches {
            return None;
        }
        if cluster_wide.implements_built_in_kind {
            return Some(AddOnReason::ClusterController);
        }

        // Autoscalers, DNS controllers and monitoring own no resources. What shows them is weaker, since an
        // application may elect a leader or come in a Helm chart too.
        if account.workloads.is_empty() {
            return None;
        }
        let acts_on_the_cluster = cluster_wide.watches_nodes || cluster_wide.records_events || cluster_wide.writes;
        let is_controller = (anywhere.elects_leader && anywhere.records_events)
            || cluster_wide.scrapes_nodes
            || (packaged && !belongs_to_team && acts_on_the_cluster);
        is_controller.then_some(AddOnReason::ClusterController)
    }

    /// An operator that is bound to `cluster-admin` shows nothing by its rules. But `velero` serves `velero.io`.
    fn group_named_after_image(&self, account: &Identity) -> Option<&'a str> {
        let containers = account.workloads.iter().flat_map(|&id| &self.cluster.workloads[id].spec.containers);
        let images: BTreeSet<&str> = containers.map(|container| image_name(&container.image)).collect();
        let is_named_after_image = |group: &&str| group.rsplit('.').nth(1).is_some_and(|name| images.contains(name));
        self.custom_groups.iter().copied().find(is_named_after_image)
    }

    fn is_named_like_its_namespace(&self, account: &Identity) -> bool {
        let names = [account.principal.short_name()];
        account.namespace.is_some_and(|namespace| self.installations.is_named_like(namespace, &names))
    }

    fn reads_authentication_settings(&self, account: &Identity) -> bool {
        let mut roles = account.bindings.iter().map(|&id| &self.cluster.roles[self.cluster.bindings[id].role]);
        roles.any(|role| role.name == AUTHENTICATION_READER && role.namespace == self.cluster.namespace("kube-system"))
    }
}

/// The custom API groups that the snapshot shows by a CRD, an object or a rule.
fn custom_groups(cluster: &Cluster) -> BTreeSet<&str> {
    let definitions = cluster.all("apiextensions.k8s.io", "CustomResourceDefinition");
    // A CRD's name is its plural and its group.
    let defined = definitions.filter_map(|(_, crd)| Some(crd.key.name.split_once('.')?.1));
    let kinds = cluster.objects.rows().as_slice().chunk_by(|one, next| one.key.group == next.key.group);
    let used = kinds.map(|objects| &*objects[0].key.group);
    let rules = cluster.roles.rows().flat_map(|role| &role.rules);
    let granted = rules.flat_map(|rule| &rule.api_groups).map(String::as_str);
    defined.chain(used).chain(granted).filter(|group| !is_built_in_group(group)).collect()
}
