//! Recognises what Kubernetes and its platforms set up themselves.
//!
//! Anyone who may write RBAC objects can choose their names and labels. So an identity is stock only if the cluster
//! runs on the platform that has it, and if it holds nothing beyond what it comes with.

mod catalogue;
mod permissions;

use rustc_hash::FxHashSet;

use crate::authz::{RuleId, rules_of_roles};
use crate::model::name::MASTERS;
use crate::model::{Binding, Cluster, Coverage, Identity, IdentityId, Kind, Platform, Principal, RoleId, Table};
use catalogue::Provider;
use permissions::Permissions;

/// kubeadm binds roles to this group, so that nodes can join.
const KUBEADM_BOOTSTRAPPERS: &str = "system:bootstrappers:kubeadm:default-node-token";

/// How many of EKS's users show that a dump of RBAC alone is from EKS.
const EKS_USERS_AS_EVIDENCE: usize = 3;

/// The platform's own identities that have only their stock permissions, and the kubelets that have none of their own.
pub fn identities(cluster: &Cluster) -> FxHashSet<IdentityId> {
    let rules = rules_of_roles(cluster);
    let providers = providers(cluster);
    let is_stock = |identity: &Identity| {
        // The API server lets this group do anything, whatever RBAC says.
        if matches!(&identity.principal, Principal::Group(name) if name == MASTERS) {
            return true;
        }
        if identity.principal.is_kubelet() {
            return holds_no_more_than(cluster, &rules, identity, &Permissions::default());
        }
        // The controller manager uses its accounts from outside any pod, and they have no cloud role.
        if !identity.workloads.is_empty() || !identity.becomes.is_empty() {
            return false;
        }
        catalogue::find(&identity.principal).is_some_and(|stock| {
            providers.contains(&stock.provider) && holds_no_more_than(cluster, &rules, identity, &stock.permissions)
        })
    };
    cluster.identities.iter().filter(|(_, identity)| is_stock(identity)).map(|(id, _)| id).collect()
}

/// On EKS, the users that AWS runs its components as, whatever they hold.
pub fn managed_users(cluster: &Cluster) -> Vec<IdentityId> {
    if runs_on_eks(cluster) { eks_users(cluster) } else { Vec::new() }
}

/// Whether the binding is marked as built in, and gives no more than a stock cluster gives to every caller.
pub fn is_public_by_default(cluster: &Cluster, binding: &Binding) -> bool {
    let role = &cluster.roles[binding.role];
    let Some(public) = catalogue::public() else { return false };
    binding.built_in
        && role.aggregates.is_none()
        && role.rules.iter().all(|rule| public.cover(rule, scope(cluster, binding)))
}

fn holds_no_more_than(
    cluster: &Cluster,
    rules: &Table<RoleId, Vec<RuleId>>,
    identity: &Identity,
    stock: &Permissions,
) -> bool {
    identity.bindings.iter().map(|&id| &cluster.bindings[id]).all(|binding| {
        let namespace = scope(cluster, binding);
        rules[binding.role].iter().all(|rule| stock.cover_what_matters(rule.rule(cluster), namespace))
    })
}

fn scope<'a>(cluster: &'a Cluster, binding: &Binding) -> Option<&'a str> {
    binding.namespace.map(|namespace| cluster.namespaces[namespace].name.as_str())
}

fn providers(cluster: &Cluster) -> Vec<Provider> {
    let mut providers = vec![Provider::Kubernetes];
    if runs_on_eks(cluster) {
        providers.push(Provider::Eks);
    } else if made_by_kubeadm(cluster) {
        providers.push(Provider::Kubeadm);
    }
    providers
}

fn runs_on_eks(cluster: &Cluster) -> bool {
    let shows_no_platform = cluster.control_plane.version.is_none() && !cluster.has(Kind::Node);
    cluster.control_plane.managed_by == Some(Platform::Eks)
        || (shows_no_platform
            && eks_users(cluster).len() >= EKS_USERS_AS_EVIDENCE
            && !Coverage::of(cluster).is_manifests())
}

fn eks_users(cluster: &Cluster) -> Vec<IdentityId> {
    let is_eks_user = |principal: &Principal| {
        matches!(principal, Principal::User(_))
            && catalogue::find(principal).is_some_and(|stock| stock.provider == Provider::Eks)
    };
    cluster.identities.iter().filter(|(_, identity)| is_eks_user(&identity.principal)).map(|(id, _)| id).collect()
}

fn made_by_kubeadm(cluster: &Cluster) -> bool {
    let has_configuration = cluster.find(Kind::ConfigMap, "kube-system", "kubeadm-config").is_some();
    cluster.control_plane.managed_by.is_none() && (has_configuration || cluster.group(KUBEADM_BOOTSTRAPPERS).is_some())
}
