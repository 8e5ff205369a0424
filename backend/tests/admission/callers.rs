//! A policy's verdict depends on who sends the request, and on which request it is.

use super::prelude::*;

fn unless_sent_by(user: &str) -> [Value; 2] {
    on_pods(&format!("request.userInfo.username == 'system:serviceaccount:{user}' || {}", no_host()))
}

#[test]
fn only_the_exempt_holder_gets_through() {
    let fixture = shop().grant("sa:ops/ci", "shop", &["create pods"]).all(unless_sent_by("ops:ci"));
    assert_eq!(fixture.escape(), "blocked: host-pod");
    assert_eq!(fixture.last_step("sa:ops/ci", "node:home")["status"], "open");
}

#[test]
fn an_exempt_caller_is_not_also_shown_the_denial_of_others() {
    let fixture = shop().grant("sa:ops/ci", "shop", &["create pods"]).all(unless_sent_by("ops:ci"));
    let answer = fixture.paths("sa:ops/ci", "node:home");
    let statuses: Vec<&Value> = answer["paths"].as_array().unwrap().iter().map(|path| &path["status"]).collect();
    assert_eq!(statuses, ["open"]);
}

#[test]
fn the_attacker_acts_as_the_exempt_identity() {
    let fixture = shop().grant("sa:shop/ci", "shop", &["create pods"]).all(unless_sent_by("shop:ci"));
    assert_eq!(fixture.escape(), "open: run-pod host-pod");
    assert_eq!(fixture.last_step(APP, "node:home")["actor"], "sa:shop/ci");
}

#[test]
fn an_exempt_identity_is_given_the_permission() {
    let exempt = || shop().with(account("shop/spared")).all(unless_sent_by("shop:spared"));
    assert_eq!(exempt().escape(), "blocked: host-pod");
    assert_eq!(exempt().grant(APP, "shop", &["create rolebindings.rbac"]).escape(), "open: run-pod hand-over host-pod");
}

#[test]
fn a_member_that_a_policy_names_does_not_pass_as_its_group() {
    let named = on_pods(&format!("request.userInfo.username != 'system:serviceaccount:ops:ci' || {}", no_host()));
    let fixture = ClusterFixture::new().with(account("ops/ci")).with(account("ops/other")).all(named);
    let fixture = fixture.grant("group:system:serviceaccounts:ops", "shop", &["create pods"]);
    assert_eq!(fixture.route("sa:ops/ci", "node:home"), "blocked: host-pod");
    assert_eq!(fixture.route("sa:ops/other", "node:home"), "open: host-pod");
    assert_eq!(fixture.route("group:system:serviceaccounts:ops", "node:home"), "open: host-pod");
}

#[test]
fn each_controller_makes_its_pods_under_its_own_account() {
    let by = |rule: &str| shop().grant(APP, "shop", &[rule]).all(unless_sent_by("kube-system:job-controller")).escape();
    assert_eq!(by("create jobs.batch"), "open: host-pod");
    assert_eq!(by("create cronjobs.batch"), "open: host-pod");
    assert_eq!(by("create deployments.apps"), "blocked: host-pod");
}

#[test]
fn a_policy_on_one_controller_leaves_the_others() {
    let by = |rule: &str| {
        let guard = policy(
            "guard",
            &["CREATE deployments.apps"],
            &no_host().replace("object.spec", "object.spec.template.spec"),
        );
        ClusterFixture::new().grant(APP, "shop", &[rule]).all(guard).escape()
    };
    assert_eq!(by("create deployments.apps"), "blocked: host-pod");
    assert_eq!(by("create daemonsets.apps"), "open: host-pod");
}

#[test]
fn an_agent_that_is_held_to_its_own_node_steals_nothing() {
    let claim = "request.userInfo.extra['authentication.kubernetes.io/node-name'][0]";
    let own_node = |rules| {
        policy(
            "guard",
            rules,
            &format!("request.userInfo.username.startsWith('system:node:') || {claim} == request.name"),
        )
    };
    assert!(theft(&["patch nodes"]).all(own_node(&["UPDATE nodes"])).steal().starts_with("blocked"));
    let by_status = theft(&["patch nodes", "patch nodes/status"]);
    assert!(by_status.clone().all(own_node(&["UPDATE nodes"])).steal().starts_with("open"));
    assert!(by_status.all(own_node(&["UPDATE nodes", "UPDATE nodes/status"])).steal().starts_with("blocked"));
}

#[test]
fn an_own_node_policy_may_compare_the_claim_as_a_list() {
    let claims = "request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])";
    let test = format!("request.userInfo.username.startsWith('system:node:') || {claims} == [object.metadata.name]");
    let route = theft(&["patch nodes"]).all(policy("guard", &["UPDATE nodes"], &test)).steal();
    assert!(route.starts_with("blocked"), "{route}");
}

#[test]
fn a_verdict_says_that_a_tokens_claims_are_not_in_the_snapshot() {
    let pod = workload("Pod", "shop/app", json!({"serviceAccountName": "app"}));
    let guard = on_pods("request.userInfo.extra['authentication.kubernetes.io/pod-name'][0].startsWith('app')");
    let step = shop().running(pod, "other").all(guard).last_step(APP, "node:home");
    let message = step["guards"][0]["message"].as_str().unwrap();
    assert!(message.contains("no snapshot shows which pod and node"), "{message}");
}

