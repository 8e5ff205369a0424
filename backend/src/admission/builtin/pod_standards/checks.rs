//! The controls of the levels `baseline` and `restricted`.

use crate::model::pod_spec::{Container, PodSpec, Profile, SecurityContext};
use crate::model::{Labels, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    Baseline,
    Restricted,
}

pub const CONTAINER_LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];

pub const DEFAULT_CAPABILITIES: [&str; 13] = [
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

const APP_ARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";

/// A control's name in the standards, and what breaks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Check {
    pub control: &'static str,
    pub forbids: &'static str,
}

const fn check(control: &'static str, forbids: &'static str) -> Check {
    Check { control, forbids }
}

/// `baseline` already forbids these, under another control.
const HOST_PATH_TYPE: Check = check("Volume Types", "hostPath volumes");

/// One field that breaks a control.
#[derive(Clone, Debug)]
pub struct Breach {
    pub check: Check,
    /// The name of the container that has the field.
    pub container: Option<String>,
    /// Such as `spec.containers[*].securityContext.privileged`.
    pub field: String,
    /// The forbidden values. It is empty where the fault is that the field is absent.
    pub values: Vec<String>,
}

/// What the pod does that the level forbids.
pub fn violations(pod: &PodSpec, level: Level, version: Version) -> Vec<&'static str> {
    summary(&breaches(pod, &Labels::new(), level, version))
}

pub fn summary(breaches: &[Breach]) -> Vec<&'static str> {
    let kinds: indexmap::IndexSet<_> = breaches.iter().map(|breach| breach.check.forbids).collect();
    kinds.into_iter().collect()
}

pub fn breaches(pod: &PodSpec, annotations: &Labels, level: Level, version: Version) -> Vec<Breach> {
    let mut checker = Checker { pod, minor: version.0, found: Vec::new() };
    checker.host_access();
    checker.confinement(annotations);
    if level == Level::Restricted {
        checker.restricted();
    }
    checker.found
}

/// Whether the value of an AppArmor annotation names a profile that confines the container.
pub fn is_confining_annotation(profile: &str) -> bool {
    matches!(profile, "" | "runtime/default") || profile.starts_with("localhost/")
}

/// The values of a field that break a control. Absent if the field does not break it.
type Forbidden = Option<Vec<String>>;

fn forbidden_if(is_forbidden: bool, value: impl ToString) -> Forbidden {
    is_forbidden.then(|| vec![value.to_string()])
}

/// A breach that has no value to show, such as a missing field.
fn breach_if(is_breach: bool) -> Forbidden {
    is_breach.then(Vec::new)
}

fn values_outside<'a>(values: impl IntoIterator<Item = &'a String>, allowed: &[&str]) -> Forbidden {
    let others: Vec<_> = values.into_iter().filter(|value| !allowed.contains(&value.as_str())).cloned().collect();
    (!others.is_empty()).then_some(others)
}

