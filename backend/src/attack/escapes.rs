//! How code in an existing pod gets onto its node.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::model::pod_spec::{Container, PodSpec};
use crate::model::{Cluster, Node, Pod};

/// The kind of escape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Privileged,
    HostProcess,
    Capability,
    HostPid,
    RuntimeSocket,
    WritePath,
    ReadPath,
    /// A link planted in the node's log folder, which the kubelet follows when it serves logs.
    LogLink,
    ControlPlaneKeys,
}

#[derive(Clone, Debug)]
pub struct Escape {
    pub route: Route,
    /// What in the pod's spec opens it.
    pub cause: String,
    /// What the snapshot cannot settle, which makes the escape `possible`.
    pub precondition: Option<&'static str>,
}

const SOCKETS: [&str; 6] = [
    "/run/containerd/containerd.sock",
    "/run/crio/crio.sock",
    "/run/docker.sock",
    "/run/dockershim.sock",
    "/run/cri-dockerd.sock",
    "/run/k3s/containerd/containerd.sock",
];

/// A Windows runtime listens on a named pipe.
const WINDOWS_PIPE: &str = r"\\.\pipe\containerd";

/// Writing here, above here or within here has the node run the writer's code as root.
const RUN_AS_ROOT: [&str; 27] = [
    "/bin",
    "/boot",
    "/etc/cni/net.d",
    "/etc/containerd",
    "/etc/cron.d",
    "/etc/cron.daily",
    "/etc/cron.hourly",
    "/etc/crontab",
    "/etc/kubernetes/manifests",
    "/etc/ld.so.preload",
    "/etc/systemd",
    "/home/kubernetes/bin",
    "/lib/modules",
    "/lib/systemd",
    "/opt/cni/bin",
    "/proc/sys/kernel",
    "/root/.ssh",
    "/run/systemd",
    "/sbin",
    "/sys/kernel/uevent_helper",
    "/usr/bin",
    "/usr/lib/systemd",
    "/usr/libexec/kubernetes",
    "/usr/local/bin",
    "/usr/sbin",
    "/var/lib/kubelet/config.yaml",
    "/var/spool/cron",
];

/// Reading these gives the kubelet's credential, or the tokens and Secrets that it has fetched.
const KUBELET_FILES: [&str; 5] = [
    "/var/lib/kubelet/pki",
    "/var/lib/kubelet/pods",
    "/var/lib/kubelet/kubeconfig",
    "/etc/kubernetes/kubelet.conf",
    "/var/lib/rancher/k3s/agent",
];

/// On a control-plane node, reading these gives an administrator's credential or the means to make one.
const CONTROL_PLANE_FILES: [&str; 7] = [
    "/etc/kubernetes/pki",
    "/etc/kubernetes/admin.conf",
    "/etc/kubernetes/super-admin.conf",
    "/etc/kubernetes/controller-manager.conf",
    "/etc/kubernetes/ssl",
    "/var/lib/etcd",
    "/var/lib/rancher/k3s/server",
];

/// The files within those folders that are enough by themselves.
const CONTROL_PLANE_KEYS: [&str; 5] = [
    "/etc/kubernetes/pki/ca.key",
    "/etc/kubernetes/pki/sa.key",
    "/etc/kubernetes/ssl/ca.key",
    "/var/lib/etcd/member/snap/db",
    "/var/lib/rancher/k3s/server/tls/client-ca.key",
];

const POD_LOGS: &str = "/var/log/pods";

pub const NOT_ROOT: &str = "the container does not run as root, so it depends on the permissions of the node's files";
const ISOLATED: &str = "the pod runs in a user namespace or a sandboxed runtime, which may contain it";
pub const KERNEL: &str = "it depends on the node's kernel and on its AppArmor, SELinux and seccomp settings";
pub const SAME_USER: &str = "it reaches only processes of the same user that have no more capabilities";

/// Every escape from any of the pod's running containers.
pub fn of(cluster: &Cluster, pod: &Pod) -> Vec<Escape> {
    let spec = &*pod.spec;
    // An init container has exited by the time that the pod runs, unless it is a sidecar.
    let sidecars = spec.init_containers.iter().filter(|container| container.restart_policy == "Always");
    let mut escapes = Vec::new();
    for container in spec.containers.iter().chain(sidecars).chain(&spec.ephemeral_containers) {
        let mut found = privileges(spec, container);
        for (path, writable) in host_mounts(cluster, pod, container) {
            found.extend(through_path(&path, writable));
        }
        escapes.extend(found.into_iter().map(|escape| Escape {
            cause: format!("the container `{}` {}", container.name, escape.cause),
            precondition: escape.precondition.or(containment(spec, container, escape.route)),
            ..escape
        }));
    }
    escapes
}

