//! What a plan closes, what it leaves alone, and what it says of the rest.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::cases::base;
use super::planned::{Planned, texts};
use crate::fixture::ClusterFixture;
use crate::objects::{binding, merged, object, role, token_secret, workload};
use crate::program::{self, items, kubereach, output, project, refusal};

const PIN_ADMIN: &str = "--pin=sa:vault/prize";

fn reasons<'a>(planned: &'a Planned, subject: &str) -> Vec<&'a str> {
    texts(&planned.foothold_result(subject)["responsible"], "reason")
}

#[test]
fn the_demos_plan_closes_every_foothold_if_it_may_change_add_ons() {
    let planned = Planned::new(&[&project("fixtures/demo.yaml")], &["--change-add-ons"]);
    assert!(planned.plan["before"]["open"].as_u64().unwrap() >= 10);
    assert_eq!(planned.plan["after"]["open"], 0);
    planned.assert_proven().assert_minimal();
}

#[test]
fn the_demos_default_plan_closes_something() {
    let plan = Planned::new(&[&project("fixtures/demo.yaml")], &[]).plan;
    assert!(plan["after"]["open"].as_u64() < plan["before"]["open"].as_u64());
}

#[test]
fn the_demos_plan_goes_round_a_pinned_deployer() {
    let planned =
        Planned::new(&[&project("fixtures/demo.yaml")], &["--change-add-ons", "--pin=clusterrolebinding:deployer"]);
    for node in ["node:web-1", "node:batch-1", "node:general-1"] {
        assert_ne!(planned.status(node), "open", "{node}");
    }
    let host = planned.foothold_result("node:platform-1");
    assert_eq!(
        (&host["after"], &host["responsible"][0]["grant"]["binding"]["name"]),
        (&json!("open"), &json!("deployer"))
    );
    assert_eq!(reasons(&planned, "node:platform-1"), ["pinned by `clusterrolebinding:deployer`"]);
    planned.assert_proven().assert_minimal();
}

#[test]
fn redundant_routes_are_closed_as_one_set_and_sets_are_ranked() {
    let team = json!({"subjects": (["a", "b", "c", "d", "e"].map(|name| json!({"kind": "User", "name": name})))});
    let fixture = (base().grant("user:alone", "vault", &["create pods/exec"]))
        .with(role("enter", &["create pods/exec"]))
        .with(role("mint", &["create serviceaccounts/token"]))
        .with(merged(binding("vault/enter", "enter", "user:a"), team.clone()))
        .with(merged(binding("vault/mint", "mint", "user:a"), team));
    let planned = Planned::of(&fixture, &[PIN_ADMIN]);
    let team = json!(["user:a", "user:b", "user:c", "user:d", "user:e"]);
    assert_eq!(
        planned.plan["sets"],
        json!([{"changes": [1, 2], "closes": team}, {"changes": [3], "closes": ["user:alone"]}])
    );
    assert_eq!(planned.plan["changes"][0]["neededFor"], team);
}

#[test]
fn what_only_falls_to_possible_is_told_apart_and_can_be_closed_too() {
    let fixture = base().agent("evictor", "", &["create pods/eviction"]).agent("cordoner", "", &["patch nodes/status"]);
    let flags = [PIN_ADMIN, "--pin=workload:vault/victim"];
    let planned = Planned::of(&fixture, &flags);
    assert_eq!(planned.foothold_result("node:held")["after"], "possible");
    assert_eq!(planned.foothold_result("node:held")["dependsOn"], "the scheduler must choose this node");
    assert!(output(&mut fixture.command("fix", &flags)).contains("ONLY FELL TO POSSIBLE: 2\n  node:held, "));
    assert_eq!(Planned::of(&fixture, &[&flags[..], &["--possible"]].concat()).status("node:held"), "none");
}

#[test]
fn a_plan_can_be_for_combined_footholds_and_for_another_target() {
    let fixture = base().grant("user:ann", "vault", &["create secrets"]).grant("user:bob", "vault", &["get secrets"]);
    assert_eq!(Planned::of(&fixture, &["--from=user:ann", "--to=sa:vault/prize"]).titles(), [""; 0]);
    let combined = Planned::of(&fixture, &["--from=user:ann", "--from=user:bob", "--to=sa:vault/prize"]);
    assert_eq!(combined.foothold_result("user:ann + user:bob")["after"], "none");
    combined.assert_proven().assert_minimal();
}

