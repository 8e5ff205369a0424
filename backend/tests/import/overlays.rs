//! A later object replaces an earlier one.

use serde_json::{Value, json};

use super::samples::{YAML, list, objects};
use super::workspace::{Imported, TempWorkspace, import};
use crate::program::items;

fn overlay(earlier: &[Value], later: &[Value]) -> Imported {
    TempWorkspace::with("earlier.json", list(earlier))
        .and("later.json", list(later))
        .import(&["earlier.json", "later.json"])
}

fn object(kind: &str, fields: Value) -> Value {
    let mut object = json!({"kind": kind, "metadata": {"name": "web", "namespace": "shop"}});
    json_patch::merge(&mut object, &fields);
    object
}

fn controller(kind: &str, account: &str) -> Value {
    object(kind, json!({"spec": {"template": {"spec": {"serviceAccountName": account}}}}))
}

/// The pods that make their nodes a way to cluster admin.
fn dangerous_pods(imported: &Imported) -> Vec<String> {
    let rows = items(&imported.scan["exposure"]).iter().filter_map(|row| row["dangerousPods"].as_array());
    rows.flatten().map(|pod| pod.as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_same_object_twice_counts_once() {
    import(format!("{YAML}---\n{YAML}")).assert_same_as(&import(YAML), "twice");
}

#[test]
fn the_later_object_wins_and_keeps_the_uid_and_status() {
    let running = json!({"phase": "Running"});
    let ready = json!({"ready": true});
    for (kind, status) in [("Pod", running), ("Service", ready.clone()), ("Widget", ready)] {
        let live = object(kind, json!({"metadata": {"uid": "1", "labels": {"old": "a"}}, "status": status}));
        for blank in [None, Some(json!({})), Some(Value::Null)] {
            let mut later = object(kind, json!({"metadata": {"labels": {"new": "b"}}}));
            later.as_object_mut().unwrap().extend(blank.map(|blank| ("status".to_owned(), blank)));
            let imported = overlay(std::slice::from_ref(&live), &[later]);
            let metadata = json!({"name": "web", "namespace": "shop", "uid": "1", "labels": {"new": "b"}});
            assert_eq!(imported.places, ["later.json:4"]);
            assert_eq!(
                (&imported.objects[0]["metadata"], &imported.objects[0]["status"]),
                (&metadata, &status),
                "{kind}"
            );
        }
    }
}

#[test]
fn a_later_uid_and_status_win() {
    let pod = |uid, phase| object("Pod", json!({"metadata": {"uid": uid}, "status": {"phase": phase}}));
    let imported = overlay(&[pod("1", "Running")], &[pod("2", "Unknown")]);
    assert_eq!(imported.objects[0]["metadata"]["uid"], "2");
    assert_eq!(imported.objects[0]["status"]["phase"], "Unknown");
}

#[test]
fn a_changed_template_stands_for_its_pods() {
    let [binding, ..] = objects();
    let node = |name| json!({"kind": "Node", "metadata": {"name": name}});
    let owner = json!({"kind": "DaemonSet", "name": "web", "controller": true});
    let pod = |account| {
        object(
            "Pod",
            json!({"metadata": {"ownerReferences": [owner]}, "spec": {"nodeName": "a", "serviceAccountName": account}}),
        )
    };
    let live = |account| [binding.clone(), node("a"), node("b"), controller("DaemonSet", account), pod(account)];
    let dangerous = |before, after| dangerous_pods(&overlay(&live(before), &[controller("DaemonSet", after)]));
    assert_eq!(dangerous("deployer", "deployer"), ["pod:shop/web"]);
    assert_eq!(dangerous("default", "deployer"), ["pod:shop/web-a", "pod:shop/web-b"]);
    assert_eq!(dangerous("deployer", "default"), [""; 0]);
}

#[test]
fn a_job_stays_finished_only_while_its_template_is_the_same() {
    let mut live = controller("Job", "default");
    live["spec"]["template"]["metadata"] =
        json!({"labels": {"batch.kubernetes.io/job-name": "web", "controller-uid": "1"}});
    live["status"] = json!({"conditions": [{"type": "Complete", "status": "True"}]});
    let status =
        |account| overlay(std::slice::from_ref(&live), &[controller("Job", account)]).objects[0]["status"].take();
    assert_eq!(status("default"), live["status"]);
    assert_eq!(status("deployer"), Value::Null);
}

#[test]
fn a_changed_budget_loses_its_status() {
    let budget = |count| object("PodDisruptionBudget", json!({"spec": {"minAvailable": count}}));
    let mut live = budget(1);
    live["status"] = json!({"disruptionsAllowed": 0});
    let status = |count| overlay(std::slice::from_ref(&live), &[budget(count)]).objects[0]["status"].take();
    assert_eq!(status(1), live["status"]);
    assert_eq!(status(0), Value::Null);
}
