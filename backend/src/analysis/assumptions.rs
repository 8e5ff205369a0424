//! What a result takes for granted, and what the snapshot leaves unchecked.

use super::Settings;
use crate::cluster::{Cluster, Kind};
use crate::rbac::Detected;

/// A kind that the snapshot lacks counts as empty. Each line says what that leaves unchecked.
const IF_ABSENT: [(&[Kind], &str); 10] = [
    (&[Kind::ClusterRole, Kind::ClusterRoleBinding], "cluster-wide permissions are missing, and with them most paths"),
    (&[Kind::Role, Kind::RoleBinding], "permissions within namespaces may be missing"),
    (&[Kind::Node], "nodes are known only from their pods, without labels or taints"),
    (&[Kind::Pod], "workloads stand for their pods, on any node that fits"),
    (&[Kind::Namespace], "no namespace counts as enforcing Pod Security"),
    (&[Kind::ServiceAccount], "every account counts as existing and as mounting its token"),
    (&[Kind::Secret], "token Secrets are only inferred from the accounts that list them"),
    (&[Kind::PodDisruptionBudget], "no eviction counts as refused"),
    (&[Kind::Service], "no workload counts as exposed"),
    (
        &[Kind::PersistentVolume, Kind::PersistentVolumeClaim],
        "no volume counts as tying a pod to a node, or as a host path",
    ),
];

pub fn list(cluster: &Cluster, settings: &Settings, restriction: &Detected, authorizer: &Detected) -> Vec<String> {
    let state = |detected: &Detected| format!("{}, {}", if detected.on { "on" } else { "off" }, detected.because);
    let mut lines = vec![
        format!("NodeRestriction is {}.", state(restriction)),
        format!("The Node authorizer is {}.", state(authorizer)),
        format!("The privileged namespaces are: {}.", settings.privileged().join(", ")),
        "The members of external groups are unknown, so each user and each group is judged alone.".to_owned(),
        "The attacker knows the names of objects, can run images of their own, and can get data out of a pod."
            .to_owned(),
        "Pod Security is what each namespace's labels say, with no cluster-wide default or exemption.".to_owned(),
    ];
    if cluster.control_plane.version.is_none() {
        lines.push("The Kubernetes version is unknown, so what any release allows counts as allowed.".to_owned());
    }
    for (kinds, unchecked) in IF_ABSENT {
        let absent: Vec<String> = kinds.iter().filter(|&&kind| !cluster.has(kind)).map(Kind::to_string).collect();
        if !absent.is_empty() {
            lines.push(format!("The snapshot has no {}: {unchecked}.", absent.join(" and no ")));
        }
    }

    let unknown = settings.privileged_namespaces.iter().filter(|name| cluster.namespace(name).is_none());
    lines.extend(unknown.map(|name| format!("The privileged namespace `{name}` is not in the snapshot.")));
    let unmatched = settings.admins.iter().filter(|admin| super::Subject::find(cluster, admin).is_none());
    lines.extend(unmatched.map(|admin| format!("The declared admin `{admin}` is not in the snapshot.")));
    lines
}
