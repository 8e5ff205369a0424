//! Resolves the names in manifests to the rows of the typed model.

use std::collections::{BTreeMap, BTreeSet};

use super::control_plane::ControlPlane;
use super::kind::Kind;
use super::manifest::{self, AwsMapping, Manifest, Meta, SubjectKind};
use super::model::*;
use super::name::{ANONYMOUS, AUTHENTICATED, MASTERS, NODES, Principal};
use super::overlay::Overlay;
use super::scheduling::{Effect, HOSTNAME, Taint, UNSCHEDULABLE};
use super::selector::Labels;
use super::table::Table;
use super::{Cluster, roles, tenants, workloads};

pub(super) type Manifests = Table<ObjectId, Manifest>;

/// The annotations that tie an account to a cloud identity, each with the prefix of that identity's name.
const CLOUD_ANNOTATIONS: [(&str, &str); 3] = [
    ("eks.amazonaws.com/role-arn", ""),
    ("iam.gke.io/gcp-service-account", ""),
    ("azure.workload.identity/client-id", "azure:"),
];

impl From<Overlay> for Cluster {
    fn from(overlay: Overlay) -> Self {
        let (sorted, server_version, warnings) = overlay.into_sorted();
        let (objects, manifests): (Vec<_>, Vec<_>) = sorted.into_iter().unzip();
        let mut manifests: Manifests = manifests.into_iter().collect();
        let mut cluster = Self { objects: objects.into_iter().collect(), server_version, warnings, ..Self::default() };
        cluster.unparsed = manifests.rows().flat_map(Manifest::gaps).cloned().collect();
        namespaces(&mut cluster, &manifests);
        let node_names = node_names(&cluster, &manifests);
        identities(&mut cluster, &manifests, &node_names);
        nodes(&mut cluster, &manifests, node_names);
        roles::link(&mut cluster, &manifests);
        tenants::link(&mut cluster, &manifests);
        secrets(&mut cluster, &manifests);
        claims(&mut cluster, &manifests);
        workloads::link(&mut cluster, &manifests);
        let kubelet_versions: Vec<String> = manifests
            .rows()
            .filter_map(|manifest| match manifest {
                Manifest::Node(node) => Some(node.1.status.node_info.kubelet_version.clone()),
                _ => None,
            })
            .collect();
        cluster.control_plane = ControlPlane::detect(&mut cluster, &kubelet_versions);
        budgets(&mut cluster, &mut manifests);
        cluster
    }
}

fn namespaces(cluster: &mut Cluster, manifests: &Manifests) {
    let mut names: BTreeSet<&str> = BTreeSet::new();
    for (object, manifest) in cluster.objects.rows().zip(manifests.rows()) {
        names.insert(&object.key.namespace);
        match manifest {
            Manifest::Namespace(_) => drop(names.insert(&object.key.name)),
            Manifest::Binding(binding) => names.extend(binding.subjects.iter().map(|s| s.namespace.as_str())),
            Manifest::Tenant(tenant) => names.extend(tenant.named_namespaces()),
            _ => {}
        }
    }
    names.remove("");
    let namespace = |name: &str| {
        let object = cluster.find(Kind::Namespace, "", name);
        let mut labels = match object.map(|object| &manifests[object]) {
            Some(Manifest::Namespace(labels)) => labels.clone(),
            _ => Labels::new(),
        };
        labels.insert("kubernetes.io/metadata.name".to_owned(), name.to_owned());
        Namespace { name: name.to_owned(), labels, ..Namespace::default() }
    };
    cluster.namespaces = names.into_iter().map(namespace).collect();
}

fn node_names(cluster: &Cluster, manifests: &Manifests) -> Vec<String> {
    let names = manifests.iter().filter_map(|(object, manifest)| match manifest {
        Manifest::Node(_) => Some(cluster.objects[object].key.name.as_str()),
        Manifest::Pod(pod) => pod.node.as_deref(),
        _ => None,
    });
    names.collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect()
}

