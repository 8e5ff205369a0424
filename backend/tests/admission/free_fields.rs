//! A denial is proved only if it holds for every field that the attacker is free to set.

use super::prelude::*;

fn exempting(exemption: &str) -> ClusterFixture {
    shop().all(on_pods(&format!("{exemption} || ({})", no_host())))
}

#[test]
fn an_exemption_by_a_field_that_the_attack_does_not_use_is_found() {
    let container = "object.spec.containers[0]";
    let cases = [
        ("has(object.metadata.ownerReferences)", "/metadata/ownerReferences/0/kind", "Owner"),
        ("object.metadata.ownerReferences[0].kind == 'Job'", "/metadata/ownerReferences/0/kind", "Job"),
        ("object.metadata.ownerReferences.exists(o, o.name == 'ci')", "/metadata/ownerReferences/0/name", "ci"),
        ("'example.com/keep' in object.metadata.finalizers", "/metadata/finalizers/0", "example.com/keep"),
        ("object.metadata.generateName == 'debug-'", "/metadata/generateName", "debug-"),
        ("object.spec.hostname == 'debug'", "/spec/hostname", "debug"),
        ("object.spec.tolerations.exists(t, t.key == 'infra')", "/spec/tolerations/0/key", "infra"),
        (&format!("{container}.name == 'agent'"), "/spec/containers/0/name", "agent"),
        (
            "object.spec.containers.all(c, c.env.exists(e, e.name == 'DEBUG' && e.value == 'on'))",
            "/spec/containers/0/env/0/value",
            "on",
        ),
    ];
    for (exemption, pointer, value) in cases {
        let step = exempting(exemption).last_step(APP, "node:home");
        assert_eq!(step["status"], "open", "{exemption}");
        assert_eq!(step["requests"][0]["body"].pointer(pointer).unwrap(), value, "{exemption}");
    }
}

#[test]
fn an_exemption_is_chosen_so_that_other_policies_admit_it_too() {
    let every_image = |test: &str| format!("object.spec.containers.all(c, c.image.{test})");
    let tagged = policy("tagged", &["CREATE pods"], &every_image("matches(':[0-9]+$')"));
    let fixture = shop().all(on_pods(&every_image("startsWith('registry.corp/')"))).all(tagged);
    assert_eq!(fixture.escape(), "open: host-pod");
}

#[test]
fn an_exemption_by_the_clients_options_is_no_proof() {
    for (exemption, field) in [
        ("request.options.fieldManager == 'helm'", "request.options.fieldManager"),
        ("object.metadata.managedFields.exists(f, f.manager == 'helm')", "metadata.managedFields"),
    ] {
        let step = exempting(exemption).last_step(APP, "node:home");
        assert_eq!(step["status"], "possible", "{exemption}");
        assert!(step["guards"][0]["message"].as_str().unwrap().contains(field), "{step}");
    }
    assert_eq!(exempting("request.dryRun").escape(), "blocked: host-pod");
}

#[test]
fn an_exemption_by_a_value_that_no_label_can_have_is_none() {
    let ending = |map| exempting(&format!("object.metadata.{map}.owner.endsWith('@example.com')")).escape();
    assert_eq!(ending("labels"), "blocked: host-pod");
    assert_eq!(ending("annotations"), "open: host-pod");
}

fn status_of_theft(rules: &[&str], requests: &str, expression: &str) -> Value {
    let fixture = theft(rules).all(policy("guard", &[requests], expression));
    fixture.paths("node:held", "sa:vault/prize")["status"].take()
}

#[test]
fn an_update_may_change_any_field_that_is_not_immutable() {
    let status = |expression| status_of_theft(&["patch nodes"], "UPDATE nodes", expression);
    for exemption in [
        "has(object.metadata.finalizers)",
        "object.spec.?providerID.orValue('') == 'aws://i-1'",
        "object.spec.?unschedulable.orValue(false)",
    ] {
        assert_ne!(status(exemption), "blocked", "{exemption}");
    }
    assert_eq!(status("object.metadata.name == 'spare'"), "blocked");
}

#[test]
fn a_label_that_protects_an_object_is_removed_first_unless_it_is_protected_too() {
    let is_unlabelled = "!('kubernetes.io/os' in oldObject.metadata.labels)";
    let keeps_the_rest = "object.spec == oldObject.spec && !has(object.metadata.ownerReferences)";
    let guarded = |expression: &str| theft(&["patch nodes"]).all(policy("guard", &["UPDATE nodes"], expression));
    let paths = guarded(&format!("{is_unlabelled} || ({keeps_the_rest})")).paths("node:held", "sa:vault/prize");
    assert_eq!(paths["status"], "open");
    let step =
        items(&paths["paths"][0]["steps"]).iter().find(|step| step["guards"][0]["verdict"] == "allowed").unwrap();
    assert_eq!(step["requests"][0]["body"]["metadata"]["labels"], json!({"kubernetes.io/os": null}));
    assert_eq!(items(&step["requests"]).len(), 2);

    let keeps_all = format!("{keeps_the_rest} && object.metadata.labels == oldObject.metadata.labels");
    assert!(guarded(&format!("{is_unlabelled} || ({keeps_all})")).steal().starts_with("blocked"));
}

#[test]
fn a_deletion_is_free_only_in_its_options() {
    let status = |expression| status_of_theft(&["delete nodes"], "DELETE nodes", expression);
    assert_eq!(status("request.options.?propagationPolicy.orValue('') == 'Foreground'"), "possible");
    assert_eq!(status("oldObject.metadata.name == 'spare'"), "blocked");
}
