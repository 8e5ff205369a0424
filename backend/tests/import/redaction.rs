//! Secret values reach no database, export or message.

use base64::prelude::*;
use serde_json::{Value, json};

use super::samples::{list, objects, widget};
use super::workspace::{DATABASE, TempWorkspace, error, import};
use crate::canaries;
use crate::program::shared;
use crate::store::query;

const CANARY: &str = "CANARY-SECRET-VALUE";

#[track_caller]
pub fn assert_no_canary(bytes: &[u8], place: &str) {
    let text = String::from_utf8_lossy(bytes);
    assert!(!text.contains(CANARY) && !text.contains(&BASE64_STANDARD.encode(CANARY)), "the canary is in {place}");
}

fn objects_with_secrets() -> Vec<Value> {
    let data = json!({"password": BASE64_STANDARD.encode(CANARY)});
    let secret = json!({"kind": "Secret", "metadata": {"name": "inner"}, "data": data});
    let copy = json!({"annotations": {"kubectl.kubernetes.io/last-applied-configuration": CANARY}});
    let containers = json!([{"name": "web", "env": [{"name": "PASSWORD", "value": CANARY}]}]);
    let spec = json!({"containers": containers, "initContainers": containers, "ephemeralContainers": containers});
    let template = json!({"template": {"metadata": copy, "spec": spec}});
    let mut objects_with_secrets = vec![
        json!({"kind": "Secret", "data": data, "stringData": {"password": CANARY}, "metadata": copy}),
        json!({"kind": "Secret", "metadata": {"annotations": {"openshift.io/token-secret.value": CANARY}}}),
        json!({"kind": "Secret", "data": CANARY, "stringData": [CANARY]}),
        json!({"kind": "Secret", "metadata": {"data": data}, "Data": data, "password": CANARY}),
        json!({"kind": "secret", "data": data}),
        json!({"apiVersion": "v1", "kind": "Secrets", "data": data}),
        json!({"kind": "ConfigMap", "data": {"password": CANARY}, "binaryData": data, "metadata": copy}),
        json!({"kind": "Pod", "metadata": copy, "spec": spec, "status": {"message": CANARY}}),
        json!({"kind": "Deployment", "metadata": copy, "spec": template}),
        json!({"apiVersion": "apps.openshift.io/v1", "kind": "DeploymentConfig", "spec": template}),
        json!({"apiVersion": "security.openshift.io/v1", "kind": "SecurityContextConstraints", "note": CANARY}),
        json!({"apiVersion": "template.openshift.io/v1", "kind": "Template", "objects": [], "parameters": [{"name": "A", "value": CANARY}]}),
        json!({"kind": "CronJob", "spec": {"jobTemplate": {"spec": template}}}),
        json!({"kind": "Widget", "spec": template, "metadata": {"managedFields": [CANARY]}}),
        json!({"kind": "Widget", "resources": [secret, {"kind": "ConfigMap", "data": data}]}),
        json!({"kind": "Widget", "resources": {"kind": "SecretList", "items": [{"data": data}]}}),
        json!({"kind": "Widget", "json": secret.to_string(), "yaml": format!("kind: Secret\ndata:\n  a: {CANARY}")}),
        json!({"kind": "Widget", "env": {"A": CANARY}, "extraEnvVars": [{"value": CANARY}, format!("A={CANARY}")]}),
    ];
    for (index, guise) in objects_with_secrets.iter_mut().enumerate() {
        guise["metadata"]["name"] = format!("guise-{index}").into();
    }
    objects_with_secrets.push(json!({"kind": "SecretList", "items": [{"metadata": {"name": "listed"}, "data": data}]}));
    objects_with_secrets.push(json!({"kind": "List", "items": [{"kind": "List", "items": [secret]}]}));
    objects_with_secrets
}