#[test]
fn a_dedicated_node_is_open_in_the_plan_and_in_a_scan_of_it() {
    let moved = Planned::of(&base(), &[PIN_ADMIN, "--from=node:home"]);
    assert_eq!([moved.status("node:home"), moved.status("node:held")], ["none", "open"]);

    let fixture = base().agent("evictor", "", &["create pods/eviction"]);
    let whole = Planned::of(&fixture, &[PIN_ADMIN, "--pin=sa:agents/*", "--possible"]);
    assert_eq!(texts(&whole.plan["changes"], "kind"), ["dedicate-nodes"]);
    assert_eq!(whole.assert_proven().foothold_result("node:home")["after"], "open");
    assert_eq!(whole.status("node:home"), "open");
}

#[test]
fn what_the_api_server_reconciles_is_not_touched() {
    let built_in = json!({"metadata": {"labels": {"kubernetes.io/bootstrapping": "rbac-defaults"}}});
    let subjects =
        json!({"subjects": [{"kind": "Group", "name": "system:debuggers"}, {"kind": "User", "name": "ann"}]});
    let fixture = (base().with(merged(role("system:debug", &["create pods/exec"]), built_in.clone())))
        .with(merged(merged(binding("system:debug", "system:debug", "user:ann"), built_in), subjects));
    let planned = Planned::of(&fixture, &[PIN_ADMIN]);
    assert_eq!(planned.titles(), ["Remove user:ann from ClusterRoleBinding system:debug"]);
    assert_eq!(reasons(&planned, "group:system:debuggers")[0], "the API server or the installer would put it back");
}

#[test]
fn a_subject_that_was_added_to_a_built_in_binding_is_removed_whatever_its_name() {
    let built_in = json!({"metadata": {"labels": {"kubernetes.io/bootstrapping": "rbac-defaults"}}});
    let start = base().with(merged(role("system:enter", &["create pods/exec"]), built_in.clone()));
    for name in ["system:monitoring", "system:node", "system:controller:job-controller", "copy-of-a-built-in"] {
        let added = merged(binding(name, "system:enter", "group:system:debuggers"), built_in.clone());
        let planned = Planned::of(&start.clone().with(added), &[PIN_ADMIN]);
        assert_eq!(planned.titles(), [format!("Remove group:system:debuggers from ClusterRoleBinding {name}")]);
    }

    let own = merged(binding("system:monitoring", "system:enter", "group:system:monitoring"), built_in);
    assert_eq!(Planned::of(&start.with(own), &[PIN_ADMIN]).titles(), [""; 0]);
}

