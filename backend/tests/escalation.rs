//! The ways up other than theft: from the account `shop/app`, mostly to cluster admin.

use serde_json::{Value, json};

use crate::objects::{
    account, binding, container, enforcing, labelled, merged, object, role, token_secret, victim, workload,
};
use crate::sketch::Sketch;

const APP: &str = "sa:shop/app";

fn cluster() -> Sketch {
    Sketch::new()
        .running(victim("Deployment", json!({})), "home")
        .with(enforcing("vault", "restricted"))
        .with(account("shop/app"))
}

fn up(sketch: &Sketch) -> String {
    sketch.route(APP, "cluster-admin")
}

/// Asserts the route for each set of rules, bound in the namespace or else everywhere.
fn assert_routes(sketch: &Sketch, namespace: &str, routes: &[(&[&str], &str)]) {
    for (rules, expected) in routes {
        assert_eq!(up(&sketch.clone().grant(APP, namespace, rules)), *expected, "{rules:?} in `{namespace}`");
    }
}

#[test]
fn bind_and_escalate_need_their_other_half() {
    assert_routes(
        &cluster(),
        "",
        &[
            (&["create clusterrolebindings.rbac", "bind clusterroles.rbac"], "open: bind"),
            (&["patch clusterrolebindings.rbac prize", "bind clusterroles.rbac cluster-admin"], "open: bind"),
            (&["create,bind clusterrolebindings.rbac"], "none"),
            (&["create clusterrolebindings.rbac", "bind clusterroles.rbac view"], "none"),
            (&["create rolebindings.rbac", "bind clusterroles.rbac"], "open: bind impersonate"),
            (&["patch,escalate clusterroles.rbac"], "open: escalate"),
            (&["escalate clusterroles.rbac"], "none"),
            (
                &["create,escalate clusterroles.rbac", "bind clusterroles.rbac new", "create clusterrolebindings.rbac"],
                "open: escalate",
            ),
            (&["patch clusterroles.rbac"], "none"),
            (&["create,escalate clusterroles.rbac", "create clusterrolebindings.rbac"], "none"),
            (&["create,patch,escalate roles.rbac", "create rolebindings.rbac"], "open: escalate token-request"),
        ],
    );
    assert_routes(
        &cluster(),
        "vault",
        &[(&["create rolebindings.rbac", "bind clusterroles.rbac"], "open: bind impersonate")],
    );
}

#[test]
fn a_role_that_is_won_gives_its_permissions() {
    let sketch = cluster().with(role("minter", &["create serviceaccounts/token"]));
    assert_routes(
        &sketch,
        "",
        &[(&["create clusterrolebindings.rbac", "bind clusterroles.rbac minter"], "open: bind token-request")],
    );
}

#[test]
fn a_held_role_can_be_replaced_unless_it_grants_the_replacing() {
    let rules: &[&str] = &["create,delete,escalate clusterroles.rbac"];
    assert_routes(&cluster(), "", &[(rules, "none")]);
    let own = cluster().with(object("ClusterRole", "own", json!({}))).with(binding("own", "own", APP));
    assert_routes(&own, "", &[(rules, "open: absent-role"), (&["create,escalate clusterroles.rbac"], "none")]);
}

