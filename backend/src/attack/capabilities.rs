//! The Linux capabilities with which an attacker's own container gets onto its node. Each entry is a form of attack.

use serde_json::Value;

use super::escapes::{KERNEL, SAME_USER};
use super::step_context::StepContext;
use crate::admission::request::skeleton::Variable;

pub struct CapabilityAttack {
    /// The container adds one capability of each list.
    pub added: &'static [&'static [&'static str]],
    /// The pod must also see the node's processes.
    pub host_pid: bool,
    pub effect: &'static str,
    pub precondition: Option<&'static str>,
}

const fn adding(added: &'static [&'static [&'static str]], effect: &'static str) -> CapabilityAttack {
    CapabilityAttack { added, host_pid: false, effect, precondition: None }
}

pub static CAPABILITY_ATTACKS: [CapabilityAttack; CAPABILITY_FORMS] = [
    adding(&[&["SYS_MODULE"]], "may load kernel modules"),
    adding(&[&["SYS_ADMIN"]], "may mount file systems and cgroups"),
    CapabilityAttack { host_pid: true, ..adding(&[&["SYS_PTRACE"]], "may trace the node's processes") },
    adding(&[&["ALL"]], "has every capability"),
    CapabilityAttack {
        precondition: Some(KERNEL),
        ..adding(&[&["DAC_READ_SEARCH", "SYS_RAWIO"]], "may reach the node's files or devices directly")
    },
    CapabilityAttack { host_pid: true, precondition: Some(SAME_USER), ..adding(&[], "sees the node's processes") },
    CapabilityAttack { precondition: Some(KERNEL), ..adding(&[&["BPF"], &["PERFMON"]], "may load tracing programs") },
];

pub const CAPABILITY_FORMS: usize = 7;

const VARIABLES: [&str; 2] = ["capabilities.add", "capabilities.add[1]"];

impl CapabilityAttack {
    /// The skeleton of the container's `capabilities.add`.
    pub fn skeleton(&self, context: &StepContext<'_>) -> Value {
        let one_of = |(&names, variable): (&&[&str], &'static str)| {
            // Container runtimes take a capability's name in any case, and CRI-O with its prefix too.
            let prefix = if names == ["ALL"] { "" } else { "(CAP_)?" };
            let spellings = format!("^(?i-u:{prefix}({}))$", names.join("|"));
            Some(context.choose(Variable { name: variable, domain: &spellings }, names.first()?))
        };
        self.added.iter().zip(VARIABLES).filter_map(one_of).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::attack::escapes::privileges;
    use crate::model::pod_spec::PodSpec;

    const LINUX_CAPABILITIES: &str = "ALL AUDIT_CONTROL AUDIT_READ AUDIT_WRITE BLOCK_SUSPEND BPF CHECKPOINT_RESTORE CHOWN \
        DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID IPC_LOCK IPC_OWNER KILL LEASE LINUX_IMMUTABLE MAC_ADMIN MAC_OVERRIDE \
        MKNOD NET_ADMIN NET_BIND_SERVICE NET_BROADCAST NET_RAW PERFMON SETFCAP SETGID SETPCAP SETUID SYSLOG SYS_ADMIN \
        SYS_BOOT SYS_CHROOT SYS_MODULE SYS_NICE SYS_PACCT SYS_PTRACE SYS_RAWIO SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG \
        WAKE_ALARM";

    /// Absent without an escape, and otherwise whether one is certain.
    fn as_existing_pod(added: [&str; 2], host_pid: bool) -> Option<bool> {
        let container = json!({"securityContext": {"capabilities": {"add": added}}});
        let spec: PodSpec = serde_json::from_value(json!({"hostPID": host_pid, "containers": [container]})).unwrap();
        privileges(&spec, &spec.containers[0]).iter().map(|escape| escape.precondition.is_none()).max()
    }

    fn as_new_pod(added: [&str; 2], host_pid: bool) -> Option<bool> {
        let applies = |attack: &&CapabilityAttack| {
            (host_pid || !attack.host_pid)
                && attack.added.iter().all(|names| names.iter().any(|name| added.contains(name)))
        };
        CAPABILITY_ATTACKS.iter().filter(applies).map(|attack| attack.precondition.is_none()).max()
    }

    #[test]
    fn a_new_pod_escapes_with_the_same_capabilities_as_one_that_exists() {
        for one in LINUX_CAPABILITIES.split_whitespace() {
            for other in LINUX_CAPABILITIES.split_whitespace() {
                for host_pid in [false, true] {
                    let added = [one, other];
                    assert_eq!(as_new_pod(added, host_pid), as_existing_pod(added, host_pid), "{added:?} {host_pid}");
                }
            }
        }
    }
}
