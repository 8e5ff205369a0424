//! Plans for the reference corpus.

use serde_json::{Value, json};

use super::planned::{Planned, texts};
use crate::program::{items, shared};

#[test]
#[ignore = "needs the reference corpus"]
fn every_open_scenario_is_closed_or_said_to_need_a_flag() {
    let cases = std::fs::read_to_string(shared("scenarios/cases.jsonl")).unwrap();
    let cases = cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let open: Vec<Value> = cases.filter(|case| case["expect"] == json!(["open"])).collect();
    assert!(open.len() >= 20);
    for case in open {
        let [file, from] = ["file", "from"].map(|field| case[field].as_str().unwrap());
        let planned =
            Planned::new(&[&shared("scenarios/base"), &shared(&format!("scenarios/{file}"))], &["--change-add-ons"]);
        let needs_a_flag = file == "steal/node-restriction-off.yaml";
        assert_eq!(planned.status(from) == "open", needs_a_flag, "{file}");
        assert_eq!(planned.plan["flags"] != json!([]), needs_a_flag, "{file}");
    }
}

#[test]
#[ignore = "needs the reference corpus"]
fn the_add_ons_plan_goes_round_their_grants() {
    let planned = Planned::new(&[&shared("corpus/addons/snapshot")], &[]);
    let pins = texts(&planned.plan["changes"], "pin");
    assert!(pins.contains(&"secret:ci/deployer-token"), "{pins:?}");
    assert!(pins.iter().any(|pin| pin.starts_with("secret:kube-system/bootstrap-token-")), "{pins:?}");
    let closed = [
        "sa:ingress-nginx/ingress-nginx",
        "sa:monitoring/kube-state-metrics",
        "group:oidc:sre",
        "group:oidc:data-devs",
    ];
    closed.into_iter().for_each(|subject| assert_ne!(planned.foothold_result(subject)["after"], "open", "{subject}"));

    let is_open_node = |foothold_result: &&Value| {
        foothold_result["after"] == "open" && foothold_result["subject"].as_str().unwrap().starts_with("node:")
    };
    let nodes: Vec<&Value> = items(&planned.plan["footholds"]).iter().filter(is_open_node).collect();
    assert!(!nodes.is_empty());
    for node in nodes {
        let is_add_ons = |o: &Value| o["addOn"].is_string() && o["grant"]["binding"]["name"].is_string();
        assert!(items(&node["responsible"]).iter().any(is_add_ons), "{node}");
    }
    planned.assert_proven();
}

#[test]
#[ignore = "needs the reference corpus"]
fn with_changes_to_add_ons_only_the_undeclared_admin_stays_open() {
    let planned = Planned::new(&[&shared("corpus/addons/snapshot")], &["--change-add-ons"]);
    assert_eq!(planned.plan["after"]["open"], 1);
    assert_eq!(planned.assert_proven().foothold_result("group:oidc:platform-admins")["after"], "open");
}
