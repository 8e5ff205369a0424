//! Other tools' dumps.

use serde_json::{Value, json};

use super::samples::{gzip, kindless, kubesplaining, list, objects, rbac_police, tar};
use super::workspace::{Imported, TempWorkspace, error, import};

fn own_objects(imported: &Imported) -> Vec<Value> {
    imported.objects.iter().filter(|object| object["kind"] != "Collection").cloned().collect()
}

#[track_caller]
fn assert_partial(imported: &Imported, lack: &str) {
    let warnings = imported.warnings();
    assert!(
        warnings.iter().any(|line| line.starts_with("the snapshot is partial") && line.contains(lack)),
        "{warnings:?}"
    );
    assert!(imported.assumes("The snapshot is partial") && imported.assumes(lack));
    assert!(!imported.assumes("version is unknown"));
    assert_eq!(imported.status("node:worker"), "open");
}

#[test]
fn kubehounds_kinds_come_from_the_names_of_its_files() {
    let [binding, pod, _] = kindless().map(|item| format!(r#"{{"metadata":{{}},"items":[{item}]}}"#));
    let metadata = r#"{"run_id":"a","cluster":{"name":"lab","version_major":"1","version_minor":"33+"},"metrics":{}}"#;
    let files = [
        ("clusterrolebindings.rbac.authorization.k8s.io.json", binding.as_bytes()),
        ("shop/PODS.JSON", pod.as_bytes()),
        ("nodes.json", br#"{"metadata":{},"items":null}"#),
        ("metadata.json", metadata.as_bytes()),
    ];
    let imported = import(gzip(tar(&files)));
    assert_eq!(own_objects(&imported), objects()[..2]);
    assert_eq!(imported.scan["snapshot"]["counts"], json!({"ClusterRoleBinding": 1, "Pod": 1}));
    assert_eq!((imported.warnings().len(), &imported.named("KubeHound")["cluster"]), (1, &json!("lab")));
    assert_partial(&imported, "a KubeHound dump has only");

    let older = import(tar(&files[..2]));
    assert_eq!(older.objects, objects()[..2]);
    assert!(older.assumes("The snapshot is partial") && older.assumes("has no ServiceAccount"));
    assert_eq!(error("things.json", pod), "things.json, line 1: the object has no `kind`");
    assert!(error("metadata.json", metadata).contains("no Kubernetes objects found"));
}

#[test]
fn a_lists_own_kind_overrules_the_name_of_its_file() {
    let accounts = json!({"apiVersion": "v1", "items": [kindless()[2]], "kind": "ServiceAccountList"});
    assert_eq!(TempWorkspace::with("pods.json", accounts.to_string()).import(&["pods.json"]).objects, objects()[2..]);
}

#[test]
fn icekubes_folder_is_complete() {
    let metadata = r#"{"kube_version": "v1.33.1", "context_name": "admin@lab", "api_resources": []}"#;
    let workspace = TempWorkspace::with("in/_metadata.json", metadata).and("in/all.json", json!(objects()).to_string());
    let imported = workspace.import(&["in"]);
    assert_eq!((own_objects(&imported), imported.warnings()), (objects().into(), vec![]));
    assert_eq!(imported.named("IceKube")["cluster"], "admin@lab");
    assert!(!imported.assumes("version is unknown"));
}

#[test]
fn rbac_polices_folder_is_partial() {
    let workspace = TempWorkspace::with("in/cluster_name", "lab\r\n").and("in/pods.json", list(&objects()));
    let imported = workspace.and("in/version.json", r#"{"gitVersion": "v1.33.1"}"#).import(&["in"]);
    assert_eq!(imported.named("RbacPoliceFolder")["cluster"], "lab");
    assert_partial(&imported, "rbac-police's folder has only");
}

#[test]
fn rbac_polices_json_gives_objects_in_any_order_of_its_keys() {
    let imported = import(rbac_police());
    assert_partial(&imported, "no pod specs");
    assert_eq!(imported.status("user:zoë"), "open");
    assert!(imported.findings().contains("providerIAM sa:shop/deployer"));
    assert_eq!(imported.named("reader")["rules"][0]["resources"], json!(["secrets"]));
    let binding = imported.named("unnamed:Role:reader");
    assert_eq!([&binding["kind"], &binding["metadata"]["namespace"]], ["RoleBinding", "ci"]);
    let group = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Group", "name": "system:serviceaccounts"});
    assert_eq!(binding["subjects"], json!([group]));
    let sorted = serde_json::from_str::<Value>(&rbac_police()).unwrap();
    import(sorted.to_string()).assert_same_as(&imported, "sorted keys");
    import(format!("---\n{sorted}")).assert_same_as(&imported, "YAML");
}

#[test]
fn kubesplainings_sections_give_the_kinds() {
    let mut dump = kubesplaining();
    let imported = import(dump.to_string());
    assert_eq!(own_objects(&imported), objects());
    assert_partial(&imported, "a kubesplaining snapshot has no");
    dump["metadata"].as_object_mut().unwrap().remove("kubesplaining_version");
    import(dump.to_string()).assert_same_as(&imported, "without its version");
}

#[test]
fn kubesplainings_gaps_and_summaries_are_read() {
    let mut dump = kubesplaining();
    dump["metadata"]["permissions_missing"] = json!(["roles", "kyverno.clusterpolicies"]);
    dump["metadata"]["collection_warnings"] = json!(["roles: is forbidden", "nodes: timed out"]);
    dump["resources"]["secrets_metadata"] = json!([{
        "name": "token", "namespace": "shop", "type": "kubernetes.io/service-account-token",
        "annotations": {"kubernetes.io/service-account.name": "deployer", "copy": "password"},
    }]);
    dump["resources"]["config_maps"] = json!([{"name": "kyverno", "namespace": "a", "data": {"resourceFilters": ""}}]);
    dump["resources"]["widgets"] = json!([{}, {}]);
    let imported = import(dump.to_string());
    for gap in ["Role could not be read (forbidden)", "ClusterPolicy could not", "Node could not be read (timed out)"] {
        assert_partial(&imported, gap);
    }
    assert_eq!(imported.warnings()[0], "input, line 1: skipped the unknown section `widgets`");
    assert_eq!(imported.warnings().len(), 5);
    let annotations = json!({"kubernetes.io/service-account.name": "deployer", "copy": "<redacted>"});
    assert_eq!(imported.named("token")["metadata"]["annotations"], annotations);
    assert_eq!(imported.named("kyverno")["data"], json!({"resourceFilters": "<redacted>"}));
}

#[test]
fn a_charts_values_are_not_taken_for_a_dump() {
    let values = json!({"resources": {"pods": [1]}, "serviceAccounts": [{}], "roles": [], "metadata": {}});
    let imported = import(format!("{values}\n{}", list(&objects())));
    assert_eq!(imported.warnings(), ["input, line 1: skipped, as it is not a Kubernetes object"]);
}