#[test]
fn absent_and_aggregated_roles_can_be_filled() {
    let writer: &[&str] = &["create,escalate clusterroles.rbac"];
    assert_routes(
        &cluster().with(binding("awaits", "gone", APP)),
        "",
        &[(writer, "open: absent-role"), (&["create clusterroles.rbac"], "none")],
    );
    let aggregate = object(
        "ClusterRole",
        "sum",
        json!({"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"a": "b"}}]}}),
    );
    assert_routes(&cluster().with(aggregate).with(binding("sum", "sum", APP)), "", &[(writer, "open: aggregate")]);
}

#[test]
fn one_request_needs_one_identity_unless_a_role_is_handed_over() {
    let pair = |first: &[&str], second: &[&str]| {
        Sketch::new().agent("a", "", first).agent("b", "", second).route("node:held", "cluster-admin")
    };
    assert_eq!(pair(&["bind clusterroles.rbac"], &["create clusterrolebindings.rbac"]), "open: hand-over bind");
    assert_eq!(pair(&["escalate clusterroles.rbac"], &["patch clusterroles.rbac"]), "none");
    assert_eq!(pair(&["impersonate groups"], &["impersonate users bob"]), "none");
    assert_eq!(pair(&["create secrets"], &["watch secrets"]), "open: mint-token");
}

#[test]
fn impersonation_follows_the_api_servers_rules() {
    assert_routes(
        &cluster(),
        "",
        &[
            (&["impersonate groups"], "none"),
            (&["impersonate groups system:masters", "impersonate users bob"], "open: impersonate"),
            (&["impersonate users system:serviceaccount:vault:prize"], "none"),
            (&["impersonate serviceaccounts prize"], "open: impersonate"),
            (&["impersonate users system:node:home"], "none"),
            (&["impersonate users system:node:home", "impersonate groups system:nodes"], "open: impersonate"),
        ],
    );
    assert_routes(
        &cluster().with(binding("ann", "cluster-admin", "user:ann")),
        "shop",
        &[(&["impersonate users", "impersonate groups"], "none")],
    );
}

#[test]
fn impersonation_does_not_chain() {
    let sketch = cluster().grant("sa:mid/man", "vault", &["impersonate serviceaccounts"]);
    assert_routes(
        &sketch,
        "mid",
        &[
            (&["impersonate serviceaccounts"], "none"),
            (&["create serviceaccounts/token"], "open: token-request impersonate"),
        ],
    );
}

#[test]
fn certificates_need_a_signer_that_the_api_server_trusts() {
    let (ask, approve) = (
        "create certificatesigningrequests.certificates.k8s.io",
        "update certificatesigningrequests.certificates.k8s.io/approval",
    );
    let automatic = "create certificatesigningrequests.certificates.k8s.io/nodeclient";
    assert_routes(
        &cluster(),
        "",
        &[
            (&[ask, approve, "approve signers.certificates.k8s.io kubernetes.io/*"], "open: certificate"),
            (
                &[ask, approve, "approve signers.certificates.k8s.io kubernetes.io/kube-apiserver-client-kubelet"],
                "open: certificate",
            ),
            (&[ask, approve, "approve signers.certificates.k8s.io example.com/ca"], "none"),
            (&[ask, approve], "none"),
            (&[ask, automatic, "watch certificatesigningrequests.certificates.k8s.io"], "open: certificate"),
        ],
    );
    let kubelets = |sketch: Sketch| {
        sketch
            .running(victim("Pod", json!({})), "home")
            .grant("group:system:nodes", "", &[automatic])
            .route("node:held", "cluster-admin")
    };
    assert_eq!(kubelets(Sketch::new()), "none");
    assert_eq!(kubelets(Sketch::at_version("v1.30.0")), "open: certificate");
}

#[test]
fn a_bootstrap_token_leads_to_any_kubelet() {
    let joins = [
        "create,get certificatesigningrequests.certificates.k8s.io",
        "create certificatesigningrequests.certificates.k8s.io/nodeclient",
    ];
    let sketch = cluster().grant("group:system:bootstrappers:join", "", &joins);
    assert_routes(
        &sketch,
        "kube-system",
        &[(&["create secrets"], "possible: bootstrap-token certificate"), (&["get secrets"], "none")],
    );
    let token =
        object("Secret", "kube-system/bootstrap-token-abcdef", json!({"type": "bootstrap.kubernetes.io/token"}));
    assert_routes(
        &sketch.with(token),
        "kube-system",
        &[(&["get secrets"], "possible: read-secret bootstrap-token certificate")],
    );
}

#[test]
fn tokens_are_read_minted_or_requested() {
    let with_secrets = cluster().with(object("Secret", "vault/password", json!({})));
    assert_routes(
        &with_secrets,
        "vault",
        &[
            (&["create serviceaccounts/token prize"], "open: token-request"),
            (&["create serviceaccounts/token other"], "none"),
            (&["get,list secrets"], "none"),
            (&["create secrets"], "none"),
            (&["create,update,delete secrets"], "none"),
            (&["create,deletecollection secrets"], "open: mint-token"),
            (&["create,patch secrets free"], "open: mint-token"),
            (&["create,get secrets free"], "none"),
            (&["create secrets", "get secrets free"], "open: mint-token"),
            (&["create secrets", "get secrets password"], "none"),
        ],
    );
    assert_routes(
        &cluster().with(token_secret("vault/old", "prize")),
        "vault",
        &[
            (&["list secrets old"], "open: read-secret secret-token"),
            (&["patch secrets"], "open: read-secret secret-token"),
            (&["get secrets *"], "none"),
            (&["deletecollection secrets old"], "none"),
        ],
    );
    assert_routes(
        &cluster().with(token_secret("vault/weak", "default")),
        "vault",
        &[(&["patch secrets weak"], "open: mint-token")],
    );
}

#[test]
fn without_secrets_tokens_are_inferred_from_accounts() {
    let listing = cluster().with(merged(account("vault/prize"), json!({"secrets": [{"name": "prize-token-x7k2p"}]})));
    assert_routes(&listing, "vault", &[(&["get secrets"], "possible: read-secret secret-token")]);
    assert_routes(&listing.with(object("Secret", "shop/other", json!({}))), "vault", &[(&["get secrets"], "none")]);
}

#[test]
fn a_pod_and_its_node_give_the_secrets_that_it_mounts() {
    let reader = workload("Pod", "vault/reader", json!({"volumes": [{"name": "s", "secret": {"secretName": "old"}}]}));
    let sketch = cluster().with(token_secret("vault/old", "prize")).running(reader, "held");
    assert_eq!(sketch.route("pod:vault/reader", "cluster-admin"), "open: mounted-secret secret-token");
    assert_eq!(sketch.route("user:system:node:held", "cluster-admin"), "open: mounted-secret secret-token");
}

#[test]
fn an_absent_account_must_be_created_first() {
    let sketch = cluster().with(binding("ghost", "cluster-admin", "sa:old/ghost"));
    assert_routes(
        &sketch,
        "old",
        &[
            (&["create serviceaccounts/token"], "none"),
            (&["create serviceaccounts/token ghost"], "none"),
            (&["create serviceaccounts/token ghost", "create serviceaccounts"], "open: create-account token-request"),
            (&["create serviceaccounts/token", "create serviceaccounts"], "open: create-account token-request"),
            (&["impersonate serviceaccounts"], "open: impersonate"),
        ],
    );
}

#[test]
fn workloads_run_under_any_account_of_their_namespace() {
    for kind in [
        "pods",
        "replicationcontrollers",
        "deployments.apps",
        "replicasets.apps",
        "statefulsets.apps",
        "daemonsets.apps",
        "jobs.batch",
        "cronjobs.batch",
    ] {
        assert_routes(&cluster(), "vault", &[(&[&format!("create {kind}")], "open: run-pod")]);
    }
    assert_routes(
        &cluster().running(workload("Job", "vault/once", json!({})), "other"),
        "vault",
        &[
            (&["update deployments.apps victim"], "open: run-pod"),
            (&["patch deployments.apps absent"], "none"),
            (&["patch daemonsets.apps"], "none"),
            (&["patch jobs.batch"], "none"),
            (&["create pods named"], "none"),
            (&["create,patch pods named"], "open: run-pod"),
        ],
    );
}

#[test]
fn running_pods_can_be_entered() {
    assert_routes(
        &cluster(),
        "vault",
        &[
            (&["get pods/exec"], "open: exec"),
            (&["create */exec victim-0"], "open: exec"),
            (&["create pods/exec another"], "none"),
            (&["* pods/*"], "none"),
            (&["create pods/attach"], "none"),
            (&["patch pods/ephemeralcontainers"], "open: ephemeral-container"),
            (&["update pods"], "open: swap-image"),
            (&["get nodes/proxy"], "none"),
        ],
    );
    assert_routes(
        &cluster(),
        "",
        &[(&["get nodes/proxy home"], "open: node-proxy"), (&["create nodes/proxy other"], "none")],
    );
    let newer = Sketch::at_version("v1.35.0")
        .running(victim("Pod", json!({"containers": [container(json!({"stdin": true}))]})), "home");
    assert_routes(&newer, "vault", &[(&["get pods/exec"], "none"), (&["create pods/attach"], "possible: exec")]);
}

#[test]
fn a_pod_that_is_not_running_yet_is_entered_only_possibly() {
    let pending = json!({"spec": {"nodeName": "home"}, "status": {"phase": "Pending"}});
    let exec: &[&str] = &["create pods/exec"];
    assert_routes(&Sketch::new().with_pod(victim("Pod", json!({})), pending), "vault", &[(exec, "possible: exec")]);
    assert_routes(&Sketch::new().with(victim("CronJob", json!({}))), "vault", &[(exec, "possible: exec")]);
    let chart = Sketch::new().with(victim("Deployment", json!({})));
    assert_routes(&chart, "", &[(exec, "open: exec"), (&["get nodes/proxy"], "open: node-proxy")]);
}

#[test]
fn a_name_is_free_in_a_snapshot_without_secrets() {
    assert_routes(&cluster(), "vault", &[(&["create,patch secrets free"], "open: mint-token")]);
}

#[test]
fn config_maps_and_webhooks_are_only_possible() {
    let mounting = |name: &str| {
        Sketch::new()
            .running(victim("Deployment", json!({"volumes": [{"name": "c", "configMap": {"name": name}}]})), "home")
    };
    assert_routes(
        &mounting("scripts"),
        "vault",
        &[(&["patch configmaps"], "possible: config-map"), (&["patch configmaps other"], "none")],
    );
    assert_routes(&mounting("kube-root-ca.crt"), "vault", &[(&["patch configmaps"], "none")]);
    assert_routes(
        &cluster(),
        "",
        &[
            (&["create mutatingwebhookconfigurations.admissionregistration.k8s.io"], "possible: webhook"),
            (&["patch mutatingwebhookconfigurations.admissionregistration.k8s.io"], "none"),
        ],
    );
}

#[test]
fn a_pod_breaks_out_by_what_its_spec_allows() {
    let breakout = |pod: Value, context: Value, mount: Option<(&str, bool)>| {
        let mounts: Vec<Value> =
            mount.iter().map(|(_, read_only)| json!({"name": "h", "readOnly": read_only})).collect();
        let volumes: Vec<Value> =
            mount.iter().map(|(path, _)| json!({"name": "h", "hostPath": {"path": path}})).collect();
        let spec = json!({"containers": [{"name": "c", "securityContext": context, "volumeMounts": mounts}], "volumes": volumes});
        let sketch = Sketch::new().running(object("Pod", "shop/agent", json!({"spec": merged(spec, pod)})), "home");
        ["node:home", "user:system:node:home", "node:other"]
            .map(|to| sketch.paths("pod:shop/agent", to)["status"].as_str().unwrap().to_owned())
    };
    let (root, kubelet, perhaps, nothing) =
        (["open", "open", "none"], ["none", "open", "none"], ["possible", "possible", "none"], ["none"; 3]);
    let (plain, adding) = (json!({}), |capability| json!({"capabilities": {"add": [capability]}}));
    assert_eq!(breakout(plain.clone(), json!({"privileged": true}), None), root);
    assert_eq!(breakout(json!({"hostUsers": false}), json!({"privileged": true}), None), perhaps);
    assert_eq!(breakout(plain.clone(), json!({"windowsOptions": {"hostProcess": true}}), None), root);
    assert_eq!(breakout(plain.clone(), adding("SYS_MODULE"), None), root);
    assert_eq!(breakout(plain.clone(), adding("SYS_PTRACE"), None), nothing);
    assert_eq!(breakout(json!({"hostPID": true}), adding("SYS_PTRACE"), None), root);
    assert_eq!(breakout(json!({"hostPID": true}), plain.clone(), None), perhaps);
    assert_eq!(breakout(json!({"hostNetwork": true}), adding("NET_ADMIN"), None), nothing);
    assert_eq!(breakout(plain.clone(), plain.clone(), Some(("/var/run/containerd", true))), root);
    assert_eq!(breakout(plain.clone(), plain.clone(), Some(("/etc/cron.d", false))), root);
    assert_eq!(breakout(plain.clone(), plain.clone(), Some(("/etc/cron.d", true))), nothing);
    assert_eq!(breakout(plain.clone(), plain.clone(), Some(("/var/lib/kubelet", true))), kubelet);
    assert_eq!(breakout(plain.clone(), json!({"runAsUser": 1000}), Some(("/", true))), perhaps);
}

#[test]
fn pod_security_guards_the_node_until_it_is_lifted_or_sidestepped() {
    let to_node = |level: &str, shop: &[&str], everywhere: &[&str]| {
        let sketch = cluster().with(enforcing("shop", level)).grant(APP, "shop", shop).grant(APP, "", everywhere);
        sketch.route(APP, "node:home")
    };
    assert_eq!(to_node("privileged", &["create pods"], &[]), "open: host-pod");
    for level in ["baseline", "restricted"] {
        assert_eq!(to_node(level, &["create pods"], &[]), "blocked: host-pod");
        assert_eq!(to_node(level, &["create deployments.apps"], &[]), "blocked: host-pod");
        assert_eq!(
            to_node(level, &["create pods", "update namespaces/finalize"], &[]),
            "open: lift-pod-security host-pod"
        );
        assert_eq!(to_node(level, &["create pods", "patch namespaces vault"], &[]), "blocked: host-pod");
        assert_eq!(to_node(level, &["create pods"], &["create persistentvolumes"]), "open: host-pod");
    }
}

#[test]
fn pod_security_judges_a_whole_pod_again_by_its_pinned_version() {
    let older = workload(
        "Pod",
        "vault/older",
        json!({"serviceAccountName": "prize", "securityContext": {"seccompProfile": null}}),
    );
    let pinned = |version: &str| {
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/enforce-version": version});
        let sketch = Sketch::new().running(older.clone(), "home").with(labelled("Namespace", "vault", labels));
        up(&sketch.grant(APP, "vault", &["patch pods"]))
    };
    assert_eq!(pinned("latest"), "blocked: swap-image");
    assert_eq!(pinned("v1.18"), "open: swap-image");
}

#[test]
fn a_control_plane_node_is_cluster_admin_but_its_kubelet_is_not() {
    let sketch =
        cluster().node("other", json!({"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}));
    assert_eq!(sketch.route("node:other", "cluster-admin"), "open: control-plane");
    assert_eq!(sketch.route("user:system:node:other", "cluster-admin"), "none");
}

#[test]
fn cloud_identities_are_targets_and_lead_back_through_aws_auth() {
    let role = "arn:aws:iam::111122223333:role/app";
    let tied = |annotation: &str, id: &str| {
        cluster().with(merged(account("shop/app"), json!({"metadata": {"annotations": {annotation: id}}})))
    };
    assert_eq!(
        tied("iam.gke.io/gcp-service-account", "a@b.example").route(APP, "cloud:a@b.example"),
        "open: cloud-identity"
    );
    assert_eq!(
        tied("azure.workload.identity/client-id", "1234").route(APP, "cloud:azure:1234"),
        "open: cloud-identity"
    );
    let mapping = json!({"data": {"mapRoles": format!("- rolearn: {role}\n  username: x:{{{{SessionName}}}}\n  groups: [system:masters]\n")}});
    let aws_auth = object("ConfigMap", "kube-system/aws-auth", mapping);
    assert_eq!(
        up(&tied("eks.amazonaws.com/role-arn", role).with(aws_auth.clone())),
        "open: cloud-identity cloud-identity"
    );
    assert_routes(
        &cluster().with(aws_auth),
        "kube-system",
        &[(&["patch configmaps aws-auth"], "open: aws-auth"), (&["patch configmaps other"], "none")],
    );
    assert_routes(&cluster(), "kube-system", &[(&["patch configmaps aws-auth"], "none")]);
}

#[test]
fn an_operator_acts_for_whoever_writes_its_resources() {
    let running =
        |name: &str| cluster().running(workload("Deployment", name, json!({"serviceAccountName": "prize"})), "other");
    let (application, kustomization): (&[&str], &[&str]) =
        (&["create applications.argoproj.io"], &["patch kustomizations.kustomize.toolkit.fluxcd.io"]);
    assert_routes(&running("vault/argocd-application-controller"), "vault", &[(application, "possible: operator")]);
    assert_routes(&running("vault/argocd-application-controller"), "shop", &[(application, "none")]);
    assert_routes(&running("vault/kustomize-controller"), "shop", &[(kustomization, "possible: operator")]);
    assert_routes(&cluster(), "vault", &[(application, "none")]);
}

#[test]
fn anonymous_and_authenticated_callers_are_footholds() {
    let to_everyone = cluster().grant("group:system:authenticated", "vault", &["create pods"]);
    for from in ["group:system:authenticated", "user:stranger", APP] {
        assert_eq!(to_everyone.route(from, "cluster-admin"), "open: run-pod", "{from}");
    }
    assert_eq!(to_everyone.route("user:system:anonymous", "cluster-admin"), "none");
    let to_anyone = cluster().grant("group:system:unauthenticated", "vault", &["create pods"]);
    assert_eq!(to_anyone.route("user:system:anonymous", "cluster-admin"), "open: run-pod");
    assert_eq!(to_anyone.scan()["causes"][0]["standing"], "exposed");
}
