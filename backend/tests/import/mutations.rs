//! Damaged input is read or refused, and never crashes the program.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::samples::{YAML, gzip, kubesplaining, list, objects, rbac_police, tar, zip, zstd};
use super::workspace::TempWorkspace;

const INSERTS: [&str; 14] =
    ["", "{", "]", "\"", ": ", "\n", "\n---\n", "- ", "&a ", "*a", "null", "\0", "é", "\nitems: [1]\n"];

fn samples() -> Vec<Vec<u8>> {
    let json = list(&objects()).into_bytes();
    let files = [("a.yaml", YAML.as_bytes()), ("b.json", &json)];
    let archives = [tar(&files), gzip(tar(&files)), zstd(tar(&files)), zip(&files)];
    let texts = [YAML, YAML, &rbac_police(), &kubesplaining().to_string()].map(Vec::from);
    [&archives[..], &texts, &[json.clone(), json.clone()]].concat()
}

/// Documents that are interpreted field by field.
fn documents() -> Vec<Value> {
    let context = json!([{"configMap": {"name": "a"}}]);
    let others = json!([
        {"apiVersion": "capsule.clastix.io/v1beta2", "kind": "Tenant", "metadata": {"name": "a"},
         "spec": {"owners": [{"kind": "User", "name": "a"}]}, "status": {"namespaces": ["a"]}},
        {"apiVersion": "kyverno.io/v1", "kind": "Policy", "metadata": {"name": "a"},
         "spec": {"rules": [{"context": context, "generate": {"kind": "Secret", "data": {"data": {}}}}]}},
        {"kind": "ConfigMap", "metadata": {"name": "aws-auth", "namespace": "kube-system"}, "data": {"mapRoles": "[]"}},
        {"kind": "Pod", "metadata": {"name": "a", "annotations": {"a": "token: b"}},
         "spec": {"containers": [{"args": ["--token", "a"], "httpHeaders": [{"name": "Cookie", "value": "a"}]}]}},
    ]);
    vec![serde_json::from_str(&rbac_police()).unwrap(), kubesplaining(), json!(objects()), others]
}

fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().enumerate().for_each(|(n, item)| pointers(item, format!("{at}/{n}"), all)),
        Value::Object(fields) => fields.iter().for_each(|(key, field)| pointers(field, format!("{at}/{key}"), all)),
        _ => {}
    }
    all.push(at);
}

fn read_or_refused(bytes: Vec<u8>) -> Result<(), TestCaseError> {
    let printed = TempWorkspace::with("input", bytes).run(&["scan", "input"]).output().unwrap();
    let message = String::from_utf8_lossy(&printed.stderr);
    let refused = printed.status.code() == Some(2) && message.starts_with("error: input");
    prop_assert!(
        !message.contains("panicked") && (printed.status.success() || refused),
        "{}: {message}",
        printed.status
    );
    Ok(())
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damaged_input_is_read_or_refused(
        mut bytes in select(samples()),
        edits in prop::collection::vec((any::<Index>(), 0..12usize, select(&INSERTS)), 1..4),
    ) {
        for (place, removed, inserted) in edits {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + removed), inserted.bytes());
        }
        read_or_refused(bytes)?;
    }

    #[test]
    fn a_value_of_any_shape_is_read_or_refused(
        mut document in select(documents()),
        place in any::<Index>(),
        value in select(vec![json!(null), json!(1), json!(""), json!("é=\"é"), json!([]), json!([7]), json!({})]),
    ) {
        let mut places = Vec::new();
        pointers(&document, String::new(), &mut places);
        *document.pointer_mut(place.get::<String>(&places)).unwrap() = value;
        read_or_refused(document.to_string().into())?;
    }
}
