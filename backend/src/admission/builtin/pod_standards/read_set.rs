//! What the Pod Security Standards read of a request.

use super::checks::{CONTAINER_LISTS, is_confining_annotation};
use crate::admission::cache::reads::{Flow, Reads, TEMPLATES};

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

/// Notes what the checks read of a pod or a controller's template.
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
