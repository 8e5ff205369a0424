//! A proof assumes nothing that the attacker controls: not the held node, the old object, the token or the options.

use super::prelude::*;

const PRIZE: &str = "sa:vault/prize";

fn status(fixture: &ClusterFixture, from: &str, to: &str) -> Value {
    fixture.paths(from, to)["status"].take()
}

#[test]
fn a_binding_is_judged_for_the_node_that_is_held() {
    let pool = json!({"node-restriction.kubernetes.io/pool": "vault"});
    let pinned = victim("Deployment", json!({"nodeSelector": pool}));
    let cluster = ClusterFixture::new()
        .node("home", json!({"metadata": {"labels": pool}}))
        .running(pinned, "home")
        .grant("sa:agents/agent", "", &["create pods/binding", "delete pods"])
        .running(workload("Pod", "agents/agent", json!({"serviceAccountName": "agent"})), "other");
    let binding_to = |node: &str| {
        let guard = policy("guard", &["CREATE pods/binding"], &format!("object.target.name == {node}"));
        status(&cluster.clone().all(guard), "node:other", PRIZE)
    };
    assert_ne!(binding_to("'other'"), "blocked");
    assert_ne!(binding_to("request.userInfo.extra['authentication.kubernetes.io/node-name'][0]"), "blocked");
    assert_eq!(binding_to("'held'"), "blocked");
}

/// The attacker may create pods, and another victim comes before the prize.
fn after_another_victim(spec: Value, expression: &str) -> ClusterFixture {
    ClusterFixture::new()
        .agent("agent", "agents", &["create pods"])
        .with(enforcing("agents", "restricted"))
        .running(workload("Deployment", "a/first", spec), "other")
        .running(victim("Deployment", json!({})), "home")
        .all(policy("guard", &["CREATE pods"], &format!("request.namespace != 'agents' || {expression}")))
}

#[test]
fn preemption_is_not_judged_by_a_victim_that_is_harder_to_preempt() {
    let refusing = |classes: &str| {
        let first = json!({"priorityClassName": "system-cluster-critical"});
        let expression = format!("!(object.spec.?priorityClassName.orValue('') in {classes})");
        status(&after_another_victim(first, &expression), "node:held", PRIZE)
    };
    assert_ne!(refusing("['system-node-critical']"), "blocked");
    assert_eq!(refusing("['system-node-critical', 'system-cluster-critical']"), "blocked");
}

#[test]
fn anti_affinity_is_not_judged_by_the_nodes_of_another_victim() {
    let first = json!({"nodeSelector": {"kubernetes.io/hostname": "spare"}});
    let taint = json!({"spec": {"taints": [{"key": "spare", "effect": "NoSchedule"}]}});
    let first = merged(first, json!({"tolerations": [{"key": "spare", "operator": "Exists"}]}));
    let route = |expression| {
        let spare = merged(node("spare", &json!("v1.34.3")), taint.clone());
        after_another_victim(first.clone(), expression).with(spare).steal()
    };
    assert_eq!(route("object.spec.?nodeName.orValue('') != 'spare'"), "open: repel repel steal-pod");
    assert!(route("!has(object.spec.affinity)").starts_with("blocked"));
}

#[test]
fn the_attacker_chooses_the_old_object_that_the_step_creates() {
    let debugging = |expression: &str| {
        let guard = policy("debug", &["UPDATE pods/ephemeralcontainers"], expression);
        let cluster = shop().grant(APP, "shop", &["patch pods/ephemeralcontainers"]);
        status(&cluster.all(on_pods(&no_host())).all(guard), APP, "node:home")
    };
    assert_eq!(debugging("oldObject.metadata.?labels.?debug.orValue('') == 'true'"), "open");
    assert_ne!(debugging("oldObject.spec.?hostname.orValue('') == 'debug'"), "blocked");
    assert_eq!(debugging("oldObject.metadata.namespace == 'debug'"), "blocked");
}

