//! Findings, and the ranking of exposure.

use serde_json::{Value, json};

use crate::fixture::ClusterFixture;
use crate::objects::{account, binding, labelled, merged, object, role, token_secret, victim, workload};
use crate::program::{self, items, kubereach};

const APP: &str = "sa:shop/app";

fn finding<'a>(scan: &'a Value, check: &str, subject: &str) -> Option<&'a Value> {
    items(&scan["findings"]).iter().find(|found| found["check"] == check && found["subject"] == subject)
}

fn row<'a>(scan: &'a Value, subject: &str) -> &'a Value {
    items(&scan["exposure"])
        .iter()
        .find(|row| row["subject"] == subject)
        .unwrap_or_else(|| panic!("no row for {subject}"))
}

/// Where some rules are bound, and the rules.
type Grant = (&'static str, &'static [&'static str]);

const CSR: [&str; 2] = [
    "create,get certificatesigningrequests.certificates.k8s.io",
    "patch certificatesigningrequests.certificates.k8s.io/approval",
];

/// For each check of permissions, a grant that meets it and a near miss.
const CASES: [(&str, Grant, Grant); 22] = [
    (
        "approve_csrs",
        ("", &[CSR[0], CSR[1], "approve signers.certificates.k8s.io"]),
        ("", &[CSR[0], CSR[1], "approve signers.certificates.k8s.io example.com/ca"]),
    ),
    ("assign_sa", ("kube-system", &["patch daemonsets.apps one"]), ("kube-system", &["create pods one"])),
    ("bind_roles", ("", &["bind clusterroles.rbac"]), ("", &["bind clusterrolebindings.rbac"])),
    ("cluster_admin", ("", &["* *"]), ("kube-system", &["* *.*"])),
    (
        "control_webhooks",
        ("", &["patch validatingwebhookconfigurations.admissionregistration.k8s.io one"]),
        ("shop", &["* *.*"]),
    ),
    (
        "eks_modify_aws_auth",
        ("kube-system", &["update configmaps aws-auth"]),
        ("kube-system", &["update configmaps other"]),
    ),
    ("escalate_roles", ("kube-system", &["escalate roles.rbac"]), ("kube-system", &["escalate clusterroles.rbac"])),
    ("impersonate", ("", &["impersonate groups system:masters"]), ("", &["impersonate users bob"])),
    ("issue_token_secrets", ("kube-system", &["patch secrets legacy"]), ("kube-system", &["patch secrets other"])),
    ("list_secrets", ("", &["list secrets"]), ("kube-system", &["list secrets"])),
    ("modify_node_status", ("", &["update */status"]), ("kube-system", &["patch nodes/status"])),
    ("modify_pod_status", ("shop", &["patch pods/status"]), ("", &["patch pods"])),
    ("modify_pods", ("kube-system", &["patch pods"]), ("shop", &["patch pods"])),
    ("modify_service_status_cve_2020_8554", ("", &["patch services/status"]), ("", &["patch services"])),
    ("nodes_proxy", ("", &["create nodes/proxy"]), ("shop", &["create nodes/proxy"])),
    ("obtain_token_weak_ns", ("shop", &["create jobs.batch"]), ("shop", &["get secrets"])),
    ("pods_ephemeral_ctrs", ("shop", &["patch pods/ephemeralcontainers"]), ("", &["get pods/ephemeralcontainers"])),
    ("pods_exec", ("", &["create pods/exec"]), ("", &["create pods/exec one"])),
    ("rce_weak_ns", ("shop", &["create pods/exec"]), ("kube-system", &["create pods/exec"])),
    ("retrieve_token_secrets", ("kube-system", &["get secrets"]), ("kube-system", &["watch secrets"])),
    ("steal_pods", ("", &["patch nodes"]), ("kube-system", &["patch nodes", "delete pods"])),
    ("token_request", ("", &["create serviceaccounts/token prize"]), ("", &["create serviceaccounts/token default"])),
];

#[test]
fn each_check_fires_for_its_permissions_and_not_for_a_near_miss() {
    let base = ClusterFixture::at_version("v1.34.3-eks-1").with(token_secret("kube-system/legacy", "default"));
    for (check, meets, misses) in CASES {
        let scan = base.clone().agent("meets", meets.0, meets.1).grant(APP, misses.0, misses.1).scan();
        let alone = finding(&scan, check, "sa:agents/meets").unwrap_or_else(|| panic!("{check} did not fire"));
        assert_eq!(alone["evidence"][0]["binding"]["name"], "grant-6", "{check}");
        assert_eq!(finding(&scan, check, "node:held").unwrap()["combined"], true, "{check}");
        assert_eq!(finding(&scan, check, APP), None, "{check}");
        assert_eq!(finding(&scan, check, "node:home"), None, "{check}");
    }
}

#[test]
fn combined_permissions_are_split_when_no_member_has_both() {
    let split_permissions = ClusterFixture::new().agent("a", "kube-system", &["create pods/eviction"]).agent(
        "b",
        "",
        &["patch nodes/status"],
    );
    let scan = split_permissions.scan();
    let combined = finding(&scan, "steal_pods", "node:held").unwrap();
    assert_eq!((&combined["split"], &combined["contributors"]), (&json!(true), &json!(["sa:agents/a", "sa:agents/b"])));
    assert_eq!(finding(&scan, "steal_pods", "sa:agents/a"), None);
    assert_eq!(
        finding(&split_permissions.clone().agent("c", "", &["patch nodes"]).scan(), "steal_pods", "node:held").unwrap()
            ["split"],
        false
    );

    let tokenless =
        workload("Pod", "agents/a", json!({"serviceAccountName": "a", "automountServiceAccountToken": false}));
    assert_eq!(finding(&split_permissions.running(tokenless, "held").scan(), "steal_pods", "node:held"), None);
}

#[test]
fn privileged_namespaces_are_a_setting() {
    let fixture = ClusterFixture::new().grant(APP, "vault", &["delete pods"]).grant(APP, "", &["patch nodes/status"]);
    assert!(finding(&fixture.scan(), "steal_pods", APP).is_none());
    assert!(finding(&fixture.flags(&["--privileged-namespace", "vault"]).scan(), "steal_pods", APP).is_some());
}

#[test]
fn a_kubelet_meets_a_check_only_without_node_restriction() {
    let granted = ClusterFixture::new().grant("group:system:nodes", "", &["patch nodes"]);
    assert!(finding(&granted.scan(), "steal_pods", "node:held").is_none());
    let scan = ClusterFixture::new().flags(&["--node-restriction", "off"]).scan();
    assert_eq!(finding(&scan, "steal_pods", "node:held").unwrap()["contributors"], json!(["user:system:node:held"]));
}

#[test]
fn bindings_to_the_absent_and_to_everyone_are_findings() {
    let built_in = json!({"metadata": {"labels": {"kubernetes.io/bootstrapping": "rbac-defaults"}}});
    let fixture = ClusterFixture::new()
        .with(role("view", &["get pods"]))
        .with(merged(binding("discovery", "system:discovery", "group:system:authenticated"), built_in))
        .with(binding("no-role", "gone", "user:ann"))
        .with(binding("no-account", "view", "sa:shop/gone"))
        .with(binding("shop/public", "view", "user:system:anonymous"))
        .with(binding("all-pods", "view", "group:system:serviceaccounts"))
        .with(merged(
            account("shop/app"),
            json!({"metadata": {"annotations": {"eks.amazonaws.com/role-arn": "arn:x"}}}),
        ));
    let scan = fixture.scan();
    let minor = items(&scan["findings"])
        .iter()
        .filter(|found| found["subject"] != "sa:vault/prize" && found["subject"] != "group:system:masters");
    assert_eq!(
        minor.map(|found| &found["id"]).collect::<Vec<_>>(),
        [
            "anonymous_access/user:system:anonymous",
            "dangling_binding/sa:shop/gone",
            "dangling_binding/user:ann",
            "everyone_access/group:system:serviceaccounts",
            "providerIAM/sa:shop/app",
        ]
    );
}

fn ranked_cluster() -> ClusterFixture {
    let running_as =
        |kind, name: &str| workload(kind, name, json!({"serviceAccountName": name.split_once('/').unwrap().1}));
    let service = json!({"spec": {"selector": {"app": "front"}}});
    let ingress = json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"namespace": "shop", "name": "door"},
        "spec": {"rules": [{"http": {"paths": [{"backend": {"service": {"name": "front"}}}]}}]}});
    ClusterFixture::new()
        .running(victim("Pod", json!({})), "other")
        .node("other", json!({"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}))
        .with(labelled("Namespace", "vault", json!({"pod-security.kubernetes.io/enforce": "restricted"})))
        .with(token_secret("vault/old", "prize"))
        .grant("sa:shop/front", "vault", &["list secrets"])
        .running(running_as("Deployment", "shop/front"), "other")
        .with(merged(
            json!({"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "shop", "name": "front"}}),
            service,
        ))
        .with(ingress)
        .grant("user:ann", "vault", &["create serviceaccounts/token"])
        .grant("sa:kube-system/agent", "vault", &["create pods/exec"])
        .with(running_as("DaemonSet", "kube-system/agent"))
}

#[test]
fn causes_are_ranked_exposed_then_tenants_then_nodes() {
    let scan = ranked_cluster().scan();
    let causes: Vec<_> =
        items(&scan["causes"]).iter().map(|cause| format!("{} {}", cause["standing"], cause["title"])).collect();
    assert_eq!(
        causes[..4],
        [
            r#""exposed" "sa:shop/front may list secrets in vault""#,
            r#""tenant" "sa:vault/prize is cluster admin""#,
            r#""tenant" "user:ann may create serviceaccounts/token in vault""#,
            r#""node" "sa:kube-system/agent may create pods/exec in vault""#,
        ]
    );
    assert_eq!(row(&scan, "pod:shop/front-0")["exposedBy"], "Ingress shop/door");
    assert_eq!(row(&scan, "sa:kube-system/agent")["standing"], "add-on");
    assert_eq!(row(&scan, "node:other")["expected"], true);
}

#[test]
fn like_nodes_share_a_path_and_name_their_dangerous_pods() {
    let scan = ranked_cluster().scan();
    let (held, home) = (row(&scan, "node:held"), row(&scan, "node:home"));
    assert_eq!(held["path"], home["path"]);
    assert_eq!(home["dangerousPods"], json!(["pod:kube-system/agent-home"]));
    assert_eq!(home["blastRadius"], json!({"accounts": 2, "namespaces": 2, "nodes": 1, "secrets": 0}));
    assert_eq!(row(&scan, "sa:shop/front")["blastRadius"]["secrets"], 1);
}

#[test]
fn a_declared_admin_is_expected_but_still_a_hop() {
    let scan =
        ranked_cluster().flags(&["--admin", "user:ann", "--admin", "sa:vault/prize", "--admin", "user:typo"]).scan();
    assert_eq!([&row(&scan, "user:ann")["expected"], &row(&scan, "pod:vault/victim")["expected"]], [true, true]);
    assert_eq!(
        [&row(&scan, "node:held")["status"], &row(&scan, "node:held")["expected"]],
        [&json!("open"), &json!(false)]
    );
    assert!(scan["snapshot"]["assumptions"].to_string().contains("`user:typo` is not in the snapshot"));
}

#[test]
fn absent_kinds_are_listed_as_assumptions() {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [object("Namespace", "shop", json!({}))]});
    let scan = program::json(kubereach(&["scan", "-"]).write_stdin(list.to_string()));
    let assumptions = scan["snapshot"]["assumptions"].to_string();
    assert!(assumptions.contains("no ClusterRole and no ClusterRoleBinding"), "{assumptions}");
    assert!(assumptions.contains("NodeRestriction is on, by assumption"), "{assumptions}");
    assert!(!assumptions.contains("no Namespace"), "{assumptions}");
}