/// Why the container's own settings may keep the escape from working.
fn containment(spec: &PodSpec, container: &Container, route: Route) -> Option<&'static str> {
    let is_sandbox = |class: &String| ["gvisor", "runsc", "kata"].iter().any(|sandbox| class.contains(sandbox));
    if spec.host_users == Some(false) || spec.runtime_class_name.as_ref().is_some_and(is_sandbox) {
        return Some(ISOLATED);
    }
    // A privileged container may run set-uid programs whatever its settings.
    if matches!(route, Route::Privileged | Route::HostProcess) {
        return None;
    }
    let of_container = &container.security_context;
    let of_pod = &spec.security_context;
    let is_not_root = match of_container.run_as_user.or(of_pod.run_as_user) {
        Some(user) => user != 0,
        None => of_container.run_as_non_root.or(of_pod.run_as_non_root) == Some(true),
    };
    is_not_root.then_some(NOT_ROOT)
}

/// The escapes that the container's security context opens.
pub fn privileges(spec: &PodSpec, container: &Container) -> Vec<Escape> {
    let context = &container.security_context;
    let has = |capability: &str| {
        let mut added = context.capabilities.add.iter().map(|added| added.trim_start_matches("CAP_"));
        added.any(|added| added.eq_ignore_ascii_case(capability) || added.eq_ignore_ascii_case("ALL"))
    };
    let host_process = context.windows_options.host_process.or(spec.security_context.windows_options.host_process);
    let routes = [
        (context.privileged, Route::Privileged, "is privileged", None),
        (host_process == Some(true), Route::HostProcess, "is a Windows host process", None),
        (has("SYS_MODULE"), Route::Capability, "may load kernel modules (SYS_MODULE)", None),
        (has("SYS_ADMIN"), Route::Capability, "may mount file systems and cgroups (SYS_ADMIN)", None),
        (has("DAC_READ_SEARCH"), Route::Capability, "may open any file by its handle (DAC_READ_SEARCH)", Some(KERNEL)),
        (has("SYS_RAWIO"), Route::Capability, "may reach devices and memory directly (SYS_RAWIO)", Some(KERNEL)),
        (has("BPF") && has("PERFMON"), Route::Capability, "may load tracing programs (BPF, PERFMON)", Some(KERNEL)),
        (spec.host_pid && has("SYS_PTRACE"), Route::HostPid, "sees the node's processes and may trace them", None),
        (spec.host_pid, Route::HostPid, "sees the node's processes", Some(SAME_USER)),
    ];
    let open = routes.into_iter().filter(|(applies, ..)| *applies);
    open.map(|(_, route, cause, precondition)| Escape { route, cause: cause.to_owned(), precondition }).collect()
}

/// The node's paths that the container mounts, directly or through a claim, and whether it may write to each.
fn host_mounts(cluster: &Cluster, pod: &Pod, container: &Container) -> Vec<(String, bool)> {
    let mounts = container.volume_mounts.iter().filter_map(|mount| {
        let volume = pod.spec.volumes.iter().find(|volume| volume.name == mount.name)?;
        let (path, read_only) = if let Some(host) = &volume.host_path {
            (&host.path, false)
        } else {
            let source = volume.persistent_volume_claim.as_ref()?;
            let claim = cluster.namespaces[pod.namespace].claims.get(&source.claim_name)?;
            (claim.host_path.as_ref()?, source.read_only)
        };
        let path = if mount.sub_path.is_empty() { path.clone() } else { format!("{path}/{}", mount.sub_path) };
        Some((path, !mount.read_only && !read_only))
    });
    mounts.collect()
}

/// What mounting this path of the node gives.
pub fn through_path(mounted: &str, writable: bool) -> Vec<Escape> {
    let path = normalized(mounted);
    let contains = |file: &str| Path::new(file).starts_with(&path);
    let overlaps = |files: &[&str]| files.iter().any(|file| contains(file) || path.starts_with(file));
    let is_socket = |socket: &str| contains(socket) || Path::new(socket).file_name() == path.file_name();
    // A socket takes connections even when it is mounted read-only.
    let has_socket = SOCKETS.into_iter().any(is_socket) || mounted.starts_with(WINDOWS_PIPE);
    let routes = [
        (has_socket, Route::RuntimeSocket, "the runtime's socket"),
        (writable && overlaps(&RUN_AS_ROOT), Route::WritePath, "files that the node runs as root"),
        (KUBELET_FILES.into_iter().any(contains), Route::ReadPath, "the kubelet's credentials"),
        (overlaps(&CONTROL_PLANE_FILES), Route::ControlPlaneKeys, "the control plane's keys"),
        (writable && contains(POD_LOGS), Route::LogLink, "the logs that the kubelet serves"),
    ];
    let mode = if writable { "read-write" } else { "read-only" };
    let escape = |(_, route, content)| Escape {
        route,
        cause: format!("mounts `{mounted}` {mode}, with {content}"),
        precondition: None,
    };
    routes.into_iter().filter(|(applies, ..)| *applies).map(escape).collect()
}

