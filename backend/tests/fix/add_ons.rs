//! By default a plan takes nothing from an add-on.

use serde_json::{Value, json};

use super::cases::{base, breaks_out};
use super::planned::{Planned, texts};
use crate::fixture::ClusterFixture;
use crate::objects::{account, binding, merged, object, role, token_secret, victim, workload};
use crate::program::{items, output};

const PIN_ADMIN: &str = "--pin=sa:vault/prize";
const VICTIM: &str = "--pin=workload:vault/victim";
const OPERATOR: &str = "sa:kube-system/operator";

fn operator(spec: Value) -> Value {
    workload("Deployment", "kube-system/operator", merged(json!({"serviceAccountName": "operator"}), spec))
}

fn with_operator() -> ClusterFixture {
    base().with(account("kube-system/operator")).running(operator(json!({})), "other")
}

/// Clusters in which the mildest change would take something from an add-on, each with that change's kind.
fn clusters_where_an_add_on_is_cheapest() -> Vec<(&'static str, ClusterFixture)> {
    let agent = workload("DaemonSet", "kube-system/agent", json!({"serviceAccountName": "agent"}));
    let with_token = base().with(token_secret("vault/token", "prize"));
    let mounts_token = json!({"hostNetwork": true, "volumes": [{"name": "token", "secret": {"secretName": "token"}}]});
    let selects = json!({"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"into": "whole"}}]}});
    let part = merged(role("part", &["create pods/exec"]), json!({"metadata": {"labels": {"into": "whole"}}}));
    let aggregated = with_operator().with(part).with(merged(role("whole", &[]), selects));
    let on_vault_nodes = json!({"serviceAccountName": "agent", "nodeSelector": {"pool": "vault"}});
    let selective_agent = base()
        .node("home", json!({"metadata": {"labels": {"pool": "vault"}}}))
        .with(account("kube-system/agent"))
        .with(binding("agent", "cluster-admin", "sa:kube-system/agent"))
        .running(workload("DaemonSet", "kube-system/agent", on_vault_nodes), "home");
    vec![
        ("remove-permission", with_operator().grant(OPERATOR, "vault", &["create pods/exec"])),
        ("remove-subject", with_operator().with(binding("operator", "cluster-admin", OPERATOR))),
        ("remove-permission", aggregated.with(binding("whole", "whole", OPERATOR))),
        ("remove-permission", with_operator().grant("group:system:serviceaccounts", "vault", &["create pods/exec"])),
        ("drop-privileges", base().running(operator(breaks_out()), "home")),
        ("enforce-pod-security", base().grant(OPERATOR, "builds", &["create pods"])),
        ("own-node-policy", base().grant("sa:kube-system/agent", "", &["patch nodes"]).running(agent, "held")),
        ("remove-subject", selective_agent),
        ("delete-credential", with_token.clone().grant(OPERATOR, "vault", &["get secrets token"])),
        ("delete-credential", with_token.running(workload("DaemonSet", "vault/agent", mounts_token), "other")),
    ]
}

#[test]
fn by_default_nothing_is_taken_from_an_add_on_and_what_stays_open_has_advice() {
    for (kind, fixture) in clusters_where_an_add_on_is_cheapest() {
        let planned = Planned::of(&fixture, &[PIN_ADMIN, VICTIM]);
        let changes = items(&planned.assert_proven().plan["changes"]);
        assert!(changes.iter().all(|change| change["kind"] == "dedicate-nodes"), "{kind}: {:?}", planned.titles());
        assert!(planned.titles().iter().all(|title| !title.contains("DaemonSet")), "{kind}: {:?}", planned.titles());
        let mut obstacles =
            items(&planned.plan["footholds"]).iter().flat_map(|foothold_result| items(&foothold_result["responsible"]));
        assert!(obstacles.any(|obstacle| obstacle["addOn"].is_string() && obstacle["advice"].is_string()), "{kind}");
    }
}

#[test]
fn a_change_to_an_add_on_is_opted_into_and_rated_as_breaking() {
    for (kind, fixture) in clusters_where_an_add_on_is_cheapest() {
        let planned = Planned::of(&fixture, &[PIN_ADMIN, VICTIM, "--change-add-ons"]);
        let change = items(&planned.plan["changes"]).iter().find(|change| change["kind"] == kind);
        let change = change.unwrap_or_else(|| panic!("no {kind} in {:?}", planned.titles()));
        assert_eq!(change["risk"], "breaking", "{kind}");
        assert!(change["mayBreak"].as_str().unwrap().starts_with("Expect the add-on "), "{change}");
    }
}

#[test]
fn the_pin_is_valid_without_add_ons_and_overrules_the_option() {
    let plain = ClusterFixture::new().running(victim("Deployment", json!({})), "home");
    assert_eq!(Planned::of(&plain, &["--pin=add-ons"]).titles(), Planned::of(&plain, &[]).titles());
    let strong = with_operator().grant(OPERATOR, "vault", &["create pods/exec"]);
    let planned = Planned::of(&strong, &[PIN_ADMIN, "--pin=add-ons", "--change-add-ons"]);
    assert_eq!((planned.titles().len(), &planned.plan["changeAddOns"]), (0, &json!(false)));
}

#[test]
fn a_tenant_leaves_a_role_that_it_shares_with_an_add_on() {
    let fixture = with_operator()
        .with(role("enter", &["create pods/exec"]))
        .with(binding("vault/operator", "enter", OPERATOR))
        .with(binding("vault/ann", "enter", "user:ann"));
    let planned = Planned::of(&fixture, &[PIN_ADMIN]);
    assert_eq!(planned.titles(), ["Remove user:ann from RoleBinding vault/ann"]);
    assert_eq!(planned.foothold_result(OPERATOR)["responsible"][0]["addOn"], OPERATOR);

    let text = output(&mut fixture.command("fix", &[PIN_ADMIN]));
    for part in ["OPEN BECAUSE OF ADD-ONS: ", "ADVICE ON ADD-ONS\n  sa:kube-system/operator\n", "--change-add-ons"] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn pod_security_is_not_enforced_where_a_webhook_gives_pods_what_it_refuses() {
    let mesh = json!({"name": "mesh", "image": "mesh", "securityContext": {"capabilities": {"add": ["NET_ADMIN"]}}});
    let injected = json!({"spec": {"nodeName": "other", "initContainers": [mesh]}, "status": {"phase": "Running"}});
    let fixture = base()
        .with(object("Namespace", "team", json!({})))
        .grant("user:ann", "team", &["create pods"])
        .with_pod(workload("Deployment", "team/app", json!({})), injected);
    assert_eq!(texts(&Planned::of(&fixture, &[PIN_ADMIN]).plan["changes"], "kind"), ["remove-permission"]);
}
