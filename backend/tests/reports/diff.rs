//! `diff`: what counts as a change, and which object is named for it.

use serde_json::{Value, json};

use super::states::{Folder, State};
use crate::fixture::ClusterFixture;
use crate::objects::{
    account, binding, budget, enforcing, labelled, merged, object, role, token_secret, victim, workload,
};
use crate::program::{self, items, kubereach, output, refusal, shared};

/// Such as `exposure/user:ann none>open: ClusterRoleBinding x added`.
pub fn changes_in(diff: &Value, list: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let line = |shift: &Value| {
        let changed_object = |by: &Value| ["kind", "name", "change"].map(|field| text(&by[field])).join(" ");
        let by: Vec<String> = items(&shift["by"]).iter().map(changed_object).collect();
        let transition =
            shift.get("before").map(|was| format!(" {}>{}", text(&was["status"]), text(&shift["after"]["status"])));
        let untraced_mark = if shift["traced"] == true { "" } else { "?" };
        format!("{}{}:{untraced_mark} {}", text(&shift["id"]), transition.unwrap_or_default(), by.join(", "))
    };
    items(&diff[list]).iter().map(line).collect()
}

#[track_caller]
pub fn assert_change(diff: &Value, list: &str, expected: &str) {
    assert!(
        changes_in(diff, list).iter().any(|line| line == expected),
        "{expected} is not in {:#?}",
        changes_in(diff, list)
    );
}

#[track_caller]
fn assert_unchanged(diff: &Value) {
    assert_eq!(["opened", "closed", "changed", "unseen"].map(|list| changes_in(diff, list)).concat(), [""; 0]);
}

fn diff(old: &ClusterFixture, new: &ClusterFixture) -> Value {
    State::of(old).diff(&State::of(new))
}

#[test]
fn a_binding_opens_and_closes_a_path_and_its_findings() {
    let (old, new) = (State::demo(), State::demo().with(binding("oops", "cluster-admin", "user:ann")));
    let (forwards, backwards) = (old.diff(&new), new.diff(&old));
    assert_change(&forwards, "opened", "exposure/user:ann none>open: ClusterRoleBinding oops added");
    assert_change(&forwards, "opened", "cluster_admin/user:ann: ClusterRoleBinding oops added");
    assert!(changes_in(&forwards, "opened").iter().all(|line| line.contains("/user:ann")));
    assert_change(&backwards, "closed", "exposure/user:ann open>none: ClusterRoleBinding oops removed");
    assert_eq!(changes_in(&forwards, "opened").len(), changes_in(&backwards, "closed").len());
    assert_eq!([&forwards["closed"], &backwards["opened"]], [&json!([]); 2]);
}

#[test]
fn a_diff_of_two_clusters_warns_of_that() {
    let cluster =
        |uid: &str| ClusterFixture::new().with(object("Namespace", "kube-system", json!({"metadata": {"uid": uid}})));
    let warns =
        |old: &ClusterFixture, new: &ClusterFixture| diff(old, new)["warnings"].to_string().contains("of two clusters");
    assert!(warns(&cluster("one"), &cluster("another")));
    assert!(!warns(&cluster("one"), &cluster("one")));
    assert!(!warns(&cluster("one"), &ClusterFixture::new()));
}

#[test]
fn a_rule_is_named_and_a_release_beside_it_is_not() {
    let new = State::demo()
        .replacing("resources: [nodes/status], verbs: [patch]", "resources: [nodes/status], verbs: [get]")
        .replacing("registry.example/health-reporter:1", "registry.example/health-reporter:2")
        .replacing(
            "subjects: [{kind: ServiceAccount, name: rebalancer,",
            "subjects: [{kind: User, name: bob}, {kind: ServiceAccount, name: rebalancer,",
        );
    let diff = State::demo().diff(&new);
    assert_change(&diff, "closed", "exposure/node:web-1 open>possible: ClusterRole health-reporter changed");
    assert_change(&diff, "closed", "steal_pods/node:web-1: ClusterRole health-reporter changed");
}

