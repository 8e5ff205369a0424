//! YAML's scalars and aliases.

use serde_json::{Value, json};

use super::samples::widget;
use super::workspace::{error, import};

/// The fields as they are read. They are the parameters of a constraint, which redaction keeps.
fn read(fields: &str) -> Value {
    let head = "apiVersion: constraints.gatekeeper.sh/v1\nkind: Widget\nmetadata: {name: a}\nspec:\n  parameters:";
    let indented = fields.replace('\n', "\n    ");
    import(format!("{head}\n    {indented}\n")).objects[0]["spec"]["parameters"].take()
}

#[test]
fn scalars_are_read_as_kubectl_reads_them() {
    let fields = read(
        "spec: {a: on, b: yes, c: No, d: 'on', e: 0644, f: 1e3, g: 0x1f, h: 1.5, i: 2020-01-01, j: 1:20, 80: k, l: 1, l: 2}",
    );
    let expected = json!({
        "a": true, "b": true, "c": false, "d": "on", "e": 420, "f": 1000, "g": 31, "h": 1.5,
        "i": "2020-01-01", "j": "1:20", "80": "k", "l": 2,
    });
    assert_eq!(fields["spec"], expected);
}

#[test]
fn a_commit_hash_that_looks_like_a_huge_float_is_text() {
    let imported = import("kind: Pod\nmetadata: {name: web, labels: {commit: 123e4567}}");
    assert_eq!(imported.objects[0]["metadata"]["labels"]["commit"], "123e4567");
    assert_eq!(read("a: &a [1e999, -2E400, b]\nb: *a")["b"], json!(["1e999", "-2E400", "b"]));
}

#[test]
fn aliases_and_merge_keys_are_expanded() {
    let fields = read(&format!("a: &a {{x: 1, z: 1}}\nb: {{z: 2, <<: *a}}\nc: [{}]", "*a,".repeat(200)));
    assert_eq!(fields["b"], json!({"x": 1, "z": 2}));
    assert_eq!(fields["c"][199], json!({"x": 1, "z": 1}));
}

#[test]
fn alias_bombs_are_refused() {
    let aliases = |anchor: &str, count| format!("[{}]", format!("*{anchor},").repeat(count));
    let levels: String = (1..12).map(|n| format!("a{n}: &a{n} {}\n", aliases(&format!("a{}", n - 1), 9))).collect();
    let long = format!("a: &a {}\n", "x".repeat(100_000));
    let bombs = [
        format!("a0: &a0 x\n{levels}"),
        format!("a: &a [{}]\nb: {}", "x,".repeat(2000), aliases("a", 900)),
        format!("{long}b: {}", aliases("a", 900)),
        format!("{long}b: &b {}\nc: {}", aliases("a", 50), aliases("b", 50)),
        format!("{long}b: {{<<: {{c: {}}}}}", aliases("a", 50_000)),
        format!("{long}b: {{? {} : c}}", aliases("a", 50_000)),
    ];
    for bomb in bombs {
        let message = error("bomb.yaml", widget(&bomb));
        assert!(message.starts_with("bomb.yaml, line ") && message.contains("invalid YAML: aliases"), "{message}");
    }
}

#[test]
fn nesting_is_read_up_to_its_limit() {
    let nested = |depth| widget(&format!("spec: {}true{}", "{a: ".repeat(depth), "}".repeat(depth)));
    assert_eq!(import(nested(115)).objects[0]["spec"].pointer(&"/a".repeat(115)), Some(&json!(true)));
    assert_eq!(error("a.yaml", nested(125)), "a.yaml, line 4: invalid YAML: nested more than 120 deep");
}
