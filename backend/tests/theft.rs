//! Stealing a pod: from the node `held`, for the token of `vault/prize`, whose pod is on `home`.

use serde_json::{Value, json};

use crate::objects::{budget, enforcing, merged, object, victim, workload};
use crate::program::items;
use crate::sketch::Sketch;

const DRAIN: &[&str] = &["delete pods", "patch nodes"];
const LOCKED: &str = "node-restriction.kubernetes.io/pool";

fn with_victim(kind: &str, spec: Value) -> Sketch {
    Sketch::new().running(victim(kind, spec), "home")
}

fn plain() -> Sketch {
    with_victim("Deployment", json!({}))
}

fn steal(sketch: &Sketch) -> String {
    sketch.route("node:held", "sa:vault/prize")
}

fn by(sketch: Sketch, rules: &[&str]) -> String {
    steal(&sketch.agent("thief", "", rules))
}

fn labels(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

fn tainted() -> Value {
    json!({"spec": {"taints": [{"key": "dedicated", "effect": "NoSchedule"}]}})
}

#[test]
fn each_permission_gives_its_own_route() {
    let routes: [(&[&str], &str); 13] = [
        (&["get pods"], "none"),
        (&["create pods/eviction"], "possible: evict steal-pod"),
        (&["create pods.policy/eviction"], "none"),
        (DRAIN, "open: cordon evict steal-pod"),
        (&["update nodes"], "open: cordon taint steal-pod"),
        (&["patch nodes/status"], "open: cordon delete-node steal-pod"),
        (&["delete nodes"], "open: delete-node steal-pod"),
        (&["deletecollection nodes"], "open: delete-node steal-pod"),
        (&["patch deployments.apps/scale"], "possible: scale steal-pod"),
        (&["patch deployments.apps/scale other"], "none"),
        (&["delete pods", "create bindings"], "possible: evict bind-pod steal-pod"),
        (&["deletecollection pods victim-0"], "none"),
        (&["delete pods victim-0", "patch nodes home other"], "open: cordon cordon evict steal-pod"),
    ];
    for (rules, expected) in routes {
        assert_eq!(by(plain(), rules), expected, "{rules:?}");
    }
}

#[test]
fn halves_combine_across_the_accounts_of_one_node() {
    let evictor = plain().agent("evictor", "", &["create pods/eviction"]);
    assert_eq!(steal(&evictor.clone().agent("closer", "", &["patch nodes"])), "open: cordon evict steal-pod");
    let elsewhere = evictor.grant("sa:agents/closer", "", &["patch nodes"]);
    assert_eq!(steal(&elsewhere), "possible: evict steal-pod");
    let pooled = ["--from", "node:held", "--from", "sa:agents/closer", "--to", "sa:vault/prize"];
    assert_eq!(crate::program::json(&mut elsewhere.command("paths", &pooled))["status"], "open");
}

#[test]
fn the_least_disruptive_variant_is_shown_and_the_rest_are_listed() {
    let paths = plain().agent("thief", "", DRAIN).paths("node:held", "sa:vault/prize");
    let steps = items(&paths["paths"][0]["steps"]);
    let evict = steps.iter().find(|step| step["technique"] == "evict").unwrap();
    let others: Vec<_> = items(&evict["alternatives"]).iter().map(|other| &other["technique"]).collect();
    assert_eq!(others, ["taint", "delete-node"]);
    assert_eq!(evict["evidence"][0]["rule"], json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["delete"]}));
    assert_eq!(evict["requests"][0]["path"], "/api/v1/namespaces/vault/pods/victim-0");
    assert_eq!(steps[3]["needs"], json!([1, 2]));
}

#[test]
fn steering_must_close_every_other_node_that_qualifies() {
    assert_eq!(by(plain(), &["patch nodes home"]), "possible: taint steal-pod");
    assert_eq!(by(plain().node("other", tainted()), &["patch nodes home"]), "open: cordon taint steal-pod");
}

#[test]
fn each_other_node_may_be_closed_in_its_own_way_or_held() {
    assert_eq!(
        by(plain(), &["delete pods", "patch nodes home", "patch nodes/status other"]),
        "open: cordon cordon evict steal-pod"
    );
    let both = ["--from", "node:held", "--from", "node:other", "--to", "sa:vault/prize"];
    let sketch = plain().agent("thief", "", &["patch nodes home"]);
    assert_eq!(crate::program::json(&mut sketch.command("paths", &both))["status"], "open");
}

