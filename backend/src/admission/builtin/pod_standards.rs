//! The Pod Security Standards, as each Kubernetes release has defined them.

use crate::admission::cache::reads::{Flow, Reads, TEMPLATES};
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

/// What the checks read of a pod's or a container's `securityContext`.
const SECURITY_CONTEXT_FIELDS: [&str; 13] = [
    "allowPrivilegeEscalation",
    "appArmorProfile.type",
    "capabilities.add",
    "capabilities.drop",
    "privileged",
    "procMount",
    "runAsNonRoot",
    "runAsUser",
    "seLinuxOptions.role",
    "seLinuxOptions.type",
    "seLinuxOptions.user",
    "seccompProfile.type",
    "windowsOptions.hostProcess",
];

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
    /// None where the fault is that the field is absent.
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
    let mut audit = Audit { pod, minor: version.0, found: Vec::new() };
    audit.host_access();
    audit.confinement(annotations);
    if level == Level::Restricted {
        audit.restricted();
    }
    audit.found
}

/// Notes what [`breaches`] reads of a pod or a controller's template.
pub fn reads(reads: &mut Reads, with_annotations: bool) {
    let template: Flow = TEMPLATES.iter().map(|place| reads.at(place)).collect();
    if with_annotations {
        let annotations = reads.path(&template, &["metadata", "annotations"]);
        let profiles = reads.each(&annotations);
        reads.test(&profiles, |profile| is_confining_annotation(profile).into());
    }
    let spec = reads.field(&template, "spec");
    read_paths(reads, &spec, &["hostNetwork", "hostPID", "hostIPC", "hostUsers", "os.name"]);
    read_paths(reads, &spec, &["securityContext.sysctls[].name", "volumes[].hostPath.path"]);
    // A volume's type is the key that it has besides its name.
    let volume = follow_path(reads, &spec, "volumes[]");
    reads.each(&volume);

    let container: Flow = CONTAINER_LISTS.iter().map(|list| follow_path(reads, &spec, &format!("{list}[]"))).collect();
    read_paths(reads, &container, &["ports[].hostPort"]);
    for handler in ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop"] {
        let handler = follow_path(reads, &container, handler);
        read_paths(reads, &handler, &["httpGet.host", "tcpSocket.host"]);
    }
    let security_context = reads.field(&spec.or(container), "securityContext");
    read_paths(reads, &security_context, &SECURITY_CONTEXT_FIELDS);
}

/// `[]` after a key stands for the items of that list.
fn follow_path(reads: &mut Reads, start: &Flow, path: &str) -> Flow {
    path.split('.').fold(start.clone(), |parent, key| match key.strip_suffix("[]") {
        Some(key) => {
            let list = reads.field(&parent, key);
            reads.items(&list)
        }
        None => reads.field(&parent, key),
    })
}

fn read_paths(reads: &mut Reads, start: &Flow, paths: &[&str]) {
    for path in paths {
        let value = follow_path(reads, start, path);
        reads.whole(&value);
    }
}

fn is_confining_annotation(profile: &str) -> bool {
    matches!(profile, "" | "runtime/default") || profile.starts_with("localhost/")
}

/// The offending values of a field, if it offends.
type Offence = Option<Vec<String>>;

fn offence(offends: bool, value: impl ToString) -> Offence {
    offends.then(|| vec![value.to_string()])
}

fn any_of<'a>(values: impl IntoIterator<Item = &'a String>, allowed: &[&str]) -> Offence {
    let others: Vec<_> = values.into_iter().filter(|value| !allowed.contains(&value.as_str())).cloned().collect();
    (!others.is_empty()).then_some(others)
}

