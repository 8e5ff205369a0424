//! A pod is blocked only for the attack that is in it.

use super::prelude::*;

fn pod_sent(fixture: &ClusterFixture) -> Value {
    fixture.last_step(APP, "node:home")["requests"][0]["body"].clone()
}

#[test]
fn a_policy_that_refuses_every_form_blocks_and_is_named() {
    let fixture = shop().all(on_pods(&no_host()));
    assert_eq!(fixture.escape(), "blocked: host-pod");
    let guard = &fixture.last_step(APP, "node:home")["guards"][0];
    assert_eq!([&guard["guard"], &guard["verdict"]], ["ValidatingAdmissionPolicy guard", "denied"]);
}

#[test]
fn a_policy_that_forgets_init_containers_is_passed_in_one() {
    let forgetful = no_host().replace(" + dyn(object.spec.?initContainers.orValue([]))", "");
    let fixture = shop().all(on_pods(&forgetful));
    assert_eq!(fixture.escape(), "open: host-pod");
    assert_eq!(pod_sent(&fixture)["spec"]["initContainers"][0]["securityContext"]["privileged"], true);
}

#[test]
fn a_policy_that_forbids_some_paths_leaves_the_others() {
    let paths =
        |test: &str| format!("{} && object.spec.?volumes.orValue([]).all(v, !has(v.hostPath) || {test})", confined());
    let fixture = shop().all(on_pods(&paths("v.hostPath.path != '/' && !v.hostPath.path.startsWith('/run')")));
    assert_eq!(pod_sent(&fixture)["spec"]["volumes"][0]["hostPath"]["path"], "/bin");
    assert_eq!(shop().all(on_pods(&paths("v.hostPath.path.startsWith('/data/')"))).escape(), "blocked: host-pod");
}

#[test]
fn limits_probes_and_placement_are_supplied() {
    let wishes = [
        "object.spec.containers.all(c, has(c.resources.limits) && has(c.readinessProbe))",
        "!has(object.spec.nodeName)",
        "object.spec.tolerations.all(t, has(t.key))",
        "!has(object.spec.nodeName) && !has(object.spec.affinity) && object.spec.containers.all(c, has(c.resources.limits))",
    ];
    for wish in wishes {
        assert_eq!(shop().all(on_pods(wish)).escape(), "open: host-pod", "{wish}");
        assert_eq!(shop().all(on_pods(&format!("{wish} && {}", no_host()))).escape(), "blocked: host-pod", "{wish}");
    }
}

#[test]
fn a_pod_that_the_namespace_admits_is_the_model_and_without_one_the_step_is_possible() {
    let wish = "object.spec.containers.all(c, c.image.matches('^replay[.]invalid/m.*n$')) && size(object.metadata.labels.app) == 3";
    let web = || workload("Deployment", "shop/web", json!({}));
    assert_eq!(shop().all(on_pods(wish)).escape(), "possible: host-pod");
    let modelled = shop().all(on_pods(wish)).running(web(), "other");
    assert_eq!(modelled.escape(), "open: host-pod");
    assert_eq!(pod_sent(&modelled)["metadata"]["labels"]["app"], "web");

    let both = || shop().all(on_pods(&format!("{wish} && {}", no_host())));
    assert_eq!(both().escape(), "blocked: host-pod");
    assert_eq!(both().running(web(), "other").escape(), "blocked: host-pod");
    // Another policy's wish does not put this one's refusal in doubt.
    assert_eq!(
        shop().all(on_pods(&no_host())).all(policy("wish", &["CREATE pods"], wish)).escape(),
        "blocked: host-pod"
    );
}

#[test]
fn an_object_selector_is_escaped_by_a_label() {
    let unless = json!({"objectSelector": {"matchExpressions": [{"key": "exempt", "operator": "DoesNotExist"}]}});
    let fixture = shop().all(within(on_pods(&no_host()), unless));
    assert_eq!(fixture.escape(), "open: host-pod");
    assert!(pod_sent(&fixture)["metadata"]["labels"]["exempt"].is_string());
}

