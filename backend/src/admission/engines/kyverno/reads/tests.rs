use std::hash::Hash;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::admission::cache::reads::{Digest, Reads};
use crate::admission::engines::kyverno::fixtures::{Setup, library_cases};
use crate::admission::lang::bounds::with_large_stack;
use crate::admission::lang::step_budget;
use crate::admission::policy::{Applies, Part};
use crate::admission::request::admission_request::{AdmissionRequest, UserInfo};

const BASELINE: &str = "validate: {podSecurity: {level: baseline}}";

fn read_set(setup: &Setup, parts: &[Part]) -> Reads {
    let mut reads = Reads::default();
    reads.wants_patch = true;
    for policy in &setup.policies {
        for &part in parts {
            policy.reads(part, &mut reads);
        }
    }
    reads
}

fn digest(reads: &Reads, request: &AdmissionRequest) -> u128 {
    let mut digest = Digest::of(&request.target);
    reads.digest(request, &mut digest);
    digest.wide()
}

/// The names of the changes to a pod's creation that the rule's read set shows.
fn visible_changes(rule: &str) -> Vec<&'static str> {
    let setup = Setup::rule(rule);
    let container = json!({"name": "a", "image": "a", "securityContext": {"runAsGroup": 1}});
    let metadata = json!({"name": "a", "namespace": "shop", "annotations": {"note": "a"}});
    let spec = json!({"nodeName": "a", "containers": [container]});
    let request = setup.creation(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
    let with = |pointer: &str, value: Value| {
        let mut changed = request.clone();
        *Arc::make_mut(&mut changed.object).pointer_mut(pointer).unwrap() = value;
        changed
    };
    let caller = Some(UserInfo { username: "system:serviceaccount:a:b".to_owned(), ..UserInfo::stranger() });
    let changes = [
        ("caller", AdmissionRequest { caller, ..request.clone() }),
        ("namespace", AdmissionRequest { namespace: "other".to_owned(), ..request.clone() }),
        ("namespace labels", AdmissionRequest { namespace_object: json!({"a": 1}).into(), ..request.clone() }),
        ("name", with("/metadata/name", "b".into())),
        ("annotation", with("/metadata/annotations/note", "b".into())),
        ("node", with("/spec/nodeName", "b".into())),
        ("image", with("/spec/containers/0/image", "b".into())),
        ("group", with("/spec/containers/0/securityContext/runAsGroup", 2.into())),
    ];
    let reads = read_set(&setup, &[Part::Validation, Part::Mutation]);
    let visible = changes.into_iter().filter(|(_, changed)| digest(&reads, changed) != digest(&reads, &request));
    visible.map(|(name, _)| name).collect()
}

fn deny(key: &str) -> String {
    let condition = json!({"key": key, "operator": "Equals", "value": "b"});
    format!("validate: {{deny: {{conditions: [{condition}]}}}}")
}

#[test]
fn what_kyverno_derives_from_the_request_is_noted() {
    assert_eq!(visible_changes(&deny("{{ serviceAccountName }}")), ["caller"]);
    assert_eq!(visible_changes(&deny("{{ request.clusterRoles[0] }}")), ["caller", "namespace"]);
    assert_eq!(visible_changes(&deny("{{ images.containers.a.name }}")), ["image"]);
    let call = "context: [{name: own, apiCall: {urlPath: '/api/v1/namespaces/{{ request.namespace }}'}}]";
    assert_eq!(visible_changes(&format!("{call}\n{}", deny("{{ own.a }}"))), ["namespace", "namespace labels"]);
    let listing = "context: [{name: all, apiCall: {urlPath: /api/v1/nodes}}]";
    assert!(visible_changes(&format!("{listing}\n{}", deny("{{ length(all.items) }}"))).is_empty());
}

#[test]
fn what_only_a_message_reads_is_not_noted() {
    let rule = "context: [{name: who, variable: {jmesPath: to_upper(request.userInfo.username)}}]\n\
        validate: {message: '{{ who }} on {{ request.object.spec.nodeName }}', deny: {}}";
    assert!(visible_changes(rule).is_empty());
}