/// `/var/run` is a link to `/run`, and a Windows node keeps the same files under its drive.
fn normalized(mounted: &str) -> PathBuf {
    let with_slashes = mounted.replace('\\', "/");
    let without_drive = with_slashes.strip_prefix(['c', 'C']).and_then(|rest| rest.strip_prefix(':'));
    let path = PathBuf::from(format!("/{}", without_drive.unwrap_or(&with_slashes)));
    match path.strip_prefix("/var/run") {
        Ok(rest) => Path::new("/run").join(rest),
        Err(_) => path,
    }
}

/// A regular expression for the paths that give the runtime's socket, in any spelling.
pub static SOCKET_PATHS: LazyLock<String> = LazyLock::new(|| path_regex(&[&SOCKETS, &VAR_RUN], &[]));

/// Regular expressions for the paths that give a node away, in any spelling.
pub struct DangerousPaths {
    pub read_only: String,
    pub read_write: String,
}

impl DangerousPaths {
    pub fn on(node: &Node) -> &'static Self {
        static WORKER: LazyLock<DangerousPaths> = LazyLock::new(|| DangerousPaths::with(&[]));
        static CONTROL_PLANE: LazyLock<DangerousPaths> =
            LazyLock::new(|| DangerousPaths::with(&[&CONTROL_PLANE_FILES[..], &CONTROL_PLANE_KEYS].concat()));
        if node.control_plane { &CONTROL_PLANE } else { &WORKER }
    }

    fn with(more_credentials: &[&str]) -> Self {
        let readable = [&SOCKETS[..], &VAR_RUN, &KUBELET_FILES, more_credentials].concat();
        Self {
            read_only: path_regex(&[&readable], &[]),
            read_write: path_regex(&[&readable, &RUN_AS_ROOT, &[POD_LOGS]], &RUN_AS_ROOT),
        }
    }
}

/// What the snapshot cannot settle of an attacker's read-write mount of this path.
pub fn precondition_of_writing(path: &str) -> Option<&'static str> {
    let has_only_logs = matches!(through_path(path, true)[..], [Escape { route: Route::LogLink, .. }]);
    has_only_logs.then_some("the attacker must be able to read logs, and the kubelet must follow a link among them")
}

/// `/var/run` is a link to `/run`.
const VAR_RUN: [&str; 3] = ["/var/run/containerd/containerd.sock", "/var/run/crio/crio.sock", "/var/run/docker.sock"];

/// Matches each of the `files` and the folders above them, and all that is within the `folders`. A slash may be
/// repeated, or followed by `./`.
fn path_regex(files: &[&[&str]], folders: &[&str]) -> String {
    let to_regex = |path: &str| regex::escape(path).replace('/', r"/(\.?/)*");
    let above = files.concat().into_iter().flat_map(|file| Path::new(file).ancestors()).filter_map(Path::to_str);
    let mut paths: BTreeSet<String> = above.map(|path| format!(r"{}(/\.?)*", to_regex(path))).collect();
    paths.insert(r"(/\.?)+".to_owned());
    paths.extend(folders.iter().map(|folder| format!("{}/.*", to_regex(folder))));
    format!("^({})$", Vec::from_iter(paths).join("|"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn routes(path: &str, writable: bool) -> Vec<Route> {
        through_path(path, writable).into_iter().map(|escape| escape.route).collect()
    }

    #[test]
    fn a_path_gives_what_lies_under_it() {
        assert_eq!(routes("/var/run/docker.sock", false), [Route::RuntimeSocket]);
        assert_eq!(routes("/var/lib/kubelet/", false), [Route::ReadPath]);
        assert_eq!(routes("/opt/cni/bin", true), [Route::WritePath]);
        assert_eq!(routes("/var/log", true), [Route::LogLink]);
        assert_eq!(routes("/etc/kubernetes/pki/etcd", false), [Route::ControlPlaneKeys]);
        assert!(routes("/", true).contains(&Route::WritePath));
        assert!(routes("C:\\", true).contains(&Route::ReadPath));
    }

    #[test]
    fn every_spelling_of_a_dangerous_path_is_in_its_domain() {
        let paths = DangerousPaths::with(&[]);
        let readable = regex::Regex::new(&paths.read_only).unwrap();
        let writable = regex::Regex::new(&paths.read_write).unwrap();
        for path in ["/", "//", "/.", "/etc", "//etc/", "/./var/lib//kubelet", "/var/run/docker.sock"] {
            assert!(readable.is_match(path) && writable.is_match(path), "{path}");
        }
        assert!(writable.is_match("/etc/cron.d/job") && !readable.is_match("/etc/cron.d/job"));
        for path in ["/data", "/etcetera", "/var/lib/kubelet/plugins", "/etc/../data"] {
            assert!(!writable.is_match(path), "{path}");
        }
    }

    #[test]
    fn harmless_paths_give_nothing() {
        for (path, writable) in [
            ("/var/log", false),
            ("/opt/cni/bin", false),
            ("/etc/ssl/certs", false),
            ("/data/pipeline", true),
            ("/var/lib/kubelet/plugins", true),
            ("/etcetera", true),
        ] {
            assert_eq!(routes(path, writable), [], "{path}");
        }
    }
}