#[test]
fn a_secret_is_kept_in_none_of_its_forms() {
    let all = [objects_with_secrets(), objects().into()].concat();
    let stream = |separator: &str| all.iter().map(|object| format!("{separator}{object}\n")).collect::<String>();
    for text in [list(&all), stream(""), stream("---\n")] {
        let workspace = TempWorkspace::with("input", text);
        let imported = workspace.import(&["input"]);
        assert_eq!(imported.objects.len(), all.len());
        for object in &imported.objects {
            assert_no_canary(object.to_string().as_bytes(), &object.to_string());
        }
        assert_no_canary(&std::fs::read(workspace.path(DATABASE)).unwrap(), "the database");
        assert_no_canary(&std::fs::read(workspace.path(&format!("{DATABASE}-wal"))).unwrap_or_default(), "the log");
        for format in ["table", "json"] {
            let printed = workspace.run(&["scan", "input", "--format", format]).assert().success().get_output().clone();
            assert_no_canary(&[printed.stdout, printed.stderr].concat(), format);
        }
    }
}

#[test]
fn no_error_quotes_a_value() {
    let secret = "kind: Secret\nmetadata: {name: a}\n";
    let pod = "kind: Pod\nmetadata: {name: a}\n";
    let yaml = [
        format!("{pod}spec: {{containers: [{{env: [A={CANARY}]}}]}}"),
        format!("{pod}spec: {{containers: [{{env: 'A=\"x\", expected {CANARY} at line 1'}}]}}"),
        format!("{pod}spec: {CANARY}"),
        format!("kind: Secret\nmetadata: {{name: a, annotations: {CANARY}}}"),
        format!("{secret}data: {{a: *{CANARY}}}"),
        format!("{secret}data: {{a: !!int {CANARY}}}"),
        format!("{secret}data: {{a: \"{CANARY}"),
        format!("{secret}data:\n  a: b: {CANARY}"),
        format!("kind: List\nitems: [{CANARY}]"),
    ];
    for text in yaml {
        assert_no_canary(error("a.yaml", &text).as_bytes(), &text);
    }
    for text in [format!(r#"{{"kind":"Secret","data":{{"a":"{CANARY}"#), format!(r#"{{"data":{{"a":{CANARY}}}}}"#)] {
        assert_no_canary(error("a.json", &text).as_bytes(), &text);
    }
    assert!(!error("a.yaml", format!("{pod}spec: {{containers: [{{args: [987654]}}]}}")).contains("987654"));
}

#[test]
fn a_secret_keeps_its_keys_its_type_and_its_account() {
    let secret = |token: &str| {
        json!({
            "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token", "data": {"token": token},
            "metadata": {"name": "a", "namespace": "shop", "annotations": {"kubernetes.io/service-account.name": "ci"}},
        })
    };
    assert_eq!(import(secret(CANARY).to_string()).objects, [secret("<redacted>")]);
}

#[test]
fn an_unread_kind_keeps_only_its_shape() {
    let spec =
        |text: Value, number: Value| json!({"list": [text, {"pin": number}], "on": true, "none": null, "empty": ""});
    let imported = import(widget(&format!("spec: {}", spec(json!("a"), json!(1234)))));
    assert_eq!(imported.objects[0]["spec"], spec(json!("<redacted>"), json!("<redacted>")));
}

#[test]
fn aws_auth_is_kept_only_in_kube_system() {
    let roles = "- {rolearn: 'arn:aws:iam::1:role/ops', groups: ['system:masters']}";
    let aws_auth = |namespace| json!({"kind": "ConfigMap", "metadata": {"name": "aws-auth", "namespace": namespace}, "data": {"mapRoles": roles}});
    let imported = import(list(&[aws_auth("kube-system"), aws_auth("shop")]));
    assert_eq!(imported.objects[0]["data"]["mapRoles"], roles);
    assert_eq!(imported.objects[1]["data"]["mapRoles"], "<redacted>");
}

#[test]
fn a_command_line_keeps_only_the_flags_that_are_read() {
    let kept = |arguments: &[&str]| {
        let pod = json!({"kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [{"args": arguments}]}});
        import(pod.to_string()).objects[0]["spec"]["containers"][0]["args"].clone()
    };
    assert_eq!(
        kept(&[
            "run",
            "--namespaces",
            "opa",
            "--key",
            "a",
            "--enable-data",
            "-pa",
            "--set=a=b,default_decision=c/d,e=f"
        ]),
        json!([
            "<redacted>",
            "--namespaces",
            "opa",
            "--<redacted>",
            "<redacted>",
            "--enable-data",
            "--<redacted>",
            "--set=default_decision=c/d"
        ])
    );
    assert_eq!(
        kept(&["login a b && serve \\\n --authorization-mode=Node,RBAC --key a"]),
        json!(["<redacted> --authorization-mode=Node,RBAC --<redacted>"])
    );
}

/// Imports the inputs, and searches the database, its log and every export.
fn assert_no_canary_is_kept(workspace: &TempWorkspace, inputs: &[&str]) -> Vec<Value> {
    let imported = workspace.import(inputs);
    canaries::assert_none_in(&std::fs::read(workspace.path(DATABASE)).unwrap(), "the database");
    canaries::assert_none_in(&std::fs::read(workspace.path(&format!("{DATABASE}-wal"))).unwrap_or_default(), "the log");
    let scans = ["table", "json", "sarif", "html", "csv"].map(|format| ["scan", "--format", format]);
    for command in scans.into_iter().chain([["fix", "--format", "json"]]) {
        let printed = workspace.run(&command).args(inputs).assert().success().get_output().clone();
        canaries::assert_none_in(&[printed.stdout, printed.stderr].concat(), &command.join(" "));
    }
    imported.objects
}

#[test]
fn only_what_is_read_is_kept_in_any_order_and_on_a_second_pass() {
    let kept = assert_no_canary_is_kept(&TempWorkspace::with("input", canaries::TEXT), &["input"]);
    canaries::assert_redacted(&kept);

    let reversed: Vec<Value> = canaries::objects().into_iter().rev().collect();
    assert_eq!(import(list(&reversed)).objects, kept);
    assert_eq!(import(list(&kept)).objects, kept);
}

#[test]
fn an_upgrade_redacts_what_weaker_rules_kept_and_keeps_what_policies_read() {
    let workspace = TempWorkspace::with("input", canaries::TEXT);
    let kept = workspace.import(&["input"]).objects;
    query(
        &workspace.path(DATABASE),
        "UPDATE snapshot SET redaction_version = 1;
         UPDATE object_content SET json = replace(json, '\"password\":\"<redacted>', '\"password\":\"CanaryOld');
         UPDATE pod_spec SET json = replace(json, '<redacted>', 'CanaryOld')",
    );
    assert!(workspace.rows().iter().any(|(json, _)| json.contains("CanaryOld")));
    workspace.run(&["snapshots"]).assert().success();
    let upgraded: Vec<Value> = workspace.rows().iter().map(|(json, _)| serde_json::from_str(json).unwrap()).collect();
    assert_eq!(upgraded, kept);
}

#[test]
fn a_later_input_or_a_plan_neither_loses_a_value_that_is_read_nor_adds_one_that_is_not() {
    let mut live = canaries::objects();
    live.iter_mut().for_each(|object| object["metadata"]["uid"] = "live".into());
    let target = json!({"apiVersion": "v1", "kind": "Namespace", "name": "shop"});
    let patch = json!([{"op": "add", "path": "/metadata/annotations/new", "value": "CanaryInPlan"}]);
    let plan = json!({"apiVersion": "kubereach/v1", "kind": "Patch", "metadata": {"name": "a"}, "target": target, "patch": patch});
    let workspace =
        TempWorkspace::with("live", list(&live)).and("manifests", canaries::TEXT).and("plan", plan.to_string());
    let imported = workspace.import(&["live", "manifests", "plan"]);
    assert_eq!(imported.named("shop")["metadata"]["annotations"]["new"], "<redacted>");
    canaries::assert_redacted(&imported.objects);
}

#[test]
#[ignore = "needs the shared corpus"]
fn nothing_that_the_corpus_plants_is_kept() {
    let workspace = TempWorkspace::with("canaries", list(&canaries::generated()));
    assert_no_canary_is_kept(&workspace, &[&shared("scenarios/base"), "canaries"]);
}
