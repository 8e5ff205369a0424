//! Guards that cannot work, and the page of guards.

use tempfile::tempdir;

use super::prelude::*;
use crate::program::kubereach;
use crate::server::Server;

/// Each ineffective guard, with its first evidence.
fn defects(scan: &Value) -> Vec<String> {
    let found = items(&scan["findings"]).iter().filter(|finding| finding["check"] == "ineffective_guard");
    found.map(|finding| format!("{} {}", finding["subject"], finding["evidence"][0]["text"])).collect()
}

#[test]
fn a_guard_that_cannot_work_is_a_finding_and_one_that_can_is_none() {
    let hook = |rule| kyverno_hook(&[rule], json!({}));
    let auditing = merged(kyverno_baseline(), json!({"spec": {"validationFailureAction": "Audit"}}));
    let [unbound, _] = on_pods("false");
    let cases = [
        (vec![auditing, hook("CREATE pods")], "audit only"),
        (vec![kyverno_baseline(), hook("CREATE services")], "not registered"),
        (vec![unbound], "not registered"),
    ];
    for (objects, defect) in cases {
        let found = defects(&ClusterFixture::new().all(objects).scan());
        assert!(found.len() == 1 && found[0].starts_with("\"guard:") && found[0].contains(defect), "{found:?}");
    }
    let sound = ClusterFixture::new().with(kyverno_baseline()).with(hook("CREATE pods")).all(on_pods("false"));
    assert_eq!(defects(&sound.scan()), [] as [String; 0]);
}

#[test]
fn the_demo_has_a_guard_that_holds_and_one_that_only_seems_to() {
    let status = |from| program::json(&mut kubereach(&["paths", "--demo", "--from", from]))["status"].clone();
    assert_eq!([status("sa:builds/runner"), status("node:batch-1")], ["blocked", "open"]);
    let found = defects(&program::json(&mut kubereach(&["scan", "--demo"])));
    assert!(found.len() == 1 && found[0].contains("freeze-nodes (filtered out)"), "{found:?}");
}

#[test]
fn the_page_lists_what_each_guard_blocks_and_who_can_remove_it() {
    let folder = tempdir().unwrap();
    let deletes = "delete validatingadmissionpolicybindings.admissionregistration.k8s.io";
    let fixture = shop().all(on_pods(&no_host())).running(victim("Deployment", json!({})), "home").grant(
        "user:remover",
        "",
        &[deletes],
    );
    std::fs::write(folder.path().join("cluster.json"), fixture.text()).unwrap();
    let page = Server::start(folder.path(), &["cluster.json"]).page("/snapshots/1/guards");
    for wanted in ["ValidatingAdmissionPolicy guard", "blocks 1", APP, "user:remover", "host-pod"] {
        assert!(page.contains(wanted), "{wanted} is not in {page}");
    }
}
