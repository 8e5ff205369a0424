//! The ways round a policy are steps of the path.

use super::prelude::*;

const GROUP: &str = "admissionregistration.k8s.io";

fn by_kyverno(change: Value) -> ClusterFixture {
    shop().with(kyverno_baseline()).with(kyverno_hook(&["CREATE pods"], change))
}

#[test]
fn a_policy_or_its_binding_is_deleted_or_edited() {
    for resource in ["validatingadmissionpolicies", "validatingadmissionpolicybindings"] {
        let may = |verb: &str, name: &str| {
            shop().all(on_pods(&no_host())).grant(APP, "", &[format!("{verb} {resource}.{GROUP} {name}").trim()])
        };
        for (verb, name) in [("delete", "guard"), ("deletecollection", ""), ("patch", ""), ("update", "guard")] {
            assert_eq!(may(verb, name).escape(), "open: remove-policy host-pod", "{verb} {resource}");
        }
        assert_eq!(may("delete", "another").escape(), "blocked: host-pod");
        assert_eq!(may("delete", "").last_step(APP, "node:home")["guards"][0]["verdict"], "removed");
    }
}

#[test]
fn each_of_two_policies_must_be_removed() {
    let both = || shop().all(on_pods(&no_host())).all(policy("second", &["CREATE pods"], &no_host()));
    let deleting =
        |names: &str| both().grant(APP, "", &[&format!("delete validatingadmissionpolicies.{GROUP} {names}")]).escape();
    assert_eq!(deleting("guard"), "blocked: remove-policy host-pod");
    assert_eq!(deleting("guard second"), "open: remove-policy remove-policy host-pod");
}

#[test]
fn a_removal_is_itself_put_to_the_guards() {
    let protected = policy("protect", &["DELETE clusterpolicies.kyverno.io"], "false");
    let fixture = by_kyverno(json!({})).grant(APP, "", &["delete clusterpolicies.kyverno.io"]);
    assert_eq!(fixture.escape(), "open: remove-policy host-pod");
    let fixture = fixture.all(protected);
    assert_eq!(fixture.escape(), "blocked: host-pod");
    let fixture = fixture.grant(APP, "", &[&format!("delete validatingadmissionpolicies.{GROUP}")]);
    assert_eq!(fixture.escape(), "open: remove-policy remove-policy host-pod");
}

#[test]
fn deleting_a_webhook_settles_it_unless_kyverno_writes_it_again() {
    let deletes = format!("delete validatingwebhookconfigurations.{GROUP}");
    let unknown = shop().with(webhook("Validating", "guard.example", &["* *.*"], json!({})));
    assert_eq!(unknown.grant(APP, "", &[&deletes]).escape(), "open: remove-policy host-pod");
    assert_eq!(by_kyverno(json!({})).grant(APP, "", &[&deletes]).escape(), "possible: remove-policy host-pod");
}

#[test]
fn a_namespace_is_relabelled_out_of_scope_but_cannot_change_its_name() {
    let selecting = |selector: Value| {
        let guard = within(on_pods(&no_host()), json!({"namespaceSelector": selector}));
        let labelled = labelled("Namespace", "shop", json!({"guarded": "yes"}));
        shop().with(labelled).all(guard).grant(APP, "shop", &["patch namespaces"]).escape()
    };
    assert_eq!(selecting(json!({"matchLabels": {"guarded": "yes"}})), "open: leave-scope host-pod");
    let unless = |key: &str| json!({"matchExpressions": [{"key": key, "operator": "NotIn", "values": ["spared"]}]});
    assert_eq!(selecting(unless("tier")), "open: leave-scope host-pod");
    assert_eq!(selecting(unless("kubernetes.io/metadata.name")), "blocked: host-pod");
}

#[test]
fn gatekeeper_guards_its_own_label_but_not_through_the_status() {
    let ignore = json!({"namespaceSelector": {"matchExpressions": [{"key": "admission.gatekeeper.sh/ignore", "operator": "DoesNotExist"}]}});
    let second = webhook("Validating", "check-ignore-label.gatekeeper.sh", &["CREATE,UPDATE namespaces"], json!({}));
    let second = merged(second, json!({"metadata": {"name": "second"}}));
    let may = |rule| {
        shop()
            .all(within(on_pods(&no_host()), ignore.clone()))
            .with(second.clone())
            .grant(APP, "shop", &[rule])
            .escape()
    };
    assert_eq!(may("patch namespaces"), "blocked: host-pod");
    assert_eq!(may("patch namespaces/status"), "open: leave-scope host-pod");
}

#[test]
fn a_guard_that_fails_open_is_marked_and_can_be_taken_down() {
    let served = |policy: &str, change: Value| {
        let [service, workload] = server();
        let workload = merged(workload, json!({"spec": {"template": {"spec": change}}}));
        by_kyverno(json!({"failurePolicy": policy})).with(service).running(workload, "other")
    };
    let critical = || json!({"priorityClassName": "system-node-critical"});
    assert_eq!(served("Ignore", json!({})).escape(), "possible: disable-webhook host-pod");
    let step = served("Ignore", critical()).last_step(APP, "node:home");
    assert_eq!([&step["status"], &step["guards"][0]["failsOpen"]], [&json!("blocked"), &json!(true)]);
    let deleting = |policy| served(policy, critical()).grant(APP, "hooks", &["delete pods"]).escape();
    assert_eq!(deleting("Ignore"), "possible: disable-webhook host-pod");
    assert_eq!(deleting("Fail"), "blocked: host-pod");
    let inside = served("Fail", json!({})).grant(APP, "hooks", &["create pods/exec"]);
    assert_eq!(inside.escape(), "possible: exec disable-webhook host-pod");
}
