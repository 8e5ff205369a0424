//! Policies that would take too long, or too much memory.

use serde_json::{Value, json};

use super::{check, denying, pod};
use crate::objects::merged;

const STEPS: &str = "unknown: more than 1000000 steps";
const RECURSIVE: &str = "unknown: has a variable of its own";

fn reading(expression: &str) -> Value {
    denying(format!("{{{{ {expression} }}}}").into(), "Equals", json!("x"))
}

#[test]
fn an_expression_is_stopped_before_it_grows_too_large() {
    let long = "a".repeat(4_000);
    let cases = [
        (reading(&format!("request{}", " | [@, @]".repeat(60))), STEPS),
        (reading(&format!("'{long}'{}", " | replace_all(@, 'a', @)".repeat(3))), STEPS),
        (reading(&format!("'{long}'{}", " | join(@, split(@, ''))".repeat(3))), STEPS),
        (reading(&format!("'{long}'{}", " | regex_replace_all('', @, @)".repeat(3))), STEPS),
        (reading(&format!("request{}", ".a".repeat(3_000))), "unknown: nests more than 200 deep"),
        (reading(&format!("{}`1`{}", "(".repeat(4_000), ")".repeat(4_000))), "pass"),
        (reading(&format!("{}a", "!".repeat(100_000))), "unknown: longer than 8192 bytes"),
        (reading("regex_match(join('', ['(((a{999}', '){999}', '){999}', ')']), 'a')"), "unknown: too large"),
    ];
    check(&[], pod(json!({})), &[], &cases);
}

#[test]
fn loops_wildcards_and_variables_are_bounded() {
    let hundred = format!("`{}`", json!((0..100).collect::<Vec<_>>()));
    let nested = (0..6).fold(
        json!({"pattern": {"kind": "Pod"}}),
        |body, _| json!({"foreach": [merged(body, json!({"list": hundred}))]}),
    );
    let link = |index: usize| json!({"name": format!("v{}", index + 1), "variable": {"jmesPath": format!("v{index}")}});
    let chain = merged(reading("v500"), json!({"context": (0..500).map(link).collect::<Vec<_>>()}));
    let laughs = (1..20)
        .fold("a0: &a0 [x, x]\n".to_owned(), |text, n| format!("{text}a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
    let cases = [
        (json!({"validate": nested}), STEPS),
        (chain, "unknown: nests more than 200 deep"),
        (denying("a".repeat(50_000).into(), "Equals", format!("*{}b", "a".repeat(25_000)).into()), STEPS),
        (denying(json!("-{{ request.object.metadata.annotations.own }}"), "Equals", json!("")), RECURSIVE),
        (reading("parse_yaml(request.object.metadata.annotations.laughs)"), "unknown"),
        (json!({"match": {"resources": {"annotations": {"a": "*a".repeat(1_000)}}}}), "unknown: longer than 512 bytes"),
    ];
    let annotations = json!({"own": "{{ request.object.metadata.annotations.own }}", "laughs": laughs});
    check(&[], merged(pod(json!({})), json!({"metadata": {"annotations": annotations}})), &[], &cases);
}
