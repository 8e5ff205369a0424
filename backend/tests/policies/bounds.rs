//! A hostile policy gives `unknown` with its cause, and neither a crash nor a stall.

use serde_json::{Value, json};

use super::rego::{results, violated_if};
use super::{admit, pod, policy, policy_binding, said};

fn chain(length: usize, link: impl Fn(usize) -> String, separator: &str) -> String {
    (0..length).map(link).collect::<Vec<_>>().join(separator)
}

fn assert_unknown(causes: impl Iterator<Item = &'static str>, results: Vec<String>) {
    let wrong = causes
        .zip(results)
        .enumerate()
        .filter(|(_, (cause, said))| !(said.starts_with("unknown") && said.contains(cause)));
    assert_eq!(wrong.map(|wrong| format!("{wrong:.300?}")).collect::<Vec<_>>().join("\n"), "");
}

#[test]
fn hostile_cel_is_stopped() {
    let alone = |expression: String| (expression, json!([]));
    let growing = |first: &str, next: &str, length: usize| {
        let link = |index: usize| {
            let expression =
                if index == 0 { first.to_owned() } else { next.replace('$', &format!("variables.v{}", index - 1)) };
            json!({"name": format!("v{index}"), "expression": expression})
        };
        (format!("variables.v{0} == variables.v{0}", length - 1), (0..length).map(link).collect::<Value>())
    };
    let cases = [
        (alone(format!("{}true{}", chain(9, |_| "lists.range(10).all(n, ".to_owned(), ""), ")".repeat(9))), "steps"),
        (alone("lists.range(9000000000000).size() > 0".to_owned()), "steps"),
        (alone("lists.range(20000).distinct().size() > 0".to_owned()), "steps"),
        (alone("lists.range(9000).all(n, !'a'.matches('b' + string(n)))".to_owned()), "steps"),
        (alone("'a'.matches('((a{999}){999}){999}')".to_owned()), "too large"),
        (growing("'text'", "$ + $", 60), "steps"),
        (growing("[1]", "[$, $]", 60), "steps"),
        (growing("'aaaaaaaaaa'", "$.replace('a', $)", 9), "steps"),
        (growing("1", "[$]", 300), "deep"),
        (growing("variables.v0", "$", 1), "deep"),
        (alone(format!("{}true{}", "(".repeat(500), ")".repeat(500))), "does not parse"),
        (alone(format!("'{}' == ''", "a".repeat(30_000))), "longer than"),
    ];
    let name = |index: usize| format!("p{index}");
    let cluster = cases.iter().enumerate().flat_map(|(index, ((expression, variables), _))| {
        [policy(&name(index), expression, json!({"variables": variables})), policy_binding(&name(index), json!({}))]
    });
    let answer = &admit(&cluster.collect::<Vec<_>>(), &[pod("shop/web", json!({}))], &[])[0];
    assert_unknown(
        cases.iter().map(|(_, cause)| *cause),
        (0..cases.len()).map(|index| said(answer, &name(index))).collect(),
    );
}

#[test]
fn hostile_rego_is_stopped() {
    let growing = |first: &str, next: &str| {
        let links = chain(60, |index| format!("v{} {}", index + 1, next.replace('$', &format!("v{index}"))), "; ");
        violated_if(&format!("v0 := {first}; {links}; v60"))
    };
    let backwards =
        chain(60, |index| format!("a{0} = [a{1}, a{1}]; b{0} = [b{1}, b{1}]", 60 - index, 59 - index), "; ");
    let calls =
        chain(8, |level| format!("f{level}(x) {{ {} }}", chain(30, |_| format!("f{}(x)", level + 1), "; ")), "\n");
    let deep = chain(200, |level| format!("r{level} := r{}", level + 1), "\n");
    let copies = chain(60, |index| format!(r#"{{"op": "copy", "from": "", "path": "/{index}"}}"#), ", ");
    let cases = [
        (violated_if("count(numbers.range(1, 9000000000000)) > 0"), "steps"),
        (violated_if("r := numbers.range(1, 9000); count([r | r[_]; r[_]; r[_]]) > 0"), "steps"),
        (violated_if("r := numbers.range(1, 9000); some a in r; some b in r; some c in r; c < 0"), "steps"),
        (violated_if("r := numbers.range(1, 9000); r[a]; r[b].missing"), "steps"),
        (violated_if("f0(1)") + &calls + "\nf8(_) { count(numbers.range(1, 500)) }", "steps"),
        (growing("\"text\"", ":= concat(\"\", [$, $])"), "steps"),
        (growing("\"aaaa\"", ":= replace($, \"a\", $)"), "steps"),
        (growing("\"text\"", ":= sprintf(\"%[1]s%[1]s%[1]s\", [$])"), "steps"),
        (growing("1", ":= [$, $]"), "steps"),
        (growing("1", "= {\"a\": $, \"b\": $}"), "steps"),
        (violated_if(&format!("a60 = b60; {backwards}; a0 = 1; b0 = 1")), "steps"),
        (growing("7", ":= $ * $"), "too large"),
        (violated_if("bits.lsh(1, 90000000000) > 0"), "steps"),
        (violated_if("to_number(\"1e999999999\") > 0"), "steps"),
        (violated_if("0e999999999 > 0"), "too large"),
        (violated_if(&format!("json.patch({{}}, [{copies}])")), "steps"),
        (violated_if("net.cidr_expand(\"::/0\")"), "not evaluated"),
        (violated_if("r0") + &deep + "\nr200 := true", "nesting"),
        (violated_if("again(1)") + "again(x) { again(x) }", "nesting"),
        (violated_if(&format!("{}1{}", "[".repeat(500), "]".repeat(500))), "deep"),
        (violated_if(&chain(4000, |index| format!("v{index} = v{}", index + 1), "; ")), "too many variables"),
        (chain(3000, |index| format!("import data.lib.n{index}"), "\n"), "imports"),
        (violated_if("true") + "kubereach__step(_) = true", "reserved"),
    ];
    let modules: Vec<String> = cases.iter().map(|(module, _)| module.clone()).collect();
    assert_unknown(cases.iter().map(|(_, cause)| *cause), results(&modules, pod("shop/web", json!({}))));
}
