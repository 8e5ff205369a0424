//! The own-node policy holds only an attacker who cannot get the agent's tokens for other nodes.

use serde_json::{Value, json};

use super::cases::{base, node_agent};
use super::planned::{Planned, texts};
use crate::admission::guards::{self, on_pods};
use crate::fixture::{ClusterFixture, route};
use crate::objects::{enforcing, merged, node, token_secret, workload};
use crate::program::{self, items};

const FLAGS: [&str; 3] = ["--change-add-ons", "--pin=sa:vault/prize", "--pin=sa:agents/cordoner"];
const CLAIM: &str = "userextras.authentication.k8s.io/authentication.kubernetes.io/node-name";

/// The agent runs on every node.
fn everywhere(rules: &[&str]) -> ClusterFixture {
    let agent = workload("DaemonSet", "agents/cordoner", json!({"serviceAccountName": "cordoner"}));
    base().grant("sa:agents/cordoner", "", rules).with(agent)
}

/// The policy and its binding, as a plan writes them.
fn policy() -> Vec<Value> {
    let plan = Planned::of(&node_agent(), &FLAGS).plan;
    items(&plan["changes"][0]["requests"]).iter().map(|request| request["object"].clone()).collect()
}

fn guarded(fixture: ClusterFixture, policy: &[Value]) -> ClusterFixture {
    policy.iter().cloned().fold(fixture, ClusterFixture::with)
}

fn from_held(fixture: &ClusterFixture) -> Value {
    fixture.paths("node:held", "cluster-admin")
}

#[test]
fn each_way_to_a_token_for_another_node_gets_past_the_policy() {
    let cluster = guarded(everywhere(&["patch nodes"]), &policy());
    assert_eq!(from_held(&cluster)["status"], "blocked");
    let impersonation = ["impersonate serviceaccounts cordoner", &format!("impersonate {CLAIM}")];
    for (namespace, rules, technique) in [
        ("agents", &["create serviceaccounts/token cordoner"][..], "token-request"),
        ("agents", &["create pods/exec"], "exec"),
        ("agents", &["patch pods/ephemeralcontainers"], "ephemeral-container"),
        ("", &impersonation, "impersonate"),
    ] {
        let route = route(&from_held(&cluster.clone().agent("thief", namespace, rules)));
        assert!(route.starts_with("open: ") && route.contains(technique), "{rules:?}: {route}");
    }

    // Otherwise the attacker's own pods would preempt the victim.
    let no_preemption = on_pods("!has(object.spec.priorityClassName)");
    let launcher = guarded(cluster, &no_preemption).with(enforcing("agents", "baseline"));
    let route = route(&from_held(&launcher.agent("thief", "agents", &["create pods"])));
    assert!(route.starts_with("open: ") && route.contains("run-pod"), "{route}");
}

#[test]
fn a_token_that_names_no_node_passes_only_a_policy_that_lets_it() {
    let strict = policy();
    let mut lenient = strict.clone();
    let has_claim = json!({"name": "bound", "expression": "has(request.userInfo.extra)"});
    lenient[0]["spec"]["matchConditions"].as_array_mut().unwrap().push(has_claim);
    let cluster = everywhere(&["patch nodes"]).with(token_secret("agents/token", "cordoner"));
    assert_eq!(from_held(&guarded(cluster.clone(), &lenient))["status"], "blocked");
    for rule in ["get secrets", "impersonate serviceaccounts"] {
        let cluster = cluster.clone().agent("thief", "agents", &[rule]);
        assert_eq!(from_held(&guarded(cluster.clone(), &strict))["status"], "blocked", "{rule}");
        assert_eq!(from_held(&guarded(cluster, &lenient))["status"], "open", "{rule}");
    }
}

#[test]
fn a_token_serves_only_for_the_node_that_it_names() {
    let policy = policy();
    let status = |fixture: ClusterFixture, footholds: &[&str]| {
        let flags: Vec<&str> = footholds.iter().flat_map(|&foothold| ["--from", foothold]).collect();
        program::json(&mut guarded(fixture, &policy).command("paths", &flags))["status"].take()
    };
    let cluster = everywhere(&["patch nodes"]);
    assert_eq!(status(node_agent().agent("thief", "agents", &["create pods/exec"]), &["node:held"]), "blocked");
    assert_eq!(status(cluster.clone(), &["node:held", "node:other"]), "blocked");
    // The victim can be driven off `home`, but `other` cannot be closed to it.
    assert_eq!(status(cluster.clone(), &["node:held", "pod:agents/cordoner-home"]), "possible");
    assert_eq!(status(cluster.clone(), &["node:held", "node:other", "pod:agents/cordoner-home"]), "open");

    let proxy = cluster.agent("thief", "", &["get nodes/proxy other"]);
    assert_eq!(status(proxy.clone(), &["node:held"]), "blocked");
    assert_eq!(status(proxy, &["node:held", "pod:agents/cordoner-home"]), "open");
}

#[test]
fn a_pod_on_another_node_is_deleted_with_that_nodes_token() {
    let cluster = guarded(everywhere(&["delete pods"]), &policy());
    assert_eq!(from_held(&cluster)["status"], "blocked");
    let paths = from_held(&cluster.agent("thief", "agents", &["create serviceaccounts/token"]));
    assert_eq!(route(&paths), "possible: token-request evict steal-pod");
}

#[test]
fn a_label_that_no_policy_reads_tells_no_nodes_apart() {
    let add_node = |fixture: ClusterFixture, number| {
        let labels = json!({"metadata": {"labels": {"instance": format!("i-{number}")}}});
        fixture.with(merged(node(&format!("spare-{number}"), &json!("v1.34.3")), labels))
    };
    let cluster = (0..70).fold(everywhere(&["patch nodes"]), add_node);
    let status = |expression| {
        let policy = guards::policy("guard", &["UPDATE nodes"], expression);
        from_held(&guarded(cluster.clone(), &policy))["status"].take()
    };
    assert_eq!(status("!has(object.spec.configSource)"), "open");
    assert_eq!(status("request.userInfo.username == 'admin'"), "blocked");
}

#[test]
fn tokens_from_very_many_nodes_leave_the_path_possible() {
    let add_node = |fixture: ClusterFixture, number| fixture.with(node(&format!("spare-{number}"), &json!("v1.34.3")));
    let cluster = guarded((0..70).fold(everywhere(&["patch nodes"]), add_node), &policy());
    assert_eq!(from_held(&cluster)["status"], "blocked");
    assert_eq!(from_held(&cluster.clone().agent("thief", "agents", &["create pods/exec"]))["status"], "possible");
    assert_eq!(from_held(&cluster.agent("thief", "agents", &["create serviceaccounts/token"]))["status"], "open");
}

#[test]
fn a_plan_closes_the_bypass_of_the_policy_or_takes_no_credit() {
    let cluster = everywhere(&["patch nodes"]).agent("thief", "agents", &["create serviceaccounts/token"]);
    let flags = [&FLAGS[..], &["--pin=workload:*", "--pin=pod:*", "--from=node:held"]].concat();
    let planned = Planned::of(&cluster, &flags);
    let mut kinds = texts(&planned.plan["changes"], "kind");
    kinds.sort_unstable();
    assert_eq!(kinds, ["own-node-policy", "remove-permission"]);
    assert_eq!(planned.assert_proven().status("node:held"), "blocked");

    let unfixable = Planned::of(&cluster, &[&flags[..], &["--pin=sa:agents/thief"]].concat());
    assert_eq!(unfixable.titles(), [""; 0]);
    assert_eq!(unfixable.assert_proven().foothold_result("node:held")["after"], "open");
}
