//! `expected` takes a declaration, or the platform's own identity with its stock permissions.

use serde_json::{Value, json};

use super::{assert_foothold_kind, foothold_kind};
use crate::fixture::ClusterFixture;
use crate::objects::{account, binding, list, merged, object, role, rule, token_secret, workload};
use crate::program::{self, items, kubereach, shared};
use crate::replay::control_plane::ControlPlane;

const CONTROL_PLANE_LABEL: &str = "node-role.kubernetes.io/control-plane";
const EKS: &str = "v1.34.1-eks-0000000";
const JOB_CONTROLLER: &str = "sa:kube-system/job-controller";
const JOB_ROLE: &str = "system:controller:job-controller";
const MANAGER: &str = "user:system:kube-controller-manager";
const NODE_MANAGER_RULES: [&str; 3] =
    ["get,list,watch,delete pods", "get,list,watch,patch nodes", "create pods/eviction"];

fn marked_as_built_in(object: Value) -> Value {
    merged(object, json!({"metadata": {"labels": {"kubernetes.io/bootstrapping": "rbac-defaults"}}}))
}

/// The built-in roles are only named, as in a chart or a partial dump.
fn stock() -> ClusterFixture {
    ClusterFixture::new()
        .with(account("kube-system/job-controller"))
        .with(binding(JOB_ROLE, JOB_ROLE, JOB_CONTROLLER))
        .with(binding("manager", "system:kube-controller-manager", MANAGER))
        .with(binding("kubelet-client", "system:kubelet-api-admin", "user:system:apiserver"))
}

/// A controller's account, role and binding, with the names and labels that the API server would give them.
fn with_controller(fixture: ClusterFixture, name: &str, rules: &[&str]) -> ClusterFixture {
    let role_name = format!("system:controller:{name}");
    fixture
        .with(account(&format!("kube-system/{name}")))
        .with(marked_as_built_in(role(&role_name, rules)))
        .with(marked_as_built_in(binding(&role_name, &role_name, &format!("sa:kube-system/{name}"))))
}

fn labelled_as_control_plane(fixture: ClusterFixture, node: &str) -> ClusterFixture {
    fixture.node(node, json!({"metadata": {"labels": {CONTROL_PLANE_LABEL: ""}}}))
}

/// A pod with the mirror annotation, from which an attacker gets to its node.
fn with_mirror_pod(fixture: ClusterFixture, name: &str, container: &str, node: &str) -> ClusterFixture {
    let container = json!({"name": container, "image": "registry.example/x", "securityContext": {"privileged": true}});
    let annotations = json!({"kubernetes.io/config.mirror": "x"});
    let pod = json!({"metadata": {"annotations": annotations}, "spec": {"containers": [container]}});
    fixture.running(object("Pod", name, pod), node)
}

#[test]
fn the_control_planes_identities_are_expected_until_they_get_more() {
    let subjects = [JOB_CONTROLLER, MANAGER, "user:system:apiserver"];
    assert_foothold_kind(&stock().scan(), "expected", &[&subjects[..], &["group:system:masters"]].concat());

    let extras = [
        ("", "* *.*"),
        ("", "bind clusterroles.rbac"),
        ("vault", "impersonate serviceaccounts"),
        ("", "get pods/exec"),
    ];
    for (namespace, extra) in extras {
        let scan = subjects.iter().fold(stock(), |fixture, subject| fixture.grant(subject, namespace, &[extra])).scan();
        assert_foothold_kind(&scan, "add-on", &[JOB_CONTROLLER]);
        assert_foothold_kind(&scan, "tenant", &subjects[1..]);
    }
}

#[test]
fn a_stock_name_or_label_earns_nothing() {
    let mut fixture = with_controller(ClusterFixture::new(), "made-up-controller", &["create pods"]);
    fixture = with_controller(fixture, "job-controller", &["create pods", "list secrets"]);
    // This controller reads Secrets in kube-system only.
    fixture = with_controller(fixture, "token-cleaner", &["list secrets"]);
    fixture = with_controller(fixture, "replicaset-controller", &["create pods"])
        .with(workload("Deployment", "kube-system/app", json!({"serviceAccountName": "replicaset-controller"})))
        .with(account("kube-system/ttl-controller"))
        .with(binding("borrowed", "system:controller:generic-garbage-collector", "sa:kube-system/ttl-controller"))
        .with(account("shop/job-controller"))
        .with(binding("elsewhere", JOB_ROLE, "sa:shop/job-controller"));

    let scan = fixture.scan();
    for name in ["made-up-controller", "job-controller", "token-cleaner", "replicaset-controller", "ttl-controller"] {
        assert_foothold_kind(&scan, "add-on", &[&format!("sa:kube-system/{name}")]);
    }
    assert_foothold_kind(&scan, "tenant", &["sa:shop/job-controller"]);
}