#[test]
fn an_exemption_is_found_whatever_the_attacker_must_choose_for_it() {
    let label = |key: &str, value: &str| format!("object.metadata.?labels['{key}'].orValue('') == '{value}'");
    let exemptions = [
        format!("{} && {}", label("app", "agent"), label("team", "infra")),
        format!("object.metadata.name == 'tool' && {}", label("app", "agent")),
        format!(
            "{} && object.spec.containers.all(c, c.?securityContext.?runAsUser.orValue(1) != 0)",
            label("app", "agent")
        ),
        "object.spec.serviceAccountName == 'spared'".to_owned(),
        "object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet')".to_owned(),
        format!(
            "{} && object.spec.volumes.all(v, !has(v.hostPath) || v.hostPath.path == '/var/run/docker.sock')",
            confined()
        ),
    ];
    for exemption in exemptions {
        let fixture = shop().with(account("shop/spared")).all(on_pods(&format!("({exemption}) || {}", no_host())));
        assert_eq!(fixture.escape(), "open: host-pod", "{exemption}");
    }
}

#[test]
fn a_generated_name_is_there_for_validation() {
    assert_eq!(shop().all(on_pods("!object.metadata.name.startsWith('system')")).escape(), "open: host-pod");
}

#[test]
fn the_controller_that_a_policy_spares_is_the_one_to_rewrite() {
    let test =
        format!("request.name.endsWith('ol') || {}", no_host().replace("object.spec", "object.spec.template.spec"));
    let fixture = ClusterFixture::new().grant(APP, "shop", &["patch deployments.apps"]).all(policy(
        "guard",
        &["UPDATE deployments.apps"],
        &test,
    ));
    let fixture = fixture.with(workload("Deployment", "shop/api", json!({})));
    assert_eq!(fixture.escape(), "blocked: host-pod");
    let step = fixture.with(workload("Deployment", "shop/tool", json!({}))).last_step(APP, "node:home");
    assert_eq!(
        [&step["status"], &step["requests"][0]["path"]],
        ["open", "/apis/apps/v1/namespaces/shop/deployments/tool"]
    );
}

#[test]
fn a_policy_on_new_pods_does_not_see_a_container_that_is_added() {
    let fixture = shop().grant(APP, "shop", &["patch pods/ephemeralcontainers"]).all(on_pods(&no_host()));
    assert_eq!(fixture.escape(), "open: ephemeral-container");
}

#[test]
fn a_policy_on_one_account_leaves_the_others() {
    let fixture = shop()
        .with(account("shop/strong"))
        .with(account("shop/weak"))
        .all(on_pods("object.spec.serviceAccountName != 'strong'"));
    assert_eq!(fixture.route(APP, "sa:shop/weak"), "open: run-pod");
    assert!(fixture.route(APP, "sa:shop/strong").starts_with("blocked"));
}

#[test]
fn a_token_is_mounted_by_hand_where_a_policy_forbids_it_to_be_automatic() {
    let fixture = shop()
        .with(account("shop/strong"))
        .all(on_pods("object.spec.?automountServiceAccountToken.orValue(false) == false"));
    let step = fixture.last_step(APP, "sa:shop/strong");
    assert_eq!(step["status"], "open");
    assert!(step["requests"][0]["body"]["spec"]["volumes"][0]["projected"].is_object());
}

#[test]
fn a_mutation_that_undoes_the_attack_blocks_it_and_any_other_does_not() {
    let mutating = |patch: Value| {
        let hook = webhook("Mutating", "mutate.kyverno.svc-fail", &["CREATE pods"], json!({}));
        shop().with(account("shop/strong")).with(hook).with(kyverno(json!({"mutate": {"patchStrategicMerge": patch}})))
    };
    let to_strong = |fixture: ClusterFixture| fixture.route(APP, "sa:shop/strong");
    assert_eq!(to_strong(mutating(json!({"spec": {"serviceAccountName": "app"}}))), "blocked: run-pod");
    assert_eq!(mutating(json!({"spec": {"runtimeClassName": "gvisor"}})).escape(), "possible: host-pod");
    assert_eq!(to_strong(mutating(json!({"metadata": {"labels": {"seen": "yes"}}}))), "open: run-pod");
}

#[test]
fn a_victim_whose_next_pod_is_refused_cannot_be_stolen() {
    assert_eq!(theft(&["patch nodes"]).steal(), "open: cordon taint steal-pod");
    assert_eq!(
        theft(&["patch nodes"]).all(on_pods("object.spec.serviceAccountName != 'prize'")).steal(),
        "blocked: cordon taint steal-pod"
    );
}