#[test]
fn restarted_pods_and_replaced_nodes_are_no_change() {
    let restarted =
        State::demo().replacing("d36ec", "77f00").replacing("-02680", "-zzzzz").replacing("-feece", "-aaaaa");
    assert_unchanged(&State::demo().diff(&restarted));
    let replaced = [("web-1", "web-7"), ("web-2", "web-0"), ("batch-1", "ip-10-0-0-9"), ("control-1", "control-2")];
    let replaced = replaced.iter().fold(restarted, |state, (old, new)| state.replacing(old, new));
    let replaced = replaced.replacing("hostname: web-7,", "hostname: web-7, topology.kubernetes.io/zone: b,");
    assert_unchanged(&State::demo().diff(&replaced));
    assert_unchanged(&replaced.diff(&State::demo()));
    // The pod that makes web-1 open comes back on its twin.
    let moved = State::demo().replacing("web-1\n  serviceAccountName: health", "web-2\n  serviceAccountName: health");
    assert_unchanged(&State::demo().diff(&moved));
}

#[test]
fn pods_that_move_within_a_node_pool_are_no_change_but_permissions_that_combine_are() {
    let placed = |rules: [&str; 2], nodes: [&str; 2]| {
        let agents = ["a", "b"].into_iter().zip(rules).zip(nodes);
        agents.fold(ClusterFixture::new(), |fixture, ((name, rule), node)| {
            let agent = workload("Deployment", &format!("agents/{name}"), json!({"serviceAccountName": name}));
            fixture.grant(&format!("sa:agents/{name}"), "", &[rule]).running(agent, node)
        })
    };
    let alike = ["patch pods/status"; 2];
    assert_unchanged(&diff(&placed(alike, ["held", "held"]), &placed(alike, ["home", "other"])));
    let split_permissions = ["create pods/eviction", "patch nodes/status"];
    let met = diff(&placed(split_permissions, ["held", "home"]), &placed(split_permissions, ["held", "held"]));
    assert_eq!(changes_in(&met, "opened"), ["steal_pods/node:held: Deployment b moved"]);
}

#[test]
fn a_token_that_appears_and_a_role_that_vanishes_are_named() {
    let reader = ClusterFixture::new().grant("user:ann", "", &["get secrets"]);
    let with_token = diff(&reader, &reader.clone().with(token_secret("vault/legacy", "prize")));
    assert_change(&with_token, "opened", "retrieve_token_secrets/user:ann: Secret legacy added");
    assert_change(&with_token, "opened", "exposure/user:ann none>open: Secret legacy added");

    let dangling =
        ClusterFixture::new().with(role("shop/other", &["get pods"])).with(binding("shop/b", "shop/gone", "user:ann"));
    let whole = dangling.clone().with(role("shop/gone", &["get pods"]));
    assert_eq!(changes_in(&diff(&whole, &dangling), "opened"), ["dangling_binding/user:ann: Role gone removed"]);
}

#[test]
fn jobs_and_bare_pods_come_back_under_other_names() {
    let run = |minute: &str, suffix: &str| {
        let strong = json!({"serviceAccountName": "prize"});
        let fixture =
            ClusterFixture::new().running(workload("Job", &format!("vault/nightly-{minute}"), strong.clone()), "home");
        fixture.running(workload("Pod", &format!("vault/runner-{suffix}"), strong), "home")
    };
    let (old, new) = (run("29000000", "abcde"), run("29001440", "fghij"));
    assert_unchanged(&diff(&old, &new));
    let more = new.running(workload("Pod", "vault/debug", json!({"serviceAccountName": "prize"})), "home");
    assert_eq!(changes_in(&diff(&old, &more), "opened").len(), 1);
}