#[test]
fn a_variable_within_another_reads_everything_unless_it_is_an_identifier() {
    assert_eq!(visible_changes(&deny("{{ to_upper('{{ request.object.metadata.name }}') }}")), ["name"]);
    let by_key = deny("{{ request.object.metadata.annotations.\"{{ request.namespace }}\" }}");
    assert_eq!(visible_changes(&by_key), ["namespace", "annotation"]);
    assert_eq!(visible_changes(&deny("{{ to_upper('{{ request.object.metadata.annotations.note }}') }}")).len(), 8);
    let label =
        |default| format!("{{{{ to_upper('{{{{ request.object.metadata.labels.\"a.io/b\" || {default} }}}}') }}}}");
    assert!(visible_changes(&deny(&label("'none'"))).is_empty());
    assert_eq!(visible_changes(&deny(&label("request.object.metadata.annotations.note"))).len(), 8);
    assert_eq!(visible_changes(&deny("{{ request.{{ request.namespace }} }}")).len(), 8);
}

#[test]
fn pod_security_reads_only_the_fields_of_the_standards() {
    assert!(visible_changes(BASELINE).is_empty());
    let excluding = "validate: {podSecurity: {level: baseline, exclude: [{controlName: Capabilities, images: [a]}]}}";
    assert_eq!(visible_changes(excluding), ["annotation", "image"]);
}

#[test]
fn a_json_patch_reads_the_object_and_its_own_variables() {
    let patch = "mutate: {patchesJson6902: '[{op: add, path: /spec/a, value: \"{{ request.namespace }}\"}]'}";
    assert_eq!(visible_changes(patch), ["namespace", "name", "annotation", "node", "image", "group"]);
}

#[test]
fn an_evaluation_reports_its_steps() {
    let setup = Setup::rule(BASELINE);
    let request = setup.creation(json!({"apiVersion": "v1", "kind": "Pod", "spec": {}}));
    assert!(step_budget::count(|| setup.policies[0].validate(setup.rbac(), &request)).1 > 0);
}

/// The object with one of its values removed or changed, in each way that there is.
fn variants(value: &Value) -> Vec<Value> {
    let mut found = Vec::new();
    match value {
        Value::Object(fields) => {
            for (key, field) in fields.iter().filter(|(key, _)| !matches!(key.as_str(), "apiVersion" | "kind")) {
                let mut without = fields.clone();
                without.remove(key);
                found.push(without.clone().into());
                for variant in variants(field) {
                    without.insert(key.clone(), variant);
                    found.push(without.clone().into());
                }
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                for variant in variants(item) {
                    found.push([&items[..index], &[variant], &items[index + 1..]].concat().into());
                }
            }
        }
        Value::String(text) => found.push(format!("x{text}").into()),
        Value::Bool(truth) => found.push((!truth).into()),
        _ => found.push(7.into()),
    }
    found
}

#[test]
#[ignore = "needs the shared corpus"]
fn requests_with_the_same_digest_get_the_same_results() {
    let mut wrong = Vec::new();
    let mut compared = 0;
    for (file, setup, objects) in library_cases() {
        let reads = with_large_stack(|| read_set(&setup, &[Part::Matching, Part::Validation]));
        let results = |request: &AdmissionRequest| {
            let mut results = Digest::of(());
            for policy in &setup.policies {
                matches!(policy.applies(setup.rbac(), request), Applies::Rules(_)).hash(&mut results);
                for result in with_large_stack(|| policy.validate(setup.rbac(), request)) {
                    (result.rule, result.enforced, result.status).hash(&mut results);
                }
            }
            results.wide()
        };
        for object in objects {
            let request = setup.creation(object);
            let expected = results(&request);
            for variant in variants(&request.object) {
                let changed = AdmissionRequest { object: variant.into(), ..request.clone() };
                if digest(&reads, &changed) == digest(&reads, &request) {
                    compared += 1;
                    if results(&changed) != expected {
                        wrong.push(format!("{file}: {}", json_patch::diff(&request.object, &changed.object)));
                    }
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong.join("\n"));
    assert!(compared > 10_000, "only {compared} requests are compared");
}