#[test]
fn the_attacker_names_the_certificate_request_but_needs_its_signer() {
    let requests = "certificatesigningrequests.certificates.k8s.io";
    let rules =
        [&format!("create {requests}"), &format!("update {requests}/approval"), "approve signers.certificates.k8s.io"];
    let approving = |expression| {
        let guard = policy("guard", &[&format!("UPDATE {requests}/approval")], expression);
        status(&ClusterFixture::new().grant(APP, "", &rules).all(guard), APP, PRIZE)
    };
    assert_eq!(approving("oldObject.metadata.name.startsWith('team-')"), "open");
    assert_eq!(approving("oldObject.spec.signerName == 'example.com/signer'"), "blocked");
}

const KEEPS_THE_LEVEL: &str = "object.metadata.labels[?'pod-security.kubernetes.io/enforce'] \
    == oldObject.metadata.labels[?'pod-security.kubernetes.io/enforce']";

fn lifting_pod_security(expression: &str) -> Value {
    let cluster = ClusterFixture::new()
        .with(enforcing("shop", "restricted"))
        .grant(APP, "shop", &["create pods", "patch namespaces"])
        .all(policy("guard", &["UPDATE namespaces"], expression));
    status(&cluster, APP, "node:home")
}

fn has_label(object: &str, key: &str) -> String {
    format!("{object}.metadata.labels[?'{key}'].orValue('') == 'yes'")
}

fn keeps_label(key: &str) -> String {
    format!("object.metadata.labels[?'{key}'] == oldObject.metadata.labels[?'{key}']")
}

#[test]
fn earlier_requests_may_edit_any_labels_that_the_policy_does_not_keep() {
    let [approved, planned] = ["approved", "planned"].map(|key| has_label("oldObject", key));
    let by_both = format!("{KEEPS_THE_LEVEL} || ({approved} && {planned})");
    assert_eq!(lifting_pod_security(&by_both), "possible");
    assert_eq!(lifting_pod_security(&format!("({by_both}) && {}", keeps_label("approved"))), "blocked");

    let by_prefix = "oldObject.metadata.labels.exists(key, key.startsWith('unlock.example/'))";
    assert_eq!(lifting_pod_security(&format!("{KEEPS_THE_LEVEL} || {by_prefix}")), "possible");
    let keeps_all = "object.metadata.labels == oldObject.metadata.labels";
    assert_eq!(lifting_pod_security(&format!("{keeps_all} || {by_prefix}")), "blocked");
}

#[test]
fn one_edit_may_unlock_another() {
    let level = format!("({KEEPS_THE_LEVEL} || {})", has_label("oldObject", "approved"));
    let approval = format!("({} || {})", keeps_label("approved"), has_label("oldObject", "planned"));
    assert_eq!(lifting_pod_security(&format!("{level} && {approval}")), "possible");
    assert_eq!(lifting_pod_security(&format!("{level} && {approval} && {}", keeps_label("planned"))), "blocked");
}

#[test]
fn a_label_that_may_take_only_harmless_values_stays_harmless() {
    let is_strict =
        "object.metadata.labels[?'pod-security.kubernetes.io/enforce'].orValue('') in ['baseline', 'restricted']";
    assert_eq!(lifting_pod_security(&format!("{KEEPS_THE_LEVEL} || {is_strict}")), "blocked");
}

#[test]
fn a_controller_may_lose_its_protecting_label_before_it_is_rewritten() {
    let protected = merged(victim("Deployment", json!({})), json!({"metadata": {"labels": {"protected": "yes"}}}));
    let rewriting = |expression: &str| {
        let cluster = ClusterFixture::new().running(protected.clone(), "home");
        let guard = policy("guard", &["UPDATE deployments.apps"], expression);
        status(&cluster.grant(APP, "vault", &["patch deployments.apps"]).all(guard), APP, PRIZE)
    };
    let guard =
        format!("!({}) || object.spec.template == oldObject.spec.template", has_label("oldObject", "protected"));
    assert_eq!(rewriting(&guard), "possible");
    assert_eq!(rewriting(&format!("!({})", has_label("oldObject", "protected"))), "blocked");
}

