//! Rego, where regorus alone would differ from OPA or where the rewriting could go wrong.

use serde_json::{Value, json};

use super::{admit, constrained, pod, said};
use crate::objects::container;

/// What each module's `violation` says of the pod.
pub fn results(modules: &[String], pod: Value) -> Vec<String> {
    let name = |index: usize| format!("m{index}");
    let cluster = modules.iter().enumerate().flat_map(|(index, text)| {
        constrained(&name(index), json!({"rego": format!("package {}\n{text}", name(index))}), json!({}))
    });
    let answer = &admit(&cluster.collect::<Vec<_>>(), &[pod], &[])[0];
    (0..modules.len()).map(|index| said(answer, &name(index))).collect()
}

pub fn violated_if(body: &str) -> String {
    format!(
        "import future.keywords\nviolation[{{\"msg\": \"found\"}}] {{\n  pod := input.review.object\n  {body}\n}}\n"
    )
}

fn sample() -> Value {
    let containers = [container(json!({})), container(json!({"name": "side"}))];
    pod("shop/web", json!({"hostPID": true, "containers": containers}))
}

/// Each body, and whether it holds.
const BODIES: &[(&str, bool)] = &[
    // An undefined operand under `not` fails the body, except directly beside `==`.
    ("not startswith(pod.nothing, \"a\")", false),
    ("not is_small(pod.nothing)", false),
    ("not is_small(undefined_rule)", false),
    ("not is_small([pod.nothing])", false),
    ("not pod.nothing in {1}", false),
    ("not 1 in pod.nothing", false),
    ("not pod.spec[pod.nothing]", false),
    ("not pod.nothing != 1", false),
    ("not count(pod.nothing) == 0", false),
    ("not pod.nothing + 1 > 0", false),
    ("not is_small(input.nothing) with input as {}", false),
    ("[1 | not is_small(pod.nothing)] != []", false),
    ("not pod.nothing == 1", true),
    ("not pod.nothing = 1", true),
    ("not pod.nothing.deeper", true),
    ("not undefined_rule", true),
    ("not is_small(count(pod.spec.containers))", true),
    ("not is_small(input.n) with input as {\"n\": 7}", true),
    ("c := pod.spec.containers[_]; not startswith(c.name, \"m\")", true),
    ("not startswith(1 + count(pod.kind) == 4, \"a\")", true),
    ("found := pod.nothing in [1]; found == false", false),
    // Layouts and operators
    ("n := count(pod.kind)\n  (n + 1) * 2 == 8", true),
    ("chained == {1, 2, 3}", true),
    ("[sign(1), sign(0), sign(-1)] == [\"up\", \"flat\", \"down\"]", true),
    ("({1, 2} | {3}) - ({1} & {1, 2}) == {2, 3}; 7 / 2 == 3.5; 7 % 2 == 1", true),
    ("[a, {\"k\": b}] = [1, {\"k\": pod.kind}]; a == 1; b == \"Pod\"", true),
    ("split(\"a/b\", \"/\", [_, last]); last == \"b\"", true),
    ("walk(pod, [[\"spec\", \"hostPID\"], true])", true),
    ("every c in pod.spec.containers { endswith(c.image, \"main\") }", true),
    ("some i, c in pod.spec.containers; i == 1; 1, c in pod.spec.containers", true),
    ("by_name.side.name == \"side\"; {n: 1 | by_name[n]} == {\"main\": 1, \"side\": 1}", true),
    ("print(pod.nothing); `a\\b` == \"a\\\\b\"", true),
    // Built-in functions
    ("re_match(`^\\w{1,253}$`, pod.kind); any([false, true]); all([]); cast_array({1}) == [1]", true),
    ("regex.match(`^\\w$`, \"é\")", false),
    ("is_string(sprintf(\"%v and %v\", [1])); is_string(sprintf(\"%-5s\", [\"a\", \"b\"]))", true),
    ("to_number(pod.kind)", false),
    ("not to_number(\"many\")", true),
    ("pod.kind * 2", false),
    ("json.unmarshal(`{\"a\": [1]}`).a[0] == yaml.unmarshal(\"a: 1\").a; units.parse_bytes(\"1Ki\") == 1024", true),
];

const RULES: &str = r#"
is_small(n) { n < 2 }
undefined_rule = 1 { false }
chained[n] { n := 1 } { n := 2 } {
  n := 3
}
sign(n) = "up" { n > 0 } else = "down" { n < 0 } else = "flat"
by_name[c.name] = c { c := input.review.object.spec.containers[_] }
"#;

#[test]
fn bodies_hold_as_in_opa() {
    let modules: Vec<String> = BODIES.iter().map(|(body, _)| violated_if(body) + RULES).collect();
    let wrong = BODIES.iter().zip(results(&modules, sample())).filter_map(|((body, holds), said)| {
        (said != if *holds { "fail: found" } else { "pass: " }).then(|| format!("{body}\n  {said}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>().join("\n"), "");
}

#[test]
fn each_module_may_be_v0_or_v1() {
    let modules = [
        "violation[{\"msg\": \"old\"}] { contains([1], 1) }\ncontains(list, item) { list[_] = item }",
        "violation contains {\"msg\": \"new\"} if input.review.object.spec.hostPID",
        "import rego.v1\r\n\r\nviolation contains {\"msg\": m} if {\r\n\tsome m in {\"imported\"}\r\n}\r\n",
        "violation[{\"msg\": \"broken\"}] {",
    ];
    let results = results(&modules.map(str::to_owned), sample());
    assert_eq!(results[..3], ["fail: old", "fail: new", "fail: imported"]);
    assert!(results[3].starts_with("unknown: the Rego of its template cannot be run"), "{}", results[3]);
}

#[test]
fn what_is_not_known_decides_nothing() {
    let cases = [
        ("input.review.userInfo.username != \"root\"", "who sends the request"),
        ("not \"ops\" in input.review.userInfo.groups", "who sends the request"),
        ("some group in input.review.userInfo.groups; group == \"ops\"", "who sends the request"),
        ("not http.send({\"method\": \"get\", \"url\": \"http://opa.invalid\"})", "`http.send`"),
        ("time.now_ns() > 0", "`time.now_ns`"),
        ("rand.intn(\"seed\", 2) == 0", "`rand.intn`"),
        ("not opa.runtime()", "opa.runtime"),
    ];
    let modules: Vec<String> = cases.iter().map(|(body, _)| violated_if(body)).collect();
    for ((body, cause), said) in cases.iter().zip(results(&modules, sample())) {
        assert!(said.starts_with("unknown") && said.contains(cause), "{body}: {said}");
    }
}
