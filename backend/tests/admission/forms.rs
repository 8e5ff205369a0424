//! An attack is blocked only if each of its forms is, and open only with a request that the API server takes.

use super::prelude::*;

const PRIZE: &str = "sa:vault/prize";

/// The account `shop/app` has the rule in `vault`, where the prize's pod has this change to its spec.
fn entering(rule: &str, change: Value) -> ClusterFixture {
    ClusterFixture::new().grant(APP, "vault", &[rule]).running(victim("Pod", change), "home")
}

fn sidecar() -> Value {
    json!({"initContainers": [container(json!({"name": "proxy", "restartPolicy": "Always"}))]})
}

fn swap(change: Value, expression: &str) -> String {
    entering("patch pods", change).all(policy("guard", &["UPDATE pods"], expression)).route(APP, PRIZE)
}

#[test]
fn keeping_the_image_is_no_swap() {
    for frozen in [
        "object.spec == oldObject.spec",
        "object.spec.containers.all(c, oldObject.spec.containers.exists(p, p.name == c.name && p.image == c.image))",
        "object.spec.containers.all(c, c.image == 'replay.invalid/main')",
    ] {
        assert_eq!(swap(json!({}), frozen), "blocked: swap-image", "{frozen}");
    }
    let two_images = "object.spec.containers.all(c, c.image in ['replay.invalid/main', 'replay.invalid/other'])";
    assert_eq!(swap(json!({}), two_images), "possible: swap-image");
}

#[test]
fn any_container_may_get_the_new_image() {
    let first_is_frozen = "object.spec.containers[0].image == oldObject.spec.containers[0].image";
    let two = json!({"containers": [container(json!({})), container(json!({"name": "second"}))]});
    assert_eq!(swap(two.clone(), first_is_frozen), "open: swap-image");
    assert_eq!(swap(sidecar(), first_is_frozen), "open: swap-image");
    let init = json!({"initContainers": [container(json!({"name": "setup"}))]});
    assert_eq!(swap(init, first_is_frozen), "possible: swap-image");
    assert_eq!(swap(merged(two, sidecar()), "object.spec == oldObject.spec"), "blocked: swap-image");
}

#[test]
fn any_running_container_may_be_entered() {
    let exec = |change| {
        let only_proxy = policy("guard", &["CONNECT pods/exec"], "object.container == 'proxy'");
        entering("create pods/exec", change).all(only_proxy).route(APP, PRIZE)
    };
    let proxy = json!([container(json!({"name": "proxy"}))]);
    assert_eq!(exec(sidecar()), "open: exec");
    assert_eq!(exec(json!({"ephemeralContainers": proxy})), "possible: exec");
    assert_eq!(exec(json!({"initContainers": proxy})), "blocked: exec");
}

const UNPRIVILEGED: &str = "!c.?securityContext.?privileged.orValue(false)";
const ADDED: &str = "c.?securityContext.?capabilities.?add.orValue([])";

fn on_ephemeral_containers(test: &str) -> [Value; 2] {
    let expression = format!("object.spec.?ephemeralContainers.orValue([]).all(c, {test})");
    policy("ephemeral", &["UPDATE pods/ephemeralcontainers"], &expression)
}

#[test]
fn an_ephemeral_container_may_have_a_capability_or_the_pods_host_path() {
    let escape = |change, test: &str| {
        let fixture = ClusterFixture::new().grant(APP, "shop", &["patch pods/ephemeralcontainers"]);
        fixture.running(workload("Pod", "shop/web", change), "home").all(on_ephemeral_containers(test)).escape()
    };
    let confined = format!("{UNPRIVILEGED} && size({ADDED}) == 0");
    assert_eq!(escape(json!({}), UNPRIVILEGED), "open: ephemeral-container");
    assert_eq!(escape(json!({}), &confined), "blocked: ephemeral-container");
    let disk = json!({"volumes": [{"name": "disk", "hostPath": {"path": "/"}}]});
    assert_eq!(escape(disk, &confined), "open: ephemeral-container");

    let own_pod = shop().grant(APP, "shop", &["patch pods/ephemeralcontainers"]).all(on_pods(&no_host()));
    assert_eq!(own_pod.all(on_ephemeral_containers(UNPRIVILEGED)).escape(), "open: ephemeral-container");
}

