//! Everyone whom the snapshot names, or implies.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::model::manifest::{Account, AwsMapping, Manifest, Manifests};
use crate::model::name::{ANONYMOUS, AUTHENTICATED, MASTERS, NODES};
use crate::model::{Cluster, Identity, Kind, Principal};

/// The annotations that tie an account to a cloud identity, each with the prefix of that identity's name.
const CLOUD_ANNOTATIONS: [(&str, &str); 3] = [
    ("eks.amazonaws.com/role-arn", ""),
    ("iam.gke.io/gcp-service-account", ""),
    ("azure.workload.identity/client-id", "azure:"),
];

fn cloud_identities(account: &Account) -> impl Iterator<Item = Principal> {
    CLOUD_ANNOTATIONS.into_iter().filter_map(|(annotation, prefix)| {
        let id = account.metadata.annotations.get(annotation).filter(|id| !id.is_empty())?;
        Some(Principal::Cloud(format!("{prefix}{id}")))
    })
}

/// Who an IAM identity is in the cluster. A user name with a placeholder differs with each session.
fn mapped_identities(mapping: &AwsMapping) -> impl Iterator<Item = Principal> {
    let user = Some(&mapping.username).filter(|user| !user.is_empty() && !user.contains("{{"));
    let groups = mapping.groups.iter().map(String::as_str).chain([AUTHENTICATED]).map(Principal::group);
    user.map(|user| Principal::from_user_name(user)).into_iter().chain(groups)
}

pub(super) fn link(cluster: &mut Cluster, manifests: &Manifests, nodes: &[String]) {
    // Each principal, and whether a pod or a template uses it.
    let mut used: FxHashMap<Principal, bool> = FxHashMap::default();
    let mut exchanges: Vec<(Principal, Principal)> = Vec::new();
    let mut running = Vec::new();
    let mut mention = |principal, runs: bool| *used.entry(principal).or_default() |= runs;
    for (object, manifest) in cluster.objects.rows().zip(manifests.rows()) {
        let namespace = &*object.key.namespace;
        match manifest {
            Manifest::Account(account) => {
                let principal = Principal::account(namespace, &object.key.name);
                exchanges.extend(cloud_identities(account).map(|cloud| (principal.clone(), cloud)));
                mention(principal, false);
            }
            Manifest::Binding(binding) => {
                binding.subjects.iter().filter_map(|s| s.principal(namespace)).for_each(|s| mention(s, false));
            }
            Manifest::Tenant(tenant) => tenant.owners().for_each(|owner| mention(owner.principal(), false)),
            Manifest::Pod(pod) => running.push((namespace, pod.spec.account())),
            Manifest::Controller(controller) => running.push((namespace, controller.template().spec.account())),
            Manifest::AwsAuth(mappings, _) => exchanges.extend(mappings.iter().flat_map(|mapping| {
                mapped_identities(mapping).map(|mapped| (Principal::Cloud(mapping.arn.clone()), mapped))
            })),
            _ => {}
        }
    }
    running.dedup();
    running.into_iter().for_each(|(namespace, name)| mention(Principal::account(namespace, name), true));
    // Every namespace gets a `default` account from the controller manager.
    cluster.namespaces.rows().for_each(|namespace| mention(Principal::account(&namespace.name, "default"), true));
    nodes.iter().for_each(|node| mention(Principal::kubelet(node), false));
    exchanges.iter().flat_map(|(from, to)| [from, to]).for_each(|principal| mention(principal.clone(), false));
    mention(Principal::User(ANONYMOUS.to_owned()), false);
    [MASTERS, NODES, "system:bootstrappers"].into_iter().for_each(|group| mention(Principal::group(group), false));
    let implicit: BTreeSet<String> = used.keys().flat_map(Principal::implicit_groups).collect();
    used.extend(implicit.into_iter().map(|group| (Principal::Group(group), false)));

    let accounts_listed = cluster.lists(Kind::ServiceAccount);
    let namespaces_listed = cluster.find(Kind::Namespace, "", "kube-system").is_some();
    let identity = |(principal, runs): (Principal, bool)| {
        let (object, namespace) = match &principal {
            Principal::Account { namespace, name } => {
                (cluster.find(Kind::ServiceAccount, namespace, name), cluster.namespace(namespace))
            }
            _ => (None, None),
        };
        let automount = object.and_then(|object| match &manifests[object] {
            Manifest::Account(account) => account.automount_service_account_token,
            _ => None,
        });
        let exists = match &principal {
            // A controller gives each namespace this account, so charts bind it without defining it.
            Principal::Account { namespace, name } if name == "default" && object.is_none() && !runs => {
                !accounts_listed || !namespaces_listed || cluster.find(Kind::Namespace, "", namespace).is_some()
            }
            Principal::Account { .. } => object.is_some() || runs || !accounts_listed,
            _ => true,
        };
        Identity {
            principal,
            object,
            namespace,
            exists,
            automount,
            groups: Vec::new(),
            becomes: Vec::new(),
            bindings: Vec::new(),
            workloads: Vec::new(),
        }
    };
    let mut used = Vec::from_iter(used);
    used.sort_unstable();
    cluster.identities = used.into_iter().map(identity).collect();

    for id in cluster.identities.ids() {
        let groups = cluster.identities[id].principal.implicit_groups().into_iter();
        cluster.identities[id].groups = groups.filter_map(|group| cluster.identity(&Principal::Group(group))).collect();
        if let Some(namespace) = cluster.identities[id].namespace {
            cluster.namespaces[namespace].accounts.push(id);
        }
    }
    for (from, to) in exchanges {
        if let (Some(from), Some(to)) = (cluster.identity(&from), cluster.identity(&to)) {
            cluster.identities[from].becomes.push(to);
        }
    }
}