#[test]
fn a_rule_is_taken_from_the_role_that_an_aggregate_has_it_from() {
    let part = merged(role("part", &["create pods/exec"]), json!({"metadata": {"labels": {"into": "whole"}}}));
    let selects = json!({"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"into": "whole"}}]}});
    let fixture = base().with(part).with(merged(role("whole", &["create pods/exec"]), selects));
    let planned = Planned::of(&fixture.with(binding("whole", "whole", "user:ann")), &[PIN_ADMIN]);
    assert_eq!(planned.titles(), ["Take `create` on pods/exec from ClusterRole part"]);
    assert_eq!(planned.status("user:ann"), "none");
}

#[test]
fn of_several_accounts_each_keeps_its_role_at_home_unless_that_gives_a_path() {
    let built_in = json!({"metadata": {"labels": {"kubernetes.io/bootstrapping": "rbac-defaults"}}});
    let start = base().with(merged(role("mint", &["create serviceaccounts/token"]), built_in));
    let changes = |namespaces: &[&str]| {
        let fixture = namespaces.iter().fold(start.clone(), |fixture, namespace| {
            let app = workload("Deployment", &format!("{namespace}/app"), json!({"serviceAccountName": "app"}));
            fixture.running(app, "other").with(binding(namespace, "mint", &format!("sa:{namespace}/app")))
        });
        let planned = Planned::of(&fixture, &[PIN_ADMIN]);
        let summary = |change: &Value| format!("{} {}", change["pin"], change["kind"]).replace('"', "");
        let mut changes: Vec<String> = items(&planned.assert_proven().plan["changes"]).iter().map(summary).collect();
        changes.sort();
        changes.join(", ").replace("clusterrolebinding:", "")
    };
    assert_eq!(changes(&["ci", "shop"]), "ci narrow-scope, shop narrow-scope");
    assert_eq!(changes(&["ci", "vault", "web"]), "ci narrow-scope, vault remove-subject, web narrow-scope");
}

#[test]
#[ignore = "needs `script` from util-linux, for a terminal"]
fn progress_shows_on_a_terminal_alone() {
    let mut script = assert_cmd::Command::new("script");
    script.args(["-qec", r#""$BINARY" fix --demo >/dev/null"#, "/dev/null"]).env("BINARY", program::BINARY);
    let shown = output(script.env("TERM", "xterm").env_remove("NO_COLOR"));
    assert!(shown.contains("choosing changes") && shown.contains("proving the changes, round 1"), "{shown}");
    kubereach(&["fix", "--demo"]).assert().success().stderr("");
}

#[test]
fn pod_security_is_not_enforced_where_it_would_refuse_a_workload_or_could_be_lifted() {
    let tenant = base().with(object("Namespace", "team", json!({}))).grant("user:ann", "team", &["create pods"]);
    let in_use = tenant.clone().running(workload("Deployment", "team/net", json!({"hostNetwork": true})), "other");
    assert_eq!(texts(&Planned::of(&in_use, &[PIN_ADMIN]).plan["changes"], "kind"), ["remove-permission"]);
    let liftable = Planned::of(&tenant.grant("user:ann", "team", &["patch namespaces"]), &[PIN_ADMIN]);
    assert_ne!(liftable.status("user:ann"), "open");
    liftable.assert_minimal();
}

#[test]
fn a_plan_says_when_only_a_flag_can_close_a_path() {
    let fixture = base().with(object("Namespace", "kube-system", json!({}))).flags(&["--node-restriction=off"]);
    let plan = program::json(&mut fixture.command("fix", &[PIN_ADMIN, "--from=node:held"]));
    assert_eq!((&plan["changes"], &plan["after"]["open"]), (&json!([]), &json!(1)));
    assert_eq!(plan["flags"], json!(["--enable-admission-plugins=NodeRestriction"]));
    assert!(output(&mut fixture.command("fix", &[PIN_ADMIN])).contains("Only an API server flag can close"));
}

#[test]
fn a_change_names_its_owner() {
    let helm = json!({"meta.helm.sh/release-name": "tools"});
    let argo = json!({"argocd.argoproj.io/tracking-id": "platform:rbac/ClusterRoleBinding:prize"});
    for (metadata, owner) in [
        (json!({}), Value::Null),
        (json!({"annotations": helm}), json!("Helm release tools")),
        (json!({"annotations": merged(helm.clone(), argo)}), json!("Argo CD application platform")),
        (json!({"labels": {"kustomize.toolkit.fluxcd.io/name": "infra"}}), json!("Flux Kustomization infra")),
    ] {
        let owned = merged(binding("prize", "cluster-admin", "sa:vault/prize"), json!({"metadata": metadata}));
        assert_eq!(Planned::of(&base().with(owned), &[]).plan["changes"][0]["owner"], owner);
    }
}

#[test]
fn a_mistyped_pin_or_name_is_refused() {
    assert!(
        refusal(&mut base().command("fix", &["--pin=sa:vault/price"])).contains("`sa:vault/price` matches nothing")
    );
    assert!(
        refusal(&mut base().command("fix", &["--from=node:absent"])).contains("`node:absent` is not in the snapshot")
    );
    assert!(refusal(&mut kubereach(&["fix", "--demo", "--out=/"])).contains("cannot write /"));
}

const RISKY: [&str; 16] = [
    "create pods",
    "* pods",
    "patch deployments.apps",
    "get *",
    "create pods/exec",
    "create pods/eviction",
    "patch nodes",
    "patch nodes/status",
    "list secrets",
    "create secrets",
    "create serviceaccounts/token",
    "impersonate serviceaccounts",
    "create clusterrolebindings.rbac",
    "create rolebindings.rbac",
    "bind clusterroles.rbac",
    "patch,escalate clusterroles.rbac",
];

fn random_clusters() -> impl Strategy<Value = ClusterFixture> {
    let rules = proptest::sample::subsequence(&RISKY[..], 1..4);
    let grant = (
        proptest::sample::select(&["a", "b", "c"][..]),
        proptest::sample::select(&["", "", "vault", "agents"][..]),
        rules,
    );
    proptest::collection::vec(grant, 2..6).prop_map(|grants| {
        let start = base().with(token_secret("vault/token", "prize"));
        grants.into_iter().fold(start, |fixture, (agent, scope, rules)| fixture.agent(agent, scope, &rules))
    })
}

impl std::fmt::Debug for ClusterFixture {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text())
    }
}

proptest! {
    #![proptest_config(Config { cases: 16, max_shrink_iters: 0, failure_persistence: None, rng_seed: RngSeed::Fixed(5), ..Config::default() })]

    #[test]
    fn any_plan_closes_all_but_the_pinned_and_is_minimal(fixture in random_clusters()) {
        let planned = Planned::of(&fixture, &[PIN_ADMIN, "--pin=workload:vault/victim"]);
        planned.assert_proven().assert_minimal();
        let open = items(&planned.plan["footholds"]).iter().filter(|foothold_result| foothold_result["after"] == "open");
        let open: Vec<&str> = open.map(|foothold_result| foothold_result["subject"].as_str().unwrap()).collect();
        prop_assert!(open.iter().all(|subject| subject.contains("vault/") || subject.ends_with("home")), "{open:?}");
    }
}
