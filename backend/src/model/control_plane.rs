//! What a snapshot tells of its API server: version, platform and flags.

use std::collections::BTreeSet;
use std::fmt;

use super::Cluster;
use super::kind::Kind;
use super::model::{NodeId, Pod};

const COMPONENTS: [&str; 5] =
    ["cloud-controller-manager", "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];

/// A Kubernetes 1.x release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Version(pub u32);

impl Version {
    /// Reads `v1.34.3`, `v1.34` and `v1.29.1-eks-a1b2c3`.
    pub fn parse(text: &str) -> Option<Self> {
        let minor = text.trim_start_matches('v').strip_prefix("1.")?;
        minor.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok().map(Self)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Platform {
    Eks,
    Gke,
    Aks,
}

/// What each API server in the snapshot was started with.
#[derive(Debug, Default)]
pub struct Flags {
    /// The pod's name, and its arguments.
    servers: Vec<(String, Vec<String>)>,
}

impl Flags {
    /// Whether the comma-separated flag lists `value` on every API server, and the server that settles it.
    /// Absent when the snapshot shows no API server.
    pub fn lists(&self, flag: &str, value: &str) -> Option<(bool, &str)> {
        let lacking = self.servers.iter().find(|(_, arguments)| !flag_values(arguments, flag).any(|v| v == value));
        lacking.map(|(pod, _)| (false, pod.as_str())).or(self.servers.first().map(|(pod, _)| (true, pod.as_str())))
    }

    /// Whether any API server is given the flag.
    pub fn has(&self, flag: &str) -> bool {
        self.servers.iter().any(|(_, arguments)| flag_values(arguments, flag).next().is_some())
    }
}

/// The values of `--flag=a,b` and of `--flag a,b`. A flag without a value is `true`.
pub fn flag_values<'a>(arguments: &'a [String], flag: &'a str) -> impl Iterator<Item = &'a str> {
    let given = arguments.iter().enumerate().filter_map(move |(index, argument)| {
        match argument.strip_prefix("--")?.strip_prefix(flag)? {
            "" => Some(arguments.get(index + 1).filter(|next| !next.starts_with('-')).map_or("true", String::as_str)),
            rest => rest.strip_prefix('='),
        }
    });
    given.flat_map(|list| list.split(',')).map(|value| value.trim_matches(['"', '\'']))
}

#[derive(Debug, Default)]
pub struct ControlPlane {
    pub version: Option<Version>,
    pub platform: Option<Platform>,
    /// The platform, if it surely runs the control plane. An `aws-auth` ConfigMap, which anyone can add, is no proof.
    pub managed_by: Option<Platform>,
    /// The nodes that surely run the control plane. `Node::control_plane` is set for each that may.
    pub confirmed_nodes: BTreeSet<NodeId>,
    pub flags: Flags,
}

impl ControlPlane {
    /// Reads the model, and marks the nodes that run an API server or etcd.
    pub fn detect(cluster: &mut Cluster, kubelet_versions: &[String]) -> Self {
        // So far, only a node's role label has marked it.
        let labelled_nodes = cluster.nodes.iter().filter(|(_, node)| node.control_plane).map(|(id, _)| id).collect();
        let mut flags = Flags::default();
        let mut versions: Vec<String> = cluster.server_version.iter().cloned().collect();
        let system = cluster.namespace("kube-system");
        for pod in cluster.pods.rows().filter(|pod| Some(pod.namespace) == system && is_static(pod)) {
            for container in pod.spec.containers.iter().filter(|c| c.name == "kube-apiserver" || c.name == "etcd") {
                if let Some(node) = pod.node {
                    cluster.nodes[node].control_plane = true;
                }
                if container.name == "kube-apiserver" {
                    // Some installers start the server through `sh -c`, with all its flags in one argument.
                    let words = container.command.iter().chain(&container.args).flat_map(|a| a.split_whitespace());
                    flags.servers.push((pod.name.clone(), words.map(str::to_owned).collect()));
                    versions.extend(container.image.rsplit_once(':').map(|(_, tag)| tag.to_owned()));
                }
            }
        }
        versions.extend_from_slice(kubelet_versions);
        let labelled = |prefix: &str| cluster.nodes.rows().any(|n| n.labels.keys().any(|key| key.starts_with(prefix)));
        let versioned = |mark: &str| versions.iter().any(|version| version.contains(mark));
        let platforms = [
            (Platform::Eks, versioned("-eks-") || labelled("eks.amazonaws.com/")),
            (Platform::Gke, versioned("-gke.") || labelled("cloud.google.com/gke-")),
            (Platform::Aks, labelled("kubernetes.azure.com/")),
        ];
        let platform = platforms.into_iter().find_map(|(platform, seen)| seen.then_some(platform));
        let has_aws_auth = cluster.find(Kind::ConfigMap, "kube-system", "aws-auth").is_some();
        let confirmed_nodes = confirm_nodes(cluster, labelled_nodes, platform);
        Self {
            version: versions.iter().find_map(|version| Version::parse(version)),
            platform: if has_aws_auth { Some(Platform::Eks) } else { platform },
            // A platform's distribution can be self-hosted too, as EKS Anywhere is.
            managed_by: if confirmed_nodes.is_empty() { platform } else { None },
            confirmed_nodes,
            flags,
        }
    }

    /// An unknown version counts as the one that leaves the attacker more.
    pub fn is_at_least(&self, minor: u32) -> bool {
        self.version.is_some_and(|version| version >= Version(minor))
    }
}

impl Cluster {
    /// The name of the static pod that this pod mirrors, such as `etcd` for `etcd-control-1`.
    ///
    /// Whoever may create a pod may give it the mirror annotation. A kubelet also appends its node's name.
    pub fn static_pod_name<'a>(&self, pod: &'a Pod) -> Option<&'a str> {
        if !pod.is_mirror() {
            return None;
        }
        pod.name.strip_suffix(&self.nodes[pod.node?].name)?.strip_suffix('-')
    }

    /// Whether it is the static pod of one of the control plane's own components.
    pub fn is_control_plane_pod(&self, pod: &Pod) -> bool {
        // kOps runs etcd as `etcd-manager-main` and `etcd-manager-events`.
        let is_component = |name: &str| COMPONENTS.contains(&name) || name.starts_with("etcd-manager-");
        self.static_pod_name(pod).is_some_and(is_component) && self.namespaces[pod.namespace].name == "kube-system"
    }
}

/// A role label may be left over, and any kubelet can create a mirror pod. So each counts alone only in a cluster
/// where no node has both, and whose control plane is not a provider's.
fn confirm_nodes(cluster: &Cluster, labelled: BTreeSet<NodeId>, platform: Option<Platform>) -> BTreeSet<NodeId> {
    let components = cluster.pods.rows().filter(|pod| cluster.is_control_plane_pod(pod));
    let hosts: BTreeSet<NodeId> = components.filter_map(|pod| pod.node).collect();
    let with_both = &labelled & &hosts;
    if !with_both.is_empty() || platform.is_some() {
        with_both
    } else if labelled.is_empty() {
        hosts
    } else {
        labelled
    }
}

/// A hosted control plane runs another cluster's API server as an ordinary pod, which says nothing of this one.
fn is_static(pod: &Pod) -> bool {
    pod.is_mirror() || pod.labels.get("tier").is_some_and(|tier| tier == "control-plane")
}
