//! Displacing and steering the victim, and the guards against that.

use serde_json::json;

use super::{DRAIN, LOCKED, by, plain, steal, tainted, with_victim};
use crate::fixture::ClusterFixture;
use crate::objects::{budget, enforcing, merged, victim};
use crate::program::items;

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
fn permissions_combine_across_the_accounts_of_one_node() {
    let evictor = plain().agent("evictor", "", &["create pods/eviction"]);
    assert_eq!(steal(&evictor.clone().agent("closer", "", &["patch nodes"])), "open: cordon evict steal-pod");
    let elsewhere = evictor.grant("sa:agents/closer", "", &["patch nodes"]);
    assert_eq!(steal(&elsewhere), "possible: evict steal-pod");
    let combined = ["--from", "node:held", "--from", "sa:agents/closer", "--to", "sa:vault/prize"];
    assert_eq!(crate::program::json(&mut elsewhere.command("paths", &combined))["status"], "open");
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
    let fixture = plain().agent("thief", "", &["patch nodes home"]);
    assert_eq!(crate::program::json(&mut fixture.command("paths", &both))["status"], "open");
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
fn a_binding_needs_no_fit_and_no_race_once_nothing_else_fits() {
    let selective = json!({"nodeSelector": {LOCKED: "x"}});
    let pending =
        ClusterFixture::new().with_pod(victim("Deployment", selective), json!({"status": {"phase": "Pending"}}));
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
    let fixture = ClusterFixture::new()
        .with_pod(victim("Deployment", json!({})), unready)
        .with(merged(budget("vault/keep"), status));
    assert_eq!(by(fixture, &["create pods/eviction"]), "possible: evict steal-pod");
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
    let fixture = with_victim("Deployment", json!({"hostNetwork": true})).with(enforcing("vault", "baseline"));
    assert_eq!(by(fixture, DRAIN), "blocked: cordon evict steal-pod");
}
