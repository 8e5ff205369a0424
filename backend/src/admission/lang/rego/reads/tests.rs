use serde_json::{Value, json};

use crate::admission::cache::reads::{Digest, Flow, Reads};
use crate::admission::lang::cel::fixtures::creation;
use crate::admission::lang::rego::fixtures::{
    change_one_text, parameters, program, random_pod, random_policy, violation,
};
use crate::admission::lang::rego::program::Program;

/// What decides whether there is a violation.
fn read_set(program: &Program) -> Reads {
    let mut reads = Reads::default();
    let input = Flow::record([("object", reads.at(&["object"])), ("parameters", Flow::constant(parameters()))]);
    program.reads(&mut reads, input, Flow::computed());
    reads
}

fn digest(reads: &Reads, pod: &Value) -> u128 {
    let mut digest = Digest::of(());
    reads.digest(&creation(pod.clone()), &mut digest);
    digest.wide()
}

fn pod(name: &str, images: [&str; 2]) -> Value {
    let container = |image| json!({"name": name, "image": image, "securityContext": {"privileged": true}});
    json!({"metadata": {"name": name}, "spec": {"containers": images.map(container)}})
}

fn tells_apart(rules: &str, one: &Value, other: &Value) -> bool {
    let reads = read_set(&program(rules, "violation"));
    digest(&reads, one) != digest(&reads, other)
}

#[test]
fn what_only_goes_into_a_message_is_not_read() {
    let deny = r#"deny[sprintf("%v: %v", [c.name, c])] { c := pods.containers[_]; c.securityContext.privileged }"#;
    for body in [
        "count(deny) > 0",
        r#"reason != ""; reason = concat(", ", deny)"#,
        "names := [c.name | c := pods.containers[_]]; count(names) >= 1",
        "deny != set() with input as input",
    ] {
        let rules = format!("{deny}\n{}", violation(body));
        assert!(!tells_apart(&rules, &pod("a", ["x", "y"]), &pod("b", ["y", "z"])), "{body}");
    }
}

#[test]
fn what_decides_the_size_or_order_of_a_set_is_read() {
    for body in [
        "count({c.image | c := pods.containers[_]}) > 1",
        "images := {c.image | c := pods.containers[_]}; count([1 | images[_]]) > 1",
        "flags := [c.securityContext.privileged | c := pods.containers[_]]; flags[1]",
    ] {
        assert!(tells_apart(&violation(body), &pod("a", ["x", "x"]), &pod("a", ["x", "y"])), "{body}");
    }
}

#[test]
fn what_decides_whether_a_rule_conflicts_is_read() {
    let rules = format!("image = c.image {{ c := input.object.spec.containers[_] }}\n{}", violation("not image"));
    assert!(tells_apart(&rules, &pod("a", ["x", "x"]), &pod("a", ["x", "y"])));
}

#[test]
fn pods_with_the_same_digest_get_the_same_verdict_from_generated_policies() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut merged = 0;
    for _ in 0..100 {
        let policy = random_policy(&mut random);
        let program = program(&policy, "violation");
        let reads = read_set(&program);
        let is_admitted =
            |pod: &Value| program.evaluate(json!({"object": pod, "parameters": parameters()})) == Ok(Some(json!([])));
        let pod = random_pod(&mut random);
        let verdict = is_admitted(&pod);
        for _ in 0..30 {
            let changed = change_one_text(&pod, &mut random);
            if changed != pod && digest(&reads, &changed) == digest(&reads, &pod) {
                merged += 1;
                assert_eq!(is_admitted(&changed), verdict, "{policy}\n{pod}\n{changed}");
            }
        }
    }
    assert!(merged > 300, "only {merged} pods shared a digest");
}
