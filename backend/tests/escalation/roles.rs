//! Gaining a role, or acting as someone who has one.

use serde_json::json;

use super::{APP, assert_routes, cluster};
use crate::fixture::ClusterFixture;
use crate::objects::{binding, object, role};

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
    let fixture = cluster().with(role("minter", &["create serviceaccounts/token"]));
    assert_routes(
        &fixture,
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
        ClusterFixture::new().agent("a", "", first).agent("b", "", second).route("node:held", "cluster-admin")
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
    let fixture = cluster().grant("sa:mid/man", "vault", &["impersonate serviceaccounts"]);
    assert_routes(
        &fixture,
        "mid",
        &[
            (&["impersonate serviceaccounts"], "none"),
            (&["create serviceaccounts/token"], "open: token-request impersonate"),
        ],
    );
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
