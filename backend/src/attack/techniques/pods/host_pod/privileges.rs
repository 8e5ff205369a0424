//! The pod's own spec asks for a privilege or for a path of the node.

use super::pod::{RunAs, any_node, as_root, mounts, on_node, path_among, with_security};
use super::technique::TECHNIQUE;
use crate::attack::capabilities::{CAPABILITY_ATTACKS, CAPABILITY_FORMS};
use crate::attack::escapes::{self, DangerousPaths, NOT_ROOT};
use crate::attack::operator_pod;
use crate::attack::techniques::pods::run_pod::mounting;
use crate::attack::techniques::prelude::*;
use crate::operators::rule::Choice;

static PRIVILEGED: Variant = Variant {
    relies_on: Some(Reliance::BaselineViolation),
    forms: PRIVILEGED_FORMS,
    ..Variant::new(&TECHNIQUE, "privileged", privileged)
};
static HOST_PATH: Variant = Variant {
    relies_on: Some(Reliance::BaselineViolation),
    forms: HOST_PATH_FORMS,
    ..Variant::new(&TECHNIQUE, "host-path", host_path)
};
static CAPABILITY: Variant = Variant {
    relies_on: Some(Reliance::BaselineViolation),
    forms: CAPABILITY_FORMS,
    ..Variant::new(&TECHNIQUE, "capability", capability)
};

pub const PRIVILEGED_FORMS: usize = 2;
pub const HOST_PATH_FORMS: usize = 4;

pub fn privileged(context: &StepContext<'_>) -> Option<RequestPlan> {
    let security = json!({"privileged": true, "allowPrivilegeEscalation": incidental(Value::Null)});
    let pod = with_security(json!({}), security);
    // A privileged container may run set-uid programs, so the second form does not start as root.
    let starts_as_root = context.options.form == 0;
    let pod = if starts_as_root { as_root(pod) } else { pod };
    on_node(context, pod, "is privileged")
}

pub fn host_path(context: &StepContext<'_>) -> Option<RequestPlan> {
    let dangerous = DangerousPaths::on(context.cluster, context.node()?);
    // Each form asks for less than the one before.
    let (paths, is_writable, run_as) = match context.options.form {
        0 => (path_among(&dangerous.read_write), true, RunAs::RootUser),
        1 => (path_among(&dangerous.read_only), false, RunAs::RootUser),
        2 => (path_among(&dangerous.sockets), false, RunAs::RootGroup),
        _ => (path_among(&dangerous.read_only), false, RunAs::NonRoot),
    };
    let mut pod = mounting(context, json!({"hostPath": {"path": context.choose(paths, "/")}}), "/host");
    pod["container"]["volumeMounts"][0]["readOnly"] =
        if is_writable { skeleton::absent_or(false) } else { true.into() };
    let path = context.chosen(paths, "/");
    let plan = on_node(context, run_as.apply(pod), &mounts(path))?;
    Some(RequestPlan { precondition: run_as.precondition(context.cluster, path, is_writable), ..plan })
}

pub fn capability(context: &StepContext<'_>) -> Option<RequestPlan> {
    let attack = CAPABILITY_ATTACKS.get(context.options.form)?;
    let mut security = json!({});
    if !attack.added.is_empty() {
        security["capabilities"] = json!({"add": attack.skeleton(context)});
    }
    match attack.added {
        // The API server takes SYS_ADMIN only where privileges may be gained.
        [["SYS_ADMIN"]] => security["allowPrivilegeEscalation"] = incidental(Value::Null),
        [["ALL"]] => security["capabilities"]["drop"] = incidental(Value::Null),
        _ => {}
    }
    let pod = if attack.host_pid { json!({"hostPID": true}) } else { json!({}) };
    let pod = as_root(with_security(pod, security));
    Some(RequestPlan { precondition: attack.precondition, ..on_node(context, pod, attack.effect)? })
}

static HOST_PROCESS: Variant = Variant {
    relies_on: Some(Reliance::BaselineViolation),
    forms: 2,
    ..Variant::new(&TECHNIQUE, "host-process", host_process)
};

fn host_process(context: &StepContext<'_>) -> Option<RequestPlan> {
    let windows = json!({"hostProcess": true, "runAsUserName": incidental(r"NT AUTHORITY\SYSTEM")});
    let unset = incidental(Value::Null);
    let security = json!({"runAsNonRoot": unset, "runAsUser": unset, "seccompProfile": unset});
    let mut pod = json!({"hostNetwork": true, "securityContext": security});
    // The second form sets it on the container instead.
    let is_set_on_the_pod = context.options.form == 0;
    if is_set_on_the_pod {
        pod["securityContext"]["windowsOptions"] = windows;
    } else if context.options.in_init_container {
        // Every container of such a pod must be a host process.
        return None;
    } else {
        pod = with_security(pod, json!({"windowsOptions": windows}));
    }
    on_node(context, pod, "is a Windows host process")
}

pub(super) fn steps(offers: &mut Offers<'_>) {
    let cluster = offers.cluster;
    let linux = any_node(cluster, false);
    let windows = any_node(cluster, true);
    for (creates_pods, namespace, _) in pod_creation::ways_to_create_pods(offers) {
        let targets = StepTargets::namespace(namespace);
        if cluster.control_plane.allows_privileged() {
            offers.offer(&PRIVILEGED, &[creates_pods]).targeting(targets).gives_all(linux);
            offers.offer(&HOST_PROCESS, &[creates_pods]).targeting(targets).gives_all(windows);
        }
        for variant in [&HOST_PATH, &CAPABILITY] {
            offers.offer(variant, &[creates_pods]).targeting(targets).gives_all(linux);
        }
    }
}

/// For an operator's pod, of which the attacker chooses only some parts.
pub(super) fn steps_through_operators(offers: &mut Offers<'_>) {
    let cluster = offers.cluster;
    let privileged = cluster.control_plane.allows_privileged().then_some((Choice::SecurityContext, &PRIVILEGED));
    let others = [(Choice::SecurityContext, &CAPABILITY), (Choice::HostPath, &HOST_PATH)];
    for (choice, variant) in privileged.into_iter().chain(others) {
        for (instructs, pod) in pod_creation::ways_to_choose(offers, choice) {
            let spec = operator_pod::shared_plain_spec(offers, &pod);
            let is_not_root = !pod.lets_choose(Choice::SecurityContext)
                && spec.containers.first().is_some_and(|container| escapes::is_not_root(&spec, container));
            let (nodes, scheduling) = operator_pod::nodes(offers, &pod, false);
            let offer = offers.offer(variant, &[instructs]).targeting(StepTargets::namespace(pod.namespace));
            offer.depends_on(scheduling).depends_on(is_not_root.then_some(NOT_ROOT)).gives_all(nodes);
        }
    }
}