pub(super) fn subject(subject: &manifest::Subject, binding_namespace: &str) -> Option<Principal> {
    match subject.kind {
        SubjectKind::User => Some(Principal::from_user_name(&subject.name)),
        SubjectKind::Group => Some(Principal::group(&subject.name)),
        // An account without a namespace is in the RoleBinding's. In a ClusterRoleBinding it matches no one.
        SubjectKind::ServiceAccount => [subject.namespace.as_str(), binding_namespace]
            .into_iter()
            .find(|namespace| !namespace.is_empty())
            .map(|namespace| Principal::account(namespace, &subject.name)),
    }
}

fn cloud_identities(account: &Meta) -> impl Iterator<Item = Principal> {
    CLOUD_ANNOTATIONS.into_iter().filter_map(|(annotation, prefix)| {
        let id = account.annotations.get(annotation).filter(|id| !id.is_empty())?;
        Some(Principal::Cloud(format!("{prefix}{id}")))
    })
}

/// Who an IAM identity is in the cluster. A user name with a placeholder differs with each session.
fn mapped_identities(mapping: &AwsMapping) -> impl Iterator<Item = Principal> {
    let user = Some(&mapping.username).filter(|user| !user.is_empty() && !user.contains("{{"));
    let groups = mapping.groups.iter().map(String::as_str).chain([AUTHENTICATED]).map(Principal::group);
    user.map(|user| Principal::from_user_name(user)).into_iter().chain(groups)
}

fn identities(cluster: &mut Cluster, manifests: &Manifests, nodes: &[String]) {
    // Each principal, and whether a pod or a template uses it.
    let mut used: BTreeMap<Principal, bool> = BTreeMap::new();
    let mut exchanges: Vec<(Principal, Principal)> = Vec::new();
    let mut mention = |principal, runs: bool| *used.entry(principal).or_default() |= runs;
    for (object, manifest) in cluster.objects.rows().zip(manifests.rows()) {
        let namespace = &*object.key.namespace;
        match manifest {
            Manifest::Account(account) => {
                let principal = Principal::account(namespace, &object.key.name);
                exchanges.extend(cloud_identities(&account.0).map(|cloud| (principal.clone(), cloud)));
                mention(principal, false);
            }
            Manifest::Binding(binding) => {
                binding.subjects.iter().filter_map(|s| subject(s, namespace)).for_each(|s| mention(s, false));
            }
            Manifest::Tenant(tenant) => tenant.owners().for_each(|owner| mention(owner.principal(), false)),
            Manifest::Pod(pod) => mention(Principal::account(namespace, pod.spec.account()), true),
            Manifest::Controller(controller) => {
                mention(Principal::account(namespace, controller.1.template().spec.account()), true);
            }
            Manifest::AwsAuth(mappings, _) => exchanges.extend(mappings.iter().flat_map(|mapping| {
                mapped_identities(mapping).map(|mapped| (Principal::Cloud(mapping.arn.clone()), mapped))
            })),
            _ => {}
        }
    }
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
            Manifest::Account(account) => account.1.automount_service_account_token,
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
        let (groups, becomes, bindings, workloads) = Default::default();
        Identity { principal, object, namespace, exists, automount, groups, becomes, bindings, workloads }
    };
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

fn nodes(cluster: &mut Cluster, manifests: &Manifests, names: Vec<String>) {
    let node = |name: String| {
        let object = cluster.find(Kind::Node, "", &name);
        let (labels, mut taints, cordoned) = match object.map(|object| &manifests[object]) {
            Some(Manifest::Node(node)) => (node.0.clone(), node.1.spec.taints.clone(), node.1.spec.unschedulable),
            _ => (Labels::from([(HOSTNAME.to_owned(), name.clone())]), Vec::new(), false),
        };
        if cordoned && !taints.iter().any(|taint| taint.key == UNSCHEDULABLE) {
            taints.push(Taint::new(UNSCHEDULABLE, Effect::NoSchedule));
        }
        let roles = ["control-plane", "master", "controlplane", "etcd"];
        let control_plane = roles.iter().any(|role| labels.contains_key(&format!("node-role.kubernetes.io/{role}")));
        let kubelet = cluster.identity(&Principal::kubelet(&name))?;
        Some(Node { name, object, labels, taints, kubelet, pods: Vec::new(), control_plane })
    };
    cluster.nodes = names.into_iter().filter_map(node).collect();
}