fn unconfined(profile: &Option<Profile>) -> Forbidden {
    values_outside(profile.iter().map(|profile| &profile.r#type), &["RuntimeDefault", "Localhost"])
}

fn probed_hosts(container: &Container) -> Forbidden {
    let hooks = container.lifecycle.iter().flat_map(|lifecycle| [&lifecycle.post_start, &lifecycle.pre_stop]);
    let probes = [&container.liveness_probe, &container.readiness_probe, &container.startup_probe];
    let handlers = hooks.chain(probes).flatten();
    values_outside(handlers.flat_map(|handler| [&handler.http_get.host, &handler.tcp_socket.host]), &[""])
}

struct Checker<'a> {
    pod: &'a PodSpec,
    /// The minor version of the standard.
    minor: u32,
    found: Vec<Breach>,
}

impl Checker<'_> {
    /// Records a breach by a field of the pod itself, if there is one.
    fn pod(&mut self, check: Check, field: impl ToString, forbidden: Forbidden) {
        if let Some(values) = forbidden {
            self.found.push(Breach { check, container: None, field: field.to_string(), values });
        }
    }

    /// Records a breach for each list of forbidden values that `test` finds in a container.
    fn containers<I: IntoIterator<Item = Vec<String>>>(
        &mut self,
        check: Check,
        field: &str,
        test: impl Fn(&Container) -> I,
    ) {
        let PodSpec { containers, init_containers, ephemeral_containers, .. } = self.pod;
        for (list, containers) in CONTAINER_LISTS.into_iter().zip([containers, init_containers, ephemeral_containers]) {
            for container in containers {
                self.found.extend(test(container).into_iter().map(|values| Breach {
                    check,
                    container: Some(container.name.clone()),
                    field: format!("spec.{list}[*].{field}"),
                    values,
                }));
            }
        }
    }

    /// A field of the containers' security contexts.
    fn contexts(&mut self, check: Check, field: &str, test: impl Fn(&SecurityContext) -> Forbidden) {
        self.containers(check, &format!("securityContext.{field}"), |container| test(&container.security_context));
    }

    /// A field that the pod's security context has too.
    fn all_contexts(&mut self, check: Check, field: &str, test: impl Fn(&SecurityContext) -> Forbidden) {
        self.pod(check, format_args!("spec.securityContext.{field}"), test(&self.pod.security_context));
        self.contexts(check, field, test);
    }

    /// From 1.35 a pod in a user namespace may be root there.
    fn is_relaxed(&self) -> bool {
        self.minor >= 35 && self.pod.host_users == Some(false)
    }

    fn proc_mounts(&mut self, forbids: &'static str) {
        self.contexts(check("/proc Mount Type", forbids), "procMount", |context| {
            values_outside(&context.proc_mount, &["Default"])
        });
    }

    fn host_access(&mut self) {
        let pod = self.pod;
        let privileged = check("Privileged Containers", "privileged containers");
        self.contexts(privileged, "privileged", |context| forbidden_if(context.privileged, true));
        let namespaces =
            [("spec.hostNetwork", pod.host_network), ("spec.hostPID", pod.host_pid), ("spec.hostIPC", pod.host_ipc)];
        for (field, shared) in namespaces {
            self.pod(check("Host Namespaces", "host namespaces"), field, forbidden_if(shared, true));
        }
        let host_paths = check("HostPath Volumes", "hostPath volumes");
        for host in pod.volumes.iter().filter_map(|volume| volume.host_path.as_ref()) {
            self.pod(host_paths, "spec.volumes[*].hostPath", forbidden_if(true, &host.path));
        }
        self.all_contexts(check("HostProcess", "host processes"), "windowsOptions.hostProcess", |context| {
            forbidden_if(context.windows_options.host_process == Some(true), true)
        });
        self.contexts(check("Capabilities", "non-default capabilities"), "capabilities.add", |context| {
            values_outside(&context.capabilities.add, &DEFAULT_CAPABILITIES)
        });
        self.containers(check("Host Ports", "host ports"), "ports[*].hostPort", |container| {
            let host_ports = container.ports.iter().map(|port| port.host_port);
            host_ports.filter_map(|port| forbidden_if(port != 0, port)).collect::<Vec<_>>()
        });
        if self.minor >= 34 {
            self.containers(check("Host Probes / Lifecycle Hooks", "probes of other hosts"), "*.host", probed_hosts);
        }
    }

    fn confinement(&mut self, annotations: &Labels) {
        let minor = self.minor;
        let listed =
            |table: &[(&str, u32)], name: &str| table.iter().any(|&(safe, since)| safe == name && minor >= since);
        let app_armor = check("AppArmor", "an unconfined AppArmor profile");
        self.all_contexts(app_armor, "appArmorProfile.type", |context| unconfined(&context.app_armor_profile));
        for (key, profile) in annotations.iter().filter(|(key, _)| key.starts_with(APP_ARMOR_ANNOTATION)) {
            let confined = is_confining_annotation(profile);
            self.pod(app_armor, format_args!("metadata.annotations[{key}]"), forbidden_if(!confined, profile));
        }
        if minor >= 19 {
            let seccomp = check("Seccomp", "an unconfined seccomp profile");
            self.all_contexts(seccomp, "seccompProfile.type", |context| unconfined(&context.seccomp_profile));
        }
        let se_linux = check("SELinux", "custom SELinux options");
        self.all_contexts(se_linux, "seLinuxOptions.type", |context| {
            let se_linux_type = &context.se_linux_options.as_ref()?.r#type;
            forbidden_if(!listed(&SELINUX_TYPES, se_linux_type), se_linux_type)
        });
        self.all_contexts(se_linux, "seLinuxOptions.user", |context| {
            values_outside([&context.se_linux_options.as_ref()?.user], &[""])
        });
        self.all_contexts(se_linux, "seLinuxOptions.role", |context| {
            values_outside([&context.se_linux_options.as_ref()?.role], &[""])
        });
        if !self.is_relaxed() {
            self.proc_mounts("an unmasked /proc");
        }
        for sysctl in &self.pod.security_context.sysctls {
            let forbidden = forbidden_if(!listed(&SAFE_SYSCTLS, &sysctl.name), &sysctl.name);
            self.pod(check("Sysctls", "unsafe sysctls"), "spec.securityContext.sysctls[*].name", forbidden);
        }
    }

    fn restricted(&mut self) {
        let pod = self.pod;
        let minor = self.minor;
        // From 1.25 a Windows pod is exempt from the controls on fields that it cannot set.
        let on_linux = |since: u32| minor >= since && !(minor >= 25 && pod.os.name == "windows");
        self.volume_types();
        if on_linux(8) {
            let escalation = check("Privilege Escalation", "privilege escalation");
            self.contexts(escalation, "allowPrivilegeEscalation", |context| match context.allow_privilege_escalation {
                Some(allowed) => forbidden_if(allowed, true),
                None => breach_if(true),
            });
        }
        if !self.is_relaxed() {
            self.non_root();
        }
        if on_linux(19) && pod.security_context.seccomp_profile.is_none() {
            let missing = check("Seccomp", "a missing seccomp profile");
            self.contexts(missing, "seccompProfile.type", |context| breach_if(context.seccomp_profile.is_none()));
        }
        if on_linux(22) {
            let kept = check("Capabilities", "capabilities that are not dropped");
            self.contexts(kept, "capabilities.drop", |context| {
                let dropped = &context.capabilities.drop;
                (!dropped.iter().any(|dropped| dropped == "ALL")).then(|| dropped.clone())
            });
            self.contexts(kept, "capabilities.add", |context| {
                values_outside(&context.capabilities.add, &["NET_BIND_SERVICE"])
            });
        }
        if self.is_relaxed() {
            self.proc_mounts("an unmasked /proc in a user namespace");
        }
    }

    fn volume_types(&mut self) {
        let restricted = check("Volume Types", "restricted volume types");
        for volume in &self.pod.volumes {
            self.pod(HOST_PATH_TYPE, "spec.volumes[*].hostPath", breach_if(volume.host_path.is_some()));
            for kind in volume.other.keys().filter(|kind| !RESTRICTED_VOLUMES.contains(&kind.as_str())) {
                self.pod(restricted, format_args!("spec.volumes[*].{kind}"), breach_if(true));
            }
        }
    }

    fn non_root(&mut self) {
        let minor = self.minor;
        let root = check("Running as Non-root", "running as root");
        let before = self.found.len();
        self.all_contexts(root, "runAsNonRoot", |context| forbidden_if(context.run_as_non_root == Some(false), false));
        // A missing field is reported only if none is explicitly false.
        if self.found.len() == before && self.pod.security_context.run_as_non_root.is_none() {
            self.contexts(root, "runAsNonRoot", |context| breach_if(context.run_as_non_root.is_none()));
        }
        self.all_contexts(check("Running as Non-root user", "user 0"), "runAsUser", |context| {
            forbidden_if(minor >= 23 && context.run_as_user == Some(0), 0)
        });
    }
}
