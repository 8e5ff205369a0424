//! `can-i` and `who-can`.

use serde_json::{Value, json};

use crate::fixture::ClusterFixture;
use crate::objects::{binding, merged, object, role};
use crate::program::{self, items, output, refusal};

fn allows(fixture: &ClusterFixture, question: &str) -> bool {
    let asked = fixture.command("can-i", &question.split(' ').collect::<Vec<_>>()).output().unwrap();
    let answer = String::from_utf8(asked.stdout).unwrap();
    match asked.status.code() {
        Some(0) if answer.starts_with("yes\n") => true,
        Some(1) if answer.starts_with("no\n") => false,
        code => panic!("{question}: exit {code:?}, {answer}"),
    }
}

#[test]
fn rules_match_as_the_api_server_matches_them() {
    let cases = [
        ("get pods", "get pods", true),
        ("get pods", "get po/web", true),
        ("get pods", "get pods/log", false),
        ("get *", "get pods --subresource log", true),
        ("get pods/*", "get pods/log", false),
        ("get */*", "get pods/log", false),
        ("patch */status", "patch nodes/status", true),
        ("patch */status", "patch nodes", false),
        ("* deployments", "get deployments", false),
        ("* deployments.*", "get deploy", true),
        ("get widgets.example.com", "get widgets", true),
        ("get secrets one", "get secrets/one", true),
        ("get secrets one", "get secrets", false),
        ("get secrets *", "get secrets/one", false),
        ("get pods", "* pods", false),
    ];
    for (rule, question, expected) in cases {
        let fixture = ClusterFixture::new().grant("user:ann", "", &[rule]);
        assert_eq!(allows(&fixture, &format!("{question} --as ann")), expected, "`{rule}` asked `{question}`");
    }
}

#[test]
fn a_role_binding_reaches_only_its_namespace() {
    let fixture = ClusterFixture::new().with(binding("shop/owner", "cluster-admin", "user:ann"));
    let cases = [
        ("get pods -n shop", true),
        ("get pods -n vault", false),
        ("get pods -A", false),
        ("patch nodes -n shop", false),
        ("patch namespaces/shop", true),
        ("patch namespaces/vault -n shop", false),
        ("get /metrics -n shop", false),
    ];
    for (question, expected) in cases {
        assert_eq!(allows(&fixture, &format!("{question} --as user:ann")), expected, "{question}");
    }
}

#[test]
fn implicit_groups_are_added() {
    let fixture = ClusterFixture::new().grant("group:system:serviceaccounts:shop", "", &["get pods"]).grant(
        "group:system:authenticated",
        "",
        &["get nodes"],
    );
    assert!(allows(&fixture, "get pods --as sa:shop/any"));
    assert!(allows(&fixture, "get pods --as system:serviceaccount:shop:any"));
    assert!(!allows(&fixture, "get pods --as sa:vault/any"));
    assert!(allows(&fixture, "get nodes --as ann"));
    assert!(!allows(&fixture, "get nodes --as system:anonymous"));
    assert!(allows(&fixture, "delete nodes --as ann --as-group system:masters"));
}

#[test]
fn non_resource_urls_match_by_prefix_only_with_a_star() {
    let rules = json!({"rules": [{"verbs": ["get"], "nonResourceURLs": ["/healthz", "/logs/*"]}]});
    let fixture =
        ClusterFixture::new().with(object("ClusterRole", "probe", rules)).with(binding("probe", "probe", "user:ann"));
    for (path, expected) in [("/healthz", true), ("/healthz/etcd", false), ("/logs/a/b", true), ("/logs", false)] {
        assert_eq!(allows(&fixture, &format!("get {path} --as ann")), expected, "{path}");
    }
}

#[test]
fn aggregation_is_filled_in_at_any_depth_and_survives_a_cycle() {
    let labelled = |role: Value, label: &str| merged(role, json!({"metadata": {"labels": {"into": label}}}));
    let aggregate = |name: &str| {
        object(
            "ClusterRole",
            name,
            json!({"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"into": name}}]}}),
        )
    };
    let fixture = ClusterFixture::new()
        .with(labelled(aggregate("outer"), "inner"))
        .with(labelled(aggregate("inner"), "outer"))
        .with(labelled(role("leaf", &["get nodes/proxy"]), "inner"))
        .with(labelled(role("shop/not-a-cluster-role", &["get secrets"]), "inner"))
        .with(binding("sre", "outer", "group:sre"));
    let answer = program::json(&mut fixture.command("can-i", &["get", "nodes/proxy", "--as", "group:sre"]));
    let names = ["binding", "role", "aggregatedFrom"].map(|part| &answer["evidence"][part]["name"]);
    assert_eq!(names, ["sre", "outer", "leaf"]);
    assert!(!allows(&fixture, "get secrets --as group:sre"));
}

#[test]
fn who_can_lists_each_subject_with_its_grant() {
    let fixture = ClusterFixture::new().grant("user:ann", "shop", &["create pods/exec"]).grant(
        "user:bob",
        "vault",
        &["create pods/exec"],
    );
    let holders = program::json(&mut fixture.command("who-can", &["create", "pods/exec", "-n", "shop"]));
    let subjects: Vec<_> = items(&holders).iter().map(|holder| &holder["subject"]).collect();
    assert_eq!(subjects, ["sa:vault/prize", "user:ann", "group:system:masters"]);
    assert!(
        output(&mut fixture.command("who-can", &["create", "pods/exec", "-n", "shop"]))
            .contains("RoleBinding shop/grant-5")
    );
}

#[test]
fn a_batch_takes_its_groups_as_complete_and_names_a_bad_line() {
    let (fixture, folder) =
        (ClusterFixture::new().grant("group:system:authenticated", "", &["get pods"]), tempfile::tempdir().unwrap());
    let batch = folder.path().join("reviews.jsonl");
    let review =
        |groups: Value| json!({"user": "ann", "groups": groups, "verb": "get", "resource": "pods"}).to_string();
    std::fs::write(&batch, [review(json!([])), review(json!(["system:authenticated"]))].join("\r\n")).unwrap();
    let ask = || fixture.command("can-i", &["--batch", program::text(&batch)]);
    let answers: Vec<Value> = output(&mut ask()).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!([&answers[0]["allowed"], &answers[1]["allowed"]], [false, true]);

    std::fs::write(&batch, format!("{}\n{{\"user\": \"ann\"}}", review(json!([])))).unwrap();
    let message = refusal(&mut ask());
    assert!(message.contains("reviews.jsonl: missing field `verb` at line 2"), "{message}");
}