fn secrets(cluster: &mut Cluster, manifests: &Manifests) {
    let secrets_listed = cluster.lists(Kind::Secret);
    let mut secrets = Vec::new();
    for (object, manifest) in cluster.objects.rows().zip(manifests.rows()) {
        let key = &object.key;
        let account = |name: &str| {
            cluster.identity(&Principal::account(&key.namespace, name)).filter(|&id| cluster.identities[id].exists)
        };
        match manifest {
            Manifest::Secret(secret) => {
                let (meta, secret) = &**secret;
                let credential = match secret.r#type.as_str() {
                    "kubernetes.io/service-account-token" => {
                        let invalid = meta.labels.contains_key("kubernetes.io/legacy-token-invalid-since");
                        let token = if invalid { SecretCredential::InvalidatedToken } else { SecretCredential::Token };
                        meta.annotations.get("kubernetes.io/service-account.name").and_then(|n| account(n)).map(token)
                    }
                    "bootstrap.kubernetes.io/token" if &*key.namespace == "kube-system" => {
                        Some(SecretCredential::Bootstrap)
                    }
                    _ => None,
                };
                secrets.push((&key.namespace, key.name.clone(), credential));
            }
            Manifest::Account(listed) if !secrets_listed => {
                let names = listed.1.secrets.iter().map(|secret| &secret.name).filter(|name| name.contains("token"));
                let names = names.filter(|name| cluster.find(Kind::Secret, &key.namespace, name).is_none());
                let inferred = account(&key.name).map(SecretCredential::InferredToken);
                secrets.extend(names.map(|name| (&key.namespace, name.clone(), inferred)));
            }
            _ => {}
        }
    }
    secrets.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
    let secret = |(namespace, name, credential): (&std::sync::Arc<str>, _, _)| {
        Some(Secret { namespace: cluster.namespace(namespace)?, name, credential })
    };
    cluster.secrets = secrets.into_iter().filter_map(secret).collect();
    for (id, secret) in cluster.secrets.iter() {
        cluster.namespaces[secret.namespace].secrets.push(id);
    }
}

fn claims(cluster: &mut Cluster, manifests: &Manifests) {
    let storage = |volume: &manifest::Volume| Storage {
        host_path: volume.spec.host_path.as_ref().map(|host| host.path.clone()),
        affinity: volume.spec.node_affinity.required.clone(),
    };
    let mut claimed = BTreeSet::new();
    for (object, manifest) in manifests.iter() {
        let Manifest::Claim(volume) = manifest else { continue };
        let (key, volume) = (&cluster.objects[object].key, cluster.find(Kind::PersistentVolume, "", volume));
        claimed.extend(volume);
        if let (Some(Manifest::Volume(volume)), Some(namespace)) =
            (volume.map(|id| &manifests[id]), cluster.namespace(&key.namespace))
        {
            cluster.namespaces[namespace].claims.insert(key.name.clone(), storage(volume));
        }
    }
    let free = manifests.iter().filter_map(|(object, manifest)| match manifest {
        Manifest::Volume(volume) if volume.spec.claim_ref.is_none() && !claimed.contains(&object) => {
            Some((object, storage(volume)))
        }
        _ => None,
    });
    cluster.free_volumes = free.collect();
}

fn budgets(cluster: &mut Cluster, manifests: &mut Manifests) {
    for object in manifests.ids() {
        let Manifest::Budget(budget) = &mut manifests[object] else { continue };
        let Some(namespace) = cluster.namespace(&cluster.objects[object].key.namespace) else { continue };
        let manifest::Budget { spec, status } = std::mem::take(&mut **budget);
        let id = cluster.budgets.push(Budget { object, namespace, spec, status });
        cluster.namespaces[namespace].budgets.push(id);
    }
}
