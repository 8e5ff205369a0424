//! What a node's own identity may do: the Node authorizer grants, and NodeRestriction takes away.

use super::resource::{Access, CERTIFICATE_REQUESTS, NODES, PODS, Purpose, Verb};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodePolicy {
    pub authorizer: bool,
    pub restriction: bool,
    /// From 1.31 NodeRestriction also refuses a kubelet's request for another node's certificate.
    pub restricts_certificates: bool,
}

impl NodePolicy {
    /// Whether the Node authorizer lets any kubelet do this to any object of the resource.
    pub fn grants(self, access: Access) -> Option<Verb> {
        let verbs: &[Verb] = match access.resource {
            resource if resource == NODES => &[Verb::Create, Verb::Update, Verb::Patch],
            resource if resource == NODES.sub("status") || resource == PODS.sub("status") => {
                &[Verb::Update, Verb::Patch]
            }
            resource if resource == PODS => &[Verb::Create, Verb::Delete],
            resource if resource == PODS.sub("eviction") => &[Verb::Create],
            resource if resource == CERTIFICATE_REQUESTS => &[Verb::Create, Verb::Get, Verb::List, Verb::Watch],
            _ => &[],
        };
        access.verbs.iter().copied().find(|verb| self.authorizer && verbs.contains(verb))
    }

    /// Whether NodeRestriction keeps a kubelet to its own node and pods in this, whatever authorized it.
    /// It looks at neither reads, nor `pods/exec` and `nodes/proxy`, nor `bindings`.
    pub fn confines(self, access: Access) -> bool {
        let resource = access.resource;
        let writes = access.verbs.iter().all(|verb| !matches!(verb, Verb::Get | Verb::List | Verb::Watch));
        let watched = match (resource.group, resource.name, resource.subresource) {
            ("", "pods", subresource) => !matches!(subresource, "exec" | "attach"),
            ("", "nodes", subresource) => subresource != "proxy",
            ("", "serviceaccounts", "token") => true,
            _ => access.purpose == Purpose::NodeCertificate && self.restricts_certificates,
        };
        self.restriction && writes && watched && access.purpose != Purpose::OwnNode
    }

    /// Whether a kubelet may set and remove this label on its own node.
    pub fn may_label(self, key: &str) -> bool {
        let domain = key.split_once('/').map_or("", |(domain, _)| domain);
        let within = |parent: &str| domain.strip_suffix(parent).is_some_and(|sub| sub.is_empty() || sub.ends_with('.'));
        !self.restriction
            || !(within("kubernetes.io") || within("k8s.io"))
            || within("kubelet.kubernetes.io")
            || within("node.kubernetes.io")
            || KUBELET_LABELS.contains(&key)
    }
}

/// The labels under `kubernetes.io` that a kubelet reports about itself.
const KUBELET_LABELS: [&str; 10] = [
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "kubernetes.io/arch",
    "beta.kubernetes.io/os",
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
];