#[test]
fn a_policy_on_deletion_does_not_see_an_eviction() {
    let guarded = |rule: &str, guarded: &str| {
        let tolerant = victim("Deployment", json!({"tolerations": [{"operator": "Exists", "effect": "NoExecute"}]}));
        let fixture = ClusterFixture::new().agent("agent", "", &[rule]).running(tolerant, "home");
        let closed = json!({"spec": {"unschedulable": true}});
        fixture.node("home", closed.clone()).node("other", closed).all(policy("guard", &[guarded], "false")).steal()
    };
    assert_eq!(guarded("delete pods", "DELETE pods"), "blocked: evict steal-pod");
    assert_eq!(guarded("deletecollection pods", "DELETE pods"), "blocked: evict steal-pod");
    assert_eq!(guarded("create pods/eviction", "DELETE pods"), "open: evict steal-pod");
    assert_eq!(guarded("create pods/eviction", "CREATE pods/eviction"), "blocked: evict steal-pod");
}

#[test]
fn an_exec_and_a_token_request_are_judged_by_their_targets() {
    let fixture = ClusterFixture::new().with(account("vault/plain")).grant(APP, "", &["create serviceaccounts/token"]);
    let fixture = fixture.all(policy("guard", &["CREATE serviceaccounts/token"], "request.name != 'prize'"));
    assert_eq!(fixture.route(APP, "sa:vault/plain"), "open: token-request");
    assert_eq!(fixture.route(APP, "sa:vault/prize"), "blocked: token-request");

    let fixture = theft(&[]).grant(APP, "", &["get pods/exec"]);
    let exec = |test| fixture.clone().all(policy("guard", &["CONNECT pods/exec"], test)).route(APP, "sa:vault/prize");
    for partial in ["!object.?stdin.orValue(false)", "!object.command.exists(word, word in ['sh', 'bash', 'cat'])"] {
        assert_eq!(exec(partial), "open: exec", "{partial}");
    }
    assert_eq!(exec("request.namespace != 'vault'"), "blocked: exec");
    assert_eq!(exec("object.kind == 'PodExecOptions' && object.command == ['sh']"), "open: exec");
}

fn binders() -> ClusterFixture {
    let rules = ["create clusterrolebindings.rbac", "bind clusterroles.rbac cluster-admin"];
    ClusterFixture::new().grant("user:ann", "", &rules).grant("user:bob", "", &rules)
}

fn only_for(user: &str, test: &str) -> [Value; 2] {
    policy(user, &["CREATE clusterrolebindings.rbac"], &format!("request.userInfo.username != '{user}' || {test}"))
}

#[test]
fn each_caller_gets_a_request_that_is_admitted_for_it() {
    let named = |name: &str| only_for(name, &format!("object.metadata.name == 'by-{name}'"));
    for fixture in
        [binders().all(named("ann")), binders().all(named("bob")), binders().all(named("ann")).all(named("bob"))]
    {
        for user in ["user:ann", "user:bob"] {
            assert_eq!(fixture.route(user, "cluster-admin"), "open: bind", "{user}");
        }
    }
}

#[test]
fn removing_the_policy_that_denies_one_caller_does_not_help_another() {
    for (user, other) in [("ann", "bob"), ("bob", "ann")] {
        let removal = format!("delete validatingadmissionpolicybindings.admissionregistration.k8s.io {other}");
        let fixture = binders().all(only_for("ann", "false")).all(only_for("bob", "false"));
        let user = format!("user:{user}");
        let paths = fixture.grant(&user, "", &[&removal]).paths(&user, "cluster-admin");
        assert_eq!(paths["status"], "blocked", "{user}");
    }
}

#[test]
fn a_token_is_asked_for_as_briefly_as_a_policy_wants() {
    let fixture = ClusterFixture::new().grant(APP, "", &["create serviceaccounts/token"]);
    let within = |seconds| {
        fixture
            .clone()
            .all(policy(
                "guard",
                &["CREATE serviceaccounts/token"],
                &format!("object.spec.expirationSeconds <= {seconds}"),
            ))
            .route(APP, "sa:vault/prize")
    };
    assert_eq!([86400, 900, 60].map(within), ["open: token-request", "open: token-request", "blocked: token-request"]);
}

#[test]
fn a_rule_on_names_leaves_a_binding_open_and_one_on_roles_blocks_it() {
    let fixture = ClusterFixture::new().grant(
        APP,
        "",
        &["create clusterrolebindings.rbac", "bind clusterroles.rbac cluster-admin"],
    );
    let requiring = |test| {
        fixture.clone().all(policy("guard", &["CREATE clusterrolebindings.rbac"], test)).route(APP, "cluster-admin")
    };
    assert_eq!(requiring("object.metadata.name.matches('^team-[a-z]+$')"), "open: bind");
    assert_eq!(requiring("object.roleRef.name != 'cluster-admin'"), "blocked: bind");
}

#[test]
fn a_ban_on_wildcards_leaves_a_role_that_is_spelt_out() {
    let fixture = ClusterFixture::new().grant(APP, "", &["patch,escalate clusterroles.rbac"]);
    let banning =
        |test| fixture.clone().all(policy("guard", &["UPDATE clusterroles.rbac"], test)).route(APP, "cluster-admin");
    assert_eq!(banning("object.rules.all(r, !('*' in r.verbs))"), "possible: escalate");
    assert_eq!(banning("false"), "blocked: escalate");
}