#[test]
fn a_kubelet_has_what_rbac_adds_for_its_own_node() {
    let daemon = with_victim("DaemonSet", json!({})).node("held", tainted());
    assert_eq!(steal(&daemon.grant("group:system:nodes", "", &["delete nodes"])), "open: delete-node steal-pod");
    let tokenless = Sketch::new().running(victim("Pod", json!({"automountServiceAccountToken": false})), "held");
    assert_eq!(steal(&tokenless), "none");
    assert_eq!(
        steal(&tokenless.grant("group:system:nodes", "", &["request-serviceaccounts-token-audience *"])),
        "open"
    );
}

#[test]
fn the_group_of_kubelets_alone_is_neither_authorized_nor_restricted() {
    let off = plain().flags(&["--node-restriction", "off"]);
    assert_eq!(off.route("group:system:nodes", "sa:vault/prize"), "none");
    let granted = plain().grant("group:system:nodes", "", &["create pods"]);
    assert_eq!(granted.route("group:system:nodes", "sa:vault/prize"), "open: run-pod");
}

#[test]
fn a_kubelet_that_nothing_authorizes_fetches_no_token() {
    let sketch = Sketch::new().running(victim("Pod", json!({})), "held").flags(&["--node-authorizer", "off"]);
    assert_eq!(sketch.route("user:system:node:held", "sa:vault/prize"), "none");
    assert_eq!(steal(&sketch), "open");
}

#[test]
fn a_stolen_pod_brings_its_pull_secrets() {
    let spec = json!({"automountServiceAccountToken": false, "imagePullSecrets": [{"name": "old"}]});
    let sketch = with_victim("Deployment", spec).with(crate::objects::token_secret("vault/old", "prize"));
    assert_eq!(by(sketch, DRAIN), "open: cordon evict steal-pod secret-token");
}

#[test]
fn a_role_binding_grants_nothing_on_nodes() {
    assert_eq!(steal(&plain().agent("thief", "vault", &["patch,delete nodes"])), "none");
}

#[test]
fn tolerations_decide_which_taints_work() {
    let tolerating = |toleration| by(with_victim("Deployment", json!({"tolerations": [toleration]})), &["patch nodes"]);
    assert_eq!(tolerating(json!({"key": "other", "operator": "Exists"})), "open: cordon taint steal-pod");
    assert_eq!(tolerating(json!({"operator": "Exists", "effect": "NoSchedule"})), "open: taint steal-pod");
    assert_eq!(tolerating(json!({"operator": "Exists", "effect": "NoExecute"})), "open: cordon delete-node steal-pod");
    let for_a_while = json!({"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 15});
    assert_eq!(tolerating(for_a_while), "open: cordon taint steal-pod");
    assert_eq!(tolerating(json!({"operator": "Exists"})), "open: delete-node steal-pod");
}

#[test]
fn a_victim_needs_a_controller_that_makes_a_pod_with_a_token() {
    assert_eq!(by(with_victim("Pod", json!({})), DRAIN), "none");
    assert_eq!(by(with_victim("Deployment", json!({"automountServiceAccountToken": false})), DRAIN), "none");
    assert_eq!(by(with_victim("Deployment", json!({"nodeName": "home"})), DRAIN), "none");
    let job = |change| Sketch::new().running(merged(victim("Job", json!({})), change), "home");
    assert_eq!(by(job(json!({})), DRAIN), "open: cordon evict steal-pod");
    assert_eq!(by(job(json!({"spec": {"backoffLimit": 0}})), DRAIN), "none");
    assert_eq!(by(job(json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}})), DRAIN), "none");
}

#[test]
fn a_token_for_another_audience_is_of_no_use() {
    let projecting = |audience| {
        let volume = json!({"name": "t", "projected": {"sources": [{"serviceAccountToken": {"audience": audience}}]}});
        let spec = json!({"automountServiceAccountToken": false, "volumes": [volume]});
        steal(&Sketch::new().running(victim("Pod", spec), "held"))
    };
    assert_eq!(projecting(""), "open");
    assert_eq!(projecting("vault"), "none");
}

#[test]
fn a_finished_pod_still_gives_its_node_the_token() {
    let finished = json!({"spec": {"nodeName": "held"}, "status": {"phase": "Succeeded"}});
    assert_eq!(steal(&Sketch::new().with_pod(victim("Pod", json!({})), finished)), "open");
}

#[test]
fn a_kubelet_sets_only_the_labels_that_node_restriction_allows() {
    let daemon = |key: &str| {
        with_victim("DaemonSet", json!({"nodeSelector": {key: "x"}})).node("home", labels(json!({key: "x"})))
    };
    for key in
        ["pool", "kubernetes.io/os", "node.kubernetes.io/pool", "node-role.x-k8s.io/x", "eks.amazonaws.com/nodegroup"]
    {
        assert_eq!(steal(&daemon(key)), "open: label-hijack steal-pod", "{key}");
    }
    for key in [LOCKED, "a.node-restriction.kubernetes.io/x", "node-role.kubernetes.io/infra", "foo.k8s.io/x"] {
        assert_eq!(steal(&daemon(key)), "none", "{key}");
        assert_eq!(by(daemon(key), &["patch nodes/status held"]), "open: label-hijack steal-pod", "{key}");
        assert_eq!(by(daemon(key), &["patch nodes/status other"]), "none", "{key}");
    }
}

