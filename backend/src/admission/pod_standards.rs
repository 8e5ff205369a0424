//! The Pod Security Standards, as each Kubernetes release has defined them.

use crate::cluster::Version;
use crate::cluster::pod_spec::{Container, PodSpec, Profile, SecurityContext};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    Baseline,
    Restricted,
}

const DEFAULT_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

/// Each with the minor version from which it counts as safe.
const SAFE_SYSCTLS: [(&str, u32); 14] = [
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
    ("net.ipv4.tcp_slow_start_after_idle", 37),
    ("net.ipv4.tcp_notsent_lowat", 37),
];

const SELINUX_TYPES: [(&str, u32); 5] =
    [("", 0), ("container_t", 0), ("container_init_t", 0), ("container_kvm_t", 0), ("container_engine_t", 31)];

/// The volume types that `restricted` allows, besides those that the typed model names.
const RESTRICTED_VOLUMES: [&str; 5] = ["csi", "downwardAPI", "emptyDir", "ephemeral", "image"];

/// What the pod does that the level forbids.
pub fn violations(pod: &PodSpec, level: Level, version: Version) -> Vec<&'static str> {
    let mut checks = baseline(pod, version.0).to_vec();
    if level == Level::Restricted {
        checks.extend(restricted(pod, version.0));
    }
    checks.into_iter().filter_map(|(name, broken)| broken.then_some(name)).collect()
}

fn of_containers(pod: &PodSpec) -> impl Iterator<Item = &SecurityContext> {
    pod.all_containers().map(|container| &container.security_context)
}

fn any_context(pod: &PodSpec, test: impl Fn(&SecurityContext) -> bool) -> bool {
    of_containers(pod).chain([&pod.security_context]).any(test)
}

fn is_unconfined(profile: &Option<Profile>) -> bool {
    profile.as_ref().is_some_and(|profile| !matches!(profile.r#type.as_str(), "RuntimeDefault" | "Localhost"))
}

fn unmasks_proc(pod: &PodSpec) -> bool {
    of_containers(pod).any(|context| context.proc_mount.as_ref().is_some_and(|mount| mount != "Default"))
}

/// From 1.35 a pod in a user namespace may be root there.
fn is_relaxed(pod: &PodSpec, minor: u32) -> bool {
    minor >= 35 && pod.host_users == Some(false)
}

fn probes_a_host(container: &Container) -> bool {
    let hooks = container.lifecycle.iter().flat_map(|lifecycle| [&lifecycle.post_start, &lifecycle.pre_stop]);
    let probes = [&container.liveness_probe, &container.readiness_probe, &container.startup_probe];
    hooks.chain(probes).flatten().any(|probe| !probe.http_get.host.is_empty() || !probe.tcp_socket.host.is_empty())
}

fn baseline(pod: &PodSpec, minor: u32) -> [(&'static str, bool); 12] {
    let listed = |table: &[(&str, u32)], name: &str| table.iter().any(|&(safe, since)| safe == name && minor >= since);
    let mut added = of_containers(pod).flat_map(|context| &context.capabilities.add);
    let custom_selinux = |context: &SecurityContext| {
        let options = context.se_linux_options.as_deref();
        options.is_some_and(|set| !listed(&SELINUX_TYPES, &set.r#type) || !set.user.is_empty() || !set.role.is_empty())
    };
    [
        ("privileged containers", of_containers(pod).any(|context| context.privileged)),
        ("host namespaces", pod.host_network || pod.host_pid || pod.host_ipc),
        ("hostPath volumes", pod.volumes.iter().any(|volume| volume.host_path.is_some())),
        ("host processes", any_context(pod, |context| context.windows_options.host_process == Some(true))),
        ("non-default capabilities", added.any(|capability| !DEFAULT_CAPABILITIES.contains(&capability.as_str()))),
        ("host ports", pod.all_containers().flat_map(|container| &container.ports).any(|port| port.host_port != 0)),
        ("probes of other hosts", minor >= 34 && pod.all_containers().any(probes_a_host)),
        ("an unconfined AppArmor profile", any_context(pod, |context| is_unconfined(&context.app_armor_profile))),
        ("an unconfined seccomp profile", minor >= 19 && any_context(pod, |c| is_unconfined(&c.seccomp_profile))),
        ("custom SELinux options", any_context(pod, custom_selinux)),
        ("an unmasked /proc", unmasks_proc(pod) && !is_relaxed(pod, minor)),
        ("unsafe sysctls", pod.security_context.sysctls.iter().any(|sysctl| !listed(&SAFE_SYSCTLS, &sysctl.name))),
    ]
}

fn restricted(pod: &PodSpec, minor: u32) -> [(&'static str, bool); 7] {
    // From 1.25 a Windows pod is spared what it cannot set.
    let on_linux = |since: u32| minor >= since && !(minor >= 25 && pod.os.name == "windows");
    let own = &pod.security_context;
    let relaxed = is_relaxed(pod, minor);
    let may_be_root = own.run_as_non_root == Some(false)
        || of_containers(pod).any(|context| context.run_as_non_root.or(own.run_as_non_root) != Some(true));
    let keeps_capabilities = |context: &SecurityContext| {
        !context.capabilities.drop.iter().any(|dropped| dropped == "ALL")
            || context.capabilities.add.iter().any(|added| added != "NET_BIND_SERVICE")
    };
    let mut other_volumes = pod.volumes.iter().flat_map(|volume| volume.other.keys());
    let no_seccomp = own.seccomp_profile.is_none() && of_containers(pod).any(|c| c.seccomp_profile.is_none());
    [
        ("restricted volume types", other_volumes.any(|kind| !RESTRICTED_VOLUMES.contains(&kind.as_str()))),
        (
            "privilege escalation",
            on_linux(8) && of_containers(pod).any(|c| c.allow_privilege_escalation != Some(false)),
        ),
        ("running as root", !relaxed && may_be_root),
        ("user 0", minor >= 23 && !relaxed && any_context(pod, |context| context.run_as_user == Some(0))),
        ("a missing seccomp profile", on_linux(19) && no_seccomp),
        ("capabilities that are not dropped", on_linux(22) && of_containers(pod).any(keeps_capabilities)),
        ("an unmasked /proc in a user namespace", relaxed && unmasks_proc(pod)),
    ]
}
