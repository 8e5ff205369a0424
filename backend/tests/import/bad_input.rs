//! An error names the file, the place and the cause, and changes nothing that is stored.

use super::samples::{YAML, list, objects};
use super::workspace::{TempWorkspace, error};
use crate::program::{items, json, refusal};

#[test]
fn bad_json_is_explained() {
    let cases = [
        ("{\"items\": [\n{\"kind\": \"Po", "line 2: invalid JSON: EOF while parsing a string"),
        ("{\"items\": [\n{}", "line 2: invalid JSON: expected `]`, but the file ends"),
        ("{\"items\": [\n{\n\"kind\" \"Pod\"}]}", "line 3: invalid JSON: expected `:`"),
        ("{\"kind\": \"List\", \"items\": [\n{\"metadata\": {}}]}", "line 2: the object has no `kind`"),
        ("{\"kind\": \"List\", \"items\": [\n7]}", "line 2: an item of the list is not an object"),
        ("{\"kind\": \"List\", \"items\": {}}", "line 1: the list's `items` is not an array"),
        ("{\"kind\": \"Pod\"}", "line 1: Pod has no `metadata.name`"),
    ];
    for (text, cause) in cases {
        assert_eq!(error("a.json", text), format!("a.json, {cause}"));
    }
}

#[test]
fn bad_yaml_is_explained() {
    let cases = [
        (
            "kind: Pod\nmetadata:\n\tname: a",
            "line 3: invalid YAML: tabs disallowed within this context (block indentation)",
        ),
        (
            "kind: Pod\nmetadata:\n  name: {{ .Release.Name }}",
            "line 3: invalid YAML: a key is not text; if this is a template, render it first",
        ),
        (
            "apiVersion: v1\nitems:\n- kind: Node\n  metadata:\n    name: wor",
            "line 1: the list has no `kind`, so the file may be cut short",
        ),
        ("{\"kind\": \"List\"}\n---\n\nmetadata: {name: a}", "line 4: the object has no `kind`"),
        (
            "kind: Pod.\nmetadata: {name: a}",
            "line 1: the object's `kind` may have only ASCII letters, digits and hyphens",
        ),
    ];
    for (text, cause) in cases {
        assert_eq!(error("a.yaml", text), format!("a.yaml, {cause}"));
    }
}

#[test]
fn a_field_of_the_wrong_type_is_named() {
    let cases = [
        ("Pod", "spec: {hostPID: 'true'}", "`spec.hostPID`: expected a boolean, found string"),
        ("Pod", "spec: {nodeName: 7}", "`spec.nodeName`: expected a string"),
        ("Pod", "spec: {containers: [web]}", "`spec.containers[0]`: expected a map, found string"),
        ("Deployment", "spec: {replicas: '2'}", "`spec.replicas`: expected an integer, found string"),
        ("Role", "rules: [{verbs: get}]", "`rules[0].verbs`: expected a sequence, found string"),
        ("RoleBinding", "roleRef: {kind: Role}", "`roleRef`: missing field `name`"),
    ];
    for (kind, fields, cause) in cases {
        let message = error("a.yaml", format!("---\nkind: {kind}\nmetadata: {{name: a}}\n{fields}"));
        assert_eq!(message, format!("a.yaml, line 2: {kind} default/a: {cause}"));
    }
}

#[test]
fn an_input_without_objects_is_refused() {
    for text in ["", "# nothing\n", "NAME  READY\nweb   1/1\n", &list(&[])] {
        assert!(error("input", text).starts_with("input: no Kubernetes objects found"), "{text}");
    }
    assert_eq!(error("a.png", b"\x89PNG\r\n"), "a.png: the file is neither an archive nor text in UTF-8 or UTF-16");
    assert!(refusal(&mut TempWorkspace::new().run(&["scan", "absent.json"])).starts_with("error: absent.json: "));
}

#[test]
fn deep_json_is_refused() {
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let object = |kind| format!(r#"{{"kind":"{kind}","metadata":{{"name":"a"}},"spec":{{"a":{deep}}}}}"#);
    let lists = r#"{"kind":"List","metadata":{},"items":["#.repeat(5000) + &"]}".repeat(5000);
    for text in [object("Widget"), format!("[{}]", object("Widget")), format!("[{}]", object("Pod")), lists] {
        let message = error("a.json", text);
        assert!(message.starts_with("a.json, line 1: ") && message.ends_with("recursion limit exceeded"), "{message}");
    }
}

#[test]
fn a_failed_import_changes_nothing() {
    let whole = list(&objects());
    let workspace = TempWorkspace::with("good.yaml", YAML).and("cut.json", &whole[..whole.len() - 20]);
    let before = workspace.import(&["good.yaml"]);
    let rows = workspace.rows();
    assert!(refusal(&mut workspace.run(&["import", "good.yaml", "cut.json"])).contains("cut.json, line "));
    assert_eq!(workspace.rows(), rows);
    assert_eq!(items(&json(&mut workspace.run(&["snapshots"]))).len(), 1);
    assert_eq!(json(&mut workspace.run(&["scan", "--snapshot", "stored"])), before.scan);
}