#[test]
fn a_held_nodes_taint_must_be_lifted_by_someone_else() {
    let daemon = || with_victim("DaemonSet", json!({})).node("held", tainted());
    assert_eq!(steal(&daemon()), "none");
    assert_eq!(by(daemon(), &["patch nodes held"]), "open: taint steal-pod");
    assert_eq!(by(daemon(), &["delete nodes held"]), "open: delete-node steal-pod");
    let selective = with_victim("DaemonSet", json!({"nodeSelector": {LOCKED: "x"}})).node("held", tainted());
    assert_eq!(by(selective.clone(), &["patch nodes"]), "open: taint label-hijack steal-pod");
    assert_eq!(by(selective, &["delete nodes"]), "none");
}

#[test]
fn a_kubelet_uncordons_its_own_node() {
    let cordoned = plain().node("held", json!({"spec": {"unschedulable": true}}));
    assert_eq!(by(cordoned, &["delete pods"]), "possible: cordon evict steal-pod");
}

#[test]
fn affinities_are_met_by_relabelling() {
    let required = "requiredDuringSchedulingIgnoredDuringExecution";
    let on_nodes = |key: &str, operator, values| {
        let term = json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
        let spec = json!({"affinity": {"nodeAffinity": {required: {"nodeSelectorTerms": [term]}}}});
        steal(&with_victim("DaemonSet", spec).node("held", labels(json!({LOCKED: "a", "tier": "1"}))))
    };
    assert_eq!(on_nodes("tier", "Gt", json!(["5"])), "open: label-hijack steal-pod");
    assert_eq!(on_nodes("tier", "DoesNotExist", json!([])), "open: label-hijack steal-pod");
    assert_eq!(on_nodes(LOCKED, "NotIn", json!(["a"])), "none");

    let apart = |key| {
        let term = json!({"labelSelector": {"matchLabels": {"app": "rival"}}, "topologyKey": key});
        let sketch = with_victim("Deployment", json!({"affinity": {"podAntiAffinity": {required: [term]}}}));
        let sketch = sketch
            .running(workload("Pod", "vault/rival", json!({})), "held")
            .node("held", labels(json!({LOCKED: "a"})));
        by(sketch, &["delete pods"])
    };
    assert_eq!(apart("kubernetes.io/hostname"), "possible: label-hijack evict steal-pod");
    assert_eq!(apart(LOCKED), "none");
}