#[test]
fn what_a_pods_token_claims_is_unknown() {
    let exempting = |exemption: &str| {
        let pod = workload("Pod", "shop/app", json!({"serviceAccountName": "app"}));
        shop().running(pod, "other").all(on_pods(&format!("({}) || {exemption}", no_host()))).escape()
    };
    let claim = |name| format!("request.userInfo.extra['authentication.kubernetes.io/{name}'][0]");
    assert_eq!(exempting(&format!("{} == 'other'", claim("node-name"))), "possible: host-pod");
    assert_eq!(exempting(&format!("{} != 'other'", claim("node-name"))), "possible: host-pod");
    assert_eq!(exempting(&format!("{}.startsWith('app')", claim("pod-name"))), "possible: host-pod");
    assert_eq!(exempting("'authentication.kubernetes.io/pod-uid' in request.userInfo.extra"), "open: host-pod");
    assert_eq!(exempting(&format!("{} == 'no-such-node'", claim("node-name"))), "blocked: host-pod");
    assert_eq!(exempting("'example.com/claim' in request.userInfo.extra"), "blocked: host-pod");
}

#[test]
fn a_pod_that_is_protected_from_deletion_by_its_label_may_be_relabelled() {
    let deleting = |expression: &str| {
        // The victim's pod is not to be removed by making it fail, or by taking it from its controller.
        let only_relabels = format!("object.status == oldObject.status && {}", keeps_label("app"));
        let protected = json!({"spec": {"template": {"metadata": {"labels": {"protected": "yes"}}}}});
        ClusterFixture::new()
            .agent("agent", "", &["delete pods", "patch pods/status"])
            .running(merged(victim("Deployment", json!({})), protected), "home")
            .all(policy("guard", &["DELETE pods"], expression))
            .all(policy("labels", &["UPDATE pods/status"], &only_relabels))
            .steal()
    };
    assert_eq!(
        deleting(&format!("!({})", has_label("oldObject", "protected"))),
        "possible: leave-scope evict steal-pod"
    );
    assert!(deleting("oldObject.metadata.labels.app != 'victim'").starts_with("blocked"));
}

#[test]
fn a_node_that_is_protected_from_deletion_by_its_label_may_be_relabelled() {
    let deleting = |expression: &str| {
        let only_relabels = "object.spec == oldObject.spec && !has(object.metadata.ownerReferences)";
        theft(&["delete nodes", "patch nodes"])
            .all(policy("guard", &["DELETE nodes"], expression))
            .all(policy("labels", &["UPDATE nodes"], only_relabels))
            .steal()
    };
    let is_retired = has_label("oldObject", "retired");
    let route = deleting(&is_retired);
    assert!(route.starts_with("possible") && route.contains("leave-scope"), "{route}");
    assert!(deleting(&format!("{is_retired} && request.userInfo.username == 'admin'")).starts_with("blocked"));
}

#[test]
fn a_pod_may_be_relabelled_before_it_gets_an_ephemeral_container() {
    let debugging = |rules: &[&str], expression: &str| {
        let guard = policy("guard", &["UPDATE pods/ephemeralcontainers"], expression);
        let cluster = ClusterFixture::new().running(victim("Deployment", json!({})), "home");
        cluster.grant(APP, "vault", rules).all(guard).route(APP, PRIZE)
    };
    let both = ["patch pods/ephemeralcontainers", "patch pods/status"];
    let is_named = "object.spec.ephemeralContainers.all(c, c.name.startsWith('debug-'))";
    for object in ["object", "oldObject"] {
        let is_labelled = has_label(object, "debug");
        for expression in [is_labelled.clone(), format!("{is_labelled} && {is_named}")] {
            assert_eq!(debugging(&both, &expression), "possible: leave-scope ephemeral-container", "{expression}");
            assert_eq!(debugging(&both[..1], &expression), "blocked: ephemeral-container", "{expression}");
        }
        let also_by_an_admin = format!("{is_labelled} && request.userInfo.username == 'admin'");
        assert_eq!(debugging(&both, &also_by_an_admin), "blocked: ephemeral-container");
    }
}

