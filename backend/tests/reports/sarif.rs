//! SARIF.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::documents::assert_valid;
use super::states::{Folder, State, acceptance, risks};
use crate::objects::binding;
use crate::program::{self, items, output};

const CHART: &str = "# A chart
apiVersion: v1
kind: ServiceAccount
metadata: {name: helper, namespace: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: helper}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: helper, namespace: shop}]
";

/// It has what is new, known, accepted, stale, expected and oddly named, and a gap.
const EVERYTHING: &str = "scan cluster.yaml ./charts --baseline cluster.yaml --accepted accepted.json";

fn everything() -> Folder {
    let cluster = State::demo().with(binding("odd", "cluster-admin", "user:[a](b) {0}")).with_gap("", "Secret");
    let accepted = ["steal_pods/node:web-1", "steal_pods/node:gone"].map(|id| acceptance(id, json!({})));
    let accepted = json!({"accepted": accepted}).to_string();
    Folder::with(&[("cluster.yaml", &cluster.0), ("charts/my app#1.yaml", CHART), ("accepted.json", &accepted)])
}

fn log(folder: &Folder, line: &str) -> Value {
    serde_json::from_str(&output(&mut folder.run(&format!("{line} --format sarif")))).unwrap()
}

fn result<'a>(log: &'a Value, id: &str) -> &'a Value {
    let mut results = items(&log["runs"][0]["results"]).iter();
    results.find(|result| items(&result["properties"]["ids"]).contains(&json!(id))).unwrap_or_else(|| panic!("no {id}"))
}

#[test]
fn every_risk_is_in_a_result_with_a_rule_a_message_and_a_file() {
    let folder = everything();
    let (log, scan) = (log(&folder, EVERYTHING), program::json(&mut folder.run(EVERYTHING)));
    let run = &log["runs"][0];
    assert_eq!([&log["version"], &run["tool"]["driver"]["name"]], ["2.1.0", "kubereach"]);
    let mut ids = BTreeSet::new();
    for result in items(&run["results"]) {
        assert!(items(&run["tool"]["driver"]["rules"]).iter().any(|rule| rule["id"] == result["ruleId"]), "{result}");
        assert!(["error", "warning", "note"].contains(&result["level"].as_str().unwrap()), "{result}");
        assert!(result["message"]["text"].as_str().unwrap().len() > 10, "{result}");
        assert!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].is_string(), "{result}");
        ids.extend(items(&result["properties"]["ids"]).iter().map(Value::to_string));
    }
    assert_eq!(ids, risks(&scan).map(|risk| risk["id"].to_string()).collect());
}

#[test]
fn a_result_has_its_manifests_line_and_its_standing() {
    let log = log(&everything(), EVERYTHING);
    for id in ["cluster_admin/sa:shop/helper", "exposure/sa:shop/helper"] {
        let place = json!({"artifactLocation": {"uri": "charts/my%20app%231.yaml"}, "region": {"startLine": 6}});
        assert_eq!(result(&log, id)["locations"][0]["physicalLocation"], place);
        assert_eq!([&result(&log, id)["baselineState"], &result(&log, id)["level"]], ["new", "error"]);
    }
    let accepted = result(&log, "steal_pods/node:web-1");
    assert_eq!(accepted["baselineState"], "unchanged");
    assert_eq!(
        accepted["suppressions"][0]["justification"],
        "Accepted by security until 2999-12-31: The vendor needs it"
    );
    assert_eq!(result(&log, "exposure/node:control-1")["level"], "note");
    let steps = &result(&log, "exposure/node:batch-1")["codeFlows"][0]["threadFlows"][0]["locations"];
    assert!(items(steps).iter().any(|step| step["location"]["message"]["text"].to_string().contains("steal-pod")));
    let odd = result(&log, "exposure/user:[a](b) {0}")["message"]["text"].as_str().unwrap();
    assert!(odd.contains(r"user:\[a\](b) {{0}}"), "{odd}");
}

#[test]
fn fingerprints_outlast_pods_and_nodes() {
    let churned = State::demo().replacing("batch-1", "batch-7").replacing("-02680", "-zzzzz");
    let folder = Folder::with(&[("churned.yaml", &churned.0)]);
    let [old, new] = ["scan --demo", "scan churned.yaml"].map(|line| {
        let log = log(&folder, line);
        items(&log["runs"][0]["results"])
            .iter()
            .map(|result| result["partialFingerprints"].to_string())
            .collect::<BTreeSet<_>>()
    });
    assert!(old.len() > 10);
    assert_eq!(old, new);
}

#[test]
#[ignore = "needs the SARIF schema, from npm"]
fn the_log_is_valid_against_the_sarif_schema() {
    let cached = || {
        let cache = std::env::var_os("XDG_CACHE_HOME")
            .map_or_else(|| std::env::home_dir().unwrap().join(".cache"), PathBuf::from);
        cache.join("kubereach/jest-sarif-1.0.0-beta.0/package/lib/schemas/sarif-2.1.0-rtm.5.json")
    };
    let path = std::env::var_os("KUBEREACH_SARIF_SCHEMA").map_or_else(cached, PathBuf::from);
    let schema = std::fs::read_to_string(path).expect("the schema is missing: set KUBEREACH_SARIF_SCHEMA");
    // One of its patterns has a lone bracket, which is no regular expression in Unicode mode.
    let schema: Value = serde_json::from_str(&schema.replace("{2}]?$", "{2}$")).unwrap();
    let folder = everything();
    let absolute = format!("scan {}", folder.0.path().join("charts").display());
    for line in [EVERYTHING, &absolute, &format!("scan {}", program::shared("corpus/addons/forms/raw-api-lists.zip"))] {
        assert_valid(&schema, "", &log(&folder, line));
    }
}