#[test]
fn a_local_volume_ties_a_pod_to_a_label() {
    let term = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["home"]}]});
    let sketch =
        with_victim("StatefulSet", json!({"volumes": [{"name": "d", "persistentVolumeClaim": {"claimName": "d"}}]}))
            .with(object("PersistentVolumeClaim", "vault/d", json!({"spec": {"volumeName": "disk"}})))
            .with(object(
                "PersistentVolume",
                "disk",
                json!({"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}}),
            ));
    assert_eq!(by(sketch.clone(), DRAIN), "open: label-hijack cordon evict steal-pod");
    let repelling = sketch.with(enforcing("agents", "restricted")).agent("thief", "agents", &["create pods"]);
    assert_eq!(steal(&repelling), "possible: label-hijack repel steal-pod");
}

#[test]
fn a_binding_needs_no_fit_and_no_race_once_nothing_else_fits() {
    let selective = json!({"nodeSelector": {LOCKED: "x"}});
    let pending = Sketch::new().with_pod(victim("Deployment", selective), json!({"status": {"phase": "Pending"}}));
    assert_eq!(steal(&pending), "none");
    assert_eq!(by(pending, &["create pods/binding"]), "open: bind-pod steal-pod");
}

#[test]
fn running_pods_anywhere_both_steers_and_displaces() {
    let runner = |spec| {
        steal(&with_victim("Deployment", spec).with(enforcing("agents", "restricted")).agent(
            "thief",
            "agents",
            &["create pods"],
        ))
    };
    assert_eq!(runner(json!({})), "open: repel repel steal-pod");
    assert_eq!(runner(json!({"priorityClassName": "system-node-critical"})), "blocked: host-pod");
}

#[test]
fn a_budget_refuses_only_evictions_that_would_break_it() {
    let guarded = || plain().with(budget("vault/keep"));
    assert_eq!(by(guarded(), &["create pods/eviction"]), "blocked: evict steal-pod");
    assert_eq!(by(guarded(), &["delete pods"]), "possible: evict steal-pod");
    assert_eq!(
        by(guarded(), &["create pods/eviction", "delete poddisruptionbudgets.policy"]),
        "possible: remove-budget evict steal-pod"
    );

    let with_status = |status| plain().with(merged(budget("vault/keep"), json!({"status": status})));
    assert_eq!(
        by(with_status(json!({"disruptionsAllowed": 1})), &["create pods/eviction"]),
        "possible: evict steal-pod"
    );
    let twice = with_status(json!({"disruptionsAllowed": 1}))
        .with(merged(budget("vault/more"), json!({"spec": {"minAvailable": 0}})));
    assert_eq!(by(twice, &["create pods/eviction"]), "blocked: evict steal-pod");

    let unready = json!({"spec": {"nodeName": "home"}, "status": {"phase": "Running"}});
    let status = json!({"status": {"disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1}});
    let sketch =
        Sketch::new().with_pod(victim("Deployment", json!({})), unready).with(merged(budget("vault/keep"), status));
    assert_eq!(by(sketch, &["create pods/eviction"]), "possible: evict steal-pod");
}

#[test]
fn a_blocked_step_names_its_guard() {
    let paths = plain()
        .with(budget("vault/keep"))
        .agent("thief", "", &["create pods/eviction"])
        .paths("node:held", "cluster-admin");
    let step = &paths["paths"][0]["steps"][1];
    assert_eq!(step["status"], "blocked");
    assert_eq!(
        [&step["guards"][0]["guard"], &step["guards"][0]["verdict"]],
        ["PodDisruptionBudget vault/keep", "denied"]
    );
}

#[test]
fn pod_security_can_refuse_the_victims_own_replacement() {
    let sketch = with_victim("Deployment", json!({"hostNetwork": true})).with(enforcing("vault", "baseline"));
    assert_eq!(by(sketch, DRAIN), "blocked: cordon evict steal-pod");
}

#[test]
fn node_restriction_confines_a_kubelet_whatever_rbac_grants() {
    let granted = || plain().grant("group:system:nodes", "", &["patch,delete nodes", "create,delete pods"]);
    assert_eq!(steal(&granted()), "none");
    assert_eq!(steal(&plain().grant("group:system:authenticated", "", DRAIN)), "none");
    assert_eq!(steal(&plain().flags(&["--node-restriction", "off"])), "open: run-pod");
    assert_eq!(steal(&plain().flags(&["--node-restriction", "off", "--node-authorizer", "off"])), "none");
    assert_eq!(steal(&granted().flags(&["--node-restriction", "off", "--node-authorizer", "off"])), "open: run-pod");
}

#[test]
fn node_restriction_is_read_from_the_api_servers_arguments() {
    let started_with = |arguments: &[&str]| {
        let container = json!({"name": "kube-apiserver", "command": ["kube-apiserver", "--authorization-mode=Node,RBAC"], "args": arguments});
        let mirror = json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "x"}}, "spec": {"containers": [container]}});
        steal(&plain().running(object("Pod", "kube-system/kube-apiserver", mirror), "other"))
    };
    assert_eq!(started_with(&["--enable-admission-plugins=AlwaysPullImages,NodeRestriction"]), "none");
    assert_eq!(started_with(&["--enable-admission-plugins", "NodeRestriction"]), "none");
    assert_eq!(started_with(&[]), "open: run-pod");
}

#[test]
fn a_workload_without_pods_stands_for_them() {
    assert_eq!(steal(&Sketch::new().with(victim("DaemonSet", json!({})))), "open");
    assert_eq!(steal(&Sketch::new().with(victim("Deployment", json!({})))), "possible");
    let failed = json!({"spec": {"nodeName": "home"}, "status": {"phase": "Failed"}});
    assert_eq!(steal(&Sketch::new().with_pod(victim("Deployment", json!({})), failed)), "possible");
    let done = json!({"spec": {"nodeName": "home"}, "status": {"phase": "Succeeded"}});
    assert_eq!(by(Sketch::new().with_pod(victim("Job", json!({})), done), DRAIN), "none");
    assert_eq!(steal(&Sketch::new().with(victim("Deployment", json!({"nodeSelector": {LOCKED: "x"}})))), "none");
    let idle = || Sketch::new().with(merged(victim("Deployment", json!({})), json!({"spec": {"replicas": 0}})));
    assert_eq!(steal(&idle()), "none");
    assert_eq!(by(idle(), &["patch deployments.apps/scale", "patch nodes"]), "open: cordon scale steal-pod");
}