#[test]
fn a_pool_may_grow_but_a_node_of_a_new_sort_is_a_change() {
    let agent = workload("DaemonSet", "vault/agent", json!({"serviceAccountName": "prize"}));
    let old = ClusterFixture::new().with(agent);
    let node =
        |labels| merged(crate::objects::node("fresh", &json!("v1.34.3")), json!({"metadata": {"labels": labels}}));
    let grown = old.clone().with(node(json!({})));
    assert_unchanged(&diff(&old, &grown));
    assert_unchanged(&diff(&grown, &old));
    let other_sort = diff(&old, &old.clone().with(node(json!({"karpenter.sh/nodepool": "guests"}))));
    assert_change(&other_sort, "opened", "exposure/node:fresh none>open: Node fresh added");
}

#[test]
fn a_workload_that_spreads_or_moves_to_another_pool_is_named() {
    let strong = |change| workload("DaemonSet", "vault/agent", merged(json!({"serviceAccountName": "prize"}), change));
    let confined = ClusterFixture::new().with(strong(json!({"nodeName": "home"})));
    let spread = diff(&confined, &ClusterFixture::new().with(strong(json!({}))));
    assert_change(&spread, "opened", "exposure/node:held none>open: DaemonSet agent changed");

    let pools = ClusterFixture::new().node("held", json!({"metadata": {"labels": {"pool": "guests"}}}));
    let on = |node| pools.clone().running(victim("Deployment", json!({})), node);
    let moved = diff(&on("home"), &on("held"));
    assert_change(&moved, "opened", "exposure/node:held none>open: Deployment victim moved");
    assert_change(&moved, "opened", "exposure/user:system:node:held none>open: Deployment victim moved");
    assert_change(&moved, "closed", "exposure/node:home open>none: Deployment victim moved");
}

#[test]
fn one_node_opening_is_not_set_off_against_another_closing_for_another_reason() {
    let old = ClusterFixture::new().running(victim("Deployment", json!({})), "home");
    let new = ClusterFixture::new().agent("rogue", "", &["* *.*"]);
    let diff = diff(&old, &new);
    assert!(changes_in(&diff, "opened").iter().any(|line| line.starts_with("exposure/node:held none>open")));
    assert_change(&diff, "closed", "exposure/node:home open>none: Deployment victim removed");
}

#[test]
fn a_guard_that_comes_or_goes_is_named() {
    let thief = ClusterFixture::new().running(victim("Deployment", json!({})), "home");
    let thief = thief.agent("thief", "", &["create pods/eviction"]);
    let guarded = thief.clone().with(budget("vault/keep"));
    assert_change(
        &diff(&thief, &guarded),
        "closed",
        "exposure/node:held possible>blocked: PodDisruptionBudget keep added",
    );
    assert_change(
        &diff(&guarded, &thief),
        "opened",
        "exposure/node:held blocked>possible: PodDisruptionBudget keep removed",
    );

    let tenant = ClusterFixture::new().running(victim("Deployment", json!({})), "home").grant(
        "user:ann",
        "shop",
        &["create pods"],
    );
    let [strict, lax] = ["baseline", "privileged"].map(|level| tenant.clone().with(enforcing("shop", level)));
    assert_change(&diff(&strict, &lax), "opened", "exposure/user:ann blocked>open: Namespace shop changed");
}