#[test]
fn a_rule_that_arrives_through_aggregation_counts() {
    let aggregating = json!({"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"extends": "jobs"}}]}});
    let member = json!({"metadata": {"labels": {"extends": "jobs"}}});
    let fixture =
        stock().with(merged(role(JOB_ROLE, &[]), aggregating)).with(merged(role("more", &["list secrets"]), member));
    assert_foothold_kind(&fixture.scan(), "add-on", &[JOB_CONTROLLER]);
}

#[test]
fn other_releases_rules_and_controllers_are_stock_too() {
    let controllers = [
        ("expand-controller", &["get secrets"][..]),
        ("storage-version-migrator-controller", &["list,patch *.*"]),
        ("job-controller", &["create pods", "create,update podgroups.scheduling.k8s.io", "watch nodes"]),
    ];
    let fixture =
        controllers.iter().fold(ClusterFixture::new(), |fixture, (name, rules)| with_controller(fixture, name, rules));
    let scan = fixture.with(token_secret("vault/token", "prize")).scan();
    for (name, _) in controllers {
        assert_foothold_kind(&scan, "expected", &[&format!("sa:kube-system/{name}")]);
    }
}

#[test]
fn eks_users_are_expected_only_on_eks_and_with_their_own_rules() {
    let with_users = |fixture: ClusterFixture| {
        fixture
            .with(binding("eks:addon-cluster-admin", "cluster-admin", "user:eks:addon-manager"))
            .grant("user:eks:node-manager", "", &NODE_MANAGER_RULES)
            .with(binding("eks:k8s-metrics", "cluster-admin", "user:eks:k8s-metrics"))
            .with(binding("eks:helper", "cluster-admin", "user:eks:helper"))
    };
    let genuine = ["user:eks:addon-manager", "user:eks:node-manager"];

    let on_eks = with_users(ClusterFixture::at_version(EKS)).scan();
    assert_foothold_kind(&on_eks, "expected", &genuine);
    assert_foothold_kind(&on_eks, "add-on", &["user:eks:k8s-metrics"]);
    assert_foothold_kind(&on_eks, "tenant", &["user:eks:helper"]);

    let with_aws_auth = ClusterFixture::new().with(object("ConfigMap", "kube-system/aws-auth", json!({})));
    let self_hosted = labelled_as_control_plane(ClusterFixture::at_version(EKS), "home");
    let self_hosted = with_mirror_pod(self_hosted, "kube-system/etcd-home", "etcd", "home");
    for elsewhere in [ClusterFixture::new(), with_aws_auth, self_hosted] {
        assert_foothold_kind(&with_users(elsewhere).scan(), "tenant", &genuine);
    }
}

#[test]
fn a_dump_of_rbac_alone_shows_eks_by_its_users() {
    let kind_among = |users: &[&str], uid: Value| {
        let mut bindings = vec![binding("admin", "cluster-admin", "user:eks:addon-manager")];
        bindings.extend(users.iter().map(|user| binding(user, "view", &format!("user:{user}"))));
        bindings.iter_mut().for_each(|binding| binding["metadata"]["uid"] = uid.clone());
        let scan = program::json(kubereach(&["scan", "-"]).write_stdin(list(&bindings).to_string()));
        foothold_kind(&scan, "user:eks:addon-manager").to_owned()
    };
    assert_eq!(kind_among(&["eks:nodewatcher", "eks:authenticator"], json!("dumped")), "expected");
    assert_eq!(kind_among(&["eks:one", "eks:two"], json!("dumped")), "tenant");
    // A chart can bind whichever names it likes.
    assert_eq!(kind_among(&["eks:nodewatcher", "eks:authenticator"], Value::Null), "tenant");
}

#[test]
fn kubeadms_admin_group_is_expected_only_where_kubeadm_made_the_cluster() {
    let group = "group:kubeadm:cluster-admins";
    let bootstrap = binding(
        "kubeadm:kubelet-bootstrap",
        "system:node-bootstrapper",
        "group:system:bootstrappers:kubeadm:default-node-token",
    );
    let cases = [
        (ClusterFixture::new().with(bootstrap.clone()), "expected"),
        (ClusterFixture::new().with(object("ConfigMap", "kube-system/kubeadm-config", json!({}))), "expected"),
        (ClusterFixture::new(), "tenant"),
        (ClusterFixture::at_version("v1.34.1-gke.100").with(bootstrap), "tenant"),
    ];
    for (fixture, expected) in cases {
        let scan = fixture.with(binding("kubeadm:cluster-admins", "cluster-admin", group)).scan();
        assert_foothold_kind(&scan, expected, &[group]);
    }
}

#[test]
fn only_the_control_planes_own_nodes_and_static_pods_are_expected() {
    let mut fixture = labelled_as_control_plane(ClusterFixture::new(), "home");
    fixture = labelled_as_control_plane(fixture, "other");
    let pods = [
        ("kube-system/etcd-home", "etcd", "home"),
        ("kube-system/kube-vip-home", "main", "home"),
        ("shop/etcd-home", "etcd", "home"),
        ("shop/claims-to-mirror", "main", "home"),
        ("kube-system/etcd-held", "etcd", "held"),
    ];
    for (name, container, node) in pods {
        fixture = with_mirror_pod(fixture, name, container, node);
    }

    let scan = fixture.with(binding("kubelet", "cluster-admin", "user:system:node:home")).scan();
    assert_foothold_kind(&scan, "expected", &["node:home", "pod:kube-system/etcd-home"]);
    assert_foothold_kind(&scan, "add-on", &["pod:kube-system/kube-vip-home", "pod:shop/etcd-home"]);
    assert_foothold_kind(&scan, "tenant", &["pod:shop/claims-to-mirror"]);
    assert_foothold_kind(
        &scan,
        "node",
        &["node:held", "node:other", "pod:kube-system/etcd-held", "user:system:node:home"],
    );
}

#[test]
fn a_label_or_a_static_pod_is_enough_alone_but_not_on_a_managed_platform() {
    for (version, expected) in [("v1.34.3", "expected"), (EKS, "node")] {
        let labelled = labelled_as_control_plane(ClusterFixture::at_version(version), "home");
        let with_etcd = with_mirror_pod(ClusterFixture::at_version(version), "kube-system/etcd-home", "etcd", "home");
        for fixture in [labelled, with_etcd] {
            assert_foothold_kind(&fixture.scan(), expected, &["node:home"]);
        }
    }
}

#[test]
fn a_built_in_name_or_label_hides_no_binding_from_the_checks() {
    let findings = |fixture: ClusterFixture| -> Vec<String> {
        let scan = fixture.scan();
        let ids = items(&scan["findings"]).iter().map(|finding| finding["id"].as_str().unwrap().to_owned());
        ids.filter(|id| {
            ["anonymous_access/", "everyone_access/", "dangling_binding/"].iter().any(|check| id.starts_with(check))
        })
        .collect()
    };
    let cluster_info = "kube-public/kubeadm:bootstrap-signer-clusterinfo";
    let stock = ClusterFixture::new()
        .with(marked_as_built_in(binding("system:discovery", "system:discovery", "group:system:authenticated")))
        .with(marked_as_built_in(binding("signer", "view", "sa:kube-system/bootstrap-signer")))
        .with(role(cluster_info, &["get configmaps cluster-info"]))
        .with(binding(cluster_info, cluster_info, "user:system:anonymous"));
    assert_eq!(findings(stock.clone()), [""; 0]);

    let disguised = stock
        .with(binding("kubeadm:viewers", "view", "user:system:anonymous"))
        .with(marked_as_built_in(binding("gone", "view", "sa:shop/gone")))
        .with(object("ClusterRole", "system:discovery", json!({"rules": [rule("list configmaps")]})));
    assert_eq!(
        findings(disguised),
        [
            "anonymous_access/user:system:anonymous",
            "dangling_binding/sa:shop/gone",
            "everyone_access/group:system:authenticated"
        ]
    );
}

#[test]
#[ignore = "needs a control plane"]
fn a_fresh_control_plane_has_only_expected_risks() {
    let plane = ControlPlane::start(true);
    let mut objects = Vec::new();
    for kind in ["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "ServiceAccount", "Namespace"] {
        let listed = plane.admin.list(&crate::objects::collection(kind, None));
        objects.extend(listed.into_iter().map(|object| merged(object, json!({"kind": kind}))));
    }
    drop(plane);

    let scan = program::json(kubereach(&["scan", "-"]).write_stdin(list(&objects).to_string()));
    let risks: Vec<&Value> = items(&scan["exposure"]).iter().chain(items(&scan["findings"])).collect();
    assert!(risks.len() > 30);
    let unexpected_risks: Vec<&Value> =
        risks.iter().filter(|risk| risk["expected"] == false).map(|risk| &risk["id"]).collect();
    assert!(unexpected_risks.is_empty(), "{unexpected_risks:?}");
}

#[test]
#[ignore = "needs the reference corpus"]
fn partial_dumps_of_a_stock_cluster_raise_no_alarm_about_its_control_plane() {
    let forms = ["snapshot", "rbac-police-collect.json", "forms/kubehound_addons_01jd5w8x3k7q2m9r4t6v0yzabc.tar.gz"];
    for form in forms {
        let scan = program::json(&mut kubereach(&["scan", &shared(&format!("corpus/addons/{form}"))]));
        let subjects = [MANAGER, JOB_CONTROLLER, "user:system:kube-scheduler", "group:kubeadm:cluster-admins"];
        assert_foothold_kind(&scan, "expected", &subjects);
    }
}
