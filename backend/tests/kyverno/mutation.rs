//! Rules that change an object before it is validated.

use serde_json::{Value, json};

use super::{admit, pod, policy, said, verdicts};
use crate::objects::{container, workload};

fn subject() -> Value {
    pod(json!({"containers": [container(json!({"image": "web:latest"})), container(json!({"name": "side"}))]}))
}

fn mutated(mutate: Value, mut object: Value) -> Value {
    let answer = admit(&[policy("p", json!({"mutate": mutate}))], std::slice::from_ref(&object), &[]).remove(0);
    json_patch::patch(&mut object, &serde_json::from_value::<json_patch::Patch>(answer["patch"].clone()).unwrap())
        .unwrap();
    object
}

#[test]
fn an_overlay_merges_by_name_where_its_anchors_hold() {
    let overlay = json!({
        "metadata": {"labels": {"+(app)": "other", "+(owner)": "{{ request.namespace }}"}},
        "spec": {"containers": [{"(image)": "*:latest", "imagePullPolicy": "Always"}, {"name": "new"}], "securityContext": null},
    });
    let result = mutated(json!({"patchStrategicMerge": overlay}), subject());
    assert_eq!(result["metadata"]["labels"], json!({"app": "web", "owner": "shop"}));
    let first = container(json!({"image": "web:latest", "imagePullPolicy": "Always"}));
    assert_eq!(result["spec"], json!({"containers": [{"name": "new"}, first, container(json!({"name": "side"}))]}));
    let unmet = json!({"patchStrategicMerge": {"metadata": {"(name)": "db"}, "spec": {"hostPID": true}}});
    assert_eq!(mutated(unmet, subject()), subject());
}

#[test]
fn a_global_anchor_needs_one_item_that_meets_it() {
    let secrets = |image: &str| {
        let spec = json!({"containers": [{"<(image)": image}], "imagePullSecrets": [{"name": "pull"}]});
        mutated(json!({"patchStrategicMerge": {"spec": spec}}), subject())["spec"]["imagePullSecrets"].take()
    };
    assert_eq!(secrets("web:*"), json!([{"name": "pull"}]));
    assert_eq!(secrets("db:*"), Value::Null);
}

#[test]
fn loops_and_generated_rules_mutate_too() {
    let overlay =
        json!({"spec": {"containers": [{"name": "{{ element.name }}", "workingDir": "/{{ element.name }}"}]}});
    let each = json!({"foreach": [{"list": "request.object.spec.containers", "patchStrategicMerge": overlay}]});
    assert_eq!(mutated(each.clone(), subject())["spec"]["containers"][1]["workingDir"], "/side");
    let job = mutated(each, workload("Job", "shop/web", json!({})));
    assert_eq!(job["spec"]["template"]["spec"]["containers"][0]["workingDir"], "/main");
}

#[test]
fn a_json_patch_makes_parents_and_forgives_what_is_absent() {
    let patches = "- {op: add, path: /spec/tolerations/-, value: {key: a}}\n- {op: remove, path: /spec/absent}";
    assert_eq!(mutated(json!({"patchesJson6902": patches}), subject())["spec"]["tolerations"], json!([{"key": "a"}]));
}

#[test]
fn validation_sees_the_mutated_object() {
    let mend = policy("mend", json!({"mutate": {"patchStrategicMerge": {"spec": {"hostPID": false}}}}));
    let forbid = policy("forbid", json!({"validate": {"pattern": {"spec": {"hostPID": false}}}}));
    assert_eq!(verdicts(&[mend, forbid], &[pod(json!({"hostPID": true}))], &[]), ["allowed"]);
}

#[test]
fn a_mutation_that_is_not_evaluated_is_reported() {
    let stamp = json!({"patchStrategicMerge": {"metadata": {"labels": {"at": "{{ time_now() }}"}}}});
    let from_the_end = json!({"patchesJson6902": "- {op: add, path: /spec/tolerations/-1/key, value: a}"});
    for mutate in [stamp, from_the_end] {
        let answer = admit(&[policy("p", json!({"mutate": mutate}))], &[subject()], &[]).remove(0);
        assert!(said(&answer, "p").starts_with("unknown"), "{answer}");
    }
}