#[test]
fn a_node_may_be_relabelled_through_a_status_that_the_policy_does_not_watch() {
    let keeps_the_rest = "object.spec == oldObject.spec && !has(object.metadata.ownerReferences)";
    let expression = format!("{} || ({keeps_the_rest} && {})", has_label("oldObject", "open"), keeps_label("open"));
    let only_relabels = format!("object.status == oldObject.status && {keeps_the_rest}");
    let route = |watched: &[&str]| {
        theft(&["patch nodes", "patch nodes/status"])
            .all(policy("guard", watched, &expression))
            .all(policy("status", &["UPDATE nodes/status"], &only_relabels))
            .steal()
    };
    let by_status = route(&["UPDATE nodes"]);
    assert!(by_status.starts_with("possible") && by_status.contains("leave-scope"), "{by_status}");
    assert!(route(&["UPDATE nodes", "UPDATE nodes/status"]).starts_with("blocked"));
}

#[test]
fn a_pod_whose_label_a_policy_looks_up_may_be_relabelled() {
    let entering = |rules: &[&str], field: &str| {
        let call =
            json!({"urlPath": "/api/v1/namespaces/{{request.namespace}}/pods/{{request.name}}", "jmesPath": field});
        let is_protected = json!({"key": "{{ found }}", "operator": "Equals", "value": "victim*"});
        let guard = kyverno(json!({
            "match": {"any": [{"resources": {"kinds": ["Pod/exec"]}}]},
            "context": [{"name": "found", "apiCall": call}],
            "validate": {"deny": {"conditions": {"all": [is_protected]}}},
        }));
        let cluster = ClusterFixture::new().running(victim("Deployment", json!({})), "home");
        cluster.grant(APP, "vault", rules).all([guard, kyverno_hook(&["CONNECT pods/exec"], json!({}))])
    };
    let relabels = ["create pods/exec", "patch pods/status"];
    let by_label = "metadata.labels.app || ''";
    assert_eq!(entering(&relabels, by_label).route(APP, PRIZE), "possible: leave-scope exec");
    assert_eq!(entering(&["create pods/exec"], by_label).route(APP, PRIZE), "blocked: exec");
    assert_eq!(entering(&relabels, "metadata.name").route(APP, PRIZE), "blocked: exec");
    let keeps_app = policy("app", &["UPDATE pods/status"], &keeps_label("app"));
    assert_eq!(status(&entering(&relabels, by_label).all(keeps_app), APP, PRIZE), "blocked");
}

#[test]
fn kyverno_does_not_take_a_deletions_options_as_given() {
    let denying_unless = |variable: &str, value: &str| {
        let differs = json!({"key": format!("{{{{ {variable} || '' }}}}"), "operator": "NotEquals", "value": value});
        let guard = kyverno(json!({
            "match": {"any": [{"resources": {"kinds": ["Pod"], "operations": ["DELETE"]}}]},
            "validate": {"deny": {"conditions": {"all": [differs]}}},
        }));
        let cluster = theft(&["delete pods"]).all([guard, kyverno_hook(&["DELETE pods"], json!({}))]);
        status(&cluster, "node:held", PRIZE)
    };
    assert_eq!(denying_unless("request.options.propagationPolicy", "Foreground"), "possible");
    assert_eq!(denying_unless("request.object.metadata.name", "spare"), "blocked");
}

#[test]
fn rego_does_not_take_a_deletions_options_as_given() {
    let denying_unless = |exemption: &str| {
        let rego = format!("package guard\nexempt {{ {exemption} }}\nviolation[{{\"msg\": \"no\"}}] {{ not exempt }}");
        let target = json!({"target": "admission.k8s.gatekeeper.sh", "rego": rego});
        let template = json!({"spec": {"crd": {"spec": {"names": {"kind": "Guard"}}}, "targets": [target]}});
        let cluster = theft(&["delete pods"]).all([
            custom("templates.gatekeeper.sh/v1", "ConstraintTemplate", "guard", template),
            custom("constraints.gatekeeper.sh/v1beta1", "Guard", "guard", json!({"spec": {}})),
            webhook("Validating", "validation.gatekeeper.sh", &["DELETE pods"], json!({})),
        ]);
        status(&cluster, "node:held", PRIZE)
    };
    assert_eq!(denying_unless("input.review.options.gracePeriodSeconds == 0"), "possible");
    let by_text = r#"contains(json.marshal([input.review.name, input.review.options]), "Foreground")"#;
    assert_eq!(denying_unless(by_text), "possible");
    assert_eq!(denying_unless(r#"input.review.oldObject.metadata.name == "spare""#), "blocked");
}