#[test]
fn a_capability_that_depends_on_the_kernel_is_possible() {
    let allowing = |names: &str| {
        let expression = no_host().replace(&format!("size({ADDED}) == 0"), &format!("{ADDED}.all(a, a in {names})"));
        shop().all(on_pods(&expression)).escape()
    };
    assert_eq!(allowing("['SYS_RAWIO']"), "possible: host-pod");
    assert_eq!(allowing("['BPF', 'PERFMON']"), "possible: host-pod");
    assert_eq!(allowing("['BPF', 'NET_ADMIN']"), "blocked: host-pod");
}

fn allowing_path(path: &str) -> ClusterFixture {
    let volumes = format!("object.spec.?volumes.orValue([]).all(v, !has(v.hostPath) || v.hostPath.path == '{path}')");
    shop().all(on_pods(&format!("{} && {volumes}", confined())))
}

#[test]
fn the_control_planes_files_give_only_its_nodes() {
    let role = json!({"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}});
    for path in ["/etc/kubernetes/pki", "/var/lib/etcd"] {
        assert_eq!(allowing_path(path).escape(), "blocked: host-pod", "{path}");
        assert_eq!(allowing_path(path).node("home", role.clone()).escape(), "open: host-pod", "{path}");
    }
    assert!(allowing_path("/etc/kubernetes/pki/ca.crt").node("home", role).escape().starts_with("blocked"));
}

#[test]
fn a_writable_log_folder_is_possible() {
    assert_eq!(allowing_path("/var/log").escape(), "possible: host-pod");
}

#[test]
fn a_persistent_volume_may_be_local_or_have_any_dangerous_path() {
    let guarded = |expression| {
        let fixture = shop().grant(APP, "", &["create persistentvolumes"]).all(on_pods(&no_host()));
        fixture.all(policy("volumes", &["CREATE persistentvolumes"], expression))
    };
    let step = guarded("!has(object.spec.hostPath)").last_step(APP, "node:home");
    assert_eq!([&step["status"], &step["requests"][0]["body"]["spec"]["local"]["path"]], ["open", "/run"]);
    let within_etc = "has(object.spec.hostPath) && object.spec.hostPath.path.startsWith('/etc/')";
    assert_eq!(guarded(within_etc).escape(), "open: host-pod");
    assert_eq!(guarded(within_etc).with(enforcing("shop", "restricted")).escape(), "possible: host-pod");
    for confined in ["has(object.spec.csi)", "has(object.spec.hostPath) && object.spec.hostPath.path == '/data'"] {
        assert_eq!(guarded(confined).escape(), "blocked: host-pod", "{confined}");
    }
}

/// The agent has the rule, and can cordon the other nodes but neither taint them nor have them collected.
fn cordoning(rule: &str) -> ClusterFixture {
    let only_cordons = "!has(object.spec.taints) && !has(object.metadata.ownerReferences)";
    theft(&["patch nodes", rule]).all(policy("nodes", &["UPDATE nodes"], only_cordons))
}

fn status_of_theft(fixture: ClusterFixture, requests: &str, expression: &str) -> Value {
    fixture.all(policy("guard", &[requests], expression)).paths("node:held", PRIZE)["status"].take()
}

#[test]
fn a_workload_may_be_scaled_down_and_back() {
    let status = |test: &str| {
        let expression = format!("object.spec.?replicas.orValue(0) {test}");
        status_of_theft(cordoning("patch deployments.apps/scale"), "UPDATE deployments.apps/scale", &expression)
    };
    assert_eq!(status("<= 1"), "open");
    assert_eq!(status("== 1"), "blocked");
    assert_ne!(status("== 3"), "blocked");
    assert_ne!(status("<= oldObject.spec.?replicas.orValue(0)"), "open");
}

#[test]
fn a_pod_may_be_marked_as_succeeded() {
    let status = |test: &str| {
        // A pod's labels can be changed through its status too.
        let expression = format!("{test} && object.metadata.labels == oldObject.metadata.labels");
        status_of_theft(cordoning("patch pods/status"), "UPDATE pods/status", &expression)
    };
    assert_eq!(status("object.status.phase != 'Failed'"), "open");
    assert_eq!(status("object.status.phase == oldObject.status.phase"), "blocked");
}

#[test]
fn a_node_may_be_short_of_any_resource() {
    let status = |test: &str| {
        let keeps_the_rest =
            "!has(object.metadata.ownerReferences) && object.status.conditions == oldObject.status.conditions";
        let fixture = theft(&["patch nodes/status", "delete pods"]);
        let paths = fixture.all(policy("guard", &["UPDATE nodes/status"], &format!("{test} && {keeps_the_rest}")));
        paths.steal()
    };
    assert_eq!(status("object.status.allocatable.pods == '110'"), "possible: cordon evict steal-pod");
    assert!(!status("object.status.allocatable == oldObject.status.allocatable").contains("cordon"));
}

#[test]
fn a_budget_may_select_other_pods_or_want_fewer() {
    let status = |expression| {
        let counts = json!({"status": {"disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1}});
        let fixture = cordoning("create pods/eviction").with(merged(budget("vault/budget"), counts));
        let fixture = fixture.grant("sa:agents/agent", "", &["patch poddisruptionbudgets.policy"]);
        status_of_theft(fixture, "UPDATE poddisruptionbudgets.policy", expression)
    };
    assert_eq!(status("has(object.spec.selector)"), "open");
    assert_eq!(status("object.spec.selector == oldObject.spec.selector"), "open");
    assert_eq!(
        status("object.spec.selector == oldObject.spec.selector && has(object.spec.maxUnavailable)"),
        "possible"
    );
    assert_eq!(status("object.spec == oldObject.spec"), "blocked");
}

fn through(resource: &str, exemption: &str) -> String {
    let fixture = ClusterFixture::new().grant(APP, "shop", &[&format!("create {resource}")]);
    fixture.all(on_pods(&format!("{exemption} || ({})", no_host()))).escape()
}

#[test]
fn a_controller_names_and_labels_its_pods() {
    assert_eq!(through("statefulsets.apps", "!object.metadata.name.matches('-[0-9]+$')"), "blocked: host-pod");
    assert_eq!(through("statefulsets.apps", "object.metadata.name.endsWith('-0')"), "open: host-pod");
    for (resource, label) in [
        ("jobs.batch", "batch.kubernetes.io/job-name"),
        ("cronjobs.batch", "job-name"),
        ("statefulsets.apps", "statefulset.kubernetes.io/pod-name"),
        ("daemonsets.apps", "controller-revision-hash"),
        ("deployments.apps", "pod-template-hash"),
    ] {
        let lacks_the_label = format!("!('{label}' in object.metadata.?labels.orValue({{}}))");
        assert_eq!(through(resource, &lacks_the_label), "possible: host-pod", "{resource}");
    }
}

#[test]
fn an_annotation_that_the_api_server_refuses_is_no_witness() {
    let annotated = |key: &str, test: &str| through("pods", &format!("object.metadata.annotations['{key}'] {test}"));
    assert_eq!(annotated("kubernetes.io/config.mirror", "!= ''"), "possible: host-pod");
    assert_eq!(annotated("controller.kubernetes.io/pod-deletion-cost", "== 'high'"), "possible: host-pod");
    assert_eq!(annotated("controller.kubernetes.io/pod-deletion-cost", "== '100'"), "open: host-pod");
}

#[test]
fn a_name_that_is_too_long_is_no_witness() {
    let escape = |length: usize| {
        let expression = format!("object.metadata.name.matches('^a{{{length}}}$')");
        let fixture = ClusterFixture::new().grant(APP, "shop", &["create cronjobs.batch"]);
        fixture.all(policy("guard", &["CREATE cronjobs.batch"], &expression)).escape()
    };
    assert_eq!(escape(52), "open: host-pod");
    assert_eq!(escape(53), "possible: host-pod");
}

#[test]
fn a_name_that_is_taken_in_the_namespace_is_no_witness() {
    let beside = |pod| {
        let fixture = shop().all(on_pods(&format!("object.metadata.name == 'debug' || ({})", no_host())));
        fixture.running(workload("Pod", pod, json!({})), "other").escape()
    };
    assert_eq!(beside("shop/debug"), "possible: host-pod");
    assert_eq!(beside("elsewhere/debug"), "open: host-pod");
}