fn unconfined(profile: &Option<Profile>) -> Offence {
    any_of(profile.iter().map(|profile| &profile.r#type), &["RuntimeDefault", "Localhost"])
}

fn probed_hosts(container: &Container) -> Offence {
    let hooks = container.lifecycle.iter().flat_map(|lifecycle| [&lifecycle.post_start, &lifecycle.pre_stop]);
    let probes = [&container.liveness_probe, &container.readiness_probe, &container.startup_probe];
    any_of(hooks.chain(probes).flatten().flat_map(|probe| [&probe.http_get.host, &probe.tcp_socket.host]), &[""])
}

struct Audit<'a> {
    pod: &'a PodSpec,
    minor: u32,
    found: Vec<Breach>,
}

impl Audit<'_> {
    fn pod(&mut self, check: Check, field: impl ToString, offence: Offence) {
        self.found.extend(offence.map(|values| Breach { check, container: None, field: field.to_string(), values }));
    }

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
    fn contexts(&mut self, check: Check, field: &str, test: impl Fn(&SecurityContext) -> Offence) {
        self.containers(check, &format!("securityContext.{field}"), |container| test(&container.security_context));
    }

    /// A field that the pod's security context has too.
    fn all_contexts(&mut self, check: Check, field: &str, test: impl Fn(&SecurityContext) -> Offence) {
        self.pod(check, format_args!("spec.securityContext.{field}"), test(&self.pod.security_context));
        self.contexts(check, field, test);
    }

    /// From 1.35 a pod in a user namespace may be root there.
    fn is_relaxed(&self) -> bool {
        self.minor >= 35 && self.pod.host_users == Some(false)
    }

    fn proc_mounts(&mut self, forbids: &'static str) {
        self.contexts(check("/proc Mount Type", forbids), "procMount", |context| {
            any_of(&context.proc_mount, &["Default"])
        });
    }

    fn host_access(&mut self) {
        let pod = self.pod;
        let privileged = check("Privileged Containers", "privileged containers");
        self.contexts(privileged, "privileged", |context| offence(context.privileged, true));
        let namespaces =
            [("spec.hostNetwork", pod.host_network), ("spec.hostPID", pod.host_pid), ("spec.hostIPC", pod.host_ipc)];
        for (field, shared) in namespaces {
            self.pod(check("Host Namespaces", "host namespaces"), field, offence(shared, true));
        }
        for host in pod.volumes.iter().filter_map(|volume| volume.host_path.as_ref()) {
            self.pod(
                check("HostPath Volumes", "hostPath volumes"),
                "spec.volumes[*].hostPath",
                offence(true, &host.path),
            );
        }
        self.all_contexts(check("HostProcess", "host processes"), "windowsOptions.hostProcess", |context| {
            offence(context.windows_options.host_process == Some(true), true)
        });
        self.contexts(check("Capabilities", "non-default capabilities"), "capabilities.add", |context| {
            any_of(&context.capabilities.add, &DEFAULT_CAPABILITIES)
        });
        self.containers(check("Host Ports", "host ports"), "ports[*].hostPort", |container| {
            container.ports.iter().filter_map(|port| offence(port.host_port != 0, port.host_port)).collect::<Vec<_>>()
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
            self.pod(app_armor, format_args!("metadata.annotations[{key}]"), offence(!confined, profile));
        }
        if minor >= 19 {
            let seccomp = check("Seccomp", "an unconfined seccomp profile");
            self.all_contexts(seccomp, "seccompProfile.type", |context| unconfined(&context.seccomp_profile));
        }
        let se_linux = check("SELinux", "custom SELinux options");
        self.all_contexts(se_linux, "seLinuxOptions.type", |context| {
            context.se_linux_options.as_ref().and_then(|set| offence(!listed(&SELINUX_TYPES, &set.r#type), &set.r#type))
        });
        self.all_contexts(se_linux, "seLinuxOptions.user", |set| any_of([&set.se_linux_options.as_ref()?.user], &[""]));
        self.all_contexts(se_linux, "seLinuxOptions.role", |set| any_of([&set.se_linux_options.as_ref()?.role], &[""]));
        if !self.is_relaxed() {
            self.proc_mounts("an unmasked /proc");
        }
        for sysctl in &self.pod.security_context.sysctls {
            let offence = offence(!listed(&SAFE_SYSCTLS, &sysctl.name), &sysctl.name);
            self.pod(check("Sysctls", "unsafe sysctls"), "spec.securityContext.sysctls[*].name", offence);
        }
    }

    fn restricted(&mut self) {
        let (pod, minor) = (self.pod, self.minor);
        // From 1.25 a Windows pod is spared what it cannot set.
        let on_linux = |since: u32| minor >= since && !(minor >= 25 && pod.os.name == "windows");
        let absent = |is_absent: bool| is_absent.then(Vec::new);
        for volume in &pod.volumes {
            self.pod(HOST_PATH_TYPE, "spec.volumes[*].hostPath", absent(volume.host_path.is_some()));
            for kind in volume.other.keys().filter(|kind| !RESTRICTED_VOLUMES.contains(&kind.as_str())) {
                self.pod(
                    check("Volume Types", "restricted volume types"),
                    format_args!("spec.volumes[*].{kind}"),
                    absent(true),
                );
            }
        }
        if on_linux(8) {
            self.contexts(
                check("Privilege Escalation", "privilege escalation"),
                "allowPrivilegeEscalation",
                |context| context.allow_privilege_escalation.map_or(absent(true), |allowed| offence(allowed, true)),
            );
        }
        if !self.is_relaxed() {
            let (root, before) = (check("Running as Non-root", "running as root"), self.found.len());
            self.all_contexts(root, "runAsNonRoot", |context| offence(context.run_as_non_root == Some(false), false));
            if self.found.len() == before && pod.security_context.run_as_non_root.is_none() {
                self.contexts(root, "runAsNonRoot", |context| absent(context.run_as_non_root.is_none()));
            }
            self.all_contexts(check("Running as Non-root user", "user 0"), "runAsUser", |context| {
                offence(minor >= 23 && context.run_as_user == Some(0), 0)
            });
        }
        if on_linux(19) && pod.security_context.seccomp_profile.is_none() {
            let missing = check("Seccomp", "a missing seccomp profile");
            self.contexts(missing, "seccompProfile.type", |context| absent(context.seccomp_profile.is_none()));
        }
        if on_linux(22) {
            let kept = check("Capabilities", "capabilities that are not dropped");
            self.contexts(kept, "capabilities.drop", |context| {
                let dropped = &context.capabilities.drop;
                (!dropped.iter().any(|dropped| dropped == "ALL")).then(|| dropped.clone())
            });
            self.contexts(kept, "capabilities.add", |context| any_of(&context.capabilities.add, &["NET_BIND_SERVICE"]));
        }
        if self.is_relaxed() {
            self.proc_mounts("an unmasked /proc in a user namespace");
        }
    }
}