#[test]
fn an_aggregated_role_a_token_mount_and_a_service_are_named() {
    let selector = json!({"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"into": "team"}}]}});
    let team =
        ClusterFixture::new().with(object("ClusterRole", "team", selector)).with(binding("team", "team", "user:ann"));
    let part = merged(
        role("part", &["create serviceaccounts/token"]),
        labelled("ClusterRole", "part", json!({"into": "team"})),
    );
    assert_change(
        &diff(&team, &team.clone().with(part)),
        "opened",
        "exposure/user:ann none>open: ClusterRole part added",
    );

    let mounted = ClusterFixture::complete().with(victim("Deployment", json!({})));
    let unmounted =
        mounted.clone().with(merged(account("vault/prize"), json!({"automountServiceAccountToken": false})));
    assert_change(
        &diff(&mounted, &unmounted),
        "closed",
        "exposure/pod:vault/victim open>none: ServiceAccount prize changed",
    );

    let spec = json!({"type": "LoadBalancer", "selector": {"app": "victim"}});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "vault", "name": "door"}, "spec": spec});
    let exposed = mounted.clone().with(service);
    assert_change(&diff(&mounted, &exposed), "opened", "exposure/pod:vault/victim open>open: Service door added");
    assert_change(&diff(&exposed, &mounted), "changed", "exposure/pod:vault/victim open>open: Service door removed");
}

#[test]
fn a_path_that_survives_by_another_route_is_not_closed() {
    let minting = ClusterFixture::new().grant("user:ann", "vault", &["create serviceaccounts/token"]);
    let diff = diff(&minting.clone().with(binding("direct", "cluster-admin", "user:ann")), &minting);
    assert_eq!(changes_in(&diff, "changed"), ["exposure/user:ann open>open: ClusterRoleBinding direct removed"]);
    assert!(changes_in(&diff, "closed").iter().all(|line| !line.starts_with("exposure/")));
}

#[test]
fn stored_snapshots_give_the_same_bytes_as_their_files_and_can_fail_a_pipeline() {
    let new = State::demo().with(binding("oops", "cluster-admin", "user:ann"));
    let folder = Folder::with(&[("old.yaml", &State::demo().0), ("new.yaml", &new.0)]);
    assert!(refusal(&mut folder.run("diff old.yaml typo")).contains("there is no file `typo`"));
    ["import old.yaml", "import new.yaml"].iter().for_each(|line| drop(output(&mut folder.run(line))));
    let text = output(&mut folder.run("diff old.yaml new.yaml"));
    assert!(
        text.contains("ClusterRoleBinding oops was added\n    [path, none -> open] user:ann is cluster admin"),
        "{text}"
    );
    assert_eq!(output(&mut folder.run("diff old new")), text);
    assert_eq!(output(folder.run("diff old -").write_stdin(new.0)), text);
    assert!(output(&mut folder.run("diff old old")).contains("No path or finding has opened or closed."));
    assert!(refusal(&mut folder.run("diff old typo")).contains("there is no snapshot `typo`"));
    assert_eq!(
        ["diff old new --fail-on critical", "diff new old --fail-on low"].map(|line| folder.verdict(line).0),
        [1, 0]
    );
}

#[test]
#[ignore = "needs the reference corpus"]
fn a_real_cluster_with_every_pod_and_node_renamed_is_unchanged() {
    let (snapshot, folder) = (shared("corpus/addons/snapshot"), Folder::with(&[]));
    let nodes =
        [("general-1", "w-c"), ("general-2", "w-b"), ("general-3", "w-a"), ("windows-1", "x-2"), ("cp-1", "cp-9")];
    for file in std::fs::read_dir(&snapshot).unwrap().map(Result::unwrap) {
        let text = std::fs::read_to_string(file.path()).unwrap();
        let mut list: Value =
            serde_json::from_str(&nodes.iter().fold(text, |text, (old, new)| text.replace(old, new))).unwrap();
        let objects = list.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten();
        // A kubelet names a mirror pod after its node, so those have their new names already.
        let is_mirror = |pod: &Value| pod["metadata"]["annotations"].get("kubernetes.io/config.mirror").is_some();
        for (number, pod) in objects.filter(|object| object["kind"] == "Pod" && !is_mirror(object)).enumerate() {
            pod["metadata"]["name"] = format!("p{}", 999 - number).into();
        }
        folder.save(file.file_name().to_str().unwrap(), list.to_string());
    }
    assert_unchanged(&program::json(&mut kubereach(&["diff", &snapshot, program::text(folder.0.path())])));
}
