//! Secret values reach no database, export or message.

use base64::prelude::*;
use serde_json::{Value, json};

use super::desk::{DATABASE, Desk, error, import};
use super::samples::{list, objects, widget};

const CANARY: &str = "CANARY-SECRET-VALUE";

#[track_caller]
pub fn assert_no_canary(bytes: &[u8], place: &str) {
    let text = String::from_utf8_lossy(bytes);
    assert!(!text.contains(CANARY) && !text.contains(&BASE64_STANDARD.encode(CANARY)), "the canary is in {place}");
}

fn guises() -> Vec<Value> {
    let data = json!({"password": BASE64_STANDARD.encode(CANARY)});
    let secret = json!({"kind": "Secret", "metadata": {"name": "inner"}, "data": data});
    let copy = json!({"annotations": {"kubectl.kubernetes.io/last-applied-configuration": CANARY}});
    let containers = json!([{"name": "web", "env": [{"name": "PASSWORD", "value": CANARY}]}]);
    let spec = json!({"containers": containers, "initContainers": containers, "ephemeralContainers": containers});
    let template = json!({"template": {"metadata": copy, "spec": spec}});
    let mut guises = vec![
        json!({"kind": "Secret", "data": data, "stringData": {"password": CANARY}, "metadata": copy}),
        json!({"kind": "Secret", "metadata": {"annotations": {"openshift.io/token-secret.value": CANARY}}}),
        json!({"kind": "Secret", "data": CANARY, "stringData": [CANARY]}),
        json!({"kind": "Secret", "metadata": {"data": data}, "Data": data, "password": CANARY}),
        json!({"kind": "secret", "data": data}),
        json!({"apiVersion": "v1", "kind": "Secrets", "data": data}),
        json!({"kind": "ConfigMap", "data": {"password": CANARY}, "binaryData": data, "metadata": copy}),
        json!({"kind": "Pod", "metadata": copy, "spec": spec, "status": {"message": CANARY}}),
        json!({"kind": "Deployment", "metadata": copy, "spec": template}),
        json!({"kind": "CronJob", "spec": {"jobTemplate": {"spec": template}}}),
        json!({"kind": "Widget", "spec": template, "metadata": {"managedFields": [CANARY]}}),
        json!({"kind": "Widget", "resources": [secret, {"kind": "ConfigMap", "data": data}]}),
        json!({"kind": "Widget", "resources": {"kind": "SecretList", "items": [{"data": data}]}}),
        json!({"kind": "Widget", "json": secret.to_string(), "yaml": format!("kind: Secret\ndata:\n  a: {CANARY}")}),
        json!({"kind": "Widget", "env": {"A": CANARY}, "extraEnvVars": [{"value": CANARY}, format!("A={CANARY}")]}),
    ];
    for (index, guise) in guises.iter_mut().enumerate() {
        guise["metadata"]["name"] = format!("guise-{index}").into();
    }
    guises.push(json!({"kind": "SecretList", "items": [{"metadata": {"name": "listed"}, "data": data}]}));
    guises.push(json!({"kind": "List", "items": [{"kind": "List", "items": [secret]}]}));
    guises
}

#[test]
fn no_guise_of_a_secret_is_kept() {
    let all = [guises(), objects().into()].concat();
    let stream = |separator: &str| all.iter().map(|object| format!("{separator}{object}\n")).collect::<String>();
    for text in [list(&all), stream(""), stream("---\n")] {
        let desk = Desk::with("input", text);
        let imported = desk.import(&["input"]);
        assert_eq!(imported.objects.len(), all.len());
        for object in &imported.objects {
            assert_no_canary(object.to_string().as_bytes(), &object.to_string());
        }
        assert_no_canary(&std::fs::read(desk.path(DATABASE)).unwrap(), "the database");
        assert_no_canary(&std::fs::read(desk.path(&format!("{DATABASE}-wal"))).unwrap_or_default(), "the log");
        for format in ["table", "json"] {
            let printed = desk.run(&["scan", "input", "--format", format]).assert().success().get_output().clone();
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
fn references_labels_and_schemas_are_kept() {
    let spec = json!({
        "certificateRefs": [{"kind": "Secret", "name": "tls"}],
        "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}],
        "selector": {"env": "production"},
        "openAPIV3Schema": {"properties": {"env": {"type": "array"}, "stringData": {"type": "object"}}},
    });
    assert_eq!(import(widget(&format!("spec: {spec}"))).objects[0]["spec"], spec);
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
fn credentials_in_arguments_headers_and_annotations_are_hidden() {
    let pod = |secret: &str| {
        let args = json!([
            format!("--db-password={secret}"),
            "--apiToken",
            secret,
            format!("--dsn=postgres://app:{secret}@db/shop"),
            format!("PGPASSWORD={secret} run --client-secret '{secret}' --port 1"),
            format!("curl -H \"Authorization: {secret}\" -d '{{\"token\":\"{secret}\"}}' host"),
        ]);
        let headers = json!([{"name": "Authorization", "value": secret}, {"name": "Accept", "value": "text/plain"}]);
        let container = json!({"name": "web", "args": args, "livenessProbe": {"httpGet": {"httpHeaders": headers}}});
        let annotations = json!({"example.com/api-key": secret, "check": format!("{{\"password\": \"{secret}\"}}")});
        let metadata = json!({"name": "web", "namespace": "shop", "annotations": annotations});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}});
        let spec = json!({"adminPassword": secret, "template": pod});
        [pod, json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": spec})]
    };
    assert_eq!(import(list(&pod(CANARY))).objects, pod("<redacted>"));
}

#[test]
fn flags_and_annotations_that_only_speak_of_credentials_are_kept() {
    let args = [
        "exec kube-apiserver --authorization-mode=Node,RBAC --enable-bootstrap-token-auth=true --token-auth-file /a",
        "--use-service-account-credentials=true",
        "--tls-private-key=/etc/tls/tls.key",
        "--password=$(PASSWORD)",
        "--caSecretName=kyverno-svc.kyverno.svc.kyverno-tls-ca",
        "--imagePullSecrets=registry",
        "--policy-label=example.com/policy",
        "--use-token",
        "--namespaces=opa",
    ];
    let annotations = json!({
        "container.apparmor.security.beta.kubernetes.io/token": "unconfined",
        "cert-manager.io/inject-ca-from-secret": "shop/ca",
    });
    let metadata = json!({"name": "a", "namespace": "b", "annotations": annotations, "labels": {"password": "a"}});
    let spec = json!({"containers": [{"args": args}], "nodeSelector": {"password": "a"}});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
    assert_eq!(import(pod.to_string()).objects, [pod]);
}
