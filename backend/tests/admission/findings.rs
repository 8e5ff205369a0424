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

const DEBUG_NAME: &str = "object.metadata.name.matches('^debug-[0-9]+$')";

/// A policy against host access, with an exemption.
fn exempting(exemption: &str) -> [Value; 2] {
    on_pods(&format!("{exemption} || ({})", no_host()))
}

#[test]
fn a_bypassed_policy_is_a_finding_that_names_the_choice() {
    let only_containers = no_host().replace(" + dyn(object.spec.?initContainers.orValue([]))", "");
    let impersonator =
        shop().grant(APP, "shop", &["impersonate serviceaccounts app"]).grant(APP, "", &["impersonate groups oncall"]);
    let creator = ClusterFixture::new().grant(APP, "", &["create pods", "create namespaces"]);
    let cases = [
        (shop().all(exempting(DEBUG_NAME)), "naming the pod debug-"),
        (shop().all(exempting("object.metadata.?labels.debug.orValue('') == 'on'")), "labelling the pod debug=on"),
        (shop().all(on_pods(&only_containers)), "using an init container"),
        (shop().all(exempting("object.spec.?nodeName.orValue('') == 'home'")), "running the pod on the node home"),
        (impersonator.all(exempting("'oncall' in request.userInfo.groups")), "impersonating the group oncall"),
        (creator.all(exempting("request.namespace.startsWith('lab-')")), "creating the namespace lab-"),
    ];
    for (fixture, method) in cases {
        let found = defects(&fixture.scan());
        let wanted = format!("is bypassed by {APP}, by {method}");
        assert!(found.len() == 1 && found[0].contains(&wanted), "{method}: {found:?}");
    }
}

#[test]
fn what_a_policy_requires_of_every_pod_is_no_bypass() {
    let requirements = [
        "object.metadata.?labels.team.orValue('') == 'shop'",
        "object.spec.containers.all(c, has(c.resources) && has(c.resources.limits) && has(c.livenessProbe))",
        "object.spec.?nodeName.orValue('') == 'home'",
    ];
    for requirement in requirements {
        let fixture = shop().all(on_pods(requirement));
        assert_eq!(fixture.paths(APP, "node:home")["status"], "open", "{requirement}");
        assert_eq!(defects(&fixture.scan()), [] as [String; 0], "{requirement}");
    }
}

#[test]
fn a_binding_bypasses_a_policy_by_its_subjects_kind_but_not_by_a_required_label() {
    let found = |expression: &str| {
        let binder = ClusterFixture::new().with(role("cluster-admin", &["* *.*"]));
        let binder = binder.grant(APP, "", &["create clusterrolebindings.rbac", "bind clusterroles.rbac"]);
        defects(&binder.all(policy("guard", &["CREATE clusterrolebindings.rbac"], expression)).scan())
    };
    let by_kind = found("object.?subjects.orValue([]).all(s, s.kind != 'ServiceAccount')");
    assert!(by_kind.len() == 1 && by_kind[0].contains(&format!("bypassed by {APP}, by binding a")), "{by_kind:?}");
    assert_eq!(found("object.metadata.?labels.team.orValue('') == 'shop'"), [] as [String; 0]);
}

#[test]
fn an_exemption_that_only_an_administrator_can_use_is_no_bypass() {
    let fixture = shop().all(exempting(DEBUG_NAME));
    assert_eq!(defects(&program::json(&mut fixture.command("scan", &["--admin", APP]))), [] as [String; 0]);
}

#[test]
fn a_new_bypass_is_a_new_risk_whose_id_does_not_depend_on_the_choice() {
    let folder = tempdir().unwrap();
    let snapshots = [
        ("sound.json", on_pods(&no_host())),
        ("name.json", exempting(DEBUG_NAME)),
        ("other-name.json", exempting("object.metadata.name == 'toolbox'")),
    ];
    for (file, policy) in snapshots {
        std::fs::write(folder.path().join(file), shop().all(policy).text()).unwrap();
    }
    let diff = |old, new| {
        let output = kubereach(&["diff", old, new, "--fail-on", "medium"]).current_dir(folder.path()).output().unwrap();
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap())
    };
    let [_, gate] = diff("sound.json", "name.json");
    let id = "ineffective_guard/guard:ValidatingAdmissionPolicyBinding/guard";
    assert!(gate.contains("--fail-on medium is met by") && gate.contains(id), "{gate}");
    let [report, gate] = diff("name.json", "other-name.json");
    assert!(report.contains("No path or finding has opened or closed") && !gate.contains(id), "{report}{gate}");
}

#[test]
fn the_page_links_a_bypass_to_its_path_and_lists_everyone_who_has_it() {
    let folder = tempdir().unwrap();
    let mut fixture = shop().all(exempting(DEBUG_NAME));
    for number in 0..120 {
        fixture = fixture.grant(&format!("user:dev-{number:03}"), "shop", &["create pods"]);
    }
    std::fs::write(folder.path().join("cluster.json"), fixture.text()).unwrap();
    let server = Server::start(folder.path(), &["cluster.json"]);
    let page = server.page("/snapshots/1/guards");
    for wanted in [">bypassed<", "bypassed by ", ", by naming the pod debug-", "to=node:", "Show all 121"] {
        assert!(page.contains(wanted), "{wanted} is not in {page}");
    }
    assert!(!page.contains("enforcing") && !page.contains("dev-119"), "{page}");
    let pages = [1, 2].map(|number| server.page(&format!("/snapshots/1/guards?guard=0&list=bypasses&page={number}")));
    assert_eq!(pages.map(|page| page.matches("by naming the pod").count()), [100, 21]);
    assert_eq!(server.get("/snapshots/1/guards?guard=9&list=blocks").status(), 400);
}
